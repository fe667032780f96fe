"""Follow the regularised leader on the unit ball."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import Horizon, Positive, settings
from manyarms.linear.augmented import Augmented, body_of
from manyarms.linear.facts import truth_of
from manyarms.linear.spaces import Ball
from manyarms.models.algebra import dot


def _cost_of_rate(dimension: int, noisy: bool) -> int:
    """A round's regret over eta: 2d for shrinking the ball, and the estimates' variance."""
    return 2 * dimension + (dimension * dimension if noisy else dimension)


@compiled
class BallFTRLState(NamedTuple):
    rate: float  # eta / loss_bound
    limit: float  # r, the largest norm of the mean action
    estimate: Floats  # (d,) eta times the sum of the estimated loss vectors
    point: Floats  # (d,), or (d + 1,) and ending with 1

    def select(self, rng: Generator, context: None) -> tuple[Floats, float]:
        """The note times the point and its loss is the estimate of the loss vector."""
        dimension, length = len(self.estimate), math.sqrt(dot(self.estimate, self.estimate))
        norm = min(length / (1.0 + length), self.limit)
        if rng.random() < norm:
            for axis in range(dimension):
                self.point[axis] = -self.estimate[axis] / length
            return self.point, 0.0
        drawn = uniform_index(rng, 2 * dimension)
        for axis in range(dimension):
            self.point[axis] = 0.0
        self.point[drawn >> 1] = -1.0 if drawn & 1 else 1.0
        return self.point, dimension / (1.0 - norm)

    def update(self, point: Floats, loss: float, weight: float) -> None:
        for axis in range(len(self.estimate)):
            self.estimate[axis] += self.rate * weight * loss * point[axis]


@settings
class BallFTRL(Policy):
    """Follow the regularised leader on the unit ball, exploring along the axes.

    The mean action is `x = -eta L / (1 + eta |L|)`, shrunk to a norm of at most `1 - 2 eta d`.
    With chance |x| it plays `x / |x|`. Otherwise it plays a random signed axis U, and adds
    `d U Y / ((1 - |x|) loss_bound)` to L.

    The default `learning_rate`, eta, is `sqrt(ln n / (3 d n))` for `horizon` n. `noisy` says that
    the losses hold noise or an offset that all actions share, as under `Reduction`. That raises the
    estimates' variance from d to d^2, and makes the default `sqrt(ln n / ((2d + d^2) n))`.
    On an `Augmented` ball it works within that plane, and d is the base's.

    Paper: Bubeck, Cesa-Bianchi and Kakade (2012); Lattimore and Szepesvari, sections 28.4, 29.5.
    Assumes: every loss lies within `loss_bound` of zero.
    Guarantee: expected regret at most `2 * loss_bound * sqrt(3 d n ln n)`; if `noisy`, at most
    `2 * loss_bound * sqrt((2d + d^2) n ln n)`.
    Cost: O(d) a round.
    Departures: the default rate is capped at 1 / (4d), which matters only for short horizons.
    """

    spaces = (Ball, Augmented)
    goal = "minimize"

    learning_rate: Positive | None = None
    loss_bound: Positive | None = None
    noisy: bool | None = None
    horizon: Horizon | None = None

    def defaults(self, task: Task) -> dict[str, Any]:
        if not body_of(task.space).is_round:
            raise InputError(f"BallFTRL needs a ball, and this is {task.space}; SCRiBLe suits it")
        dimension, horizon = body_of(task.space).dimension, max(self.horizon or task.horizon, 2)
        noisy = task.facts.get("noisy", False) if self.noisy is None else self.noisy
        rate = math.sqrt(math.log(horizon) / (_cost_of_rate(dimension, noisy) * horizon))
        return {"learning_rate": min(rate, 1 / (4 * dimension)), "loss_bound": 1.0, "noisy": noisy}

    def regret_bound(self, task: Task, rounds: Integers) -> Floats | None:
        truth, scale = truth_of(task), known(self.loss_bound, "loss_bound")
        if not (truth and truth.bounded and truth.is_within(scale)):
            return None
        rate, dimension = known(self.learning_rate, "learning_rate"), body_of(task.space).dimension
        a_round = rate * _cost_of_rate(dimension, truth.noisy)
        bound: Floats = scale * (-math.log(2 * rate * dimension) / rate + a_round * rounds)
        return bound

    def start(self, task: Task) -> BallFTRLState:
        rate, dimension = known(self.learning_rate, "learning_rate"), body_of(task.space).dimension
        if 2 * rate * dimension >= 1:
            raise InputError(
                f"learning_rate = {rate:g} must be below 1 / (2d) = {1 / (2 * dimension):g}"
            )
        return BallFTRLState(
            rate=rate / known(self.loss_bound, "loss_bound"),
            limit=1 - 2 * rate * dimension,
            estimate=np.zeros(dimension),
            point=np.ones(task.space.dimension),
        )
