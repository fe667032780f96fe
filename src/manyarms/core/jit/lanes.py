"""Loops whose passes are independent, which the interpreter then takes all at once.

    for arm in lanes(len(means)):
        scores[arm] = where(eligible[arm], means[arm], -math.inf)

In machine code `arm` is each index in turn. In Python it is the array of them all, so a short study
on thousands of arms need not wait for the compiler. The two agree to the last bit.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numba.extending import overload

from manyarms.core.jit.compilation import INLINED


def lanes(count: int) -> Iterable[Any]:
    return (np.arange(count),) if count else ()


def where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    return np.where(condition, chosen, otherwise)


def highest(values: Any) -> Any:
    """Of the lanes in this pass."""
    return values.max()


def total(integers: Any) -> Any:
    """Of the lanes in this pass. Floats would be rounded in another order."""
    return integers.sum()


# Behind a call, even an inlined one, LLVM no longer vectorises the loop over this range.
overload(lanes, inline="always")(lambda count: lambda count: range(count))
overload(where, jit_options=INLINED)(
    lambda condition, chosen, otherwise: (
        lambda condition, chosen, otherwise: chosen if condition else otherwise
    )
)
overload(highest, jit_options=INLINED)(lambda values: lambda values: values)
overload(total, jit_options=INLINED)(lambda integers: lambda integers: integers)
