"""The recommended policy, which learns its own noise level, prior and intercept."""

from typing import Annotated

from pydantic import Field

from manyarms.core.errors import InputError
from manyarms.core.protocol import Policy, PolicyState, Task
from manyarms.core.settings import HalfLife, Positive, Real, settings
from manyarms.defaults.arms.state import arms_state
from manyarms.defaults.context_arms import context_state
from manyarms.defaults.exploring import exploring
from manyarms.defaults.settings import settings_for
from manyarms.defaults.thompson import learned_thompson
from manyarms.linear.context_arms import ContextArms
from manyarms.linear.oracles import oracle_of
from manyarms.linear.spaces import Arms, Ball, Body, ChangingArms, Cube
from manyarms.models.contextual.hierarchy import arm_loadings
from manyarms.models.coordinates import feature_coordinates


@settings
class SelfTuning(Policy):
    """Bayesian optimism that learns its model, the noise level and an intercept from the results.

    It plays the same under any shift or scale of the rewards. On `Arms` it uses a Gaussian process
    while results are few, where the features are a grid or one or two numbers, and wherever the
    results reject a linear model. Elsewhere it uses that, with a random effect for each arm.

    It plays the highest posterior mean plus about `optimism * sqrt(2 ln(1 + r v / (1 + v)))`
    standard deviations, where v is the arm's variance over the noise's and r grows with the
    results. Open asks are first given results that are drawn from the posterior. About sqrt(t) / 6
    rounds in t may go to a neglected arm. With `identify` it plays a top-two rule. It takes out a
    level that all arms share, be it of a stretch of time or of a set on offer, and plays a known
    arm to measure that. Page's CUSUM tells it when the level has changed.

    On other spaces it is Thompson sampling, with draws that are `optimism * sqrt(ln(t + 10) / 12)`
    times as wide as the posterior (20 for changing arms), and twice that with `identify`. A
    result's weight halves with each `half_life` results.

    On `ContextArms` it is a softmax of upper bounds under a kernel regression for each arm, as
    docs/contexts.md describes. `explore` is the share of choices spread evenly over the arms.

    Paper: none. Its Bayesian index is like that of MOSS (Audibert and Bubeck, 2009), and its
    constants come from simulation.
    Assumes: differences between means that stay the same, unless `half_life` is set.
    Guarantee: none is proven; docs/measurements/linear.md has figures.
    Cost: O(Kd + d^2) a round; O(K d^2 + d^3) a linear fit, and O(K n (n + d)) a fit of the process
    to n arms, at most 256.
    Departures: not applicable.
    """

    spaces = (Arms, ChangingArms, Ball, Cube, ContextArms)

    optimism: Positive = 1.0
    identify: bool = False
    half_life: HalfLife | None = None
    explore: Annotated[Real, Field(ge=0, le=1)] = 0.0

    def start(self, task: Task) -> PolicyState:
        space = task.space
        given = settings_for(task, self.optimism, 1.0, self.identify, self.half_life)
        if isinstance(space, ContextArms):
            loadings = arm_loadings(len(space), space.features)
            sizes = len(space.numbers), len(space.columns)
            return context_state(loadings, *sizes, given, self.explore)
        state: PolicyState
        if isinstance(space, Arms):
            state = arms_state(
                feature_coordinates(space.features, space.unrelated, space.one_hot), given
            )
        else:
            radius = space.radius if isinstance(space, Body) else 0.0
            if self.explore and radius:
                raise InputError(f"explore spreads choices over arms, and {space} has none")
            state = learned_thompson(oracle_of(space, intercept=True), radius, given)
        return exploring(state, self.explore) if self.explore else state
