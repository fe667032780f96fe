"""A utility on points, seen through duels. It shows which is better, but gives none a value."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from manyarms.acquisition.maximize import maximize
from manyarms.analysis import notes
from manyarms.analysis.models.base import Best, PointModel
from manyarms.analysis.verdict import Setup
from manyarms.core.arrays import Flags, Floats
from manyarms.data.pooling import leaves_of
from manyarms.data.results import Results
from manyarms.dueling.parameters import Frame, Parameters, box_of, frame_of
from manyarms.inference.changes import Residuals, centred, since_last_change
from manyarms.inference.intervals import Estimates
from manyarms.models.feasibility import duel_outcomes
from manyarms.models.gp.covariance import SMOOTHNESS
from manyarms.models.gp.preferences import (
    Duels,
    PreferenceProcess,
    fit_preferences,
    pooled,
    preference_hyperprior,
)
from manyarms.models.gp.process import new_optimiser
from manyarms.models.logistic import logistics
from manyarms.spaces.box import MAX_AXES, Box

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_STEPS, _REGIONS, _SCANNED = 15, 6, 2048
_FEW_AN_AXIS = 8
_LOG_ODDS_SMOOTH = -1.0
# The Bayes factor against coin flips that shows a preference: "strong" on Jeffreys's (1961) scale.
_EVIDENT = 10.0


class _Utility:
    def __init__(self, results: Results, unordered: Flags) -> None:
        """The table's actions are pairs of points in the unit cube."""
        self.results, self._unordered = results, unordered
        self._duels = pooled(Duels(results.actions, results.weights, results.values), unordered)
        self._optimiser = new_optimiser(preference_hyperprior(unordered))
        self.process = fit_preferences(self._duels, unordered, self._optimiser, _STEPS)

    @functools.cached_property
    def rough(self) -> PreferenceProcess:
        """Duels seldom show a kink, so the bands also hold for this rougher kind of utility."""
        hyperparameters = self._optimiser.hyperparameters.copy()
        hyperparameters[SMOOTHNESS] = _LOG_ODDS_SMOOTH
        return PreferenceProcess(self._duels, self._unordered, hyperparameters)

    def residuals(self) -> list[Residuals]:
        """Each duel counts for the regions of both its points."""
        results, rows = self.results, slice(None, None, 1 + len(self.results) // _SCANNED)
        points = results.actions[rows].reshape(-1, len(self._unordered))
        errors = results.values[rows] - logistics(-np.diff(self.process.predict(points))[::2])
        regions = leaves_of(points, np.ones(len(points)), self._unordered, _REGIONS)
        signed, noise = np.outer(errors, [1, -1]).ravel(), np.full(len(points), 0.25)
        return [centred(results.batches[rows].repeat(2), signed, noise, regions, regions)]


def _differences(process: PreferenceProcess, points: Floats, alpha: float) -> Estimates:
    """Of each later point over the first, in log-odds."""
    from scipy.special import ndtri

    means, covariance = process.joint(points)
    variances = covariance.diagonal()[1:] + covariance[0, 0] - 2 * covariance[0, 1:]
    differences, margins = means[1:] - means[0], -ndtri(alpha / 2) * np.sqrt(variances.clip(0))
    return Estimates(differences, differences - margins, differences + margins)


class PreferenceModel(PointModel):
    has_values = False
    heading = "Chance of being preferred"
    measure = ""

    def __init__(self, trials: Results, setup: Setup) -> None:
        super().__init__(trials, setup)
        self._results, self._box = trials.worked().by_time(), self.box_of(self.space)
        if self._box:
            self._frame: Frame = frame_of(self.space)
            units, unordered = self._units(self._results), self._frame.domain.unordered
            self._utility, self._start = since_last_change(
                self._results.replace(actions=units), 0, lambda part: _Utility(part, unordered)
            )
            self.tried = units[self._start :].reshape(-1, len(unordered))

    def _units(self, trials: Results) -> Floats:
        units: Floats = (trials.actions - self._frame.low) / self._frame.span
        return units

    @staticmethod
    def box_of(space: Any) -> Box | None:
        return box_of(space) if space.dimension <= MAX_AXES else None

    def notes(self) -> list[str]:
        found, count = [], len(self._results)
        if count < (wanted := _FEW_AN_AXIS * self.space.dimension):
            found.append(f"This is little more than a guess before about {wanted} duels.")
        if not self._box:
            return found
        coin_flips = (count - self._start) * math.log(0.5)
        if self._utility.process.log_evidence - coin_flips < math.log(_EVIDENT):
            found.append("The answers show no preference yet: coin flips could have given them.")
        return found + notes.on_change(count, self._start)

    @functools.cached_property
    def best(self) -> Best:
        if not self._box:
            winner = self._results.actions[-1, 0 if self._results.values[-1] >= 0.5 else 1]
            return Best(winner, winner.tolist())
        point = self._peak()
        setting = self._box.name(point)
        return Best(
            point, setting if isinstance(self.space, Parameters) else list(setting.values())
        )

    def _peak(self) -> Floats:
        domain, process, failed = self._frame.domain, self._utility.process, self.trials.failed
        if failed.any():
            # Where trials have failed, only a trial shows that a point works.
            outcomes = duel_outcomes(
                self._units(self.trials),
                domain.unordered,
                (~failed).astype(float),
                failed.astype(float),
            )
            fails = ~outcomes.feasibility().allows(self.tried)
            best: Floats = self.tried[np.lexsort((-process.predict(self.tried), fails))[0]]
            return best
        found = maximize(process.predict, domain, np.random.default_rng(0), process.points)
        peak: Floats = found.points[0]
        return peak

    def estimate_at_best(self, alpha: float) -> Estimates:
        return Estimates(*np.array([[np.nan], [-np.inf], [np.inf]]))

    def estimates(self, points: Floats, alpha: float) -> Estimates:
        """The chance of being preferred to the best point."""
        points = np.vstack([self.best.point, points])
        smooth = _differences(self._utility.process, points, alpha)
        rough = _differences(self._utility.rough, points, alpha)
        band = np.minimum(smooth.lows, rough.lows), np.maximum(smooth.highs, rough.highs)
        return Estimates(*map(logistics, (smooth.means, *band)))

    def holds(self, points: Floats) -> Flags:
        return self._frame.domain.contains(points)

    def importances(self, slices: list[Floats]) -> Floats:
        variances = np.array([self._utility.process.predict(each).var() for each in slices]) + 1e-12
        shares: Floats = variances / variances.sum()
        return shares

    def figure(self, standings: "pd.DataFrame", scales: dict[str, str]) -> "Figure":
        from manyarms.report.curves import preferences_figure

        assert self._box
        return preferences_figure(standings, scales, self._box.name(self.best.point))
