"""Exact maximisers of `<a, theta> + radius * sqrt(a' V^-1 a)`, one for each kind of action set.

Each holds a ridge fit. Its `add` returns `det V` before the observation over `det V` after it.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.linear.oracles import PointOracle, RowOracle, oracle_of
from manyarms.linear.spaces import Arms, Ball, Body, ChangingArms
from manyarms.models.algebra import (
    combine_rows,
    dot,
    dot_rows,
    factorise,
    first_largest,
    solve_factorised,
)
from manyarms.models.ridge import ArmEstimates, Ridge, arm_estimates

MAX_CUBE_DIMENSION = 16
_MAX_STEPS = 100
_MODULUS = 2**31 - 1
# The index falls short by about the nudge, and by the square of the tolerance.
_NUDGE, _TOLERANCE = 1e-10, 1e-5


@compiled
class ArmSearch(NamedTuple):
    estimates: ArmEstimates
    indices: Floats  # (K,) scratch

    def best(self, radius: float, context: None, available: Flags) -> int:
        fit = self.estimates
        for arm in range(len(self.indices)):
            index = fit.means[arm] + radius * math.sqrt(fit.squared_widths[arm])
            self.indices[arm] = index if available[arm] else -math.inf
        return first_largest(self.indices)

    def add(self, features: Floats, reward: float) -> float:
        return self.estimates.add(features, reward, 1.0)


@compiled
class CornerSearch(NamedTuple):
    """The index is convex, so on the cube it is highest at a corner."""

    corners: ArmSearch
    every_corner: Flags
    point: Floats  # (d,)

    def best(self, radius: float, context: None, available: None) -> Floats:
        corner = self.corners.best(radius, None, self.every_corner)
        for axis in range(len(self.point)):
            self.point[axis] = self.corners.estimates.features[corner, axis]
        return self.point

    def add(self, features: Floats, reward: float) -> float:
        return self.corners.add(features, reward)


@compiled
class RowSearch(NamedTuple):
    ridge: Ridge
    oracle: RowOracle

    def best(self, radius: float, context: Floats, available: None) -> int:
        chosen, highest = 0, -math.inf
        for row in range(len(context)):
            features = self.oracle.note(row, context)
            width = math.sqrt(self.ridge.squared_width(features))
            index = dot(features, self.ridge.theta) + radius * width
            if index > highest:
                chosen, highest = row, index
        return chosen

    def add(self, features: Floats, reward: float) -> float:
        return self.ridge.add(features, reward, 1.0)[1]


@compiled
class BallSearch(NamedTuple):
    """The best point lies along the longest theta of the ellipsoid `estimate + S u`, |u| <= radius.

    That has `u = (mu I - S'S)^-1 S' estimate`, for the one mu above every eigenvalue of S'S at
    which |u| = radius. It is found as in a trust-region step (More and Sorensen, 1983).
    """

    ridge: Ridge
    oracle: PointOracle
    gram: Floats  # (d, d) S'S
    system: Floats  # (d, d) mu I - S'S
    ceiling: Floats  # (1,) the last mu; no eigenvalue is above it, since they only shrink
    pulls: Floats  # (d,) S' estimate
    arbitrary: Integers  # (1,) the last of Park and Miller's pseudo-random numbers

    def best(self, radius: float, context: None, available: None) -> Floats:
        fit = self.ridge
        if radius == 0.0:
            return self.oracle.best(fit.theta, None, None)
        dimension, floor, trace = len(fit.theta), 0.0, 0.0
        for axis in range(dimension):
            for row in range(dimension):
                fit.gain[row] = fit.root[row, axis]
            combine_rows(fit.root, fit.gain, self.gram[axis])
            floor, trace = max(floor, self.gram[axis, axis]), trace + self.gram[axis, axis]
        self.ceiling[0] = min(self.ceiling[0], 2.0 * trace)
        combine_rows(fit.root, fit.theta, self.pulls)
        # An estimate at right angles to the longest axis leaves no such mu; a nudge gives one.
        # Each is new, because later axes are at right angles to a nudge that was played.
        for axis in range(dimension):
            self.arbitrary[0] = self.arbitrary[0] * 48_271 % _MODULUS
            self.pulls[axis] += _NUDGE * radius * floor * (self.arbitrary[0] / _MODULUS - 0.5)
        self._find_step(radius, floor, fit.whitened, fit.gain)
        dot_rows(fit.root, fit.whitened, fit.gain)
        for axis in range(dimension):
            fit.gain[axis] += fit.theta[axis]
        return self.oracle.best(fit.gain, None, None)

    def add(self, features: Floats, reward: float) -> float:
        return self.ridge.add(features, reward, 1.0)[1]

    def _find_step(self, radius: float, low: float, step: Floats, slope: Floats) -> None:
        """Newton's method on 1 / |u|, kept between bounds on mu."""
        mu = self.ceiling[0]
        high = mu + 2.0 * math.sqrt(dot(self.pulls, self.pulls)) / radius
        for _ in range(_MAX_STEPS):
            for row in range(len(step)):
                for column in range(row + 1):
                    self.system[row, column] = -self.gram[row, column]
                self.system[row, row] += mu
            if not factorise(self.system):
                low, mu = mu, (mu + high) / 2.0
                continue
            self.ceiling[0] = mu
            solve_factorised(self.system, self.pulls, step)
            squared = dot(step, step)
            overshoot = math.sqrt(squared) / radius - 1.0
            if abs(overshoot) < _TOLERANCE or high - low < 1e-15 * high:
                break
            solve_factorised(self.system, step, slope)
            steepness = dot(step, slope)
            # Rayleigh's quotient at `slope` is no more than the largest eigenvalue.
            low = mu if overshoot > 0.0 else max(low, mu - steepness / dot(slope, slope))
            high = high if overshoot > 0.0 else mu
            mu += overshoot * squared / steepness
            if not low < mu < high:
                mu = low + (high - low) / 8.0


def _ball_search(ball: Ball, ridge: Ridge) -> BallSearch:
    dimension = ball.dimension
    return BallSearch(
        ridge=ridge,
        oracle=oracle_of(ball),
        gram=np.zeros((dimension, dimension)),
        system=np.zeros((dimension, dimension)),
        ceiling=np.array([math.inf]),
        pulls=np.zeros(dimension),
        arbitrary=np.array([123_456_789]),
    )


def _arm_search(arms: Arms, ridge: Ridge) -> ArmSearch:
    return ArmSearch(arm_estimates(ridge, arms.features, arms.columns), np.zeros(len(arms)))


def search_of(space: Arms | Body | ChangingArms, intercept: bool, ridge: Ridge) -> Any:
    dimension = space.dimension
    if isinstance(space, Arms):
        return _arm_search(space.augmented if intercept else space, ridge)
    if isinstance(space, ChangingArms):
        return RowSearch(ridge, oracle_of(space, intercept))
    if isinstance(space, Ball):
        if intercept:
            raise InputError(
                "LinUCB has no exact way to maximise its index on the ball with an intercept; "
                "use LinTS or recommended()"
            )
        return _ball_search(space, ridge)
    if dimension > MAX_CUBE_DIMENSION:
        raise InputError(
            f"LinUCB must try every corner of a cube, and the limit is {MAX_CUBE_DIMENSION} "
            f"dimensions, not {dimension}; use LinTS or recommended()"
        )
    corners = Arms(list(itertools.product([1.0, -1.0], repeat=dimension)))
    every_corner = np.ones(len(corners), np.bool_)
    return CornerSearch(search_of(corners, intercept, ridge), every_corner, np.zeros(dimension))
