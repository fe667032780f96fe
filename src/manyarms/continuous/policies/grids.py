"""Even grids over the unit cube, on which policies for finitely many arms can play."""

import functools
import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.continuous.metric import MetricSpace, pairwise
from manyarms.core.arrays import Floats, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.protocol import PolicyState, cancel, known, needs_service
from manyarms.core.settings import Whole
from manyarms.spaces.box import Box

MAX_BINS = 2**18
# For policies that keep a number for each pair of arms.
MAX_GRID_POINTS = 2_048

GridPoints = Annotated[Whole, Field(ge=2, le=MAX_GRID_POINTS)]


def balanced_side(rounds: int, dimension: int, alpha: float = 1.0) -> int:
    """The points on each axis at which a grid's coarseness costs as much as its exploration."""
    if rounds == 1:
        return 1
    side: int = math.ceil((rounds / math.log(rounds)) ** (1 / (2 * alpha + dimension)))
    if 2**dimension > MAX_BINS:
        raise InputError(f"a grid over {dimension} axes would have more than {MAX_BINS:,} points")
    return min(side, int(MAX_BINS ** (1 / dimension) + 1e-9))


def reward_unit(noise_sd: float | None) -> float:
    """The span of rewards whose noise is that of rewards in [0, 1]. It is never quite 0."""
    return max(2.0 * float(known(noise_sd, "noise_sd")), 1e-50)


@kernel
def place_in_bin(number: int, side: int, offset: float, point: Floats) -> None:
    """The point that lies `offset` of the way along each side of that bin."""
    for axis in range(len(point)):
        point[axis] = (number % side + offset) / side
        number //= side


@compiled
class OnGrid(NamedTuple):
    """Plays a state for finitely many arms at the points of a grid."""

    inner: Any
    points: Floats  # (K, D)
    point: Floats  # (D,)

    def select(self, rng: Generator, context: Any) -> tuple[Floats, Any]:
        arm, note = self.inner.select(rng, None)
        for axis in range(len(self.point)):
            self.point[axis] = self.points[arm, axis]
        return self.point, (arm, note)

    def update(self, point: Floats, reward: float, note: Any) -> None:
        self.inner.update(note[0], reward, note[1])

    def annotate(self, point: Floats, context: Any) -> Any:
        """A result from elsewhere counts for the nearest point."""
        nearest, least = 0, math.inf
        for arm in range(len(self.points)):
            distance = 0.0
            for axis in range(len(point)):
                distance += abs(point[axis] - self.points[arm, axis])
            if distance < least:
                nearest, least = arm, distance
        return nearest, self.inner.annotate(nearest, None)

    def cancel(self, point: Floats, note: Any) -> bool:
        return cancel(self.inner, note[0], note[1])

    def recommend(self) -> Floats:
        point: Floats = self.points[self.inner.recommend()].copy()
        return point

    def needs_service(self) -> bool:
        return needs_service(self.inner)

    def service(self) -> "OnGrid":
        inner = self.inner.service()
        return self if inner is self.inner else self._replace(inner=inner)


@functools.lru_cache(maxsize=1)
def grid(sides: tuple[int, ...], metric: str) -> tuple[Floats, Floats]:
    """Its points and their distances, which instances drawn afresh for each run can share."""
    steps = np.indices(sides).reshape(len(sides), -1).T
    points = read_only(np.ascontiguousarray((steps + 0.5) / sides))
    return points, read_only(pairwise(points, metric))


class FiniteView:
    """A MetricSpace as it is, or a Box as an even grid of about `arms` points."""

    def __init__(self, space: Box | MetricSpace, arms: int, metric: str = "chebyshev") -> None:
        self._points: Floats | None = None
        self.sides: tuple[int, ...] = ()
        if isinstance(space, MetricSpace):
            self.distances = space.distances
            return
        side = max(int(arms ** (1 / space.dimension) + 1e-9), 2)
        self.sides = sides = tuple(int(min(levels or side, side)) for levels in space.levels)
        if math.prod(sides) > MAX_GRID_POINTS:
            raise InputError(
                f"its grid over {space.dimension} axes would have {math.prod(sides):,} points; "
                f"the limit is {MAX_GRID_POINTS:,}"
            )
        self._points, self.distances = grid(self.sides, metric)

    def __len__(self) -> int:
        return len(self.distances)

    def playing(self, state: PolicyState) -> PolicyState:
        """A state over these arms, as one whose actions are those of the space."""
        if self._points is None:
            return state
        return OnGrid(state, self._points, np.zeros(self._points.shape[1]))
