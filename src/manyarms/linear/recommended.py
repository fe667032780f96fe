"""The policy for those who do not want to choose."""

from manyarms.linear.policies.self_tuning.policy import SelfTuning


def recommended() -> SelfTuning:
    """The linear policy with the lowest regret that needs no tuning: `SelfTuning()`."""
    return SelfTuning()
