"""Double Thompson Sampling with a careful choice among tied winners."""

import math
from typing import NamedTuple

from numpy.random import Generator

from manyarms.core.compilation import borrow, compiled
from manyarms.core.protocol import Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import settings
from manyarms.dueling.policies.double_thompson import DoubleThompson, DoubleThompsonState
from manyarms.dueling.spaces import Duel
from manyarms.finite.divergence import divergence


@compiled
class DoubleThompsonPlusState(NamedTuple):
    plain: DoubleThompsonState

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        state, draws = borrow(self), borrow(rng)
        plain = state.plain
        alone, champion = plain.next_round() == 1, plain.record.contenders[0]
        if not alone:
            champion = plain.promote(state.cheapest(draws, plain.draw_leaders(draws, True)))
        return (champion, plain.challenger(draws, champion)), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        self.plain.update(duel, score, note)

    def annotate(self, duel: Duel, context: None) -> None:
        return None

    def cheapest(self, rng: Generator, ties: int) -> int:
        """The place of the tied leader with the least cost."""
        places = self.plain.chosen
        cheapest: int = places[0]
        if ties > 1:
            least, equals = math.inf, 0
            for tie in range(ties):
                cost = self.cost(rng, self.plain.ranking[places[tie]])
                if cost < least:
                    least, equals = cost, 0
                if cost == least:
                    equals += 1
                    if uniform_index(rng, equals) == 0:
                        cheapest = places[tie]
        return cheapest

    def cost(self, rng: Generator, arm: int) -> float:
        """The regret of settling all of a tied winner's pairs, up to a constant factor.

        A pair of tied winners adds nothing, so no pair's value is drawn twice in a round.
        """
        cost, losses, outcomes = 0.0, self.plain.losses, self.plain.drawn
        for rival in range(len(losses)):
            excess = int(losses[rival]) - int(losses[arm])
            if excess != 0:
                loser = arm if outcomes[arm, rival] > outcomes[rival, arm] else rival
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
    Cost: that of `DoubleThompson`, and O(K^2) in a round whose draw has several winners.
    Departures: those of `DoubleThompson`.
    """

    def start(self, task: Task) -> DoubleThompsonPlusState:  # type: ignore[override]
        return DoubleThompsonPlusState(super().start(task))
