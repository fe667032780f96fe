"""The plot of a leaderboard."""

import pandas as pd
from matplotlib.figure import Figure

from manyarms.report.figures import COLOURS, label_text, new_figure


def leaderboard_figure(
    table: pd.DataFrame, comparisons: int, confidence: float, top: int, scale: str
) -> Figure:
    """From `Ranking.table`: a row for each item, with its chance of being best on the right."""
    shown = table.head(top)
    figure, axes = new_figure(height=1.8 + 0.22 * len(shown))
    rows = range(len(shown))
    colours = [COLOURS[(group - 1) % len(COLOURS)] for group in shown["group"]]
    axes.hlines(rows, shown["low"], shown["high"], colors=colours, linewidth=1.5)
    axes.scatter(shown["score"], rows, c=colours, s=18, zorder=3)
    axes.set_yticks(rows, [label_text(name, 40) for name in shown["name"]], parse_math=False)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    chances = axes.secondary_yaxis("right")
    chances.set_ticks(rows, [f"{p:.0%}" if p >= 0.005 else "" for p in shown["p_best"]])
    chances.set_ylabel("Chance of being best")
    chances.tick_params(length=0)
    measure = "Elo rating" if scale == "elo" else "Score in log odds"
    axes.set_xlabel(f"{measure}, with its {100 * confidence:g}% interval")
    part = f"The top {len(shown):,} of " if len(shown) < len(table) else ""
    apart = "\nEach colour is a group that never met the others" if len(set(colours)) > 1 else ""
    axes.set_title(f"{part}{len(table):,} items, from {comparisons:,} comparisons{apart}", size=10)
    axes.grid(alpha=0.25)
    return figure
