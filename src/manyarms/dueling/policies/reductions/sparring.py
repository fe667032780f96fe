"""Sparring."""

from typing import NamedTuple

from numpy.random import Generator

from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task
from manyarms.core.settings import settings
from manyarms.dueling.policies.assumptions import ItemPolicy
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure
from manyarms.finite import UCB
from manyarms.finite.learner import AnyLearner, Learners


@compiled
class SparringState(NamedTuple):
    learners: Learners  # one for each seat

    def select(self, rng: Generator, context: None) -> tuple[Duel, tuple[float, float]]:
        first, first_chance = self.learners.select(rng, 0)
        second, second_chance = self.learners.select(rng, 1)
        return (first, second), (first_chance, second_chance)

    def update(self, duel: Duel, score: float, chances: tuple[float, float]) -> None:
        for seat in range(2):
            self.learners.update(seat, duel[seat], 1.0 - score if seat else score, chances[seat])


@settings
class Sparring(ItemPolicy):
    """Two K-armed learners each choose one side, and each is rewarded with its side's score.

    `learner` is `UCB()`, `Exp3()` or `TsallisINF()`.

    Paper: Ailon, Karnin and Joachims (2014), "Reducing Dueling Bandits to Cardinal Bandits". With
    Tsallis-INF it is Versatile-DB, of Saha and Gaillard (2022).
    Assumes: with UCB, a Condorcet winner. With the others nothing: their play, averaged over
    time, approaches a von Neumann winner.
    Guarantee: none with UCB. Strong regret O(sqrt(n K log K)) with Exp3, and O(log n times the
    sum of 1 / gap) with Tsallis-INF.
    Cost: that of two learners; O(K) memory.
    Departures: none.
    """

    learner: AnyLearner = UCB()

    def start(self, task: Task) -> SparringState:
        return SparringState(self.learner.learners(len(task.space), copies=2))

    def unmet_assumption(self, structure: Structure) -> str | None:
        return super().unmet_assumption(structure) if isinstance(self.learner, UCB) else None
