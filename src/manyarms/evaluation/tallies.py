"""The sums over a log in which some tickets may still be open."""

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.core.text import counted
from manyarms.data.results import Results
from manyarms.evaluation.logs import DecisionLog
from manyarms.inference.off_policy import BettingTally, Estimate


class Tallies:
    """The estimate is from the results, and each end of its interval from the worst case for it.

    Values lie from 0 to 1 here, so that case has every open ticket at 0, or at 1.
    """

    def __init__(self, log: DecisionLog, floor: float) -> None:
        self._log, self.told, self.earned = log, BettingTally(floor), 0.0
        self._cases: dict[float, BettingTally] = {}
        self._is_silence_zero, self.notes = False, list[str]()
        if log.is_open is None:
            return
        self._cases = {end: BettingTally(floor) for end in (0.0, 1.0)}
        are_all_ones = all((batch.values == 1).all() for batch in log.batches)
        self._is_silence_zero = bool(are_all_ones and log.is_open.mean() > 1 / 2)
        tickets = counted(int(log.is_open.sum()), "open ticket")
        self.notes.append(f"The interval allows for any result of {tickets}.")
        if self._is_silence_zero:
            self.notes.append(
                "Only successes were told, so the estimate counts the open tickets as 0. If that "
                "is what silence means, close them with expire, or give a study a window."
            )

    def add(self, first: int, block: Results, chances: Floats, means: Floats) -> None:
        arms, values, probabilities = block.actions, block.values, block.probabilities
        if chances[:, -1].any():
            # The target would choose an arm that the log never tried.
            for tally in (self.told, *self._cases.values()):
                tally.floor = 0.0
        is_open = self._log.open_among(first, len(block))
        for end, tally in self._cases.items():
            tally.add(arms, np.where(is_open, end, values), probabilities, chances, means)
        columns = [arms, np.where(is_open, 0.0, values), probabilities, chances, means]
        if is_open.any() and not self._is_silence_zero:
            columns = [each[~is_open] for each in columns]
        if len(columns[0]):
            self.told.add(*columns)
            self.earned += float(columns[1].sum())

    def estimates(self, confidence: float) -> dict[str, Estimate]:
        found = self.told.estimates(confidence)
        if not self._cases:
            return found
        lows, highs = (tally.estimates(confidence) for tally in self._cases.values())
        return {
            name: Estimate(each.estimate, lows[name].low, highs[name].high)
            for name, each in found.items()
        }
