"""A study's results as a table, out and in."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from manyarms.core.errors import InputError, located
from manyarms.io.rows import read_rows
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


def _columns(codec: Codec, header: Iterable[Any]) -> list[int] | None:
    """Where the action's columns, the value and any context are, if this is the header."""
    names = [str(name).strip().removeprefix("'").casefold() for name in header]
    own = (_own_name(name, codec) for name in _VALUE_NAMES)
    wanted = [column.casefold() for column in codec.columns]
    wanted.append(next((name for name in own if name in names), "value"))
    wanted += [_own_name("context", codec)] if codec.has_context else []
    if not set(wanted) <= set(names):
        return None
    for name in wanted:
        if names.count(name) > 1:
            raise InputError(f"there are {names.count(name)} columns called {name!r}")
    return [names.index(name) for name in wanted]


def _table_rows(codec: Codec, rows: Iterator[tuple[str, Sequence[Any]]]) -> Iterator[Any]:
    columns = next((found for _, cells in rows if (found := _columns(codec, cells))), None)
    if columns is None:
        raise InputError(f"no header has the columns {', '.join(codec.columns)} and value")
    for place, cells in rows:
        if len(cells) <= max(columns):
            raise InputError(f"{place} has only {len(cells)} cells")
        picked = [cells[column] for column in columns]
        with located(place):
            try:
                context = json.loads(picked.pop()) if codec.has_context else None
            except (ValueError, TypeError):
                raise InputError("the context is not valid JSON") from None
            value = picked.pop()
            action = codec.from_cells(picked)
            yield codec.result(action, cell_number(value), None, context)


def past_results(codec: Codec, results: Any, encoding: str) -> list[tuple[Any, float, Any]]:
    """Checked (action, value, context) from a file, a data frame or a list."""
    if isinstance(results, str | os.PathLike):
        with located(os.fspath(results)):
            read = read_rows(results, encoding, most_lines=1 + MAX_PAST_RESULTS)
            lines = ((f"line {row.line}", row.cells) for row in read)
            return list(_table_rows(codec, lines))
    if not isinstance(results, Iterable):
        raise InputError("results must be a list of (action, value), a data frame or a path")
    if not isinstance(results, Sized):
        results = list(islice(results, MAX_PAST_RESULTS + 1))
    if len(results) > MAX_PAST_RESULTS:
        raise InputError(f"the limit is {MAX_PAST_RESULTS:,} results at a time")
    if hasattr(results, "itertuples"):
        rows = [(f"row {index!r}", cells) for index, *cells in results.itertuples()]
        return list(_table_rows(codec, iter([("header", list(results.columns)), *rows])))
    checked = []
    for index, result in enumerate(results):
        with located(f"results[{index}]"):
            if not isinstance(result, tuple | list) or len(result) not in (2, 3):
                raise InputError(f"expected (action, value), not {result!r}")
            action, value, context = (*result, None)[:3]
            checked.append(codec.result(action, value, None, context))
    return checked
