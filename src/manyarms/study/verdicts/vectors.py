"""The best of the vectors that were tried."""

import json
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.inference.means import Estimates, linear_means, surest_best
from manyarms.study.replica import Replica
from manyarms.study.verdicts.base import Assessor, Evidence, Question, Verdict, standings_frame

if TYPE_CHECKING:
    import pandas as pd


class BestVector(Assessor):
    def _fitted(self, evidence: Evidence, confidence: float) -> tuple[Floats, Any, Estimates]:
        """The distinct points, their numbers of results and their estimates, best first."""
        rows = evidence.actions.reshape(-1, self.space.dimension)
        points, which, results = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
        estimates = linear_means(points, which.ravel(), evidence.values, confidence)
        order = surest_best(estimates, evidence.sign, [])
        return points[order], results[order], Estimates(*(each[order] for each in estimates))

    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        confidence = question.confidence
        points, _, (means, half_widths) = self._fitted(evidence, confidence)
        mean, half_width = float(means[0]), float(half_widths[0])
        interval = mean - half_width, mean + half_width
        return Verdict(points[0].tolist(), mean, interval, confidence, len(evidence.values))

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        points, results, estimates = self._fitted(evidence, 0.95)
        names = [json.dumps(point) for point in points.round(4).tolist()]
        return standings_frame(names, results, *estimates)


class PreferredPoint(Assessor):
    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        confidence = question.confidence
        point = evidence.actions[-1, 0 if evidence.values[-1] >= 0.5 else 1]
        best = learner.recommend() if learner.can("recommend") else point
        return Verdict(
            best.tolist(), math.nan, (-math.inf, math.inf), confidence, len(evidence.values)
        )

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        return standings_frame([], [], np.empty(0), np.empty(0))
