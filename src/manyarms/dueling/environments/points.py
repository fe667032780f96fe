"""Duels between the points of a continuous set."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.annotations import Action
from manyarms.core.arrays import Floats, Numbers, as_finite, read_only
from manyarms.core.errors import InputError, located
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.protocol import Environment
from manyarms.core.settings import checked
from manyarms.dueling.parameters import Parameters
from manyarms.dueling.points import Points
from manyarms.models.logistic import logistic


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
    def __init__(
        self, utility: Callable[[Any], float], best: Floats, name: Callable[[Floats], Any]
    ) -> None:
        self.utility, self.name = utility, name
        self.highest = self.value(best)

    def value(self, point: Floats) -> float:
        returned = self.utility(self.name(point))
        try:
            if math.isfinite(returned):
                return float(returned)
        except TypeError:
            pass
        raise InputError(f"the utility of {self.words(point)} is {returned!r}, not a finite number")

    def words(self, point: Floats) -> object:
        return np.asarray(self.name(point)).tolist()

    def shortfall(self, point: Floats) -> float:
        shortfall = self.highest - self.value(point)
        if shortfall < -1e-9 * (1 + abs(self.highest)):
            raise InputError(
                f"{self.words(point)} has a higher utility than the point given as best"
            )
        return shortfall

    def respond(self, rng: Generator, pair: Floats, regret: Floats) -> float:
        return _decide(rng, self.shortfall(pair[0]), self.shortfall(pair[1]), regret)


class PointPreferences(Environment):
    """Duels between points, in which x beats y with chance `1 / (1 + exp(u(y) - u(x)))`.

    `best` is the point with the highest utility u. By default u is minus the squared distance from
    it; `utility` may be any Python function of a point. Strong and weak regret are as for a
    matrix, with `best` as the winner. On `Parameters` a point is a dict, and distances are measured
    with each axis scaled to run from 0 to 1.
    """

    regret_kinds = ("strong", "weak")

    @checked
    def __init__(
        self,
        space: Points | Parameters,
        best: Numbers,
        utility: Callable[[Action], float] | None = None,
    ) -> None:
        self.space, self.utility = space, utility
        if isinstance(space, Parameters):
            with located("best"):
                self.best: Any = best
                self._best = read_only(space.box.action(best))
            return
        self.best = self._best = as_finite(best, "best", 1)
        if len(self.best) != space.dimension or not space.guard().holds(self.best):
            raise InputError(f"best = {self.best.tolist()} is not a point of {space}")

    def facts(self, horizon: int) -> Mapping[str, Any]:
        if self.utility is not None or isinstance(self.space, Parameters):
            return {}
        # The link's steepest slope is 1/4, and the utility's is twice the greatest distance.
        return {"lipschitz": (self.space.outer_radius + float(np.linalg.norm(self.best))) / 2}

    def start(self, horizon: int) -> QuadraticState | UtilityState:
        if self.utility is None:
            return QuadraticState(self._best)
        name = self.space.box.name if isinstance(self.space, Parameters) else np.copy
        return UtilityState(self.utility, self._best, name)
