"""From adversarial to stochastic linear bandits, by one more dimension."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.jit.overloads import copy_unless_compiled
from manyarms.core.protocol import (
    Policy,
    PolicyLike,
    Task,
    attribute,
    known,
    require_instance,
    sign_of,
)
from manyarms.core.settings import Bounds, settings
from manyarms.core.wrapper import Wrapper
from manyarms.linear.augmented import Augmented
from manyarms.linear.facts import Truth, truth_of
from manyarms.linear.policies.exp2 import Exp2
from manyarms.linear.policies.scrible import SCRiBLe
from manyarms.linear.spaces import Arms, Ball, ChangingArms, Cube

_ROUNDING = 1e-9


@compiled
class ArmLayer(NamedTuple):
    """(a, 1) has the index of a, so only the loss is changed."""

    centre: float
    half_width: float

    def feedback(self, loss: float) -> float:
        return (loss - self.centre) / self.half_width


@compiled
class PointLayer(NamedTuple):
    losses: ArmLayer
    padded: Floats  # (d + 1,) ends with 1

    def feedback(self, loss: float) -> float:
        return self.losses.feedback(loss)

    def outward(self, point: Floats) -> Floats:
        if len(point) != len(self.padded) or not abs(point[-1] - 1.0) <= _ROUNDING:
            raise InputError(
                "under Reduction an action is (a, 1): a point a of task.space.base, and then a 1"
            )
        return point[:-1]

    def inward(self, point: Floats) -> Floats:
        for axis in range(len(point)):
            self.padded[axis] = point[axis]
        return copy_unless_compiled(self.padded)


@settings
class Reduction(Wrapper):
    """Run an adversarial policy on a stochastic problem.

    `policy` is given the action set {(a, 1)}. When it picks (a, 1), a is played and it is fed
    the loss `<a, theta> + eta_t`. That is `<(a, 1), theta_t>` for `theta_t = (theta, eta_t)`, an
    adversarial loss in which the noise, and any offset, is the last coordinate.

    On arms, the ball and the cube alike, that set is `Augmented(space)`. The default policy is
    `Exp2` on `Arms`, and otherwise `SCRiBLe`.

    `bounds` is the range of the feedback in the user's units, rewards or losses, and is mapped
    onto losses from -1 to 1. By default it comes from the environment; Gaussian noise has no
    range and counts for one standard deviation. Feedback outside the bounds is never clipped.

    Paper: Lattimore and Szepesvari, section 29.2.
    Assumes: a fixed action set, and feedback within `bounds`.
    Guarantee: the policy's adversarial bound on the augmented set, times half the width of
    `bounds`. With Exp2 that bound is `2 sqrt(3 (d + 1) n ln K)`, and it holds for Gaussian
    noise too.
    Cost: that of the policy in d + 1 dimensions.
    Departures: none.
    """

    # Changing arms are let in so that `settle` can say why they will not do.
    spaces = (Arms, Ball, Cube, ChangingArms)
    goal = "minimize"

    policy: PolicyLike | None = None  # type: ignore[assignment]
    bounds: Bounds | None = None

    def __post_init__(self) -> None:
        if self.policy is None:
            return
        require_instance(self.policy, "a policy")
        if attribute(self.policy, Policy, "goal") != "minimize":
            raise InputError(
                f"Reduction needs an adversarial linear policy such as Exp2, and "
                f"{type(self.policy).__name__} is not one. A policy of your own declares that it "
                'learns from losses with goal = "minimize"'
            )

    def settle(self, task: Task) -> Self:
        if isinstance(task.space, ChangingArms):
            raise InputError(
                "Reduction needs a fixed action set. An adversarial policy competes with the best "
                "single action, but with changing arms regret is against each round's best, so its "
                "guarantee does not carry over. Use LinUCB, LinTS or recommended()"
            )
        if self.policy is None:
            usual = Exp2() if isinstance(task.space, Arms) else SCRiBLe()
            return dataclasses.replace(self, policy=usual).settle(task)
        return super().settle(task)

    def regret_bound(self, task: Task, rounds: Integers) -> Floats | None:
        bound = attribute(self.policy, Policy, "regret_bound")(self.inner_task(task), rounds)
        return None if bound is None else self._scaling()[1] * np.asarray(bound, dtype=float)

    def inner_task(self, task: Task) -> Task:
        """The adversarial problem that the policy faces."""
        facts = {"bounds": (-1.0, 1.0), "loss_bound": 1.0, "intercept": False, "noisy": True}
        if truth := truth_of(task):
            half_width, (low, high) = self._scaling()[1], known(self.bounds, "bounds")
            beyond = max(low - truth.low, truth.high - high) / half_width
            gap = truth.gap / half_width
            facts["truth"] = Truth(-1 - beyond, 1 + beyond, gap, truth.bounded, noisy=True)
        return Task(Augmented(task.space), task.horizon, "minimize", facts)

    def layer(self, task: Task) -> ArmLayer | PointLayer:
        centre, half_width = self._scaling()
        losses = ArmLayer(-sign_of(task.goal) * centre, half_width)
        if isinstance(task.space, Arms):
            return losses
        return PointLayer(losses, np.ones(task.space.dimension + 1))

    def _scaling(self) -> tuple[float, float]:
        low, high = known(self.bounds, "bounds")
        return (low + high) / 2, (high - low) / 2
