"""A square matrix from a file, with or without the arms' names."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, as_names
from manyarms.core.errors import InputError
from manyarms.io.cells import as_text, parse_number
from manyarms.io.roles import Sample
from manyarms.io.table import Table
from manyarms.models.bradley_terry import MAX_ITEMS, require_item_count


class MatrixRow(NamedTuple):
    line: int
    cells: list[str]


def _is_chance(cell: str) -> bool:
    value = parse_number(cell)
    return value is not None and 0 <= value <= 1


def _is_data(cells: Sequence[str]) -> bool:
    """Whether this is a row of the matrix, rather than a title, a header or a footnote."""
    chances = sum(map(_is_chance, cells))
    values = [parse_number(cell) for cell in cells]
    texts = values[1:].count(None)
    whole = [value for value in values if value is not None and not math.isnan(value)]
    counts_up = cells == ["0", "1"] or (len(whole) > 2 and all(np.diff(whole) == 1))
    return chances > 0 and chances >= texts and not counts_up


def starts_matrix(row: Sequence[str], below: Sample) -> bool:
    return any(map(_is_data, [row, *below[:1]]))


def _keep(row: MatrixRow, columns: list[int]) -> MatrixRow:
    return MatrixRow(
        row.line, [row.cells[index] if index < len(row.cells) else "" for index in columns]
    )


def _without_empty_columns(rows: list[MatrixRow], body: list[MatrixRow]) -> list[MatrixRow]:
    """Drop the columns that a spreadsheet leaves empty beside or within the body."""
    used = sorted({column for row in body for column, cell in enumerate(row.cells) if cell})
    return [_keep(row, used[: bisect_left(used, len(row.cells))]) for row in rows]


def _matrix_columns(header: list[str], body: list[MatrixRow]) -> list[int] | None:
    """The columns to keep, names first, if the header tells the matrix from what is beside it."""
    headings = [cell.casefold() for cell in header]
    columns = list(zip_longest(*(row.cells for row in body), fillvalue=""))
    numeric = [index for index, cells in enumerate(columns) if any(map(_is_chance, cells))]
    if len(headings) != len(columns):
        return None
    for index, cells in enumerate(columns):
        names = {cell.casefold() for cell in cells} - {""}
        named = [other for other in numeric if headings[other] in names and other != index]
        if len(names) == len(named) == len(body):
            return [index, *named]
    notes = [heading for index, heading in enumerate(headings) if index not in numeric]
    # An unheaded or first column of text holds names, even if they differ from the header's.
    if len(numeric) == len(body) and all(notes) and numeric[0] == 0:
        return numeric
    return None


def _require_square(body: list[MatrixRow]) -> None:
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    for row in body:
        if len(row.cells) != width:
            raise InputError(
                f"the matrix is ragged: line {row.line} has {len(row.cells)} entries, "
                f"but other rows have {width}"
            )
    if width != len(body):
        raise InputError(
            f"the matrix must be square, but lines {body[0].line} to {body[-1].line} "
            f"have {len(body)} rows of {width} entries"
        )


def _values(row: MatrixRow, index: int) -> list[float]:
    values = []
    for column, cell in enumerate(row.cells):
        value = parse_number(cell)
        if value is None or (math.isnan(value) and column != index):
            found = repr(cell) if cell else "empty"
            raise InputError(f"line {row.line}, entry {column + 1} is {found}, not a number")
        values.append(value)
    return values


def _column_order(row_names: list[str], header: list[str]) -> list[int]:
    """Where each row's own column is, when the two are named alike but listed differently."""
    columns = {name.casefold(): column for column, name in enumerate(header)}
    order = [columns.get(name.casefold(), -1) for name in row_names]
    return order if sorted(order) == list(range(len(order))) else list(range(len(order)))


def read_matrix(table: Table) -> tuple[Floats, tuple[str, ...] | None]:
    """The numbers (NaN on an empty diagonal), and the names in a column or the header."""
    texts = (MatrixRow(line, list(map(as_text, cells))) for line, cells in table.rows)
    rows = [MatrixRow(table.line, table.headings)]
    rows += islice((row for row in texts if any(row.cells)), 2 * MAX_ITEMS)
    first = int(not table.line or not _is_data(table.headings))
    end = next((k for k in range(len(rows), first, -1) if _is_data(rows[k - 1].cells)), None)
    if end is None:
        raise InputError("no row holds win probabilities, which are numbers from 0 to 1")
    rows = _without_empty_columns(rows, rows[first:end])
    require_item_count(end - first)
    if first and (columns := _matrix_columns(rows[first - 1].cells, rows[first:end])):
        rows = [_keep(row, columns) for row in rows]
    body = rows[first:end]

    row_names = None
    if _starts_with_names(body):
        row_names = [row.cells[0] for row in body]
        body = [MatrixRow(row.line, row.cells[1:]) for row in body]
    # The last row may stop short of its empty diagonal entry.
    if len(body[-1].cells) == len(body) - 1 and not body[0].cells[0]:
        body[-1].cells.append("")
    _require_square(body)

    above = rows[first - 1].cells if first else []
    header = above[-len(body) :] if len(above) >= len(body) and all(above[-len(body) :]) else None
    if row_names and header:
        order = _column_order(row_names, header)
        body = [MatrixRow(row.line, [row.cells[column] for column in order]) for row in body]
    names = row_names or header
    matrix = np.array([_values(row, index) for index, row in enumerate(body)])
    return matrix, as_names(names) if names else None


def _starts_with_names(body: list[MatrixRow]) -> bool:
    """Whether the first column holds names or row numbers, rather than probabilities."""
    column = [row.cells[0] for row in body]
    if all(parse_number(cell) is None for cell in column):
        return True
    has_room = sum(len(row.cells) == len(body) + 1 for row in body) > len(body) / 2
    return has_room and (not all(map(_is_chance, column)) or column == ["0", "1"])
