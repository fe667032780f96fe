"""Reads what only a sheet or an export has: its rows' names, its failures and its exact texts."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.errors import InputError, located
from manyarms.io.cells import Column, is_pending, parse_number, plain_value
from manyarms.io.failures import FAILURE, last_headed
from manyarms.study.codecs.base import Codec
from manyarms.study.log.events import Cells, Row, Source, Tags, Written
from manyarms.study.log.sameness import Held, first_original, source_in
from manyarms.study.log.tags import checked_tags
from manyarms.study.tables.exports import FAILED, REASON, sheet_heading
from manyarms.study.tables.verbatim import VERBATIM, exact_values, loosely

_FAILURES = FAILED, "fail", "failure"


class Known(NamedTuple):
    """What a study knows of its own rows."""

    id: str
    held: Callable[[], Held]


def is_returned(of: Mapping[str, Column], origin: str | None, is_sheet: bool) -> bool:
    """Whether a study wrote the table. `origin` is the study that a data frame says it is from."""
    if is_sheet or "ticket" not in of:
        return is_sheet
    cells = of["study"].values if "study" in of else [str(origin)]
    return any(map(source_in, cells))


def _rows(columns: Iterable[Column | None], count: int) -> list[tuple[str, ...]]:
    cells = [column.cells for column in columns if column is not None]
    return list(zip(*cells, strict=True)) if cells else [()] * count


class Returned:
    """`of` has the columns by their roles, and `tags` by their tags' names.

    It has `action` and `context` again, with their exact texts.
    """

    def __init__(
        self,
        codec: Codec,
        known: Known,
        origin: str | None,
        of: Mapping[str, Column],
        action: Sequence[Column],
        context: Sequence[Column],
        tags: Mapping[str, Column],
    ) -> None:
        self._codec, self._known, self._of = codec, known, of
        self._origin = source_in(str(origin)) or Source(first_original(known.id))
        self._value = of["value"]
        self._tags = {name: each for name, each in tags.items() if each is not of.get("ticket")}
        self._tickets, self._ids, self._studies = map(self._cells, ("ticket", "id", "study"))
        pairs = zip(self._tickets, self._ids, strict=True)
        is_export = "id" in of and all(ticket == key for ticket, key in pairs if ticket and key)
        if "id" in of and not is_export:
            # Someone gave a sheet these columns.
            self._tags |= {f"{role}_": of[role] for role in ("id", "time") if role in of}
        self._verbatim = self._take(VERBATIM) if is_export else None
        self._reasons = self._take(FAILURE) if is_export else None
        self._typed_reason = None if is_export else last_headed(REASON, self._tags)
        self._exact = functools.lru_cache(4096)(exact_values)
        self._source = functools.lru_cache(4096)(source_in)
        self.action, self.context = (list(map(self._restored, each)) for each in (action, context))
        self._conditions = {} if is_export else self._condition_columns()
        self._shown = self._shown_cells()
        self._tag_cells = _rows([*self._tags.values(), self._verbatim], len(self._ids))
        self._checked_tags: dict[tuple[Any, ...], Tags | None] = {}

    def _cells(self, role: str) -> list[str]:
        return self._of[role].cells if role in self._of else [""] * len(self._value.codes)

    def _shown_cells(self) -> list[Cells]:
        count, conditions = len(self._ids), self._conditions
        # Without its column of arms, a sheet gives them by their conditions alone.
        action = [column for column in self.action if column not in conditions.values()]
        parts = [_rows(each, count) for each in (action, self.context, conditions.values())]
        whole = self._cells("context") if self._codec.has_context else [""] * count

        @functools.cache
        def cells(action: Any, context: Any, shown: Any, json: str) -> Cells:
            return Cells(action, context, json, tuple(zip(conditions, shown, strict=True)))

        return list(map(cells, *parts, whole))

    def _take(self, word: str) -> Column | None:
        name = last_headed(word, self._tags)
        return None if name is None else self._tags.pop(name)

    def _condition_columns(self) -> dict[int, Column]:
        """By their places in the table of arms."""
        table = self._codec.space.conditions
        columns = {loosely(each.heading): each for each in [*self._tags.values(), *self.action]}
        headings = (
            [] if table is None else [loosely(sheet_heading(n, self._codec)) for n in table[0]]
        )
        return {place: columns[name] for place, name in enumerate(headings) if name in columns}

    def _exact_in(self, row: int, column: Column) -> tuple[str, Any] | None:
        """The cell's exact heading and value, unless someone has changed the cell since."""
        if self._verbatim is None or not (cell := self._verbatim.cells[row]):
            return None
        for heading, value in self._exact(cell).items():
            if loosely(heading) == loosely(column.heading):
                shown = column.cells[row]
                is_same = loosely(value).casefold() == loosely(shown).casefold()
                is_same_number = isinstance(value, float) and parse_number(shown) == value
                return (heading, value) if is_same or is_same_number else None
        return None

    def _restored(self, column: Column) -> Column:
        if self._verbatim is None:
            return column
        cells = list(column.cells)
        for row in range(len(cells)):
            with located(column.place(row)):
                if exact := self._exact_in(row, column):
                    cells[row] = str(exact[1])
        return dataclasses.replace(column, levels=cells, codes=np.arange(len(cells)))

    @functools.cached_property
    def _held(self) -> Held:
        return self._known.held()

    def _source_of(self, row: int) -> Source:
        source = self._source(self._studies[row]) or self._origin
        is_observation = self._ids[row].startswith("-")
        if not (ticket := self._tickets[row] or (self._ids[row] if is_observation else "")):
            return Source(source.study, source.stamp)
        if source.id is not None:
            return source
        key = int(ticket) if ticket.removeprefix("-").isdecimal() else plain_value(ticket)
        if not isinstance(key, int):
            raise InputError(f"{ticket!r} is not the number of a ticket")
        return Source(source.study, source.stamp, key)

    def _is_winner(self, text: str, action: Sequence[str]) -> bool:
        is_duel = self._codec.is_duel
        return is_duel and text.casefold() in map(str.casefold, action)

    def _failure(self, row: int, action: Sequence[str]) -> str | None:
        """The reason, if the row says that its trial failed."""
        text = self._value.cells[row].casefold()
        if self._reasons and not text and self._reasons.cells[row]:
            exact = self._exact_in(row, self._reasons)
            reason = str(exact[1]) if exact else self._reasons.cells[row]
            return "" if reason == FAILED else reason
        if text not in _FAILURES or self._is_winner(text, action):
            return None
        return self._tags[self._typed_reason].cells[row] if self._typed_reason else ""

    def _tags_of(
        self, row: int, read: Callable[[str], Any], is_added: bool, has_failed: bool
    ) -> Tags | None:
        if (key := (self._tag_cells[row], is_added, has_failed)) in self._checked_tags:
            return self._checked_tags[key]
        tags = {}
        for name, column in self._tags.items():
            is_condition = not is_added and column in self._conditions.values()
            is_reason = has_failed and name == self._typed_reason
            if exact := self._exact_in(row, column):
                tags[exact[0]] = exact[1]
            elif column.cells[row] and not (is_condition or is_reason):
                tags[name] = read(column.cells[row])
        return self._checked_tags.setdefault(key, checked_tags(tags, self._codec))

    def row(
        self,
        row: int,
        number: float,
        time: float | None,
        chance: float | None,
        action_in: Callable[[int], tuple[Any, Any]],
        feedback: Callable[[Any, str, float], float],
        tag: Callable[[str], Any],
    ) -> Row:
        """The last three read cells as they are read in any table."""
        text, source = self._value.cells[row], self._source_of(row)
        written = Written(source, self._value.place(row), self._shown[row], text)
        failure, names_a_winner = None, False
        if math.isnan(number):
            failure = self._failure(row, written.cells.action)
            is_winner = self._is_winner(text, written.cells.action)
            is_waiting = parse_number(text) is not None or (is_pending(text) and not is_winner)
            if failure is None and is_waiting:
                return Row(None, math.nan, written=written)
            names_a_winner = failure is None and self._codec.is_duel
        # A row that the study holds is compared cell by cell, since it may have been rounded.
        is_held = source.study == self._held.study and self._held.find(source) is not None
        action, context = (None, None) if is_held and not names_a_winner else action_in(row)
        value = feedback(action, text, number) if failure is None else math.nan
        tags = self._tags_of(row, tag, source.id is None, failure is not None)
        return Row(action, value, context, tags, time, chance, failure, written)
