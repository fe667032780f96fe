"""The one reader of tables: where the header is, and which rows count."""

import dataclasses
import logging
import os
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, count, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from manyarms.core.errors import InputError, located
from manyarms.core.text import shortened
from manyarms.io.cells import Column, as_text, is_blank, is_number, is_pending
from manyarms.io.files import (
    DEFAULT_ENCODING,
    WORKBOOKS,
    format_of,
    open_text,
    require_size,
    through_library,
)
from manyarms.io.headings import is_usual, squeezed
from manyarms.io.marks import with_marks
from manyarms.io.records import Rows, document_rows
from manyarms.io.roles import Sample
from manyarms.io.rows import MAX_BYTES, parquet_frame, text_rows, workbook_sheets

TOTALS = ("total", "totals", "grand total", "sum")
_UNIT_OR_TYPE = re.compile(
    r"[(\[].*[)\]]|[-%$€£¥]|°.?|type|units?|data|text|str(ing)?|int(eger)?|float|double|numeric|number",
    re.IGNORECASE,
)
_FAULTY = re.compile(r"[-+<>~$€£]?\s*\d(?!/\D)|#\w|fail|error", re.IGNORECASE)
_ROWS_SAMPLED = 100
_ROWS_PEEKED = 20_000
_BATCH = 128  # so few that they are gone before the garbage collector would look at them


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


def _describes_columns(row: Sequence[str], below: Sample) -> bool:
    """Whether the row has words above all the columns of numbers, and is not just a faulty one."""
    filled = list(filter(None, row))
    if not filled or any(map(is_number, filled)) or any(map(_is_no_unit, filled)):
        return False
    labels: list[str] = []
    for place, cell in enumerate(row):
        cells = [each[place] for each in below if place < len(each)]
        if cell and cell in cells:
            return False
        is_numeric = 2 * sum(map(is_number, cells)) >= len(list(filter(None, cells))) > 0
        labels += [cell] if cell and is_numeric else []
    is_plain = bool(labels) and all(map(_UNIT_OR_TYPE.fullmatch, filled))
    return is_plain or sum(not is_blank(label) for label in labels) > 1


def _is_no_unit(cell: str) -> bool:
    """A quantity, a trial with no result, or the true header below a title."""
    return bool(_FAULTY.match(cell)) or is_pending(cell) or is_usual("value", cell)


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
    decimal: str | None = None

    def without_header(self, headings: list[str]) -> "Table":
        """With its first row taken as data."""
        rows = chain([(self.line, self.headings)], self.rows)
        sample = [self.headings, *self.sample]
        return dataclasses.replace(self, headings=headings, line=0, sample=sample, rows=rows)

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
            read = {place: self._frame_column(place, place in nested) for place in places}
            return read if self.decimal is None else with_marks(read, "", self.decimal)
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
        read = {k: Column(self.headings[k], *_texts(known[k], codes[k]), where) for k in places}
        return with_marks(read, self.separator, self.decimal)

    def skip_units(self) -> None:
        """Leave out the rows of units or types that some programs write below the header."""
        while self.sample and _describes_columns(self.sample[0], self.sample[1:]):
            cells, self.sample = self.sample[0], self.sample[1:]
            number, _ = next(self.rows)
            self.frame = None if self.frame is None else self.frame.iloc[1:]
            shown = shortened(", ".join(filter(None, cells)), 60)
            logging.getLogger("manyarms").warning(
                "Left out as units or types: %s %s has %r.", self.unit, number, shown
            )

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
            is_header = self.line and texts == self.headings
            if not filled or is_header or (not named and filled[0].lower() in TOTALS):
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
    decimal: str | None = None,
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
            table = dataclasses.replace(_frame_table(source), decimal=decimal)
            table.skip_units()
            yield table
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
        table.decimal = decimal
        table.skip_units()
        if len(sheets) > 1:
            _require_one_table(source, table.headings, sheets)
            table.has_other_sheets = True
        yield table
