"""The best of the vectors that were tried."""

import json
import math
from typing import TYPE_CHECKING

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.inference.surfaces.optimum import merits
from manyarms.study.replica import Replica
from manyarms.study.verdicts.base import (
    Evidence,
    Modeller,
    Question,
    Verdict,
    no_standings,
    standings_frame,
)
from manyarms.study.verdicts.points import PointFit
from manyarms.study.verdicts.record import TOO_FEW

if TYPE_CHECKING:
    import pandas as pd


def _label(point: Floats) -> str:
    return json.dumps(point.round(4).tolist())


class BestVector(Modeller[PointFit]):
    def fit(self, evidence: Evidence) -> PointFit:
        return PointFit(evidence)

    def _ranked(self, fit: PointFit) -> tuple[Integers, Floats, Floats]:
        """The points that worked, best first, with their posterior means and variances."""
        means, variances = fit.model.predict(fit.units[fit.candidates])
        if fit.record.is_exact:
            means, variances = fit.record.trials.means[fit.candidates], 0 * variances
        order = np.argsort(-merits(means, variances), kind="stable")
        return fit.candidates[order], means[order], variances[order]

    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        fit, confidence = self.fitted(evidence), question.confidence
        places, means, variances = self._ranked(fit)
        found = fit.intervals(fit.units[places[:1]], means[:1], variances[:1], (1 - confidence) / 2)
        estimate, low, high = (float(each[0]) for each in found)
        point = fit.points[places[0]]
        return Verdict(
            point.tolist(),
            estimate,
            (low, high),
            confidence,
            len(evidence.values),
            notes=fit.notes + [TOO_FEW] * (not math.isfinite(high - low)),
            label=_label(point),
        )

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        if not len(evidence.values):
            return no_standings([])
        fit = self.fitted(evidence)
        places, means, variances = self._ranked(fit)
        names, results = list(map(_label, fit.points[places])), fit.record.trials.counts[places]
        found = fit.intervals(fit.units[places], means, variances, 0.025 / len(places))
        return standings_frame(names, results, *found)
