"""Tables of arms or of losses: named columns of cells, from a file or a data frame."""

import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.arrays import MAX_MAGNITUDE, Floats
from manyarms.core.errors import InputError, unknown
from manyarms.io.rows import Row, parse_number, read_rows

_LABEL_HEADING = re.compile(
    r"|#|n[or]\.?|unnamed: \d+|(.*[ _.-])?(id|index|idx|entry|row|round|run|trial|arm|sku|"
    r"experiment|sample)([ _.-]?(no\.?|nr|number|#))?|number",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"([$€£¥]?)\s*[-+]?\d[\d.,]*\s*(\D*)")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Column(NamedTuple):
    heading: str
    cells: list[str]
    values: list[float | None]  # NaN for a blank, None for text
    places: Sequence[Any]  # of the rows, for messages
    unit: str  # what a place is
    thousands_mark: str = ","  # the one that the file does not use for decimals
    is_categorical: bool = False  # by a data frame's own word

    @property
    def is_empty(self) -> bool:
        return all(value is not None and math.isnan(value) for value in self.values)

    @property
    def is_text(self) -> bool:
        """Whether most cells are words. One word among numbers, or `5 kg` throughout, is not."""
        if self.is_categorical:
            return True
        numbers = sum(value is not None and not math.isnan(value) for value in self.values)
        if self.values.count(None) <= numbers:
            return False
        units = {found and found.groups() for found in map(_QUANTITY.fullmatch, set(self.cells))}
        return len(units) > 1 or None in units

    @property
    def is_distinct(self) -> bool:
        return all(self.cells) and len(set(self.cells)) == len(self.cells)

    @property
    def numbers_the_rows(self) -> bool:
        """The heading decides: doses of 1, 2, 3 count up too."""
        return bool(_LABEL_HEADING.fullmatch(self.heading)) and (
            self.is_distinct and all(each is not None and each % 1 == 0 for each in self.values)
        )

    def fault(self, row: int, wanted: str) -> InputError:
        found = repr(self.cells[row]) if self.cells[row] else "empty"
        return InputError(
            f"{self.unit} {self.places[row]}, column {self.heading!r} is {found}, not {wanted}"
        )

    def numbers(self, advice: str = "") -> Floats:
        numbers = np.array(self.values, dtype=float)
        usable = np.abs(numbers) <= MAX_MAGNITUDE
        if not usable.all():
            raise self.fault(int(usable.argmin()), "a finite number" + advice)
        for row, cell in enumerate(self.cells):
            if self.thousands_mark in cell and _MAYBE_THOUSANDS.fullmatch(cell):
                raise self.fault(row, "clearly a decimal or thousands; leave out thousands marks")
        return numbers


def _column(heading: str, cells: list[str], places: Sequence[Any], unit: str) -> Column:
    parsed = {cell: parse_number(cell) for cell in set(cells)}
    return Column(heading, cells, [parsed[cell] for cell in cells], places, unit)


def find_column(columns: list[Column], heading: str) -> Column:
    """The column with this heading, in any letter case."""
    wanted = heading.strip()
    found = [each for each in columns if each.heading == wanted] or [
        each for each in columns if each.heading.casefold() == wanted.casefold()
    ]
    if not found:
        raise unknown("column", heading, [each.heading for each in columns])
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are headed {heading!r}")
    return found[0]


def frame_columns(frame: Any) -> list[Column]:
    """A data frame's columns. An index that is named or holds text counts as the first."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a pandas DataFrame, not {type(frame).__name__}")
    if frame.empty:
        raise InputError("the data frame is empty")
    places = frame.index.tolist()
    if any(frame.index.names) or not pd.api.types.is_numeric_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for heading, series in frame.items():
        present = zip(series.tolist(), series.notna().tolist(), strict=True)
        cells = [str(cell).strip() if is_there else "" for cell, is_there in present]
        column = _column(str(heading).strip(), cells, places, "row")
        if isinstance(series.dtype, pd.CategoricalDtype):
            column = column._replace(is_categorical=True)
        columns.append(column)
    return columns


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _is_number(cell: str) -> bool:
    value = parse_number(cell)
    return value is not None and not math.isnan(value)


def _without_notes(rows: list[Row]) -> list[Row]:
    """Drop titles above the table and footnotes below it: words in a cell or two."""
    usual = Counter(map(_filled, rows)).most_common()
    width = max(filled for filled, count in usual if count == usual[0][1])

    def in_table(row: Row) -> bool:
        # A header may lack the heading of its first column.
        return _filled(row) >= min(width, max(2, width // 2 + 1)) or (
            any(map(_is_number, row.cells)) or (width == 2 and not row.cells[0])
        )

    first = next(index for index, row in enumerate(rows) if in_table(row))
    end = next(index for index in range(len(rows), 0, -1) if in_table(rows[index - 1]))
    return rows[first:end]


def _has_header(rows: list[Row]) -> bool:
    """Unless the first row has a number wherever the second has one."""
    first, second = rows[0].cells, rows[min(1, len(rows) - 1)].cells
    if len(first) > 2 and first == list(map(str, range(len(first)))):
        raise InputError(
            f"line {rows[0].line} counts 0, 1, 2, and could be a header or data; "
            "head the columns with words"
        )
    above_numbers = [top for top, cell in zip(first, second, strict=False) if _is_number(cell)]
    return not above_numbers or not all(map(_is_number, above_numbers))


def file_columns(path: str | os.PathLike[str], encoding: str) -> list[Column]:
    """A file's columns. Without a header they are headed 1, 2, 3."""
    rows = _without_notes(read_rows(path, encoding))
    headings = [str(number + 1) for number in range(len(rows[0].cells))]
    if _has_header(rows):
        headings = rows[0].cells
        # Files that were joined end to end repeat it.
        rows = [row for row in rows if row.cells != headings]
    if not rows:
        raise InputError("the file has a header and no rows")
    for row in rows:
        if any(row.cells[len(headings) :]):
            raise InputError(
                f"line {row.line} has {len(row.cells)} cells, but the table has "
                f"{len(headings)} columns"
            )
        row.cells.extend([""] * (len(headings) - len(row.cells)))
    if next(filter(None, rows[-1].cells)).casefold() in ("total", "totals", "grand total"):
        raise InputError(f"line {rows[-1].line} is a row of totals; remove it")
    lines = [row.line for row in rows]
    with_commas = {cell for row in rows for cell in row.cells if "," in cell}
    decimal_commas = any(_is_number(c) and not _MAYBE_THOUSANDS.fullmatch(c) for c in with_commas)
    mark = "." if decimal_commas else ","
    return [
        _column(heading, [row.cells[index] for row in rows], lines, "line")._replace(
            thousands_mark=mark
        )
        for index, heading in enumerate(headings)
    ]


def read_numbers(path: str | os.PathLike[str], encoding: str) -> Floats:
    """A file of numbers alone, apart from a header and row numbers."""
    columns = [each for each in file_columns(path, encoding) if any(each.cells)]
    numbers = [each.numbers() for each in columns if not each.numbers_the_rows]
    if not numbers:
        raise InputError("the file has no column of numbers besides the row numbers")
    return np.column_stack(numbers)
