"""The figure of a study's status."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from manyarms.report.figures import COLOURS, PLAIN_TEXT, label_text, new_figure

_ROWS_DRAWN, _LIFTS_DRAWN, _LIFTS_HEIGHT = 40, 5, 3.0


def _draw_lifts(axes: Axes, looks: pd.DataFrame, names: list[object]) -> None:
    is_percent = looks["lift_percent"].notna().any()
    lift = "lift_percent" if is_percent else "lift"
    lines, labels, ends = [], [], [0.0]
    for name, colour in zip(names, COLOURS, strict=False):
        own = looks[looks["name"] == name]
        lows, highs = own[f"{lift}_low"], own[f"{lift}_high"]
        lines += axes.plot(own["results"], own[lift], color=colour, marker=".")
        axes.fill_between(own["results"], lows, highs, color=colour, alpha=0.15, linewidth=0)
        labels.append(label_text(name, 40))
        # The first looks have bands so wide that they would hide the rest.
        ends += [*own[lift], *lows[len(own) // 4 :], *highs[len(own) // 4 :]]
    finite = np.array(ends)[np.isfinite(ends)]
    room = np.ptp(finite) / 10 or 1.0
    axes.set_ylim(finite.min() - room, finite.max() + room)
    axes.axhline(0, color="grey", linewidth=1)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.locator_params(axis="x", nbins=5)
    if is_percent:
        axes.yaxis.set_major_formatter(PercentFormatter())
    axes.set_xlabel("Results so far. The bands hold at every look, 95 times in 100")
    axes.set_ylabel("Lift over the control")
    for text in axes.legend(lines, labels, frameon=False).get_texts():
        text.set(**PLAIN_TEXT)


def standings_figure(
    table: pd.DataFrame, measure: str, is_rate: bool = False, looks: pd.DataFrame | None = None
) -> Figure:
    """Estimates with their intervals, from the columns name, results, estimate, low and high.

    `looks` has the lifts of the arms other than the control, with the `results` at each look.
    """
    shown = table.head(_ROWS_DRAWN)
    height = 1.3 + 0.24 * len(shown)
    figure, axes = new_figure(height if looks is None else height + _LIFTS_HEIGHT)
    if looks is not None:
        grid = figure.add_gridspec(2, 1, height_ratios=[height - 0.8, _LIFTS_HEIGHT])
        axes.set_subplotspec(grid[0])
        names = table["name"][table["name"].isin(looks["name"])].head(_LIFTS_DRAWN)
        _draw_lifts(figure.add_subplot(grid[1]), looks, names.tolist())
    rows, bounded = np.arange(len(shown)), np.isfinite(shown["high"].to_numpy())
    axes.hlines(rows[bounded], shown["low"][bounded], shown["high"][bounded], color=COLOURS[0])
    faces = [COLOURS[0] if each else "white" for each in bounded]
    axes.scatter(shown["estimate"], rows, c=faces, edgecolors=COLOURS[0], zorder=3)
    pairs = zip(shown["name"], shown["results"], strict=True)
    axes.set_yticks(rows, [f"{label_text(name, 40)} ({n:,})" for name, n in pairs], **PLAIN_TEXT)
    axes.set_ylim(len(shown) - 0.5, -0.5)
    if is_rate:
        axes.xaxis.set_major_formatter(PercentFormatter(1.0))
    axes.set_xlabel(
        f"{measure}, with 95% intervals\nIn brackets: results. Hollow: too few to bound"
    )
    if len(table) > len(shown):
        axes.set_title(f"The first {len(shown)} of {len(table):,}")
    axes.grid(axis="x", alpha=0.25)
    return figure
