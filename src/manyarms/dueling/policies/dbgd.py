"""Dueling Bandit Gradient Descent."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import MAX_MAGNITUDE, Floats
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.settings import Positive, settings
from manyarms.dueling.points import Points, Region

Length = Annotated[Positive, Field(le=MAX_MAGNITUDE)]


@compiled
class DBGDState(NamedTuple):
    probe: float
    step: float
    region: Region
    point: Floats  # (d,)
    pair: Floats  # (2, d) the last duel
    direction: Floats  # (d,) of its second point

    def select(self, rng: Generator, context: None) -> tuple[Floats, Floats]:
        squares = 0.0
        while squares == 0.0:
            for axis in range(len(self.point)):
                self.direction[axis] = rng.standard_normal()
                squares += self.direction[axis] * self.direction[axis]
        length = math.sqrt(squares)
        for axis in range(len(self.point)):
            self.direction[axis] /= length
            self.pair[0, axis] = self.point[axis]
            self.pair[1, axis] = self.point[axis] + self.probe * self.direction[axis]
        self.region.project(self.pair[1])
        return self.pair, self.direction

    def update(self, pair: Floats, score: float, direction: Floats) -> None:
        for axis in range(len(self.point)):
            self.point[axis] += self.step * (1.0 - score) * direction[axis]
        self.region.project(self.point)


@settings
class DBGD(Policy):
    """Duel the present point against one nearby, and take a small step that way if it wins.

    It starts at the origin. The second point is `probe` away in a random direction, and the step is
    `step` long; both are projected into the space. With R the radius of the ball that holds the
    space, n the horizon and L `lipschitz`, the steepest slope of a win probability, `probe`
    defaults to `sqrt(2 R d / (13 L)) / n^(1/4)` and `step` to `R / sqrt(n)`. Unless the environment
    states it, L is taken to be `1 / R`.

    Paper: Yue and Joachims (2009), "Interactively Optimizing Information Retrieval Systems as a
    Dueling Bandits Problem".
    Assumes: a strictly concave utility, and a smooth link from utilities to win probabilities.
    Guarantee: expected strong regret at most `2 n^(3/4) sqrt(26 R d L)`, for large enough n.
    Cost: O(d) a round.
    Departures: a score between 0 and 1 takes that part of a step.
    """

    spaces = (Points,)

    probe: Length | None = None
    step: Length | None = None
    lipschitz: Positive | None = None

    def defaults(self, task: Task) -> dict[str, float]:
        radius, horizon = task.space.outer_radius, task.horizon
        lipschitz = self.lipschitz or task.facts.get("lipschitz", 1 / radius)
        probe = math.sqrt(2 * radius * task.space.dimension / (13 * lipschitz)) / horizon**0.25
        return {"probe": probe, "step": radius / math.sqrt(horizon), "lipschitz": lipschitz}

    def start(self, task: Task) -> DBGDState:
        dimension = task.space.dimension
        return DBGDState(
            probe=known(self.probe, "probe"),
            step=known(self.step, "step"),
            region=task.space.guard(),
            point=np.zeros(dimension),
            pair=np.zeros((2, dimension)),
            direction=np.zeros(dimension),
        )
