"""Double Thompson Sampling."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import Integers
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.protocol import Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import settings
from manyarms.dueling.policies.assumptions import ItemPolicy, unmet_by_ties
from manyarms.dueling.policies.record import DuelRecord, empty_record
from manyarms.dueling.policies.thompson.bernoulli_draws import BernoulliDraws
from manyarms.dueling.policies.thompson.beta_posterior import BetaPosterior, uniform_prior
from manyarms.dueling.policies.thompson.matrix_draw import MatrixDraw, matrix_draw
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure


@kernel
def challenger(
    rng: Generator,
    posterior: BetaPosterior,
    record: DuelRecord,
    coins: BernoulliDraws,
    champion: int,
) -> int:
    """The arm with the highest fresh draw against the champion, of those not sure to beat it."""
    # The champion's own draw is 1/2, so only draws above that need a value.
    coins.toss(rng, posterior.beaten[champion], posterior.thresholds[champion])
    rivals = coins.heads  # Their list overwrites the coins as it goes.
    rivals[champion] = count = 0
    for rival in range(len(rivals)):
        above, rivals[count] = rivals[rival], rival
        count += 0 if record.surely_loses(champion, rival) else int(above)
    chosen = int(rivals[0]) if count else champion
    if count > 1:
        highest = 0.0
        for index in range(count):
            draw = posterior.draw_margin(rng, champion, int(rivals[index]))
            if draw > highest:
                highest, chosen = draw, int(rivals[index])
    return chosen


@compiled
class DoubleThompsonState(NamedTuple):
    alpha: float
    record: DuelRecord
    posterior: BetaPosterior
    draw: MatrixDraw
    rounds: Integers  # (1,)

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        record, posterior, draw = self.record, self.posterior, self.draw
        self.rounds[0] += 1
        contenders = record.raise_level(self.alpha * math.log(self.rounds[0]))
        champion = record.contenders[0]
        if contenders > 1:
            ties = draw.find_leaders(
                rng, posterior, record.defeats, record.defeats[champion], False
            )
            champion = draw.promote(uniform_index(rng, ties))
        return (champion, challenger(rng, posterior, record, draw.coins, champion)), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, second = duel
        record, posterior = self.record, self.posterior
        if first != second:
            record.add(first, second, score)
            for winner, loser in ((first, second), (second, first)):
                if record.wins[winner, loser] >= posterior.shape[winner, loser]:
                    posterior.add_win(winner, loser)

    def annotate(self, duel: Duel, context: None) -> None:
        self.rounds[0] += 1


@settings
class DoubleThompson(ItemPolicy):
    """D-TS: choose both arms of the duel by Thompson sampling.

    Among the arms that plausibly beat the most others (by the bounds of RUCB, with `alpha`), the
    first is the one with most wins in a draw of the matrix from its Beta posteriors. The second
    has the highest fresh draw against the first, among arms not already sure to beat it.

    Paper: Wu and Liu (2016), "Double Thompson Sampling for Dueling Bandits".
    Assumes: a Condorcet winner, or else that no two arms tie exactly.
    Guarantee: expected Copeland regret O(K^2 log n). The regret of single runs has a heavy tail.
    Cost: O(K) a round once a few arms lead, O(K^2) at worst; O(K^2) memory.
    Departures: only the draws that decide the duel are made, which leaves the law of play as it
    is. A bound of exactly 1/2 counts as plausible, as in the authors' program. Scores between
    0 and 1 reach the posterior once they add up to whole wins.
    """

    alpha: Annotated[float, Field(gt=0.5)] = 0.51

    def start(self, task: Task) -> DoubleThompsonState:
        arms = len(task.space)
        return DoubleThompsonState(
            alpha=self.alpha,
            record=empty_record(arms),
            posterior=uniform_prior(arms),
            draw=matrix_draw(arms),
            rounds=np.zeros(1, np.int64),
        )

    def unmet_assumption(self, structure: Structure) -> str | None:
        return unmet_by_ties(structure)
