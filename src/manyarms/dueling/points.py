"""Duels between the points of a continuous set."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import MAX_MAGNITUDE, Floats, Numbers, as_finite
from manyarms.core.compilation import compiled, kernel
from manyarms.core.errors import InputError
from manyarms.core.protocol import Environment, Space
from manyarms.core.settings import Count, Real, checked
from manyarms.dueling.logistic import logistic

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


@kernel
def _decide(rng: Generator, first: float, second: float, regret: Floats) -> float:
    """A duel between two points whose utilities fall this far short of the best."""
    one, other = logistic(first) - 0.5, logistic(second) - 0.5
    regret[0] += one + other
    regret[1] += min(one, other)
    return 1.0 if rng.random() < logistic(second - first) else 0.0


@compiled
class QuadraticState(NamedTuple):
    best: Floats  # (d,)

    def shortfall(self, point: Floats) -> float:
        total = 0.0
        for axis in range(len(point)):
            total += (point[axis] - self.best[axis]) * (point[axis] - self.best[axis])
        return total

    def respond(self, rng: Generator, pair: Floats, regret: Floats) -> float:
        return _decide(rng, self.shortfall(pair[0]), self.shortfall(pair[1]), regret)


class UtilityState:
    def __init__(self, utility: Callable[[Floats], float], best: Floats) -> None:
        self.utility = utility
        self.highest = self.value(best)

    def value(self, point: Floats) -> float:
        returned = self.utility(point.copy())
        try:
            if math.isfinite(returned):
                return float(returned)
        except TypeError:
            pass
        raise InputError(f"the utility of {point.tolist()} is {returned!r}, not a finite number")

    def shortfall(self, point: Floats) -> float:
        shortfall = self.highest - self.value(point)
        if shortfall < -1e-9 * (1 + abs(self.highest)):
            raise InputError(f"{point.tolist()} has a higher utility than the point given as best")
        return shortfall

    def respond(self, rng: Generator, pair: Floats, regret: Floats) -> float:
        return _decide(rng, self.shortfall(pair[0]), self.shortfall(pair[1]), regret)


class PointPreferences(Environment):
    """Duels between points, in which x beats y with chance `1 / (1 + exp(u(y) - u(x)))`.

    `best` is the point with the highest utility u. By default u is minus the squared distance from
    it; `utility` may be any Python function of a point. Strong and weak regret are as for a
    matrix, with `best` as the winner.
    """

    regret_kinds = ("strong", "weak")

    @checked
    def __init__(
        self, space: Points, best: Numbers, utility: Callable[[Floats], float] | None = None
    ) -> None:
        self.space, self.best, self.utility = space, as_finite(best, "best", 1), utility
        if len(self.best) != space.dimension or not space.guard().holds(self.best):
            raise InputError(f"best = {self.best.tolist()} is not a point of {space}")

    def facts(self, horizon: int) -> Mapping[str, Any]:
        if self.utility is not None:
            return {}
        # The link's steepest slope is 1/4, and the utility's is twice the greatest distance.
        return {"lipschitz": (self.space.outer_radius + float(np.linalg.norm(self.best))) / 2}

    def start(self, horizon: int) -> QuadraticState | UtilityState:
        if self.utility is None:
            return QuadraticState(self.best)
        return UtilityState(self.utility, self.best)
