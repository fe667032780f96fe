"""Numbered rows from a file of votes, streamed, and columns that hold each value once."""

import csv
import json
import math
import reprlib
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.errors import InputError
from manyarms.io.rows import find_separator, parse_number

Rows = Iterator[tuple[int, Sequence[Any]]]

MAX_JSON_CHARACTERS = 512 * 2**20
_IS_JSON = {".csv": False, ".tsv": False, ".json": True, ".jsonl": True, ".ndjson": True}
_HEAD = 2**20
_LONGEST_CELL = 2**26
_RECORDS_SAMPLED = 1_000


class CodedColumn(NamedTuple):
    heading: str
    values: list[str]
    codes: NDArray[np.integer[Any]]  # for each row, an index into `values`
    place: Callable[[int], str]  # of a row, in words

    def each(self, convert: Callable[[str], float]) -> Floats:
        converted: Floats = np.array([convert(value) for value in self.values], float)[self.codes]
        return converted

    def numbers(self) -> Floats:
        """NaN for a cell that is blank or is not a number."""
        return self.each(lambda value: math.nan if (n := parse_number(value)) is None else n)

    def take(self, rows: Integers) -> "CodedColumn":
        return self._replace(codes=self.codes[rows], place=lambda row: self.place(rows[row]))

    def refuse(self, faulty: Flags, why: str) -> None:
        """Raise an error about the first faulty row, if there is one."""
        if faulty.any():
            row = int(faulty.argmax())
            value = self.values[self.codes[row]]
            found = reprlib.repr(value) if value else "empty"
            raise InputError(f"{self.place(row)}: {self.heading} is {found}, {why}")


def as_text(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    # By its name, since pandas is slow to import.
    if value is None or type(value).__name__ == "NAType":
        return ""
    # Texts that look the same are the same.
    text = str(value).replace("\N{NO-BREAK SPACE}", " ")
    return unicodedata.normalize("NFC", text.strip())


def file_rows(file: TextIO, suffix: str) -> tuple[Rows, str]:
    """The rows, and the word for what their numbers count."""
    head = file.read(_HEAD) + file.readline()
    if "\0" in head:
        raise UnicodeError
    if not head.strip():
        raise InputError("there are no votes")
    lines = chain(_lines(head), file)
    if not _IS_JSON.get(suffix.casefold(), head.lstrip().startswith(("{", "["))):
        return _delimited(lines, find_separator(head)), "line"
    if _is_one_a_line(head):
        numbered = enumerate(lines, start=1)
        return record_rows((k, _json(line, k)) for k, line in numbered if line.strip()), "line"
    text = head + file.read(MAX_JSON_CHARACTERS)
    if file.read(1):
        raise InputError(f"JSON is limited to {MAX_JSON_CHARACTERS:,} characters; use JSON Lines")
    return document_rows(_json(text, 1)), "record"


def _lines(text: str) -> Iterator[str]:
    return (line + "\n" for line in text.removesuffix("\n").split("\n"))


def _delimited(lines: Iterable[str], separator: str) -> Rows:
    # Votes often sit beside the long texts that were judged.
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    ended = 0
    try:
        for cells in reader:
            yield ended + 1, cells
            ended = reader.line_num
    except csv.Error as error:
        raise InputError(f"line {ended + 1}: the quotation marks do not match ({error})") from None


# Numbers stay as written, since they may be names.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def _json(text: str, line: int) -> Any:
    try:
        return _DECODER.decode(text.rstrip())
    except json.JSONDecodeError as error:
        raise InputError(f"line {line + error.lineno - 1} is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"line {line}: the JSON is nested too deeply") from None


def _is_one_a_line(head: str) -> bool:
    first, _, rest = head.strip().partition("\n")
    if not rest and len(first) > _HEAD:
        return False
    try:
        record = _json(first, 1)
    except InputError:
        return False
    if not isinstance(record, dict):
        return bool(rest)
    return bool(rest) or not any(isinstance(value, list | dict) for value in record.values())


def document_rows(document: Any) -> Rows:
    """From a list of votes, an object that holds one, or an object of columns."""
    if isinstance(document, Mapping):
        lists = [each for each in document.values() if isinstance(each, list) and each]
        tables = [each for each in lists if isinstance(each[0], Mapping)]
        if len(tables) != 1:
            return _column_rows(document)
        document = tables[0]
    if isinstance(document, str) or not isinstance(document, Iterable):
        raise InputError(
            f"expected a file, a frame or a list of votes, not {reprlib.repr(document)}"
        )
    return record_rows(enumerate(document, start=1))


def _column_rows(columns: Mapping[Any, Any]) -> Rows:
    cells = list(columns.values())
    if cells and all(isinstance(each, Mapping) for each in cells):
        keys = dict.fromkeys(key for each in cells for key in each)
        cells = [[each.get(key) for key in keys] for each in cells]
    sizes = {len(each) if isinstance(each, Sized) else -1 for each in cells}
    if len(sizes) != 1 or -1 in sizes or any(isinstance(each, str) for each in cells):
        raise InputError("expected one list of votes, or columns of equal length")
    return chain([(0, list(columns))], enumerate(zip(*cells, strict=True), start=1))


def record_rows(records: Iterator[tuple[int, Any]]) -> Rows:
    """Records with keys get a header of those keys. Plain lists are rows as they stand."""
    sample = list(islice(records, _RECORDS_SAMPLED))
    keys = list(dict.fromkeys(k for _, each in sample if isinstance(each, Mapping) for k in each))
    if keys:
        yield 0, keys
    for number, record in chain(sample, records):
        if keys and isinstance(record, dict | Mapping):
            yield number, list(map(record.get, keys))
        elif not keys and isinstance(record, list | tuple | np.ndarray):
            yield number, list(record)
        else:
            raise InputError(f"entry {number} is {reprlib.repr(record)}, which is not a vote")
