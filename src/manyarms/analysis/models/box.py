"""The points of a box, alone or given a context."""

import copy
import functools
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from manyarms.analysis import notes
from manyarms.analysis.models.base import Best, PointModel, measure_in
from manyarms.analysis.models.surface import ContextSurface, Surface
from manyarms.analysis.verdict import Setup, Trial
from manyarms.core.arrays import Floats
from manyarms.data.results import Results
from manyarms.inference.intervals import Estimates, merits
from manyarms.inference.surfaces.optimum import importances, local_optima
from manyarms.models.feasibility import FEASIBLE, outcomes_of
from manyarms.spaces.box import Box

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_SCREENED, _SHORTLIST, _STARTS, _DRAWN = 2048, 16, 128, 2000
# Within this share of each axis, a point is as good as tried.
_NEAR = 0.002


class BoxModel(PointModel):
    def __init__(self, trials: Results, setup: Setup) -> None:
        super().__init__(trials, setup)
        self._surface = surface = self._fitted()
        self._screening = surface.screening
        self.tried = surface.points[surface.results.actions, : self.space.dimension]

    def _fitted(self) -> Surface:
        return Surface(self.trials, self.setup, self.trials.actions, self.space.unordered)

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

    def _by_merit(self, points: Floats) -> Floats:
        return points[np.argsort(-merits(*self._surface.predict_quickly(points)))]

    @functools.cached_property
    def best(self) -> Best:
        surface = self._surface
        if self._screening.names_best_trial:
            return Best(surface.points[self._best_tried[0]], self._action(self._best_tried[0]))
        tried = surface.candidates[:: 1 + len(surface.candidates) // _SCREENED]
        points = self._by_merit(surface.points[tried])[:_SHORTLIST]
        # Where trials have failed, only a trial shows that a point works.
        if not self.trials.failed.any():
            guesses = local_optima(surface.search_merits, points, self.space.levels)
            is_new = (np.abs(guesses[:, None] - points).max(axis=2) > _NEAR).all(axis=1)
            points = np.vstack([points, guesses[is_new]])
        best = points[merits(*surface.predict(points)).argmax()]
        if len(same := np.flatnonzero((surface.points == best).all(axis=1))):
            return Best(best, self._action(int(same[0])))
        return Best(best, self.space.name(best), is_untried=True)

    def estimate_at_best(self, alpha: float) -> Estimates:
        if self._screening.is_exact:
            return Estimates(*np.full((3, 1), self._best_tried[1]))
        found = self._surface.estimates(self.best.point[None], alpha, is_peak=True)
        return found._replace(lows=found.lows - 2 * self._surface.penalty_near(self.best.point))

    def estimates(self, points: Floats, alpha: float) -> Estimates:
        return self._surface.estimates(points, alpha)

    def importances(self, slices: list[Floats]) -> Floats:
        return importances(
            lambda points: self._surface.predict_quickly(points)[0], self.space.levels
        )

    def figure(self, standings: "pd.DataFrame", scales: dict[str, str]) -> "Figure":
        from manyarms.report.curves import Trials, curves_figure

        results, sign = self._screening.results, self.setup.sign
        drawn = self._surface.results.take(slice(None, None, 1 + len(results) // _DRAWN))
        best = self.space.name(self.best.point)
        trials = Trials(
            drawn.names.tolist(), sign * drawn.values, best, sign * results.values, sign
        )
        return curves_figure(standings, scales, trials)


class ContextBoxModel(BoxModel):
    _surface: ContextSurface
    measure = measure_in(is_one_context=False)
    _is_general = True

    def _fitted(self) -> ContextSurface:
        trials, space = self.trials, self.space
        points = np.hstack([trials.actions, trials.contexts])
        unordered = np.append(space.unordered, space.context_box.unordered)
        self._feasibility = outcomes_of(points, unordered, trials.failed).feasibility()
        surface = ContextSurface(trials, self.setup, points, unordered)
        return surface.over(trials.worked().contexts)

    def _view(self, contexts: Floats) -> Self:
        view = copy.copy(self)
        vars(view).pop("best", None)
        view._surface = self._surface.over(contexts)
        return view

    def given(self, context: Floats) -> Self:
        view = self._view(context[None])
        view.measure, view._is_general = measure_in(is_one_context=True), False
        return view

    def over(self, trials: Results) -> Self:
        view = self._view(trials.worked().contexts)
        view.tried = trials.worked().actions
        return view

    def notes(self) -> list[str]:
        return super().notes() + ([notes.on_everyone("point")] if self._is_general else [])

    def best_trial(self) -> None:
        """A trial's value says as much of its context as of its point."""

    @functools.cached_property
    def best(self) -> Best:
        surface, candidates = self._surface, self._surface.candidates
        points = surface.points[
            candidates[:: 1 + len(candidates) // _STARTS], : self.space.dimension
        ]
        if self.trials.failed.any():
            # Only a trial shows that a point works, and it must be likely to in these contexts.
            chances = surface.averaged(self._feasibility.chances(surface.paired(points)))
            points = points[chances >= min(FEASIBLE, chances.max())]
        else:
            points = local_optima(surface.search_merits, self._by_merit(points), self.space.levels)
        best = points[merits(*surface.predict(points)).argmax()]
        return Best(best, self.space.name(best))

    def estimate_at_best(self, alpha: float) -> Estimates:
        found = self._surface.estimates(self.best.point[None], alpha)
        return found._replace(lows=found.lows - 2 * self._surface.penalty_near(self.best.point))
