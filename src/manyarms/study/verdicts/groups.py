"""Results in groups, by a column of their contexts or by a tag."""

from collections import Counter
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from manyarms.core.arrays import Integers
from manyarms.core.errors import unknown
from manyarms.io.cells import as_text
from manyarms.study.codecs import Codec
from manyarms.study.verdicts.base import Assessor, Evidence

if TYPE_CHECKING:
    import pandas as pd

_MOST_GROUPS, _MOST_NUMBERS, _QUANTILES = 100, 8, 4


def _ranges(values: list[Any]) -> list[Any]:
    """The quartile of each number, in words."""
    numbers = np.array(values, float)
    given = numbers[~np.isnan(numbers)]
    edges = np.unique(np.quantile(given, np.linspace(0, 1, _QUANTILES + 1), method="nearest"))
    labels = [f"{low:.6g} to {high:.6g}" for low, high in pairwise(edges)]
    places = np.searchsorted(edges[1:-1], numbers, "right")
    return [None if x is None else labels[k] for x, k in zip(values, places, strict=True)]


def _groups(codec: Codec, evidence: Evidence, by: str) -> list[tuple[Any, Integers]]:
    """Each value with its rows. Past the commonest values, the rest are one group."""
    is_context = by in codec.context_columns
    holders = evidence.contexts if is_context else evidence.tags
    values = [holder.get(by) if holder else None for holder in holders]
    if not is_context and all(value is None for value in values):
        tags = {name for holder in evidence.tags if holder for name in holder}
        raise unknown("context or tag", by, [*codec.context_columns, *sorted(tags)])
    given = {value for value in values if value is not None}
    are_numbers = all(isinstance(value, int | float) for value in given)
    order = values
    if (
        are_numbers
        and len(given) > _MOST_NUMBERS
        and by not in getattr(codec.space, "categories", ())
    ):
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


def standings_by(assessor: Assessor, evidence: Evidence, by: str) -> "pd.DataFrame":
    import pandas as pd

    groups = _groups(assessor.codec, evidence, by)
    tables = [assessor.standings_among(evidence, rows) for _, rows in groups]
    table = pd.concat(tables or [assessor.standings(evidence)[:0]], ignore_index=True)
    values = [value for (value, _), each in zip(groups, tables, strict=True) for _ in each.index]
    table.insert(0, by + "_" * (by in table), pd.Series(values, dtype=object))
    return table
