"""A result's tables, in blocks of rows that become one data frame at the end.

A data frame for each block would cost a large sweep more than its runs do.
"""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError, unknown
from manyarms.simulation.results.statistics import growth_exponent, mean_and_interval, quantiles

if TYPE_CHECKING:
    import pandas as pd

Block = dict[str, Any]
"""For each column, an array or the one value of all its rows."""

CURVES = ["policy", "kind", "round", "mean", "low", "high", "sd", "runs", "q05", "median", "q95"]
SUMMARY = [*CURVES, "exponent"]
PAIRS = ["policy", "other", "kind", "difference", "low", "high", "share_better"]
TIMING = ["policy", "microseconds_per_round"]


def frame(columns: Sequence[str], blocks: Iterable[Block]) -> "pd.DataFrame":
    import pandas as pd

    listed = list(blocks)
    if not listed:
        return pd.DataFrame(columns=list(columns))
    arrays = [name for name in columns if isinstance(listed[0][name], np.ndarray)]
    table = pd.DataFrame({c: [block[c] for block in listed] for c in columns if c not in arrays})
    if arrays:
        lengths = [len(block[arrays[0]]) for block in listed]
        table = table.take(np.repeat(table.index, lengths)).reset_index(drop=True)
        table = table.assign(**{c: np.concatenate([block[c] for block in listed]) for c in arrays})
    return table[list(columns)]


@dataclasses.dataclass
class Tables:
    """The blocks of one result. A `kind` is as users give it: a name, None or "all"."""

    _rounds: Integers
    _regrets: Mapping[str, Floats]
    _seconds: Mapping[str, Floats]
    _kinds: tuple[str, ...]
    _undefined: Mapping[str, str]

    def index(self, kind: str | None) -> int:
        if kind is not None and kind in self._undefined:
            raise InputError(
                f"there is no {kind} regret here: {self._undefined[kind]}. Use {self._kinds[0]!r}"
            )
        if kind is not None and kind not in self._kinds:
            raise unknown("kind of regret", kind, self._kinds)
        return self._kinds.index(kind) if kind else 0

    def _indices(self, kind: str | None) -> Iterable[int]:
        return range(len(self._kinds)) if kind == "all" else [self.index(kind)]

    @functools.cached_property
    def _statistics(self) -> dict[str, dict[str, Floats]]:
        return {k: mean_and_interval(each) | quantiles(each) for k, each in self._regrets.items()}

    def curves(self, kind: str | None) -> Iterator[Block]:
        for index in self._indices(kind):
            for label, statistics in self._statistics.items():
                about = {"policy": label, "kind": self._kinds[index], "round": self._rounds}
                numbers = {name: values[:, index] for name, values in statistics.items()}
                yield about | numbers | {"runs": len(self._regrets[label])}

    def summary(self, kind: str | None) -> Iterator[Block]:
        for curve in self.curves(kind):
            last = {name: each[-1] for name, each in curve.items() if isinstance(each, np.ndarray)}
            yield curve | last | {"exponent": growth_exponent(self._rounds, curve["mean"])}

    def finals(self, index: int) -> dict[str, Floats]:
        return {label: regret[:, -1, index] for label, regret in self._regrets.items()}

    def pairs(self, kind: str | None) -> Iterator[Block]:
        for index in self._indices(kind):
            finals = self.finals(index)
            for one, other in combinations(finals, 2):
                gaps = finals[one] - finals[other]
                mean, low, high, _ = map(float, mean_and_interval(gaps).values())
                row = (
                    one,
                    other,
                    self._kinds[index],
                    mean,
                    low,
                    high,
                    (1 - np.sign(gaps).mean()) / 2,
                )
                yield dict(zip(PAIRS, row, strict=True))

    def timing(self) -> Iterator[Block]:
        for label, seconds in self._seconds.items():
            row = label, 1e6 * np.median(seconds) / self._rounds[-1]
            yield dict(zip(TIMING, row, strict=True))
