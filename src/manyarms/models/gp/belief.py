"""A joint normal belief about the means of a few candidates."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import compiled


@compiled
class Belief(NamedTuple):
    """A play is counted in two steps, so that one whose result is still out is not repeated.

    `expect` narrows the belief as if the result had equalled the candidate's mean at that moment.
    `correct` moves the means by how far the result was from that. Together they are Bayes' rule.
    """

    means: Floats  # (M,)
    covariance: Floats  # (M, M)
    column: Floats  # (M,) scratch

    def variance(self, arm: int) -> float:
        return max(float(self.covariance[arm, arm]), 0.0)

    def highest(self, deviations: float, allowed: Flags) -> int:
        """The allowed candidate whose mean plus so many standard deviations is the highest."""
        best, highest = 0, -math.inf
        for arm in range(len(self.means)):
            index = self.means[arm] + deviations * math.sqrt(self.variance(arm))
            if index > highest and allowed[arm]:
                best, highest = arm, index
        return best

    def expect(self, arm: int, noise_variance: float) -> None:
        scale = 1.0 / math.sqrt(self.variance(arm) + noise_variance)
        column = self.column
        for other in range(len(column)):
            column[other] = scale * self.covariance[arm, other]
        for other in range(len(column)):
            row, factor = self.covariance[other], column[other]
            for third in range(len(column)):
                row[third] -= factor * column[third]

    def correct(self, arm: int, surprise: float, noise_variance: float) -> None:
        step = surprise / noise_variance
        for other in range(len(self.means)):
            self.means[other] += step * self.covariance[arm, other]


def new_belief(covariance: Floats) -> Belief:
    return Belief(np.zeros(len(covariance)), covariance, np.zeros(len(covariance)))
