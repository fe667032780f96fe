"""The best point of a box."""

from typing import TYPE_CHECKING, Any

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.inference.means import group_means, mean_at, mean_nearby
from manyarms.spaces.axes import Categorical
from manyarms.spaces.box import level_of
from manyarms.study.replica import Replica
from manyarms.study.verdicts.base import Assessor, Evidence, Question, Verdict, standings_frame

if TYPE_CHECKING:
    import pandas as pd

_RANGES = 8
_CANDIDATES = 12


def _candidates(evidence: Evidence) -> Floats:
    """Of the points tried: the most repeated, the best, and some from all over."""
    points, which, repeats = np.unique(
        evidence.actions, axis=0, return_inverse=True, return_counts=True
    )
    means = evidence.sign * np.bincount(which.ravel(), evidence.values) / repeats
    spread = np.linspace(0, len(points) - 1, _CANDIDATES, dtype=np.int64)
    picks = [np.lexsort((means, repeats))[-_CANDIDATES:], np.argsort(means)[-_CANDIDATES:], spread]
    chosen: Floats = points[np.unique(np.concatenate(picks))]
    return chosen


class BestParameters(Assessor):
    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        confidence = question.confidence

        def offsets(action: Floats) -> Floats:
            gaps: Floats = evidence.actions - action
            gaps[:, self.space.unordered] = gaps[:, self.space.unordered] != 0
            return gaps

        def ends(action: Floats) -> tuple[float, float, float]:
            """The worse end, the estimate and the better end, with higher being better."""
            distances = np.linalg.norm(offsets(action), axis=1)
            mean, half_width, _ = mean_nearby(
                distances, evidence.sign * evidence.values, confidence
            )
            return mean - half_width, mean, mean + half_width

        best = max(_candidates(evidence), key=ends)
        if learner.can("recommend") and not self.codec.has_context:
            # A policy that goes by where it played can be misled by results it did not ask for.
            own = self.codec.action(self.codec.name(learner.recommend()))
            best = best if ends(own)[2] < ends(best)[0] else own
        estimate, interval = mean_at(offsets(best), evidence.values, confidence)
        return Verdict(self.codec.name(best), estimate, interval, confidence, len(evidence.values))

    def _ranges(self, column: int) -> list[str]:
        name, axis = list(self.space.axes.items())[column]

        def at(share: float) -> Any:
            return self.codec.name(np.full(self.space.dimension, share))[name]

        levels = int(self.space.levels[column])
        if isinstance(axis, Categorical) or 0 < levels <= _RANGES:
            return [f"{name} = {at((level + 0.5) / levels)}" for level in range(levels)]
        return [
            f"{name} {at(k / _RANGES):.4g} to {at((k + 1) / _RANGES):.4g}" for k in range(_RANGES)
        ]

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        import pandas as pd

        tables, points = [], evidence.actions.reshape(-1, self.space.dimension)
        for column in range(self.space.dimension):
            names = self._ranges(column)
            groups = level_of(points[:, column], len(names)).astype(np.int64)
            estimates = group_means(groups, evidence.values, len(names), 0.95)
            tables.append(
                standings_frame(names, np.bincount(groups, minlength=len(names)), *estimates)
            )
        return pd.concat(tables, ignore_index=True)
