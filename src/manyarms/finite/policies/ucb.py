"""Upper confidence bounds for K arms."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task, known
from manyarms.core.settings import NonNegative, Positive, settings
from manyarms.finite.bandit import arm_truth
from manyarms.finite.learner import Learner, LoneLearner
from manyarms.finite.scale import unclipped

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


@compiled
class LoneUCB(LoneLearner):
    """UCB draws nothing, so it can learn from any result."""

    def annotate(self, arm: int, context: Any) -> float:
        return 1.0


@settings
class UCB(Learner):
    """Play the arm with the highest `mean + 2 noise_sd sqrt(exploration ln n / plays)`.

    n is the number of results so far. Each arm is played once first, and ties go to the earliest.
    `noise_sd` comes from the environment unless given; within another policy it is 1/2, that of
    rewards from 0 to 1. It recommends the arm with the most results.

    Paper: Auer, Cesa-Bianchi and Fischer (2002), "Finite-time Analysis of the Multiarmed Bandit
    Problem", whose UCB1 has `exploration=2`. The default is that of Ailon, Karnin and Joachims
    (2014), "Reducing Dueling Bandits to Cardinal Bandits".
    Assumes: each arm's rewards are independent and `noise_sd`-subgaussian.
    Guarantee: for `exploration` of 2 or more, regret at most the sum over the worse arms of
    `16 exploration noise_sd^2 ln(n) / gap + (1 + pi^2 / 3) gap`.
    Cost: O(log^2 K) a round, amortised.
    Departures: the paper's rewards lie in [0, 1], which is `noise_sd = 1/2`.
    """

    exploration: Positive = 2.5
    noise_sd: NonNegative | None = None

    def regret_bound(self, task: Task, rounds: Integers) -> Floats | None:
        truth, noise_sd = arm_truth(task), known(self.noise_sd, "noise_sd")
        if not truth or truth.noise_sd > noise_sd or self.exploration < 2:
            return None
        slope = 16 * self.exploration * noise_sd**2 * (1 / truth.gaps).sum()
        bound: Floats = slope * np.log(rounds) + (1 + math.pi**2 / 3) * truth.gaps.sum()
        return bound

    def start(self, task: Task) -> LoneUCB:
        known(self.noise_sd, "noise_sd")
        arms = len(task.space)
        return LoneUCB(self.learners(arms), unclipped(), np.zeros(arms, np.int64))

    def learners(self, arms: int, copies: int = 1) -> UCBState:
        span = 1.0 if self.noise_sd is None else 2 * self.noise_sd
        # Before any result the earliest arm wins every match.
        winners = np.tile(np.arange(arms, dtype=np.int64), 2)
        for node in range(arms - 1, 0, -1):
            winners[node] = min(winners[2 * node], winners[2 * node + 1])
        return UCBState(
            exploration=self.exploration * span**2,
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
