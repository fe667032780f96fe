"""Which point is best?"""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from manyarms.analysis import notes
from manyarms.analysis.base import Analysis, no_standings, standings_frame
from manyarms.analysis.models.base import PointModel
from manyarms.analysis.verdict import Question, Ranges, Verdict
from manyarms.core.arrays import Floats
from manyarms.inference.intervals import Estimates
from manyarms.spaces.axes import LOGARITHMIC
from manyarms.spaces.box import Box
from manyarms.spaces.domain import level_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_ALONG = 33
# As shares of an axis: how far from its end a point is on the edge, and how far it is near it.
_EDGE, _NEAR_EDGE = 0.01, 0.1
# An axis is idle if all of it is near-best, and it has this share of another's effect.
_IDLE = 0.05
_CHOICES_SAID = 6


def _slices(box: Box, point: Floats) -> list[Floats]:
    """For each axis, points along it through this one."""
    slices = []
    for column, levels in enumerate(box.levels.tolist()):
        count = int(levels) if box.unordered[column] else _ALONG
        along = np.linspace(0, 1, count)
        if not levels:
            along = np.append(along[abs(along - point[column]) > 1e-9], point[column])
        points = np.tile(point, (len(along), 1))
        points[:, column] = along
        points = box.domain.project(points)
        points = points[np.unique(points[:, column], return_index=True)[1]]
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


def _ranges(box: Box, points: Floats, best: dict[str, Any]) -> Ranges:
    """`best` is in the very numbers that were tried, which the unit cube may have rounded."""
    lows, highs = box.name(points.min(axis=0)), box.name(points.max(axis=0))
    found: Ranges = {}
    for column, (name, axis) in enumerate(box.axes.items()):
        if box.unordered[column]:
            levels = np.unique(level_of(points[:, column], box.levels[column]))
            found[name] = [axis.value(each) for each in levels]
        else:
            found[name] = min(lows[name], best[name]), max(highs[name], best[name])
    return found


def _on_ranges(box: Box, ranges: Ranges) -> str:
    def text(name: str, values: tuple[float, float] | list[Any]) -> str:
        words = list(dict.fromkeys(box.value_text(name, each) for each in values))
        if isinstance(values, tuple):
            return " to ".join(words)
        hidden = [f"{len(words) - _CHOICES_SAID:,} more"] if len(words) > _CHOICES_SAID else []
        return " or ".join(words[:_CHOICES_SAID] + hidden)

    spans = ", ".join(f"{name} {text(name, values)}" for name, values in ranges.items())
    return f"Near-best values, among which the optimum may lie: {spans}."


def _on_edges(box: Box, model: PointModel, near_best: Floats) -> list[str]:
    """An end counts if the best point is there, or is near it and the mean still rises."""
    best, axes = model.best.point, np.arange(box.dimension)
    # Of each axis, the points at its low and its high end: (2, D, D).
    ends = np.where(np.eye(box.dimension, dtype=bool), np.arange(2.0)[:, None, None], best)
    ends = box.domain.project(ends)
    limits = ends[:, axes, axes]
    means = model.means(np.vstack([best, *ends]))
    gains = (means[1:] - means[0]).reshape(2, -1)
    may_be = np.abs([near_best.min(axis=0), near_best.max(axis=0)] - limits) <= _EDGE
    gaps = np.abs(limits - best)
    is_there = (gaps <= _EDGE) | ((gaps <= _NEAR_EDGE) & may_be & (gains > 0))
    is_idle = may_be.all(axis=0) & (np.abs(gains).max(axis=0) <= _IDLE * np.abs(gains).max())
    # With one or two values, every point is at an end.
    has_inside = ~box.unordered & ~np.isin(box.levels, (1, 2))
    edges = []
    for column, side in np.argwhere((is_there & ~is_idle & has_inside).T).tolist():
        name = list(box.axes)[column]
        value = box.value_text(name, box.name(ends[side, column])[name])
        edges.append(f"{name} {('below', 'above')[side]} {value}")
    text = f"The best point is on or near an edge, so a better one may have {' or '.join(edges)}."
    return [text] if edges else []


class BestPoint(Analysis[PointModel]):
    """A continuum always has a rival that is nearly as good, so this is never decided."""

    @functools.cached_property
    def _box(self) -> Box | None:
        return self._kind.box_of(self.space)

    def verdict(self, question: Question) -> Verdict:
        model, box = self.model_for(question), self._box
        best, found = model.best, self._told(model.estimate_at_best(question.alpha), question.alpha)
        estimate, low, high = (float(each[0]) for each in found)
        said = notes.on_open_tickets(self.setup.lateness, self.setup.has_window)
        said += model.notes() + notes.on_failures(self.trials)
        if model.has_values and not math.isfinite(high - low):
            said.append(notes.TOO_FEW)
        ranges: Ranges = {}
        if box and (near_best := model.near_best(question.alpha)) is not None:
            ranges = _ranges(box, near_best, best.action)
            said += [*_on_edges(box, model, near_best), _on_ranges(box, ranges)]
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
            ranges=ranges,
            is_rate=model.has_values and self.is_rate,
        )

    def _told(self, found: Estimates, alpha: float) -> Estimates:
        return self.setup.as_told(self.setup.with_open_tickets(found, self.trials.size, alpha))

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
            nearest = np.searchsorted(edges, model.tried[:, column])
            counts = np.rint(np.bincount(nearest, model.tried_counts, len(points))).astype(np.int64)
            found = self._told(model.estimates(points, 0.05), 0.05)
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
