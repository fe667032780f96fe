"""Reads what only a sheet or an export has: its rows' names, its failures and its exact texts."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.errors import InputError, located
from manyarms.io.cells import Column, parse_number, plain_value
from manyarms.io.failures import FAILURE, last_headed
from manyarms.study.codecs import Codec
from manyarms.study.log.events import Row, Source, Tags, Written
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


class Returned:
    """`of` has the columns by their roles, and `tags` by their tags' names.

    It takes its own columns out of `tags`, and has `action` and `context` with their exact texts.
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
        self._is_export = "id" in of
        self.tags = {
            name: column for name, column in tags.items() if column is not of.get("ticket")
        }
        self._verbatim = self._take(VERBATIM) if self._is_export else None
        self._reasons = self._take(FAILURE) if self._is_export else None
        self._typed_reason = None if self._is_export else last_headed(REASON, self.tags)
        self._exact = functools.lru_cache(4096)(exact_values)
        self.action, self.context = (list(map(self._restored, each)) for each in (action, context))
        self._conditions = {} if self._is_export else self._condition_columns()
        self._names_its_action = not any(
            column in self.action for column in self._conditions.values()
        )
        self._source = functools.lru_cache(4096)(source_in)

    def _take(self, word: str) -> Column | None:
        name = last_headed(word, self.tags)
        return None if name is None else self.tags.pop(name)

    def _condition_columns(self) -> dict[int, Column]:
        """By their places in the table of arms."""
        table = getattr(self._codec.space, "conditions", None)
        columns = {loosely(each.heading): each for each in [*self.tags.values(), *self.action]}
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

    def _cell(self, role: str, row: int) -> str:
        return self._of[role].cells[row] if role in self._of else ""

    @functools.cached_property
    def _held(self) -> Held:
        return self._known.held()

    def _source_of(self, row: int) -> Source:
        source = self._source(self._cell("study", row)) or self._origin
        if not (ticket := self._cell("id", row) or self._cell("ticket", row)):
            return Source(source.study, source.stamp)
        if source.id is not None:
            return source
        if not isinstance(key := plain_value(ticket), int):
            raise InputError(f"{ticket!r} is not the number of a ticket")
        return Source(source.study, source.stamp, key)

    def _failure(self, row: int, action: Sequence[str]) -> str | None:
        """The reason, if the row says that its trial failed."""
        text = self._cell("value", row).casefold()
        if self._reasons and not text and self._reasons.cells[row]:
            exact = self._exact_in(row, self._reasons)
            reason = str(exact[1]) if exact else self._reasons.cells[row]
            return "" if reason == FAILED else reason
        is_winner = self._codec.space.family == "dueling" and text in map(str.casefold, action)
        if text not in _FAILURES or is_winner:
            return None
        return self.tags[self._typed_reason].cells[row] if self._typed_reason else ""

    def _tags_of(self, row: int, read: Callable[[str], Any], is_added: bool) -> Tags | None:
        tags = {}
        for name, column in self.tags.items():
            if exact := self._exact_in(row, column):
                tags[exact[0]] = exact[1]
            elif column.cells[row] and (is_added or column not in self._conditions.values()):
                tags[name] = read(column.cells[row])
        return checked_tags(tags, self._codec) if tags else None

    def row(
        self,
        row: int,
        number: float,
        action_in: Callable[[int], tuple[Any, Any]],
        feedback: Callable[[Any, str, float], float],
        tag: Callable[[str], Any],
    ) -> Row:
        """The last three read cells as they are read in any table."""
        text, source = self._cell("value", row), self._source_of(row)
        written = Written(
            source,
            self._of["value"].place(row),
            [column.cells[row] for column in self.action] if self._names_its_action else [],
            [column.cells[row] for column in self.context],
            self._cell("context", row) if self._codec.has_context else "",
            {place: column.cells[row] for place, column in self._conditions.items()},
            text,
        )
        failure = self._failure(row, written.action) if math.isnan(number) else None
        if failure is None and math.isnan(number) and parse_number(text) is not None:
            return Row(None, math.nan, written=written)
        # A row that the study holds is compared cell by cell, since it may have been rounded.
        is_held = self._held.find(source) is not None
        needs_names = (
            failure is None and math.isnan(number) and self._codec.space.family == "dueling"
        )
        action, context = (None, None) if is_held and not needs_names else action_in(row)
        value = feedback(action, text, number) if failure is None else math.nan
        tags = self._tags_of(row, tag, source.id is None)
        if failure and tags and self._typed_reason:
            del tags[self._typed_reason]
        return Row(action, value, context, tags or None, failure=failure, written=written)
