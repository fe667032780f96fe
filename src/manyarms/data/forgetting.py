"""Exponential forgetting: a result that is k results old has the weight 2^(-k / half_life)."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.core.jit.compilation import compiled

_HALF_LIVES_KEPT = 7
# Below this weight a result counts for nothing.
FORGOTTEN = 0.5**_HALF_LIVES_KEPT


@compiled
class Forgetting(NamedTuple):
    half_life: float = math.inf

    def decay(self, results: float) -> float:
        """The weight left to a result after so many more."""
        return float(0.5 ** (results / self.half_life))

    def weights(self, results: int) -> Floats:
        """Of so many results, oldest first."""
        return 0.5 ** (np.arange(results)[::-1] / self.half_life)

    def memory(self, results: float) -> float:
        """About the total weight of so many results."""
        return min(results, self.half_life / math.log(2))

    def remembered(self, results: int) -> slice:
        """Those of so many results that still count."""
        return slice(int(max(results - _HALF_LIVES_KEPT * self.half_life, 0)), None)

    def window_start(self, results: int) -> int:
        """Of the plain window that has the mean age and the effective size of the weights."""
        return int(max(results - 2 * self.half_life / math.log(2), 0))
