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

    def reset(self, learner: int, arms: int) -> None:
        self.arms[learner], self.rounds[learner] = arms, 0
        for arm in range(arms):
            self.totals[learner, arm] = 0.0

    def add(self, learner: int, arm: int, reward: float, chance: float) -> None:
        self.totals[learner, arm] += (1.0 - reward) / chance

    def least(self, learner: int) -> float:
        least: float = self.totals[learner, 0]
        for arm in range(1, self.arms[learner]):
            least = min(least, self.totals[learner, arm])
        return least


def no_losses(arms: int, copies: int) -> Losses:
    rounds = np.zeros(copies, np.int64)
    return Losses(np.full(copies, arms, np.int64), rounds, np.zeros((copies, arms)))
