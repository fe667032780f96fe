"""Double Thompson Sampling with a careful choice among tied winners."""

import math
from typing import NamedTuple

from numpy.random import Generator

from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.protocol import Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import settings
from manyarms.dueling.policies.thompson.beta_posterior import BetaPosterior
from manyarms.dueling.policies.thompson.double_thompson import (
    DoubleThompson,
    DoubleThompsonState,
    challenger,
)
from manyarms.dueling.policies.thompson.matrix_draw import MatrixDraw
from manyarms.dueling.spaces import Duel
from manyarms.finite.divergence import divergence


@kernel
def _cheapest(rng: Generator, posterior: BetaPosterior, draw: MatrixDraw, ties: int) -> int:
    """The leader whose pairs cost the least regret to settle.

    A pair of leaders adds nothing, so no pair's value is drawn twice in a round.
    """
    losses, outcomes = draw.losses, draw.outcomes
    cheapest, least, equals = 0, math.inf, 0
    for leader in range(ties):
        arm, cost = draw.ranking[draw.leaders[leader]], 0.0
        for rival in range(len(losses)):
            excess = int(losses[rival]) - int(losses[arm])
            if excess != 0:
                loser = arm if outcomes[arm, rival] > outcomes[rival, arm] else rival
                evidence = divergence(posterior.draw_margin(rng, loser, arm + rival - loser), 0.5)
                cost += excess / evidence if evidence > 0.0 else 0.0
        if cost <= least:
            least, equals = cost, equals + 1 if cost == least else 1
            if uniform_index(rng, equals) == 0:
                cheapest = leader
    return cheapest


@compiled
class DoubleThompsonPlusState(NamedTuple):
    plain: DoubleThompsonState

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        alpha, record, posterior, draw, rounds = self.plain
        rounds[0] += 1
        contenders = record.raise_level(alpha * math.log(rounds[0]))
        champion = record.contenders[0]
        if contenders > 1:
            ties = draw.find_leaders(rng, posterior, record.defeats, record.defeats[champion], True)
            champion = draw.promote(_cheapest(rng, posterior, draw, ties) if ties > 1 else 0)
        return (champion, challenger(rng, posterior, record, draw.coins, champion)), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        self.plain.update(duel, score, note)

    def annotate(self, duel: Duel, context: None) -> None:
        self.plain.annotate(duel, context)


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
