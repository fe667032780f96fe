"""The states of the continuous-armed environments."""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from manyarms.continuous.environments.evaluation import Evaluator, RecommendationError
from manyarms.core.arrays import Floats
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.noise import NoiseState
from manyarms.finite.bandit import recommendation, require_recommendable
from manyarms.spaces.box import UnitCube

REGRET_KINDS = ("cumulative", "simple")
_CUMULATIVE, _SIMPLE = range(2)


@kernel
def _simple_regret(world: Any, action: Any) -> float:
    if action is None:
        return math.nan
    require_recommendable(world.guard, action)
    gap: float = world.gap(action)
    if math.isnan(gap):
        raise RecommendationError("f has no value at the point that it recommends")
    return gap


@compiled
class BoxObjectiveState(NamedTuple):
    f: Evaluator
    guard: UnitCube
    noise: NoiseState
    best: Floats  # (1,)
    point: Floats  # (C + D,) in the user's units: any context, and then the action

    def mean(self, unit: Floats) -> float:
        self.guard.place(unit, self.point[len(self.point) - len(unit) :])
        return self.f.at(self.point, self.best[0])

    def gap(self, unit: Floats) -> float:
        return float(self.f.sign * (self.best[0] - self.mean(unit)))

    def respond(self, rng: Generator, unit: Floats, regret: Floats) -> float:
        mean = self.mean(unit)
        if math.isnan(mean):
            return mean
        regret[_CUMULATIVE] += self.f.sign * (self.best[0] - mean)
        return self.noise.around(rng, mean)

    def review(self, policy: Any, regret: Floats) -> None:
        regret[_SIMPLE] = _simple_regret(self, recommendation(policy))


@compiled
class ContextObjectiveState(NamedTuple):
    """Each round draws a context, and sets the box's function and its best value for it."""

    box: BoxObjectiveState
    best: Evaluator
    contexts: UnitCube
    unit: Floats  # (C,)

    def context(self, rng: Generator) -> Floats:
        for axis in range(len(self.unit)):
            self.unit[axis] = rng.random()
        point = self.box.point[: len(self.unit)]
        self.contexts.place(self.unit, point)
        self.box.best[0] = self.best.at(point, math.nan)
        return self.unit

    def respond(self, rng: Generator, unit: Floats, regret: Floats) -> float:
        return math.nan if math.isnan(self.box.best[0]) else self.box.respond(rng, unit, regret)

    def review(self, policy: Any, regret: Floats) -> None:
        self.box.review(policy, regret)
