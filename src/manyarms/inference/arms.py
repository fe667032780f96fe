"""What results say of arms that share nothing but the times and offers in which they were tried."""

import functools
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.inference.changes import change_between_arms
from manyarms.inference.drift import Levels, levels
from manyarms.inference.intervals import Support, margins, shrunk_means, span_of
from manyarms.inference.local_level import LIKELY
from manyarms.inference.screening import is_lumpy
from manyarms.inference.stretches import Timeline, cells, with_imports_joined
from manyarms.inference.surfaces.regression import Sample
from manyarms.inference.tally import GroupTally, renumbered, tally

# An arm with so many times fewer results than another ranks by the low end of its posterior.
_BARELY = 20


class Present(NamedTuple):
    """The results as if all had come now, and under the usual mix of offers."""

    levels: Levels
    values: Floats
    results: GroupTally
    means: Floats  # the estimates


class ArmComparison:
    """Of the arms that were `tried` since the last change; each array has an entry for each."""

    def __init__(self, timeline: Timeline, support: Support) -> None:
        self.support, self.start = support, 0
        timeline = with_imports_joined(timeline)
        unseen = span_of(timeline.values, support) if is_lumpy(timeline.values) else 0.0
        while True:
            self.tried, arms = renumbered(timeline.arms)
            self.cells = cells(timeline._replace(arms=arms), len(self.tried), unseen)
            if not (change := change_between_arms(self.cells, len(self.tried))):
                break
            timeline, self.start = timeline.since(change), self.start + change
        self._timeline = timeline._replace(arms=arms)

    @functools.cached_property
    def now(self) -> Present:
        timeline, size = self._timeline, len(self.tried)
        found = levels(timeline, size)
        values = timeline.values - found.shifts
        results = tally(timeline.arms, values, size)
        results = results._replace(means=self.support.clip(results.means))
        if found.moved < LIKELY and not np.ptp([timeline.offers, timeline.epochs], 1).any():
            return Present(
                found, values, results, tally(timeline.arms, timeline.values, size).means
            )
        return Present(found, values, results, results.means)

    def sample(self, points: Floats, unordered: Flags) -> Sample:
        """For a regression on the arms' features, of which `points` has a row for every arm."""
        arms, values, errors = self._timeline.arms, self.now.values, self.now.levels.apart
        return Sample(points[self.tried], arms, values, unordered, self.support, False, errors)

    def intervals(self, confidence: float) -> tuple[Floats, Floats]:
        """They hold together, and so also for whichever arm looks best."""
        from scipy.special import ndtri

        found, values, results, means = self.now
        risk = (1 - confidence) / 2 / len(self.tried)
        own = margins(results, self._timeline.arms, values, self.support, risk)
        down, up = np.hypot(own, ndtri(risk) * np.sqrt(found.variances))
        lows, highs = np.minimum(results.means - down, means), np.maximum(results.means + up, means)
        return self.support.clip(lows), self.support.clip(highs)

    @functools.cached_property
    def order(self) -> Integers:
        """Best first, by the posterior mean, which is the best choice on average."""
        found, values, results, means = self.now
        counts = results.counts
        # A few results far from the rest may owe that to luck, as far as any result has.
        reach = np.abs(values - results.means[self._timeline.arms]).max()
        luck = np.minimum(np.abs(means - counts @ means / counts.sum()), reach)
        noises = results.variances()[0]
        variances = (noises + luck**2 / (counts + 1)) / counts
        means, variances = shrunk_means(means, variances + found.apart)
        # Results that the level may explain count for fewer.
        sizes = 1 / (1 / counts + found.apart / (noises.mean() or 1.0))
        is_barely_tried = _BARELY * sizes < sizes.max()
        return np.lexsort((-counts, 2 * is_barely_tried * np.sqrt(variances) - means))
