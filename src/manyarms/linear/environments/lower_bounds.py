"""The instances on which no policy does well (Lattimore and Szepesvari, chapter 24).

Each has unit Gaussian noise and a theta of equal entries with random signs, drawn anew for each
run: the proofs bound the mean regret over the signs, and a policy may be lucky with any one.
"""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Environment
from manyarms.core.settings import checked
from manyarms.linear.environments.stochastic import Stochastic
from manyarms.linear.limits import Dimension
from manyarms.linear.spaces import Ball, Cube


@compiled
class RandomSignsState(NamedTuple):
    problem: Any
    drawn: Integers  # (1,) 0 or 1

    def respond(self, rng: Generator, point: Floats, regret: Floats) -> float:
        if not self.drawn[0]:
            self.drawn[0] = 1
            for axis in range(len(point)):
                self.problem.theta[axis] *= 1.0 if rng.random() < 0.5 else -1.0
        feedback: float = self.problem.respond(rng, point, regret)
        return feedback


class _RandomSigns(Environment):
    @abstractmethod
    def size(self, horizon: int) -> float:
        """Of each entry of theta."""

    def _positive(self, horizon: int) -> Stochastic:
        return Stochastic(self.space, np.full(self.space.dimension, self.size(horizon)))

    def facts(self, horizon: int) -> dict[str, Any]:
        return self._positive(horizon).facts(horizon)

    def start(self, horizon: int) -> RandomSignsState:
        state: Any = self._positive(horizon).start(horizon)
        return RandomSignsState(state._replace(theta=state.theta.copy()), np.zeros(1, np.int64))


class HardCube(_RandomSigns):
    """The cube on which every policy's mean regret is at least `exp(-2) d sqrt(n) / 8`.

    Each entry of theta is `1 / sqrt(n)` or its negative, at random in each run, for horizon n.
    """

    @checked
    def __init__(self, dimension: Dimension) -> None:
        self.dimension, self.space = dimension, Cube(dimension)

    def size(self, horizon: int) -> float:
        return 1 / math.sqrt(horizon)

    def lower_bound(self, rounds: Integers) -> Floats:
        # The proof of Theorem 24.1, stopped at each round.
        size = self.size(rounds[-1])
        bound: Floats = self.dimension * size * rounds * np.exp(-2 * size**2 * rounds) / 8
        return bound


class HardBall(_RandomSigns):
    """The ball on which every policy's mean regret is at least `d sqrt(n) / (16 sqrt(3))`.

    Each entry of theta is `sqrt(d / (48 n))` or its negative, at random in each run, for horizon n.
    The bound holds from round d / 2.
    """

    @checked
    def __init__(self, dimension: Dimension) -> None:
        self.dimension, self.space = dimension, Ball(dimension)

    def size(self, horizon: int) -> float:
        return math.sqrt(self.dimension / (48 * horizon))

    def lower_bound(self, rounds: Integers) -> Floats:
        # The proof of Theorem 24.2, stopped at each round.
        bound = rounds * self.size(rounds[-1]) * math.sqrt(self.dimension) / 4
        return np.where(2 * rounds >= self.dimension, bound, np.nan)
