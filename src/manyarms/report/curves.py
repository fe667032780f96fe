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


class Trials(NamedTuple):
    points: list[dict[str, Any]]
    values: Floats
    best: dict[str, Any]
    history: Floats  # every result, oldest first
    sign: float


def _dots(axes: Axes, places: Any, values: Floats) -> None:
    alpha = min(0.7, 8 / math.sqrt(len(values) or 1))
    axes.scatter(places, values, s=9, color="0.4", alpha=alpha, linewidths=0)


def _curve(axes: Axes, rows: pd.DataFrame, scale: str, trials: Trials) -> None:
    name, values = rows["axis"].iloc[0], rows["value"].tolist()
    tried, best = [point[name] for point in trials.points], trials.best[name]
    estimate, low, high = (rows[each].to_numpy() for each in ("estimate", "low", "high"))
    is_bounded = np.isfinite(high - low).all()
    if scale == "category":
        places, best = np.arange(len(values)), values.index(best)
        jitter = np.random.default_rng(0).uniform(-0.15, 0.15, len(tried))
        _dots(axes, jitter + [values.index(each) for each in tried], trials.values)
        axes.scatter(places, estimate, color=COLOURS[0], zorder=3)
        if is_bounded:
            axes.vlines(places, low, high, color=COLOURS[0])
        labels = [label_text(each, 14) for each in values]
        axes.set_xticks(places, labels, rotation=45 * (len(values) > 4), **PLAIN_TEXT)
    else:
        axes.set_xscale(scale)
        _dots(axes, tried, trials.values)
        axes.plot(values, estimate, color=COLOURS[0])
        if is_bounded:
            axes.fill_between(values, low, high, color=COLOURS[0], alpha=0.2, linewidth=0)
    axes.axvline(best, color=COLOURS[1], linestyle="--", linewidth=1)
    share = f" ({rows['importance'].iloc[0]:.0%})" if len(trials.best) > 1 else ""
    axes.set_xlabel(label_text(name, 30) + share, **PLAIN_TEXT)


def _progress(axes: Axes, trials: Trials) -> None:
    history = trials.history
    numbers, step = np.arange(1, len(history) + 1), 1 + len(history) // _DOTS
    best = trials.sign * np.maximum.accumulate(trials.sign * history)
    recent = pd.Series(history).rolling(max(5, len(history) // 10), min_periods=1).mean()
    _dots(axes, numbers[::step], history[::step])
    axes.step(numbers[::step], best[::step], where="post", color=COLOURS[2], label="best so far")
    axes.plot(numbers[::step], recent[::step], color=COLOURS[3], label="recent mean")
    axes.set_xlabel("Results so far")
    axes.legend(frameon=False, fontsize="small")


def _panels(
    table: pd.DataFrame, scales: dict[str, str], trials: Trials, title: str, measure: str
) -> Figure:
    shares = table.groupby("axis", sort=False)["importance"].first()
    names: list[Any] = list(shares.sort_values(ascending=False, kind="stable").index[:_PANELS])
    names += [None] * bool(len(trials.history))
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
    return _panels(table, scales, Trials([], np.empty(0), best, np.empty(0), 1.0), title, "Chance")
