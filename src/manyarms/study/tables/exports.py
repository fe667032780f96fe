"""A study's results and open tickets as tables, on their way out."""

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Floats
from manyarms.core.errors import InputError
from manyarms.io.failures import FAILURE, last_headed
from manyarms.study.codecs.base import Codec
from manyarms.study.log.events import Source, Ticket
from manyarms.study.log.ledger import LoggedResults
from manyarms.study.log.sameness import first_original, source_in
from manyarms.study.tables.shown import Shown
from manyarms.study.tables.verbatim import VERBATIM, loosely, verbatim_cells

if TYPE_CHECKING:
    import pandas as pd

REASON = "reason"
FAILED = "failed"
"""Stands for a reason that was not given."""
_EXACT_IN_A_FLOAT = 2**53


class Provenance(str):
    """A study's id, as `history().attrs` has it, with what names the rows of that frame."""

    __slots__ = "id_heading", "ids", "origins", "stamps"
    id_heading: str
    ids: NDArray[np.int64]
    stamps: NDArray[np.int64]
    origins: NDArray[np.object_]

    @classmethod
    def of(cls, study: str, results: LoggedResults, id_heading: str) -> Self:
        made = cls(study)
        made.id_heading, made.ids = id_heading, results.ids
        made.stamps, made.origins = results.stamps, results.origins
        return made

    def __deepcopy__(self, memo: object) -> Self:
        return self  # pandas copies a frame's attrs at each step

    def cells(self, ids: Sequence[Any]) -> list[str]:
        """For the column `study`. A row from another study keeps the name that it had there."""
        study = first_original(self)
        rows = zip(self.ids.tolist(), self.stamps.tolist(), self.origins, strict=True)

        def name(key: int, stamp: int, origin: str) -> str:
            if origin.count(".") == 2:
                return origin
            return str(Source(study, f"{stamp:x}", key, sheet=source_in(origin)))

        names = {
            key: name(key, stamp, origin) if origin else f"{study}.{stamp:x}"
            for key, stamp, origin in rows
        }
        return [names.get(key, study) for key in ids]


def own_name(name: str, codec: Codec) -> str:
    """One of the table's own columns, renamed if an axis has taken its name."""
    while name in codec.headings:
        name += "_"
    return name


def sheet_heading(condition: str, codec: Codec) -> str:
    """A condition keeps its own heading, unless the sheet needs that."""
    taken = condition.casefold() in ("ticket", "value", "study", *codec.headings)
    return f"{condition} (condition)" if taken else condition


def _action_frame(codec: Codec, cells: Sequence[Sequence[Any]]) -> "pd.DataFrame":
    import pandas as pd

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


def _tag_column(cells: list[Any]) -> "pd.Series[Any]":
    """Left to itself, pandas would turn whole numbers into floats where some row lacks the tag."""
    import pandas as pd

    kinds = set(map(type, cells)) - {type(None)}
    if int in kinds and (kinds != {int} or None in cells):
        is_long = any(type(cell) is int and abs(cell) >= _EXACT_IN_A_FLOAT for cell in cells)
        if is_long or not kinds <= {int, float}:
            return pd.Series(cells, dtype=object)
        if kinds == {int}:
            return pd.Series(cells, dtype="Int64")
    return pd.Series(cells)


def _tag_frame(tags: NDArray[np.object_]) -> "pd.DataFrame":
    import pandas as pd

    rows = [each or {} for each in tags]
    names = dict.fromkeys(name for each in rows for name in each)
    return pd.DataFrame({name: _tag_column([each.get(name) for each in rows]) for name in names})


def _conditions_of(codec: Codec, ticket: Ticket) -> dict[str, Any]:
    return {sheet_heading(name, codec): cell for name, cell in (ticket.conditions or {}).items()}


def _unused(heading: str, table: "pd.DataFrame") -> str:
    while heading in [str(column).casefold() for column in table.columns]:
        heading += "_"
    return heading


def _total_columns(totals: Floats | None) -> dict[str, Any]:
    """Those of `count`, `sd` and `sem` that some row needs. A single result has the count 1."""
    import pandas as pd

    if totals is None or np.isnan(totals).all():
        return {}
    counts, squares, sems = totals.T
    sds = np.sqrt(squares / np.maximum(counts - 1, 1))
    sizes = pd.array(np.where(np.isnan(sems) & np.isnan(counts), 1, counts), dtype="Int64")
    columns = {"count": (counts, sizes), "sd": (sds, sds), "sem": (sems, sems)}
    return {name: cells for name, (given, cells) in columns.items() if not np.isnan(given).all()}


def history_frame(codec: Codec, results: LoggedResults, study: str) -> "pd.DataFrame":
    import pandas as pd

    times = pd.to_datetime(results.times_told, unit="s", utc=True)
    frame = _action_frame(codec, list(map(codec.cells, results.names)))
    ids = pd.Series(results.ids, dtype="Int64")
    frame.insert(0, own_name("ticket", codec), ids.where(ids > 0))
    if (contexts := results.given_contexts) is not None:
        frame = _with_contexts(frame, codec, list(contexts))
    frame[own_name("value", codec)] = results.values.copy()
    tags = _tag_frame(results.tags) if any(results.tags) else pd.DataFrame()
    for name, cells in _total_columns(results.totals).items():
        frame[_unused(_unused(own_name(name, codec), frame), tags)] = cells
    # An imported time is a whole millisecond, which its float may fall just short of.
    frame[own_name("time", codec)] = times.round("us").floor("ms")
    frame[own_name("id", codec)] = results.ids
    if not np.isnan(probabilities := results.probabilities).all():
        frame[own_name("probability", codec)] = probabilities
    if len(tags.columns):
        frame = pd.concat([frame, tags], axis=1)
    frame.attrs["study"] = Provenance.of(study, results, own_name("id", codec))
    return frame


def failures_frame(
    codec: Codec, failed: LoggedResults, study: str, with_conditions: Callable[[Ticket], Ticket]
) -> "pd.DataFrame":
    """As the history, but with an arm's conditions and the reason in place of the value."""
    import pandas as pd

    frame, value = history_frame(codec, failed, study), own_name("value", codec)
    tickets = (with_conditions(Ticket(0, codec.from_json(name))) for name in failed.names)
    conditions = pd.DataFrame([_conditions_of(codec, each) for each in tickets], dtype=object)
    place = list(frame.columns).index(value)
    frame = frame.drop(columns=value)
    reason = own_name(REASON, codec)
    frame = frame.rename(columns={reason: _unused(reason, frame)})
    frame.insert(place, reason, pd.Series(failed.reasons, dtype=object))
    for name in reversed(conditions.columns):
        frame.insert(place, f"{name} (condition)" if name in frame else name, conditions[name])
    frame.attrs.clear()
    return frame


def is_history(table: Any, codec: Codec) -> bool:
    """Whether it is a frame from `history()` that still has the columns which name its rows."""
    if not isinstance(study := getattr(table, "attrs", {}).get("study"), Provenance):
        return False
    return {study.id_heading, own_name("ticket", codec), own_name("time", codec)} <= set(table)


def exported(history: "pd.DataFrame", reasons: Sequence[str | None] = ()) -> "pd.DataFrame":
    """With each row's name, by which a study knows it again, and any failure's reason."""
    study: Provenance = history.attrs["study"]
    headings = list(map(str, history.columns))
    tags = headings[headings.index(study.id_heading) + 1 :]
    table = history.copy(deep=False)
    table.attrs = {}
    # Where a tag has the heading of one of these, only that column's presence tells them apart.
    failures = [None if reason is None else reason or FAILED for reason in reasons]
    if any(failures) or last_headed(FAILURE, map(loosely, tags)):
        table[_unused(FAILURE, table)] = failures or None
    if any(exact := verbatim_cells(table, tags)) or last_headed(VERBATIM, map(loosely, tags)):
        table[_unused(VERBATIM, table)] = exact
    table[_unused("study", table)] = study.cells(history[study.id_heading].tolist())
    return table


def export_frame(codec: Codec, trials: LoggedResults, study: str) -> "pd.DataFrame":
    table = exported(history_frame(codec, trials, study), trials.reasons.tolist())
    _require_distinct_headings(table, own_name("id", codec))
    return table


def _require_distinct_headings(table: "pd.DataFrame", id_heading: str) -> None:
    start = list(table.columns).index(id_heading)
    first = {loosely(heading): heading for heading in [*table.columns[:start], table.columns[-1]]}
    for heading in table.columns[start:]:
        if (other := first.setdefault(loosely(heading), heading)) != heading:
            row = table[heading].notna().to_numpy().argmax()
            raise InputError(
                f"row {row + 1} ({id_heading} {table[id_heading][row]}) has the tag {heading!r}, "
                f"whose heading would read the same as {other!r}"
            )


def sheet_frame(codec: Codec, tickets: Sequence[Ticket], sheet: Source) -> "pd.DataFrame":
    import pandas as pd

    shown = Shown(codec)
    conditions = [_conditions_of(codec, each) | (each.tags or {}) for each in tickets]
    actions = _action_frame(codec, [shown.cells(each.action) for each in tickets])
    frame = pd.concat([actions, pd.DataFrame(conditions, dtype=object)], axis=1)
    frame.insert(0, own_name("ticket", codec), [each.id for each in tickets])
    if codec.has_context:
        frame = _with_contexts(frame, codec, [each.context for each in tickets])
    return frame.assign(**{own_name("value", codec): None, own_name("study", codec): str(sheet)})
