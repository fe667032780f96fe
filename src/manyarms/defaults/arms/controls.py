"""Plays that keep arms comparable when what they share may have moved."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Fields, Flags, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.defaults.arms.drift import PRECISE, SETTLING, Drift
from manyarms.defaults.arms.tally import OfferTally

# An arm with this many results elsewhere can serve as a control within a set on offer.
_ESTABLISHED = 8.0
# Results of each of two arms that tell a shared fall of one noise deviation from the leader's own.
_PAIRS = 32.0


@kernel
def control_within(tally: OfferTally, row: int, chosen: int, available: Flags) -> int:
    """The arm to play instead of one that is known mostly from this set on offer.

    That is the arm best known from other sets, until this set's own results rule it out.
    """
    here = tally.counts[row, chosen]
    if tally.sums[0]["rows"] == 1 or here < 2.0 or 2.0 * here <= tally.totals[chosen]:
        return chosen
    control, most = chosen, _ESTABLISHED
    for arm in range(len(available)):
        elsewhere = tally.totals[arm] - tally.counts[row, arm]
        if available[arm] and elsewhere >= most:
            control, most = arm, elsewhere
    count, noise_sd = tally.counts[row, control], tally.noise_sd()
    if count >= here or noise_sd == 0.0:
        return chosen
    bonus = noise_sd * math.sqrt(2.0 * math.log(1.0 + tally.visits[row]) / (count + 1e-9))
    unknown = count == 0.0 or tally.means[row, control] + bonus > tally.means[row, chosen]
    return control if unknown else chosen


@kernel
def control_since(tally: OfferTally, leader: int, means: Floats, awaited: Integers) -> int:
    """The anchor, while the leader's lead over it could be the offset's error, and otherwise -1.

    `means` are in noise deviations. The anchor gets at most half of the plays since the change.
    """
    sums = tally.sums[0]
    anchor, since = int(sums["anchor"]), sums["results"] - sums["changed_at"]
    precision = tally.drift.level[0]["precision"] + awaited[anchor]
    if anchor == leader or 2.0 * precision >= since:
        return -1
    lead = means[leader] - means[anchor]
    return anchor if precision * lead * lead < 2.0 * math.log(since) else -1


@compiled
class Check(NamedTuple):
    """After a change: the best known arm measures it, and the runner-up shows if it is shared."""

    pair: Fields  # the `leader`, the `rival` or -1, and the `gap` between their means
    expected: Floats  # (2,) their rewards before the change
    counts: Floats  # (2,) their results since
    sums: Floats  # (2,) of how far those were from that

    def wanted(self, drift: Drift, available: Flags) -> int:
        """The arm to play, or -1."""
        pair, arm = self.pair[0], -1
        if drift.level[0]["precision"] < SETTLING:
            arm = int(pair["leader"])
        elif pair["rival"] >= 0:
            arm = int(pair["rival"] if self.counts[1] < self.counts[0] else pair["leader"])
        elif drift.level[0]["precision"] < PRECISE:
            arm = int(pair["leader"])
        if arm >= 0 and not available[arm]:
            pair["rival"] = arm = -1
        return arm

    def finds_own_fall(self, arm: int, reward: float, noise_sd: float) -> bool:
        """Whether it is now clear that the leader fell and its rival did not."""
        pair = self.pair[0]
        if pair["rival"] < 0 or (arm != pair["leader"] and arm != pair["rival"]):
            return False
        side = 1 if arm == pair["rival"] else 0
        self.counts[side] += 1.0
        self.sums[side] += reward - self.expected[side]
        if self.counts[0] < SETTLING:
            return False
        fall, pairs = -self.sums[0] / self.counts[0], min(self.counts[0], self.counts[1])
        if fall <= pair["gap"]:
            pair["rival"] = -1
        elif pairs >= SETTLING and pairs * fall * fall >= _PAIRS * noise_sd * noise_sd:
            pair["rival"] = -1
            return bool(-self.sums[1] / self.counts[1] < fall / 3)
        return False

    def begin(self, tally: OfferTally, counts: Floats, averages: Floats, means: Floats) -> None:
        leader = int(tally.sums[0]["anchor"])
        others = (counts >= SETTLING).nonzero()[0]
        others = others[others != leader]
        rival = int(others[means[others].argmax()]) if len(others) else -1
        self.pair[0] = leader, rival, max(means[leader] - means[rival], 0.0)
        self.expected[:] = averages[[leader, rival]] + tally.drift.level[0]["before"]
        self.counts[:] = self.sums[:] = 0.0


def no_check() -> Check:
    return Check(fields(leader=-1, rival=-1, gap=0.0), *np.zeros((3, 2)))
