"""The policy for those who do not want to choose."""

from manyarms.linear.policies.self_tuning import SelfTuning


def recommended(
    identify: bool = False, half_life: float | None = None, explore: float = 0.0
) -> SelfTuning:
    """The linear policy with the lowest regret that needs no tuning: `SelfTuning()`.

    With `identify` only the final answer matters. A result's weight halves with each `half_life`
    later results. `explore` is the share of choices spread evenly over the arms, which lets the
    log judge other policies.

    Examples:
        >>> variants = linear.Arms(names=["A", "B", "C"])
        >>> study = ma.Study.create(None, variants, linear.recommended(identify=True))
    """
    return SelfTuning(identify=identify, half_life=half_life, explore=explore)
