"""The present mean as a function of a point, which boxes and vectors share."""

import copy
from typing import NamedTuple, Self

import numpy as np

from manyarms.analysis import notes
from manyarms.analysis.screening import Screening
from manyarms.analysis.verdict import Setup
from manyarms.core.arrays import Flags, Floats
from manyarms.data.failures import reliability_of
from manyarms.data.pooling import distinct, sites_of
from manyarms.data.results import Results
from manyarms.data.tally import renumbered
from manyarms.inference.changes import Residuals, since_last_change
from manyarms.inference.intervals import Estimates, merits
from manyarms.inference.surfaces.regression import Regression
from manyarms.models.gp.process import GaussianProcess
from manyarms.models.level import Level

_STRATA = 24


class _Fit(NamedTuple):
    regression: Regression
    level: Level

    def residuals(self) -> list[Residuals]:
        return self.regression.residuals(self.level.shifts)


class Surface:
    """Its options are the distinct `points` of the trials, which lie in about the unit cube."""

    _HAS_REPEATS = True

    def __init__(self, trials: Results, setup: Setup, points: Floats, unordered: Flags) -> None:
        """`points` has a row for each trial."""
        self._setup, self._unordered = setup, unordered
        self.points, self.options = distinct(points)
        self.screening = screening = Screening(
            trials.replace(actions=self.options).worked(),
            setup,
            has_repeats=self._HAS_REPEATS,
            are_points=True,
        )
        self.reliability = reliability_of(self.options, trials.failed, len(self.points))
        (self.regression, self._level), self.start = since_last_change(
            screening.results, screening.window_start, self._fitted
        )
        self.results = screening.results.since(self.start)
        self.tried, places = renumbered(self.results.actions)
        """The options that the regression knows."""
        self._is_penalty = self.regression.is_penalised[places]
        works = ~self.reliability.mostly_fails()[self.tried]
        self.candidates = self.tried[works] if works.any() else self.tried
        """The options that may be recommended."""

    def _fitted(self, results: Results) -> _Fit:
        tried, places = renumbered(results.actions)
        support, exact = self.screening.support, self.screening.is_exact
        model = Regression(
            results.replace(actions=places), self.points[tried], self._unordered, support, exact
        )
        by_site = results.replace(actions=model.site_of, values=model.values)
        return _Fit(model, Level(by_site, model.mode, 0 * model.noise if exact else model.noise))

    def notes(self) -> list[str]:
        screening = self.screening
        return [
            *notes.on_penalties(0 if screening.names_best_trial else int(self._is_penalty.sum())),
            *notes.on_change(len(screening.results), self.start, screening.window_start),
            *notes.on_drift(self._level, self._setup.sign),
        ]

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        return self.regression.predict(points)

    def predict_quickly(self, points: Floats) -> tuple[Floats, Floats]:
        """For a search."""
        return self.regression.mode.predict(points)

    def search_merits(self, points: Floats) -> Floats:
        """Only where the results pin the mean down, since a model's far guesses can be wild."""
        means, variances = self.predict_quickly(points)
        return np.where(
            self.regression.known_as_if_tried(variances), merits(means, variances), -np.inf
        )

    def _level_weights(self, points: Floats) -> Floats:
        return self._level.weights_at(points)

    def estimates(self, points: Floats, alpha: float, is_peak: bool = False) -> Estimates:
        """For now. Each interval holds but for `alpha`, both if the level is steady and if not."""
        model, support, (means, variances) = (
            self.regression,
            self.screening.support,
            self.predict(points),
        )
        lags, lag_variances = self._level.lags(self._level_weights(points))
        steady = (
            model.at_peak(points[0], alpha / 2)
            if is_peak
            else model.intervals(means, variances, alpha / 2)
        )
        drifting = model.intervals(means + lags, variances + lag_variances, alpha / 2)
        shifts = lags if self._level.matters else 0.0
        lows = np.minimum(steady[0] + shifts, drifting[0])
        highs = np.maximum(steady[1] + shifts, drifting[1])
        return Estimates(*map(support.clip, (means + shifts, lows, highs)))

    def penalty_near(self, point: Floats) -> float:
        """What penalties take off the mean at this point, unless they keep to other regions."""
        if not self._is_penalty.any():
            return 0.0
        distances = ((self.points[self.results.actions, : len(point)] - point) ** 2).sum(axis=1)
        if (
            self._is_penalty[distances <= np.quantile(distances, 0.25)].mean()
            < self._is_penalty.mean() / 2
        ):
            return 0.0
        return float((self.regression.values - self.results.values).mean())


class ContextSurface(Surface):
    """A function of an action and a context, seen as one of the action, averaged over contexts."""

    _HAS_REPEATS = False
    _contexts: Floats
    _shares: Floats
    _drawn: int

    def over(self, contexts: Floats) -> Self:
        view, (points, places) = copy.copy(self), distinct(contexts)
        counts = np.bincount(places)
        strata = sites_of(points, counts, self._unordered[-points.shape[1] :], _STRATA)
        view._contexts, view._drawn = strata.points, len(contexts)
        view._shares = np.bincount(strata.places, counts) / len(contexts)
        return view

    def paired(self, points: Floats) -> Floats:
        contexts = np.tile(self._contexts, (len(points), 1))
        return np.hstack([points.repeat(len(self._contexts), axis=0), contexts])

    def averaged(self, values: Floats) -> Floats:
        """Of rows that stand as those of `paired` do."""
        by_context = values.reshape(-1, len(self._shares), *values.shape[1:])
        return np.tensordot(self._shares, by_context, (0, 1))

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        def by(process: GaussianProcess) -> tuple[Floats, Floats]:
            found, shares = np.empty((2, len(points))), self._shares
            for place, point in enumerate(points):
                means, covariance = process.joint(self.paired(point[None]))
                mean = shares @ means
                # The contexts are themselves a sample.
                sampling = shares @ (means - mean) ** 2 / self._drawn
                found[:, place] = mean, max(float(shares @ covariance @ shares), 1e-300) + sampling
            return found[0], found[1]

        return self.regression.mixed(by)

    def predict_quickly(self, points: Floats) -> tuple[Floats, Floats]:
        """The variance is the most that it could be."""
        means, variances = super().predict_quickly(self.paired(points))
        return self.averaged(means), self.averaged(np.sqrt(variances)) ** 2

    def search_merits(self, points: Floats) -> Floats:
        """No action was tried in every context, so only its variance can count against one."""
        return merits(*self.predict_quickly(points))

    def _level_weights(self, points: Floats) -> Floats:
        return self.averaged(super()._level_weights(self.paired(points)))
