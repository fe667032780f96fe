"""A study's results and open tickets as tables, on their way out."""

import json
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from manyarms.core.errors import InputError
from manyarms.io.cells import as_text
from manyarms.io.table import open_table
from manyarms.study.codecs import Codec
from manyarms.study.log.events import Ticket
from manyarms.study.log.results import Results

if TYPE_CHECKING:
    import pandas as pd


def own_name(name: str, codec: Codec) -> str:
    """One of the table's own columns, renamed if an axis has taken its name."""
    while name in codec.headings:
        name += "_"
    return name


def sheet_heading(condition: str, codec: Codec) -> str:
    """A condition keeps its own heading, unless the sheet needs that."""
    taken = condition.casefold() in ("ticket", "value", "study", *codec.headings)
    return f"{condition} (condition)" if taken else condition


def _action_frame(codec: Codec, names: Collection[object]) -> "pd.DataFrame":
    import pandas as pd

    cells = [codec.cells(each) for each in names]
    frame = pd.DataFrame(cells, columns=codec.columns)
    for column, dtype in codec.column_types.items():
        place = codec.columns.index(column)
        frame[column] = pd.Series([each[place] for each in cells], dtype=dtype)
    return frame


def _with_contexts(frame: "pd.DataFrame", codec: Codec, contexts: list[object]) -> "pd.DataFrame":
    import pandas as pd

    if not codec.is_flat:
        return frame.assign(**{own_name("context", codec): list(map(json.dumps, contexts))})
    # Left to itself, pandas would turn a category's long numbers into floats.
    cells = pd.DataFrame(contexts, columns=codec.context_columns, dtype=object)
    return pd.concat([frame, cells.astype(dict.fromkeys(codec.space.numbers, float))], axis=1)


def history_frame(codec: Codec, results: Results, study: str) -> "pd.DataFrame":
    import pandas as pd

    results.read_ahead()
    frame, ids = _action_frame(codec, results.names), pd.Series(results.ids, dtype="Int64")
    frame.insert(0, own_name("ticket", codec), ids.where(ids > 0))
    if (contexts := results.contexts) is not None:
        frame = _with_contexts(frame, codec, list(contexts))
    frame[own_name("value", codec)] = results.values.copy()
    times = pd.to_datetime(results.times, unit="s", utc=True)
    # An imported time is a whole millisecond, which its float may fall just short of.
    frame[own_name("time", codec)] = times.round("us").floor("ms")
    frame[own_name("id", codec)] = results.ids
    if not np.isnan(probabilities := results.probabilities).all():
        frame[own_name("probability", codec)] = probabilities
    if any(tags := results.tags):
        frame = pd.concat([frame, pd.DataFrame([each or {} for each in tags])], axis=1)
    frame.attrs["study"] = study
    return frame


def exported(history: "pd.DataFrame") -> "pd.DataFrame":
    """With the study's id in every row, by which it knows the rows again."""
    heading = "study"
    while heading in [column.casefold() for column in history.columns]:
        heading += "_"
    return history.assign(**{heading: history.attrs["study"]})


def sheet_frame(codec: Codec, tickets: Sequence[Ticket], study: str) -> "pd.DataFrame":
    import pandas as pd

    conditions = [
        {sheet_heading(name, codec): cell for name, cell in (each.conditions or {}).items()}
        | (each.tags or {})
        for each in tickets
    ]
    actions = _action_frame(codec, [each.action for each in tickets])
    frame = pd.concat([actions, pd.DataFrame(conditions, dtype=object)], axis=1)
    frame.insert(0, own_name("ticket", codec), [each.id for each in tickets])
    if codec.has_context:
        frame = _with_contexts(frame, codec, [each.context for each in tickets])
    return frame.assign(**{own_name("value", codec): None, own_name("study", codec): study})


def _existing(path: str | os.PathLike[str], rows: bool) -> dict[str, list[str]] | None:
    """The columns of what a write would replace: none if not just one table, None if nothing."""
    if not Path(path).is_file() or not Path(path).stat().st_size:
        return None
    try:
        with open_table(path, most_bytes=np.inf) as table:
            if table.has_other_sheets:
                return {}
            if not rows:
                return {heading: [] for heading in table.headings}
            return {each.heading: each.cells for each in table.columns(10**6).values()}
    except InputError:
        return {}


def require_room_for_export(
    path: str | os.PathLike[str], codec: Codec, new: "pd.DataFrame"
) -> None:
    if (old := _existing(path, rows=False)) is not None:
        least = [*codec.columns, *(own_name(name, codec) for name in ("ticket", "value", "time"))]
        if not set(map(as_text, least)) <= old.keys() <= set(map(as_text, new.columns)):
            raise InputError(f"{path} exists and is not an earlier export; choose another")


def require_room_for_sheet(
    path: str | os.PathLike[str], codec: Codec, study: str, pending: Collection[int]
) -> None:
    """A sheet may hold the only copy of a result, until each of its tickets is closed."""
    if (old := _existing(path, rows=True)) is None:
        return
    studies, tickets = (old.get(own_name(name, codec), [""]) for name in ("study", "ticket"))
    if set(studies) != {study} or not all(tickets) or {"id", "time"} <= old.keys():
        raise InputError(f"{path} exists and is not just a sheet of this study; choose another")
    if still_open := [each for each in pending if str(each) in tickets]:
        raise InputError(
            f"{path} has ticket {still_open[0]}, which is still open; tell the sheet first, or "
            "choose another name"
        )
