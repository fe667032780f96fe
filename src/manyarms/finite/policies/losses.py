"""Importance-weighted losses, which the adversarial learners share."""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled


@compiled
class Losses(NamedTuple):
    arms: Integers  # (copies,)
    rounds: Integers  # (copies,)
    totals: Floats  # (copies, K)
    least: Floats  # (copies,) of the totals

    def reset(self, learner: int, arms: int) -> None:
        self.arms[learner], self.rounds[learner], self.least[learner] = arms, 0, 0.0
        for arm in range(arms):
            self.totals[learner, arm] = 0.0

    def add(self, learner: int, arm: int, reward: float, chance: float) -> None:
        before = self.totals[learner, arm]
        self.totals[learner, arm] += (1.0 - reward) / chance
        least: float = self.totals[learner, arm]
        if least != before and min(least, before) <= self.least[learner]:
            for other in range(self.arms[learner]):
                least = min(least, self.totals[learner, other])
            self.least[learner] = least


def no_losses(arms: int, copies: int) -> Losses:
    sizes, rounds = np.full(copies, arms, np.int64), np.zeros(copies, np.int64)
    return Losses(sizes, rounds, np.zeros((copies, arms)), np.zeros(copies))
