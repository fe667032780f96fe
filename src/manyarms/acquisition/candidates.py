"""The points of a box among which the default looks for its next trials."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Floats
from manyarms.spaces.domain import snapped

# Multiples of the roots of primes fill a cube evenly; there are more than a box can have axes.
_ROOTS = np.sqrt([n for n in range(2, 600) if all(n % factor for factor in range(2, n))])
# On a line: points near each set of parents, and uniform points.
_NEAR, _FAR = 64, 96
_WIDEST_STEP, _AXES_AFRESH = 0.3, 0.7
_LARGEST_GRID = 2048
_CLIMBERS, _OFFSPRING, _GENERATIONS = 5, 100, 2


class Candidates:
    """Draws points of a box, given its `levels` and `unordered` axes."""

    def __init__(self, levels: Floats, unordered: Flags, rng: Generator) -> None:
        self._levels, self._unordered, self._rng = levels, unordered, rng
        self._axes = len(levels)

    def snapped(self, points: Floats) -> Floats:
        if not self._levels.any():
            return points
        return np.where(self._levels > 0, snapped(points, np.maximum(self._levels, 1)), points)

    def quasi_random(self, origin: Floats, first: int, count: int) -> Floats:
        """These terms of a Kronecker sequence."""
        terms = np.arange(first, first + count)[:, None]
        return self.snapped((origin + terms * _ROOTS[: self._axes]) % 1.0)

    def uniform(self) -> Floats:
        """All points, in any order, if they are few."""
        if 0 < math.prod(self._levels.tolist()) <= _LARGEST_GRID:
            sides, free = self._levels.astype(int), self._levels > 1
            grid = np.zeros((sides.prod(), self._axes))
            grid[:, free] = np.indices(sides[free].tolist()).reshape(free.sum(), len(grid)).T
            return self._rng.permutation((grid + 0.5) / self._levels)
        count = int(_FAR * math.sqrt(self._axes))
        return self.snapped(self._rng.random((count, self._axes)))

    def near(self, parents: Floats, finest: float, count: int = 0, evenly: bool = False) -> Floats:
        """Points at all distances from `parents`, the first of which have most offspring.

        With `evenly`, all have as many.
        """
        rng, count = self._rng, count or int(_NEAR * math.sqrt(self._axes))
        parents = parents[(len(parents) * rng.random(count) ** (1 if evenly else 3)).astype(int)]
        radii = _WIDEST_STEP * (finest / _WIDEST_STEP) ** rng.random((count, 1)) ** 1.3
        moved = parents + radii * rng.standard_normal(parents.shape)
        # An axis may also be drawn afresh. No category is nearer than another.
        afresh = rng.random(moved.shape) * (self._axes + 1) < _AXES_AFRESH
        moved = np.where(afresh, rng.random(moved.shape), np.where(self._unordered, parents, moved))
        return self.snapped(moved.clip(0, 1))

    def climbed(
        self, points: Floats, scores: Floats, score: Callable[[Floats], Floats], finest: float
    ) -> Floats:
        """The best few points after some generations of an evolution strategy."""
        for _ in range(_GENERATIONS):
            best = np.argsort(-scores, kind="stable")[:_CLIMBERS]
            offspring = self.near(points[best], finest, _OFFSPRING)
            points = np.vstack([points[best], offspring])
            scores = np.append(scores[best], score(offspring))
        return points[np.argsort(-scores, kind="stable")[:_CLIMBERS]]
