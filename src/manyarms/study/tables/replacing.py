"""Which files a new export or sheet may replace: none that may hold the only copy of a result."""

import os
from collections.abc import Collection
from pathlib import Path

import numpy as np

from manyarms.core.errors import InputError
from manyarms.io.cells import Column
from manyarms.io.failures import FAILURE
from manyarms.io.table import open_table
from manyarms.study.codecs.base import Codec
from manyarms.study.log.journal import Journal
from manyarms.study.log.sameness import first_original, source_in
from manyarms.study.tables.exports import own_name
from manyarms.study.tables.intake import holds_all_of
from manyarms.study.tables.verbatim import VERBATIM, loosely

_OWN = "ticket", "value", "time", "id", "study"


class _Existing:
    """The headings of a file and its own columns. It has neither if it is not just one table."""

    def __init__(self, path: str | os.PathLike[str], codec: Codec) -> None:
        self.headings: set[str] = set()
        self.of: dict[str, Column] = {}
        try:
            with open_table(path, most_bytes=np.inf) as table:
                headings = {role: own_name(role, codec) for role in _OWN}
                places = {
                    r: table.headings.index(h) for r, h in headings.items() if h in table.headings
                }
                if places and not table.has_other_sheets:
                    columns = table.columns(10**9, list(places.values()))
                    self.of = {role: columns[place] for role, place in places.items()}
                    self.headings = set(map(loosely, table.headings))
        except InputError:
            pass

    def cells(self, role: str) -> list[str]:
        return self.of[role].cells if role in self.of else []

    @property
    def studies(self) -> set[str]:
        sources = map(source_in, self.of["study"].values if "study" in self.of else [])
        return {source.study for source in sources if source}

    @property
    def is_export(self) -> bool:
        """Someone may have given a sheet the columns of an export, but not its ids."""
        if not self.of.keys() >= set(_OWN):
            return False
        rows = zip(self.cells("ticket"), self.cells("id"), strict=True)
        return all(key == ticket if ticket else key.startswith("-") for ticket, key in rows)


def _has_contents(path: str | os.PathLike[str]) -> bool:
    return Path(path).is_file() and Path(path).stat().st_size > 0


def require_room_for_export(
    path: str | os.PathLike[str], journal: Journal, codec: Codec, headings: Collection[str]
) -> None:
    if not _has_contents(path):
        return
    old = _Existing(path, codec)
    others = old.headings - set(map(loosely, headings))
    has_actions = old.headings.issuperset(map(loosely, codec.columns))
    if not (old.is_export and has_actions) or {h.rstrip("_") for h in others} - {FAILURE, VERBATIM}:
        raise InputError(f"{path} exists and is not an earlier export; choose another")
    if first_original(journal.plan.id) in old.studies:
        _require_held(path, journal, "observe it")


def require_room_for_sheet(
    path: str | os.PathLike[str], journal: Journal, codec: Codec, pending: Collection[int]
) -> None:
    if not _has_contents(path):
        return
    old = _Existing(path, codec)
    if old.studies != {first_original(journal.plan.id)} or old.is_export:
        raise InputError(f"{path} exists and is not just a sheet of this study; choose another")
    tickets = set(old.cells("ticket"))
    if still_open := [each for each in pending if str(each) in tickets]:
        raise InputError(
            f"{path} has ticket {still_open[0]}, which is still open; tell the sheet first, or "
            "choose another name"
        )
    _require_held(path, journal, "tell the sheet")


def _require_held(path: str | os.PathLike[str], journal: Journal, remedy: str) -> None:
    if not holds_all_of(journal, path):
        raise InputError(
            f"{path} has a row that the study does not hold; {remedy} first, or choose another name"
        )
