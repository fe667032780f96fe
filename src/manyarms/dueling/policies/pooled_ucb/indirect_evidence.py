"""What all the duels say about one pair, through a strength for each arm."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Floats, Integers, doubled
from manyarms.core.jit.compilation import compiled

_FIRST_PAIRS_PER_ARM = 32


@compiled
class IndirectEvidence(NamedTuple):
    """A Gaussian model in which `P[i, j] - 1/2` is `s[i] - s[j]` plus a deviation of that pair.

    It is fitted by belief propagation: each pair that has met sends each of its arms a message,
    and an arm's belief is the prior times its messages. A belief less one message is what all the
    other pairs say. Every precision is counted in duels, one duel having a variance of 1/4.

    Side 0 of a pair is its earlier arm. Pair 0 stands for all that have not met, and stays empty.
    """

    pair_precision: float  # of a pair's deviation
    indirect_limit: float
    slots: NDArray[np.int32]  # (K, K) each pair's number
    precisions: Floats  # (K,) of each arm's belief
    shifts: Floats  # (K,) its precision times its mean
    size: Integers  # (1,) pairs in use
    arms: Integers  # (capacity, 2)
    wins: Floats  # (capacity, 2)
    sent_precisions: Floats  # (capacity, 2) the message to each side
    sent_shifts: Floats  # (capacity, 2)

    def add(self, first: int, second: int, score: float) -> None:
        """Count a duel between two different arms."""
        if self.slots[first, second] == 0:
            pair = self.slots[first, second] = self.slots[second, first] = self.size[0]
            self.arms[pair, 0], self.arms[pair, 1] = min(first, second), max(first, second)
            self.size[0] += 1
        pair, side = self.slots[first, second], 1 if first > second else 0
        self.wins[pair, side] += score
        self.wins[pair, 1 - side] += 1.0 - score
        self.propagate(pair)

    def without(self, arm: int, pair: int, side: int) -> tuple[float, float]:
        """The precision and the shift of an arm's belief, were it not for this pair."""
        precision = self.precisions[arm] - self.sent_precisions[pair, side]
        return precision, self.shifts[arm] - self.sent_shifts[pair, side]

    def propagate(self, pair: int) -> None:
        duels = self.wins[pair, 0] + self.wins[pair, 1]
        variance = 1.0 / duels + 1.0 / self.pair_precision
        others = (
            self.without(self.arms[pair, 0], pair, 0),
            self.without(self.arms[pair, 1], pair, 1),
        )
        for side in range(2):
            (precision, shift), (far_precision, far_shift) = others[side], others[1 - side]
            sent = 1.0 / (variance + 1.0 / far_precision)
            mean = far_shift / far_precision + self.wins[pair, side] / duels - 0.5
            self.sent_precisions[pair, side], self.sent_shifts[pair, side] = sent, sent * mean
            self.precisions[self.arms[pair, side]] = precision + sent
            self.shifts[self.arms[pair, side]] = shift + sent * mean

    def strength(self, arm: int) -> float:
        return float(self.shifts[arm] / self.precisions[arm])

    def record(self, arm: int, rival: int) -> tuple[float, float]:
        """The arm's wins less its losses against the rival, and their duels."""
        pair, side = self.slots[arm, rival], 1 if arm > rival else 0
        won, lost = self.wins[pair, side], self.wins[pair, 1 - side]
        return won - lost, won + lost

    def estimate(self, arm: int, rival: int) -> tuple[float, float]:
        """`P[arm, rival] - 1/2`, and the number of duels that this is worth.

        The other pairs count as some duels of this one. A larger difference of strengths is taken
        to deviate more, so that their evidence, `2 duels margin^2`, stays under `indirect_limit`.
        """
        pair, side = self.slots[arm, rival], 1 if arm > rival else 0
        own, own_shift = self.without(arm, pair, side)
        far, far_shift = self.without(rival, pair, 1 - side)
        margin = own_shift / own - far_shift / far
        deviation = 1.0 / self.pair_precision + 2.0 * margin * margin / self.indirect_limit
        worth = 1.0 / (1.0 / own + 1.0 / far + deviation)
        lead, duels = self.record(arm, rival)
        return (worth * margin + lead / 2.0) / (worth + duels), worth + duels

    def is_full(self) -> bool:
        return bool(self.size[0] == len(self.arms))

    def grown(self) -> "IndirectEvidence":
        growing = "arms", "wins", "sent_precisions", "sent_shifts"
        return self._replace(**{name: doubled(getattr(self, name)) for name in growing})


def no_evidence(
    arms: int, prior_precision: float, pair_precision: float, indirect_limit: float
) -> IndirectEvidence:
    by_pair = _FIRST_PAIRS_PER_ARM * arms, 2
    return IndirectEvidence(
        pair_precision=pair_precision,
        indirect_limit=indirect_limit,
        slots=np.zeros((arms, arms), np.int32),
        precisions=np.full(arms, prior_precision),
        shifts=np.zeros(arms),
        size=np.ones(1, np.int64),
        arms=np.zeros(by_pair, np.int64),
        wins=np.zeros(by_pair),
        sent_precisions=np.zeros(by_pair),
        sent_shifts=np.zeros(by_pair),
    )
