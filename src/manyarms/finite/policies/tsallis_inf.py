"""Mirror descent with the 1/2-Tsallis entropy, for K arms."""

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

_TOLERANCE = 1e-9


@compiled
class TsallisINFState(NamedTuple):
    losses: Losses
    shifts: Floats  # (copies,) (least loss - x) / sqrt(t) in the last round; from 1 to sqrt(K)
    chances: Floats  # (K,) those of the last draw

    def select(self, rng: Generator, learner: int) -> tuple[int, float]:
        self.losses.rounds[learner] += 1
        arms, least = self.losses.arms[learner], self.losses.least[learner]
        rate, shift = 1.0 / math.sqrt(self.losses.rounds[learner]), self.shifts[learner]
        # Newton's method on 1 / sqrt(total), which is concave and nearly linear in the shift.
        while True:
            total = slope = 0.0
            for arm in range(arms):
                root = 1.0 / (rate * (self.losses.totals[learner, arm] - least) + shift)
                self.chances[arm] = root * root
                total += root * root
                slope += root * root * root
            if not abs(total - 1.0) > _TOLERANCE:
                break
            shift = max(shift + total * (math.sqrt(total) - 1.0) / slope, 1.0)
        self.shifts[learner] = shift
        chosen = weighted_index(rng, self.chances[:arms])
        return chosen, self.chances[chosen]

    def update(self, learner: int, arm: int, reward: float, chance: float) -> None:
        self.losses.add(learner, arm, reward, chance)

    def reset(self, learner: int, arms: int) -> None:
        self.losses.reset(learner, arms)
        self.shifts[learner] = 1.0


@settings
class TsallisINF(AdversarialLearner):
    """Draw arm i with chance `t / (L[i] - x)^2`, where x makes these sum to 1.

    `L[i]` is the arm's total loss: 1 minus each reward, divided by the arm's chance at the time.
    As a policy it treats `bounds` and recommends as `Exp3` does.

    Paper: Zimmert and Seldin (2021), "Tsallis-INF: An Optimal Algorithm for Stochastic and
    Adversarial Bandits", with importance-weighted estimates and the rate `2 / sqrt(t)`.
    Assumes: rewards between 0 and 1, which an adversary may choose.
    Guarantee: regret at most 4 sqrt(n K) + 1, and O(log n times the sum of 1 / gap) when the
    rewards are independent draws with one best arm.
    Cost: O(K) a round.
    Departures: none.
    """

    bounds: Bounds | None = None

    def regret_bound(self, task: Task, rounds: Integers) -> Floats | None:
        width = self.width_if_bounded(task)
        return None if width is None else width * (4 * np.sqrt(len(task.space) * 1.0 * rounds) + 1)

    def learners(self, arms: int, copies: int = 1) -> TsallisINFState:
        return TsallisINFState(no_losses(arms, copies), np.ones(copies), np.zeros(arms))
