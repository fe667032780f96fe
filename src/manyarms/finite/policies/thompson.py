"""Thompson sampling for K arms."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.protocol import Task
from manyarms.core.settings import Bounds, NonNegative, settings
from manyarms.finite.likelihood import Likelihood, LikelihoodPolicy, Totals


@kernel
def _gamma(rng: Generator, shape: float) -> float:
    """Marsaglia and Tsang's (2000) draw, for a shape of at least 1.

    Numba's own `rng.beta` is slower to run and to compile.
    """
    mode = shape - 1.0 / 3.0
    step = 1.0 / math.sqrt(9.0 * mode)
    while True:
        normal = rng.standard_normal()
        root = 1.0 + step * normal
        if root > 0.0:
            cube, square, draw = root * root * root, normal * normal, 1.0 - rng.random()
            if draw < 1.0 - 0.0331 * square * square:
                return mode * cube
            if math.log(draw) < 0.5 * square + mode * (1.0 - cube + math.log(cube)):
                return mode * cube


@compiled
class ThompsonState(NamedTuple):
    totals: Totals
    available: Flags  # (K,)

    def select(self, rng: Generator, context: Any) -> tuple[int, None]:
        chosen = -1 if self.totals.is_bernoulli else self.totals.untried(self.available)
        highest = -math.inf
        for arm in range(len(self.available) if chosen < 0 else 0):
            if self.available[arm]:
                value = self.draw(rng, arm)
                if value > highest:
                    chosen, highest = arm, value
        self.totals.asks[chosen] += 1
        return chosen, None

    def update(self, arm: int, reward: float, note: None) -> None:
        self.totals.add(arm, reward)

    def annotate(self, arm: int, context: Any) -> None:
        self.totals.asks[arm] += 1

    def cancel(self, arm: int, note: None) -> None:
        self.totals.asks[arm] -= 1

    def recommend(self) -> int:
        return int(self.totals.counts.argmax())

    def learn(self, arms: Integers, rewards: Floats, contexts: Any) -> Self:
        self.totals.add_all(arms, rewards)
        return self

    def draw(self, rng: Generator, arm: int) -> float:
        """The arm's mean from its posterior; for Bernoulli rewards, that mean's odds."""
        count, total = float(self.totals.counts[arm]), float(self.totals.sums[arm])
        if self.totals.is_bernoulli:
            return _gamma(rng, 1.0 + total) / _gamma(rng, 1.0 + count - total)
        return total / count + self.totals.noise_sd / math.sqrt(count) * rng.standard_normal()


@settings
class Thompson(LikelihoodPolicy):
    """Draw each arm's mean from its posterior, and play the arm with the highest draw.

    With `likelihood="bernoulli"` the feedback is mapped from `bounds` onto rewards from 0 to 1, and
    after N results that sum to S the posterior is `Beta(1 + S, 1 + N - S)`. With "gaussian" each
    arm is played once first, and then the posterior is `Normal(S / N, noise_sd^2 / N)`. All three
    settings come from the environment unless given. It recommends the arm with the most results.

    Paper: Thompson (1933); Kaufmann, Korda and Munos (2012), "Thompson Sampling: An Asymptotically
    Optimal Finite-Time Analysis"; Lattimore and Szepesvari, section 36.2.
    Assumes: each arm's rewards are independent draws of that likelihood.
    Guarantee: regret that meets Lai and Robbins's lower bound as n grows: ln n times the sum of
    gap / KL(the arm, the best arm).
    Cost: O(K) a round.
    Departures: under "bernoulli", a reward between 0 and 1 counts as that share of a success.
    """

    likelihood: Likelihood | None = None
    noise_sd: NonNegative | None = None
    bounds: Bounds | None = None

    def start(self, task: Task) -> ThompsonState:
        return ThompsonState(self.totals(task), np.ones(len(task.space), np.bool_))
