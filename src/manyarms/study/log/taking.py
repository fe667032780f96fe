"""The rules for a table's rows: which answer tickets, which are new, and which are repeats."""

import functools
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from manyarms.core.errors import Conflict, InputError
from manyarms.core.text import counted
from manyarms.study.log import events as log
from manyarms.study.log.events import Cells, Event, Row, Source, Tags, Ticket, Total, Written
from manyarms.study.log.fates import fate_of
from manyarms.study.log.journal import Journal
from manyarms.study.log.restating import Restating, restates
from manyarms.study.log.sameness import Held, Outcome, new_stamp, plain
from manyarms.study.replica import Replica
from manyarms.study.tables.shown import Shown, shows_value

# An export keeps whole milliseconds.
_SECONDS_LOST = 0.001_001
_CHANGES_LISTED = 5


def _has_value(row: Row, written: Written, value: float) -> bool:
    return row.failure is None and shows_value(written.value, row.value, value)


def _other_tags(row: Row, known: Tags) -> Tags:
    """A sheet shows a ticket's own tags too, perhaps as a spreadsheet has respelled them."""
    return {name: tag for name, tag in (row.tags or {}).items() if name not in known}


def _spelled(action: Any, context: Any, value: float) -> str:
    return repr(plain([action, context, value]))


def _require_copy(first: Row, row: Row) -> None:
    one, other = first.written, row.written
    if one and other and (one.cells, one.value, first.tags) != (other.cells, other.value, row.tags):
        raise Conflict(
            f"this row has the ticket or id of {one.place}, and other cells. If it is another "
            "result, empty its ticket and any id"
        )


class Taking:
    """Works out the events that the rows call for, and records nothing."""

    def __init__(self, journal: Journal, replica: Replica) -> None:
        self._journal, self._replica, self._codec = journal, replica, replica.codec
        self._now, self._stamp = time.time(), new_stamp()
        self._shown = Shown(replica.codec)
        self.events: list[Event] = []
        self.changes: list[str] = []
        """For each ticket of which something else was run, what it asked for."""
        self._restated, self._of_totals = 0, list[str]()
        self._met: dict[int | Source, Row] = {}
        """The table's rows so far, by their ids in this study or else by their names."""
        self._alike: set[tuple[int, int, Cells]] = set()
        """Held actions and contexts, by their addresses, with cells that are known to show them."""
        self._paired: set[int] = set()
        """Held results that the table's rows have been found to repeat, by their contents."""

    @functools.cached_property
    def _held(self) -> Held:
        self._journal.require_committed()
        return Held(self._replica.ledger(as_logged=True), self._journal.plan.id)

    @property
    def notes(self) -> list[str]:
        listed, more = self.changes[:_CHANGES_LISTED], len(self.changes) - _CHANGES_LISTED
        rest = [f"The conditions of {more:,} more were changed too."] if more > 0 else []
        rest += self._of_totals
        if self._restated:
            rest.append(f"Replaced {counted(self._restated, 'total')} with the export's figures.")
        if failed := sum(e.value is None and e.kind != log.RETRACT for e in self.events):
            rest.append(f"Found {counted(failed, 'failed trial')} among the new rows.")
        return [f"Ticket {each}. What was really run is recorded." for each in listed] + rest

    def take(self, rows: Sequence[Row]) -> None:
        named, added, repeats = [], [], self._held_from_sheets(rows)
        totals = []
        for row in rows:
            if (written := row.written) is None:
                if row.total and restates(row.total, row.tags):
                    totals.append(row)
                elif row.total is None or row.total.count:
                    self._observe(row, None)
            elif written.source.id is None:
                added.append((row, written))
            else:
                named.append(written.source)
                try:
                    self._take_named(row, written, repeats)
                except InputError as error:
                    raise type(error)(f"{written.place}: {error}") from None
        if added:
            self._take_added(added, named)
        if totals:
            self._take_totals(totals)

    def _take_totals(self, rows: list[Row]) -> None:
        self._journal.require_committed()
        restating = Restating(self._replica.ledger(as_logged=True).totals(), rows)
        for key, row in restating.changes:
            if row is None:
                self._log(log.RETRACT, target=key)
            elif key is None:
                self._observe(row, None)
            else:
                self._replace(key, row)
        self._of_totals = restating.notes

    def _replace(self, key: int, row: Row) -> None:
        total = (row.total or Total())._asdict()
        self._log(log.AMEND, target=key, value=row.value, tags=row.tags, **total)

    def _log(self, kind: str, **fields: Any) -> None:
        number = self._replica.number + len(self.events) + 1
        self.events.append(Event(number, kind, self._now, stamp=self._stamp, **fields))

    def _observe(self, row: Row, origin: str | None) -> None:
        has_failed = row.failure is not None
        event = Event(
            self._replica.number + len(self.events) + 1,
            log.FAIL if has_failed else log.OBSERVE,
            self._now if row.time is None else row.time,
            None,
            row.action,
            row.context,
            row.failure,
            None if has_failed else row.value,
            row.tags,
            row.probability,
            None,
            None,
            self._stamp,
            origin,
        )
        self.events.append(event._replace(**row.total._asdict()) if row.total else event)

    def _held_from_sheets(self, rows: Sequence[Row]) -> set[Source]:
        """The names that another study gave to added rows which this one has read elsewhere."""
        groups: defaultdict[tuple[Source, str], dict[Source, tuple[Row, Written]]]
        groups, shown = defaultdict(dict), set[int]()
        for row in rows:
            if (written := row.written) and (sheet := written.source.sheet) and not row.is_blank:
                if (key := self._held.find(source := written.source)) is None:
                    groups[sheet, source.study].setdefault(source, (row, written))
                else:
                    shown.add(key)
        repeats = set[Source]()
        for (sheet, study), group in groups.items():
            # Rows to which one study gave two names are two results, however alike.
            readers = self._held.added.get(sheet, {}).items()
            earlier = [key for key, reader in readers if reader != study and key not in shown]
            new = self._new_among(list(group.values()), earlier)
            repeats |= group.keys() - {written.source for _, written in new}
        return repeats

    def _take_named(self, row: Row, written: Written, repeats: set[Source]) -> None:
        if row.is_blank:
            return
        key = self._held.find(written.source)
        if row.total and key is not None and key > 0:
            raise InputError(f"ticket {key} takes one result, and this row is a total")
        if (first := self._met.setdefault(key or written.source, row)) is not row:
            _require_copy(first, row)
        elif key is None:
            if written.source not in repeats:
                self._observe(row, str(written.source))
        elif key in self._replica.pending:
            self._answer(self._replica.pending[key], row, written)
        else:
            self._compare(key, row, written)

    def _answer(self, ticket: Ticket, row: Row, written: Written) -> None:
        action = ticket.action
        if changes := self._shown.differences(ticket, written.cells):
            asked = f"{ticket.id} asked for {changes}"
            try:
                action = self._shown.really_run(ticket, written.cells)
            except InputError as error:
                raise Conflict(
                    f"ticket {asked}, and {error}. Put the cell back, or empty the row's ticket "
                    "and cancel that"
                ) from None
            self.changes.append(asked)
        fields = {"ticket": ticket.id, "action": action}
        tags = (ticket.tags or {}) | _other_tags(row, ticket.tags or {}) or None
        if row.failure is not None:
            self._log(log.FAIL, detail=row.failure, tags=tags, **fields)
        else:
            detail = log.CHANGED if changes else None
            self._log(log.TELL, value=row.value, detail=detail, tags=tags, **fields)

    def _compare(self, key: int, row: Row, written: Written) -> None:
        """A row for what is closed is a repeat, a late result, or a contradiction."""
        outcome = self._held.outcome(key)
        if outcome is None:
            fate_of(self._journal, self._replica, key)  # refuses an id that the study lacks
            return
        if (
            not written.source.stamp
            and abs((row.time or outcome.time) - outcome.time) > _SECONDS_LOST
        ):
            raise Conflict(
                f"this study's id {key} has another time, so the table is from a copy that has "
                "gone its own way. Export that copy again, and observe the new export"
            )
        if (trial := (id(outcome.action), id(outcome.context), written.cells)) not in self._alike:
            recorded = self._ticket_of(outcome)
            if not (changes := self._shown.differences(recorded, written.cells)):
                self._alike.add(trial)
            elif not self._was_run_so(recorded, written):
                raise Conflict(
                    f"the study's id {key} has {changes}. If this row is another result, empty "
                    "its ticket and any id"
                )
        if row.total is None and _has_value(row, written, outcome.value_now):
            return
        fate = fate_of(self._journal, self._replica, key)
        if row.total and fate.events[0].total:
            told = (each for each in fate.events if each.value is not None)
            if not any(
                _has_value(row, written, each.value or 0.0) and each.count == row.total.count
                for each in told
            ):
                self._replace(key, row)
                self._restated += 1
            return
        if row.failure is not None and fate.has_ever_failed:
            return
        if any(_has_value(row, written, value) for value in fate.values):
            return
        if not fate.takes_a_late_result:
            raise Conflict(f"the table gives {written.value or 'a failure'}, but {fate}")
        tags = _other_tags(row, fate.tags)
        value = row.value if row.failure is None else None
        self._log(log.AMEND, target=key, value=value, detail=row.failure, tags=tags or None)

    def _ticket_of(self, outcome: Outcome) -> Ticket:
        return Ticket(outcome.id, self._codec.from_json(outcome.action), outcome.context)

    def _was_run_so(self, recorded: Ticket, written: Written) -> bool:
        """Where an arm was changed in one cell, the sheet's others still show the ticket's."""
        if recorded.id < 0:
            return False
        asked = self._codec.from_json(self._journal.store.ask_of(recorded.id).action)
        try:
            run = self._shown.really_run(recorded._replace(action=asked), written.cells)
        except InputError:
            return False
        return bool(run == recorded.action)

    def _take_added(self, added: list[tuple[Row, Written]], named: list[Source]) -> None:
        """Such a row has no name but its sheet's, so each is paired with one that it had before."""
        held, sheets = self._held, self._sheets(named, [each.source for _, each in added])
        added = [(row, written) for row, written in added if not row.is_blank]
        shown = {*map(held.find, named), *self._paired}
        earlier = [key for sheet in sheets for key in held.added.get(sheet, ()) if key not in shown]
        for row, _ in self._new_among(added, earlier):
            self._observe(row, str(sheets[0]))

    def _new_among(
        self, added: list[tuple[Row, Written]], earlier: list[int]
    ) -> list[tuple[Row, Written]]:
        """Those that are left once each of the earlier results has been paired with its like."""
        alike = defaultdict(list)
        for outcome in filter(None, map(self._held.outcome, earlier)):
            alike[_spelled(outcome.action, outcome.context, outcome.value_as_told)].append(outcome)
        unpaired = []
        for row, written in added:
            if same := alike.get(_spelled(row.action, row.context, row.value)):
                same.pop()
            else:
                unpaired.append((row, written))
        left = [outcome for group in alike.values() for outcome in group]
        new = [
            (row, written) for row, written in unpaired if not self._pair_off(row, written, left)
        ]
        gone = [outcome for outcome in left if not math.isnan(outcome.value_now)]
        if new and gone:
            raise Conflict(
                f"{new[0][1].place}: this row has no ticket, and may be a change to an earlier one "
                f"that is gone from the sheet: {gone[0].action!r} with {gone[0].value_now}. If "
                f"that was wrong, retract {gone[0].id} and read the sheet again. Otherwise put it "
                "back, or delete the new row and give it to observe"
            )
        self._paired |= set(earlier) - {outcome.id for outcome in left}
        return new

    def _sheets(self, named: list[Source], added: list[Source]) -> list[Source]:
        """The batches that a table has rows of, the latest first."""
        sheets = []
        for source in [*sorted(named, key=lambda each: each.id or 0, reverse=True), *added]:
            stamp: str | None = source.stamp
            if not stamp and source.id is not None and source.study == self._held.study:
                stamp = self._held.stamp(source.id)
            sheets.append(Source(source.study, stamp or ""))
        return list(dict.fromkeys([sheet for sheet in sheets if sheet.stamp] or sheets))

    def _pair_off(self, row: Row, written: Written, left: list[Outcome]) -> bool:
        """Allows for a spreadsheet's rounding, and for a result that was amended to match."""
        for outcome in left:
            if not self._shown.differences(self._ticket_of(outcome), written.cells):
                fate = fate_of(self._journal, self._replica, outcome.id)
                is_same_failure = row.failure is not None and fate.has_ever_failed
                if is_same_failure or any(_has_value(row, written, each) for each in fate.values):
                    left.remove(outcome)
                    return True
        return False
