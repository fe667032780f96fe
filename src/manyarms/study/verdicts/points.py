"""A function fitted to results at points, which boxes and vectors share."""

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.inference.surfaces.regression import Regression, Sample
from manyarms.inference.surfaces.sites import distinct, unit_columns
from manyarms.inference.tally import renumbered
from manyarms.spaces.box import Box
from manyarms.study.verdicts.base import Evidence
from manyarms.study.verdicts.record import Record


class PointFit:
    """Of the distinct `points`, the model knows those that were `tried` since the last change."""

    def __init__(self, evidence: Evidence, box: Box | None = None) -> None:
        self.points, places = distinct(evidence.actions)
        self.record = record = Record(evidence, places)
        self.units = self.points if box else unit_columns(self.points)
        unordered = box.unordered if box else np.zeros(self.units.shape[1], bool)
        self.start = 0
        while True:
            self.tried, places = renumbered(record.places[self.start :])
            values, support = record.values[self.start :], record.support
            self.model = Regression(
                Sample(self.units[self.tried], places, values, unordered, support, record.is_exact)
            )
            if not (change := self.model.change(record.moments[self.start :] - self.start)):
                break
            self.start += change
        works = (self._failures(evidence.failures) <= record.trials.counts)[self.tried]
        self.candidates = self.tried[works] if works.any() else self.tried
        self.best_trial = int(self.candidates[record.trials.means[self.candidates].argmax()])

    def intervals(
        self, means: Floats, variances: Floats, risk: float
    ) -> tuple[Floats, Floats, Floats]:
        """The estimates and both ends, in the user's own direction."""
        lows, highs = self.model.intervals(means, variances, risk)
        means = self.record.support.clip(means)
        lows, highs = (np.where(variances > 0, each, means) for each in (lows, highs))
        return self.record.as_told(means, lows, highs)

    def _failures(self, failed: Floats) -> Floats:
        # A failure without its context is no point of a function that has one.
        if failed.shape[1:] != self.points.shape[1:] or not len(failed):
            return np.zeros(len(self.points))
        own, others = np.split(
            distinct(np.vstack([self.points, failed])).places, [len(self.points)]
        )
        return np.bincount(others, minlength=own.max() + 1)[own].astype(float)
