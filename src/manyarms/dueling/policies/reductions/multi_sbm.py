"""MultiSBM."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task
from manyarms.core.settings import settings
from manyarms.dueling.policies.assumptions import ItemPolicy, unmet_by_link
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure
from manyarms.finite import UCB
from manyarms.finite.learner import AnyLearner, Learners


@compiled
class MultiSBMState(NamedTuple):
    learners: Learners  # one for each first arm
    previous: Integers  # (1,) the last second arm

    def select(self, rng: Generator, context: None) -> tuple[Duel, float]:
        first = self.previous[0]
        second, chance = self.learners.select(rng, first)
        self.previous[0] = second
        return (first, second), chance

    def update(self, duel: Duel, score: float, chance: float) -> None:
        self.learners.update(duel[0], duel[1], 1.0 - score, chance)


@settings
class MultiSBM(ItemPolicy):
    """Each arm has a K-armed learner that seeks to beat it. The last answer is the next to beat.

    Paper: Ailon, Karnin and Joachims (2014), "Reducing Dueling Bandits to Cardinal Bandits".
    Assumes: utilities with the linear link.
    Guarantee: with UCB, strong regret O(log n times the sum of 1 / gap), plus terms in K that grow
    more slowly.
    Cost: that of one learner a round; O(K^2) memory.
    Departures: none.
    """

    learner: AnyLearner = UCB()

    def start(self, task: Task) -> MultiSBMState:
        arms = len(task.space)
        return MultiSBMState(self.learner.learners(arms, copies=arms), np.zeros(1, np.int64))

    def unmet_assumption(self, structure: Structure) -> str | None:
        return unmet_by_link(structure)
