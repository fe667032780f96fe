"""Draws of who beats whom from the posterior, made only as far as they matter."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from manyarms.core.arrays import Integers
from manyarms.core.jit.borrowing import borrow
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.dueling.policies.thompson.bernoulli_draws import BernoulliDraws, bernoulli_draws
from manyarms.dueling.policies.thompson.beta_posterior import BetaPosterior

# A vector holds four times as many of these.
Shorts = NDArray[np.int16]


@kernel
def _enter_row(
    arm: int, heads: Shorts, undrawn: Shorts, losses: Shorts, outcomes: NDArray[np.int8]
) -> None:
    """Take the arm's losses from `heads`, in the pairs that no earlier row holds."""
    undrawn[arm], total = 0, losses[arm]
    for rival in range(len(losses)):
        lost = heads[rival] & undrawn[rival]
        won = undrawn[rival] - lost
        total = np.int16(total + lost)
        losses[rival] += won
        outcomes[arm, rival] = lost - won
    losses[arm] = total


@compiled
class MatrixDraw(NamedTuple):
    coins: BernoulliDraws
    ranking: Integers  # (K,) the arms, with those that lately won the draw first
    undrawn: Shorts  # (K,) 1 until the arm's row is drawn
    losses: Shorts  # (K,) in the pairs that have been drawn
    outcomes: NDArray[np.int8]  # (K, K) 1 if the row lost, -1 if it won, 0 if the column drew it
    leaders: Integers  # (K,) starts with places in the ranking

    def find_leaders(
        self, rng: Generator, posterior: BetaPosterior, defeats: Integers, most: int, whole: bool
    ) -> int:
        """Among arms with at most `most` sure defeats, count those that lose least in a new draw.

        An arm's row is drawn only if it can still lead. With strong arms first, few rows rule all
        the others out; the order cannot change the outcome's law. If `whole` is set, a draw with
        several leaders is completed.
        """
        # A study calls a policy directly, and would count references for every row.
        many, known, draws = borrow(self.coins), borrow(posterior), borrow(rng)
        ranking, undrawn, losses, outcomes = self.ranking, self.undrawn, self.losses, self.outcomes
        fewest, ties = len(ranking), 0
        for arm in range(len(ranking)):
            losses[arm], undrawn[arm] = 0, 1
        for completing in range(2):
            for place in range(len(ranking)):
                arm = ranking[place]
                can_lead = defeats[arm] <= most and losses[arm] <= fewest
                if not (undrawn[arm] if completing else can_lead):
                    continue
                if known.met_counts[arm] < known.met.shape[1]:
                    # A pair that has not met is a fair coin, which takes only one bit.
                    many.toss_fair(draws)
                    for index in range(known.met_counts[arm]):
                        rival = known.met[arm, index]
                        many.heads[rival] = draws.random() < known.beaten[arm, rival]
                else:
                    many.toss(draws, known.beaten[arm], known.thresholds[arm])
                _enter_row(arm, many.heads, undrawn, losses, outcomes)
                if can_lead and losses[arm] <= fewest:
                    fewest, ties = int(losses[arm]), ties if losses[arm] == fewest else 0
                    self.leaders[ties] = place
                    ties += 1
                if fewest == 0:
                    break
            if ties == 1 or not whole:
                break
        return ties

    def promote(self, leader: int) -> int:
        """Move this one of the leaders halfway to the front of the ranking, and return its arm."""
        place = self.leaders[leader]
        arm: int = self.ranking[place]
        self.ranking[place], self.ranking[place >> 1] = self.ranking[place >> 1], arm
        return arm


def matrix_draw(arms: int) -> MatrixDraw:
    return MatrixDraw(
        coins=bernoulli_draws(arms),
        ranking=np.arange(arms, dtype=np.int64),
        undrawn=np.zeros(arms, np.int16),
        losses=np.zeros(arms, np.int16),
        outcomes=np.zeros((arms, arms), np.int8),
        leaders=np.zeros(arms, np.int64),
    )
