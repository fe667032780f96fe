"""The points of a box, alone or given a context."""

import copy
import functools
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from manyarms.acquisition.maximize import maximize
from manyarms.analysis import notes
from manyarms.analysis.models.base import Best, PointModel, measure_in
from manyarms.analysis.models.surface import Surface
from manyarms.analysis.verdict import Setup, Trial
from manyarms.core.arrays import Flags, Floats
from manyarms.data.pooling import distinct, sites_of
from manyarms.data.results import Results, first_of_run
from manyarms.data.tally import renumbered
from manyarms.inference.intervals import Estimates
from manyarms.inference.surfaces.optimum import contenders, importances
from manyarms.inference.surfaces.posterior import Contexts, Posterior
from manyarms.models.feasibility import FEASIBLE, Feasibility, outcomes_of
from manyarms.spaces.box import Box

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_SCREENED, _SHORTLIST, _STARTS, _GENERATIONS, _STRATA = 2048, 16, 128, 8, 24
# Within this share of each axis, a point is as good as tried.
_NEAR = 0.002
_DECILE = 1.2816
# Choosing the best point flatters it, so less of an interval's risk is put at its worse end.
_BELOW = 0.3


def _merits(means: Floats, variances: Floats) -> Floats:
    """The posterior's lower decile. Among endless points, some guess always looks good."""
    return means - _DECILE * np.sqrt(variances)


class BoxModel(PointModel):
    _contexts = Contexts()

    def __init__(self, trials: Results, setup: Setup) -> None:
        super().__init__(trials, setup)
        self._surface = surface = self._fitted()
        self._screening = surface.screening
        self.tried = surface.points[surface.results.actions, : self.space.dimension]
        self.tried_counts = surface.results.counts

    def _fitted(self) -> Surface:
        trials = self.trials
        return Surface(trials, self.setup, trials.actions, self.space.unordered, is_smooth=True)

    @staticmethod
    def box_of(space: Box) -> Box:
        return space

    def notes(self) -> list[str]:
        found = self._screening.notes + self._surface.notes()
        if self.best.is_untried and (trial := self.best_trial()):
            found.insert(0, self._screening.untried_note("point", trial["label"], trial["value"]))
        return found

    @functools.cached_property
    def _best_tried(self) -> tuple[int, float]:
        """The option whose results were best, and their mean."""
        screening, candidates = self._screening, self._surface.candidates
        means = screening.tally.means[np.searchsorted(screening.tried, candidates)]
        return int(candidates[means.argmax()]), float(means.max())

    def _action(self, option: int) -> dict[str, Any]:
        """In the very numbers that were tried, which the unit cube may have rounded."""
        results = self._screening.results
        return dict(results.names[(results.actions == option).argmax()])

    def best_trial(self) -> Trial | None:
        action, value = self._action(self._best_tried[0]), self.setup.sign * self._best_tried[1]
        return {"action": action, "value": value, "label": self.space.label(action)}

    @functools.cached_property
    def _processes(self) -> Posterior:
        return self._surface.regression.posterior(self._contexts)

    @functools.cached_property
    def _posterior(self) -> Posterior:
        return self._processes.with_peak(self.best.point)

    def _predict_quickly(self, points: Floats) -> tuple[Floats, Floats]:
        return self._surface.regression.mode.predict(points)

    def _search_merits(self, points: Floats) -> Floats:
        """Only where the results pin the mean down, since a model's far guesses can be wild."""
        means, variances = self._predict_quickly(points)
        is_known = self._surface.regression.known_as_if_tried(variances)
        return np.where(is_known, _merits(means, variances), -np.inf)

    def _climbed(self, starts: Floats) -> Floats:
        search = self._search_merits, self.space.domain, np.random.default_rng(0), starts
        return maximize(*search, generations=_GENERATIONS, everywhere=False).points

    def _best_of(self, points: Floats) -> Floats:
        best: Floats = points[_merits(*self._processes.at(points).moments()).argmax()]
        return best

    @functools.cached_property
    def best(self) -> Best:
        surface = self._surface
        if self._screening.names_best_trial:
            return Best(surface.points[self._best_tried[0]], self._action(self._best_tried[0]))
        points = surface.points[surface.candidates[:: 1 + len(surface.candidates) // _SCREENED]]
        points = points[np.argsort(-_merits(*self._predict_quickly(points)))[:_SHORTLIST]]
        # Where trials have failed, only a trial shows that a point works.
        if not self.trials.failed.any():
            guesses = self._climbed(points)
            is_new = (np.abs(guesses[:, None] - points).max(axis=2) > _NEAR).all(axis=1)
            points = np.vstack([points, guesses[is_new]])
        best = self._best_of(points)
        if len(same := np.flatnonzero((surface.points == best).all(axis=1))):
            return Best(best, self._action(int(same[0])))
        return Best(best, self.space.name(best), is_untried=True)

    def estimate_at_best(self, alpha: float) -> Estimates:
        if self._screening.is_exact:
            return Estimates(*np.full((3, 1), self._best_tried[1]))
        best = self.best.point[None]
        found = self._surface.estimates(
            best, self._posterior.at(best), alpha, self._contexts, _BELOW
        )
        return found._replace(lows=found.lows - 2 * self._surface.penalty_near(self.best.point))

    def estimates(self, points: Floats, alpha: float) -> Estimates:
        return self._surface.estimates(points, self._posterior.at(points), alpha, self._contexts)

    @functools.cached_property
    def _feasibility(self) -> Feasibility:
        surface, trials = self._surface, self.trials
        points, unordered = surface.points[surface.options], surface.regression.mode.data.unordered
        return outcomes_of(points, unordered, trials.failed, trials.weights).feasibility()

    def _chances_of_working(self, points: Floats) -> Floats:
        if not self.trials.failed.any():
            return np.ones(len(points))
        return self._contexts.averaged(self._feasibility.chances(self._contexts.paired(points)))

    def near_best(self, alpha: float) -> Floats:
        def works(points: Floats) -> Flags:
            return self._chances_of_working(points) >= FEASIBLE

        domain, sites = self.space.domain, self._surface.regression.sites.points
        tried = domain.project(
            sites[:: 1 + len(self._contexts.shares) // 4, : self.space.dimension]
        )
        return contenders(self._posterior, self.best.point, domain, tried, works, alpha)

    def means(self, points: Floats) -> Floats:
        return self._predict_quickly(points)[0]

    def importances(self, slices: list[Floats]) -> Floats:
        return importances(self.means, self.space.domain)

    def figure(self, standings: "pd.DataFrame", scales: dict[str, str]) -> "Figure":
        from manyarms.report.curves import Dots, Trials, curves_figure

        def dots(results: Results) -> Dots:
            """The rows that a total was unfolded into make one dot again."""
            firsts, places = renumbered(first_of_run(results.ids))
            totals = results.replace(actions=places).tally(len(firsts))
            counts = np.bincount(places, results.counts).astype(float)
            return Dots(results.names[firsts], sign * totals.means, totals.counts, counts)

        sign, best = self.setup.sign, self.space.name(self.best.point)
        trials = Trials(dots(self._surface.results), best, dots(self._screening.results), sign)
        return curves_figure(standings, scales, trials)


class ContextBoxModel(BoxModel):
    measure = measure_in(is_one_context=False)
    _is_general = True

    def _fitted(self) -> Surface:
        trials, space = self.trials, self.space
        points = np.hstack([trials.actions, trials.contexts])
        unordered = np.append(space.unordered, space.context_box.unordered)
        self._contexts = self._strata(trials.worked())
        return Surface(trials, self.setup, points, unordered, has_repeats=False)

    def _strata(self, results: Results) -> Contexts:
        points, places = distinct(results.contexts)
        counts = np.bincount(places, results.weights).astype(float)
        strata = sites_of(points, counts, self.space.context_box.unordered, _STRATA)
        shares = np.bincount(strata.places, counts) / counts.sum()
        return Contexts(strata.points, shares, float(counts.sum()))

    def _view(self, contexts: Contexts) -> Self:
        if self.trials.failed.any():
            self._feasibility  # noqa: B018 (fitted before the copy, so that all views share it)
        view = copy.copy(self)
        for name in "best", "_processes", "_posterior":
            vars(view).pop(name, None)
        view._contexts = contexts
        return view

    def given(self, context: Floats) -> Self:
        view = self._view(Contexts(context[None]))
        view.measure, view._is_general = measure_in(is_one_context=True), False
        return view

    def over(self, trials: Results) -> Self:
        view = self._view(self._strata(results := trials.worked()))
        view.tried, view.tried_counts = results.actions, results.counts
        return view

    def notes(self) -> list[str]:
        return super().notes() + ([notes.on_everyone("point")] if self._is_general else [])

    def best_trial(self) -> None:
        """A trial's value says as much of its context as of its point."""

    @functools.cached_property
    def _posterior(self) -> Posterior:
        """A peak moves with the context, so it is the processes that allow for a kink."""
        return self._processes

    def _predict_quickly(self, points: Floats) -> tuple[Floats, Floats]:
        return self._processes.likeliest().at(points).moments()

    def _search_merits(self, points: Floats) -> Floats:
        """No action was tried in every context, so only its variance can count against one."""
        return _merits(*self._predict_quickly(points))

    @functools.cached_property
    def best(self) -> Best:
        surface, candidates = self._surface, self._surface.candidates
        points = surface.points[candidates[:: 1 + len(candidates) // _STARTS]]
        points = points[:, : self.space.dimension]
        # Where trials have failed, only a trial shows that a point works in these contexts.
        if self.trials.failed.any():
            chances = self._chances_of_working(points)
            points = points[chances >= min(FEASIBLE, chances.max())]
        else:
            points = self._climbed(points)
        best = self._best_of(points)
        return Best(best, self.space.name(best))
