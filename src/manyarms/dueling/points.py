"""The points of a ball or a cube, as things that duel."""

import math
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from manyarms.core.arrays import MAX_MAGNITUDE, Floats
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.protocol import Space
from manyarms.core.settings import Count, Real, checked

MAX_DIMENSION = 100_000
# Lets a point that was scaled onto the sphere count as inside it.
_SLACK = 1 + 1e-9


@kernel
def _length(point: Floats) -> float:
    squares = 0.0
    for value in point:
        squares += value * value
    return math.sqrt(squares)


@compiled
class Region(NamedTuple):
    dimension: int
    radius: float
    is_ball: bool

    def project(self, point: Floats) -> None:
        shrink = max(_length(point) / self.radius, 1.0) if self.is_ball else 1.0
        for axis in range(len(point)):
            point[axis] = min(max(point[axis] / shrink, -self.radius), self.radius)

    def holds(self, point: Floats) -> bool:
        inside = not self.is_ball or _length(point) <= self.radius * _SLACK
        for value in point:
            inside &= abs(value) <= self.radius * _SLACK
        return inside

    def allows(self, pair: Floats) -> bool:
        return pair.shape == (2, self.dimension) and self.holds(pair[0]) and self.holds(pair[1])


class Points(Space):
    """The points within `radius` of the origin: a "ball", or a "cube" with that half-width.

    An action is an array of two rows, one for each point. The feedback is the first one's score.
    """

    family = "dueling"

    @checked
    def __init__(
        self,
        dimension: Annotated[Count, Field(le=MAX_DIMENSION)],
        radius: Annotated[Real, Field(ge=1 / MAX_MAGNITUDE, le=MAX_MAGNITUDE)] = 1.0,
        shape: Literal["ball", "cube"] = "ball",
    ) -> None:
        self.dimension, self.radius, self.shape = dimension, radius, shape

    def __str__(self) -> str:
        return f"a {self.shape} of radius {self.radius:g} in {self.dimension} dimensions"

    @property
    def outer_radius(self) -> float:
        return self.radius * (1.0 if self.shape == "ball" else math.sqrt(self.dimension))

    @property
    def action_form(self) -> str:
        return f"an array of two rows, each a point of {self}"

    def guard(self) -> Region:
        return Region(self.dimension, self.radius, self.shape == "ball")

    def name(self, action: Floats) -> tuple[list[float], list[float]]:
        return action[0].tolist(), action[1].tolist()
