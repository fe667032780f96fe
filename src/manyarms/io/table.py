"""The one reader of tables: where the header is, which rows count, and which column is meant."""

import dataclasses
import logging
import os
import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, count, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from manyarms.core.errors import InputError, located, unknown
from manyarms.io.cells import Column, as_text, is_number
from manyarms.io.files import (
    DEFAULT_ENCODING,
    WORKBOOKS,
    format_of,
    open_text,
    require_size,
    through_library,
)
from manyarms.io.records import Rows, document_rows
from manyarms.io.rows import MAX_BYTES, parquet_frame, text_rows, workbook_sheets

Sample = Sequence[Sequence[str]]
TOTALS = ("total", "totals", "grand total", "sum")
_ROWS_SAMPLED = 100
_ROWS_PEEKED = 20_000
_BATCH = 128  # so few that they are gone before the garbage collector would look at them


def words(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def squeezed(text: str) -> str:
    """Without case, spaces or punctuation."""
    return "".join(words(text))


def match_column(headings: Sequence[str], name: object) -> int | None:
    """The place of the heading that is spelled most nearly so."""
    for spelled in (str, str.casefold, squeezed):
        wanted = spelled(as_text(name))
        found = [place for place, each in enumerate(headings) if spelled(each) == wanted != ""]
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are headed {name!r}")
        if found:
            return found[0]
    return None


def find_column(headings: Sequence[str], name: object) -> int:
    if (place := match_column(headings, name)) is None:
        raise unknown("column", name, headings)
    return place


def named_columns(
    headings: Sequence[str],
    columns: Mapping[str, Any],
    roles: Sequence[str],
    several: Collection[str] = (),
) -> dict[str, list[int]]:
    """The places that the user's `columns` give to roles. Only `several` may have a list."""
    places, spellings = {}, {role.casefold(): role for role in roles}
    for given, names in columns.items():
        if (role := given if given in roles else spellings.get(str(given).casefold())) is None:
            raise unknown("role of a column", given, roles)
        names = names if isinstance(names, list | tuple) else [names]
        if role in places or not names or (len(names) > 1 and role not in several):
            raise InputError(f"give {role} one column, not {names!r}")
        places[role] = [find_column(headings, name) for name in names]
    for place, times in Counter(chain(*places.values())).items():
        if times > 1:
            raise InputError(f"the column {headings[place]!r} is named twice")
    return places


def _likely_header(sample: Sample) -> int:
    """The first row below any titles, which are words in a cell or two."""
    sizes = [sum(map(bool, row)) for row in sample]
    usual = Counter(size for size in sizes[::-1] if size > 1 or max(sizes) == 1).most_common()[0][0]
    full = next(k for k, size in enumerate(sizes) if size >= usual)
    is_data = any(map(is_number, sample[full]))
    for index, row in enumerate(sample[:full]):
        # A header may lack the heading of its first column, and a first row of data some cells.
        if sizes[index] > usual // 2 - (not row[0]) and (is_data or not row[0]):
            return index
    return full


@dataclasses.dataclass
class Table:
    """A header, and below it the rows, which can be read once."""

    headings: list[str]
    line: int  # the header's; 0 where it is known to be one, as in a frame or in JSON
    sample: Sample
    rows: Rows
    unit: str  # what the rows' numbers count
    separator: str = ""
    frame: Any = None
    has_other_sheets: bool = False

    def without_header(self, headings: list[str]) -> "Table":
        """With its first row taken as data."""
        rows = chain([(self.line, self.headings)], self.rows)
        return Table(headings, 0, [self.headings, *self.sample], rows, self.unit, self.separator)

    def columns(
        self,
        most: int,
        places: Sequence[int] = (),
        keys: Sequence[int] = (),
        lone: bool = False,
        nested: Collection[int] = (),
    ) -> dict[int, Column]:
        """These columns or all, of at most `most` rows. A row with both `keys` filled in is data,
        and with `lone` so is a row of one cell. At the `nested` places a list, such as a
        conversation, is read as its text."""
        places = places or range(len(self.headings))
        if self.frame is not None:
            _require_rows(len(self.frame), most)
            return {place: self._frame_column(place, place in nested) for place in places}
        numbers, codes = array("q"), {place: array("i") for place in places}
        known = {place: defaultdict[Any, int](count().__next__) for place in places}

        def where(row: int) -> str:
            return f"{self.unit} {numbers[row]}"

        body = self._body(keys, lone or len(self.headings) == 1)
        while batch := list(islice(body, _BATCH)):
            numbers.extend(map(itemgetter(0), batch))
            rows = [cells for _, cells in batch]
            _require_rows(len(numbers), most)
            for place, values in known.items():
                try:
                    codes[place].extend(map(values.__getitem__, map(itemgetter(place), rows)))
                except TypeError:
                    if place in nested:
                        rest = rows[len(codes[place]) - len(numbers) :]
                        codes[place].extend(values[as_text(row[place])] for row in rest)
                        continue
                    cell = f"{where(len(codes[place]))}: {self.headings[place]}"
                    raise InputError(f"{cell} is not a single value") from None
        # Where commas also separate, three digits after one are never taken for decimals.
        pattern = r"[-+]?(\d+,(\d\d?|\d{4,})" + (r")" if self.separator == "," else r"|0,\d+)")
        with_commas = (each for each in chain(*known.values()) if "," in str(each))
        decimal = filter(re.compile(pattern).fullmatch, map(str, with_commas))
        mark = "." if any(decimal) else ","
        found = {place: _texts(known[place], codes[place]) for place in places}
        return {k: Column(self.headings[k], *found[k], where, mark) for k in places}

    def _frame_column(self, place: int, nested: bool) -> Column:
        import pandas as pd

        cells, labels = self.frame.iloc[:, place].array, self.frame.index
        # Strings that are Python objects are quickest to factorize without their wrapper.
        plain = np.asarray(cells) if isinstance(cells, pd.arrays.NumpyExtensionArray) else cells
        try:
            codes, values = _factorized(plain)
        except (TypeError, NotImplementedError):
            if not nested:
                raise InputError(
                    f"a cell of {self.headings[place]} is not a single value"
                ) from None
            codes, values = pd.factorize(np.array(list(map(as_text, cells)), object))
        missing = [np.nan] * bool((codes < 0).any())
        codes = codes % (len(values) + 1) if missing else codes
        if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
            levels: Any = np.append(values, missing) if missing else values
        else:
            levels, codes = _texts([*values, *missing], codes)
        heading, categorical = self.headings[place], isinstance(cells, pd.Categorical)
        return Column(heading, levels, codes, lambda k: f"row {labels[k]}", ",", categorical)

    def _body(self, keys: Sequence[int], lone: bool) -> Rows:
        """Without empty rows, comments, totals, repeated headers, and notes below the last row."""
        width, (a, b) = len(self.headings), keys or (0, -1)
        heading, note = self.headings[a], ""
        for row in self.rows:
            cells = row[1]
            if len(cells) == width and cells[a] and cells[b] and cells[a] != heading and not note:
                yield row
                continue
            texts, padded = list(map(as_text, cells)), [*cells, *[""] * width]
            filled, named = list(filter(None, texts)), all(padded[key] for key in keys)
            if not filled or texts == self.headings or (not named and filled[0].lower() in TOTALS):
                continue
            place = f"{self.unit} {row[0]} has"
            if len(filled) == 1 and not lone and not (named and is_number(filled[0])):
                note = note or ("" if filled[0][0] == "#" else f"{place} only {filled[0][:60]!r}")
            elif note:
                raise InputError(f"{note}, which is not a whole row")
            elif any(texts[width:]):
                advice = "quote a cell that holds the separator, or use --separator"
                raise InputError(f"{place} {len(texts)} cells for {width} columns; {advice}")
            else:
                yield row[0], padded
        if note:
            logging.getLogger("manyarms").warning("Left out as a footnote: %s.", note)


def _factorized(cells: Any) -> tuple[Any, Any]:
    """As `pandas.factorize`, but quicker on Python's strings."""
    import pandas as pd

    if cells.dtype != object:
        return pd.factorize(cells, size_hint=1024)
    rows = None
    if 2 * len(set(map(id, cells[:_ROWS_PEEKED]))) < _ROWS_PEEKED <= len(cells):
        # Repeated names are mostly one object, and its address hashes far faster than its text.
        rows, addresses = pd.factorize(np.frombuffer(cells.tobytes(), np.intp), size_hint=1024)
        examples = np.empty(len(addresses), np.intp)
        examples[rows] = np.arange(len(cells))
        cells = cells[examples]
    # After a None, pandas uses strings' own cached hashes, which takes half the time.
    codes, values = pd.factorize(np.append(np.array(None), cells), size_hint=1024)
    return codes[1:] if rows is None else codes[1:].take(rows), values


def _texts(values: Collection[Any], codes: Any) -> tuple[list[str], Any]:
    """Values that read alike share a code."""
    texts = list(map(as_text, values))
    if len(set(texts)) == len(texts):
        return texts, np.asarray(codes)
    known = defaultdict[str, int](count().__next__)
    merged = [known[text] for text in texts]
    return list(known), np.take(merged, codes)


def _require_rows(rows: int, most: int) -> None:
    if rows > most:
        raise InputError(f"there are too many rows; the limit is {most:,}")


def _frame_table(frame: Any) -> Table:
    """An index that is named or holds text counts as the first column."""
    labels = frame.index
    if (any(labels.names) or labels.dtype.kind not in "iuf") and labels.name not in frame.columns:
        frame = frame.reset_index(allow_duplicates=True).set_axis(labels)
    sample = [list(map(as_text, row)) for row in frame.head(_ROWS_SAMPLED).to_numpy(object)]
    rows = ((k, row) for part in [frame] for k, row in enumerate(part.itertuples(index=False)))
    return Table(list(map(as_text, frame.columns)), 0, sample, rows, "row", frame=frame)


def _require_one_table(source: object, headings: Sequence[str], sheets: Mapping[str, Rows]) -> None:
    """A sheet with the same columns may hold more rows or a copy, and only the user knows which."""
    (first, _), *others = sheets.items()
    wanted = set(map(squeezed, headings)) - {""}
    for name, rows in others:
        for _, cells in islice(rows, _ROWS_SAMPLED):
            if wanted and wanted <= {squeezed(as_text(cell)) for cell in cells}:
                raise InputError(
                    f"the sheets {first!r} and {name!r} have the same columns, and only one can be "
                    "read. Put all the rows on one sheet, or save the one that you mean by itself"
                )
    logging.getLogger("manyarms").warning("%s: only the sheet %r is read.", source, first)


@contextmanager
def open_table(
    source: Any,
    encoding: str = DEFAULT_ENCODING,
    separator: str | None = None,
    is_header: Callable[[Sequence[str], Sample], bool] = lambda row, below: False,
    most_bytes: float = MAX_BYTES,
    noun: str = "row",
) -> Iterator[Table]:
    """A file, a data frame, or a list of rows. Errors within name the file.

    The header is the first row that `is_header` knows, or else the first that is no title.
    """
    with ExitStack() as stack:
        rows, unit, mark, origin = None, noun, "", "list"
        sheets: dict[str, Rows] = {}
        if isinstance(source, str | os.PathLike):
            stack.enter_context(located(os.fspath(source)))
            path, origin = Path(source), "file"
            with through_library(path):
                require_size(path.stat().st_size, most_bytes)
            if (suffix := format_of(path)) == ".parquet":
                source = parquet_frame(path)
            elif suffix in WORKBOOKS:
                sheets = workbook_sheets(path)
                rows, unit = next(iter(sheets.values()), iter(())), "row"
            else:
                file = stack.enter_context(open_text(path, encoding))
                rows, unit, mark = text_rows(file, suffix, separator)
        if hasattr(source, "iloc") and hasattr(source, "columns"):
            yield _frame_table(source)
            return
        rows = rows or document_rows(source)
        texts = ((k, [c if type(c) is str else as_text(c) for c in cells]) for k, cells in rows)
        top = list(islice((row for row in texts if "".join(row[1]).strip()), _ROWS_SAMPLED))
        if not (sample := [list(map(as_text, cells)) for _, cells in top]):
            raise InputError(f"there are no {noun}s: the {origin} is empty")
        known = (k for k, row in enumerate(sample) if is_header(row, sample[k + 1 :]))
        start = top[0][0] and next(known, _likely_header(sample))
        below = chain(top[start + 1 :], rows)
        table = Table(sample[start], top[start][0], sample[start + 1 :], below, unit, mark)
        if len(sheets) > 1:
            _require_one_table(source, table.headings, sheets)
            table.has_other_sheets = True
        yield table
