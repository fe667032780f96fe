"""The rules for a table's rows: which answer tickets, which are new, and which are repeats."""

import functools
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from manyarms.core.errors import Conflict, InputError
from manyarms.study.log import events as log
from manyarms.study.log.events import Event, Row, Source, Ticket, Written
from manyarms.study.log.fates import fate_of
from manyarms.study.log.journal import Journal
from manyarms.study.log.sameness import Held, new_stamp, plain
from manyarms.study.replica import Replica
from manyarms.study.tables.shown import Shown, shows_value

# An export keeps whole milliseconds.
_SECONDS_LOST = 0.001_001
_CHANGES_LISTED = 5


def _has_value(row: Row, written: Written, value: float) -> bool:
    return row.failure is None and shows_value(written.value, row.value, value)


class Taking:
    """Works out the events that the rows call for, and records nothing."""

    def __init__(self, journal: Journal, replica: Replica) -> None:
        self._journal, self._replica, self._codec = journal, replica, replica.codec
        self._now, self._stamp = time.time(), new_stamp()
        self._shown = Shown(replica.codec)
        self.events: list[Event] = []
        self._changes: list[str] = []
        self._taken: dict[int, tuple[Row, Written]] = {}
        """By their ids in this study, the rows that have had an event."""

    @functools.cached_property
    def _held(self) -> Held:
        self._journal.require_committed()
        return Held(self._replica.results(), self._journal.plan.id)

    @property
    def notes(self) -> list[str]:
        more = len(self._changes) - _CHANGES_LISTED
        rest = [f"The conditions of {more:,} more were changed too."] if more > 0 else []
        return self._changes[:_CHANGES_LISTED] + rest

    def take(self, rows: Sequence[Row]) -> None:
        named, added = [], []
        for row in rows:
            if (written := row.written) is None:
                self._observe(row, None)
            elif written.source.id is None:
                added.append((row, written))
            else:
                named.append(written.source)
                try:
                    self._take_named(row, written)
                except InputError as error:
                    raise type(error)(f"{written.place}: {error}") from None
        if added:
            self._take_added(added, named)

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
        self.events.append(event)

    def _take_named(self, row: Row, written: Written) -> None:
        if row.is_blank:
            return
        if (key := self._held.find(written.source)) is None:
            self._observe(row, str(written.source))
            self._held.take(written.source, key := self.events[-1].id)
        elif key in self._taken:
            first, cells = self._taken[key]
            if cells._replace(place=written.place) != written or first.tags != row.tags:
                raise Conflict(
                    f"this row has the ticket or id of {cells.place}, and other cells. If it is "
                    "another result, empty its ticket and any id"
                )
        elif key in self._replica.pending:
            self._answer(self._replica.pending[key], row, written)
        else:
            self._compare(key, row, written)
        self._taken[key] = row, written

    def _answer(self, ticket: Ticket, row: Row, written: Written) -> None:
        action = ticket.action
        if changes := self._shown.differences(ticket, written):
            asked = f"{ticket.id} asked for {changes}"
            try:
                action = self._shown.really_run(ticket, written)
            except InputError as error:
                raise Conflict(
                    f"ticket {asked}, and {error}. Put the cell back, or empty the row's ticket "
                    "and cancel that"
                ) from None
            self._changes.append(f"Ticket {asked}. What was really run is recorded.")
        fields = {"ticket": ticket.id, "action": action}
        tags = (row.tags or {}) | (ticket.tags or {}) or None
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
        recorded = Ticket(key, self._codec.from_json(outcome.action), outcome.context)
        if (
            not written.source.stamp
            and abs((row.time or outcome.time) - outcome.time) > _SECONDS_LOST
        ):
            raise Conflict(
                f"this study's id {key} has another time, so the table is from a copy that has "
                "gone its own way. Export that copy again, and observe the new export"
            )
        changes = self._shown.differences(recorded, written)
        if changes and not self._was_run_so(recorded, written):
            raise Conflict(
                f"the study's id {key} has {changes}. If this row is another result, empty its "
                "ticket and any id"
            )
        if _has_value(row, written, outcome.value_now):
            return
        fate = fate_of(self._journal, self._replica, key)
        if row.failure is not None and fate.has_ever_failed:
            return
        if any(_has_value(row, written, value) for value in fate.values):
            return
        if not fate.takes_a_late_result:
            raise Conflict(f"the table gives {written.value or 'a failure'}, but {fate}")
        tags = {name: tag for name, tag in (row.tags or {}).items() if name not in fate.tags}
        value = row.value if row.failure is None else None
        self._log(log.AMEND, target=key, value=value, detail=row.failure, tags=tags or None)

    def _was_run_so(self, recorded: Ticket, written: Written) -> bool:
        """Where an arm was changed in one cell, the sheet's others still show the ticket's."""
        if recorded.id < 0:
            return False
        asked = self._codec.from_json(self._replica.results().asked(recorded.id))
        try:
            run = self._shown.really_run(recorded._replace(action=asked), written)
        except InputError:
            return False
        return bool(run == recorded.action)

    def _take_added(self, added: list[tuple[Row, Written]], named: list[Source]) -> None:
        """Such a row has no name but its sheet's, so each is paired with one that it had before."""
        held, sheets = self._held, self._sheets(named, [each.source for _, each in added])
        added = [(row, written) for row, written in added if not row.is_blank]
        shown = set(map(held.find, named))
        earlier = [key for sheet in sheets for key in held.added.get(sheet, ()) if key not in shown]
        alike = defaultdict(list)
        for outcome in filter(None, map(held.outcome, earlier)):
            alike[
                repr(plain([outcome.action, outcome.context, float(outcome.value_as_told)]))
            ].append(outcome)
        unpaired = []
        for row, written in added:
            if same := alike.get(repr(plain([row.action, row.context, row.value]))):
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
                "back, or give the new row to observe"
            )
        for row, _ in new:
            self._observe(row, str(sheets[0]))

    def _sheets(self, named: list[Source], added: list[Source]) -> list[Source]:
        """The batches that a table has rows of, the latest first."""
        sheets = []
        for source in [*sorted(named, key=lambda each: each.id or 0, reverse=True), *added]:
            stamp: str | None = source.stamp
            if not stamp and source.id is not None and source.study == self._held.study:
                stamp = self._held.stamp(source.id)
            sheets.append(Source(source.study, stamp or ""))
        return list(dict.fromkeys([sheet for sheet in sheets if sheet.stamp] or sheets))

    def _pair_off(self, row: Row, written: Written, left: list[Any]) -> bool:
        """Allows for a spreadsheet's rounding, and for a result that was amended to match."""
        for outcome in left:
            recorded = Ticket(outcome.id, self._codec.from_json(outcome.action), outcome.context)
            if not self._shown.differences(recorded, written):
                fate = fate_of(self._journal, self._replica, outcome.id)
                is_same_failure = row.failure is not None and fate.has_ever_failed
                if is_same_failure or any(_has_value(row, written, each) for each in fate.values):
                    left.remove(outcome)
                    return True
        return False
