"""A K-armed learner: a part of other policies, and a policy in its own right."""

from abc import abstractmethod
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator
from pydantic import PlainValidator

from manyarms.core.arrays import Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task
from manyarms.core.settings import Bounds
from manyarms.finite.bandit import arm_truth
from manyarms.finite.scale import ClippingPolicy, Scale, unit_scale
from manyarms.finite.spaces import ArmSet


class Learners(Protocol):
    """A compiled state that holds independent learners, numbered from 0."""

    def reset(self, learner: int, arms: int) -> None:
        """Forget everything, and from now on choose among the first `arms` of the capacity."""

    def select(self, rng: Generator, learner: int) -> tuple[int, float]:
        """An arm, and the chance with which it was drawn."""

    def update(self, learner: int, arm: int, reward: float, chance: float) -> None:
        """Learn from a reward between 0 and 1. Results may come late and in any order."""


@compiled
class LoneLearner(NamedTuple):
    """One learner as a policy's state. It recommends the arm with the most results."""

    learners: Learners
    scale: Scale
    counts: Integers  # (K,)

    def select(self, rng: Generator, context: Any) -> tuple[int, float]:
        return self.learners.select(rng, 0)

    def update(self, arm: int, reward: float, chance: float) -> None:
        self.counts[arm] += 1
        self.learners.update(0, arm, self.scale.seen(reward), chance)

    def recommend(self) -> int:
        return int(self.counts.argmax())

    def probability(self, arm: int, chance: float) -> float:
        return chance


class Learner(Policy):
    """Frozen settings of a K-armed learner."""

    spaces = (ArmSet,)

    @abstractmethod
    def learners(self, arms: int, copies: int = 1) -> Learners:
        """That many learners, each over `arms` arms, which is also the capacity for `reset`."""


class AdversarialLearner(Learner, ClippingPolicy):
    """Needs bounded rewards, but no law behind them."""

    bounds: Bounds | None

    def start(self, task: Task) -> LoneLearner:
        arms = len(task.space)
        scale = unit_scale(self.bounds, task.goal)
        return LoneLearner(self.learners(arms), scale, np.zeros(arms, np.int64))

    def width_if_bounded(self, task: Task) -> float | None:
        """Of `bounds`, if the feedback is known never to leave them."""
        truth = arm_truth(task)
        if truth and self.bounds and self.bounds[0] <= truth.low and truth.high <= self.bounds[1]:
            return self.bounds[1] - self.bounds[0]
        return None


def _require_learner(value: Any) -> Any:
    if not isinstance(value, Learner):
        raise ValueError("should be a K-armed learner: UCB(), Exp3() or TsallisINF()")
    return value


AnyLearner = Annotated[Learner, PlainValidator(_require_learner)]
