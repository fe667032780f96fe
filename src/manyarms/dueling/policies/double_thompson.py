"""Double Thompson Sampling."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field

from manyarms.core.arrays import Integers
from manyarms.core.compilation import borrow, compiled
from manyarms.core.protocol import Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import settings
from manyarms.dueling.assumptions import ItemPolicy, unmet_by_ties
from manyarms.dueling.beliefs import PairBeliefs, uniform_beliefs
from manyarms.dueling.coins import Coins, coins
from manyarms.dueling.record import DuelRecord, empty_record
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure


@compiled
class DoubleThompsonState(NamedTuple):
    alpha: float
    record: DuelRecord
    beliefs: PairBeliefs
    coins: Coins
    ranking: Integers  # (K,) the arms, with those that lately won the draw first
    undrawn: NDArray[np.int16]  # (K,) 1 until the arm's row is drawn in this round
    losses: NDArray[np.int16]  # (K,) in the pairs drawn in this round
    drawn: NDArray[np.int8]  # (K, K) 1 if the row lost, -1 if it won, 0 if the column drew the pair
    chosen: Integers  # (K,) scratch
    rounds: Integers  # (1,)

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        # A study calls this directly, and would count references for every row that is drawn.
        state, draws = borrow(self), borrow(rng)
        alone, champion = state.next_round() == 1, state.record.contenders[0]
        if not alone:
            ties = state.draw_leaders(draws, False)
            champion = state.promote(state.chosen[uniform_index(draws, ties)])
        return (champion, state.challenger(draws, champion)), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, second = duel
        if first != second:
            self.record.add(first, second, score)
            for winner, loser in ((first, second), (second, first)):
                if self.record.wins[winner, loser] >= self.beliefs.shape[winner, loser]:
                    self.beliefs.add_win(winner, loser)

    def annotate(self, duel: Duel, context: None) -> None:
        return None

    def next_round(self) -> int:
        """Move the bounds on by a round, and return the number of contenders."""
        self.rounds[0] += 1
        return self.record.raise_level(self.alpha * math.log(self.rounds[0]))

    def draw_leaders(self, rng: Generator, whole_if_tied: bool) -> int:
        """Count the contenders with the fewest losses in one draw of the matrix.

        Their places go in `chosen`. An arm's row is drawn only if it can still win. With strong
        arms first, few rows rule all the others out; the order cannot change the outcome's law.
        """
        ranking, defeats, arms = self.ranking, self.record.defeats, len(self.ranking)
        contending = defeats[self.record.contenders[0]]
        fewest, ties = arms, 0
        for arm in range(arms):
            self.losses[arm], self.undrawn[arm] = 0, 1
        for completing in range(2):
            for place in range(arms):
                arm = ranking[place]
                can_win = defeats[arm] == contending and self.losses[arm] <= fewest
                if self.undrawn[arm] if completing else can_win:
                    losses = self.draw_row(rng, arm)
                    if can_win and losses <= fewest:
                        fewest, ties = losses, ties if losses == fewest else 0
                        self.chosen[ties] = place
                        ties += 1
                    if fewest == 0:
                        break
            if ties == 1 or not whole_if_tied:
                break
        return ties

    def draw_row(self, rng: Generator, arm: int) -> int:
        """Draw the arm's entries that no earlier row holds, and return all its losses."""
        self.beliefs.draw_losses(rng, arm, self.coins)
        self.undrawn[arm], losses = 0, self.losses[arm]
        for rival in range(len(self.losses)):
            lost = self.coins.heads[rival] & self.undrawn[rival]
            won = self.undrawn[rival] - lost
            # The narrow sum lets a vector hold four times as many.
            losses = np.int16(losses + lost)
            self.losses[rival] += won
            self.drawn[arm, rival] = lost - won
        self.losses[arm] = losses
        return int(losses)

    def promote(self, place: int) -> int:
        """Move the arm at this place halfway to the front, and return it."""
        arm: int = self.ranking[place]
        self.ranking[place], self.ranking[place >> 1] = self.ranking[place >> 1], arm
        return arm

    def challenger(self, rng: Generator, champion: int) -> int:
        # The champion's own draw is 1/2, so only draws above that need a value.
        self.coins.toss(rng, self.beliefs.beaten[champion])
        self.coins.heads[champion] = count = 0
        for rival in range(len(self.chosen)):
            self.chosen[count] = rival
            count += 0 if self.record.surely_loses(champion, rival) else self.coins.heads[rival]
        challenger: int = self.chosen[0] if count else champion
        if count > 1:
            highest = 0.0
            for index in range(count):
                draw = self.beliefs.draw_margin(rng, champion, self.chosen[index])
                if draw > highest:
                    highest, challenger = draw, self.chosen[index]
        return challenger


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
            beliefs=uniform_beliefs(arms),
            coins=coins(arms),
            ranking=np.arange(arms, dtype=np.int64),
            losses=np.zeros(arms, np.int16),
            undrawn=np.zeros(arms, np.int16),
            drawn=np.zeros((arms, arms), np.int8),
            chosen=np.zeros(arms, np.int64),
            rounds=np.zeros(1, np.int64),
        )

    def unmet_assumption(self, structure: Structure) -> str | None:
        return unmet_by_ties(structure)
