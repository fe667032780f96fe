"""The posterior of all arms between two fits, and the rule that chooses by it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.acquisition.shortlist import CAUTION
from manyarms.core.arrays import Flags, Floats, Integers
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

    def add(self, arm: int, reward: float) -> None:
        reward = self.fence.winsorised(reward) - self.centre - self.bases[arm]
        count, surprise, before = self.counts[arm], reward - self.averages[arm], self.shrinkage[arm]
        self.counts[arm] = count + 1.0
        self.averages[arm] += surprise / (count + 1.0)
        self.shrinkage[arm] = 1.0 / (1.0 + self.effects[arm] * (count + 1.0))
        # The average counts as one observation of weight `count * shrinkage`; this is its change.
        change = reward + self.effects[arm] * count * surprise
        gained = before * self.shrinkage[arm]
        self.estimates.add(self.estimates.features[arm], change, gained)

    def mean(self, arm: Any, shared: Any) -> Any:
        shrinkage = self.shrinkage[arm]
        return self.bases[arm] + shrinkage * shared + (1.0 - shrinkage) * self.averages[arm]

    def variance(self, arm: Any) -> Any:
        shrinkage = self.shrinkage[arm]
        shared = shrinkage * self.estimates.squared_widths[arm]
        return shrinkage * (shared + self.effects[arm])

    def predict(self, eligible: Flags, jitters: Floats) -> None:
        """It fills `means`, for the methods below."""
        unit = 1.0 / self.noise_sd
        for arm in lanes(len(self.means)):
            mean = self.mean(arm, self.estimates.means[arm]) * unit + jitters[arm]
            self.means[arm] = where(eligible[arm], mean, -math.inf)

    def fantasise(self, rng: Generator, awaited: Integers, further: float) -> None:
        """Moves `means` to where each arm's awaited results, and `further` ones, might put them.

        The results are drawn from the posterior (Snoek, Larochelle and Adams, 2012). With m of them
        a mean of variance v moves with the variance v m v / (1 + m v), so many are a Thompson draw.
        """
        combine_rows(self.estimates.columns, self.estimates.ridge.draw(rng, 1.0), self.scores)
        for arm in range(len(awaited)):
            if awaited[arm] + further > 0.0:
                shrinkage = self.shrinkage[arm]
                error = shrinkage * (self.scores[arm] - self.estimates.means[arm])
                own_sd = math.sqrt(shrinkage * self.effects[arm]) + TIE_BREAK
                error += own_sd * rng.standard_normal()
                left = 1.0 / (1.0 + (awaited[arm] + further) * max(self.variance(arm), 1e-300))
                self.means[arm] += math.sqrt(1.0 - left) * error

    def highest_bound(self, awaited: Integers, optimism: float) -> int:
        """By the variance that will be left once the awaited results have come."""
        widths = self.estimates.squared_widths
        for arm in lanes(len(widths)):
            shrinkage = self.shrinkage[arm]
            most = _squared_bonus_at_most(shrinkage * shrinkage * widths[arm], self.reach)
            most += _squared_bonus_at_most(shrinkage * self.effects[arm], self.own_reach)
            self.scores[arm] = self.means[arm] + optimism * np.sqrt(most)
        best = first_largest(self.means)
        highest = self.means[best]
        for arm in range(len(widths)):
            if self.scores[arm] > highest:
                shrinkage = self.shrinkage[arm]
                left = shrinkage / (1.0 + awaited[arm] * self.variance(arm))
                square = _squared_bonus(left * shrinkage * widths[arm], self.reach)
                square += _squared_bonus(left * self.effects[arm], self.own_reach)
                bound = self.means[arm] + optimism * math.sqrt(square)
                if bound > highest:
                    best, highest = arm, bound
        return best

    def surest(self, allowed: Flags) -> int:
        """The arm with the highest mean less half a standard deviation."""
        for arm in range(len(allowed)):
            margin = CAUTION * self.noise_sd * math.sqrt(max(self.variance(arm), 0.0))
            score = self.mean(arm, self.estimates.means[arm]) - margin
            self.scores[arm] = score if allowed[arm] else -math.inf
        return first_largest(self.scores)

    def challenger(self, leader: int, attempts: Floats, borrowed: float) -> int:
        """The arm that is least surely worse than this one, with a penalty for its plays.

        That is TCI (Jourdan, Degenne, Baudry, de Heide and Kaufmann, 2022), with the variance that
        a verdict's stop uses. Under that, even a far worse arm is only as surely worse as it has
        results, of its own or `borrowed` from related arms.
        """
        challenger, least = leader, math.inf
        for arm in range(len(self.means)):
            if arm != leader and self.means[arm] > -math.inf:
                gap = max(self.means[leader] - self.means[arm], 0.0)
                variance = self.variance(leader) + self.variance(arm)
                variance += gap * gap / max(attempts[arm] + borrowed, 1.0)
                cost = gap * gap / (2.0 * variance + 1e-300)
                if cost < least and cost + math.log(1.0 + attempts[arm]) < least:
                    challenger, least = arm, cost + math.log(1.0 + attempts[arm])
        return challenger

    def top_two(self) -> tuple[int, int]:
        """The arms with the highest `means`, which are the same if only one is eligible."""
        first = first_largest(self.means)
        highest, self.means[first] = self.means[first], -math.inf
        second = first_largest(self.means)
        is_alone, self.means[first] = self.means[second] == -math.inf, highest
        return first, first if is_alone else second
