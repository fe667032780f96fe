"""What results say of arms that share nothing but the times and offers in which they were tried."""

import functools

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.inference.changes import change_between_arms
from manyarms.inference.drift import levels
from manyarms.inference.intervals import Support, lower_quartiles, margins
from manyarms.inference.stretches import Timeline, cells, with_imports_joined
from manyarms.inference.surfaces.regression import Sample
from manyarms.inference.tally import renumbered, tally

_LIKELY = 0.9


class ArmComparison:
    """Of the arms that were `tried` since the last change; each array has an entry for each."""

    def __init__(self, timeline: Timeline, support: Support) -> None:
        self.support, self.start = support, 0
        timeline = with_imports_joined(timeline)
        while True:
            self.tried, arms = renumbered(timeline.arms)
            self.cells = cells(timeline._replace(arms=arms), len(self.tried))
            if not (change := change_between_arms(self.cells, len(self.tried))):
                break
            timeline, self.start = timeline.since(change), self.start + change
        self.levels = levels(timeline._replace(arms=arms), len(self.tried))
        values = timeline.values - self.levels.shifts
        results = tally(arms, values, len(self.tried))
        self._arms, self._values = arms, values
        self.results = results._replace(means=support.clip(results.means))
        """As if every result had come now, and under the usual mix of offers."""
        self.means = self.results.means
        # Users check an estimate against the plain mean, so a mere doubt only widens its interval.
        if self.levels.moved < _LIKELY and not np.ptp([timeline.offers, timeline.epochs], 1).any():
            self.means = tally(arms, timeline.values, len(self.tried)).means

    def sample(self, points: Floats, unordered: Flags) -> Sample:
        """For a regression on the arms' features, of which `points` has a row for every arm."""
        errors = self.levels.apart
        return Sample(
            points[self.tried], self._arms, self._values, unordered, self.support, False, errors
        )

    def intervals(self, confidence: float) -> tuple[Floats, Floats]:
        """They hold together, and so also for whichever arm looks best."""
        from scipy.special import ndtri

        risk = (1 - confidence) / 2 / len(self.tried)
        own = margins(self.results, self._arms, self._values, self.support, risk)
        down, up = np.hypot(own, ndtri(risk) * np.sqrt(self.levels.variances))
        lows = np.minimum(self.results.means - down, self.means)
        highs = np.maximum(self.results.means + up, self.means)
        return self.support.clip(lows), self.support.clip(highs)

    @functools.cached_property
    def order(self) -> Integers:
        """Best first."""
        counts, means = self.results.counts, self.means
        # A few results far from the rest may owe that to luck, as far as any result has.
        reach = np.abs(self._values - self.results.means[self._arms]).max()
        luck = np.minimum(np.abs(means - counts @ means / counts.sum()), reach)
        variances = (self.results.variances()[0] + luck**2 / (counts + 1)) / counts
        return np.lexsort((-counts, -lower_quartiles(means, variances + self.levels.apart)))
