"""Arms that change with each round.

A round's mean row stands for who it was offered to (Mundlak, 1978). The model sees it beside the
row that was chosen, so rows are compared within rounds, and not by the rounds that they were in.
"""

import copy
import functools
import json
from typing import Any, NamedTuple, Self

import numpy as np

from manyarms.analysis.models.base import MemberModel, measure_in
from manyarms.analysis.models.contexts import ContextFit
from manyarms.analysis.screening import Screening
from manyarms.analysis.verdict import Setup
from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.data.failures import WORKABLE, Reliability, blank_reliability
from manyarms.data.pooling import distinct
from manyarms.data.results import Results, chosen_rows
from manyarms.inference.adjustment import Adjustment, Means
from manyarms.inference.intervals import Estimates, merits
from manyarms.models.contextual.inputs import spread_rows
from manyarms.models.feasibility import outcomes_of

_ROUNDS_AVERAGED, _MOST_PLACES, _MOST_RANKED = 2_000, 200, 200
_ALPHA_OF_PLACES = 1e-6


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
    limit = fdtri(places - 1, (places - 1) * (count - 1), 1 - _ALPHA_OF_PLACES / dimension)
    return bool((between > limit * within + 1e-20 * (rounds**2).mean()).any())


def _joined(found: list[Means]) -> Means:
    return Means(*map(np.concatenate, zip(*found, strict=True)))


def _advantages(model: Adjustment, results: Results) -> Floats:
    """Of each chosen row over its round's mean row."""
    usual = results.contexts[:, results.contexts.shape[1] // 2 :]
    return results.values - model.errors - model.fitted(_beside(usual, usual), results.actions)


class _Candidates(NamedTuple):
    rows: Floats
    names: list[Any]
    labels: list[str]
    counts: Integers
    found: Means


class RowsModel(MemberModel):
    """Its options are the rows of one round, or else the best that were tried."""

    measure = measure_in(is_one_context=False)

    def __init__(self, trials: Results, setup: Setup) -> None:
        super().__init__(trials, setup)
        rounds, self._round = trials.given_contexts, None
        chosen = chosen_rows(trials.actions, rounds)
        usual = np.array([np.mean(rows, axis=0) for rows in rounds])
        results = trials.replace(
            contexts=_beside(chosen, usual), actions=np.zeros(len(usual), np.int64)
        )
        self.screening = Screening(results.worked(), setup, has_repeats=False)
        self._fit = ContextFit(self.screening, np.ones((1, 1)), 2 * chosen.shape[1], _advantages)
        outcomes = outcomes_of(chosen, np.zeros(chosen.shape[1], bool), trials.failed)
        self._feasibility = outcomes.feasibility()

    @functools.cached_property
    def _candidates(self) -> _Candidates:
        return self._of_all_rounds() if self._round is None else self._of_round(self._round)

    @property
    def counts(self) -> Integers:  # type: ignore[override]
        return self._candidates.counts

    @property
    def reliability(self) -> Reliability:  # type: ignore[override]
        """A row seldom comes twice, so only `is_infeasible` tells."""
        return blank_reliability(len(self.counts))

    def _promising(self, rows: Floats, usual: Floats) -> tuple[Integers, Means]:
        """The best of these, and their means."""
        model = self._fit.model
        features = model.features(_beside(rows, usual))
        fails = ~self._feasibility.allows(rows, WORKABLE)
        best = np.lexsort((-model.means(features)[:, 0], fails))[:_MOST_RANKED]
        return best, _joined([model.at(row) for row in features[best]])

    def _of_round(self, rows: Floats) -> _Candidates:
        best, found = self._promising(rows, rows.mean(axis=0))
        labels = [f"row {row}" for row in best]
        return _Candidates(rows[best], best.tolist(), labels, np.zeros(len(best), np.int64), found)

    def _of_all_rounds(self) -> _Candidates:
        """Each candidate, as if it had been offered in every round."""
        results = self._fit.results
        some = results.given_contexts[spread_rows(len(results), _ROUNDS_AVERAGED)]
        rounds = [np.array(rows, float) for rows in some]
        if len({len(rows) for rows in rounds}) == 1 and _places_are_arms(table := np.array(rounds)):
            return self._of_places(table)
        chosen, usual = np.hsplit(results.contexts, 2)
        # A feature that all the rows of a round share describes the user.
        offers = [rows for rows in rounds if len(rows) > 1]
        varies = np.any([np.ptp(rows, axis=0) > 0 for rows in offers], axis=0) | (not offers)
        points, places = distinct(np.where(varies, chosen, usual.mean(axis=0)))
        best, found = self._promising(points, usual.mean(axis=0))
        labels = [json.dumps(point) for point in points[best].round(4).tolist()]
        return _Candidates(
            points[best], points[best].tolist(), labels, np.bincount(places)[best], found
        )

    def _of_places(self, rounds: Floats) -> _Candidates:
        places, usual = rounds.transpose(1, 0, 2), rounds.mean(axis=1)
        found = _joined([self._fit.model.over(_beside(rows, usual)) for rows in places])
        counts = np.bincount(self.trials.worked().actions, minlength=len(places))[: len(places)]
        labels, rows = [f"row {place}" for place in range(len(places))], places.mean(axis=1)
        return _Candidates(rows, rows.tolist(), labels, counts, found)

    def given(self, context: Floats) -> Self:
        view = copy.copy(self)
        vars(view).pop("_candidates", None)
        view._round, view.measure = context, measure_in(is_one_context=True)  # type: ignore[assignment]
        return view

    def notes(self) -> list[str]:
        advice = ["Give a round's arms as the context for the best of them."]
        return (advice if self._round is None else []) + self._fit.notes(self.setup.sign)

    def name(self, option: int) -> Any:
        return self._candidates.names[option]

    def label(self, option: int) -> str:
        return self._candidates.labels[option]

    def merits(self) -> Floats:
        return merits(self._candidates.found.means, self._candidates.found.variances)

    def estimates(self, alpha: float, chosen: int | None) -> Estimates:
        return self._fit.estimates(self._candidates.found, alpha)

    def is_infeasible(self) -> Flags:
        return ~self._feasibility.allows(self._candidates.rows, WORKABLE)
