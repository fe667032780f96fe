"""Results on their way in: from a list, an export, a filled-in sheet or another tool's log."""

import functools
import json
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import islice
from typing import Any

import numpy as np

from manyarms.core.arrays import Integers
from manyarms.core.errors import InputError, located
from manyarms.core.text import counted
from manyarms.io.cells import ANSWERS, as_text, parse_number, plain_value
from manyarms.io.dates import parse_dates
from manyarms.io.table import Sample, Table, open_table, squeezed
from manyarms.study.codecs import Codec
from manyarms.study.codecs.base import OutOfRange
from manyarms.study.log.events import Row, Tags
from manyarms.study.log.tags import OWN_COLUMNS, checked_tags
from manyarms.study.tables.layout import FINISHED, ResultLayout
from manyarms.study.tables.returned import Known, Returned, is_returned

MAX_PAST_RESULTS = 2_000_000
_PLACES_LISTED = 5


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
    codec: Codec,
    known: Known,
    source: Any,
    columns: Mapping[str, Any],
    encoding: str,
    separator: str | None,
    is_sheet: bool,
) -> tuple[list[Row], list[str]]:
    """The checked rows, and notes on those that were left out."""

    def is_header(row: Sequence[str], below: Sample) -> bool:
        try:
            return bool(ResultLayout(codec, row, below, columns))
        except InputError:
            return False

    with open_table(source, encoding, separator, is_header) as table:
        layout = ResultLayout(codec, table.headings, table.sample, columns)
        reader = _Reader(codec, layout, table)
        origin = getattr(source, "attrs", {}).get("study")
        if is_returned(reader.of, origin, is_sheet):
            reader.expect_returned(known, origin)
        return reader.rows(), reader.notes()


class _Reader:
    def __init__(self, codec: Codec, layout: ResultLayout, table: Table) -> None:
        self.codec, self.layout = codec, layout
        self.returned: Returned | None = None
        if table.frame is not None:
            table.frame = table.frame.apply(_flat_column)
        elif not table.separator:
            table.rows = ((number, list(map(_flat, cells))) for number, cells in table.rows)
        self.columns = table.columns(MAX_PAST_RESULTS, keys=(layout.action[0], layout.at["value"]))
        self.of = {role: self.columns[place] for role, place in layout.at.items()}
        self.action = [self.columns[place] for place in layout.action]
        self.context = [self.columns[place] for place in layout.context]
        self.left_out: dict[str, list[int]] = defaultdict(list)
        self.checked: dict[tuple[Any, ...], Any] = {}
        self.checked_tags: dict[tuple[str, ...], Tags | None] = {}
        self.tags = {self._tag_name(k): self.columns[k] for k in layout.tags}
        self.tags = {name: column for name, column in self.tags.items() if any(column.values)}
        if len(self.tags) < sum(any(self.columns[k].values) for k in layout.tags):
            raise InputError("two columns have the same heading")

    def expect_returned(self, known: Known, origin: str | None) -> None:
        """The table is a sheet or an export, whose rows a study may already hold."""
        tags = {self._tag_name(k): self.columns[k] for k in self.layout.tags}
        returned = Returned(self.codec, known, origin, self.of, self.action, self.context, tags)
        self.returned, self.action, self.context = returned, returned.action, returned.context

    def _tag_name(self, place: int) -> str:
        name = self.columns[place].heading or f"column {place + 1}"
        while name.casefold() in (*OWN_COLUMNS, *self.codec.headings):
            name += "_"
        return name

    def _cell(self, role: str, row: int) -> str:
        return self.of[role].cells[row] if role in self.of else ""

    def rows(self) -> list[Row]:
        value, found, kept = self.of["value"], [], []
        numbers, chances = value.numbers().tolist(), self.of.get("probability")
        for column in self.action:
            if not self.codec.named and column.heading not in self.codec.column_types:
                column.numbers()  # refuses a mark that could be for thousands
        for name, column in zip(self.codec.context_columns, self.context, strict=False):
            if name in getattr(self.codec.space, "numbers", ()):
                column.numbers()
        chance = chances.each(parse_number).tolist() if chances else [math.nan] * len(numbers)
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
        return self._repeated(found, np.array(kept, np.int64))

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
            result = self.returned.row(row, number, self._action, self._feedback, _tag)
            if result.is_blank:
                self.left_out["with no value"].append(row)
            return result._replace(time=self._times[row], probability=chance)
        if not text:
            self.left_out["with no value"].append(row)
            return None
        cells = tuple([column.cells[row] for column in self.tags.values()])
        action, context = self._action(row)
        value = self._feedback(action, text, number)
        if cells not in self.checked_tags:
            self.checked_tags[cells] = checked_tags(self._tags_in(cells), self.codec)
        return Row(
            action, value, context, self.checked_tags[cells], self._times[row], probability=chance
        )

    def _tags_in(self, cells: Sequence[str]) -> Tags:
        return {name: _tag(cell) for name, cell in zip(self.tags, cells, strict=True) if cell}

    def _feedback(self, action: Any, text: str, number: float) -> float:
        """In a duel the cell may name the winner."""
        if math.isnan(number) and self.codec.space.family == "dueling" and self.codec.named:
            winners = [name for name in action if as_text(name).casefold() == text.casefold()]
            if winners or text.casefold() in ("tie", "draw"):
                return 0.5 if len(winners) != 1 else float(winners[0] == action[0])
        if math.isnan(number) and text.casefold() in ANSWERS:
            number = ANSWERS[text.casefold()]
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
            name = (
                self._arm_with(cells) if self.layout.by_conditions else self.codec.from_cells(cells)
            )
            self.checked[key] = self.codec.result(name, 0.0, None, context)[::2]
        action, context = self.checked[key]
        return action, context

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

    def _repeated(self, rows: list[Row], kept: Integers) -> list[Row]:
        """A row may stand for several results. A mean alone would hide how much they vary."""
        role = next((role for role in ("count", "trials", "total") if role in self.of), None)
        if role is None:
            return rows
        column = self.of[role].take(kept)
        counts, values = column.finite(), np.array([row.value for row in rows])
        if role == "total":
            name = column.heading
            column.refuse(
                (counts != 1) & (not np.isin(values, (0, 1)).all()),
                f"but a mean does not show how its results vary. Say --column trials={name} if "
                f"the value is the share of that many that succeeded, --column count={name} if "
                f"it was seen that many times, or --column tag={name} to take each row as one "
                "result (in Python, columns=)",
            )
        column.refuse((counts < 0) | (counts % 1 != 0), "not a whole number of results")
        if counts.sum() > MAX_PAST_RESULTS:
            raise InputError(
                f"{column.heading} adds up to over {MAX_PAST_RESULTS:,}, which is the limit"
            )
        if role == "trials":
            self.of["value"].take(kept).refuse(
                (values < 0) | (values > 1), "not a share from 0 to 1"
            )
            successes = np.rint(values * counts)
            rows = [row._replace(value=value) for value in (1.0, 0.0) for row in rows]
            counts = np.concatenate([successes, counts - successes])
        order = np.repeat(np.arange(len(rows)), counts.astype(np.int64))
        if counts.max(initial=0) > 1:
            # Totals have no order, and all the successes coming first would look like a drift.
            np.random.default_rng(0).shuffle(order)
        return [rows[index] for index in order.tolist()]

    def notes(self) -> list[str]:
        place = self.of["value"].place
        return [
            f"Left out {counted(len(rows), 'row')} {why}: "
            + ", ".join(map(place, rows[:_PLACES_LISTED]))
            + (" and others." if len(rows) > _PLACES_LISTED else ".")
            for why, rows in self.left_out.items()
        ]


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
