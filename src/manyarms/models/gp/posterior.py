"""A Gaussian process on up to thousands of arms, of which one is played many times in a row."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Fields, Flags, Floats, fields, read_only
from manyarms.core.jit.compilation import compiled

_FACTORS = 128


@compiled
class Posterior(NamedTuple):
    """A play is counted in two steps, so that one whose result is still out is not repeated.

    `expect` narrows the posterior as if the result had equalled the arm's mean at that moment.
    `correct` moves the means by how far the result was from that. Together they are Bayes' rule.

    No play touches the covariance matrix. A streak on one arm is two numbers, a finished streak is
    a row of `factors`, and `folded` takes those out of the matrix all at once.
    """

    noise: float  # a variance
    covariance: Floats  # (K, K) less `factors.T @ factors`
    factors: Floats  # (128, K)
    means: Floats  # (K,) before the streak
    variances: Floats  # (K,) likewise
    column: Floats  # (K,) likewise, the covariance with the streak's arm
    streak: Fields  # `shift` is the multiple of `column` by which the means have moved

    def gain(self) -> float:
        before = max(float(self.column[self.streak[0]["arm"]]), 0.0)
        return 1.0 / (self.noise + float(self.streak[0]["plays"]) * before)

    def mean(self, arm: int) -> float:
        return float(self.means[arm] + self.streak[0]["shift"] * self.column[arm])

    def variance(self, arm: int) -> float:
        learnt = self.streak[0]["plays"] * self.gain() * self.column[arm] * self.column[arm]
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
        if arm == self.streak[0]["arm"]:
            return
        column, factor = self.column, self.factors[self.streak[0]["factors"]]
        scale = math.sqrt(self.streak[0]["plays"] * self.gain())
        for other in range(len(column)):
            self.means[other], factor[other] = self.mean(other), scale * column[other]
            self.variances[other] -= factor[other] * factor[other]
        self.streak[0]["factors"] += 1 if self.streak[0]["plays"] else 0
        self.streak[0]["arm"], self.streak[0]["plays"], self.streak[0]["shift"] = arm, 0.0, 0.0
        self._before_streak(arm, column)

    def _before_streak(self, arm: int, out: Floats) -> None:
        for other in range(len(out)):
            out[other] = self.covariance[arm, other]
        for row in range(self.streak[0]["factors"]):
            factor, weight = self.factors[row], self.factors[row, arm]
            for other in range(len(out)):
                out[other] -= weight * factor[other]

    def expect(self) -> float:
        """Count a play of the streak's arm as if its result were the mean, and return that."""
        self.streak[0]["plays"] += 1.0
        return self.mean(self.streak[0]["arm"])

    def correct(self, surprise: float) -> None:
        self.streak[0]["shift"] += surprise * self.gain()

    def lacks_room(self) -> bool:
        """For two more turns."""
        return bool(self.streak[0]["factors"] + 2 > len(self.factors))

    def folded(self) -> "Posterior":
        factors = self.factors[: self.streak[0]["factors"]]
        learnt = factors.T @ factors
        self.streak[0]["factors"] = 0
        return self._replace(covariance=read_only(np.subtract(self.covariance, learnt, out=learnt)))


def prior_process(covariance: Floats, noise: float) -> Posterior:
    arms = len(covariance)
    return Posterior(
        noise=noise,
        covariance=covariance,
        factors=np.zeros((_FACTORS, arms)),
        means=np.zeros(arms),
        variances=covariance.diagonal().copy(),
        column=covariance[0].copy(),
        streak=fields(arm=0, factors=0, plays=0.0, shift=0.0),
    )
