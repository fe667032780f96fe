"""A Beta posterior on every pair's win probability, cheap to sample."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.dueling.policies.thompson.bernoulli_draws import first_digits
from manyarms.models.logistic import logistic

# Below this chance of exceeding 1/2, an exponential envelope fits better than a logistic one.
_RARE = 0.1


@kernel
def beta_above_half(rng: Generator, a: float, b: float, chance: float) -> float:
    """A draw of Beta(a, b) given that it exceeds 1/2, which has this `chance`. Needs a, b >= 1.

    It takes only uniform draws, because Numba's `rng.beta` is slow to compile.
    """
    if a == 1.0:
        draw = rng.random()
        return 1.0 - 0.5 * (draw if b == 1.0 else math.pow(draw, 1.0 / b))
    while chance < _RARE:
        # The log-density is concave, so its tangent at 1/2 is an exponential envelope.
        excess = -math.log(1.0 - rng.random()) / (b - a)
        if excess < 1.0:
            log_ratio = (a - 1.0) * math.log(1.0 + excess) + (b - 1.0) * math.log(1.0 - excess)
            if rng.random() < math.exp(log_ratio + (b - a) * excess):
                return 0.5 + 0.5 * excess
    # The logistic envelope of Cheng (1978) for the log odds, drawn from its part above 0.
    steepness = math.sqrt((2.0 * a * b - a - b) / (a + b - 2.0))
    above = logistic(steepness * math.log(a / b))
    while True:
        tail = above * (1.0 - rng.random())
        shift = math.log((1.0 - tail) / tail) / steepness
        weight = a * math.exp(shift)
        log_ratio = (a + b) * math.log((a + b) / (weight + b)) + a * shift
        if 4.0 * tail * (1.0 - tail) * rng.random() < math.exp(log_ratio):
            return weight / (weight + b)


@compiled
class BetaPosterior(NamedTuple):
    """`P[i, j] ~ Beta(shape[i, j], shape[j, i])`, with the chance that this exceeds 1/2.

    With `h = 2^-(a+b) / B(a, b)`, a win adds `h / a` to that chance and multiplies h by
    `(a + b) / 2a`, so no incomplete beta function is ever evaluated.
    """

    shape: Floats  # (K, K) whole wins + 1
    beaten: Floats  # (K, K) the chance that the column is better than the row
    thresholds: NDArray[np.uint16]  # (K, K) its first digits
    log_step: Floats  # (K, K) ln h in the upper triangle; h itself would underflow
    met: NDArray[np.int16]  # (K, few) each arm's first rivals
    met_counts: Integers  # (K,) at most few

    def add_win(self, winner: int, loser: int) -> None:
        a, b = self.shape[winner, loser], self.shape[loser, winner]
        low, high = min(winner, loser), max(winner, loser)
        step = math.exp(self.log_step[low, high]) / a
        self.log_step[low, high] += math.log((a + b) / (2.0 * a))
        self.shape[winner, loser] = a + 1.0
        for arm, rival, change in ((winner, loser, -step), (loser, winner, step)):
            self.beaten[arm, rival] += change
            self.thresholds[arm, rival] = first_digits(self.beaten[arm, rival])
            if a + b == 2.0 and self.met_counts[arm] < self.met.shape[1]:
                self.met[arm, self.met_counts[arm]] = rival
                self.met_counts[arm] += 1

    def draw_margin(self, rng: Generator, arm: int, rival: int) -> float:
        """The value of a draw of `P[rival, arm]` that is known to exceed 1/2."""
        a, b = self.shape[rival, arm], self.shape[arm, rival]
        return beta_above_half(rng, a, b, self.beaten[arm, rival])


def uniform_prior(arms: int) -> BetaPosterior:
    size = arms, arms
    # With more rivals than this, tossing them singly is slower than tossing the whole row.
    few = max(arms - 16, 0) // 4
    return BetaPosterior(
        shape=np.ones(size),
        beaten=np.full(size, 0.5),
        thresholds=np.full(size, first_digits(0.5), np.uint16),
        log_step=np.full(size, math.log(0.25)),
        met=np.zeros((arms, few), np.int16),
        met_counts=np.zeros(arms, np.int64),
    )
