"""How much evidence names an item, so that the chance of ever naming a wrong one is bounded.

Call an item wrong if a rival beats it by more than the tolerance. Its mean wealth against all such
rivals is a fair bet, so by Ville's inequality it reaches `1 / (alpha * share)` with a chance of at
most `alpha * share`. The wrong items' shares add up to at most 1.

**Exempt rivals.** An item need not pass those that are retired or are named with it. If it passes
all but r rivals, that mean is still `1 / (1 + r)` of its least wealth, however the r were chosen.

**Shares.** Equal ones are `1 / K`. But few items can each lose to few others: by Landau's theorem
on tournaments, if item i loses to d_i >= 1 others then the sum of `q ** (d_i - 1)` is at most
`3 + q ** 2 / (1 - q)`. So one half is shared equally, and the other in that proportion. For the
second half the bet is multiplied by the item's bets that it beats its other `d_i - 1` conquerors
outright, which is fair as well if different pairs' results are independent. Not knowing who they
are, we count each rival whose factor `q * wealth` is below 1. A leader that is clearly ahead of all
but one thus needs about the same evidence among a thousand items as among six.
"""

import math

from manyarms.core.arrays import Floats
from manyarms.core.jit.compilation import kernel
from manyarms.inference.duels.betting import HeadToHead

_EQUAL_PART, _DECAY = 0.4, 0.5
_LANDAU = 3.0 + _DECAY**2 / (1.0 - _DECAY)
# With fewer items, equal shares are about as large as any.
_FEWEST_FOR_LANDAU = 10


@kernel
def log_e_needed(items: int, confidence: float, exempt: int = 0) -> float:
    """Against each rival, with equal shares."""
    return math.log(items * (1.0 + exempt) / (1.0 - confidence))


@kernel
def fill_needs(
    results: HeadToHead, item: int, confidence: float, tolerance: float, needs: Floats
) -> None:
    """The log e-value that names this item alone, against each rival, with none exempt."""
    items, total = len(needs), 0.0
    if items < _FEWEST_FOR_LANDAU:
        needs[:] = log_e_needed(items, confidence, 0)
        return
    for rival in range(items):
        factor = math.log(_DECAY) + results.log_e_ahead(item, rival, tolerance)
        needs[rival] = min(factor, 0.0) if rival != item else 0.0
        total += needs[rival]
    for rival in range(items):
        share = _EQUAL_PART / items + (1.0 - _EQUAL_PART) / _LANDAU * math.exp(total - needs[rival])
        needs[rival] = -math.log((1.0 - confidence) * share)
