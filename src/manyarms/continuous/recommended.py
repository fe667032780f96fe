"""The policy to use without further thought."""

from manyarms.continuous.policies.adaptive_gp import AdaptiveGP


def recommended(identify: bool = False, half_life: float | None = None) -> AdaptiveGP:
    """The continuous-armed policy with the lowest regret that needs no tuning.

    With `identify` only the final answer matters. A result's weight halves with each `half_life`
    later results.

    Examples:
        >>> prices = continuous.Box({"price": (10, 100)})
        >>> study = ma.Study.create(None, prices, continuous.recommended(half_life=200))
    """
    return AdaptiveGP(identify=identify, half_life=half_life)
