"""Exponential weights for K arms."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task
from manyarms.core.sampling import weighted_index
from manyarms.core.settings import Bounds, settings
from manyarms.finite.learner import AdversarialLearner
from manyarms.finite.policies.losses import Losses, no_losses


@compiled
class Exp3State(NamedTuple):
    losses: Losses
    chances: Floats  # (K,) those of the last draw

    def select(self, rng: Generator, learner: int) -> tuple[int, float]:
        self.losses.rounds[learner] += 1
        arms, least, total = self.losses.arms[learner], self.losses.least[learner], 0.0
        rate = math.sqrt(math.log(arms) / (arms * self.losses.rounds[learner]))
        for arm in range(arms):
            self.chances[arm] = math.exp(rate * (least - self.losses.totals[learner, arm]))
            total += self.chances[arm]
        for arm in range(arms):
            self.chances[arm] /= total
        chosen = weighted_index(rng, self.chances[:arms])
        return chosen, self.chances[chosen]

    def update(self, learner: int, arm: int, reward: float, chance: float) -> None:
        self.losses.add(learner, arm, reward, chance)

    def reset(self, learner: int, arms: int) -> None:
        self.losses.reset(learner, arms)


@settings
class Exp3(AdversarialLearner):
    """Draw an arm in proportion to `exp(-rate * its estimated total loss)`.

    A loss is 1 minus the reward, divided by the arm's chance. The rate is `sqrt(ln K / (K t))`.
    As a policy it clips the feedback to `bounds`, which come from the environment unless given, and
    maps it onto rewards from 0 to 1. It recommends the arm with the most results.

    Paper: Auer, Cesa-Bianchi, Freund and Schapire (2002), "The Nonstochastic Multiarmed Bandit
    Problem", in the form with losses and no horizon of Bubeck and Cesa-Bianchi (2012).
    Assumes: rewards between 0 and 1, which an adversary may choose.
    Guarantee: regret at most 2 sqrt(n K ln K).
    Cost: O(K) a round.
    Departures: none.
    """

    bounds: Bounds | None = None

    def regret_bound(self, task: Task, rounds: Integers) -> Floats | None:
        width, arms = self.width_if_bounded(task), len(task.space)
        return None if width is None else 2 * width * np.sqrt(arms * math.log(arms) * rounds)

    def learners(self, arms: int, copies: int = 1) -> Exp3State:
        return Exp3State(no_losses(arms, copies), np.zeros(arms))
