"""What a simulation leaves, apart from how it is shown."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import manyarms
from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError, unknown
from manyarms.core.settings import describe
from manyarms.simulation.engine.match import MAX_COUNTS
from manyarms.simulation.engine.outcomes import Runs
from manyarms.simulation.results.tables import Tables


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ResultData:
    rounds: Integers
    """The checkpoints. The last is the horizon."""
    kinds: tuple[str, ...]
    """The kinds of regret. The first is the default."""
    undefined_kinds: Mapping[str, str]
    by_label: Mapping[str, Runs]
    policies: Mapping[str, Any]
    """For each label, the policy with the values that it took from the (first) environment."""
    keys: Mapping[str, str]
    """Under which the runs are saved, if they are."""
    bounds: Mapping[str | None, Floats]
    """Theory's bound at each checkpoint, for the labels that have one; None is the lower bound."""
    environment: dict[str, Any] | str
    seed: int
    lateness: Mapping[str, Any]
    """`delay` and `batch` as plain data, where they were given."""
    stage: Callable[[], Mapping[str, Any]]

    @property
    def horizon(self) -> int:
        return int(self.rounds[-1])

    @property
    def runs(self) -> int:
        return len(next(iter(self.by_label.values())).seconds)

    @property
    def regrets(self) -> dict[str, Floats]:
        """For each label, an array of shape (runs, checkpoints, kinds)."""
        return {label: runs.regret for label, runs in self.by_label.items()}

    @property
    def seconds(self) -> dict[str, Floats]:
        return {label: runs.seconds for label, runs in self.by_label.items()}

    @property
    def settings(self) -> dict[str, Any]:
        """What was run, as plain data."""
        return {
            "manyarms": manyarms.__version__,
            "horizon": self.horizon,
            "runs": self.runs,
            "seed": self.seed,
            **self.lateness,
            "environment": self.environment,
            "policies": describe(self.policies),
        }

    @functools.cached_property
    def tables(self) -> Tables:
        return Tables(self.rounds, self.regrets, self.seconds, self.kinds, self.undefined_kinds)

    def _runs_of(self, label: str) -> Runs:
        if str(label) not in self.by_label:
            raise unknown("policy label", label, self.by_label)
        return self.by_label[str(label)]

    def regret(self, label: str, kind: str | None = None) -> Floats:
        """One policy's regret, of shape (runs, checkpoints)."""
        return self._runs_of(label).regret[:, :, self.tables.index(kind)].copy()

    def actions(self, label: str) -> tuple[Integers, Floats]:
        """Up to 2,000 rounds from all through run 0, and a row of each one's action.

        A row is an arm's index, a pair of indices, or a point's first eight coordinates.
        """
        plays = self._runs_of(label).plays
        return plays[:, 0].astype(np.int64), plays[:, 1:][:, ~np.isnan(plays[0, 1:])]

    def counts(self, label: str) -> Integers:
        """How often each run played each arm, of shape (runs, arms). A duel counts for both."""
        counts = self._runs_of(label).counts()
        if counts is not None:
            return counts
        if (arms := self.stage()["count"]) is None:
            raise InputError("counts needs a fixed, finite set of arms; actions() has a sample")
        raise InputError(
            f"this result has no counts of its {arms:,} arms: it was saved in format 1, or "
            f"curves x runs x arms is more than the limit of {MAX_COUNTS:,}"
        )

    def recorded(self, label: str, name: str) -> Floats:
        """A quantity that `record=` named, of shape (runs, checkpoints)."""
        runs = self._runs_of(label)
        if name not in runs.quantities:
            raise unknown(f"recorded quantity of {label!r}:", name, runs.quantities)
        return runs.recorded[:, :, runs.quantities.index(name)].copy()

    def stopping_times(self, label: str) -> Floats:
        """The rounds that each run took until the policy had its answer; NaN if it never had."""
        runs = self._runs_of(label)
        if not runs.can_stop:
            raise InputError(
                f"{label!r} has no stopping times: that needs a state with has_stopped(), "
                "such as that of dueling.Identify"
            )
        return runs.stopping_times.copy()
