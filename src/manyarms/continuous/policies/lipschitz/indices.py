"""Upper bounds on arms' means that draw on every arm's results, for a Lipschitz function."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.continuous.lower_bound import Divergence
from manyarms.continuous.policies.lipschitz.arm_statistics import ArmStatistics
from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import compiled

_NEWTON_STEPS = 100


@compiled
class Indices(NamedTuple):
    """An arm's index is the level at which the statistics against it reaches the threshold.

    That statistics is a sum over all arms, and convex in the level. So each arm keeps a tangent to
    it, which a result updates in one term, and the sum is taken again only if the tangent fails
    to rule the arm out.
    """

    loglog: float
    reach: Floats  # (K, K) the most by which two arms' means can differ
    counts: Floats  # (K,) as the tangents know them
    means: Floats  # (K,) likewise
    anchors: Floats  # (K,) the level at which each tangent touches
    heights: Floats  # (K,) minus infinity where there is no tangent
    slopes: Floats  # (K,)

    def threshold(self, statistics: ArmStatistics) -> float:
        log_round = statistics.log_round()
        return log_round + self.loglog * math.log(max(log_round, 1.0))

    def against(self, statistics: ArmStatistics, arm: int, level: float) -> tuple[float, float]:
        """The statistics against the arm's mean being at `level`, and its derivative in that."""
        counts, means = statistics.tally.counts, statistics.tally.means
        height = slope = 0.0
        for other in range(len(counts)):
            least = level - self.reach[arm, other]
            if least > means[other]:
                height += counts[other] * statistics.law.below(means[other], least)
                slope += counts[other] * statistics.law.slope(means[other], least)
        return height, slope

    def upper_bound(self, statistics: ArmStatistics, arm: int, threshold: float) -> float:
        """The arm's index, to which Newton's method descends."""
        law, mean = statistics.law, float(statistics.tally.means[arm])
        width = math.sqrt(2.0 * law.variance * threshold / statistics.tally.counts[arm])
        level = min(mean + width, law.ceiling())
        for _ in range(_NEWTON_STEPS):
            height, slope = self.against(statistics, arm, level)
            if height <= threshold * (1.0 + 1e-9) or level <= mean:
                break
            level -= (height - threshold) / slope
        return max(level, mean)

    def challenger(
        self,
        statistics: ArmStatistics,
        leader: int,
        level: float,
        threshold: float,
        available: Flags,
    ) -> int:
        """The least played of the other arms whose index is above `level`, or -1."""
        counts, means = statistics.tally.counts, statistics.tally.means
        for arm in range(len(counts)):
            if counts[arm] != self.counts[arm]:
                self.revise(statistics.law, arm, counts[arm], means[arm])
        found, fewest = -1, math.inf
        for arm in range(len(counts) if level < statistics.law.ceiling() else 0):
            tangent = self.heights[arm] + self.slopes[arm] * (level - self.anchors[arm])
            if tangent < threshold and counts[arm] < fewest and available[arm] and arm != leader:
                self.anchors[arm] = level
                self.heights[arm], self.slopes[arm] = self.against(statistics, arm, level)
                if self.heights[arm] < threshold:
                    found, fewest = arm, counts[arm]
        return found

    def revise(self, law: Divergence, arm: int, count: float, mean: float) -> None:
        """Replace this arm's term in every tangent."""
        old_count, old_mean = self.counts[arm], self.means[arm]
        self.counts[arm], self.means[arm] = count, mean
        for other in range(len(self.counts)):
            least = self.anchors[other] - self.reach[arm, other]
            if least > mean or least > old_mean:
                old = old_count * law.below(old_mean, least)
                height = self.heights[other] - old + count * law.below(mean, least)
                # What is left of a sum that loses nearly all its size is rounding.
                self.heights[other] = height if height > 1e-3 * old else -math.inf
                self.slopes[other] += count * law.slope(mean, least)
                self.slopes[other] -= old_count * law.slope(old_mean, least)


def first_indices(loglog: float, reach: Floats) -> Indices:
    counts, means, anchors, heights, slopes = (np.zeros(len(reach)) for _ in range(5))
    return Indices(loglog, reach, counts, means, anchors, heights - math.inf, slopes)
