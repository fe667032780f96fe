"""Results on their way in: from a list, an export, a filled-in sheet or another tool's log."""

import dataclasses
import functools
import json
import math
import os
import reprlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Integers
from manyarms.core.errors import InputError, located
from manyarms.core.text import counted
from manyarms.io.cells import (
    ANSWERS,
    Column,
    as_text,
    is_blank,
    is_pending,
    parse_number,
    plain_value,
)
from manyarms.io.dates import parse_dates
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.io.headings import squeezed
from manyarms.io.marks import with_marks_of_counts
from manyarms.io.roles import column_option, finds_roles
from manyarms.io.table import TOTALS, Table, open_table
from manyarms.study.codecs.base import Codec, OutOfRange
from manyarms.study.log.events import Row, Tags
from manyarms.study.log.tags import OWN_COLUMNS, checked_tags
from manyarms.study.tables.dates import DATED, find_dates, may_hold_dates, would_date
from manyarms.study.tables.layout import FINISHED, ResultLayout
from manyarms.study.tables.returned import Known, Returned, is_returned
from manyarms.study.tables.total_roles import TOTAL_ROLES
from manyarms.study.tables.total_rows import as_table_of_totals
from manyarms.study.tables.totals import MAX_PAST_RESULTS, TotalColumns, spread_out

_PLACES_LISTED = 5


class Reading(NamedTuple):
    """How a table is to be read."""

    encoding: str = DEFAULT_ENCODING
    columns: Mapping[str, Any] | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    is_sheet: bool = False
    is_silent: bool = False


def is_table(results: Any) -> bool:
    return isinstance(results, str | os.PathLike) or hasattr(results, "itertuples")


def listed_rows(codec: Codec, results: Any) -> list[Row]:
    if not isinstance(results, Iterable):
        raise InputError("results must be a list of (action, value), a data frame or a path")
    if not isinstance(results, Sized):
        results = list(islice(results, MAX_PAST_RESULTS + 1))
    if len(results) > MAX_PAST_RESULTS:
        raise InputError(f"the limit is {MAX_PAST_RESULTS:,} results at a time")
    rows = []
    for index, result in enumerate(results):
        with located(f"results[{index}]"):
            if not isinstance(result, tuple | list) or len(result) not in (2, 3):
                raise InputError(f"expected (action, value), not {result!r}")
            action, value, context = (*result, None)[:3]
            tags = checked_tags(getattr(result, "tags", None), codec)
            rows.append(Row(*codec.result(action, value, None, context), tags))
    return rows


def table_rows(
    codec: Codec, known: Known, source: Any, reading: Reading
) -> tuple[list[Row], list[str]]:
    """The checked rows, and notes on the columns and on the rows that were left out."""
    columns, text = reading.columns or {}, (reading.encoding, reading.separator)
    is_header = finds_roles(lambda row, below: ResultLayout(codec, row, below, columns))
    with open_table(source, *text, is_header, decimal=reading.decimal) as table:
        layout = ResultLayout(codec, table.headings, table.sample, columns)
        reader = _Reader(codec, layout, table, reading.date_format)
        origin = getattr(source, "attrs", {}).get("study")
        if is_returned(reader.of, origin, reading.is_sheet):
            reader.expect_returned(known, origin)
        rows = reader.rows()
        roles, tags = layout.roles, reader.tags_by_use()
        if not (reader.returned or roles.are_evident):
            return rows, [roles.summary(tags), *reader.notes()]
        if not reading.is_silent:
            roles.report(tags, is_familiar=True)
        return rows, reader.notes()


class _Reader:
    def __init__(
        self, codec: Codec, layout: ResultLayout, table: Table, date_format: str | None
    ) -> None:
        self.codec, self.layout, self.separator = codec, layout, table.separator
        self.returned: Returned | None = None
        if table.frame is not None:
            table.frame = table.frame.apply(_flat_column)
        elif not table.separator:
            table.rows = ((number, list(map(_flat, cells))) for number, cells in table.rows)
        self.columns = table.columns(MAX_PAST_RESULTS, keys=(layout.action[0], layout.at["value"]))
        layout.take_by_contents(self.columns)
        self.of = {role: self.columns[place] for role, place in layout.at.items()}
        if counts := self.of.get("trials") or self.of.get("count"):
            totals = {role: self.of[role] for role in self.of.keys() & {"value", *TOTAL_ROLES}}
            self.of |= with_marks_of_counts(totals, counts)
        self.action = [self.columns[place] for place in layout.action]
        self.context = [self.columns[place] for place in layout.context]
        self.left_out: dict[str, list[int]] = defaultdict(list)
        self.remarks: list[str] = []
        self.checked: dict[tuple[Any, ...], Any] = {}
        self.checked_tags: dict[tuple[str, ...], Tags | None] = {}
        free = {place: self.columns[place] for place in layout.roles.free}
        # Under an unusual heading, dates matter where arms took turns at different times.
        arms = self.action[0] if codec.columns == ["arm"] and not layout.is_ours else None
        self.dates = find_dates(self.of.get("date"), list(free.values()), arms, date_format)
        for place, column in free.items():
            if self.dates and column is self.dates.column:
                layout.take_date(place)
        self.tags = {name: each for name, each in self._tag_columns().items() if any(each.values)}

    def expect_returned(self, known: Known, origin: str | None) -> None:
        """The table is a sheet or an export, whose rows a study may already hold."""
        if "id" in self.of and self.separator != ";":
            # An export's points are for decimals, though a tag may hold a text such as 1,5.
            for role in self.of.keys() & {"value", "sd", "sem"}:
                self.of[role] = _with_points(self.of[role])
            self.action = list(map(_with_points, self.action))
            self.context = list(map(_with_points, self.context))
        tags = self._tag_columns()
        returned = Returned(self.codec, known, origin, self.of, self.action, self.context, tags)
        self.returned, self.action, self.context = returned, returned.action, returned.context

    def _tag_columns(self) -> dict[str, Column]:
        tags: dict[str, Column] = {}
        for place in self.layout.tags:
            name, column = self._tag_name(place), self.columns[place]
            if name in tags and any(tags[name].values):
                if any(column.values):
                    raise InputError("two columns have the same heading")
            else:
                tags[name] = column
        if self.dates and self.dates.needs_copy:
            tags[DATED] = self.dates.in_iso_form()
        return tags

    def _tag_name(self, place: int) -> str:
        name = self.columns[place].heading or f"column {place + 1}"
        if place in self.layout.named_tags and would_date(self.columns[place]):
            return f"{name} tag"
        while name.casefold() in (*OWN_COLUMNS, *self.codec.headings):
            name += "_"
        return name

    def _cell(self, role: str, row: int) -> str:
        return self.of[role].cells[row] if role in self.of else ""

    def rows(self) -> list[Row]:
        value, found, kept = self.of["value"], [], []
        numbers, chances = value.numbers().tolist(), self.of.get("probability")
        for column in () if self.returned else (*self.action, *self.context):
            column.refuse_errors()
        for column in self.action:
            if not self.codec.has_members and column.heading not in self.codec.column_types:
                column.numbers()  # refuses a mark that could be for thousands
        for name, column in zip(self.codec.context_columns, self.context, strict=False):
            if name in self.codec.numbers:
                column.numbers()
        chance = chances.each(parse_number).tolist() if chances else [math.nan] * len(numbers)
        if self._ends_with_totals():
            self.left_out["of totals"].append(len(numbers) - 1)
            numbers.pop()
        for row, number in enumerate(numbers):
            try:
                if result := self._row(row, number, chance[row] if 0 < chance[row] <= 1 else None):
                    found.append(result)
                    kept.append(row)
            except OutOfRange:
                self.left_out["outside the study's ranges"].append(row)
            except InputError:
                with located(value.place(row)):
                    raise
        if self.dates and self.dates.unread.any():
            # A row that has a ticket has the study's own time.
            is_new = [row.written is None or row.written.source.id is None for row in found]
            self.dates.require_read(np.array(kept, np.int64)[is_new])
        return self._as_totals(found, np.array(kept, np.int64))

    def _ends_with_totals(self) -> bool:
        """Whether the last row alone has such a word, where the others have a tag or an arm."""
        if self.returned or len(self.of["value"].codes) < 3:
            return False
        arm, names = self.action[0], getattr(self.codec.space, "names", None)
        is_no_arm = self.codec.columns == ["arm"] and names and arm.cells[-1] not in names
        return any(
            each.values[each.codes[-1]].casefold() in TOTALS[:-1]
            and each.codes[-1] not in each.codes[:-1]
            for each in [*self.tags.values(), *([arm] if is_no_arm else [])]
        )

    @functools.cached_property
    def _are_tags_sound(self) -> bool:
        """Whether every row's would pass, which spares a check of each."""
        longest = {name: max(column.values, key=len) for name, column in self.tags.items()}
        try:
            checked_tags(longest, self.codec)
        except InputError:
            return False
        return True

    @functools.cached_property
    def _times(self) -> list[float | None]:
        """When an export's results were told. Without that, a drift would pass for a difference."""
        if (column := self.of.get("time")) is None:
            return [None] * len(self.of["value"].codes)
        seconds = parse_dates(column.values).take(column.codes).tolist()
        return [None if math.isnan(each) else each for each in seconds]

    def _row(self, row: int, number: float, chance: float | None) -> Row | None:
        text = self._cell("value", row)
        if "state" in self.of and squeezed(self._cell("state", row)) not in FINISHED:
            self.left_out[f"with the state {self._cell('state', row)!r}"].append(row)
            return None
        if self.returned:
            result = self.returned.row(
                row, number, self._times[row], chance, self._action, self._feedback, _tag
            )
            if result.is_blank:
                self.left_out["with no value"].append(row)
            return result
        is_waiting = math.isnan(number) and is_pending(text)
        if not text or (is_waiting and not self.codec.is_duel):
            if not text and "successes" in self.of:
                self._require_no_trials(row)
            self.left_out["with no value"].append(row)
            return None
        cells = tuple([column.cells[row] for column in self.tags.values()])
        action, context = self._action(row)
        value = self._feedback(action, text, number)
        if cells not in self.checked_tags:
            tags = self._tags_in(cells) or None
            self.checked_tags[cells] = (
                tags if self._are_tags_sound else checked_tags(tags, self.codec)
            )
        return Row(
            action, value, context, self.checked_tags[cells], self._times[row], probability=chance
        )

    def _require_no_trials(self, row: int) -> None:
        """A join leaves a blank for no successes, and the rate would be too high without them."""
        if (parse_number(self._cell("trials", row)) or 0) > 0:
            raise InputError(
                f"{self.of['successes'].heading} is empty; write 0 if there were none, or delete "
                "the row"
            )

    def _tags_in(self, cells: Sequence[str]) -> Tags:
        return {name: _tag(cell) for name, cell in zip(self.tags, cells, strict=True) if cell}

    def _feedback(self, action: Any, text: str, number: float) -> float:
        """In a duel the cell may name the winner."""
        if math.isnan(number) and self.codec.is_duel and self.codec.has_members:
            winners = [name for name in action if as_text(name).casefold() == text.casefold()]
            if winners or text.casefold() in ("tie", "draw"):
                return 0.5 if len(winners) != 1 else float(winners[0] == action[0])
        if math.isnan(number) and text.casefold() in ANSWERS:
            number = ANSWERS[text.casefold()]
        elif math.isnan(number) and not self.codec.is_duel:
            raise InputError(
                f"{self.of['value'].heading} is {reprlib.repr(text)}, but the result must be a "
                "number; correct it, or leave it empty"
            )
        return self.codec.feedback(action, text if math.isnan(number) else number, None)

    def _action(self, row: int) -> tuple[Any, Any]:
        key = *[c.cells[row] for c in self.action + self.context], self._cell("context", row)
        if key not in self.checked:
            cells, parts = list(key[: len(self.action)]), list(key[len(self.action) : -1])
            try:
                context = json.loads(key[-1]) if self.codec.has_context and not parts else None
            except (ValueError, RecursionError):
                raise InputError("the context is not valid JSON") from None
            context = self.codec.context_from_cells(parts) if parts else context
            if any(map(is_blank, cells)):
                self._refuse_blanks(cells)
            name = (
                self._arm_with(cells) if self.layout.by_conditions else self.codec.from_cells(cells)
            )
            self.checked[key] = self.codec.result(name, 0.0, None, context)[::2]
        action, context = self.checked[key]
        return action, context

    def _refuse_blanks(self, cells: Sequence[str]) -> None:
        """A choice may be None, and an arm's condition may be blank."""
        codec = self.codec
        given = zip(self.action, cells, cycle(codec.axes or [None]), strict=False)
        for column, cell, axis in () if self.layout.by_conditions else given:
            choices = map(as_text, getattr(axis, "choices", ()))
            needs_number = not codec.has_members and not hasattr(axis, "choices")
            if is_blank(cell) if needs_number else not cell and cell not in choices:
                raise InputError(f"{column.heading} is blank, and a result needs it filled in")

    @functools.cached_property
    def _arms(self) -> dict[tuple[Any, ...], list[int]]:
        arms = defaultdict(list)
        for arm, cells in enumerate(self.codec.space.conditions[1:, self.layout.by_conditions]):
            arms[tuple(plain_value(as_text(cell)) for cell in cells)].append(arm)
        return arms

    def _arm_with(self, cells: list[str]) -> Any:
        if len(arms := self._arms.get(tuple(map(plain_value, cells)), [])) != 1:
            raise InputError(
                f"{len(arms)} arms have the conditions {', '.join(cells)}; give the arm's name in "
                "a column headed arm"
            )
        return self.codec.name(arms[0])

    def _as_totals(self, rows: list[Row], kept: Integers) -> list[Row]:
        if not rows or self.of.keys().isdisjoint(TOTAL_ROLES):
            return rows
        of = {role: column.take(kept) for role, column in self.of.items()}
        named = {role for role in of if self.layout.is_named(role) or self.layout.is_ours}
        rows = TotalColumns(of, named, self.layout.is_ours).rows(rows)
        if empty := [k for k, row in zip(kept, rows, strict=True) if row.total and row.is_blank]:
            self.left_out["with no trials"] += empty
        has_room = not self.codec.is_duel and (self.codec.has_members or self.codec.axes)
        # `evaluate` needs a row for each decision.
        is_log = "probability" in of and of.keys().isdisjoint(("sd", "variance", "sem", "squares"))
        if not has_room or (is_log and not self.returned):
            return spread_out(rows, of["value"])
        if self.layout.is_ours:
            return rows
        headings = [of[role].heading for role in TOTAL_ROLES if role in of]
        rows, self.remarks = as_table_of_totals(rows, of["value"].place, headings, "date" in named)
        return rows

    def tags_by_use(self) -> dict[str, list[str]]:
        free = [self.columns[place] for place in self.layout.roles.free]
        use = "other columns" if self.returned else "tags"
        return {use: [column.heading for column in free if any(column.values)]}

    def notes(self) -> list[str]:
        place = self.of["value"].place
        notes = [
            f"Left out {counted(len(rows), 'row')} {why}: "
            + ", ".join(map(place, rows[:_PLACES_LISTED]))
            + (" and others." if len(rows) > _PLACES_LISTED else ".")
            for why, rows in self.left_out.items()
        ]
        notes += self.remarks
        if self.dates and not self.returned and (undated := self.dates.missing):
            notes.append(
                f"{counted(undated, 'row')} with no date will have the time of the import."
            )
        unused = [] if self.dates or self.layout.is_ours else self.layout.roles.free
        for column in filter(may_hold_dates, map(self.columns.__getitem__, unused)):
            notes.append(
                f"{column.heading!r} looks like dates, which are only a tag. If they say when each "
                f"result came, import with {column_option('date', column.heading)} (in Python, "
                "columns=)."
            )
        return notes


def _with_points(column: Column) -> Column:
    return dataclasses.replace(column, unclear_marks=",") if column.unclear_marks == "." else column


def _flat_column(column: Any) -> Any:
    """`map` would turn long whole numbers into floats, where some cell is empty."""
    return np.frompyfunc(_flat, 1, 1)(column) if column.dtype == object else column


def _flat(cell: Any) -> Any:
    """A list or a dict in a cell, such as a context, as JSON."""
    cell = cell.tolist() if isinstance(cell, np.ndarray) else cell
    return json.dumps(cell, default=str) if isinstance(cell, list | dict) else cell


@functools.lru_cache(4096)
def _tag(cell: str) -> str | float:
    """A number only where nothing is lost by it: 007 and 1.10 may be names."""
    value = plain_value(cell)
    return value if str(value) == cell else float(value) if cell == f"{value}.0" else cell
