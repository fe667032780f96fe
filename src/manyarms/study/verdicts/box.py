"""The best point of a box."""

import functools
import math
from typing import TYPE_CHECKING

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.inference.surfaces.optimum import importances, local_optima, merits, on_levels
from manyarms.spaces.axes import LOGARITHMIC
from manyarms.spaces.box import Box
from manyarms.study.replica import Replica
from manyarms.study.verdicts.base import (
    Evidence,
    Modeller,
    Question,
    Verdict,
    no_standings,
    standings_frame,
)
from manyarms.study.verdicts.points import PointFit
from manyarms.study.verdicts.record import TOO_FEW

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_ALONG = 33
_SCREENED, _SHORTLIST, _DRAWN = 2048, 16, 2000
# Within this share of each axis, a point is as good as tried.
_NEAR = 0.002


class BoxFit(PointFit):
    def __init__(self, box: Box, evidence: Evidence) -> None:
        super().__init__(evidence, box)
        self._levels = box.levels

    @functools.cached_property
    def choice(self) -> tuple[Floats, int | None]:
        """The best point, and its place among those tried if it is one."""
        if self.record.may_be_exact:
            return self.points[self.best_trial], self.best_trial
        tried = self.candidates[:: 1 + len(self.candidates) // _SCREENED]
        tried = tried[np.argsort(-merits(*self.model.mode.predict(self.points[tried])))]
        points = self.points[tried[:_SHORTLIST]]
        # Where trials have failed, only a trial shows that a point works.
        if not len(self.record.evidence.failures):
            guesses = local_optima(self.model, points, self._levels)
            is_new = (np.abs(guesses[:, None] - points).max(axis=2) > _NEAR).all(axis=1)
            points = np.vstack([points, guesses[is_new]])
        best = points[merits(*self.model.predict(points)).argmax()]
        same = np.flatnonzero((self.points == best).all(axis=1))
        return best, int(same[0]) if len(same) else None

    def along(self, points: Floats, column: int) -> tuple[Integers, Floats, Floats, Floats]:
        """For points in order along one axis: the results nearest each on it, and the curve."""
        edges = (points[1:, column] + points[:-1, column]) / 2
        nearest = np.searchsorted(edges, self.points[self.tried, column])[self.model.sample.places]
        results = np.bincount(nearest, minlength=len(points))
        return results, *self.intervals(points, *self.model.predict(points), 0.025)


class BestParameters(Modeller[BoxFit]):
    def fit(self, evidence: Evidence) -> BoxFit:
        return BoxFit(self.space, evidence)

    def _trial(self, fit: BoxFit, place: int) -> dict[str, object]:
        """In the very numbers that were tried, which the unit cube may have rounded."""
        row = fit.record.order[(fit.record.places == place).argmax()]
        return dict(fit.record.evidence.names[row])

    def _value_text(self, name: str, value: object) -> str:
        """To about a thousandth of its axis."""
        axis = self.space.axes[name]
        if not isinstance(value, float) or self.space.unordered[list(self.space.axes).index(name)]:
            return str(value)
        span = abs(value) if axis.scale == LOGARITHMIC else axis.high - axis.low
        return f"{round(value, 3 - math.floor(math.log10(span))) if span else value:.12g}"

    def label(self, action: dict[str, object]) -> str:
        return " ".join(f"{name}={self._value_text(name, each)}" for name, each in action.items())

    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        fit = self.fitted(evidence)
        record, (point, place) = fit.record, fit.choice
        trial = self._trial(fit, fit.best_trial)
        value = evidence.sign * float(record.trials.means[fit.best_trial])
        action = self.codec.name(point) if place is None else self._trial(fit, place)
        notes = fit.notes
        if record.is_exact:
            estimate = low = high = value
        else:
            estimate, low, high = fit.estimate(point, question.confidence, is_peak=True)
        if place is None:
            notes.insert(0, record.untried_note("point", self.label(trial), value))
        if not math.isfinite(high - low):
            notes.append(TOO_FEW)
        return Verdict(
            action,
            estimate,
            (low, high),
            question.confidence,
            len(evidence.values),
            notes=notes,
            label=self.label(action),
            best_trial={"action": trial, "value": value, "label": self.label(trial)},
        )

    def slices(self, point: Floats) -> list[Floats]:
        """For each axis, points along it through this one."""
        slices = []
        for column, levels in enumerate(self.space.levels.tolist()):
            count = int(levels) if self.space.unordered[column] else _ALONG
            along = on_levels(np.linspace(0, 1, count), np.array(levels))
            along = (
                along
                if levels
                else np.append(along[abs(along - point[column]) > 1e-9], point[column])
            )
            points = np.tile(point, (len(along := np.unique(along)), 1))
            points[:, column] = along
            slices.append(points)
        return slices

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        """The fitted mean along each axis, with the others at their best."""
        return self._table(self.fitted(evidence) if len(evidence.values) else None)

    def _table(self, fit: BoxFit | None) -> "pd.DataFrame":
        import pandas as pd

        box, tables = self.space, []
        slices = self.slices(fit.choice[0] if fit else np.full(box.dimension, 0.5))
        shares = importances(fit.model, box.levels) if fit else np.full(box.dimension, np.nan)
        for column, (axis, points) in enumerate(zip(box.axes, slices, strict=True)):
            values = [self.codec.name(point)[axis] for point in points]
            names = [f"{axis} = {self._value_text(axis, value)}" for value in values]
            table = (
                standings_frame(names, *fit.along(points, column)) if fit else no_standings(names)
            )
            table["axis"], table["value"] = axis, pd.Series(values, dtype=object)
            tables.append(table.assign(importance=shares[column]))
        return pd.concat(tables, ignore_index=True)

    def figure(self, evidence: Evidence) -> "Figure":
        from manyarms.report.curves import Trials, curves_figure

        table = self.standings(evidence)
        if not len(evidence.values):
            return super().figure(evidence)
        fit = self.fitted(evidence)
        record, step = fit.record, 1 + len(evidence.values) // _DRAWN
        rows = record.order[fit.start :: step]
        trials = Trials(
            points=evidence.names[rows].tolist(),
            values=evidence.sign * record.values[fit.start :: step],
            best=self.codec.name(fit.choice[0]),
            history=evidence.sign * record.values,
            sign=evidence.sign,
        )
        return curves_figure(table, self.scales(), trials)

    def scales(self) -> dict[str, str]:
        return {
            name: "category" if unordered else "log" if axis.scale == LOGARITHMIC else "linear"
            for (name, axis), unordered in zip(
                self.space.axes.items(), self.space.unordered, strict=True
            )
        }
