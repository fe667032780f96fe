"""Whether the points and commas in a table's numbers are for decimals or for thousands."""

import dataclasses
import re
from collections.abc import Iterable, Mapping

from manyarms.core.errors import InputError
from manyarms.io.cells import Column, is_grouped_once

_WHOLE = re.compile(r"[-+]?[1-9]\d{0,2}")
_WITH_POINT = re.compile(r"[-+]?(\d*\.(\d\d?|\d{4,})|(0|\d{4,})\.\d+)")
_WITH_COMMA = re.compile(r"[-+]?(\d+,(\d\d?|\d{4,})|0,\d+)")
# Where commas also separate, three digits after one are never taken for decimals.
_WITH_QUOTED_COMMA = re.compile(r"[-+]?\d+,(\d\d?|\d{4,})")


def _show(columns: Iterable[Column], mark: str, decimals: re.Pattern[str]) -> bool:
    texts = (each.levels for each in columns if isinstance(each.levels, list))
    return any(decimals.fullmatch(cell) for cells in texts for cell in cells if mark in cell)


def _mixes_forms(column: Column) -> bool:
    """Whoever writes 1.200 with its zeros for a decimal would also write 950.000."""
    padded = (cell for cell in column.values if cell[-1:] == "0" and cell[-4:-3] == ".")
    return any(map(is_grouped_once, padded)) and any(map(_WHOLE.fullmatch, column.values))


def _as_told(column: Column, decimal: str) -> Column:
    levels, thousands = column.levels, "." if decimal == "," else ","
    if isinstance(levels, list):
        levels = [c.replace(thousands, "") if is_grouped_once(c) else c for c in levels]
    return dataclasses.replace(column, levels=levels, unclear_marks="", decimal=decimal)


def with_marks_of_counts(columns: Mapping[str, Column], counts: Column) -> dict[str, Column]:
    """A count is whole, so one such as 9,007 shows which mark is for thousands."""
    for mark in counts.unclear_marks if isinstance(counts.levels, list) else "":
        if any(mark in c and is_grouped_once(c) and c[-3:] != "000" for c in counts.values):
            decimal = "." if mark == "," else ","
            return {role: _as_told(column, decimal) for role, column in columns.items()}
    return dict(columns)


def with_marks(
    columns: Mapping[int, Column], separator: str, decimal: str | None
) -> dict[int, Column]:
    """The columns, each knowing which marks leave a cell such as 1.200 unclear."""
    if decimal is not None:
        if decimal not in (".", ","):
            raise InputError(f"the decimal mark is {decimal!r}; give a point or a comma")
        return {place: _as_told(column, decimal) for place, column in columns.items()}
    if _show(columns.values(), ",", _WITH_QUOTED_COMMA if separator == "," else _WITH_COMMA):
        return {k: dataclasses.replace(c, unclear_marks=".") for k, c in columns.items()}
    if separator in ("", ","):
        return dict(columns)
    # Semicolons mostly come from the countries where a point is for thousands.
    is_suspect = separator == ";" and not _show(columns.values(), ".", _WITH_POINT)
    return {
        place: dataclasses.replace(column, unclear_marks=",.")
        if is_suspect or (not _show([column], ".", _WITH_POINT) and _mixes_forms(column))
        else column
        for place, column in columns.items()
    }
