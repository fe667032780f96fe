"""A study's results as a table, out and in."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from manyarms.core.errors import InputError, located
from manyarms.io.table import Table, find_column, open_table
from manyarms.study.codecs import Codec
from manyarms.study.codecs.base import cell_number
from manyarms.study.results import Results

if TYPE_CHECKING:
    import pandas as pd

MAX_PAST_RESULTS = 2_000_000
_VALUE_NAMES = ("value", "reward", "loss", "feedback", "result", "score")


def _own_name(name: str, codec: Codec) -> str:
    """One of the table's own columns, renamed if an axis has taken its name."""
    while name in [column.casefold() for column in codec.columns]:
        name += "_"
    return name


def history_frame(codec: Codec, results: Results) -> "pd.DataFrame":
    import pandas as pd

    results.read_ahead()
    names, ids = results.names, pd.Series(results.ids, dtype="Int64")
    frame = pd.DataFrame([codec.cells(each) for each in names], columns=codec.columns)
    for column, dtype in codec.column_types.items():
        frame[column] = pd.Series([each[column] for each in names], dtype=dtype)
    frame.insert(0, _own_name("ticket", codec), ids.where(ids > 0))
    if (contexts := results.contexts) is not None:
        frame[_own_name("context", codec)] = list(map(json.dumps, contexts))
    frame[_own_name("value", codec)] = results.values.copy()
    times = pd.to_datetime(results.times, unit="s", utc=True)
    frame[_own_name("time", codec)] = times.floor("ms")
    frame[_own_name("id", codec)] = results.ids
    if not np.isnan(probabilities := results.probabilities).all():
        frame[_own_name("probability", codec)] = probabilities
    if any(tags := results.tags):
        frame = pd.concat([frame, pd.DataFrame([each or {} for each in tags])], axis=1)
    return frame


def _places(codec: Codec, headings: Sequence[str]) -> list[int]:
    """Of the action's columns, the value and any context."""
    names, own = [name.casefold() for name in headings], (_own_name(n, codec) for n in _VALUE_NAMES)
    wanted = [*codec.columns, next((name for name in own if name in names), "value")]
    wanted += [_own_name("context", codec)] if codec.has_context else []
    return [find_column(headings, name) for name in wanted]


def _table_results(codec: Codec, table: Table) -> Iterator[Any]:
    places = _places(codec, table.headings)
    columns = table.columns(MAX_PAST_RESULTS, places)
    for row, (*picked,) in enumerate(zip(*(columns[k].cells for k in places), strict=True)):
        with located(columns[places[0]].place(row)):
            try:
                context = json.loads(picked.pop()) if codec.has_context else None
            except (ValueError, TypeError):
                raise InputError("the context is not valid JSON") from None
            value = picked.pop()
            action = codec.from_cells(picked)
            yield codec.result(action, cell_number(value), None, context)


def past_results(codec: Codec, results: Any, encoding: str) -> list[tuple[Any, float, Any]]:
    """Checked (action, value, context) from a file, a data frame or a list."""
    if isinstance(results, str | os.PathLike) or hasattr(results, "itertuples"):
        with open_table(results, encoding) as table:
            return list(_table_results(codec, table))
    if not isinstance(results, Iterable):
        raise InputError("results must be a list of (action, value), a data frame or a path")
    if not isinstance(results, Sized):
        results = list(islice(results, MAX_PAST_RESULTS + 1))
    if len(results) > MAX_PAST_RESULTS:
        raise InputError(f"the limit is {MAX_PAST_RESULTS:,} results at a time")
    checked = []
    for index, result in enumerate(results):
        with located(f"results[{index}]"):
            if not isinstance(result, tuple | list) or len(result) not in (2, 3):
                raise InputError(f"expected (action, value), not {result!r}")
            action, value, context = (*result, None)[:3]
            checked.append(codec.result(action, value, None, context))
    return checked
