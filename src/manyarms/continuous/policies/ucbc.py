"""UCB over equal bins of a continuum."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.continuous.policies.grids import MAX_BINS, balanced_side, place_in_bin, reward_unit
from manyarms.continuous.policies.tally import Tally, empty_tally
from manyarms.core.arrays import Floats
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.settings import Count, Horizon, NonNegative, settings
from manyarms.finite import UCB
from manyarms.spaces.box import Box


@compiled
class UCBCState(NamedTuple):
    learner: Any
    unit: float
    side: int
    tally: Tally
    point: Floats  # (D,)

    def select(self, rng: Generator, context: Any) -> tuple[Floats, int]:
        number, _ = self.learner.select(rng, 0)
        place_in_bin(number, self.side, 0.0, self.point)
        for axis in range(len(self.point)):
            self.point[axis] = min(self.point[axis] + rng.random() / self.side, 1.0)
        return self.point, number

    def update(self, point: Floats, reward: float, number: int) -> None:
        self.learner.update(0, number, reward / self.unit, 1.0)
        self.tally.add(number, reward / self.unit)

    def annotate(self, point: Floats, context: Any) -> int:
        number = 0
        for axis in range(len(point) - 1, -1, -1):
            number = number * self.side + min(int(point[axis] * self.side), self.side - 1)
        return number

    def recommend(self) -> Floats:
        point = np.empty(len(self.point))
        place_in_bin(self.tally.surest(len(self.tally.counts), 0.5)[0], self.side, 0.5, point)
        return point


@settings
class UCBC(Policy):
    """Cut each axis into `bins` equal parts, choose a bin by UCB, and play a uniform point of it.

    It tries each bin once, and then takes the highest `m + 2 noise_sd sqrt(2 ln t / N)`.
    `bins` is `(n / ln n)^(1 / (2 + D))` by default, which suits a Lipschitz function. On a line,
    `(n / ln n)^(1/4)` suits smooth peaks. It recommends the middle of the bin with the highest
    lower bound.

    Paper: Auer, Ortner and Szepesvari (2007), "Improved Rates for the Stochastic Continuum-Armed
    Bandit Problem".
    Assumes: f is Hoelder continuous at its maxima.
    Guarantee: on a line, regret O(n^(2/3) (ln n)^(1/3)) for a Lipschitz function, and with the
    fewer bins O(sqrt(n ln n)) for finitely many quadratic peaks.
    Cost: O(D + log^2 bins) a round.
    Departures: the paper has one axis, and rewards in [0, 1], which is `noise_sd = 1/2`.
    """

    spaces = (Box,)

    bins: Count | None = None
    noise_sd: NonNegative | None = None
    horizon: Horizon | None = None

    def start(self, task: Task) -> UCBCState:
        dimension = task.space.dimension
        side = self.bins or balanced_side(known(self.horizon, "horizon"), dimension)
        if (bins := side**dimension) > MAX_BINS:
            raise InputError(
                f"bins = {side} on each of {dimension} axes; the limit is {MAX_BINS:,} in all"
            )
        learner, unit = UCB(exploration=2.0).learners(bins), reward_unit(self.noise_sd)
        return UCBCState(learner, unit, side, empty_tally(bins), np.zeros(dimension))
