"""Arms given a context, each judged by its mean over the same contexts."""

import copy
import functools
from collections.abc import Callable
from typing import Self

import numpy as np

from manyarms.analysis import notes
from manyarms.analysis.clusters import Pairing
from manyarms.analysis.models.base import MemberModel, measure_in, result_counts
from manyarms.analysis.screening import Screening
from manyarms.analysis.verdict import Setup
from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.data.failures import WORKABLE, reliability_of
from manyarms.data.results import Results
from manyarms.data.tally import renumbered
from manyarms.inference.adjustment import Adjustment, Means
from manyarms.inference.changes import Residuals, paired
from manyarms.inference.intervals import Estimates, binary_noise, merits, model_intervals
from manyarms.inference.sequential import Contrasts, normal_contrasts
from manyarms.inference.stretches import cells
from manyarms.models.contextual.hierarchy import arm_loadings
from manyarms.models.feasibility import Feasibility, outcomes_of
from manyarms.models.level import Level

# An estimate with more of its variance from the prior is an extrapolation.
_GUESSED = 0.5
_FEWEST_TO_DECIDE = 30
_GRADES, _RESULTS_A_GRADE = 4, 3
_BACKFITS = 2

Advantages = Callable[[Adjustment, Results], Floats]


class _Regressed:
    def __init__(self, results: Results, model: Adjustment, advantages: Advantages) -> None:
        self.results, self.model, self._advantages_of = results, model, advantages
        self.tried, places = renumbered(results.actions)
        self.errors = results.replace(actions=places, values=model.errors)

    @functools.cached_property
    def _advantages(self) -> Floats:
        return self._advantages_of(self.model, self.results)

    def by_choice(self) -> tuple[Results, Integers]:
        """The errors by arm and by how well it suited its context; and each such group's arm.

        The model shrinks advantages, so a policy that learns to choose would pass for a drift.
        """
        results, grades = self.results, np.zeros(len(self.results), np.int64)
        if results.batches[-1] and results.size >= _RESULTS_A_GRADE * _GRADES * len(self.tried):
            quantiles = np.quantile(self._advantages, np.arange(1, _GRADES) / _GRADES)
            grades = np.searchsorted(quantiles, self._advantages)
        keys, groups = renumbered(_GRADES * results.actions + grades)
        return self.errors.replace(actions=groups), keys // _GRADES

    def residuals(self) -> list[Residuals]:
        """By arm, and by whether the choice suited its context, for arms that trade their users."""
        advantages = self._advantages
        by_fit = self.errors.replace(actions=(advantages > advantages.mean()).astype(np.int64))
        groupings = (self.errors, len(self.tried)), (by_fit, 2)
        return [paired(cells(errors, groups), groups) for errors, groups in groupings]


class ContextFit:
    """A regression for each arm, with the level fitted to what the contexts leave unexplained."""

    def __init__(
        self, screening: Screening, loadings: Floats, numbers: int, advantages: Advantages
    ) -> None:
        def regressed(results: Results) -> _Regressed:
            return _Regressed(results, Adjustment(results, loadings, numbers), advantages)

        def refitted(level: Level) -> Adjustment:
            now = self.results.replace(values=self.results.values - level.shifts)
            return Adjustment(now, loadings, numbers)

        self._screening, self._regressed, size = screening, regressed, len(loadings)
        found, self._start = screening.fitted(regressed)
        self.results, self.model = found.results, found.model
        self.counts = self.results.tally(size).counts
        errors, arms = found.by_choice()
        level = Level(errors)
        # Backfitting: the regression takes up part of a drift, and gives it back step by step.
        for _ in range(_BACKFITS * level.matters):
            self.model = refitted(level)
            level = Level(errors.replace(values=self.model.errors + level.shifts))
        self._level = level
        shares = np.bincount(errors.actions, errors.weights) / self.counts[arms]

        def by_arm(values: Floats, untried: float) -> Floats:
            return np.where(self.counts > 0, np.bincount(arms, shares * values, size), untried)

        lags, variances = level.lags()
        self._lags, self._lag_variances = by_arm(lags, 0.0), by_arm(variances, variances.max())
        self._relative_variances = by_arm(level.relative_variances(), 0.0)
        if level.matters:
            self.model, self._lags = refitted(level), np.zeros(size)

    def notes(self, sign: float) -> list[str]:
        screening = self._screening
        changed = notes.on_change(screening.results, self._start, screening.window_start)
        return changed + notes.on_drift(self._level, sign)

    def contrasts(self, found: Means, arm: int) -> Contrasts:
        """The arms may have been tried at different times."""
        means, variances = found.means + self._lags, found.variances + self._relative_variances
        return normal_contrasts(means, variances, self.model.noise, arm)

    def overall(self, found: Means) -> Floats | None:
        """The means over the whole study, if the results have moved over time."""
        if self._start:
            results = self._screening.independent
            return self._regressed(results).model.over(results.contexts, results.weights).means
        shift = np.average(self._level.shifts, weights=self.results.weights)
        return found.means + shift if self._level.has_drifted else None

    def within_inputs(self) -> Results:
        """The results as if each had had the first context of its input."""
        results = self.results
        _, firsts, inputs = np.unique(results.clusters, return_index=True, return_inverse=True)
        contexts = results.contexts[firsts[inputs]]
        return results.replace(
            values=self.model.errors + self.model.fitted(contexts, results.actions)
        )

    def estimates(self, found: Means, alpha: float) -> Estimates:
        """The intervals hold together, both if the level is steady and if it drifts."""
        values, support, variances = self.results.values, self._screening.support, found.variances
        weights = self.results.weights
        if support.is_binary and not self.model.noise:
            # Results that are all alike tell no more than their number.
            variances = (
                binary_noise(values, support, found.means, weights) / self.counts.clip(1e-3).min()
            )
        alpha = alpha / 2 / len(variances)
        ends = functools.partial(model_intervals, values, support, alpha=alpha, weights=weights)
        steady = ends(found.means, variances)
        drifting = ends(found.means + self._lags, variances + self._lag_variances)
        lows, highs = np.minimum(steady[0], drifting[0]), np.maximum(steady[1], drifting[1])
        return Estimates(support.clip(found.means), lows, highs)


def _arm_advantages(model: Adjustment, results: Results) -> Floats:
    return model.advantages(results.contexts, results.actions)


class ContextArmsModel(MemberModel):
    has_members = True
    measure = measure_in(is_one_context=False)

    def __init__(self, trials: Results, setup: Setup) -> None:
        super().__init__(trials, setup)
        space = self.space
        self.screening = Screening(trials.worked(), setup, has_repeats=False)
        loadings = arm_loadings(len(space), space.features)
        self._fit = ContextFit(self.screening, loadings, len(space.numbers), _arm_advantages)
        self.compared = np.arange(len(space))
        self.counted = self._fit.counts
        if self.screening.is_paired:
            self.pairing = Pairing(self._fit.within_inputs(), len(space))
        self._context: Floats | None = None
        self._count(trials)
        self._found = self._fit.model.over(self._fit.results.contexts, self._fit.results.weights)

    def _count(self, trials: Results) -> None:
        self.reliability = reliability_of(trials.actions, trials.failed, len(self.space))
        self.counts = result_counts(trials, len(self.space))

    def given(self, context: Floats) -> Self:
        # Before the copy, so that the view shares the fitted feasibility.
        fails_by_context = self.trials.failed.any() and self._feasibility.has_pattern
        view = copy.copy(self)
        view._context, view.measure = context, measure_in(is_one_context=True)
        view._found = self._fit.model.over(context[None])
        view.pairing, view.is_view = None, True
        if fails_by_context:
            view.reliability = self.reliability.where_it_works()
        return view

    def over(self, trials: Results) -> Self:
        view = copy.copy(self)
        view._count(trials)
        view.pairing, view.is_view = None, True
        view._found = self._fit.model.over(trials.worked().contexts, trials.worked().weights)
        return view

    def _is_extrapolated(self) -> Flags:
        extrapolated: Flags = (self._found.guessed > _GUESSED) & (self.counts > 0)
        extrapolated[list(self.setup.retired)] = False
        return extrapolated

    def notes(self) -> list[str]:
        found, is_general = [], self._context is None
        if len(guessed := np.flatnonzero(self._is_extrapolated()).tolist()):
            names = notes.some_of(map(self.label, guessed), len(guessed))
            contexts = "many of the others" if is_general else "this one"
            found.append(
                f"The estimates of {names} are extrapolated, from contexts unlike {contexts}. "
                "A policy with explore above 0 tries every arm in every context."
            )
        if is_general:
            found.append(notes.on_everyone("arm"))
        return found + self._fit.notes(self.setup.sign)

    def merits(self) -> Floats:
        is_known = (self._fit.counts > 0) | (self.space.features is not None)
        return np.where(is_known, merits(self._found.means, self._found.variances), -np.inf)

    def estimates(self, alpha: float, chosen: int | None) -> Estimates:
        return self._fit.estimates(self._found, alpha)

    def overall(self) -> Floats | None:
        means = None if self.is_view else self._fit.overall(self._found)
        return None if means is None else self.screening.support.clip(means)

    def contrasts(self, place: int) -> Contrasts:
        return self._fit.contrasts(self._found, place)

    def can_prove(self, options: Integers) -> bool:
        is_unknown = self._is_extrapolated() | (self._fit.counts < _FEWEST_TO_DECIDE)
        # At one context the model's own error cannot be bounded, so nothing is proved there.
        return self._context is None and self._fit.model.noise > 0 and not is_unknown[options].any()

    @functools.cached_property
    def _feasibility(self) -> Feasibility:
        points, unordered = self.space.trial_points(self.trials.actions, self.trials.contexts)
        return outcomes_of(points, unordered, self.trials.failed).feasibility()

    def is_infeasible(self) -> Flags:
        if self._context is None or not self.trials.failed.any():
            return super().is_infeasible()
        contexts = np.tile(self._context, (len(self.space), 1))
        return ~self._feasibility.allows(
            self.space.trial_points(self.compared, contexts)[0], WORKABLE
        )
