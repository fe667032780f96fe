"""The outcome of a simulation."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from manyarms.core.errors import InputError
from manyarms.simulation.results.data import ResultData
from manyarms.simulation.results.saving import save
from manyarms.simulation.results.tables import CURVES, PAIRS, SUMMARY, TIMING, frame

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

AxisScale = Literal["linear", "log", "symlog"]


class Result(ResultData):
    """Every run's regret at every checkpoint and the settings that gave it, as tables and plots."""

    @property
    def points(self) -> list[tuple[dict[str, Any], "Result"]]:
        """As a sweep over nothing."""
        return [({}, self)]

    def __repr__(self) -> str:
        return f"<Result of {list(self.regrets)}: {self.runs} runs of {self.horizon:,} rounds>"

    def _repr_html_(self) -> str:
        from manyarms.report.page import fragment

        return fragment(self.summary(), self.plot())

    def _kind(self, kind: str | None) -> str:
        return self.kinds[self.tables.index(kind)]

    def curves(self, kind: str | None = None) -> "pd.DataFrame":
        """A row for each policy and checkpoint; `kind="all"` gives every kind of regret.

        `low` and `high` bound the 95% interval of the mean, and are NaN for a single run. `q05`,
        `median` and `q95` are quantiles over the runs.
        """
        return frame(CURVES, self.tables.curves(kind))

    def summary(self, kind: str | None = None) -> "pd.DataFrame":
        """The rows of `curves` at the horizon, with the `exponent` of the mean's late growth."""
        return frame(SUMMARY, self.tables.summary(kind))

    def compare(self, kind: str | None = None) -> "pd.DataFrame":
        """For each pair of policies, the final regret of `policy` minus that of `other`.

        Runs are paired: both met the same instance and noise. `share_better` is the share of runs
        in which `policy` had less regret, a tie counting half.
        """
        return frame(PAIRS, self.tables.pairs(kind))

    def timing(self) -> "pd.DataFrame":
        """Each policy's time for a round, the environment's included, in the median run."""
        return frame(TIMING, self.tables.timing())

    def plot(
        self,
        kind: str | None = None,
        bounds: bool = False,
        *,
        ax: "Axes | None" = None,
        xscale: AxisScale = "linear",
        yscale: AxisScale = "linear",
        math: bool = False,
    ) -> "Figure":
        """Mean regret with 95% bands, in a new Matplotlib figure or on `ax`.

        `bounds` adds those of theory, and `math` sets what labels have between dollar signs.
        """
        from manyarms.report.figures import Canvas
        from manyarms.report.plots import regret_figure

        if bounds and self._kind(kind) != self.kinds[0]:
            raise InputError(f"the bounds are on {self.kinds[0]} regret, not on {kind} regret")
        curves = self.curves(self._kind(kind))
        return regret_figure(
            curves, self.bounds if bounds else {}, Canvas(ax, xscale, yscale, math)
        )

    def plot_spread(
        self,
        kind: str | None = None,
        *,
        ax: "Axes | None" = None,
        xscale: AxisScale = "linear",
        math: bool = False,
    ) -> "Figure":
        """Every run's final regret, which shows the heavy tails that a mean hides."""
        from manyarms.report.figures import Canvas
        from manyarms.report.plots import spread_figure

        finals = self.tables.finals(self.tables.index(kind))
        return spread_figure(finals, self._kind(kind), Canvas(ax, xscale, None, math))

    def plot_plays(self, label: str) -> "Figure":
        """Where a policy played in run 0."""
        from manyarms.report.plays import plays_figure

        return plays_figure(str(label), *self.actions(label), self.stage())

    def figures(self) -> Iterator[tuple[str, str, "Figure"]]:
        """The report's figures, each with a file name and a caption."""
        yield "regret", "Mean regret, with any bounds of theory", self.plot(bounds=True)
        yield "spread", "Final regret of each run", self.plot_spread()
        for number, label in enumerate(self.regrets, start=1):
            yield f"plays-{number}", f"Where {label} played", self.plot_plays(label)

    def save(
        self, folder: str | os.PathLike[str], bounds: bool = False, report: bool = False
    ) -> None:
        """Write the runs, the tables and the plot; with `report`, also report.html and figures."""
        save(self, folder, self.plot(bounds=bounds), report)
