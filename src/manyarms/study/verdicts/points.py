"""A function fitted to results at points, which boxes and vectors share."""

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.inference.local_level import LIKELY
from manyarms.inference.surfaces.level import SharedLevel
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
        self.start = record.recent
        while True:
            self.tried, places = renumbered(record.places[self.start :])
            values, support = record.values[self.start :], record.support
            self.model = Regression(
                Sample(self.units[self.tried], places, values, unordered, support, record.is_exact)
            )
            if not (change := self.model.change(record.moments[self.start :] - self.start)):
                break
            self.start += change
        self.level = SharedLevel(self.model, record.moments[self.start :] - self.start)
        works = (self._failures(evidence.failures) <= record.trials.counts)[self.tried]
        self.candidates = self.tried[works] if works.any() else self.tried
        self.best_trial = int(self.candidates[record.trials.means[self.candidates].argmax()])

    @property
    def notes(self) -> list[str]:
        record, (levels, _, moved) = self.record, self.level.effects
        drifted = record.drift_note(moved, levels[-1] - levels[0])
        return [*record.notes, *record.change_note(self.start), *drifted]

    def levers(self, points: Floats) -> Floats:
        return self.level.levers(points)

    def intervals(
        self, points: Floats, means: Floats, variances: Floats, risk: float, is_peak: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        """The estimates for now and both ends, in the user's own direction.

        The ends hold both if the level is steady, and if it drifts.
        """
        leads, doubts = self.level.leads(self.levers(points))
        steady = self.model.intervals(means, variances, risk)
        steady = self.model.at_peak(points[0], risk) if is_peak else steady
        drifting = self.model.intervals(means + leads, variances + doubts, risk)
        shifts, clip = leads * (self.level.effects.moved >= LIKELY), self.record.support.clip
        ends = (
            np.minimum(steady[0] + shifts, drifting[0]),
            np.maximum(steady[1] + shifts, drifting[1]),
        )
        means = clip(means + shifts)
        lows, highs = (np.where(variances > 0, clip(each), means) for each in ends)
        return self.record.as_told(means, lows, highs)

    def estimate(self, point: Floats, confidence: float, is_peak: bool = False) -> list[float]:
        """At one point, with both ends."""
        fitted = self.model.predict(point[None])
        found = self.intervals(point[None], *fitted, (1 - confidence) / 2, is_peak)
        return [float(each[0]) for each in found]

    def _failures(self, failed: Floats) -> Floats:
        # A failure without its context is no point of a function that has one.
        if failed.shape[1:] != self.points.shape[1:] or not len(failed):
            return np.zeros(len(self.points))
        own, others = np.split(
            distinct(np.vstack([self.points, failed])).places, [len(self.points)]
        )
        return np.bincount(others, minlength=own.max() + 1)[own].astype(float)
