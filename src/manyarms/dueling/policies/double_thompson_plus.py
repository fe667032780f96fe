"""Double Thompson Sampling with a careful choice among tied winners."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Integers
from manyarms.core.compilation import compiled
from manyarms.core.protocol import Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import settings
from manyarms.dueling.policies.double_thompson import DoubleThompson, DoubleThompsonState
from manyarms.dueling.spaces import Duel
from manyarms.finite.divergence import divergence


@compiled
class DoubleThompsonPlusState(NamedTuple):
    plain: DoubleThompsonState
    beaten: Integers  # (K, K) 1 where the row lost to the column in this round's draw
    losses: Integers  # (K,) in that draw

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        alone = self.plain.next_round() == 1
        champion = self.plain.record.contenders[0] if alone else self.champion(rng)
        return (champion, self.plain.challenger(rng, champion)), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        self.plain.update(duel, score, note)

    def annotate(self, duel: Duel, context: None) -> None:
        return None

    def draw_winners(self, rng: Generator) -> None:
        for arm in range(len(self.losses)):
            self.plain.coins.toss(rng, self.plain.beliefs.beaten[arm, :arm])
            self.losses[arm] = 0
            for rival in range(arm):
                lost = self.beaten[arm, rival] = self.plain.coins.heads[rival]
                self.losses[arm] += lost
                self.losses[rival] += 1 - lost

    def champion(self, rng: Generator) -> int:
        self.draw_winners(rng)
        record, tied = self.plain.record, self.plain.chosen
        fewest, ties = len(self.losses), 0
        for place in range(record.contender_count[0]):
            arm = record.contenders[place]
            if self.losses[arm] < fewest:
                fewest, ties = self.losses[arm], 0
            if self.losses[arm] == fewest:
                tied[ties] = arm
                ties += 1
        champion: int = tied[0]
        if ties > 1:
            least, equals = math.inf, 0
            for place in range(ties):
                cost = self.cost(rng, tied[place])
                if cost < least:
                    least, equals = cost, 0
                if cost == least:
                    equals += 1
                    if uniform_index(rng, equals) == 0:
                        champion = tied[place]
        return champion

    def cost(self, rng: Generator, arm: int) -> float:
        """The regret of settling all of a tied winner's pairs, up to a constant factor.

        A pair of tied winners adds nothing, so no pair's value is drawn twice in a round.
        """
        cost = 0.0
        for rival in range(len(self.losses)):
            excess = self.losses[rival] - self.losses[arm]
            if excess != 0:
                later, earlier = max(arm, rival), min(arm, rival)
                loser = later if self.beaten[later, earlier] else earlier
                drawn = self.plain.beliefs.draw_margin(rng, loser, arm + rival - loser)
                evidence = divergence(drawn, 0.5)
                cost += excess / evidence if evidence > 0.0 else 0.0
        return cost


@settings
class DoubleThompsonPlus(DoubleThompson):
    """D-TS+: D-TS that settles on the cheapest of several Copeland winners.

    When several arms have the most wins in the drawn matrix, the first arm is the one with the
    least sum, over its opponents j, of the drawn regret of the duel over `kl(drawn P[i, j], 1/2)`.

    Paper: Wu and Liu (2016), "Double Thompson Sampling for Dueling Bandits".
    Assumes: a Condorcet winner, or else that no two arms tie exactly.
    Guarantee: expected Copeland regret O(K^2 log n).
    Cost: O(K^2) a round while several arms may be the winner, and O(K) after; O(K^2) memory.
    Departures: those of `DoubleThompson`.
    """

    def start(self, task: Task) -> DoubleThompsonPlusState:  # type: ignore[override]
        arms = len(task.space)
        beaten, losses = np.zeros((arms, arms), np.int64), np.zeros(arms, np.int64)
        return DoubleThompsonPlusState(super().start(task), beaten, losses)
