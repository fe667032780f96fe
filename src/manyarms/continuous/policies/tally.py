"""Plays and mean rewards of finitely many arms."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.core.jit.compilation import compiled


@compiled
class Tally(NamedTuple):
    counts: Floats  # (K,)
    sums: Floats  # (K,)
    means: Floats  # (K,)

    def add(self, arm: int, reward: float) -> None:
        self.counts[arm] += 1.0
        self.sums[arm] += reward
        self.means[arm] = self.sums[arm] / self.counts[arm]

    def clear(self, arms: int) -> None:
        for arm in range(arms):
            self.counts[arm] = self.sums[arm] = 0.0

    def surest(self, arms: int, noise_sd: float) -> tuple[int, float]:
        """Of the first so many arms, the one with the highest lower bound, and that bound.

        Every other arm's luck is allowed for, so one good result does not beat many fair ones.
        """
        width = noise_sd * math.sqrt(2.0 * math.log(20.0 * arms))
        surest, highest = 0, -math.inf
        for arm in range(arms):
            if self.counts[arm] and self.means[arm] - width / math.sqrt(self.counts[arm]) > highest:
                surest, highest = arm, self.means[arm] - width / math.sqrt(self.counts[arm])
        return surest, highest


def empty_tally(arms: int) -> Tally:
    return Tally(np.zeros(arms), np.zeros(arms), np.zeros(arms))
