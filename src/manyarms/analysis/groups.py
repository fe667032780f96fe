"""Results in groups, by a column of their contexts or by a tag."""

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from manyarms.analysis.base import Analysis
from manyarms.core.arrays import Integers
from manyarms.core.errors import unknown
from manyarms.data.results import Results
from manyarms.io.cells import as_text

if TYPE_CHECKING:
    import pandas as pd

_MOST_GROUPS, _MOST_NUMBERS, _QUANTILES = 100, 8, 4


class ContextPart(NamedTuple):
    values: Callable[[Results], list[Any]]
    is_category: bool


def _ranges(values: list[Any]) -> list[Any]:
    """The quartile of each number, in words."""
    numbers = np.array(values, float)
    given = numbers[~np.isnan(numbers)]
    edges = np.unique(np.quantile(given, np.linspace(0, 1, _QUANTILES + 1), method="nearest"))
    labels = [f"{low:.6g} to {high:.6g}" for low, high in pairwise(edges)]
    places = np.searchsorted(edges[1:-1], numbers, "right")
    return [None if x is None else labels[k] for x, k in zip(values, places, strict=True)]


def _groups(values: list[Any], are_categories: bool) -> list[tuple[Any, Integers]]:
    """Each value with its rows. Past the commonest values, the rest are one group."""
    given = {value for value in values if value is not None}
    are_numbers = all(isinstance(value, int | float) for value in given)
    order = values
    if are_numbers and len(given) > _MOST_NUMBERS and not are_categories:
        values = _ranges(values)
    texts = {value: as_text(value) for value in set(values)}
    keys = [texts[value] for value in values]
    common = dict(Counter(keys).most_common(_MOST_GROUPS))
    rows: dict[str | None, list[int]] = {}
    for row, key in enumerate(keys):
        rows.setdefault(key if key in common else None, []).append(row)

    def place(key: str | None) -> tuple[bool, bool, Any]:
        return key is None, not key, order[rows[key][0]] if key and are_numbers else key or ""

    return [
        ("(others)" if key is None else values[rows[key][0]], np.array(rows[key]))
        for key in sorted(rows, key=place)
    ]


def standings_by(
    analysis: Analysis[Any], by: str, parts: Mapping[str, ContextPart]
) -> "pd.DataFrame":
    """`parts` are those of a context. Any other name is a tag's."""
    import pandas as pd

    trials, part = analysis.trials, parts.get(by)
    values = (
        part.values(trials) if part else [tags.get(by) if tags else None for tags in trials.tags]
    )
    if not part and all(value is None for value in values):
        tags = {name for tags in trials.tags if tags for name in tags}
        raise unknown("context or tag", by, [*parts, *sorted(tags)])
    groups = _groups(values, bool(part and part.is_category))
    tables = [analysis.standings_among(rows, by_context=bool(part)) for _, rows in groups]
    table = pd.concat(tables or [analysis.standings()[:0]], ignore_index=True)
    if "failures" in table:
        table["failures"] = table["failures"].fillna(0).astype(np.int64)
    labels = [value for (value, _), each in zip(groups, tables, strict=True) for _ in each.index]
    table.insert(0, f"{by}_" if by in table else by, pd.Series(labels, dtype=object))
    return table
