"""What makes two rows the same.

Whatever may come twice has a name and contents. The name is a caller's key, or that of a `Source`.
The same name with the same contents is a repeat, which changes nothing, and with other contents it
is refused. Equal contents under different names are different results.
"""

import os
import re
import secrets
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Integers
from manyarms.study.log.events import Event, Source
from manyarms.study.log.ledger import Ledger

# Few enough for a float to hold.
_STAMP_BYTES = 6
_SOURCE = re.compile(
    r"(s[0-9a-f]{12})(?:-(s[0-9a-f]{12})_([0-9a-f]*)|-\w+)?(?:\.([0-9a-f]*)(?:\.(-?\d{1,18}))?)?"
)


def new_stamp() -> int:
    return int.from_bytes(os.urandom(_STAMP_BYTES))


def copy_id(study: str) -> str:
    return f"{first_original(study)}-{secrets.token_hex(4)}"


def first_original(study: str) -> str:
    """The id that a study shares with all its copies, under which their rows are named."""
    return study.partition("-")[0]


def source_in(text: str) -> Source | None:
    """From a cell of the column `study`, or from an event's `origin`."""
    if not (parts := _SOURCE.fullmatch(text.casefold())):
        return None
    study, sheets_study, sheets_stamp, stamp, key = parts.groups()
    sheet = Source(sheets_study, sheets_stamp) if sheets_study else None
    return Source(study, stamp or "", int(key) if key else None, sheet)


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


def _spelled(stamps: Integers) -> list[str]:
    distinct, places = np.unique(stamps, return_inverse=True)
    texts = [f"{stamp:x}" for stamp in distinct.tolist()]
    return [texts[place] for place in places.tolist()]


class Held:
    """Finds a study's own tickets and results by their names. It reads nothing once it is made."""

    def __init__(self, ledger: Ledger, study: str) -> None:
        self.study, every = first_original(study), ledger.every_outcome()
        ids = every.ids.tolist()
        contexts = [None] * len(ids) if every.given_contexts is None else every.given_contexts
        values = ledger.values_as_told.tolist(), ledger.values_now.tolist()
        rows = zip(ids, every.names, contexts, every.times_told.tolist(), *values, strict=True)
        self._outcomes = dict(zip(ids, rows, strict=True))
        tickets = dict(enumerate(_spelled(ledger.ticket_stamps), start=1))
        self._stamps = dict(zip(ids, _spelled(every.stamps), strict=True)) | tickets
        self._batches = set(tickets.values())
        self._imported: defaultdict[tuple[str, int], list[tuple[str, int]]] = defaultdict(list)
        self.added: defaultdict[Source, dict[int, str]] = defaultdict(dict)
        """For each sheet, the results from rows added to it, with the study that read each."""
        for key, origin in zip(ids, every.origins, strict=True):
            if origin and (source := source_in(origin)):
                if source.id is None:
                    self.added[source][key] = self.study
                    continue
                self._imported[source.study, source.id].append((source.stamp, key))
                if source.sheet:
                    self.added[source.sheet][key] = source.study

    def stamp(self, key: int) -> str | None:
        return self._stamps.get(key)

    def find(self, source: Source) -> int | None:
        """Its id in this study. A row that has lost its stamp, or never had one, goes by its id."""
        if source.id is None:
            return None
        # On one of its own sheets, someone may have typed the number of any ticket.
        if source.study == self.study and (
            source.stamp in ("", self._stamps.get(source.id)) or source.stamp in self._batches
        ):
            return source.id
        for stamp, key in self._imported.get((source.study, source.id), ()):
            if stamp == source.stamp or "" in (stamp, source.stamp):
                return key
        return None

    def outcome(self, key: int) -> Outcome | None:
        return Outcome._make(self._outcomes[key]) if key in self._outcomes else None
