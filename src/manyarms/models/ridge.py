"""Ridge regression, one observation at a time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats
from manyarms.core.jit.compilation import compiled
from manyarms.core.jit.lanes import highest, lanes
from manyarms.models.algebra import combine_rows, dot, dot_rows, subtract_outer

# A width that has shrunk this many times by subtraction has lost digits, and is worked out anew.
_TRUSTED_SHRINKAGE = 1e3


@compiled
class Ridge(NamedTuple):
    """Keeps a square root S of `V^-1 = S S'`, which stays accurate where `V^-1` itself does not."""

    root: Floats  # (d, d) S
    theta: Floats  # (d,) the estimate
    whitened: Floats  # (d,) S' a, for the features last seen
    gain: Floats  # (d,) V^-1 a, as it was before they were added

    def squared_width(self, features: Floats) -> float:
        combine_rows(self.root, features, self.whitened)
        return dot(self.whitened, self.whitened)

    def solve(self, features: Floats) -> float:
        """Sets `gain = V^-1 a`, and returns the squared width `a' V^-1 a`."""
        squared_width = self.squared_width(features)
        dot_rows(self.root, self.whitened, self.gain)
        return squared_width

    def add(self, features: Floats, reward: float, weight: float) -> tuple[float, float]:
        """Returns (step, shrink): theta gains `step * gain`, `V^-1` loses `shrink * gain gain'`."""
        growth = 1.0 + weight * self.solve(features)
        shrink = weight / growth
        step = (reward - dot(features, self.theta)) * shrink
        for axis in range(len(features)):
            self.theta[axis] += step * self.gain[axis]
        subtract_outer(self.root, weight / (growth + math.sqrt(growth)), self.gain, self.whitened)
        return step, shrink

    def draw(self, rng: Generator, scale: float) -> Floats:
        """A draw from `N(theta, scale^2 V^-1)`, valid until the next call of any method."""
        for axis in range(len(self.theta)):
            self.whitened[axis] = scale * rng.standard_normal()
        dot_rows(self.root, self.whitened, self.gain)
        for axis in range(len(self.theta)):
            self.gain[axis] += self.theta[axis]
        return self.gain


@compiled
class ArmEstimates(NamedTuple):
    """A ridge fit with the mean and squared width of every fixed arm, at O(Kd) an update.

    An update for the same arm as the last costs only O(K), and most are once the best stands out.
    """

    ridge: Ridge
    features: Floats  # (K, d)
    columns: Floats  # (d, K)
    means: Floats  # (K,)
    squared_widths: Floats  # (K,) a' V^-1 a
    floors: Floats  # (K,) below this a squared width is not trusted
    latest: Floats  # (d,) the features last added
    overlap: Floats  # (K,) a' V^-1 latest

    def add(self, features: Floats, reward: float, weight: float) -> float:
        """Returns the `shrink` of `Ridge.add`."""
        is_new = False
        for axis in range(len(features)):
            is_new |= features[axis] != self.latest[axis]
            self.latest[axis] = features[axis]
        step, shrink = self.ridge.add(self.latest, reward, weight)
        if is_new:
            combine_rows(self.columns, self.ridge.gain, self.overlap)
        worn, fading = False, shrink / weight
        for other in lanes(len(self.means)):
            overlap = self.overlap[other]
            self.means[other] += step * overlap
            self.squared_widths[other] -= shrink * overlap * overlap
            self.overlap[other] = fading * overlap
            worn |= highest(self.squared_widths[other] < self.floors[other])
        if worn:
            self._renew()
        return shrink

    def _renew(self) -> None:
        self.latest[0] = math.inf  # so that `overlap` is worked out anew too
        # A copy has the type of `latest`, so no code is compiled a second time.
        features = self.ridge.gain
        for arm in range(len(self.means)):
            if self.squared_widths[arm] < self.floors[arm]:
                for axis in range(len(features)):
                    features[axis] = self.columns[axis, arm]
                self.means[arm] = dot(features, self.ridge.theta)
                self.squared_widths[arm] = self.ridge.squared_width(features)
                self.floors[arm] = self.squared_widths[arm] / _TRUSTED_SHRINKAGE


def ridge_at(root: Floats, theta: Floats) -> Ridge:
    return Ridge(np.ascontiguousarray(root), theta, np.zeros(len(theta)), np.zeros(len(theta)))


def empty_ridge(dimension: int, regularization: float) -> Ridge:
    return ridge_at(np.eye(dimension) / math.sqrt(regularization), np.zeros(dimension))


def arm_estimates(ridge: Ridge, features: Floats, columns: Floats) -> ArmEstimates:
    whitened = features @ ridge.root
    squared_widths = np.einsum("ij,ij->i", whitened, whitened)
    return ArmEstimates(
        ridge=ridge,
        features=features,
        columns=columns,
        means=features @ ridge.theta,
        squared_widths=squared_widths,
        floors=squared_widths / _TRUSTED_SHRINKAGE,
        latest=np.zeros(len(columns)),
        overlap=np.zeros(len(features)),
    )
