"""Figures of regret."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator

from manyarms.core.arrays import Floats
from manyarms.report.figures import PLAIN_TEXT, Canvas, label_text, line_styles

_BAND_OPACITY = 0.2
_RUNS_DRAWN = 2_000
_TICKS_NAMED = 12


def _regret_name(kind: object) -> str:
    return label_text(kind).capitalize() + " regret"


class _Lines:
    """Means with their bands, after whatever the axes already hold."""

    def __init__(self, canvas: Canvas, table: pd.DataFrame) -> None:
        self._canvas, self._table = canvas, table
        self._names = {label: canvas.text(label) for label in table["policy"].unique()}
        self.figure, self.axes = canvas.open()
        self._handles: list[Artist]
        self._handles, self._labels = self.axes.get_legend_handles_labels()
        self._styles = islice(line_styles(), len(self._handles), None)

    def __iter__(self) -> Iterator[tuple[Any, pd.DataFrame]]:
        return iter(self._table.groupby("policy", sort=False))

    def draw_mean(self, label: Any, places: Floats, rows: pd.DataFrame, **options: Any) -> str:
        """Returns its colour."""
        style = next(self._styles)
        self._draw(places, rows["mean"].to_numpy(), self._names[label], **style, **options)
        low, high, colour = rows["low"].to_numpy(), rows["high"].to_numpy(), style["color"]
        self.axes.fill_between(places, low, high, color=colour, alpha=_BAND_OPACITY, linewidth=0)
        return colour  # type: ignore[no-any-return]

    def draw_bound(self, label: Any, rounds: Floats, bound: Floats, colour: str) -> None:
        name = "Lower bound" if label is None else f"{self._names[label]}: upper bound"
        # A bound that holds at the horizon alone is a single point.
        alone = bool(np.isfinite(bound).sum() == 1)
        style = {"color": colour, "ls": "-.", "lw": 1, "marker": "o" * alone, "clip_on": not alone}
        self._draw(rounds, bound, name, **style)

    def _draw(self, places: Floats, values: Floats, name: str, **style: Any) -> None:
        self._handles += self.axes.plot(places, values, label=name, **style)
        self._labels.append(name)

    def finish(self) -> Figure:
        has_bands = (runs := int(self._table["runs"].iloc[0])) > 1
        if has_bands:
            self._handles.append(Patch(color="grey", alpha=2 * _BAND_OPACITY, linewidth=0))
            self._labels.append(f"95% interval of the mean of {runs:,} runs")
        self._canvas.legend(self.axes, self._handles, self._labels, ours=int(has_bands))
        self.axes.set_ylabel(_regret_name(" or ".join(self._table["kind"].unique())))
        self.axes.yaxis.label.set_parse_math(False)
        return self.figure


def regret_figure(
    curves: pd.DataFrame, bounds: Mapping[str | None, Floats], canvas: Canvas
) -> Figure:
    """From one kind of regret's rows of `Result.curves`, and any of `Result.bounds`."""
    lines, count = _Lines(canvas, curves), curves["policy"].nunique()
    for place, (label, curve) in enumerate(lines):
        rounds = curve["round"].to_numpy()
        spacing = 0.02 + 0.15 * place / count, 0.2
        colour = lines.draw_mean(label, rounds, curve, markevery=spacing)
        if label in bounds:
            lines.draw_bound(label, rounds, bounds[label], colour)
    if None in bounds:
        lines.draw_bound(None, rounds, bounds[None], "dimgrey")
    axes = lines.axes
    # Fixed limits would outlast a later change of scale.
    axes.set(xlabel="Round", xmargin=0)
    if axes.get_xscale() == "linear":
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return lines.finish()


def sweep_figure(summary: pd.DataFrame, setting: str, canvas: Canvas) -> Figure:
    """Final regret against a column of `Sweep.summary`."""
    values = list(dict.fromkeys(summary[setting]))
    is_number = summary[setting].dtype.kind in "if"
    places = {value: value if is_number else place for place, value in enumerate(values)}
    lines = _Lines(canvas, summary)
    for label, rows in lines:
        line = rows.sort_values(setting, kind="stable") if is_number else rows
        lines.draw_mean(label, line[setting].map(places).to_numpy(), line)
    axes = lines.axes
    if canvas.xscale is None and is_number and max(values) >= 30 * min(values) > 0:
        axes.set_xscale("log")
    if len(values) <= _TICKS_NAMED or not is_number:
        longest = 90 // len(values) + 4
        names = [f"{v:,.10g}" if is_number else canvas.text(v, longest) for v in values]
        axes.set_xticks(list(places.values()), names, **canvas.text_style)
        axes.set_xticks([], minor=True)
    axes.set_xlabel(canvas.text(setting), **canvas.text_style)
    return lines.finish()


def spread_figure(finals: Mapping[str, Floats], kind: str, canvas: Canvas) -> Figure:
    """A dot for each run, over a box from the lower to the upper quartile."""
    figure, axes = canvas.open(1.0 + 0.45 * len(finals))
    jitter = np.random.default_rng(0)
    for row, (regret, style) in enumerate(zip(finals.values(), line_styles(), strict=False)):
        # Evenly through the sorted runs, so that the worst is always among them.
        shown = np.sort(regret)[
            np.linspace(0, len(regret) - 1, min(len(regret), _RUNS_DRAWN), dtype=int)
        ]
        heights = row + jitter.uniform(-0.25, 0.25, len(shown))
        axes.scatter(shown, heights, s=9, color=style["color"], alpha=0.55, linewidths=0)
        low, median, high = np.quantile(regret, [0.25, 0.5, 0.75])
        axes.barh(row, high - low, 0.66, low, fill=False, edgecolor="dimgrey")
        axes.vlines(median, row - 0.33, row + 0.33, color="black")
    axes.use_sticky_edges = False
    axes.set_yticks(
        range(len(finals)), [canvas.text(label, 36) for label in finals], **canvas.text_style
    )
    axes.invert_yaxis()
    axes.set_xlabel(f"{_regret_name(kind)} at the horizon; boxes show quartiles", **PLAIN_TEXT)
    return figure
