"""Relative Upper Confidence Bound."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import settings
from manyarms.dueling.policies.assumptions import ItemPolicy
from manyarms.dueling.policies.confidence.upper_bounds import UpperBounds, unseen_bounds
from manyarms.dueling.policies.record import DuelRecord, empty_record, round_before
from manyarms.dueling.spaces import Duel

_NOBODY = -1


@compiled
class RUCBState(NamedTuple):
    alpha: float
    record: DuelRecord
    bounds: UpperBounds
    rounds: Integers  # (1,)
    favourite: Integers  # (1,) the paper's B
    unchallenged: Floats  # (1,) before this round the favourite surely beats every other arm

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        self.rounds[0] += 1
        if self.rounds[0] < self.unchallenged[0]:
            return (self.favourite[0], self.favourite[0]), None
        level = self.alpha * math.log(self.rounds[0])
        champion = self.champion(rng, self.record.raise_level(level))
        if self.record.victories[champion] == len(self.record.victories) - 1:
            self.unchallenged[0] = round_before(self.record.next_expiry() / self.alpha)
            return (champion, champion), None
        # The champion's own bound is 1/2, and it yields to any rival that equals it.
        self.bounds.compute(champion, math.sqrt(level))
        return (champion, self.bounds.highest(rng, champion)), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, second = duel
        if first != second:
            self.unchallenged[0] = 0.0
            self.record.add(first, second, score)
            self.bounds.refresh(first, second, self.record.wins)

    def annotate(self, duel: Duel, context: None) -> None:
        self.rounds[0] += 1

    def champion(self, rng: Generator, contenders: int) -> int:
        defeats, candidates = self.record.defeats, self.record.contenders
        if self.favourite[0] != _NOBODY and defeats[self.favourite[0]] > 0:
            self.favourite[0] = _NOBODY
        if defeats[candidates[0]] > 0:
            return uniform_index(rng, len(defeats))
        if contenders == 1:
            self.favourite[0] = candidates[0]
        arm: int = self.favourite[0]
        if arm == _NOBODY:
            arm = candidates[uniform_index(rng, contenders)]
        elif contenders > 1 and rng.random() >= 0.5:
            other = candidates[uniform_index(rng, contenders - 1)]
            arm = candidates[contenders - 1] if other == arm else other
        return arm


@settings
class RUCB(ItemPolicy):
    """Duel a plausible winner against the arm with the best chance of beating it.

    Let `U[i, j] = wins / duels + sqrt(alpha ln t / duels)`. The champion is drawn from the arms
    with every `U[i, j] >= 1/2`; the last arm to have been the only such one is drawn half the
    time. Its opponent maximises `U[j, champion]`, and may be the champion itself. A pair that has
    not met has `U = 2`.

    Paper: Zoghi, Whiteson, Munos and de Rijke (2014), "Relative Upper Confidence Bound for the
    K-Armed Dueling Bandit Problem".
    Assumes: a Condorcet winner.
    Guarantee: strong regret O(K^2 + K log n) with high probability for `alpha` > 1/2, and in
    expectation for `alpha` > 1.
    Cost: O(K) a round, amortised; O(K^2) memory.
    Departures: none.
    """

    alpha: Annotated[float, Field(gt=0.5)] = 0.51

    def start(self, task: Task) -> RUCBState:
        arms = len(task.space)
        return RUCBState(
            alpha=self.alpha,
            record=empty_record(arms),
            bounds=unseen_bounds(arms),
            rounds=np.zeros(1, np.int64),
            favourite=np.array([_NOBODY], np.int64),
            unchallenged=np.zeros(1),
        )
