"""A Gaussian process on up to thousands of arms, of which one is played many times in a row."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers, read_only
from manyarms.core.jit.compilation import compiled

_FACTORS = 128
_ARM, _USED = range(2)
_PLAYS, _SHIFT = range(2)


@compiled
class Posterior(NamedTuple):
    """A play is counted in two steps, `expect` and `correct`, as in a Belief.

    No play touches the covariance matrix. A streak on one arm is two numbers, a finished streak is
    a row of `factors`, and `folded` takes those out of the matrix all at once.
    """

    noise: float  # a variance
    covariance: Floats  # (K, K) less `factors.T @ factors`
    factors: Floats  # (128, K)
    means: Floats  # (K,) before the streak
    variances: Floats  # (K,) likewise
    column: Floats  # (K,) likewise, the covariance with the streak's arm
    marks: Integers  # (2,) that arm, and the factors in use
    streak: Floats  # (2,) its plays, and the multiple of `column` by which the means have moved

    def gain(self) -> float:
        before = max(float(self.column[self.marks[_ARM]]), 0.0)
        return 1.0 / (self.noise + float(self.streak[_PLAYS]) * before)

    def mean(self, arm: int) -> float:
        return float(self.means[arm] + self.streak[_SHIFT] * self.column[arm])

    def variance(self, arm: int) -> float:
        learnt = self.streak[_PLAYS] * self.gain() * self.column[arm] * self.column[arm]
        return max(float(self.variances[arm] - learnt), 0.0)

    def highest(self, deviations: float, allowed: Flags) -> int:
        """The allowed arm whose mean plus so many standard deviations is the highest."""
        best, highest = 0, -math.inf
        for arm in range(len(allowed)):
            index = self.mean(arm) + deviations * math.sqrt(self.variance(arm))
            if index > highest and allowed[arm]:
                best, highest = arm, index
        return best

    def turn_to(self, arm: int) -> None:
        """Make the streak this arm's."""
        if arm == self.marks[_ARM]:
            return
        column, factor = self.column, self.factors[self.marks[_USED]]
        scale = math.sqrt(self.streak[_PLAYS] * self.gain())
        for other in range(len(column)):
            self.means[other], factor[other] = self.mean(other), scale * column[other]
            self.variances[other] -= factor[other] * factor[other]
            column[other] = self.covariance[arm, other]
        self.marks[_USED] += 1 if self.streak[_PLAYS] else 0
        self.marks[_ARM], self.streak[_PLAYS], self.streak[_SHIFT] = arm, 0.0, 0.0
        for row in range(self.marks[_USED]):
            factor, weight = self.factors[row], self.factors[row, arm]
            for other in range(len(column)):
                column[other] -= weight * factor[other]

    def expect(self) -> float:
        """Count a play of the streak's arm as if its result were the mean, and return that."""
        self.streak[_PLAYS] += 1.0
        return self.mean(self.marks[_ARM])

    def correct(self, surprise: float) -> None:
        self.streak[_SHIFT] += surprise * self.gain()

    def lacks_room(self) -> bool:
        """For two more turns."""
        return bool(self.marks[_USED] + 2 > len(self.factors))

    def folded(self) -> "Posterior":
        factors = self.factors[: self.marks[_USED]]
        learnt = factors.T @ factors
        self.marks[_USED] = 0
        return self._replace(covariance=read_only(np.subtract(self.covariance, learnt, out=learnt)))


def prior_belief(covariance: Floats, noise: float) -> Posterior:
    arms = len(covariance)
    return Posterior(
        noise=noise,
        covariance=covariance,
        factors=np.zeros((_FACTORS, arms)),
        means=np.zeros(arms),
        variances=covariance.diagonal().copy(),
        column=covariance[0].copy(),
        marks=np.zeros(2, np.int64),
        streak=np.zeros(2),
    )
