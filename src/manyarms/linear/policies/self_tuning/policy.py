"""The recommended policy, which learns its own noise level, prior and intercept."""

from manyarms.core.protocol import Policy, Task
from manyarms.core.settings import Positive, settings
from manyarms.linear.context_arms import ContextArms
from manyarms.linear.policies.self_tuning.contexts import ContextState, context_state
from manyarms.linear.policies.self_tuning.fixed_arms import ChallengeState, challenge
from manyarms.linear.policies.self_tuning.thompson import LearnedThompsonState, learned_thompson
from manyarms.linear.spaces import Arms, Ball, ChangingArms, Cube


@settings
class SelfTuning(Policy):
    """Bayesian optimism that learns the noise level, the prior and an intercept from the results.

    It plays the same under any shift or scale of the rewards. The model is refitted by its
    marginal likelihood whenever the results have grown by a quarter. On `Arms` it also learns how
    far the arms' means stray from the linear model, and then trusts their own averages.

    On `Arms` the leader has the highest posterior mean, and the challenger the highest mean plus
    about `optimism * sqrt(2 ln(1 + (t + 10,000) v / 16))` standard deviations, where v is its
    variance over the noise's; an arm's own misfit counts for less. If the two differ, it plays the
    arm, other than the leader, that tells most about their difference for its regret. After 10,
    30, 90, ... results it plays the least tried arm. If its choice still awaits a result, it takes
    a Thompson draw instead. On other spaces it is Thompson sampling, with draws that are
    `optimism * sqrt(ln(t + 10) / 12)` times as wide as the posterior (20 for changing arms).

    Paper: none. It joins a Bayesian index like that of MOSS (Audibert and Bubeck, 2009) to the
    information ratio of Russo and Van Roy (2014). Its constants come from simulation.
    Assumes: means that stay the same, and noise of about one size.
    Guarantee: none is proven; docs/linear.md has measurements.
    Cost: O(Kd + d^2) a round, and O(K d^2 + d^3) a refit.
    Departures: not applicable.
    """

    spaces = (Arms, ChangingArms, Ball, Cube, ContextArms)

    optimism: Positive = 1.0

    def start(self, task: Task) -> ChallengeState | LearnedThompsonState | ContextState:
        if isinstance(task.space, ContextArms):
            return context_state(task.space, self.optimism, None, 0.0)
        if isinstance(task.space, Arms):
            return challenge(task.space, self.optimism)
        return learned_thompson(task.space, self.optimism)
