"""The figure of a study on a box: the fitted curve along each axis, and the progress so far."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from manyarms.core.arrays import Floats
from manyarms.report.figures import COLOURS, PLAIN_TEXT, NotebookFigure, label_text

_PANELS, _DOTS = 8, 2000


class Dots(NamedTuple):
    """One for each result or total, oldest first."""

    points: Any  # a dict for each
    values: Floats
    weights: Floats  # how much each counts in the fit
    counts: Floats  # of the results in each

    def sample(self) -> slice:
        return slice(None, None, 1 + len(self.values) // _DOTS)


_NO_DOTS = Dots([], *np.empty((3, 0)))


class Trials(NamedTuple):
    fitted: Dots
    best: dict[str, Any]
    history: Dots
    sign: float


def _dots(axes: Axes, places: Any, dots: Dots) -> None:
    """At the places of the sample. A total's dot grows with its weight."""
    if len(values := dots.values[dots.sample()]):
        sizes = 9 * np.sqrt(dots.weights[dots.sample()] / np.median(dots.weights)).clip(0.2, 8)
        alpha = min(0.7, 8 / math.sqrt(len(values)))
        axes.scatter(places, values, s=sizes, color="0.4", alpha=alpha, linewidths=0)


def _curve(axes: Axes, rows: pd.DataFrame, scale: str, trials: Trials) -> None:
    name, values = rows["axis"].iloc[0], rows["value"].tolist()
    dots, best = trials.fitted, trials.best[name]
    tried = [point[name] for point in dots.points[dots.sample()]]
    estimate, low, high = (rows[each].to_numpy() for each in ("estimate", "low", "high"))
    is_bounded = np.isfinite(high - low).all()
    if scale == "category":
        places, best = np.arange(len(values)), values.index(best)
        jitter = np.random.default_rng(0).uniform(-0.15, 0.15, len(tried))
        _dots(axes, jitter + [values.index(each) for each in tried], dots)
        axes.scatter(places, estimate, color=COLOURS[0], zorder=3)
        if is_bounded:
            axes.vlines(places, low, high, color=COLOURS[0])
        labels = [label_text(each, 14) for each in values]
        axes.set_xticks(places, labels, rotation=45 * (len(values) > 4), **PLAIN_TEXT)
    else:
        axes.set_xscale(scale)
        _dots(axes, tried, dots)
        axes.plot(values, estimate, color=COLOURS[0])
        if is_bounded:
            axes.fill_between(values, low, high, color=COLOURS[0], alpha=0.2, linewidth=0)
    axes.axvline(best, color=COLOURS[1], linestyle="--", linewidth=1)
    share = f" ({rows['importance'].iloc[0]:.0%})" if len(trials.best) > 1 else ""
    axes.set_xlabel(label_text(name, 30) + share, **PLAIN_TEXT)


def _progress(axes: Axes, trials: Trials) -> None:
    history, drawn = trials.history, trials.history.sample()
    numbers = np.cumsum(history.counts)[drawn]
    best = trials.sign * np.maximum.accumulate(trials.sign * history.values)
    terms = pd.DataFrame({"sum": history.weights * history.values, "weight": history.weights})
    recent = terms.rolling(max(5, len(terms) // 10), min_periods=1).sum()
    means = (recent["sum"] / recent["weight"]).to_numpy()
    _dots(axes, numbers, history)
    axes.step(numbers, best[drawn], where="post", color=COLOURS[2], label="best so far")
    axes.plot(numbers, means[drawn], color=COLOURS[3], label="recent mean")
    axes.set_xlabel("Results so far")
    axes.legend(frameon=False, fontsize="small")


def _panels(
    table: pd.DataFrame, scales: dict[str, str], trials: Trials, title: str, measure: str
) -> Figure:
    shares = table.groupby("axis", sort=False)["importance"].first()
    names: list[Any] = list(shares.sort_values(ascending=False, kind="stable").index[:_PANELS])
    names += [None] * bool(len(trials.history.values))
    columns = {1: 1, 2: 2, 4: 2}.get(len(names), 3)
    rows = math.ceil(len(names) / columns)
    figure = NotebookFigure(figsize=(7.6, 0.7 + 2.6 * rows), dpi=130, layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False)
    for axes, name in zip(panels.flat, names, strict=False):
        axes.spines[["top", "right"]].set_visible(False)
        if name is None:
            _progress(axes, trials)
        else:
            _curve(axes, table[table["axis"] == name], scales[name], trials)
    for axes in panels.flat[len(names) :]:
        axes.set_visible(False)
    figure.supylabel(measure, fontsize="medium")
    if len(shares) > 1:
        title += "\nThe other axes are held there. In brackets: how much each matters"
    if len(shares) > _PANELS:
        title += f" (the first {_PANELS} of {len(shares)})"
    figure.suptitle(title, fontsize="medium")
    return figure


def curves_figure(table: pd.DataFrame, scales: dict[str, str], trials: Trials) -> Figure:
    """From the columns axis, value, estimate, low, high and importance.

    An axis's scale is `linear`, `log` or `category`.
    """
    title = "The fitted mean with its 95% band, over the results. Dashed: the recommended point"
    return _panels(table, scales, trials, title, "Feedback")


def preferences_figure(table: pd.DataFrame, scales: dict[str, str], best: dict[str, Any]) -> Figure:
    """The same for duels, which have no values to draw."""
    title = "The chance of beating the recommended setting (dashed), with the model's band"
    return _panels(table, scales, Trials(_NO_DOTS, best, _NO_DOTS, 1.0), title, "Chance")
