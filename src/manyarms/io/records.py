"""Numbered rows from JSON, and from the lists and dicts of a program."""

import json
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from itertools import chain, islice
from typing import Any

import numpy as np

from manyarms.core.errors import InputError

Rows = Iterator[tuple[int, Sequence[Any]]]

_RECORDS_SAMPLED = 1_000
# Numbers stay as written, since they may be names.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def parse_json(text: str, line: int = 1) -> Any:
    try:
        return _DECODER.decode(text.rstrip())
    except json.JSONDecodeError as error:
        raise InputError(f"line {line + error.lineno - 1} is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"line {line}: the JSON is nested too deeply") from None


def is_one_a_line(head: str) -> bool:
    first, _, rest = head.strip().partition("\n")
    try:
        record = parse_json(first)
    except InputError:
        return False
    flat = isinstance(record, dict) and not any(isinstance(v, list | dict) for v in record.values())
    return bool(rest) or flat


def document_rows(document: Any) -> Rows:
    """From a list of rows, an object that holds one, or an object of columns."""
    if isinstance(document, Mapping):
        lists = [each for each in document.values() if isinstance(each, list) and each]
        tables = [each for each in lists if isinstance(each[0], Mapping)]
        if len(tables) != 1:
            return _column_rows(document)
        document = tables[0]
    if isinstance(document, str) or not isinstance(document, Iterable):
        raise InputError(f"expected a file, a frame or a list, not {reprlib.repr(document)}")
    return record_rows(enumerate(document, start=1))


def _column_rows(columns: Mapping[Any, Any]) -> Rows:
    cells = list(columns.values())
    if cells and all(isinstance(each, Mapping) for each in cells):
        keys = dict.fromkeys(key for each in cells for key in each)
        cells = [[each.get(key) for key in keys] for each in cells]
    sizes = {len(each) if isinstance(each, Sized) else -1 for each in cells}
    if len(sizes) != 1 or -1 in sizes or any(isinstance(each, str) for each in cells):
        raise InputError("expected one list of rows, or columns of equal length")
    return chain([(0, list(columns))], enumerate(zip(*cells, strict=True), start=1))


def record_rows(records: Iterator[tuple[int, Any]]) -> Rows:
    """Records with keys get a header of those keys, as row 0. Plain lists stand as they are."""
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
            raise InputError(f"entry {number} is {reprlib.repr(record)}, which is not a row")
