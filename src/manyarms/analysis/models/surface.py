"""The present mean as a function of a point, which boxes and vectors share."""

from typing import NamedTuple

import numpy as np

from manyarms.analysis import notes
from manyarms.analysis.screening import Screening
from manyarms.analysis.verdict import Setup
from manyarms.core.arrays import Flags, Floats
from manyarms.data.failures import reliability_of
from manyarms.data.pooling import distinct
from manyarms.data.results import Results
from manyarms.data.tally import renumbered
from manyarms.inference.changes import Residuals, since_last_change
from manyarms.inference.intervals import Estimates
from manyarms.inference.surfaces.posterior import Contexts, Mixture
from manyarms.inference.surfaces.regression import Regression
from manyarms.models.level import Level


class _Fit(NamedTuple):
    regression: Regression
    level: Level

    def residuals(self) -> list[Residuals]:
        return self.regression.residuals(self.level.shifts)


class Surface:
    """Its options are the distinct `points` of the trials, which lie in about the unit cube."""

    def __init__(
        self,
        trials: Results,
        setup: Setup,
        points: Floats,
        unordered: Flags,
        *,
        has_repeats: bool = True,
        is_smooth: bool = False,
    ) -> None:
        """`points` has a row for each trial. The flags are `Screening`'s and `Regression`'s."""
        self._setup, self._unordered, self._is_smooth = setup, unordered, is_smooth
        self.points, self.options = distinct(points)
        self.screening = screening = Screening(
            trials.replace(actions=self.options).worked(),
            setup,
            has_repeats=has_repeats,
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
            results.replace(actions=places),
            self.points[tried],
            self._unordered,
            support,
            exact,
            is_smooth=self._is_smooth,
        )
        by_site = results.replace(actions=model.site_of, values=model.values)
        return _Fit(model, Level(by_site, model.mode, 0 * model.noise if exact else model.noise))

    def notes(self) -> list[str]:
        screening, penalties = self.screening, round(self.results.counts[self._is_penalty].sum())
        return [
            *notes.on_penalties(0 if screening.names_best_trial else penalties),
            *notes.on_change(screening.results, self.start, screening.window_start),
            *notes.on_drift(self._level, self._setup.sign),
        ]

    def estimates(
        self,
        points: Floats,
        steady: Mixture,
        alpha: float,
        contexts: Contexts | None = None,
        below: float = 0.5,
    ) -> Estimates:
        """For now, from the posterior at these points under a steady level.

        Each interval holds `1 - alpha` of the posterior of that mean plus the level's lag, and
        this share of the rest lies `below` it.
        """
        from scipy.special import ndtri

        contexts = contexts or Contexts()
        lags, variances = self._level.lags(
            contexts.averaged(self._level.weights_at(contexts.paired(points)))
        )
        now = steady.plus(lags, variances)
        lows, highs = now.quantiles(alpha * below), now.quantiles(1 - alpha * (1 - below))
        # The rules for few results and for bounds take the normal law that has these quantiles.
        sds = (lows - highs) / 2 / ndtri(alpha / 2)
        lows, highs = self.regression.intervals((lows + highs) / 2, sds**2, alpha / 2)
        means = self.screening.support.clip((now if self._level.matters else steady).moments()[0])
        return Estimates(means, np.minimum(lows, means), np.maximum(highs, means))

    def penalty_near(self, point: Floats) -> float:
        """What penalties take off the mean at this point, unless they keep to other regions."""
        if not self._is_penalty.any():
            return 0.0
        results, weights = self.results, self.results.weights
        distances = ((self.points[results.actions, : len(point)] - point) ** 2).sum(axis=1)
        is_near = distances <= np.quantile(distances, 0.25)
        nearby = np.average(self._is_penalty[is_near], weights=weights[is_near])
        if nearby < np.average(self._is_penalty, weights=weights) / 2:
            return 0.0
        return float(np.average(self.regression.values - results.values, weights=weights))
