"""A quadratic model of a function near one point: f(x + s) - f(x) = g's + s'Hs / 2 + remainder.

g and H have a normal prior, so a few results give the flattest quadratic that fits, as in
Powell's NEWUOA (2006). By Taylor's theorem the remainder grows as |s|^3, and so far results count
for little. It is alike at nearby points, and its size is fitted by marginal likelihood.
"""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats

# The remainder's possible sizes, beside the quadratic's, where there are points enough to fix it.
_REMAINDERS = 0.01, 0.1, 1.0, 10.0
# The slope's prior variance, beside the curvature's.
_SLOPE = 0.3


class Quadratic(NamedTuple):
    gradient: Floats  # (D,)
    hessian: Floats  # (D, D)

    def gains(self, steps: Floats) -> Floats:
        gains: Floats = ((self.gradient + steps @ self.hessian / 2) * steps).sum(axis=-1)
        return gains


def fit_quadratic(steps: Floats, distances: Floats, gains: Floats) -> Quadratic:
    """From (N, D) steps and what each gained. `distances` are positive, and no shorter."""
    from scipy.linalg import lapack

    axes = steps.shape[1]
    coefficients = (axes + 1) * (axes + 2) // 2
    nearest = np.argsort(distances, kind="stable")[: 4 * coefficients]
    unit = distances[nearest[:coefficients][-1]]
    steps, distances, gains = steps[nearest] / unit, distances[nearest] / unit, gains[nearest]
    products = steps @ steps.T
    apart = np.sqrt(np.maximum(distances[:, None] ** 2 + distances**2 - 2 * products, 0.0))
    # A Matern 3/2 correlation, with a little that is each point's own.
    remainder = (1 + apart) * np.exp(-apart) + 1e-3 * np.eye(len(steps))
    remainder *= np.outer(distances**3, distances**3)
    quadratic = _SLOPE * products + products**2 / 2 + 1e-13 * np.eye(len(steps))
    weights, likeliest = np.zeros(len(steps)), -math.inf
    for size in _REMAINDERS:
        factor, found, failed = lapack.dposv(quadratic + size**2 * remainder, gains, lower=1)
        if not failed and (squares := found @ gains) > 0:
            likelihood = -len(gains) / 2 * math.log(squares) - np.log(factor.diagonal()).sum()
            if likelihood > likeliest:
                weights, likeliest = found, likelihood
    return Quadratic(_SLOPE * weights @ steps / unit, (steps.T * weights) @ steps / unit**2)
