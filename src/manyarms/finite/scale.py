"""Rewards in the user's units, as a learner sees them."""

import dataclasses
import math
from typing import NamedTuple, Self

from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.settings import Goal


@compiled
class Scale(NamedTuple):
    origin: float  # the reward that is seen as 0
    unit: float
    least: float  # that is ever seen
    most: float

    def seen(self, reward: float) -> float:
        return min(max((reward - self.origin) / self.unit, self.least), self.most)


def unclipped(unit: float = 1.0) -> Scale:
    return Scale(0.0, unit, -math.inf, math.inf)


def unit_scale(bounds: tuple[float, float] | None, goal: Goal) -> Scale:
    """Maps feedback within `bounds` onto rewards from 0 to 1, and clips the rest."""
    low, high = known(bounds, "bounds")
    return Scale(low if goal == "maximize" else -high, high - low, 0.0, 1.0)


class ClippingPolicy(Policy):
    """Its `bounds` default to the fact "clipping", where the environment states one."""

    def settle(self, task: Task) -> Self:
        if "clipping" in task.facts:
            task = dataclasses.replace(task, facts={**task.facts, "bounds": task.facts["clipping"]})
        return super().settle(task)
