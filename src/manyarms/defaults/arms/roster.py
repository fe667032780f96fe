"""Which arms have been tried, are awaited or have failed, and so which may be played."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.jit.lanes import highest, lanes


@compiled
class Roster(NamedTuple):
    attempts: Floats  # (K,) results, open asks and failures
    awaited: Integers  # (K,)
    failures: Floats  # (K,)
    latest: Floats  # (K,) reward, or minus infinity
    jitters: Floats  # (K,) break ties, which rounding would break differently in other units
    workable: Flags  # (K,) not expected to fail
    eligible: Flags  # (K,) scratch

    def narrow(self, available: Flags, untried: bool) -> bool:
        """Keep to the `untried`, and then to the workable, if any are. Were any untried?"""
        for strictness in range(3 if untried else 1, -1, -1):
            found = False
            for arm in lanes(len(available)):
                passes = available[arm] & (self.workable[arm] | (strictness % 2 == 0))
                self.eligible[arm] = passes & ((strictness < 2) | (self.attempts[arm] == 0.0))
                found |= highest(self.eligible[arm])
            if found:
                return strictness >= 2
        return False

    def least_tried(self, eligible: Flags, merits: Floats) -> int:
        """Of equals, the one with the most merit."""
        chosen, least, most = -1, math.inf, -math.inf
        for arm in range(len(eligible)):
            tries = self.attempts[arm]
            if eligible[arm] and (tries < least or (tries == least and merits[arm] > most)):
                chosen, least, most = arm, tries, merits[arm]
        return chosen

    def best_seen(self, eligible: Flags) -> int:
        best = -1
        for arm in range(len(eligible)):
            if eligible[arm] and (best < 0 or self.latest[arm] > self.latest[best]):
                best = arm
        return max(best, 0)


def new_roster(arms: int) -> Roster:
    return Roster(
        attempts=np.zeros(arms),
        awaited=np.zeros(arms, np.int64),
        failures=np.zeros(arms),
        latest=np.full(arms, -math.inf),
        jitters=np.zeros(arms),
        workable=np.ones(arms, bool),
        eligible=np.ones(arms, bool),
    )
