"""The columns that matter, from rows or from a data frame."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, count, islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.errors import InputError, unknown
from manyarms.io.rows import parse_number
from manyarms.ranking.votes.layout import Layout, find_layout, squeezed
from manyarms.ranking.votes.outcomes import is_outcome
from manyarms.ranking.votes.sources import CodedColumn, Rows, as_text

MAX_ROWS = 50_000_000
_ROWS_SAMPLED = 50
_BATCH = 500
_TOTALS = ("total", "totals", "grand total", "sum")


class Table(NamedTuple):
    layout: Layout
    columns: dict[int, CodedColumn]
    header: list[str]
    extra: dict[str, int]


Extra = Callable[[Sequence[str]], Sequence[str]]


def _extra(header: list[str], layout: Layout, extra: Extra) -> dict[str, int]:
    free = [name for place, name in enumerate(header) if place not in _wanted(layout)]
    found = {}
    for name in extra(free):
        alike = [k for k, each in enumerate(header) if squeezed(each) == squeezed(name)]
        if not alike:
            raise unknown("column", name, header)
        found[name] = header.index(name) if name in header else alike[0]
    return found


def _wanted(layout: Layout) -> list[int]:
    return [*layout.places.values(), *layout.more_ties]


def _require_size(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"there are over {MAX_ROWS:,} rows; give counts for each pair instead")


def frame_table(frame: Any, columns: Mapping[str, str], extra: Extra) -> Table:
    import pandas as pd

    _require_size(len(frame))
    header = [as_text(name) for name in frame.columns]
    if header == ["0", "1", "2"] and not columns:
        return rows_table(enumerate(frame.itertuples(index=False)), "row", columns, extra)
    sample = [[as_text(cell) for cell in row] for row in frame.head(_ROWS_SAMPLED).to_numpy()]
    layout = find_layout(header, sample, columns)

    def column(place: int) -> CodedColumn:
        cells = frame.iloc[:, place].array
        # Strings that are Python objects are quickest to factorize without their wrapper.
        plain = isinstance(cells, pd.arrays.NumpyExtensionArray)
        try:
            codes, values = pd.factorize(np.asarray(cells) if plain else cells)
        except TypeError:
            raise InputError(f"a cell of {header[place]} is not a single value") from None
        # A missing value has the code -1.
        texts = [as_text(value) for value in values] + [""] * bool((codes < 0).any())
        return CodedColumn(header[place], texts, codes, lambda row: f"row {frame.index[row]}")

    more = _extra(header, layout, extra)
    return Table(layout, {k: column(k) for k in (*_wanted(layout), *more.values())}, header, more)


def _find_header(
    sample: list[list[str]], columns: Mapping[str, str]
) -> tuple[list[str], Layout, int]:
    """The header, which may follow a title, its layout, and the index of the first vote."""
    sizes = [sum(map(bool, row)) for row in sample]
    usual = Counter(size for size in sizes if size > 1 or max(sizes) == 1).most_common(1)[0][0]
    likely, fault = next(k for k, size in enumerate(sizes) if size >= usual), None
    for index, row in enumerate(sample):
        try:
            return row, find_layout(row, sample[index + 1 :], columns), index + 1
        except InputError as error:
            fault = error if index <= likely else fault
        if len(row) == 3 and all(row) and not columns and is_outcome(row[2], row[0], row[1]):
            if index == likely:
                # Whole numbers may be codes for either side, but a fraction is a score.
                scored = any(0 < (parse_number(each[-1]) or 0) < 1 for each in sample[index:])
                header = ["first", "second", "score" if scored else "winner"]
                return header, find_layout(header, [], {}), index
            break
    raise fault or InputError("there is no header")


def _is_total(cells: list[str], first: int, second: int) -> bool:
    named = all(cells[first : first + 1] + cells[second : second + 1])
    return not named and next(filter(None, cells)).casefold() in _TOTALS


def _vote_rows(rows: Rows, header: list[str], layout: Layout, unit: str) -> Rows:
    """Without empty rows, comments, totals, repeated headers, and notes below the last vote."""
    width, first, second = len(header), layout.places["first"], layout.places["second"]
    heading, note = header[first], None
    for number, cells in rows:
        plain = len(cells) == width and cells[first] and cells[second] and cells[first] != heading
        if not plain:
            texts = [as_text(cell) for cell in cells]
            filled = [text for text in texts if text]
            if len(filled) == 1 and not filled[0].startswith("#"):
                note = note or f"{unit} {number} has only {filled[0][:60]!r}, which is not a vote"
            if len(filled) <= 1 or texts == header or _is_total(texts, first, second):
                continue
            if any(texts[width:]):
                raise InputError(
                    f"{unit} {number} has {len(cells)} cells but there are {width} columns; "
                    "put quotation marks around a name that holds the separator"
                )
            cells = (texts + [""] * width)[:width]
        if note:
            raise InputError(note)
        yield number, cells


def rows_table(rows: Rows, unit: str, columns: Mapping[str, str], extra: Extra) -> Table:
    texts = ((number, [as_text(cell) for cell in cells]) for number, cells in rows)
    sample = list(islice((row for row in texts if any(row[1])), _ROWS_SAMPLED))
    if not sample:
        raise InputError("there are no votes")
    header, layout, start = _find_header([cells for _, cells in sample], columns)
    votes = _vote_rows(chain(sample[start:], rows), header, layout, unit)

    numbers = array("q")
    more = _extra(header, layout, extra)
    codes = {place: array("i") for place in (*_wanted(layout), *more.values())}
    known = {place: defaultdict[Any, int](count().__next__) for place in codes}
    while batch := list(islice(votes, _BATCH)):
        numbers.extend(map(itemgetter(0), batch))
        _require_size(len(numbers))
        body: list[Sequence[Any]] = [cells for _, cells in batch]
        for place, values in known.items():
            try:
                codes[place].extend(map(values.__getitem__, map(itemgetter(place), body)))
            except TypeError:
                where = f"{unit} {numbers[len(codes[place])]}"
                raise InputError(f"{where}: {header[place]} is not a single value") from None

    def where_is(row: int) -> str:
        return f"{unit} {numbers[row]}"

    found = {
        place: CodedColumn(
            header[place], list(map(as_text, values)), np.asarray(codes[place]), where_is
        )
        for place, values in known.items()
    }
    return Table(layout, found, header, more)
