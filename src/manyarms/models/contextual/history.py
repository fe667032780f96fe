"""The results that a model is refitted to, since its features change as it learns."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.models.contextual.fitting import ContextSample

_MOST_ENTRIES = 2**25
_HALF_LIVES_KEPT = 7


@compiled
class History(NamedTuple):
    """A refit is due when it is full."""

    rows: Floats  # (capacity + 1, C + 2) the context, the arm and the value
    used: Integers  # (1,) rows
    half_life: float
    growth: float  # the share by which the results grow between refits

    def add(self, context: Floats, arm: int, value: float) -> None:
        row = self.rows[self.used[0]]
        for column in range(len(context)):
            row[column] = context[column]
        row[-2], row[-1] = arm, value
        self.used[0] += 1

    def is_full(self) -> bool:
        return bool(self.used[0] >= len(self.rows) - 1)

    def sample(self) -> ContextSample:
        rows = self.rows[: self.used[0]]
        weights = 0.5 ** (np.arange(len(rows))[::-1] / self.half_life)
        return ContextSample(rows[:, :-2], rows[:, -2].astype(np.int64), rows[:, -1], weights)

    def renewed(self) -> "History":
        return self.holding(self.rows[: self.used[0]])

    def holding(self, rows: Floats) -> "History":
        return history_of(rows, self.half_life, self.growth)


def history_of(rows: Floats, half_life: float, growth: float = 0.5) -> History:
    """The latest of these rows, with room for those until the next refit."""
    kept = rows[-math.ceil(min(_MOST_ENTRIES / rows.shape[1], _HALF_LIVES_KEPT * half_life)) :]
    room = max(int(growth * min(len(kept), half_life)), 2)
    spare = np.zeros((room + 1, rows.shape[1]))
    return History(np.concatenate([kept, spare]), np.array([len(kept)]), half_life, growth)
