"""The best point of a box for one context, or for all of them together."""

import copy
import functools
import math
from typing import TYPE_CHECKING, cast

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.inference.surfaces.averaged import Averaged
from manyarms.inference.surfaces.optimum import local_optima, merits
from manyarms.inference.surfaces.sites import distinct, gathered
from manyarms.spaces.box import Box, ContextBox
from manyarms.study.replica import Replica
from manyarms.study.verdicts.base import Evidence, Question, Verdict
from manyarms.study.verdicts.box import BestParameters, BoxFit
from manyarms.study.verdicts.points import PointFit
from manyarms.study.verdicts.record import TOO_FEW

if TYPE_CHECKING:
    import pandas as pd

_STRATA, _STARTS = 24, 128


class ContextBoxFit(BoxFit):
    """A function of the action and the context, seen as one of the action alone."""

    def __init__(self, box: ContextBox, evidence: Evidence, contexts: Floats) -> None:
        joint = evidence._replace(actions=np.hstack([evidence.actions, contexts]), exact=False)
        PointFit.__init__(self, joint, Box(box.axes | box.contexts))
        self._box, self._levels, self._joint = box, box.levels, self.model
        self.points, self.contexts = self.points[:, : box.dimension], contexts
        self._average(contexts)

    def _average(self, contexts: Floats) -> None:
        points, places = distinct(contexts)
        counts = np.bincount(places)
        strata = gathered(points, counts, self._box.context_box.unordered, _STRATA)
        shares = np.bincount(strata.places, counts) / len(contexts)
        self._averaged = Averaged(self._joint, strata.points, shares, len(contexts))
        self.model = self._averaged  # type: ignore[assignment]

    def levers(self, points: Floats) -> Floats:
        levers, shares = super().levers(self._averaged.paired(points)), self._averaged.shares
        return shares @ levers.reshape(len(points), len(shares), -1)

    def over(self, contexts: Floats) -> "ContextBoxFit":
        other = copy.copy(self)
        vars(other).pop("choice", None)
        other._average(contexts)
        return other

    @functools.cached_property
    def choice(self) -> tuple[Floats, int | None]:
        starts = self.points[self.candidates[:: 1 + len(self.candidates) // _STARTS]]
        # Where trials have failed, only a trial shows that a point works.
        has_failed = len(self.record.evidence.failures) > 0
        points = starts if has_failed else local_optima(self.model, starts, self._levels)
        return points[merits(*self.model.predict(points)).argmax()], None


class BestForContext(BestParameters):
    def fit(self, evidence: Evidence) -> ContextBoxFit:
        return ContextBoxFit(self.space, evidence, self.codec.contexts(evidence.contexts))

    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        fit = cast(ContextBoxFit, self.fitted(evidence))
        notes = fit.notes
        if question.has_context:
            fit = fit.over(self.codec.contexts([question.context]))
        else:
            notes.append(
                "This is the best point to give everyone, with all points compared on the same mix "
                "of contexts. Give a context for the best point in it."
            )
        point = fit.choice[0]
        estimate, low, high = fit.estimate(point, question.confidence)
        action = self.codec.name(point)
        return Verdict(
            action,
            estimate,
            (low, high),
            question.confidence,
            len(evidence.values),
            measure=question.contextual_measure,
            notes=notes + [TOO_FEW] * (not math.isfinite(high - low)),
            label=self.label(action),
        )

    def standings_among(self, evidence: Evidence, rows: Integers) -> "pd.DataFrame":
        fit = cast(ContextBoxFit, self.fitted(evidence))
        return self._table(fit.over(fit.contexts[rows]))
