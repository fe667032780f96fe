"""Thompson sampling for linear bandits."""

from typing import Any, NamedTuple

from numpy.random import Generator

from manyarms.core.arrays import Flags
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.settings import NonNegative, Positive, settings
from manyarms.linear.context_arms import ContextArms
from manyarms.linear.oracles import all_available, oracle_of, screened
from manyarms.linear.policies.disjoint import DisjointState, Rule, disjoint
from manyarms.linear.spaces import Arms, Ball, ChangingArms, Cube
from manyarms.models.ridge import Ridge, empty_ridge

# With no noise at all, one result would make the posterior singular.
_LEAST_NOISE = 1e-9


@compiled
class LinTSState(NamedTuple):
    spread: float  # inflation * noise_sd
    ridge: Ridge
    oracle: Any
    available: Flags | None

    def select(self, rng: Generator, context: Any) -> tuple[Any, Any]:
        action = self.oracle.best(self.ridge.draw(rng, self.spread), context, self.available)
        return action, self.annotate(action, context)

    def update(self, action: Any, reward: float, note: Any) -> None:
        self.ridge.add(self.oracle.features(action, note), reward, 1.0)

    def annotate(self, action: Any, context: Any) -> Any:
        return self.oracle.note(action, context)


@settings
class LinTS(Policy):
    """Draw a theta from the posterior, and play the action that is best for it.

    The draw is from `N(estimate, (inflation * noise_sd)^2 V^-1)`, with
    `V = (noise_sd / prior_sd)^2 I + sum A_s A_s'`. With `inflation=1` that is the exact posterior
    under the prior `N(0, prior_sd^2 I)` and Gaussian noise.

    Unless given, `noise_sd` comes from the environment, and `prior_sd` is 1 or the norm of the
    environment's theta if that is larger. `intercept`, and the model on `ContextArms`, are as in
    `LinUCB`.

    Paper: Agrawal and Goyal (2013); Lattimore and Szepesvari, section 36.3.
    Assumes: linear means, and noise of standard deviation `noise_sd`.
    Guarantee: Bayesian regret of order `d sqrt(n)`, up to logarithms (Russo and Van Roy, 2014).
    For a fixed theta it has none as it stands; the paper's `d^1.5 sqrt(n)` needs
    `inflation = sqrt(9 d ln(n / delta))`.
    Cost: O(Kd + d^2) a round; O(d^2) on the ball or the cube.
    Departures: `inflation` is 1 by default, far below the paper's.
    """

    spaces = (Arms, ChangingArms, Ball, Cube, ContextArms)

    prior_sd: Positive | None = None
    noise_sd: NonNegative | None = None
    inflation: NonNegative = 1.0
    intercept: bool | None = None

    def defaults(self, task: Task) -> dict[str, Any]:
        return {"prior_sd": 1.0, "intercept": False}

    def start(self, task: Task) -> LinTSState | DisjointState:
        prior_sd, intercept = known(self.prior_sd, "prior_sd"), bool(self.intercept)
        noise_sd = known(self.noise_sd, "noise_sd") or _LEAST_NOISE * prior_sd
        if isinstance(task.space, ContextArms):
            rule = Rule((noise_sd / prior_sd) ** 2, spread=self.inflation * noise_sd)
            return disjoint(task.space, rule)
        return LinTSState(
            spread=self.inflation * noise_sd,
            ridge=empty_ridge(task.space.dimension + intercept, (noise_sd / prior_sd) ** 2),
            oracle=screened(oracle_of(task.space, intercept)),
            available=all_available(task.space),
        )
