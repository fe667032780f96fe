"""The best of finitely many arms."""

from typing import TYPE_CHECKING

import numpy as np

from manyarms.inference.means import Estimates, group_means, linear_means, surest_best
from manyarms.linear.spaces import Arms
from manyarms.study.replica import Replica
from manyarms.study.verdicts.base import Assessor, Evidence, Question, Verdict, standings_frame

if TYPE_CHECKING:
    import pandas as pd


class BestArm(Assessor):
    def _estimates(self, evidence: Evidence, confidence: float) -> Estimates:
        arms = evidence.actions.astype(np.int64)
        if isinstance(self.space, Arms):
            return linear_means(self.space.features, arms, evidence.values, confidence)
        return group_means(arms, evidence.values, len(self.space), confidence)

    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        confidence = question.confidence
        estimates = self._estimates(evidence, confidence)
        arm = surest_best(estimates, evidence.sign, evidence.retired)[0]
        mean, half_width = float(estimates.means[arm]), float(estimates.half_widths[arm])
        interval = (-np.inf, np.inf) if np.isnan(mean) else (mean - half_width, mean + half_width)
        return Verdict(self.codec.name(arm), mean, interval, confidence, len(evidence.values))

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        estimates, arms = self._estimates(evidence, 0.95), range(len(self.space))
        results = np.bincount(evidence.actions.astype(np.int64), minlength=len(arms))
        table = standings_frame(list(map(self.codec.name, arms)), results, *estimates)
        table["retired"] = np.isin(arms, evidence.retired)
        order = surest_best(estimates, evidence.sign, evidence.retired)
        return table.iloc[order].reset_index(drop=True)
