"""The linear programme of a lower bound: the cheapest plays that together rule out every arm."""

import math

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import kernel

_TOLERANCE = 1e-9
# Far more than it takes; the limit only ends a cycle among tied pivots.
_PIVOTS_AN_ARM = 100


@kernel
def _pivot(table: Floats, row: int, column: int) -> None:
    source, scale = table[row], 1.0 / table[row, column]
    source[column] = 1.0
    for entry in range(len(source)):
        source[entry] *= scale
    for other in range(len(table)):
        target, factor = table[other], table[other, column]
        if other != row and factor != 0.0:
            target[column] = 0.0
            for entry in range(len(source)):
                target[entry] -= factor * source[entry]


@kernel
def cheapest_cover(table: Floats, labels: Integers, amounts: Floats) -> None:
    """Minimise `costs @ amounts`, subject to `amounts @ shares >= 1` and `amounts >= 0`.

    `table` is the square `shares`, with `costs` as a last column. It has one more row, and
    `labels` has two rows, for scratch. Costs are positive, and shares lie from 0 to 1 with 1 on
    the diagonal. So the dual programme is bounded and feasible at 0, and the simplex method
    starts there, without the set-up that makes a general solver a hundred times as slow.
    """
    size = len(amounts)
    for arm in range(size):
        table[size, arm], amounts[arm] = -1.0, 0.0
        labels[0, arm], labels[1, arm] = arm, -1
    for _ in range(_PIVOTS_AN_ARM * size):
        column, least = -1, -_TOLERANCE
        for other in range(size):
            if table[size, other] < least:
                column, least = other, table[size, other]
        if column < 0:
            break
        row, least = -1, math.inf
        for other in range(size):
            if (
                table[other, column] > _TOLERANCE
                and table[other, size] < least * table[other, column]
            ):
                row, least = other, table[other, size] / table[other, column]
        if row < 0:
            break
        _pivot(table, row, column)
        labels[0, row], labels[1, column] = labels[1, column], labels[0, row]
    for column in range(size):
        if labels[1, column] >= 0:
            amounts[labels[1, column]] = max(table[size, column], 0.0)
