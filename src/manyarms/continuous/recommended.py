"""The policy to use without further thought."""

from manyarms.continuous.policies.adaptive_gp.policy import AdaptiveGP


def recommended() -> AdaptiveGP:
    """The continuous-armed policy with the lowest regret that needs no tuning."""
    return AdaptiveGP()
