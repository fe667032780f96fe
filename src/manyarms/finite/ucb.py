"""Upper confidence bounds for K arms."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.settings import Positive, settings
from manyarms.finite.learner import Learner

# The mean of an arm without results: above any index, yet safe to subtract from itself.
_UNTRIED = 1e200


@compiled
class UCBState(NamedTuple):
    """An index is a line in `width = sqrt(exploration ln n)`, which only grows.

    So the arms play a knockout tournament: node i has the children 2i and 2i + 1, and arm a is
    node `arms + a`. A match is replayed only when one of its arms has a new result, or when the
    width reaches the point where the loser's line overtakes the winner's.
    """

    exploration: float
    arms: Integers  # (copies,)
    offered: Integers  # (copies,) how far the first sweep over the arms has come
    results: Integers  # (copies,)
    counts: Floats  # (copies, K)
    sums: Floats  # (copies, K)
    means: Floats  # (copies, K)
    slopes: Floats  # (copies, K) 1 / sqrt(count)
    winners: Integers  # (copies, 2K)
    expiry: Floats  # (copies, 2K) the least width at which a match in the subtree turns

    def reset(self, learner: int, arms: int) -> None:
        self.arms[learner] = arms
        self.offered[learner] = self.results[learner] = 0
        for arm in range(arms):
            self.counts[learner, arm] = self.sums[learner, arm] = self.slopes[learner, arm] = 0.0
            self.means[learner, arm] = _UNTRIED
            self.winners[learner, arms + arm] = arm
            self.expiry[learner, arms + arm] = math.inf
        for node in range(arms - 1, 0, -1):
            self._replay(learner, node, 0.0)

    def select(self, rng: Generator, learner: int) -> tuple[int, float]:
        while self.offered[learner] < self.arms[learner]:
            self.offered[learner] += 1
            if self.counts[learner, self.offered[learner] - 1] == 0.0:
                return self.offered[learner] - 1, 1.0
        return self.winners[learner, 1], 1.0

    def update(self, learner: int, arm: int, reward: float, chance: float) -> None:
        self.results[learner] += 1
        self.counts[learner, arm] += 1.0
        self.sums[learner, arm] += reward
        self.means[learner, arm] = self.sums[learner, arm] / self.counts[learner, arm]
        self.slopes[learner, arm] = 1.0 / math.sqrt(self.counts[learner, arm])
        width = math.sqrt(self.exploration * math.log(self.results[learner]))
        node = self.arms[learner] + arm
        while node > 1:
            node >>= 1
            self._replay(learner, node, width)
            while node == 1 and self.expiry[learner, 1] < width:
                while node < self.arms[learner]:
                    node = 2 * node + (self.expiry[learner, 2 * node] >= width)

    def _replay(self, learner: int, node: int, width: float) -> None:
        left, right = self.winners[learner, 2 * node], self.winners[learner, 2 * node + 1]
        winner, loser = min(left, right), max(left, right)
        lead = self.means[learner, winner] - self.means[learner, loser]
        gain = self.slopes[learner, loser] - self.slopes[learner, winner]
        if lead < gain * width:
            winner, lead, gain = loser, -lead, -gain
        below = min(self.expiry[learner, 2 * node], self.expiry[learner, 2 * node + 1])
        self.winners[learner, node] = winner
        self.expiry[learner, node] = min(below, max(lead / gain, width)) if gain > 0.0 else below


@settings
class UCB(Learner):
    """K-armed learner: play the arm with the highest `mean + sqrt(exploration ln n / plays)`.

    n is the number of results so far. Each arm is played once first, and ties go to the earliest.

    Paper: Auer, Cesa-Bianchi and Fischer (2002), "Finite-time Analysis of the Multiarmed Bandit
    Problem", whose UCB1 has `exploration=2`. The default is that of Ailon, Karnin and Joachims
    (2014), "Reducing Dueling Bandits to Cardinal Bandits".
    Assumes: each arm's rewards are independent draws between 0 and 1.
    Guarantee: regret O(log n times the sum of 1 / gap).
    Cost: O(log^2 K) a round, amortised.
    """

    exploration: Positive = 2.5

    def start(self, arms: int, copies: int = 1) -> UCBState:
        # Before any result the earliest arm wins every match.
        winners = np.tile(np.arange(arms, dtype=np.int64), 2)
        for node in range(arms - 1, 0, -1):
            winners[node] = min(winners[2 * node], winners[2 * node + 1])
        return UCBState(
            exploration=self.exploration,
            arms=np.full(copies, arms, np.int64),
            offered=np.zeros(copies, np.int64),
            results=np.zeros(copies, np.int64),
            counts=np.zeros((copies, arms)),
            sums=np.zeros((copies, arms)),
            means=np.full((copies, arms), _UNTRIED),
            slopes=np.zeros((copies, arms)),
            winners=np.tile(winners, (copies, 1)),
            expiry=np.full((copies, 2 * arms), np.inf),
        )
