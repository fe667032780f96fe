"""Doubler."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Fields, Floats, fields
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task
from manyarms.core.sampling import weighted_index
from manyarms.core.settings import settings
from manyarms.dueling.policies.assumptions import ItemPolicy, unmet_by_link
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure
from manyarms.finite import UCB
from manyarms.finite.learner import AnyLearner, Learners


@compiled
class DoublerState(NamedTuple):
    learners: Learners
    shares: Floats  # (K,) of the second arms in the last epoch
    counts: Floats  # (K,) of the second arms in this one
    epoch: Fields

    def select(self, rng: Generator, context: None) -> tuple[Duel, tuple[float, int]]:
        if self.epoch[0]["played"] == self.epoch[0]["length"]:
            for arm in range(len(self.counts)):
                self.shares[arm], self.counts[arm] = self.counts[arm] / self.epoch[0]["length"], 0.0
            self.epoch[0]["length"], self.epoch[0]["played"] = 2 * self.epoch[0]["length"], 0
            self.learners.reset(0, len(self.counts))
        second, chance = self.learners.select(rng, 0)
        self.epoch[0]["played"] += 1
        self.counts[second] += 1.0
        return (weighted_index(rng, self.shares), second), (chance, self.epoch[0]["length"])

    def update(self, duel: Duel, score: float, note: tuple[float, int]) -> None:
        chance, epoch_length = note
        if epoch_length == self.epoch[0]["length"]:
            self.learners.update(0, duel[1], 1.0 - score, chance)


@settings
class Doubler(ItemPolicy):
    """In epochs that double, a new K-armed learner seeks to beat the last epoch's choices.

    The first arm is drawn from the last epoch's second arms, each as often as it was played.

    Paper: Ailon, Karnin and Joachims (2014), "Reducing Dueling Bandits to Cardinal Bandits".
    Assumes: utilities with the linear link.
    Guarantee: with UCB, strong regret O(log^2 n times the sum of 1 / gap).
    Cost: O(K) a round; O(K) memory.
    Departures: a result that comes after its epoch has ended is dropped.
    """

    learner: AnyLearner = UCB()

    def start(self, task: Task) -> DoublerState:
        arms = len(task.space)
        epoch = fields(length=2, played=0)
        return DoublerState(self.learner.learners(arms), np.eye(1, arms)[0], np.zeros(arms), epoch)

    def unmet_assumption(self, structure: Structure) -> str | None:
        return unmet_by_link(structure)
