"""The dueling policy to use when in doubt."""

from manyarms.core.errors import InputError
from manyarms.core.protocol import Policy
from manyarms.core.settings import Count, checked
from manyarms.dueling.policies.identify.policy import Identify
from manyarms.dueling.policies.pooled_ucb.policy import PooledUCB


@checked
def recommended(identify: bool = False, top: Count = 1) -> Policy:
    """The dueling policy with the lowest regret that needs no tuning: `PooledUCB()`.

    With `identify`, the one that names the best item, or the best `top`, soonest: `Identify()`.
    On `Parameters` and `Points` either stands for `PreferenceGP()`.

    Examples:
        >>> items = dueling.Items(["a", "b", "c", "d"])
        >>> study = ma.Study.create(None, items, dueling.recommended(identify=True, top=2))
    """
    if top > 1 and not identify:
        raise InputError(f"top = {top} is for naming the best few; give identify=True too")
    return Identify(top=top) if identify else PooledUCB()
