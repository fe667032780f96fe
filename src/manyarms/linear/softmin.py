"""Exponential weights, in a form that vector units can work out."""

import math

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.core.compilation import kernel
from manyarms.linear.algebra import least

_LN_2 = math.log(2)
# No such weight is ever drawn, and smaller ones would lead to slow, subnormal numbers.
_LEAST_POWER = -300.0


@kernel
def _two_to_the(power: float) -> float:
    """To 15 digits, by Pade's approximant. A loop that calls `math.exp` is not vectorised."""
    whole = math.floor(power + 0.5)
    rest = (power - whole) * _LN_2
    square = rest * rest
    even = 30240.0 + square * (3360.0 + square * 30.0)
    odd = rest * (15120.0 + square * (420.0 + square))
    scale: float = np.int64((whole + 1023) << 52).view(np.float64)
    return scale * (even + odd) / (even - odd)


@kernel
def softmin(losses: Floats, rate: float, chances: Floats) -> None:
    """Chances in proportion to `exp(-rate * loss)`."""
    lowest, slope, total = least(losses), rate / _LN_2, 0.0
    for arm in range(len(losses)):
        power = slope * (lowest - losses[arm])
        chances[arm] = _two_to_the(power if power > _LEAST_POWER else _LEAST_POWER)
    for arm in range(len(losses)):
        total += chances[arm]
    share = 1.0 / total
    for arm in range(len(losses)):
        chances[arm] *= share
