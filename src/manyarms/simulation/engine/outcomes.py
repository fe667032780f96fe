"""What one run leaves, and what all the runs of one policy do."""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers


class Outcome(NamedTuple):
    run: int
    curve: Floats  # (checkpoints, kinds)
    seconds: float
    plays: Floats | None  # of run 0 only: (samples, 1 + PLAY_WIDTH), the round first
    counts: Integers | None  # (arms,)
    recorded: Floats | None  # (checkpoints, quantities)
    stopping_time: float | None


class Runs:
    """Fills as the runs end, in any order."""

    def __init__(
        self, runs: int, checkpoints: int, kinds: int, quantities: tuple[str, ...], can_stop: bool
    ) -> None:
        self.quantities, self.can_stop = quantities, can_stop
        self.regret = np.empty((runs, checkpoints, kinds))
        self.seconds = np.full(runs, np.nan)
        self.plays: Floats = np.empty((0, 0))
        self.recorded = np.empty((runs, checkpoints, len(quantities)))
        self.stopping_times = np.full(runs, np.nan)
        self._counts: list[Integers | None] = [None] * runs

    def missing(self) -> list[int]:
        runs: list[int] = np.flatnonzero(np.isnan(self.seconds)).tolist()
        return runs

    def add(self, outcome: Outcome) -> None:
        run = outcome.run
        self.regret[run], self.seconds[run] = outcome.curve, outcome.seconds
        self._counts[run] = outcome.counts
        if outcome.plays is not None:
            self.plays = outcome.plays
        if self.quantities:
            self.recorded[run] = outcome.recorded
        if outcome.stopping_time is not None:
            self.stopping_times[run] = outcome.stopping_time

    def outcome(self, run: int) -> Outcome:
        stopping_time = float(self.stopping_times[run])
        return Outcome(
            run,
            self.regret[run],
            self.seconds[run],
            None if run else self.plays,
            self._counts[run],
            self.recorded[run] if self.quantities else None,
            None if np.isnan(stopping_time) else stopping_time,
        )

    def counts(self) -> Integers | None:
        """Where instances differ in size, a run has zeros for the arms that it lacks."""
        kept = [each for each in self._counts if each is not None]
        if len(kept) < len(self._counts):
            return None
        table = np.zeros((len(kept), max(map(len, kept))), np.int64)
        for row, each in zip(table, kept, strict=True):
            row[: len(each)] = each
        return table
