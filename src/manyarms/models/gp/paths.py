"""Functions that a Gaussian process has given, in a form that compiled code can evaluate."""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.core.jit.compilation import compiled
from manyarms.models.gp.covariance import CONSTANT, Kernel

_BLOCK = 1_024


@compiled
class Paths(NamedTuple):
    """Each is `sum_j weights[path, j] * (k(x, knot j) - CONSTANT)`. The first is the mean."""

    kernel: Kernel
    knots: Floats  # (D, M)
    weights: Floats  # (paths, M)
    scratch: Floats  # (2, M)

    def at(self, path: int, point: Floats) -> float:
        prior, squares, sums, total = self.kernel, self.scratch[0], self.scratch[1], 0.0
        prior.add_up_axes(point, self.knots, squares, sums)
        share = prior.additive / len(point)
        for knot in range(len(sums)):
            sums[knot] = prior.smooth * prior.matern(squares[knot])[0] + share * sums[knot]
        for knot in range(len(sums)):
            total += self.weights[path, knot] * sums[knot]
        return total

    def means(self, points: Floats) -> Floats:
        means = np.zeros(len(points))
        for first in range(0, len(points) if self.knots.size else 0, _BLOCK):
            covariances = self.kernel.between(points[first : first + _BLOCK], self.knots.T)
            means[first : first + _BLOCK] = (covariances - CONSTANT) @ self.weights[0]
        return means


def paths_through(kernel: Kernel, knots: Floats, weights: Floats) -> Paths:
    """`knots` has a row for each, and `weights` a row for each path."""
    return Paths(kernel, knots.T.copy(), weights.copy(), np.zeros((2, len(knots))))
