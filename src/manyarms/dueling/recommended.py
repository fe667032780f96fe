"""The dueling policy to use when in doubt."""

from manyarms.core.protocol import Policy
from manyarms.core.settings import checked
from manyarms.dueling.policies.identify.policy import Identify
from manyarms.dueling.policies.pooled_ucb.policy import PooledUCB


@checked
def recommended(identify: bool = False) -> Policy:
    """The dueling policy with the lowest regret that needs no tuning: `PooledUCB()`.

    With `identify`, the one that names the best item soonest: `Identify()`.
    """
    return Identify() if identify else PooledUCB()
