"""What compiled code needs of an action set: an action's features, and the best action for a theta.

With an intercept, the features have a last entry of 1, and so theta has one more entry.
"""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, read_only, transposed
from manyarms.core.jit.compilation import compiled
from manyarms.linear.augmented import Augmented
from manyarms.linear.spaces import Arms, Body, ChangingArms, FixedSet
from manyarms.models.algebra import combine_rows, dot, first_largest, least

_FASTEST_CACHE_BYTES = 2**16
_TINY = sys.float_info.min


@compiled
class ArmOracle(NamedTuple):
    rows: Floats  # (K, D)
    columns: Floats  # (D, K)
    scores: Floats  # (K,) scratch

    def best(self, theta: Floats, context: None, available: Flags) -> int:
        combine_rows(self.columns, theta, self.scores)
        for arm in range(len(self.scores)):
            score = self.scores[arm]
            self.scores[arm] = score if available[arm] else -math.inf
        return first_largest(self.scores)

    def lowest(self, theta: Floats) -> float:
        combine_rows(self.columns, theta, self.scores)
        return least(self.scores)

    def note(self, arm: int, context: None) -> None:
        return None

    def features(self, arm: int, note: None) -> Floats:
        row: Floats = self.rows[arm]
        return row


@compiled
class PointOracle(NamedTuple):
    is_round: bool
    point: Floats  # (d,)
    padded: Floats  # (D,)

    def best(self, theta: Floats, context: None, available: None) -> Floats:
        length = math.sqrt(dot(theta[: len(self.point)], theta))
        for axis in range(len(self.point)):
            if not self.is_round:
                self.point[axis] = 1.0 if theta[axis] >= 0.0 else -1.0
            else:
                self.point[axis] = theta[axis] / length if length > 0.0 else 0.0
        return self.point

    def lowest(self, theta: Floats) -> float:
        return -dot(self.best(theta, None, None), theta)

    def note(self, point: Floats, context: None) -> None:
        return None

    def features(self, point: Floats, note: None) -> Floats:
        for axis in range(len(self.point)):
            self.padded[axis] = point[axis]
        return self.padded


@compiled
class PlaneOracle(NamedTuple):
    """What an environment needs of an augmented ball or cube."""

    base: PointOracle

    def lowest(self, theta: Floats) -> float:
        return self.base.lowest(theta[:-1]) + float(theta[-1])

    def features(self, point: Floats, note: None) -> Floats:
        return point


@compiled
class RowOracle(NamedTuple):
    """The context is gone when late feedback comes, so the note keeps the row's features."""

    dimension: int
    padded: Floats  # (D,)

    def best(self, theta: Floats, context: Floats, available: None) -> int:
        chosen, highest = 0, -math.inf
        for row in range(len(context)):
            score = dot(context[row], theta)
            if score > highest:
                chosen, highest = row, score
        return chosen

    def note(self, row: int, context: Floats) -> Floats:
        for axis in range(self.dimension):
            self.padded[axis] = context[row, axis]
        return self.padded

    def features(self, row: int, note: Floats) -> Floats:
        return note


@compiled
class ScreenedOracle(NamedTuple):
    """Arms too many for the fastest cache. Single precision, half the bytes, rules most out."""

    exact: ArmOracle
    sizes: Floats  # (D,) of the features
    rough_columns: Any  # in float32, from -1 to 1
    rough_theta: Any  # (D,) float32, whose sizes sum to 1
    rough_scores: Any  # (K,) float32

    def best(self, theta: Floats, context: None, available: Flags) -> int:
        total, scores = _TINY, self.exact.scores
        for axis in range(len(theta)):
            total += abs(theta[axis]) * self.sizes[axis]
        for axis in range(len(theta)):
            self.rough_theta[axis] = theta[axis] * self.sizes[axis] / total
        combine_rows(self.rough_columns, self.rough_theta, self.rough_scores)
        for arm in range(len(scores)):
            score = self.rough_scores[arm]
            scores[arm] = score if available[arm] else -math.inf
        chosen, rivals = first_largest(scores), 0
        # A rough score is off by at most D + 2 roundings of a number below 1.
        least = scores[chosen] - (len(theta) + 3) * 2.0**-23
        for arm in range(len(scores)):
            rivals += scores[arm] >= least
        return chosen if rivals == 1 else self.exact.best(theta, context, available)

    def note(self, arm: int, context: None) -> None:
        return None

    def features(self, arm: int, note: None) -> Floats:
        return self.exact.features(arm, note)


def screened(oracle: Any) -> Any:
    """The same choices, sooner where the arms are many."""
    if not isinstance(oracle, ArmOracle) or oracle.columns.nbytes < _FASTEST_CACHE_BYTES:
        return oracle
    sizes = np.abs(oracle.rows).max(axis=0).clip(_TINY)
    rough = transposed((oracle.rows / sizes).astype(np.float32))
    buffers = np.zeros(len(sizes), np.float32), np.zeros(len(oracle.rows), np.float32)
    return ScreenedOracle(oracle, read_only(sizes), rough, *buffers)


def oracle_of(space: FixedSet | ChangingArms, intercept: bool = False) -> Any:
    if isinstance(space, Arms):
        arms = space.augmented if intercept else space
        return ArmOracle(arms.features, arms.columns, np.zeros(len(arms)))
    if isinstance(space, Augmented):
        return PlaneOracle(oracle_of(space.base))
    padded = np.ones(space.dimension + intercept)
    if isinstance(space, Body):
        return PointOracle(space.is_round, np.zeros(space.dimension), padded)
    return RowOracle(space.dimension, padded)


def all_available(space: object) -> Flags | None:
    """A state's `available` at the start. Only a fixed, finite set can be restricted."""
    return np.ones(len(space), np.bool_) if isinstance(space, Arms) else None
