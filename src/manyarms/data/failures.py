"""Failed trials: each member's chance of working. `models/feasibility.py` has that of points.

A member *mostly fails* if it works less than half as often as the others do. So failures that
strike anywhere single out nobody. With w trials that worked, f that failed, and a rate r among the
others, its shortfall is s = r (w + f) / 2 - w: the successes that it lacks to reach that half.

Two things depend on the order of the trials. A member whose latest failures are too many in a row
for its own record is *down*. And an *outage*, in which several members fail and none works, counts
against each just once.
"""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers

# An option must be this likely to work, as a share of the others' chance.
WORKABLE = 0.5
# A member is down after at least so many failures in a row, if their chance was below this.
_SHORTEST_STREAK, _UNLIKELY = 5, 1e-4
# So many tries in a row, with results between them, are no chance.
_SURE_STRIKES = 3


def shortfalls(worked: Floats, failed: Floats) -> Floats:
    """Above 0 a member mostly fails, and above 1 that is beyond a chance failure or two."""
    trials = worked + failed
    others = (worked.sum() - worked + 1) / (trials.sum() - trials + 1)
    found: Floats = WORKABLE * others * trials - worked
    return found


class Reliability(NamedTuple):
    """Each has an entry for every member. Time is counted in results."""

    worked: Floats
    failed: Floats
    excused: Floats  # failures within outages
    streaks: Floats  # failed trials since it last worked, whoever was to blame
    strikes: Floats  # the different times among those
    failed_at: Floats  # the time of its last failure
    repeats: Floats  # further failures at that time, not yet excused

    def work(self, members: Integers) -> None:
        self.worked[members] += 1
        self.streaks[members] = self.strikes[members] = 0

    def fail(self, members: Integers, time: int) -> None:
        """A failed duel counts against the item with the longer streak, or the worse record."""
        self.streaks[members] += 1
        members = members[self.streaks[members] == self.streaks[members].max()]
        chances = (self.worked[members] + 1) / (self.worked[members] + self.failed[members] + 2)
        members = members[chances == chances.min()]
        is_again = self.failed_at[members] == time
        self.failed[members] += 1
        self.strikes[members[~is_again]] += 1
        self.repeats[members] = np.where(is_again, self.repeats[members] + 1, 0)
        self.failed_at[members] = time
        if len(together := np.flatnonzero(self.failed_at == time)) > 1:
            self.excused[together] += self.repeats[together]
            self.repeats[together] = 0

    def shortfalls(self) -> Floats:
        return shortfalls(self.worked, self.failed - self.excused)

    def is_down(self) -> Flags:
        earlier = (self.failed - self.streaks - self.excused).clip(0)
        chances = ((earlier + 1) / (self.worked + earlier + 2)) ** self.streaks
        is_down: Flags = (self.streaks >= _SHORTEST_STREAK) & (chances < _UNLIKELY)
        return is_down

    def mostly_fails(self) -> Flags:
        """Such a member is not recommended."""
        return (self.shortfalls() > 0) | self.is_down()

    def surely_fails(self) -> Flags:
        """Such a member is no longer even a rival."""
        return (self.shortfalls() > 1) | (self.is_down() & (self.strikes >= _SURE_STRIKES))

    def rests(self, time: int, members: int) -> Flags:
        """Those not to try now, among so many. Each failed try doubles the wait for the next."""
        waits = np.minimum(members * 2 ** self.strikes.clip(0, 60), 2 * members + self.failed_at)
        rests: Flags = self.mostly_fails() & (self.strikes > 0) & (time < self.failed_at + waits)
        return rests

    def where_it_works(self) -> "Reliability":
        """For a model that knows in which contexts each fails, if it works in any."""
        works = (self.worked > 0) & ~self.is_down()
        excused = np.where(works, self.failed, self.excused)
        return self._replace(excused=excused, streaks=self.streaks * ~works)


def blank_reliability(size: int) -> Reliability:
    found = Reliability(*np.zeros((len(Reliability._fields), size)))
    found.failed_at[:] = -1
    return found


def reliability_of(actions: Integers, failed: Flags, size: int) -> Reliability:
    """Of trials in their order. An action is a member, or a row of those that took part."""
    found, members = blank_reliability(size), actions.reshape(len(actions), actions.ndim)
    start = 0
    for place, row in enumerate([*np.flatnonzero(failed).tolist(), len(failed)]):
        if row > start:
            np.add.at(found.worked, worked := members[start:row].ravel(), 1.0)
            found.streaks[worked] = found.strikes[worked] = 0
        if row < len(failed):
            found.fail(members[row], row - place)
        start = row + 1
    return found
