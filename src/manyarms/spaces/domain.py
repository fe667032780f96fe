"""The points of the unit cube that a search may return: it can sample, project and test them.

Searches know a space only through these three, so a new kind of restriction belongs here.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import compiled, kernel

# Multiples of the roots of primes fill a cube evenly; there are more than a box can have axes.
_ROOTS = np.sqrt([n for n in range(2, 600) if all(n % factor for factor in range(2, n))])
_LARGEST_GRID = 2048


@kernel
def level_of(unit: Any, levels: Any) -> Any:
    """In which of so many equal slices of the unit interval this lies. Arrays serve too."""
    return np.minimum(np.floor(unit * levels), levels - 1.0)


@kernel
def snapped(unit: Any, levels: Any) -> Any:
    """The middle of that slice."""
    return (level_of(unit, levels) + 0.5) / levels


@compiled
class Domain(NamedTuple):
    levels: Floats  # (D,) how many values each axis has; 0 for a real one
    unordered: Flags  # (D,) the axes on which values are only equal or not
    is_ball: bool = False  # only the ball within the cube

    def on_axis(self, axis: int, unit: float) -> float:
        """The nearest value that this axis has. Unlike the other methods, it can be compiled."""
        unit, levels = min(max(unit, 0.0), 1.0), self.levels[axis]
        return float(snapped(unit, levels)) if levels else unit

    def project(self, points: Floats) -> Floats:
        """The nearest points of the domain. The last dimension runs over the axes."""
        points = points.clip(0, 1)
        if self.is_ball:
            radii = np.linalg.norm(points - 0.5, axis=-1, keepdims=True)
            points = 0.5 + (points - 0.5) / np.maximum(2 * radii, 1.0)
        if not self.levels.any():
            return points
        return np.where(self.levels > 0, snapped(points, np.maximum(self.levels, 1)), points)

    def contains(self, points: Floats) -> Flags:
        return np.asarray(np.isclose(self.project(points), points).all(axis=-1))

    def is_small(self) -> bool:
        """Whether its points are few enough to list."""
        return 0 < math.prod(self.levels.tolist()) <= _LARGEST_GRID

    def sample(self, rng: Generator, count: int) -> Floats:
        """So many random points; or from a small domain all its points, in random order."""
        if not self.is_small():
            return self.project(rng.random((count, len(self.levels))))
        sides, free = self.levels.astype(int), self.levels > 1
        grid = np.zeros((sides.prod(), len(sides)))
        grid[:, free] = np.indices(sides[free].tolist()).reshape(free.sum(), len(grid)).T
        return rng.permutation((grid + 0.5) / self.levels)

    def quasi_random(self, origin: Floats, first: int, count: int) -> Floats:
        """These terms of a Kronecker sequence."""
        terms = np.arange(first, first + count)[:, None]
        return self.project((origin + terms * _ROOTS[: len(self.levels)]) % 1.0)
