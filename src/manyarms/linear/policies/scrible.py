"""SCRiBLe: self-concordant regularisation in bandit learning."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.settings import Horizon, Positive, settings
from manyarms.linear.augmented import Augmented, body_of
from manyarms.linear.facts import truth_of
from manyarms.linear.spaces import Ball, Body, Cube
from manyarms.models.algebra import dot, draw_direction

# Only losses far beyond `loss_bound` take the estimate here; they would go on to overflow it.
_LARGEST_ESTIMATE = 1e12


def _barrier_parameter(space: Body) -> int:
    return 1 if space.is_round else space.dimension


@compiled
class SCRiBLeState(NamedTuple):
    """With `q = 1 + sqrt(1 + |eta L|^2)`, the ball's leader is `-eta L / q`, where the barrier's
    curvature is `q (q - 1)` along the leader and q across it. The cube is d balls of one dimension.
    """

    rate: float  # eta / loss_bound
    is_round: bool
    estimate: Floats  # (d,) eta L
    point: Floats  # (d,), or (d + 1,) and ending with 1
    direction: Floats  # (d,) H^(1/2) u

    def select(self, rng: Generator, context: None) -> tuple[Floats, Floats]:
        draw_direction(rng, self.direction)
        if self.is_round:
            self._step_in_ball()
        else:
            self._step_in_cube()
        return self.point, self.direction

    def update(self, point: Floats, loss: float, direction: Floats) -> None:
        for axis in range(len(direction)):
            moved = self.estimate[axis] + self.rate * len(direction) * loss * direction[axis]
            self.estimate[axis] = max(-_LARGEST_ESTIMATE, min(moved, _LARGEST_ESTIMATE))

    def _step_in_ball(self) -> None:
        squared = dot(self.estimate, self.estimate)
        q = 1.0 + math.sqrt(1.0 + squared)
        across, along = math.sqrt(q), math.sqrt(q * (q - 1.0))
        share = dot(self.direction, self.estimate) / squared if squared > 0.0 else 0.0
        for axis in range(len(self.estimate)):
            radial = share * self.estimate[axis]
            sideways = self.direction[axis] - radial
            self.point[axis] = radial / along + sideways / across - self.estimate[axis] / q
            self.direction[axis] = radial * along + sideways * across

    def _step_in_cube(self) -> None:
        for axis in range(len(self.estimate)):
            q = 1.0 + math.sqrt(1.0 + self.estimate[axis] * self.estimate[axis])
            along = math.sqrt(q * (q - 1.0))
            self.point[axis] = self.direction[axis] / along - self.estimate[axis] / q
            self.direction[axis] *= along


@settings
class SCRiBLe(Policy):
    """Follow the leader under a barrier, exploring within the barrier's own ellipsoid.

    The leader x minimises `eta <x, L> + F(x)`, where F is `-ln(1 - |x|^2)` on the ball (nu = 1)
    and the sum of that over the axes on the cube (nu = d). With H the Hessian of F at x and u a
    random unit vector, it plays `x + H^(-1/2) u` and adds `d Y H^(1/2) u / loss_bound` to L. The
    default `learning_rate`, eta, is `sqrt(nu ln n / (2 d^2 n))` for `horizon` n. On an
    `Augmented` ball or cube it works within that plane, and d is the base's.

    Paper: Abernethy, Hazan and Rakhlin (2008, 2012).
    Assumes: every loss lies within `loss_bound` of zero. Noise and offsets cancel in L.
    Guarantee: expected regret at most `loss_bound * (d sqrt(8 nu n ln n) + 2)`.
    Cost: O(d) a round.
    Departures: u is uniform on the sphere, where the paper takes a signed eigenvector of H; the
    two have the same second moments. The default rate is capped at 1 / (4d).
    """

    spaces = (Ball, Cube, Augmented)
    goal = "minimize"

    learning_rate: Positive | None = None
    loss_bound: Positive | None = None
    horizon: Horizon | None = None

    def defaults(self, task: Task) -> dict[str, Any]:
        body, horizon = body_of(task.space), max(self.horizon or task.horizon, 2)
        rate = math.sqrt(_barrier_parameter(body) * math.log(horizon) / (2 * horizon))
        return {"learning_rate": min(rate, 1 / 4) / body.dimension, "loss_bound": 1.0}

    def regret_bound(self, task: Task, rounds: Integers) -> Floats | None:
        truth, scale = truth_of(task), known(self.loss_bound, "loss_bound")
        rate, body = known(self.learning_rate, "learning_rate"), body_of(task.space)
        dimension = body.dimension
        if not (truth and truth.bounded and truth.is_within(scale)) or rate > 1 / 4 / dimension:
            return None
        penalty = _barrier_parameter(body) * np.log(rounds) / rate
        bound: Floats = scale * (penalty + 2 * rate * dimension**2 * rounds + 2)
        return bound

    def start(self, task: Task) -> SCRiBLeState:
        body = body_of(task.space)
        return SCRiBLeState(
            known(self.learning_rate, "learning_rate") / known(self.loss_bound, "loss_bound"),
            body.is_round,
            estimate=np.zeros(body.dimension),
            point=np.ones(task.space.dimension),
            direction=np.zeros(body.dimension),
        )
