"""The best item, by duels."""

from itertools import compress
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from manyarms.inference.best_item import duel_verdict
from manyarms.ranking.leaderboard import PRIOR_SD, board_scale
from manyarms.ranking.votes.reading import Votes
from manyarms.study.replica import Replica
from manyarms.study.verdicts.base import Assessor, Evidence, Question, Verdict, standings_frame

if TYPE_CHECKING:
    import pandas as pd

_WIDTH = NormalDist().inv_cdf(0.975)


class BestItem(Assessor):
    can_decide = True
    usual_tolerance = 0.02
    measure = "Bradley-Terry score, in log-odds"

    def _available(self, evidence: Evidence) -> Any:
        return ~np.isin(range(len(self.space)), evidence.retired)

    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        confidence, tolerance, _ = question
        first, second = evidence.actions.T.copy()
        items, available = len(self.space), self._available(evidence)
        found = duel_verdict(
            first, second, evidence.values, items, available, confidence, tolerance
        )
        return Verdict(
            action=self.space.names[found.item],
            estimate=found.estimate,
            interval=found.interval,
            confidence=confidence,
            results=len(first),
            measure="chance against its closest rival",
            decided=bool(found.decided),
            remaining=found.remaining,
        )

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        pairs = evidence.actions.reshape(-1, 2).astype(np.int64)
        pairs, scores = (each[pairs[:, 0] != pairs[:, 1]] for each in (pairs, evidence.values))
        results = np.bincount(pairs.ravel(), minlength=len(self.space))
        means, deviations = np.zeros(len(results)), np.full(len(results), PRIOR_SD)
        # As `rank` would see the history: items that have not played are no part of the fit.
        if (played := results > 0).any():
            first, second = (np.cumsum(played) - 1)[pairs.T]
            names = tuple(compress(self.space.names, played))
            votes = Votes(names, first, second, scores, np.ones(len(scores)), seated=True)
            scale, _ = board_scale(votes, votes.pairings(), _WIDTH)
            means[played], deviations[played] = scale.mean, np.sqrt(scale.covariance.diagonal())
        table = standings_frame(
            self.space.names,
            results,
            means,
            means - _WIDTH * deviations,
            means + _WIDTH * deviations,
        )
        table["retired"] = ~self._available(evidence)
        return table.sort_values(
            ["retired", "estimate"], ascending=[True, False], ignore_index=True
        )
