"""The posterior of all arms between two fits, and the rules that choose by it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.jit.lanes import lanes, where
from manyarms.data.outliers import Fence
from manyarms.models.algebra import combine_rows, first_largest
from manyarms.models.ridge import ArmEstimates

TIE_BREAK = 1e-6


@kernel
def _squared_bonus(variance: float, reach: float) -> float:
    return 2.0 * variance * math.log(1.0 + reach * variance / (1.0 + variance))


@kernel
def _squared_bonus_at_most(variance: Any, reach: float) -> Any:
    """This rules out nearly all arms in a vectorised loop, which cannot call `math.log`."""
    # ln x is at most n (x^(1/n) - 1).
    root = np.sqrt(np.sqrt(np.sqrt(1.0 + reach * variance / (1.0 + variance))))
    return 2.0 * variance * (8.0 * (root - 1.0) + 1e-9)


@compiled
class ArmsModel(NamedTuple):
    """An arm's mean is `centre + base + <features, theta> + a random effect of its own`.

    For the linear model those are its features. For the Gaussian process, `bases` are its posterior
    means and the features the leading factors of its covariance. Variances are in units of the
    noise's.
    """

    centre: float
    noise_sd: float  # 1 while all rewards are equal
    fence: Fence  # around the results that the process was fitted to
    reach: float  # the rounds in which knowledge of the shared part can pay, over a constant
    own_reach: float  # the same for an arm's own effect, which helps no other
    estimates: ArmEstimates  # of the shared part
    bases: Floats  # (K,)
    effects: Floats  # (K,) the variance of each random effect
    counts: Floats  # (K,) of the results that `bases` does not hold
    averages: Floats  # (K,) of those, less the centre and the base
    shrinkage: Floats  # (K,) the shared part's weight in an arm's mean; its average has the rest
    means: Floats  # (K,) scratch: in noise deviations, and minus infinity if not eligible
    scores: Floats  # (K,) scratch
    contrast: Floats  # (d,) scratch

    def add(self, arm: int, reward: float, weight: float) -> None:
        reward = self.fence.winsorised(reward) - self.centre - self.bases[arm]
        count, surprise, before = self.counts[arm], reward - self.averages[arm], self.shrinkage[arm]
        self.counts[arm] = count + weight
        self.averages[arm] += surprise * weight / (count + weight)
        self.shrinkage[arm] = 1.0 / (1.0 + self.effects[arm] * (count + weight))
        # The average counts as one observation of weight `count * shrinkage`; this is its change.
        change = reward + self.effects[arm] * count * surprise
        gained = weight * before * self.shrinkage[arm]
        self.estimates.add(self.estimates.features[arm], change, gained)

    def mean(self, arm: Any, shared: Any) -> Any:
        shrinkage = self.shrinkage[arm]
        return self.bases[arm] + shrinkage * shared + (1.0 - shrinkage) * self.averages[arm]

    def variance(self, arm: Any) -> Any:
        shrinkage = self.shrinkage[arm]
        shared = shrinkage * self.estimates.squared_widths[arm]
        return shrinkage * (shared + self.effects[arm])

    def leader(self, eligible: Flags, jitters: Floats) -> int:
        """It fills `means`, for the rules below."""
        unit = 1.0 / self.noise_sd
        for arm in lanes(len(self.means)):
            mean = self.mean(arm, self.estimates.means[arm]) * unit + jitters[arm]
            self.means[arm] = where(eligible[arm], mean, -math.inf)
        return first_largest(self.means)

    def most_promising(self, leader: int, optimism: float) -> tuple[int, float]:
        """The arm with the highest mean plus bonus, and that bonus."""
        widths = self.estimates.squared_widths
        for arm in lanes(len(widths)):
            shrinkage = self.shrinkage[arm]
            most = _squared_bonus_at_most(shrinkage * shrinkage * widths[arm], self.reach)
            most += _squared_bonus_at_most(shrinkage * self.effects[arm], self.own_reach)
            self.scores[arm] = self.means[arm] + optimism * np.sqrt(most)
        best, highest, its_bonus = leader, self.means[leader], 0.0
        for arm in range(len(widths)):
            if self.scores[arm] > highest:
                shrinkage = self.shrinkage[arm]
                square = _squared_bonus(shrinkage * shrinkage * widths[arm], self.reach)
                square += _squared_bonus(shrinkage * self.effects[arm], self.own_reach)
                bonus = optimism * math.sqrt(square)
                if self.means[arm] + bonus > highest:
                    best, highest, its_bonus = arm, self.means[arm] + bonus, bonus
        return best, its_bonus

    def information_directed(self, leader: int, challenger: int, price: float) -> int:
        """The arm, other than the leader, that tells most about their difference for its cost.

        That is its regret and the `price` of a round.
        """
        fit, shrinkage = self.estimates, self.shrinkage
        for axis in range(len(self.contrast)):
            ahead = shrinkage[challenger] * fit.features[challenger, axis]
            self.contrast[axis] = ahead - shrinkage[leader] * fit.features[leader, axis]
        fit.ridge.solve(self.contrast)
        combine_rows(fit.columns, fit.ridge.gain, self.scores)
        self.scores[challenger] += self.effects[challenger]
        ceiling = self.means[leader] + price
        for arm in lanes(len(shrinkage)):
            told, cost = shrinkage[arm] * self.scores[arm], ceiling - self.means[arm]
            score = told * told / (cost * cost * (1.0 + self.variance(arm)))
            self.scores[arm] = where(self.means[arm] > -math.inf, score, -1.0)
        self.scores[leader] = -1.0
        return first_largest(self.scores)

    def thompson(self, rng: Generator) -> int:
        theta = self.estimates.ridge.draw(rng, self.noise_sd)
        combine_rows(self.estimates.columns, theta, self.scores)
        for arm in range(len(self.scores)):
            sd = self.noise_sd * (math.sqrt(self.shrinkage[arm] * self.effects[arm]) + TIE_BREAK)
            score = self.mean(arm, self.scores[arm]) + sd * rng.standard_normal()
            self.scores[arm] = score if self.means[arm] > -math.inf else -math.inf
        return first_largest(self.scores)

    def surest(self, allowed: Flags) -> int:
        """The arm with the highest mean less half a standard deviation."""
        for arm in range(len(allowed)):
            margin = 0.5 * self.noise_sd * math.sqrt(max(self.variance(arm), 0.0))
            score = self.mean(arm, self.estimates.means[arm]) - margin
            self.scores[arm] = score if allowed[arm] else -math.inf
        return first_largest(self.scores)

    def challenger(self, leader: int, attempts: Floats, unrelated: bool) -> int:
        """The arm that is least surely worse than this one, with a penalty for its plays.

        Played as often as Thompson's choice, it makes the top-two rule TS-TCI (Jourdan, Degenne,
        Baudry, de Heide and Kaufmann, 2022). Among `unrelated` arms it goes by the variance
        that a verdict's stop uses, under which even a far worse arm needs a dozen results.
        """
        challenger, least = leader, math.inf
        for arm in range(len(self.means)):
            gap = max(self.means[leader] - self.means[arm], 0.0)
            variance = self.variance(leader) + self.variance(arm)
            if unrelated:
                variance += gap * gap / max(attempts[arm], 1.0)
            cost = gap * gap / (2.0 * variance + 1e-300)
            if arm != leader and cost < least and cost + math.log(1.0 + attempts[arm]) < least:
                challenger, least = arm, cost + math.log(1.0 + attempts[arm])
        return challenger
