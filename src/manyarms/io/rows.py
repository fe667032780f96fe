"""Numbered rows from a text file, streamed, or from a workbook."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import BinaryIO, TextIO

from manyarms.core.errors import InputError
from manyarms.io.cells import as_text
from manyarms.io.files import require_size, through_library
from manyarms.io.records import Rows, document_rows, is_one_a_line, parse_json, record_rows

MAX_BYTES = 512 * 2**20  # of what is read whole
_IS_JSON = {".csv": False, ".tsv": False, ".json": True, ".jsonl": True, ".ndjson": True}
_HEAD, _LONGEST_CELL, _LINES_SAMPLED = 2**20, 2**26, 50
_QUOTED = re.compile(r'(?<![^\t;|, \n])"[^"]*+(""[^"]*+)*+("|\Z)')
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def find_separator(head: str) -> str:
    """The one that splits the first lines evenly, outside quotation marks."""
    lines = _QUOTED.sub("q", head).split("\n")
    lines = [re.sub(" +", " ", line.strip(" ")) for line in lines if line.strip()][:_LINES_SAMPLED]
    if not lines:
        return ","
    even = {}
    for mark in "\t;|, ":
        counts = [line.count(mark) for line in lines]
        # Of counts that are as common, the later one is the table's and the earlier a title's.
        usual = max(Counter(filter(None, counts[::-1])).most_common(1), default=(-1,))[0]
        even[mark] = {k for k, count in enumerate(counts) if count == usual}
    spaced, most = even.pop(" "), max(map(len, even.values()))
    # Names with spaces under a heading of one word are one column.
    if len(spaced) > 2 * most and (" " in lines[0] or re.search(r"\d [\d.]", lines[-1])):
        return " "
    # A mark that stands within the cells misses the header, which the true separator splits too.
    for mark, fits in even.items():
        if len(fits) > most / 2 and not any(fits < other for other in even.values()):
            return mark if most > 1 or len(lines) < 3 else ","
    return ","


def _delimited(lines: Iterable[str], mark: str, strict: bool) -> Rows:
    # Votes often sit beside the long texts that were judged.
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=strict)
    number, above = 1, list[str]()
    try:
        for cells in reader:
            if (last := reader.line_num) > number and _holds_rows(cells, mark, len(above)):
                raise csv.Error(f"one cell would hold all the rows down to line {last}")
            yield number, cells
            number, above = last + 1, cells or above
    except csv.Error as error:
        raise InputError(f"line {number}: the quotation marks do not match ({error})") from None


def _holds_rows(cells: list[str], mark: str, width: int) -> bool:
    """Whether a stray quotation mark has joined lines that are each a whole row."""
    lines = [line for line in mark.join(cells).split("\n") if line]
    if any(line.count(mark) != width - 1 or line[0] == mark for line in lines) or width < 2:
        return False
    # Prose has commas too, but with a space after each.
    return len(lines) > 1 + (mark != "\t") and (mark == "\t" or f"{mark} " not in "".join(cells))


def text_rows(file: TextIO, suffix: str, separator: str | None) -> tuple[Rows, str, str]:
    """The rows, the word for what their numbers count, and the separator."""
    head = file.read(_HEAD)
    if "\0" in head:
        raise UnicodeError
    head += file.readline(_LONGEST_CELL)
    blocks = chain([head], iter(lambda: file.read(_HEAD) + file.readline(_LONGEST_CELL), ""))
    lines = chain.from_iterable(map(io.StringIO, blocks))
    if separator or not _IS_JSON.get(suffix, head.lstrip().startswith(("{", "["))):
        mark = _SEPARATOR_NAMES.get(separator, separator) if separator else find_separator(head)
        if len(mark) != 1 or mark in '"\r\n':
            raise InputError(f"the separator is {mark!r}; give one character, tab or space")
        padded = re.search(f'[^"]" +({re.escape(mark)}|\n)', head)
        return _delimited(lines, mark, strict=not padded), "line", mark
    if is_one_a_line(head):
        numbered = ((k, parse_json(line, k)) for k, line in enumerate(lines, 1) if line.strip())
        return record_rows(numbered), "line", ""
    text = head + file.read(MAX_BYTES)
    if file.read(1):
        raise InputError(f"JSON is limited to {MAX_BYTES:,} characters; use JSON Lines")
    return document_rows(parse_json(text)), "record", ""


def workbook_sheets(path: Path) -> dict[str, Rows]:
    """Those that are not empty, by name. A cover comes after the tables."""
    with through_library(path), path.open("rb") as file:
        if zipfile.is_zipfile(file):
            require_size(sum(each.file_size for each in zipfile.ZipFile(file).filelist), MAX_BYTES)
        book = _other_sheets(file) if path.suffix.lower() in (".xls", ".ods") else _sheets(file)
    filled = {name: rows for name, rows in book.items() if any(map(any, rows))}
    names = sorted(filled, key=lambda name: _is_cover(filled[name]))
    return {name: enumerate(filled[name], start=1) for name in names}


def _is_cover(rows: list[list[str]]) -> bool:
    """Whether it has just lines of text, too few or too wordy to be a column of names."""
    lines = [cells for row in rows[:_LINES_SAMPLED] if (cells := list(filter(None, row)))]
    is_wordy = len(lines) < 3 or len(lines[0][0].split()) > 2
    return is_wordy and all(len(cells) == 1 for cells in lines)


def _cell_text(cell: object) -> str:
    return cell if isinstance(cell, str) else as_text(cell)


def _sheets(file: BinaryIO) -> dict[str, list[list[str]]]:
    """Not through pandas, which gives a cell with an error as a blank."""
    import openpyxl  # type: ignore[import-untyped]

    sheets = {}
    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state a size that is too small
            rows = [list(map(_cell_text, row)) for row in sheet.iter_rows(values_only=True)]
            for row in rows:
                while row and not row[-1]:
                    row.pop()
            width = max(map(len, rows), default=0)
            sheets[sheet.title] = [row + [""] * (width - len(row)) for row in rows]
    return sheets


def _other_sheets(file: BinaryIO) -> dict[str, list[list[str]]]:
    import pandas as pd

    book = pd.read_excel(file, sheet_name=None, header=None, dtype=object, na_filter=False)
    # With no filter, only an error is missing.
    cells = {name: sheet.where(sheet.notna(), "#ERROR!").to_numpy() for name, sheet in book.items()}
    return {name: [list(map(_cell_text, row)) for row in rows] for name, rows in cells.items()}


def parquet_frame(path: Path) -> object:
    import pandas as pd

    with through_library(path):
        return pd.read_parquet(path.absolute(), engine="pyarrow")
