"""LinUCB, also called OFUL."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.settings import NonNegative, Positive, settings
from manyarms.linear.context_arms import ContextArms
from manyarms.linear.facts import truth_of
from manyarms.linear.oracles import all_available, oracle_of
from manyarms.linear.policies.disjoint import DisjointState, Rule, disjoint
from manyarms.linear.policies.linucb.search import search_of
from manyarms.linear.spaces import Arms, Ball, ChangingArms, Cube
from manyarms.models.ridge import empty_ridge


@compiled
class LinUCBState(NamedTuple):
    bias_radius: float  # sqrt(lambda) m2
    noise_sd: float
    confidence: Floats  # (1,) 2 ln(1 / delta) + ln(det V / det V_0)
    search: Any
    oracle: Any
    available: Flags | None

    def select(self, rng: Generator, context: Any) -> tuple[Any, Any]:
        radius = self.bias_radius + self.noise_sd * math.sqrt(self.confidence[0])
        action = self.search.best(radius, context, self.available)
        return action, self.annotate(action, context)

    def update(self, action: Any, reward: float, note: Any) -> None:
        self.confidence[0] -= math.log(self.search.add(self.oracle.features(action, note), reward))

    def annotate(self, action: Any, context: Any) -> Any:
        return self.oracle.note(action, context)


@settings
class LinUCB(Policy):
    """Play the arm whose reward could be highest, given a ridge regression's confidence set.

    The index of arm a is `<a, estimate> + radius * sqrt(a' V^-1 a)`, with
    `V = regularization * I + sum A_s A_s'` and `radius = sqrt(regularization) * theta_bound +
    noise_sd * sqrt(2 ln(1 / delta) + ln(det V / det V_0))`. Ties go to the lowest index.

    `noise_sd` and `theta_bound` come from the environment, and `delta` is 1 / horizon, unless
    given. `intercept` adds a constant feature; it is on if the environment has an offset.

    On `ContextArms` each arm has a regression of its own (Li et al., 2010), on a constant, the
    standardised numbers and indicators of the commonest categories. These are renewed whenever the
    results have grown by half, which the guarantee does not cover. Arms' features are not used.

    Paper: Abbasi-Yadkori, Pal and Szepesvari (2011); Lattimore and Szepesvari, chapters 19, 20.
    Assumes: linear means, `|theta| <= theta_bound`, and `noise_sd`-subgaussian noise.
    Guarantee: with probability 1 - delta and means in [-1, 1], regret at most
    `max(radius, 1) sqrt(8 n ln(det V / det V_0))`, which is O(d sqrt(n) log n).
    Cost: O(Kd + d^2) a round on `Arms`, O(K d^2) on `ChangingArms`, O(d^3) on the ball (with no
    intercept), and O(2^d d) on the cube (up to d = 16). The maximum is exact, on the ball to
    about nine digits.
    Departures: none.
    """

    spaces = (Arms, ChangingArms, Ball, Cube, ContextArms)

    regularization: Positive = 1.0
    theta_bound: NonNegative | None = None
    noise_sd: NonNegative | None = None
    delta: Annotated[float, Field(gt=0, le=1)] | None = None
    intercept: bool | None = None

    def defaults(self, task: Task) -> dict[str, Any]:
        return {"delta": 1 / task.horizon, "theta_bound": 1.0, "intercept": False}

    def regret_bound(self, task: Task, rounds: Integers) -> Floats | None:
        truth, intercept = truth_of(task), bool(self.intercept)
        noise_sd, delta = known(self.noise_sd, "noise_sd"), known(self.delta, "delta")
        theta_bound = known(self.theta_bound, "theta_bound")
        if not truth or not truth.suits_regression(noise_sd, intercept):
            return None
        if theta_bound < truth.theta_norm:
            return None
        dimension, squared_norm = task.space.dimension + intercept, truth.radius**2 + intercept
        log_growth = dimension * np.log1p(rounds * squared_norm / (dimension * self.regularization))
        noise_radius = noise_sd * np.sqrt(log_growth - 2 * math.log(delta))
        radius = math.sqrt(self.regularization) * theta_bound + noise_radius
        likely = np.maximum(radius, truth.gap / 2) * np.sqrt(8 * rounds * log_growth)
        bound: Floats = likely + delta * truth.gap * rounds
        return bound

    def start(self, task: Task) -> LinUCBState | DisjointState:
        bias_radius = math.sqrt(self.regularization) * known(self.theta_bound, "theta_bound")
        noise_sd, delta = known(self.noise_sd, "noise_sd"), known(self.delta, "delta")
        if isinstance(task.space, ContextArms):
            rule = Rule(self.regularization, bias_radius, noise_sd, -2 * math.log(delta))
            return disjoint(task.space, rule)
        intercept = bool(self.intercept)
        ridge = empty_ridge(task.space.dimension + intercept, self.regularization)
        return LinUCBState(
            bias_radius=bias_radius,
            noise_sd=noise_sd,
            confidence=np.array([-2 * math.log(delta)]),
            search=search_of(task.space, intercept, ridge),
            oracle=oracle_of(task.space, intercept),
            available=all_available(task.space),
        )
