"""The preferred setting, from duels between points."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from manyarms.acquisition.candidates import Candidates
from manyarms.core.arrays import Floats
from manyarms.dueling.parameters import Parameters, box_of, domain_of
from manyarms.models.gp.covariance import SMOOTHNESS
from manyarms.models.gp.preferences import (
    Duels,
    PreferenceProcess,
    fit_preferences,
    pooled,
    preference_hyperprior,
)
from manyarms.models.gp.process import new_ascent
from manyarms.models.logistic import logistics
from manyarms.spaces.box import MAX_AXES
from manyarms.study.codecs import Codec, codec_of
from manyarms.study.replica import Replica
from manyarms.study.verdicts.base import (
    Evidence,
    Modeller,
    Question,
    Verdict,
    no_standings,
    standings_frame,
)
from manyarms.study.verdicts.box import BestParameters

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_WIDTH, _STEPS = 1.96, 15
_FEW_AN_AXIS = 8
_LOG_ODDS_SMOOTH = -1.0


class PreferenceFit(NamedTuple):
    process: PreferenceProcess
    rough: PreferenceProcess
    """Duels seldom show a kink, so the bands also hold if the utility is of this rougher kind."""
    best: Floats


def _leads(process: PreferenceProcess, path: Floats) -> tuple[Floats, Floats, Floats]:
    """Of each later point over the first, in log-odds, with both ends of its interval."""
    means, covariance = process.joint(path)
    variances = covariance.diagonal()[1:] + covariance[0, 0] - 2 * covariance[0, 1:]
    leads, margins = means[1:] - means[0], _WIDTH * np.sqrt(variances.clip(0))
    return leads, leads - margins, leads + margins


class PreferredPoint(Modeller[PreferenceFit]):
    """Duels show which setting is better, but give none a value, so there is no estimate."""

    measure = "Chance of being preferred"

    def __init__(self, codec: Codec) -> None:
        super().__init__(codec)
        self._is_modelled = self.space.dimension <= MAX_AXES
        if self._is_modelled:
            self._box, self._domain = box_of(self.space), domain_of(self.space)
            self._axes = BestParameters(codec_of(self._box))

    def fit(self, evidence: Evidence) -> PreferenceFit:
        domain, scores = self._domain, evidence.values
        units = (evidence.actions - domain.low) / domain.span
        duels = pooled(Duels(units, np.ones(len(scores)), scores), domain.unordered)
        ascent = new_ascent(preference_hyperprior(domain.unordered))
        process = fit_preferences(duels, domain.unordered, ascent, _STEPS)
        ascent.hyperparameters[SMOOTHNESS] = _LOG_ODDS_SMOOTH
        rough = PreferenceProcess(duels, domain.unordered, ascent.hyperparameters)
        draws = Candidates(domain.levels, domain.unordered, np.random.default_rng(0))

        def utility(points: Floats) -> Floats:
            return process.predict(domain.within(points))

        points = draws.snapped(np.vstack([process.points, draws.uniform()]))
        for finest in (0.03, 0.003):
            points = draws.climbed(points, utility(points), utility, finest)
        return PreferenceFit(process, rough, domain.within(points[0]))

    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        results, label = len(evidence.values), ""
        action: Any = evidence.actions[-1, 0 if evidence.values[-1] >= 0.5 else 1].tolist()
        if self._is_modelled:
            setting = self._box.name(self.fitted(evidence).best)
            label = self._axes.label(setting)
            action = setting if isinstance(self.space, Parameters) else list(setting.values())
        notes = []
        if results < (wanted := _FEW_AN_AXIS * self.space.dimension):
            notes.append(f"This is little more than a guess before about {wanted} duels.")
        unbounded = -math.inf, math.inf
        return Verdict(
            action, math.nan, unbounded, question.confidence, results, "", notes=notes, label=label
        )

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        """Along each axis, the chance of being preferred to the recommended setting."""
        import pandas as pd

        if not (self._is_modelled and len(evidence.values)):
            return no_standings([])
        (process, rough, best), domain, tables = self.fitted(evidence), self._domain, []
        tried = ((evidence.actions - domain.low) / domain.span).reshape(-1, len(best))
        for column, (axis, points) in enumerate(
            zip(self._box.axes, self._axes.slices(best), strict=True)
        ):
            points = points[np.isclose(domain.within(points), points).all(axis=1)]
            leads, lows, highs = _leads(process, path := np.vstack([best, points]))
            _, rough_lows, rough_highs = _leads(rough, path)
            band = np.minimum(lows, rough_lows), np.maximum(highs, rough_highs)
            edges = (points[1:, column] + points[:-1, column]) / 2
            shown = np.bincount(np.searchsorted(edges, tried[:, column]), minlength=len(points))
            values = [self._box.name(point)[axis] for point in points]
            names = [self._axes.label({axis: value}).replace("=", " = ", 1) for value in values]
            table = standings_frame(names, shown, *map(logistics, (leads, *band)))
            table["axis"], table["value"] = axis, pd.Series(values, dtype=object)
            tables.append(table.assign(importance=leads.var() + 1e-12))
        total = sum(table["importance"][0] for table in tables)
        whole = pd.concat(tables, ignore_index=True)
        return whole.assign(importance=whole["importance"] / total)

    def figure(self, evidence: Evidence) -> "Figure":
        from manyarms.report.curves import preferences_figure

        if not len(table := self.standings(evidence)):
            return super().figure(evidence)
        best = self._box.name(self.fitted(evidence).best)
        return preferences_figure(table, self._axes.scales(), best)
