"""Rows of cells from a text file, as people and spreadsheets save it."""

import csv
import io
import math
import os
from collections import Counter
from itertools import islice
from typing import NamedTuple

from manyarms.core.errors import InputError
from manyarms.io.files import read_text

# In order of preference: a comma or a space may also stand within a cell.
_SEPARATORS = "\t;|, "
_BLANKS = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "nan", "null", "none"}
_ROWS_SAMPLED = 50


class Row(NamedTuple):
    line: int
    cells: list[str]


def parse_number(cell: str) -> float | None:
    """The cell's value, NaN if it is blank, or None if it is text. A comma is a decimal mark."""
    if cell.casefold() in _BLANKS:
        return math.nan
    if "_" in cell:
        return None
    spelled = cell.replace("\N{MINUS SIGN}", "-").replace(",", ".")
    try:
        return float(spelled[:-1]) / 100 if spelled.endswith("%") else float(spelled)
    except ValueError:
        return None


def _split(text: str, separator: str, limit: int | None = None) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = (Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    try:
        return list(islice((row for row in rows if any(row.cells)), limit))
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None


def _rows_of_one_width(text: str, separator: str) -> int:
    try:
        widths = Counter(len(row.cells) for row in _split(text, separator, _ROWS_SAMPLED))
    except InputError:
        return 0
    return max((rows for width, rows in widths.items() if width > 1), default=0)


def find_separator(text: str) -> str:
    """The one that splits the first rows most evenly."""
    fits = {separator: _rows_of_one_width(text, separator) for separator in _SEPARATORS}
    return next(each for each, fit in fits.items() if fit > max(fits.values()) / 2 - 0.1)


def read_rows(
    path: str | os.PathLike[str], encoding: str, most_lines: float = math.inf
) -> list[Row]:
    """The rows that are not empty. Titles and footnotes are for the caller to recognise."""
    text = read_text(path, encoding)
    if (lines := text.count("\n")) > most_lines:
        raise InputError(f"the file has {lines:,} lines; the limit is {most_lines:,}")
    rows = _split(text, find_separator(text))
    if not rows:
        raise InputError("the file is empty")
    return rows
