"""Failed trials: each member's chance of working. `models/feasibility.py` has that of points.

A member *mostly fails* if it works less than half as often as the others do. So failures that
strike anywhere single out nobody. With w trials that worked, f that failed, and a rate r among the
others, its shortfall is s = r (w + f) / 2 - w: the successes that it lacks to reach that half.
"""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers

# An option must be this likely to work, as a share of the others' chance.
WORKABLE = 0.5
_LONGEST_REST = 30.0


class Reliability(NamedTuple):
    worked: Floats  # (K,) each member's trials
    failed: Floats  # (K,)

    def shortfalls(self) -> Floats:
        trials = self.worked + self.failed
        others = (self.worked.sum() - self.worked + 1) / (trials.sum() - trials + 1)
        shortfalls: Floats = WORKABLE * others * trials - self.worked
        return shortfalls

    def mostly_fails(self) -> Flags:
        """Such a member is not recommended."""
        return self.shortfalls() > 0

    def surely_fails(self) -> Flags:
        """A failure or two may be chance. Beyond that, a member is no longer even a rival."""
        return self.shortfalls() > 1

    def rests(self, results: float) -> Flags:
        """Those not to try now. Each failure doubles the results until a member's next try."""
        shortfalls = self.shortfalls().clip(0, _LONGEST_REST)
        rests: Flags = (shortfalls > 0) & (results < len(shortfalls) * 4**shortfalls)
        return rests

    def blame(self, members: Integers) -> None:
        """A failed duel counts against the item that is less likely to work, or against both."""
        chances = (self.worked[members] + 1) / (self.worked[members] + self.failed[members] + 2)
        self.failed[members[chances == chances.min()]] += 1


def reliability_of(actions: Integers, failed: Flags, size: int) -> Reliability:
    """An action is a member, or a row of those that took part."""
    worked = np.bincount(actions[~failed].ravel(), minlength=size).astype(float)
    if actions.ndim == 1:
        return Reliability(worked, np.bincount(actions[failed], minlength=size).astype(float))
    reliability = Reliability(worked, np.zeros(size))
    for members in actions[failed]:
        reliability.blame(members)
    return reliability
