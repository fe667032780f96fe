"""From adversarial to stochastic linear bandits, by one more dimension."""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import (
    Policy,
    Task,
    attribute,
    known,
    needs_service,
    require_instance,
    settled,
    sign_of,
    started,
)
from manyarms.core.settings import Real, settings
from manyarms.linear.facts import Truth, truth_of
from manyarms.linear.policies.exp2 import Exp2
from manyarms.linear.policies.scrible import SCRiBLe
from manyarms.linear.spaces import Arms, Ball, ChangingArms, Cube


@compiled
class ReductionState(NamedTuple):
    inner: Any
    centre: float
    half_width: float

    def select(self, rng: Generator, context: None) -> Any:
        # The policy names (a, 1) as the environment names a: by its index, or by the point a.
        return self.inner.select(rng, context)

    def update(self, action: Any, loss: float, note: Any) -> None:
        self.inner.update(action, (loss - self.centre) / self.half_width, note)

    def needs_service(self) -> bool:
        return needs_service(self.inner)

    def service(self) -> "ReductionState":
        return self._replace(inner=self.inner.service())


@settings
class Reduction(Policy):
    """Run an adversarial policy on a stochastic problem.

    `policy` is given the action set {(a, 1)}. When it picks (a, 1), a is played and it is fed
    the loss `<a, theta> + eta_t`. That is `<(a, 1), theta_t>` for `theta_t = (theta, eta_t)`, an
    adversarial loss in which the noise, and any offset, is the last coordinate.

    The augmented ball and cube are flat. There `policy` works within their plane: it is given the
    ball or cube itself and the facts `intercept` and `noisy`, and must estimate losses in a way
    that a shared offset does not bias, as `SCRiBLe` and `BallFTRL` do. The default policy is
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

    policy: Any = None
    bounds: tuple[Real, Real] | None = None

    def __post_init__(self) -> None:
        if self.bounds is not None and not self.bounds[0] < self.bounds[1]:
            raise InputError(f"Reduction: bounds = {self.bounds}: the lower must come first")
        if self.policy is None:
            return
        require_instance(self.policy, "a policy")
        if attribute(self.policy, Policy, "goal") != "minimize":
            raise InputError(
                f"Reduction needs an adversarial linear policy such as Exp2, and "
                f"{type(self.policy).__name__} is not one. A policy of your own declares that it "
                'learns from losses with goal = "minimize"'
            )

    @property
    def stream(self) -> str:
        # The reduced run and the augmented adversarial run then draw the same numbers.
        return str(attribute(self.policy, Policy, "stream"))

    @property
    def sequential(self) -> bool:  # type: ignore[override]
        return bool(attribute(self.policy, Policy, "sequential"))

    def settle(self, task: Task) -> Self:
        if isinstance(task.space, ChangingArms):
            raise InputError(
                "Reduction needs a fixed action set. An adversarial policy competes with the best "
                "single action, but with changing arms regret is against each round's best, so its "
                "guarantee does not carry over. Use LinUCB, LinTS or recommended()"
            )
        outer, inner = super().settle(task), self.policy
        if inner is None:
            inner = Exp2() if isinstance(task.space, Arms) else SCRiBLe()
        return dataclasses.replace(outer, policy=settled(inner, outer._augmented(task)))

    def regret_bound(self, task: Task, rounds: Integers) -> Floats | None:
        bound = attribute(self.policy, Policy, "regret_bound")(self._augmented(task), rounds)
        return None if bound is None else self._scaling()[1] * np.asarray(bound, dtype=float)

    def start(self, task: Task) -> ReductionState:
        centre, half_width = self._scaling()
        inner = started(self.policy, self._augmented(task))
        return ReductionState(inner, -sign_of(task.goal) * centre, half_width)

    def _scaling(self) -> tuple[float, float]:
        low, high = known(self.bounds, "bounds")
        return (low + high) / 2, (high - low) / 2

    def _augmented(self, task: Task) -> Task:
        """The adversarial problem that the policy faces."""
        finite, truth = isinstance(task.space, Arms), truth_of(task)
        facts = {"bounds": (-1.0, 1.0), "loss_bound": 1.0, "intercept": not finite, "noisy": True}
        if truth:
            half_width, (low, high) = self._scaling()[1], known(self.bounds, "bounds")
            beyond = max(low - truth.low, truth.high - high) / half_width
            gap = truth.gap / half_width
            facts["truth"] = Truth(-1 - beyond, 1 + beyond, gap, truth.bounded, not finite, True)
        return Task(task.space.augmented if finite else task.space, task.horizon, "minimize", facts)
