"""Who has beaten whom, and which of those defeats are beyond doubt."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Fields, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled, kernel

_STALE = -1
# The logarithm of a round beyond any horizon.
_NEVER = 30.0


@kernel
def round_before(log_round: float) -> float:
    """A little before the round that has this logarithm, whatever the rounding."""
    return math.exp(min(log_round, _NEVER)) - 2.0


@compiled
class DuelRecord(NamedTuple):
    """Win counts with the confidence bounds `U[i, j] = W[i, j] / N + sqrt(level / N)`.

    `level` is `alpha * ln(t)`. `U[i, j] < 1/2` exactly while `level` is below the pair's
    evidence, `(W[j, i] - W[i, j])^2 / 4N`. So each arm's count of such sure defeats changes only
    when it duels or when the rising level passes a known value, and no round scans all pairs.
    """

    wins: Floats  # (K, K) of the row over the column
    evidence: Floats  # (K, K) that the row loses to the column
    defeats: Integers  # (K,) sure defeats of each arm
    victories: Integers  # (K,) sure defeats that each arm has dealt
    expiry: Floats  # (K,) no later than the level at which one of them lapses
    levels: Fields
    contenders: Integers  # (K,) starts with the arms that have the fewest sure defeats
    contender_count: Integers  # (1,)
    revision: Integers  # (1,) moves on in `raise_level` whenever the sure defeats have changed

    def add(self, first: int, second: int, score: float) -> None:
        """Count a duel between two different arms."""
        self.wins[first, second] += score
        self.wins[second, first] += 1.0 - score
        lead = self.wins[first, second] - self.wins[second, first]
        evidence = lead * lead / (4.0 * (self.wins[first, second] + self.wins[second, first]))
        self.weigh(first, second, evidence if lead < 0.0 else 0.0)
        self.weigh(second, first, evidence if lead > 0.0 else 0.0)

    def weigh(self, arm: int, rival: int, evidence: float) -> None:
        was_sure = self.surely_loses(arm, rival)
        self.evidence[arm, rival] = evidence
        is_sure = self.surely_loses(arm, rival)
        if is_sure:
            self.expiry[arm] = min(self.expiry[arm], evidence)
            self.levels[0]["next_expiry"] = min(self.levels[0]["next_expiry"], evidence)
        if is_sure != was_sure:
            self.defeats[arm] += 1 if is_sure else -1
            self.victories[rival] += 1 if is_sure else -1
            self.contender_count[0] = _STALE

    def surely_loses(self, arm: int, rival: int) -> bool:
        """Whether `U[arm, rival] < 1/2`."""
        return bool(self.evidence[arm, rival] > self.levels[0]["level"])

    def raise_level(self, level: float) -> int:
        """Move to this round's level, and return the number of `contenders`."""
        previous, self.levels[0]["level"] = self.levels[0]["level"], level
        if level >= self.levels[0]["next_expiry"]:
            self.levels[0]["next_expiry"] = math.inf
            for arm in range(len(self.expiry)):
                if level >= self.expiry[arm]:
                    self.recount(arm, previous)
                self.levels[0]["next_expiry"] = min(self.levels[0]["next_expiry"], self.expiry[arm])
        if self.contender_count[0] == _STALE:
            self.list_contenders()
        count: int = self.contender_count[0]
        return count

    def next_expiry(self) -> float:
        """Until the level reaches this, only a duel can change the sure defeats."""
        return float(self.levels[0]["next_expiry"])

    def recount(self, arm: int, previous_level: float) -> None:
        defeats, expiry = 0, math.inf
        for rival in range(len(self.expiry)):
            if self.surely_loses(arm, rival):
                defeats += 1
                expiry = min(expiry, self.evidence[arm, rival])
            elif self.evidence[arm, rival] > previous_level:
                self.victories[rival] -= 1
        self.defeats[arm], self.expiry[arm] = defeats, expiry
        self.contender_count[0] = _STALE

    def list_contenders(self) -> None:
        fewest, count = len(self.defeats), 0
        for arm in range(len(self.defeats)):
            if self.defeats[arm] < fewest:
                fewest, count = self.defeats[arm], 0
            if self.defeats[arm] == fewest:
                self.contenders[count] = arm
                count += 1
        self.contender_count[0] = count
        self.revision[0] += 1


def empty_record(arms: int) -> DuelRecord:
    return DuelRecord(
        wins=np.zeros((arms, arms)),
        evidence=np.zeros((arms, arms)),
        defeats=np.zeros(arms, np.int64),
        victories=np.zeros(arms, np.int64),
        expiry=np.full(arms, np.inf),
        levels=fields(level=0.0, next_expiry=np.inf),
        contenders=np.arange(arms, dtype=np.int64),
        contender_count=np.array([arms], np.int64),
        revision=np.zeros(1, np.int64),
    )
