"""The covariance that AdaptiveGP assumes between the means of two points."""

import math
from typing import NamedTuple

from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.jit.native import NativeCall

# The prior variance of the function's overall level, which is thus left to the data.
LEVEL = 4.0
AMPLITUDE, NOISE, SMOOTHNESS, ROUNDNESS, LENGTHS = range(5)


@kernel
def squared_gap(one: float, other: float, unordered: bool) -> float:
    if unordered:
        return 0.0 if one == other else 1.0
    return (one - other) * (one - other)


@compiled
class Kernel(NamedTuple):
    """`amplitude u^2 (1 + 2 s v + 2 s q v^2)`, with `u = 1 / (1 + r)` and `v = r u`.

    r is the distance in length scales. That is a mixture, over all length scales, of Matern 1/2,
    3/2 and 5/2 kernels with the weights 1 - s, s (1 - q) and s q. So one fit serves broad trends
    and narrow peaks at once.
    """

    amplitude: float
    smoothness: float  # s
    roundness: float  # q
    weights: Floats  # (D,) 1 / length scale^2
    unordered: Flags  # (D,)

    def fill_row(self, point: Floats, others: Floats, row: Floats) -> None:
        """`others` has one point a column, which lets these loops use vector instructions."""
        for other in range(len(row)):
            row[other] = 0.0
        for axis in range(len(point)):
            own, weight, unordered = point[axis], self.weights[axis], self.unordered[axis]
            values = others[axis]
            for other in range(len(row)):
                row[other] += weight * squared_gap(own, values[other], unordered)
        smooth = 2.0 * self.amplitude * self.smoothness
        for other in range(len(row)):
            u = 1.0 / (1.0 + math.sqrt(row[other]))
            v = 1.0 - u
            row[other] = (self.amplitude + smooth * v * (1.0 + self.roundness * v)) * u * u + LEVEL


def _fill_matrix(prior: Kernel, points: Floats, others: Floats, matrix: Floats) -> None:
    for row in range(len(points)):
        prior.fill_row(points[row], others, matrix[row])


def _add_slopes(prior: Kernel, points: Floats, factors: Floats, slopes: Floats) -> None:
    """Sum symmetric `factors` times each entry's derivatives in the logs of the parameters."""
    s, q, weights = prior.smoothness, prior.roundness, prior.weights
    height = first = second = 0.0
    for one in range(len(points)):
        height += factors[one, one]
        for other in range(one):
            squared = 0.0
            for axis in range(len(weights)):
                gap = squared_gap(points[one, axis], points[other, axis], prior.unordered[axis])
                squared += weights[axis] * gap
            r = math.sqrt(squared)
            u = 1.0 / (1.0 + r)
            cubed = 2.0 * factors[one, other] * u * u * u
            height += cubed * (1.0 + r)
            first += cubed * r
            second += cubed * r * r * u
            bend = s * u * (6.0 - 4.0 * q * (1.0 - 2.0 * r * u))
            steepness = prior.amplitude * cubed * ((2.0 - 2.0 * s) / (r + 1e-12) + bend)
            for axis in range(len(weights)):
                gap = squared_gap(points[one, axis], points[other, axis], prior.unordered[axis])
                slopes[LENGTHS + axis] += steepness * weights[axis] * gap
    smooth = 2.0 * prior.amplitude * s
    slopes[AMPLITUDE] += prior.amplitude * height + smooth * (first + q * second)
    slopes[SMOOTHNESS] += smooth * (1.0 - s) * (first + q * second)
    slopes[ROUNDNESS] += smooth * q * (1.0 - q) * second


fill_matrix, add_slopes = NativeCall(_fill_matrix), NativeCall(_add_slopes)
