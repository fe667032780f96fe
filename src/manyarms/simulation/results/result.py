"""The outcome of a simulation."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

import manyarms
from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError, unknown
from manyarms.core.settings import describe
from manyarms.simulation.results.saving import save
from manyarms.simulation.results.tables import CURVES, PAIRS, SUMMARY, TIMING, Tables, frame

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Every run's regret at every checkpoint, and the settings that gave it."""

    rounds: Integers
    """The checkpoints. The last is the horizon."""
    kinds: tuple[str, ...]
    """The kinds of regret. The first is the default."""
    undefined_kinds: Mapping[str, str]
    regrets: Mapping[str, Floats]
    """For each label, an array of shape (runs, checkpoints, kinds)."""
    seconds: Mapping[str, Floats]
    plays: Mapping[str, Floats]
    policies: Mapping[str, Any]
    """For each label, the policy with the values that it took from the (first) environment."""
    keys: Mapping[str, str]
    """Under which the runs are saved, if they are."""
    bounds: Mapping[str | None, Floats]
    """Theory's bound at each checkpoint, for the labels that have one; None is the lower bound."""
    environment: Any
    seed: int
    stage: Callable[[], Mapping[str, Any]]

    @property
    def horizon(self) -> int:
        return int(self.rounds[-1])

    @property
    def runs(self) -> int:
        return len(next(iter(self.regrets.values())))

    @property
    def settings(self) -> dict[str, Any]:
        """What was run, as plain data."""
        return {
            "manyarms": manyarms.__version__,
            "horizon": self.horizon,
            "runs": self.runs,
            "seed": self.seed,
            "environment": self.environment,
            "policies": describe(self.policies),
        }

    @property
    def points(self) -> list[tuple[dict[str, Any], "Result"]]:
        """As a sweep over nothing."""
        return [({}, self)]

    def __repr__(self) -> str:
        return f"<Result of {list(self.regrets)}: {self.runs} runs of {self.horizon:,} rounds>"

    def _repr_html_(self) -> str:
        from manyarms.report.page import fragment

        return fragment(self.summary(), self.plot())

    @functools.cached_property
    def tables(self) -> Tables:
        return Tables(self.rounds, self.regrets, self.seconds, self.kinds, self.undefined_kinds)

    def _kind(self, kind: str | None) -> str:
        return self.kinds[self.tables.index(kind)]

    def _label(self, label: str) -> str:
        if str(label) not in self.regrets:
            raise unknown("policy label", label, self.regrets)
        return str(label)

    def regret(self, label: str, kind: str | None = None) -> Floats:
        """One policy's regret, of shape (runs, checkpoints)."""
        return self.regrets[self._label(label)][:, :, self.tables.index(kind)].copy()

    def actions(self, label: str) -> tuple[Integers, Floats]:
        """Up to 2,000 rounds from all through run 0, and a row of each one's action.

        A row is an arm's index, a pair of indices, or a point's first eight coordinates.
        """
        plays = self.plays[self._label(label)]
        return plays[:, 0].astype(np.int64), plays[:, 1:][:, ~np.isnan(plays[0, 1:])]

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

    def plot(self, kind: str | None = None, bounds: bool = False) -> "Figure":
        """Mean regret with 95% bands, as a Matplotlib figure; `bounds` adds those of theory."""
        from manyarms.report.plots import regret_figure

        if bounds and self._kind(kind) != self.kinds[0]:
            raise InputError(f"the bounds are on {self.kinds[0]} regret, not on {kind} regret")
        return regret_figure(self.curves(self._kind(kind)), self.bounds if bounds else {})

    def plot_spread(self, kind: str | None = None) -> "Figure":
        """Every run's final regret, which shows the heavy tails that a mean hides."""
        from manyarms.report.plots import spread_figure

        return spread_figure(self.tables.finals(self.tables.index(kind)), self._kind(kind))

    def plot_plays(self, label: str) -> "Figure":
        """Where a policy played in run 0."""
        from manyarms.report.plays import plays_figure

        return plays_figure(self._label(label), *self.actions(label), self.stage())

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
