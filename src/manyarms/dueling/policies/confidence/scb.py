"""Scalable Copeland Bandits."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import settings
from manyarms.dueling.lower_bound import lower_confidence_limit
from manyarms.dueling.policies.assumptions import ItemPolicy
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure
from manyarms.finite.divergence import divergence

_LIVE, _PLACE, _SWEEPS, _RIVAL = range(4)
_BUDGET, _SPENT, _LOG_ODDS, _LEAD, _DUELS = range(5)
_NOBODY = -1


@compiled
class SCBState(NamedTuple):
    verdicts: NDArray[np.int8]  # (K, K) 1 if the row is known to win, -1 to lose, 0 if unknown
    known: Integers  # (K,) how many of each arm's pairs are
    beaten: Integers  # (K,) and how many of those it wins
    rewards: Floats  # (K,) from the pulls of this epoch
    live: Integers  # (K,) starts with the live arms
    counters: Integers  # (4,) the pull under way is of the live arm at _PLACE, against _RIVAL
    tallies: Floats  # (5,) of the epoch, and of the pair under test

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        counters = self.counters
        if self.tallies[_SPENT] == self.tallies[_BUDGET]:
            self.next_epoch()
        self.tallies[_SPENT] += 1.0
        while counters[_LIVE] > 1:
            arm = self.live[counters[_PLACE]]
            if counters[_RIVAL] == _NOBODY:
                rival = uniform_index(rng, len(self.live) - 1)
                counters[_RIVAL] = rival + (rival >= arm)
            verdict = self.verdicts[arm, counters[_RIVAL]]
            if verdict == 0:
                return (arm, counters[_RIVAL]), None
            self.rewards[arm] += 1.0 if verdict > 0 else 0.0
            counters[_PLACE], counters[_RIVAL] = counters[_PLACE] + 1, _NOBODY
            if counters[_PLACE] == counters[_LIVE]:
                self.eliminate()
        return (self.live[0], self.live[0]), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, second = duel
        if first == second:
            return
        self.tallies[_LEAD] += score - 0.5
        self.tallies[_DUELS] += 1.0
        lead, duels, arms = self.tallies[_LEAD], self.tallies[_DUELS], len(self.live)
        # Hoeffding's inequality, with the failure chance spread over the pairs and the duels.
        level = self.tallies[_LOG_ODDS] + math.log(arms * arms * duels * (duels + 1.0))
        if 2.0 * lead * lead > level * duels:
            winner, loser = (first, second) if lead > 0.0 else (second, first)
            self.verdicts[winner, loser], self.verdicts[loser, winner] = 1, -1
            self.known[winner] += 1
            self.known[loser] += 1
            self.beaten[winner] += 1
            self.tallies[_LEAD] = self.tallies[_DUELS] = 0.0

    def next_epoch(self) -> None:
        arms, budget = len(self.live), self.tallies[_BUDGET] * self.tallies[_BUDGET]
        self.tallies[:] = 0.0
        self.tallies[_BUDGET], self.tallies[_LOG_ODDS] = budget, math.log(budget / math.log(budget))
        self.verdicts[:] = 0
        for arm in range(arms):
            self.live[arm], self.known[arm], self.beaten[arm], self.rewards[arm] = arm, 0, 0, 0.0
        self.counters[:] = 0
        self.counters[_LIVE], self.counters[_RIVAL] = arms, _NOBODY

    def eliminate(self) -> None:
        counters, arms = self.counters, len(self.live)
        counters[_PLACE], counters[_SWEEPS] = 0, counters[_SWEEPS] + 1
        pulls, most, best, all_known = counters[_SWEEPS], 0.0, self.live[0], True
        for arm in self.live[: counters[_LIVE]]:
            most = max(most, self.rewards[arm])
            best = arm if self.beaten[arm] > self.beaten[best] else best
            all_known &= self.known[arm] == arms - 1
        if all_known:
            self.live[0], counters[_LIVE] = best, 1
            return
        level = math.log(4.0 * pulls * arms) + self.tallies[_LOG_ODDS]
        radius = (level + 2.0 * math.log(math.log(max(pulls, 3)))) / pulls
        bottom, kept = lower_confidence_limit(most / pulls, radius), 0
        for place in range(counters[_LIVE]):
            mean = self.rewards[self.live[place]] / pulls
            if mean >= bottom or divergence(mean, bottom) <= radius:
                self.live[kept] = self.live[place]
                kept += 1
        counters[_LIVE] = kept


@settings
class SCB(ItemPolicy):
    """Find a Copeland winner from a sample of each arm's pairs, then play it against itself.

    Epoch r has `T = 2^(2^r)` rounds and starts afresh, with a failure chance of `ln T / T`. One
    pull of an arm duels it against a random other until it is sure which is better, and pays 1 if
    the arm is. Arms are eliminated by KL confidence intervals on those rewards. It pays off only
    when K is very large and no pair is close.

    Paper: Zoghi, Karnin, Whiteson and de Rijke (2015), "Copeland Dueling Bandits".
    Assumes: that no two arms tie exactly. No Condorcet winner is needed.
    Guarantee: expected Copeland regret O(K (L + log K) log n / the smallest gap^2), where a
    Copeland winner loses to L arms.
    Cost: O(1) a round, and O(1) a pull; O(K^2) memory.
    Departures: the search also ends once every pair of every live arm is known, which it must
    when there are several winners. The paper leaves the test of a pair open; this uses Hoeffding's.
    """

    sequential = True

    def start(self, task: Task) -> SCBState:
        arms = len(task.space)
        return SCBState(
            verdicts=np.zeros((arms, arms), np.int8),
            known=np.zeros(arms, np.int64),
            beaten=np.zeros(arms, np.int64),
            rewards=np.zeros(arms),
            live=np.zeros(arms, np.int64),
            counters=np.zeros(4, np.int64),
            # As at the end of an epoch of two rounds.
            tallies=np.array([2.0, 2.0, 0.0, 0.0, 0.0]),
        )

    def unmet_assumption(self, structure: Structure) -> str | None:
        return "a strict preference in every pair" if structure.tied_arms else None
