"""The prior covariance between the means of two points, and its gradient."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import compiled
from manyarms.core.jit.native import NativeCall
from manyarms.data.pooling import squared_gap

# The prior variance of the constant mean, which is thus left to the data.
CONSTANT = 4.0
# The places of the hyperparameters' logarithms in their vector. The length scales come last.
SMOOTH, ADDITIVE, NOISE, NUGGET, SMOOTHNESS, SHARPNESS, LENGTHS = range(7)


def _plain(array: Floats) -> Floats:
    """A copy of the one type for which the loops are compiled."""
    return np.array(array, float, order="C")


@compiled
class Kernel(NamedTuple):
    """`smooth * matern(r) + additive * mean(1 / (1 + sharpness * r_axis^2)) + CONSTANT`.

    r is the distance in length scales, and two categories are at 1 or 0. `matern` is a Matern 5/2
    kernel with the weight `smoothness` and a Matern 1/2 kernel with the rest, each averaged over a
    gamma(4) distribution of inverse length scales, as the rational quadratic kernel is of Gaussian
    ones. So one fit serves broad trends and narrow peaks at once, and it needs no exponential.
    """

    smooth: float
    additive: float
    smoothness: float
    sharpness: float
    weights: Floats  # (D,) 1 / length scale^2
    unordered: Flags  # (D,)

    def variance(self) -> float:
        return self.smooth + self.additive + CONSTANT

    def add_up_axes(self, point: Floats, columns: Floats, squares: Floats, sums: Floats) -> None:
        """The squared distances, and the sums of the axes' own kernels.

        `columns` has one point a column, which lets these loops use vector instructions.
        """
        for other in range(len(squares)):
            squares[other] = sums[other] = 0.0
        for axis in range(len(point)):
            own, weight, unordered = point[axis], self.weights[axis], self.unordered[axis]
            values = columns[axis]
            for other in range(len(squares)):
                square = weight * squared_gap(own, values[other], unordered)
                squares[other] += square
                sums[other] += 1.0 / (1.0 + self.sharpness * square)

    def matern(self, square: float) -> tuple[float, float, float]:
        """Its value, and its derivatives in `smoothness` and in the squared distance."""
        r = math.sqrt(square)
        u = 1.0 / (1.0 + 0.25 * r)
        v, rough = 1.0 - u, (u * u) * (u * u)
        extra = rough * v * (4.0 + 20.0 / 3.0 * v)
        slope = self.smoothness * (5.0 / 24.0) * u * (1.0 + 6.0 * v)
        slope += (1.0 - self.smoothness) / (2.0 * r + 1e-12)
        return rough + self.smoothness * extra, extra, -rough * u * slope

    def between(self, points: Floats, others: Floats) -> Floats:
        """The matrix with a row for each of `points` and a column for each of `others`."""
        matrix = np.empty((len(points), len(others)))
        _fill(self, _plain(points), _plain(others.T), matrix, np.empty(len(others)))
        return matrix

    def gradient(self, points: Floats, factors: Floats) -> Floats:
        """The sum of symmetric `factors` times each entry's gradient in the hyperparameters."""
        sums = np.zeros((LENGTHS + points.shape[1], len(points)))
        scratch = np.empty((2, len(points)))
        _add_gradient(self, _plain(points), _plain(points.T), factors, sums, scratch)
        gradient: Floats = sums.sum(axis=1)
        return gradient


@NativeCall
def _fill(prior: Kernel, points: Floats, columns: Floats, matrix: Floats, sums: Floats) -> None:
    share = prior.additive / len(columns)
    for one in range(len(points)):
        row = matrix[one]
        prior.add_up_axes(points[one], columns, row, sums)
        for other in range(len(row)):
            row[other] = prior.smooth * prior.matern(row[other])[0] + share * sums[other] + CONSTANT


@NativeCall
def _add_gradient(
    prior: Kernel, points: Floats, columns: Floats, factors: Floats, out: Floats, scratch: Floats
) -> None:
    """Each hyperparameter gets a row of partial sums, since a loop to one sum is not vectorised."""
    share, odds = prior.additive / len(columns), prior.smoothness * (1.0 - prior.smoothness)
    for one in range(len(points)):
        slopes, sums, row = scratch[0, :one], scratch[1, :one], factors[one]
        out[SMOOTH, one] += row[one] * prior.smooth
        out[ADDITIVE, one] += row[one] * prior.additive
        prior.add_up_axes(points[one], columns, slopes, sums)
        for other in range(one):
            value, extra, slope = prior.matern(slopes[other])
            out[SMOOTH, other] += 2.0 * row[other] * prior.smooth * value
            out[SMOOTHNESS, other] += 2.0 * row[other] * prior.smooth * odds * extra
            out[ADDITIVE, other] += 2.0 * row[other] * share * sums[other]
            slopes[other] = prior.smooth * slope
        for axis in range(len(columns)):
            own, weight, unordered = points[one, axis], prior.weights[axis], prior.unordered[axis]
            values, length, sharpness = columns[axis], out[LENGTHS + axis], out[SHARPNESS]
            for other in range(one):
                square = weight * squared_gap(own, values[other], unordered)
                alone = 1.0 / (1.0 + prior.sharpness * square)
                slope, factor = -share * prior.sharpness * alone * alone, 2.0 * row[other] * square
                sharpness[other] += factor * slope
                length[other] -= 2.0 * factor * (slope + slopes[other])


def kernel_at(hyperparameters: Floats, unordered: Flags) -> Kernel:
    values = np.exp(hyperparameters)
    smooth, additive, _, _, odds, sharpness = values[:LENGTHS].tolist()
    weights = values[LENGTHS:] ** -2
    return Kernel(smooth, additive, odds / (1 + odds), sharpness, weights, np.array(unordered))
