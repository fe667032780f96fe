"""Small dense algebra for the round-by-round work.

BLAS costs more to call than these sizes take, and may sum in any order. These loops sum in a
fixed order, so compiled and interpreted runs agree to the last bit.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, aligned_empty
from manyarms.core.jit.compilation import kernel
from manyarms.core.jit.lanes import highest, lanes, where

Four = tuple[float, float, float, float]
_LEAST_INTEGER = -(2**63)


@kernel
def dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for index in range(len(one)):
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
    """`argmax`, without NaN. Vector units can reduce integers, but not floats, in any order."""
    bits = values.view(np.int64)
    largest = _LEAST_INTEGER
    for index in lanes(len(bits)):
        largest = max(largest, highest(_in_float_order(bits[index])))
    wanted, before_end = _in_float_order(largest), 0
    for index in lanes(len(bits)):
        before_end = max(before_end, highest(where(bits[index] == wanted, len(bits) - index, 0)))
    return int(len(bits) - before_end)


@kernel
def _in_float_order(bits: int) -> int:
    """Flips the bits of negative floats so that they sort as integers. It is its own inverse."""
    return bits ^ ((bits >> 63) & ~_LEAST_INTEGER)


@kernel
def _mixed(matrix: Floats, weights: Four, row: int, column: Any) -> Any:
    """The weighted sum of this entry and the three below it."""
    a, b, c, d = weights
    near = a * matrix[row, column] + b * matrix[row + 1, column]
    return near + (c * matrix[row + 2, column] + d * matrix[row + 3, column])


@kernel
def _scaled(matrix: Floats, weights: Floats, row: int, column: int) -> Four:
    return (
        weights[row] * matrix[row, column],
        weights[row + 1] * matrix[row + 1, column],
        weights[row + 2] * matrix[row + 2, column],
        weights[row + 3] * matrix[row + 3, column],
    )


@kernel
def combine_rows(matrix: Floats, weights: Floats, out: Floats) -> None:
    """`out = weights @ matrix`, four rows to a pass, so that `out` is seldom reloaded."""
    rows, columns = matrix.shape
    for column in lanes(columns):
        out[column] = 0.0
    for block in range(rows // 4):
        row = 4 * block
        four = weights[row], weights[row + 1], weights[row + 2], weights[row + 3]
        for column in lanes(columns):
            out[column] += _mixed(matrix, four, row, column)
    for row in range(rows - rows % 4, rows):
        weight = weights[row]
        for column in lanes(columns):
            out[column] += weight * matrix[row, column]


@kernel
def dot_rows(matrix: Floats, vector: Floats, out: Floats) -> None:
    """`out = matrix @ vector`, four rows to a pass, so that no sum waits for itself."""
    rows, columns = matrix.shape
    for block in range(rows // 4):
        row = 4 * block
        a = b = c = d = 0.0
        for column in range(columns):
            a += matrix[row, column] * vector[column]
            b += matrix[row + 1, column] * vector[column]
            c += matrix[row + 2, column] * vector[column]
            d += matrix[row + 3, column] * vector[column]
        out[row], out[row + 1], out[row + 2], out[row + 3] = a, b, c, d
    for row in range(rows - rows % 4, rows):
        out[row] = dot(matrix[row], vector)


@kernel
def subtract_outer(matrix: Floats, scale: float, left: Floats, right: Floats) -> None:
    """`matrix -= scale * outer(left, right)`."""
    for row in range(len(left)):
        weight = scale * left[row]
        for column in lanes(len(right)):
            matrix[row, column] -= weight * right[column]


@kernel
def set_moments(rows: Floats, weights: Floats, out: Floats) -> None:
    """The lower triangle of `sum weights[k] * outer(rows[k], rows[k])`, eight rows to a pass.

    The rows and `out` are filled out by `in_whole_vectors`, so that no inner loop has a remainder.
    """
    count, size = len(rows), len(out)
    for down in range(size):
        for across in range(out.shape[1]):
            out[down, across] = 0.0
    for block in range(count // 8):
        row = 8 * block
        for down in range(size):
            early, late = _scaled(rows, weights, row, down), _scaled(rows, weights, row + 4, down)
            for across in range((down | 7) + 1):
                total = out[down, across] + _mixed(rows, early, row, across)
                out[down, across] = total + _mixed(rows, late, row + 4, across)
    row = count - count % 8
    for down in range(size):
        if count - row >= 4:
            four = _scaled(rows, weights, row, down)
            for across in range(down + 1):
                out[down, across] += _mixed(rows, four, row, across)
        for single in range(count - count % 4, count):
            weight = weights[single] * rows[single, down]
            for across in range(down + 1):
                out[down, across] += weight * rows[single, across]


def in_whole_vectors(matrix: Floats) -> Floats:
    """A copy whose rows are filled out with zeros to a multiple of eight."""
    rows, columns = len(matrix), (matrix.shape[1] - 1 | 7) + 1
    copy = aligned_empty(rows * columns * matrix.itemsize).view(np.float64).reshape(rows, columns)
    copy[:, : matrix.shape[1]], copy[:, matrix.shape[1] :] = matrix, 0.0
    return copy


@kernel
def factorise(matrix: Floats) -> bool:
    """Cholesky's factor, in place of the lower triangle; False if it is not positive definite."""
    for row in range(len(matrix)):
        for column in range(row + 1):
            rest = matrix[row, column]
            for inner in range(column):
                rest -= matrix[row, inner] * matrix[column, inner]
            if column < row:
                matrix[row, column] = rest * matrix[column, column]
            elif 0.0 < rest < math.inf:
                # The diagonal holds reciprocals, which saves a division at every use.
                matrix[row, row] = 1.0 / math.sqrt(rest)
            else:
                return False
    return True


@kernel
def solve_factorised(factor: Floats, vector: Floats, out: Floats) -> None:
    """`out = inv(factor @ factor.T) @ vector`. The two may be one array."""
    for row in range(len(out)):
        rest = vector[row]
        for inner in range(row):
            rest -= factor[row, inner] * out[inner]
        out[row] = rest * factor[row, row]
    for row in range(len(out) - 1, -1, -1):
        out[row] *= factor[row, row]
        for inner in range(row):
            out[inner] -= factor[row, inner] * out[row]


def span_coordinates(features: Floats) -> Floats:
    """The arms in a basis of their span for which the columns are orthonormal."""
    # Equal column sizes make the rank independent of the features' units.
    sizes = np.abs(features).max(axis=0)
    left, singular, _ = np.linalg.svd(features / np.where(sizes > 0, sizes, 1), full_matrices=False)
    noise = singular[0] * max(features.shape) * np.finfo(float).eps
    coordinates: Floats = np.ascontiguousarray(left[:, singular > noise])
    return coordinates
