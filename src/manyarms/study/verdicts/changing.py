"""The best of arms that change with each round.

A round's mean row stands for who it was offered to (Mundlak, 1978). The model sees it beside the
row that was chosen, so rows are compared within rounds, and not by the rounds that they were in.
"""

import json
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.inference.adjustment import Means
from manyarms.inference.surfaces.optimum import merits
from manyarms.inference.surfaces.sites import distinct
from manyarms.models.contextual.inputs import spread_rows
from manyarms.study.replica import Replica
from manyarms.study.verdicts.base import (
    Evidence,
    Modeller,
    Question,
    Verdict,
    no_standings,
    standings_frame,
)
from manyarms.study.verdicts.contexts import ContextFit

if TYPE_CHECKING:
    import pandas as pd

_ROUNDS_AVERAGED, _MOST_PLACES, _MOST_RANKED = 2_000, 200, 200
_RISK_OF_PLACES = 1e-6


def _beside(rows: Floats, usual: Floats) -> Floats:
    return np.hstack([rows, np.broadcast_to(usual, rows.shape)])


def _places_are_arms(rounds: Floats) -> bool:
    """Whether some feature, or its size, goes with the row's place far beyond chance."""
    from scipy.special import fdtri

    count, places, dimension = rounds.shape
    if count < 2 or not 2 <= places <= _MOST_PLACES:
        return False
    cells = np.concatenate([rounds, np.abs(rounds)], axis=2)
    cells = cells - cells.mean(axis=1, keepdims=True)
    between = count * cells.mean(axis=0).var(axis=0, ddof=1)
    within = cells.var(axis=0, ddof=1).sum(axis=0) / (places - 1)
    limit = fdtri(places - 1, (places - 1) * (count - 1), 1 - _RISK_OF_PLACES / dimension)
    return bool((between > limit * within + 1e-20 * (rounds**2).mean()).any())


def _joined(found: list[Means]) -> Means:
    return Means(*map(np.concatenate, zip(*found, strict=True)))


class Ranked(NamedTuple):
    points: Floats
    labels: list[str]
    results: Integers
    found: Means


class BestRow(Modeller[ContextFit]):
    def fit(self, evidence: Evidence) -> ContextFit:
        usual = np.array([np.mean(rows, axis=0) for rows in evidence.contexts])
        contexts, arms = _beside(evidence.actions, usual), np.zeros(len(usual), np.int64)
        return ContextFit(evidence, contexts, arms, np.ones((1, 1)), contexts.shape[1])

    def _at(self, fit: ContextFit, contexts: Floats) -> tuple[Integers, Means]:
        """The most promising of these, and their means."""
        features = fit.model.features(contexts)
        best = np.argsort(-fit.model.means(features)[:, 0], kind="stable")[:_MOST_RANKED]
        return best, _joined([fit.model.at(row) for row in features[best]])

    def _ranked(self, evidence: Evidence, fit: ContextFit) -> Ranked:
        """Each candidate, as if it had been offered in every round."""
        some = evidence.contexts[spread_rows(len(evidence.values), _ROUNDS_AVERAGED)]
        rounds = [np.array(rows, float) for rows in some]
        if len({len(rows) for rows in rounds}) == 1 and _places_are_arms(table := np.array(rounds)):
            places, usual = table.transpose(1, 0, 2), table.mean(axis=1)
            found = _joined([fit.model.over(_beside(rows, usual)) for rows in places])
            results = np.bincount(evidence.names.astype(np.int64), minlength=len(places))
            labels = [f"row {place}" for place in range(len(places))]
            return Ranked(places.mean(axis=1), labels, results[: len(places)], found)
        usual = fit.contexts[:, self.space.dimension :].mean(axis=0)
        # A feature that all the rows of a round share describes the user.
        offers = [rows for rows in rounds if len(rows) > 1]
        varies = np.any([np.ptp(rows, axis=0) > 0 for rows in offers], axis=0) | (not offers)
        points, places = distinct(np.where(varies, evidence.actions, usual))
        best, found = self._at(fit, _beside(points, usual))
        labels = [json.dumps(point) for point in points[best].round(4).tolist()]
        return Ranked(points[best], labels, np.bincount(places)[best], found)

    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        fit, notes = self.fitted(evidence), []
        if question.has_context:
            rows = np.array(question.context, float)
            best, found = self._at(fit, _beside(rows, rows.mean(axis=0)))
            names, labels = best.tolist(), [f"row {row}" for row in best]
        else:
            points, labels, _, found = self._ranked(evidence, fit)
            names = points.tolist()
            notes.append("Give a round's arms as the context for the best of them.")
        order = np.argsort(-merits(found.means, found.variances), kind="stable")
        return fit.verdict(found, order, names, question, notes, label=labels[order[0]])

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        if not len(evidence.values):
            return no_standings([])
        fit = self.fitted(evidence)
        _, labels, results, found = self._ranked(evidence, fit)
        table = standings_frame(labels, results, *fit.intervals(found, 0.025 / len(labels)))
        order = np.argsort(-merits(found.means, found.variances), kind="stable")
        return table.iloc[order].reset_index(drop=True)
