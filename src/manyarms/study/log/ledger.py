"""From the log to the table of results, with the corrections applied."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.data.results import Column, Objects, Results, objects
from manyarms.study.codecs.base import Codec
from manyarms.study.log.events import (
    ADD,
    AMEND,
    ASK,
    CHANGED,
    CORRECTIONS,
    FAIL,
    OUTCOMES,
    Event,
    Ticket,
    Total,
    ask_limits,
)
from manyarms.study.storage.store import Store

_NUMERIC = {"id": np.int64, "target": np.int64} | dict.fromkeys(
    ["value", "time", "probability", "stamp", "slot", "count", "squares", "sem"], float
)
_ASKS = (ASK,)
_STORED_AS = {
    "ids": "id",
    "times": "time",
    "times_told": "time",
    "origins": "origin",
    "probabilities": "probability",
}
# Whoever needs one of these needs most of the rest.
_READ_TOGETHER = "times", "times_told", "stamps"


def _stamps(stamps: Floats, times: Floats) -> Integers:
    """Events from before format 4 have none, and their microsecond serves."""
    return np.where(np.isnan(stamps), np.abs(times) * 1e6, stamps).astype(np.int64)


def _extended(column: NDArray[Any], name: str, cells: Sequence[Any]) -> NDArray[Any]:
    more = np.array(cells, _NUMERIC[name]) if name in _NUMERIC else objects(cells)
    return np.concatenate([column, more])


class Columns:
    """Attributes of the log's events. Each is read when first needed, and then only added to."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._read: dict[tuple[Sequence[str], str], tuple[int, NDArray[Any]]] = {}
        self._actions: NDArray[Any] = np.empty(0, np.int64)

    def get(self, kinds: Sequence[str], upto: int, *names: str) -> list[NDArray[Any]]:
        """A missing number is NaN. `upto` never goes back."""
        read = self._read
        for name in names:
            read.setdefault((kinds, name), (0, np.empty(0, _NUMERIC.get(name, object))))
        for after in {read[kinds, name][0] for name in names} - {upto}:
            behind = [name for name in names if read[kinds, name][0] == after]
            for name, new in zip(
                behind, self.store.columns(kinds, behind, after, upto), strict=True
            ):
                read[kinds, name] = upto, _extended(read[kinds, name][1], name, new)
        return [read[kinds, name][1] for name in names]

    def actions(self, codec: Codec, names: NDArray[np.object_]) -> NDArray[Any]:
        """Every outcome's action as policies know it. An addition changes none of these."""
        self._actions = _converted(codec, names, self._actions)
        return self._actions


def _converted(codec: Codec, names: Objects, firsts: NDArray[Any]) -> NDArray[Any]:
    """The actions as policies know them, given those of the `firsts` among them."""
    if not (new := names[len(firsts) :].tolist()):
        return firsts
    # The store gives equal actions as one object, so most logs have few to convert.
    keys = np.fromiter(map(id, new), np.int64, len(new))
    _, distinct, places = np.unique(keys, return_index=True, return_inverse=True)
    rows: NDArray[Any] = codec.actions([new[each] for each in distinct])[places]
    return np.concatenate([firsts, rows]) if len(firsts) else rows


class LoggedResults(Results):
    """With the columns that only a log has."""

    times_told = Column[Floats]()
    stamps = Column[Integers]()
    """Of the call that asked for each, or observed it."""
    origins = Column[Objects]()
    reasons = Column[Objects]()
    """Why each failed, or None."""
    totals = Column[Floats | None]()
    """A row for each, with the fields of its `Total` or NaN. None in a study that has no totals."""


class Extent(NamedTuple):
    """What a ledger covers."""

    upto: int  # the number of the last event
    has_totals: bool
    pending: Sequence[Ticket]
    overdue: Sequence[Event] = ()
    """The closings that the window calls for, and that the next write will log."""


class Ledger:
    """What has become of every ticket and observation, up to one event.

    Its tables are in the order in which results came. They read the store as their columns are
    asked for, so they are used only under the journal's lock.
    """

    def __init__(self, columns: Columns, codec: Codec, extent: Extent) -> None:
        self._columns, self._codec = columns, codec
        self.upto, self._has_totals, self._pending, self.overdue = extent
        self._with_overdue: dict[str, NDArray[Any]] = {}
        self._corrected: dict[int, int] = {}
        """For an outcome's row, the place of its last correction."""
        self._names, values = self._outcomes("action", "value")
        self.values_as_told: Floats = values
        """Of every outcome, with NaN for a ticket that was closed without one."""
        failed = np.isnan(values)
        if failed.any():
            failed = self._outcomes("kind")[0] == FAIL
        targets, kinds, corrected = columns.get(CORRECTIONS, self.upto, "target", "kind", "value")
        if len(targets):
            values, (ids,) = values.copy(), self._outcomes("id")
            latest = {target: place for place, target in enumerate(targets.tolist())}
            for row in np.flatnonzero(np.isin(ids, targets)).tolist():
                place = self._corrected[row] = latest[ids[row]]
                values[row] = corrected[place]
                failed[row] = kinds[place] == AMEND and np.isnan(values[row])
        self.values_now: Floats = values
        """The same, after the corrections."""
        self._standing, self._failed = ~np.isnan(values), failed

    def _table(self, rows: Integers) -> LoggedResults:
        return LoggedResults(functools.partial(self._column, rows), values=self.values_now[rows])

    def results(self, last: int | None = None) -> LoggedResults:
        """Those that stand, or the `last` of them."""
        return self._table(np.flatnonzero(self._standing)[-(last or 0) :])

    @property
    def result_count(self) -> int:
        """Of those that stand, with all that a total sums up."""
        return int(self.results().counts.sum() if self._has_totals else self._standing.sum())

    def totals(self) -> LoggedResults:
        """The results that stand and are totals."""
        if not self._has_totals:
            return self._table(np.empty(0, np.int64))
        return self._table(np.flatnonzero(self._standing & ~np.isnan(self._totals).all(axis=1)))

    def failures(self, last: int | None = None) -> LoggedResults:
        return self._table(np.flatnonzero(self._failed)[-(last or 0) :])

    def trials(self) -> LoggedResults:
        """The results and the failures."""
        return self._table(np.flatnonzero(self._standing | self._failed))

    def every_outcome(self) -> LoggedResults:
        """With those that were cancelled or retracted."""
        return self._table(np.arange(len(self.values_now)))

    def results_as_asked(self) -> LoggedResults:
        """In the order of their asks, since how soon a result comes may depend on its value."""
        rows = np.flatnonzero(self._standing)
        ids = self._outcomes("id")[0][rows]
        asks = np.where(ids > 0, ids, np.maximum.accumulate(ids.clip(0)))
        return self._table(rows[np.argsort(asks, kind="stable")])

    def awaited(self) -> Results:
        """The open tickets in the order of their asks, with NaN for their values."""
        if not self._pending:
            return self._table(np.empty(0, np.int64))
        ids = np.fromiter((ticket.id for ticket in self._pending), np.int64, len(self._pending))
        column = functools.partial(self._awaited_column, ids - 1)
        return Results(column, values=np.full(len(ids), np.nan), ids=ids)

    def _awaited_column(self, asks: Integers, name: str) -> Any:
        def stored(name: str) -> NDArray[Any]:
            return self._columns.get(_ASKS, self.upto, name)[0][asks]

        match name:
            case "names":
                return objects([ticket.action for ticket in self._pending])
            case "actions":
                return _converted(self._codec, self._awaited_column(asks, "names"), np.empty(0))
            case "given_contexts" if self._codec.has_context:
                return stored("context")
            case "contexts" if self._codec.has_context:
                return self._codec.contexts(stored("context"))
            case "offers":
                return objects([ask_limits(detail)[0] for detail in stored("detail")])
            case "times" | "probabilities" | "tags":
                return stored(_STORED_AS.get(name, name))
        return None

    @property
    def ticket_stamps(self) -> Integers:
        """Of every ticket, open or closed."""
        return _stamps(*self._columns.get(_ASKS, self.upto, "stamp", "time"))

    @property
    def additions(self) -> Floats:
        """The times at which arms or items were added."""
        return self._columns.get((ADD,), self.upto, "time")[0]

    def _column(self, rows: Integers, name: str) -> Any:
        """None for one that has its default."""
        if name in _READ_TOGETHER:
            self._read_ahead()
        match name:
            case "ids" | "times_told" | "origins":
                return self._outcomes(_STORED_AS[name])[0][rows]
            case "names":
                return self._names[rows]
            case "actions":
                logged = self._names[: len(self._names) - len(self.overdue)]
                actions = self._columns.actions(self._codec, logged)
                return _converted(self._codec, self._names, actions)[rows]
            case "totals" if self._has_totals:
                return self._totals[rows]
            case "counts" if self._has_totals:
                return np.nan_to_num(self._totals[rows, 0], nan=1.0)
            case "squares" if self._has_totals:
                return np.nan_to_num(self._totals[rows, 1])
            case "sems" if self._has_totals:
                return self._totals[rows, 2]
            case "asked":
                return self._outcomes("id")[0][rows] > 0
            case "times":
                return self._of_ask("time", rows)
            case "stamps":
                return _stamps(self._of_ask("stamp", rows), self._of_ask("time", rows))
            case "given_contexts" if self._codec.has_context:
                return self._of_ask("context", rows)
            case "contexts" if self._codec.has_context:
                return self._codec.contexts(self._of_ask("context", rows))
            case "probabilities":
                return np.where(self._were_changed(rows), np.nan, self._of_ask("probability", rows))
            case "offers":
                return self._offers(rows)
            case "tags":
                return self._tags()[rows]
            case "reasons":
                return self._reasons(rows)
        return None

    def _outcomes(self, *names: str) -> list[NDArray[Any]]:
        logged = self._columns.get(OUTCOMES, self.upto, *names)
        if not self.overdue:
            return logged
        for name, column in zip(names, logged, strict=True):
            if name not in self._with_overdue:
                cells = [getattr(event, name) for event in self.overdue]
                self._with_overdue[name] = _extended(column, name, cells)
        return [self._with_overdue[name] for name in names]

    @functools.cached_property
    def _totals(self) -> Floats:
        totals = np.column_stack(self._outcomes(*Total._fields))
        if self._corrected:
            corrections = np.column_stack(self._columns.get(CORRECTIONS, self.upto, *Total._fields))
            totals[list(self._corrected)] = corrections[list(self._corrected.values())]
        return totals

    def _of_ask(self, name: str, rows: Integers) -> NDArray[Any]:
        """What the ticket's ask has, or an observation itself. The nth ask opened ticket n."""
        ids, own = (column[rows] for column in self._outcomes("id", name))
        if (asked := ids > 0).any():
            own[asked] = self._columns.get(_ASKS, self.upto, name)[0][ids[asked] - 1]
        return own

    def _read_ahead(self) -> None:
        """Two passes over the log, in place of one for each column."""
        wanted = ["time", "tags", "detail", "probability", "stamp"]
        wanted += ["context"] if self._codec.has_context else []
        self._outcomes("id", "origin", *wanted)
        self._columns.get(_ASKS, self.upto, *wanted)

    def _were_changed(self, rows: Integers) -> Flags:
        changed: Flags = self._outcomes("detail")[0][rows] == CHANGED
        # A failure's detail is its reason.
        return changed & ~np.isnan(self.values_as_told[rows])

    def _offers(self, rows: Integers) -> Objects:
        details = self._of_ask("detail", rows)
        if len(limited := np.flatnonzero(details)):
            was_offered = (self._outcomes("id")[0][rows] > 0) & ~self._were_changed(rows)
            for row in limited:
                details[row] = ask_limits(details[row])[0] if was_offered[row] else None
        return details

    def _tags(self) -> Objects:
        """A late result may have brought more."""
        (tags,) = self._outcomes("tags")
        if late := [(key, more) for key, more in self._corrections("tags") if more]:
            tags, rows = (
                tags.copy(),
                {key: row for row, key in enumerate(self._outcomes("id")[0].tolist())},
            )
            for key, more in late:
                tags[rows[key]] = (tags[rows[key]] or {}) | more
        return tags

    def _corrections(self, name: str) -> Iterator[tuple[int, Any]]:
        targets, cells = self._columns.get(CORRECTIONS, self.upto, "target", name)
        return zip(targets.tolist(), cells, strict=True)

    def _reasons(self, rows: Integers) -> Objects:
        reasons, latest = np.full(len(rows), None), dict(self._corrections("detail"))
        ids, details = (column[rows] for column in self._outcomes("id", "detail"))
        for row in np.flatnonzero(self._failed[rows]):
            reasons[row] = latest.get(ids[row], details[row]) or ""
        return reasons
