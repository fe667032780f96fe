"""Which point is best?"""

import functools
import math
from typing import TYPE_CHECKING

import numpy as np

from manyarms.analysis import notes
from manyarms.analysis.base import Analysis, no_standings, standings_frame
from manyarms.analysis.models.base import PointModel
from manyarms.analysis.verdict import Question, Verdict
from manyarms.core.arrays import Floats
from manyarms.inference.surfaces.optimum import on_levels
from manyarms.spaces.axes import LOGARITHMIC
from manyarms.spaces.box import Box

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_ALONG = 33


def _slices(box: Box, point: Floats) -> list[Floats]:
    """For each axis, points along it through this one."""
    slices = []
    for column, levels in enumerate(box.levels.tolist()):
        count = int(levels) if box.unordered[column] else _ALONG
        along = on_levels(np.linspace(0, 1, count), np.array(levels))
        if not levels:
            along = np.append(along[abs(along - point[column]) > 1e-9], point[column])
        points = np.tile(point, (len(along := np.unique(along)), 1))
        points[:, column] = along
        slices.append(points)
    return slices


def _along_axes(
    box: Box, slices: list[Floats], tables: "list[pd.DataFrame]", shares: Floats
) -> "pd.DataFrame":
    import pandas as pd

    for axis, points, table, share in zip(box.axes, slices, tables, shares, strict=True):
        values = [box.name(point)[axis] for point in points]
        table["name"] = [f"{axis} = {box.value_text(axis, value)}" for value in values]
        table["axis"], table["value"] = axis, pd.Series(values, dtype=object)
        table["importance"] = share
    return pd.concat(tables, ignore_index=True)


class BestPoint(Analysis[PointModel]):
    """A continuum always has a rival that is nearly as good, so this is never decided."""

    @functools.cached_property
    def _box(self) -> Box | None:
        return self._kind.box_of(self.space)

    def verdict(self, question: Question) -> Verdict:
        model, box = self.model_for(question), self._box
        best, found = model.best, self.setup.as_told(model.estimate_at_best(question.alpha))
        estimate, low, high = (float(each[0]) for each in found)
        said = model.notes() + notes.on_failures(self.trials)
        if model.has_values and not math.isfinite(high - low):
            said.append(notes.TOO_FEW)
        return Verdict(
            best.action,
            estimate,
            (low, high),
            question.confidence,
            self.result_count,
            model.measure,
            notes=said,
            label=box.label(box.name(best.point)) if box else "",
            best_trial=model.best_trial(),
        )

    def _standings(self, model: PointModel) -> "pd.DataFrame":
        """The fitted curve along each axis, with the others at their best."""
        if not self._box:
            return no_standings([])
        slices, tables = (
            [each[model.holds(each)] for each in _slices(self._box, model.best.point)],
            [],
        )
        for column, points in enumerate(slices):
            edges = (points[1:, column] + points[:-1, column]) / 2
            counts = np.bincount(
                np.searchsorted(edges, model.tried[:, column]), minlength=len(points)
            )
            found = self.setup.as_told(model.estimates(points, 0.05))
            tables.append(standings_frame(range(len(points)), counts, *found))
        return _along_axes(self._box, slices, tables, model.importances(slices))

    def _blank_standings(self) -> "pd.DataFrame":
        if not (box := self._box) or not self._kind.has_values:
            return no_standings([])
        slices = _slices(box, np.full(box.dimension, 0.5))
        tables = [no_standings(range(len(points))) for points in slices]
        return _along_axes(box, slices, tables, np.full(box.dimension, np.nan))

    def figure(self) -> "Figure":
        if not (self._box and self.result_count):
            return super().figure()
        scales = {
            name: "category" if unordered else "log" if axis.scale == LOGARITHMIC else "linear"
            for (name, axis), unordered in zip(
                self._box.axes.items(), self._box.unordered, strict=True
            )
        }
        return self.model.figure(self.standings(), scales)
