"""What makes two rows the same.

Whatever may come twice has a name and contents. The name is a caller's key, or that of a `Source`.
The same name with the same contents is a repeat, which changes nothing, and with other contents it
is refused. Equal contents under different names are different results.
"""

import re
import secrets
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from manyarms.study.log.events import Event, Source
from manyarms.study.log.results import Results

# Few enough for a float to hold.
_STAMP_BITS = 48
_SOURCE = re.compile(r"(s[0-9a-f]{12})(?:-\w+)?(?:\.([0-9a-f]*)(?:\.(-?\d{1,18}))?)?")


def new_stamp() -> int:
    return secrets.randbits(_STAMP_BITS)


def copy_id(study: str) -> str:
    return f"{first_original(study)}-{secrets.token_hex(4)}"


def first_original(study: str) -> str:
    """The id that a study shares with all its copies, under which their rows are named."""
    return study.partition("-")[0]


def source_in(text: str) -> Source | None:
    """From a cell of the column `study`, or from an event's `origin`."""
    if not (parts := _SOURCE.fullmatch(text.casefold())):
        return None
    return Source(parts[1], parts[2] or "", int(parts[3]) if parts[3] else None)


def plain(data: Any) -> Any:
    """The same for what a caller gave and for what the store gives back."""
    if isinstance(data, dict):
        return {name: plain(part) for name, part in data.items()}
    if isinstance(data, list | tuple | np.ndarray):
        return list(map(plain, data))
    return data


def contents(event: Event) -> Any:
    """What a caller says of a result."""
    measures = event.value, event.count, event.squares, event.sem, event.metrics
    return plain([event.kind, event.action, event.context, event.tags, event.slot, *measures])


def is_same_call(first: Event, later: Event) -> bool:
    if first.stamp is not None:
        return later.stamp == first.stamp
    # Before format 4, the events of a call shared only their time, as those of two calls may.
    return (later.kind, later.time, later.stamp, later.request) == (
        first.kind,
        first.time,
        None,
        None,
    )


class Outcome(NamedTuple):
    """A closed ticket or an observation."""

    id: int
    action: Any
    context: Any
    time: float
    value_as_told: float
    value_now: float


class Held:
    """Finds a study's own tickets and results by their names. It reads nothing once it is made."""

    def __init__(self, results: Results, study: str) -> None:
        self.study, every = first_original(study), results.every_outcome()
        ids, contexts = every.ids.tolist(), every.contexts
        self._rows = {key: row for row, key in enumerate(ids)}
        self._columns: tuple[Any, ...] = (
            every.names,
            [None] * len(ids) if contexts is None else contexts,
            every.times,
            results.values_as_told,
            results.values_now,
        )
        self._stamps, self._ticket_stamps = every.stamps, results.ticket_stamps
        self._imported: defaultdict[tuple[str, int], list[tuple[str, int]]] = defaultdict(list)
        self.added: defaultdict[Source, list[int]] = defaultdict(list)
        """For each sheet, the results that were read from rows which someone added to it."""
        for key, origin in zip(ids, every.origins, strict=True):
            if origin and (source := source_in(origin)):
                self.take(source, key)

    def take(self, source: Source, key: int) -> None:
        if source.id is None:
            self.added[source].append(key)
        else:
            self._imported[source.study, source.id].append((source.stamp, key))

    def stamp(self, key: int) -> str | None:
        if 0 < key <= len(self._ticket_stamps):
            return f"{self._ticket_stamps[key - 1]:x}"
        return f"{self._stamps[self._rows[key]]:x}" if key in self._rows else None

    def find(self, source: Source) -> int | None:
        """Its id in this study. A row that has lost its stamp, or never had one, goes by its id."""
        if source.id is None:
            return None
        if source.study == self.study and source.stamp in ("", self.stamp(source.id)):
            return source.id
        for stamp, key in self._imported.get((source.study, source.id), ()):
            if stamp == source.stamp or "" in (stamp, source.stamp):
                return key
        return None

    def outcome(self, key: int) -> Outcome | None:
        row = self._rows.get(key)
        return None if row is None else Outcome(key, *[column[row] for column in self._columns])
