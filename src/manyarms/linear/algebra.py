"""Small dense algebra for the round-by-round work.

BLAS costs more to call than these sizes take, and may sum in any order. These loops sum in a
fixed order, so compiled and interpreted runs agree to the last bit.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import CACHE_LINE, Floats, aligned_empty, read_only
from manyarms.core.compilation import kernel
from manyarms.linear.lanes import (
    LANES,
    find,
    keep_rolled,
    larger,
    largest,
    load,
    plus,
    store,
    summed,
    times,
    zeros,
)

# The lanes from place n of this end in n ones.
_KEPT = np.repeat([0.0, 1.0], LANES)


@kernel
def dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for index in range(len(one)):
        keep_rolled()
        total += one[index] * other[index]
    return total


@kernel
def draw_direction(rng: Generator, out: Floats) -> None:
    """A unit vector, uniform on the sphere."""
    for axis in range(len(out)):
        out[axis] = rng.standard_normal()
    length = math.sqrt(dot(out, out))
    for axis in range(len(out)):
        out[axis] /= length


@kernel
def least(values: Floats) -> float:
    lowest = math.inf
    for index in range(len(values)):
        lowest = values[index] if values[index] < lowest else lowest
    return lowest


@kernel
def first_largest(values: Floats) -> int:
    """`argmax`, without NaN, and without a branch that the processor would have to guess."""
    last, first = len(values) - LANES, 0
    if last < 0:
        for index in range(len(values)):
            keep_rolled()
            first = index if values[index] > values[first] else first
        return first
    tops = load(values, last)
    for at in range(0, last, LANES):
        tops = larger(load(values, at), tops)
    top = largest(tops)
    first = last + find(load(values, last), top) % LANES
    for at in range((last - 1) // LANES * LANES, -1, -LANES):
        lane = find(load(values, at), top)
        first = at + lane if lane < LANES else first
    return first


def as_columns(rows: Floats, dtype: Any = np.float64) -> Floats:
    """The frozen transpose that `combine_rows` reads fastest, filled out with zeros.

    Its rows take an odd number of whole cache lines, so that they do not compete for the same few.
    """
    lines = -(-len(rows) * np.dtype(dtype).itemsize // CACHE_LINE) | 1
    block = aligned_empty(rows.shape[1] * lines * CACHE_LINE)
    columns: Floats = block.reshape(rows.shape[1], lines * CACHE_LINE).view(dtype)
    columns[:, : len(rows)], columns[:, len(rows) :] = rows.T, 0.0
    return read_only(columns)


@kernel
def combine_rows(matrix: Floats, weights: Floats, out: Floats) -> None:
    """`out = weights @ matrix`, for as many columns as `out` has. The last lanes overlap others."""
    (rows, stride), columns = matrix.shape, len(out)
    last = columns - LANES
    if last < 0:
        for column in range(columns):
            total = weights[0] * matrix[0, column] if rows else 0.0
            for row in range(1, rows):
                keep_rolled()
                total += weights[row] * matrix[row, column]
            out[column] = total
        return
    for first in range(0, columns, 4 * LANES):
        i, j = min(first, last), min(first + LANES, last)
        k, m = min(first + 2 * LANES, last), min(first + 3 * LANES, last)
        a = b = c = d = zeros(out)
        for row in range(rows):
            weight, at = weights[row], row * stride
            a, b = plus(a, weight, load(matrix, at + i)), plus(b, weight, load(matrix, at + j))
            c, d = plus(c, weight, load(matrix, at + k)), plus(d, weight, load(matrix, at + m))
        store(out, i, a)
        store(out, j, b)
        store(out, k, c)
        store(out, m, d)


@kernel
def dot_rows(matrix: Floats, vector: Floats, out: Floats) -> None:
    """`out = matrix @ vector`."""
    rows, columns = matrix.shape
    last = columns - LANES
    if last < 0:
        for row in range(rows):
            keep_rolled()
            out[row] = dot(matrix[row], vector)
        return
    # Where the last lanes overlap those before, they count for nothing.
    tail = times(load(_KEPT, columns % LANES or LANES), load(vector, last))
    for row in range(rows):
        sums = times(tail, load(matrix, row * columns + last))
        for at in range(0, last, LANES):
            sums = plus(sums, load(vector, at), load(matrix, row * columns + at))
        out[row] = summed(sums)


@kernel
def subtract_outer(matrix: Floats, scale: float, left: Floats, right: Floats) -> None:
    """`matrix -= scale * outer(left, right)`."""
    rows, columns = matrix.shape
    last = columns - LANES
    if last < 0:
        for row in range(rows):
            keep_rolled()
            weight = scale * left[row]
            for column in range(columns):
                keep_rolled()
                matrix[row, column] -= weight * right[column]
        return
    for row in range(rows):
        weight, first = -scale * left[row], row * columns
        # The last lanes overlap those before, and must be read before those change.
        tail = plus(load(matrix, first + last), weight, load(right, last))
        for at in range(0, last, LANES):
            store(matrix, first + at, plus(load(matrix, first + at), weight, load(right, at)))
        store(matrix, first + last, tail)
