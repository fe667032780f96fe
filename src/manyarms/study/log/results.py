"""The results that stand once the corrections are applied, as columns."""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.study.codecs import Codec
from manyarms.study.log.events import (
    ADD,
    AMEND,
    ASK,
    CHANGED,
    CORRECTIONS,
    FAIL,
    OUTCOMES,
    ask_limits,
)
from manyarms.study.storage.store import Store

_NUMERIC = {"id": np.int64, "target": np.int64} | dict.fromkeys(
    ["value", "time", "probability", "stamp", "slot", "count", "squares", "sem"], float
)
_ASKS = (ASK,)
_COMMON_OFFERS = 64


def objects(values: Sequence[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))


def _stamps(stamps: Floats, times: Floats) -> Integers:
    """Events from before format 4 have none, and their microsecond serves."""
    return np.where(np.isnan(stamps), np.abs(times) * 1e6, stamps).astype(np.int64)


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
                column = np.array(new, _NUMERIC[name]) if name in _NUMERIC else objects(new)
                read[kinds, name] = upto, np.concatenate([read[kinds, name][1], column])
        return [read[kinds, name][1] for name in names]

    def actions(self, codec: Codec, names: NDArray[np.object_]) -> NDArray[Any]:
        """Every outcome's action as policies know it. An addition changes none of these."""
        if new := names[len(self._actions) :].tolist():
            # The store gives equal actions as one object, so most logs have few to convert.
            keys = np.fromiter(map(id, new), np.int64, len(new))
            _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
            rows = codec.actions([new[first] for first in firsts])[places]
            self._actions = np.concatenate([self._actions, rows]) if len(self._actions) else rows
        return self._actions


class Results:
    """A row for each standing result, in the order in which they came, up to one event.

    It reads the store as its columns are asked for, so it is used only under the journal's lock.
    """

    def __init__(self, columns: Columns, codec: Codec, upto: int) -> None:
        self._columns, self._codec, self.upto = columns, codec, upto
        self._names, values = self._outcomes("action", "value")
        self.values_as_told: Floats = values
        """Of every outcome, with NaN for a ticket that was closed without one."""
        failed = np.isnan(values)
        if failed.any():
            failed = self._outcomes("kind")[0] == FAIL
        targets, kinds, corrected = columns.get(CORRECTIONS, upto, "target", "kind", "value")
        if len(targets):
            values, (ids,) = values.copy(), self._outcomes("id")
            latest = {target: place for place, target in enumerate(targets.tolist())}
            for row in np.flatnonzero(np.isin(ids, targets)):
                place = latest[ids[row]]
                values[row] = corrected[place]
                failed[row] = kinds[place] == AMEND and np.isnan(values[row])
        self.values_now: Floats = values
        """The same, after the corrections."""
        self._rows, self._failed = np.flatnonzero(~np.isnan(values)), np.flatnonzero(failed)
        self.values: Floats = values[self._rows]

    def __len__(self) -> int:
        return len(self.values)

    def _taken(self, which: slice | Integers) -> "Results":
        return self._of_rows(self._rows[which])

    def _of_rows(self, rows: Integers) -> "Results":
        part = copy.copy(self)
        part._rows, part.values = rows, self.values_now[rows]
        return part

    def failed_part(self) -> "Results":
        """A row for each standing failure, whose value is NaN."""
        return self._of_rows(self._failed)

    def with_failures(self) -> "Results":
        return self._of_rows(np.union1d(self._rows, self._failed))

    def every_outcome(self) -> "Results":
        """With those that failed, were cancelled or were retracted."""
        return self._of_rows(np.arange(len(self.values_now)))

    def latest(self, count: int | None) -> "Results":
        """Only the last `count`, if that is given."""
        return self._taken(slice(-(count or 0), None))

    def as_asked(self) -> "Results":
        """In the order of their asks, since how soon a result comes may depend on its value."""
        ids = self.ids
        asks = np.where(ids > 0, ids, np.maximum.accumulate(ids.clip(0)))
        return self._taken(np.argsort(asks, kind="stable"))

    def _outcomes(self, *names: str) -> list[NDArray[Any]]:
        return self._columns.get(OUTCOMES, self.upto, *names)

    def _of_ask(self, name: str, rows: Integers) -> NDArray[Any]:
        """What the ticket's ask has, or an observation itself. The nth ask opened ticket n."""
        ids, own = (column[rows] for column in self._outcomes("id", name))
        if (asked := ids > 0).any():
            own[asked] = self._columns.get(_ASKS, self.upto, name)[0][ids[asked] - 1]
        return own

    def read_ahead(self) -> None:
        """Two passes over the log, in place of one for each column."""
        wanted = ["time", "tags", "detail", "probability", "stamp"]
        wanted += ["context"] if self._codec.has_context else []
        self._outcomes("id", "origin", *wanted)
        self._columns.get(_ASKS, self.upto, *wanted)

    @property
    def all_ids(self) -> Integers:
        return self._outcomes("id")[0]

    @property
    def ids(self) -> Integers:
        return self.all_ids[self._rows]

    @property
    def names(self) -> NDArray[np.object_]:
        """The actions as the log has them."""
        return self._names[self._rows]

    @property
    def actions(self) -> NDArray[Any]:
        return self._columns.actions(self._codec, self._names)[self._rows]

    @property
    def contexts(self) -> NDArray[np.object_] | None:
        return self._of_ask("context", self._rows) if self._codec.has_context else None

    @property
    def times(self) -> Floats:
        """When each was told."""
        return self._outcomes("time")[0][self._rows]

    @property
    def times_asked(self) -> Floats:
        return self._of_ask("time", self._rows)

    @property
    def stamps(self) -> Integers:
        """Of the call that asked for each, or observed it."""
        return _stamps(self._of_ask("stamp", self._rows), self.times_asked)

    @property
    def ticket_stamps(self) -> Integers:
        """Of every ticket, open or closed."""
        return _stamps(*self._columns.get(_ASKS, self.upto, "stamp", "time"))

    @property
    def origins(self) -> NDArray[np.object_]:
        return self._outcomes("origin")[0][self._rows]

    def asked(self, ticket: int) -> Any:
        """The action that a ticket asked for, which may not be what was run."""
        return self._columns.get(_ASKS, self.upto, "action")[0][ticket - 1]

    @property
    def _were_changed(self) -> Flags:
        changed: Flags = self._outcomes("detail")[0][self._rows] == CHANGED
        # A failure's detail is its reason.
        return changed & ~np.isnan(self.values_as_told[self._rows])

    @property
    def probabilities(self) -> Floats:
        return np.where(self._were_changed, np.nan, self._of_ask("probability", self._rows))

    @property
    def offers(self) -> NDArray[np.object_]:
        """The names that each ask was limited to, or None."""
        details = self._of_ask("detail", self._rows)
        if len(limited := np.flatnonzero(details)):
            was_offered = (self.ids > 0) & ~self._were_changed
            for row in limited:
                details[row] = ask_limits(details[row])[0] if was_offered[row] else None
        return details

    def common_offers(self) -> tuple[list[tuple[str, ...]], Integers]:
        """The sets that asks were most often limited to, and each result's among them, or -1."""
        offers, places = self.offers, np.full(len(self), -1)
        limited = np.flatnonzero(offers)
        sets = [tuple(sorted(offer, key=str)) for offer in offers[limited]]
        common = [offer for offer, _ in Counter(sets).most_common(_COMMON_OFFERS)]
        numbers = {offer: place for place, offer in enumerate(common)}
        places[limited] = [numbers.get(offer, -1) for offer in sets]
        return common, places

    @property
    def tags(self) -> NDArray[np.object_]:
        """A dict or None for each."""
        return self._all_tags()[self._rows]

    def _all_tags(self) -> NDArray[np.object_]:
        """A late result may have brought more."""
        (tags,) = self._outcomes("tags")
        if late := [(key, more) for key, more in self._corrections("tags") if more]:
            tags, rows = tags.copy(), {key: row for row, key in enumerate(self.all_ids.tolist())}
            for key, more in late:
                tags[rows[key]] = (tags[rows[key]] or {}) | more
        return tags

    def _corrections(self, name: str) -> Iterator[tuple[int, Any]]:
        targets, cells = self._columns.get(CORRECTIONS, self.upto, "target", name)
        return zip(targets.tolist(), cells, strict=True)

    @property
    def reasons(self) -> NDArray[np.object_]:
        """Why each failed, or None."""
        reasons, latest = objects([None] * len(self)), dict(self._corrections("detail"))
        ids, details = (column[self._rows] for column in self._outcomes("id", "detail"))
        for row in np.flatnonzero(np.isin(self._rows, self._failed)):
            reasons[row] = latest.get(ids[row], details[row]) or ""
        return reasons

    def outcomes(self) -> Iterator[tuple[Any, Any, bool]]:
        """The action and the tags of every closed ticket and observation, and if it stands."""
        return zip(self._names, self._all_tags(), ~np.isnan(self.values_now), strict=True)

    @property
    def additions(self) -> Floats:
        """The times at which arms or items were added."""
        return self._columns.get((ADD,), self.upto, "time")[0]

    @property
    def failed_actions(self) -> NDArray[Any]:
        return self._columns.actions(self._codec, self._names)[self._failed]

    def failures(self) -> list[tuple[int, Any, Any]]:
        """The id, the action and the context of each, as the log has them."""
        if not len(rows := self._failed):
            return []
        contexts = self._of_ask("context", rows) if self._codec.has_context else [None] * len(rows)
        return list(zip(self.all_ids[rows].tolist(), self._names[rows], contexts, strict=True))
