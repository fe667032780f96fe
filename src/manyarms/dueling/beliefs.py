"""A Beta posterior on every pair's win probability, cheap to sample."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from manyarms.core.arrays import Floats, Integers
from manyarms.core.compilation import compiled, kernel
from manyarms.dueling.coins import Coins

# Below this chance of exceeding 1/2, redrawing a Beta until it does is slower than an envelope.
_RARE = 0.35


@kernel
def beta_above_half(rng: Generator, a: float, b: float, chance: float) -> float:
    """A draw of Beta(a, b) given that it exceeds 1/2, which has this `chance`. Needs a, b >= 1."""
    if a == b:
        return 0.5 + abs((rng.beta(a, b) if a > 1.0 else rng.random()) - 0.5)
    if chance >= _RARE:
        while True:
            draw = rng.beta(a, b)
            if draw > 0.5:
                return draw
    # The log-density is concave, so its tangent at 1/2 is an exponential envelope.
    slope = b - a
    while True:
        excess = rng.standard_exponential() / slope
        if excess < 1.0:
            log_ratio = (a - 1.0) * math.log(1.0 + excess) + (b - 1.0) * math.log(1.0 - excess)
            if -rng.standard_exponential() < log_ratio + slope * excess:
                return 0.5 + 0.5 * excess


@compiled
class PairBeliefs(NamedTuple):
    """`P[i, j] ~ Beta(shape[i, j], shape[j, i])`, with the chance that this exceeds 1/2.

    With `h = 2^-(a+b) / B(a, b)`, a win adds `h / a` to that chance and multiplies h by
    `(a + b) / 2a`, so no incomplete beta function is ever evaluated.
    """

    shape: Floats  # (K, K) whole wins + 1
    beaten: Floats  # (K, K) the chance that the column is better than the row
    log_step: Floats  # (K, K) ln h in the upper triangle; h itself would underflow
    met: NDArray[np.int16]  # (K, few) each arm's first rivals
    met_counts: Integers  # (K,) at most few

    def add_win(self, winner: int, loser: int) -> None:
        a, b = self.shape[winner, loser], self.shape[loser, winner]
        low, high = min(winner, loser), max(winner, loser)
        step = math.exp(self.log_step[low, high]) / a
        self.beaten[loser, winner] += step
        self.beaten[winner, loser] -= step
        self.log_step[low, high] += math.log((a + b) / (2.0 * a))
        self.shape[winner, loser] = a + 1.0
        if a + b == 2.0:
            for arm, rival in ((winner, loser), (loser, winner)):
                if self.met_counts[arm] < self.met.shape[1]:
                    self.met[arm, self.met_counts[arm]] = rival
                    self.met_counts[arm] += 1

    def draw_losses(self, rng: Generator, arm: int, coins: Coins) -> None:
        """Toss for each rival whether it is the better. Those that it never met are fair coins."""
        if self.met_counts[arm] < self.met.shape[1]:
            coins.toss_fair(rng)
            for place in range(self.met_counts[arm]):
                rival = self.met[arm, place]
                coins.heads[rival] = rng.random() < self.beaten[arm, rival]
        else:
            coins.toss(rng, self.beaten[arm])

    def draw_margin(self, rng: Generator, arm: int, rival: int) -> float:
        """The value of a draw of `P[rival, arm]` that is known to exceed 1/2."""
        a, b = self.shape[rival, arm], self.shape[arm, rival]
        return beta_above_half(rng, a, b, self.beaten[arm, rival])


def uniform_beliefs(arms: int) -> PairBeliefs:
    size = arms, arms
    # With more rivals than this, tossing them singly is slower than tossing the whole row.
    few = max(arms - 16, 0) // 4
    return PairBeliefs(
        shape=np.ones(size),
        beaten=np.full(size, 0.5),
        log_step=np.full(size, math.log(0.25)),
        met=np.zeros((arms, few), np.int16),
        met_counts=np.zeros(arms, np.int64),
    )
