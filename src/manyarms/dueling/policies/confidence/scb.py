"""Scalable Copeland Bandits."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from manyarms.core.arrays import Fields, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import settings
from manyarms.dueling.lower_bound import lower_confidence_limit
from manyarms.dueling.policies.assumptions import ItemPolicy
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure
from manyarms.finite.divergence import divergence

_NOBODY = -1


@compiled
class SCBState(NamedTuple):
    verdicts: NDArray[np.int8]  # (K, K) 1 if the row is known to win, -1 to lose, 0 if unknown
    known: Integers  # (K,) how many of each arm's pairs are
    beaten: Integers  # (K,) and how many of those it wins
    rewards: Floats  # (K,) from the pulls of this epoch
    live: Integers  # (K,) starts with the live arms
    counters: Fields  # the pull under way is of the live arm at `place`, against `rival`
    tallies: Fields  # of the epoch, and of the pair under test

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        counters = self.counters[0]
        if self.tallies[0]["spent"] == self.tallies[0]["budget"]:
            self.next_epoch()
        self.tallies[0]["spent"] += 1.0
        while counters["live"] > 1:
            arm = self.live[counters["place"]]
            if counters["rival"] == _NOBODY:
                rival = uniform_index(rng, len(self.live) - 1)
                counters["rival"] = rival + (rival >= arm)
            verdict = self.verdicts[arm, counters["rival"]]
            if verdict == 0:
                return (arm, counters["rival"]), None
            self.rewards[arm] += 1.0 if verdict > 0 else 0.0
            counters["place"], counters["rival"] = counters["place"] + 1, _NOBODY
            if counters["place"] == counters["live"]:
                self.eliminate()
        return (self.live[0], self.live[0]), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, second = duel
        if first == second:
            return
        self.tallies[0]["lead"] += score - 0.5
        self.tallies[0]["duels"] += 1.0
        lead, duels, arms = self.tallies[0]["lead"], self.tallies[0]["duels"], len(self.live)
        # Hoeffding's inequality, with the failure chance spread over the pairs and the duels.
        level = self.tallies[0]["log_odds"] + math.log(arms * arms * duels * (duels + 1.0))
        if 2.0 * lead * lead > level * duels:
            winner, loser = (first, second) if lead > 0.0 else (second, first)
            self.verdicts[winner, loser], self.verdicts[loser, winner] = 1, -1
            self.known[winner] += 1
            self.known[loser] += 1
            self.beaten[winner] += 1
            self.tallies[0]["lead"] = self.tallies[0]["duels"] = 0.0

    def next_epoch(self) -> None:
        arms, counters, tallies = len(self.live), self.counters[0], self.tallies[0]
        tallies["budget"] = budget = tallies["budget"] * tallies["budget"]
        tallies["log_odds"] = math.log(budget / math.log(budget))
        tallies["spent"] = tallies["lead"] = tallies["duels"] = 0.0
        self.verdicts[:] = 0
        for arm in range(arms):
            self.live[arm], self.known[arm], self.beaten[arm], self.rewards[arm] = arm, 0, 0, 0.0
        counters["place"] = counters["sweeps"] = 0
        counters["live"], counters["rival"] = arms, _NOBODY

    def eliminate(self) -> None:
        counters, arms = self.counters[0], len(self.live)
        counters["place"], counters["sweeps"] = 0, counters["sweeps"] + 1
        pulls, most, best, all_known = counters["sweeps"], 0.0, self.live[0], True
        for arm in self.live[: counters["live"]]:
            most = max(most, self.rewards[arm])
            best = arm if self.beaten[arm] > self.beaten[best] else best
            all_known &= self.known[arm] == arms - 1
        if all_known:
            self.live[0], counters["live"] = best, 1
            return
        level = math.log(4.0 * pulls * arms) + self.tallies[0]["log_odds"]
        radius = (level + 2.0 * math.log(math.log(max(pulls, 3)))) / pulls
        bottom, kept = lower_confidence_limit(most / pulls, radius), 0
        for place in range(counters["live"]):
            mean = self.rewards[self.live[place]] / pulls
            if mean >= bottom or divergence(mean, bottom) <= radius:
                self.live[kept] = self.live[place]
                kept += 1
        counters["live"] = kept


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
            counters=fields(live=0, place=0, sweeps=0, rival=0),
            # As at the end of an epoch of two rounds.
            tallies=fields(budget=2.0, spent=2.0, log_odds=0.0, lead=0.0, duels=0.0),
        )

    def unmet_assumption(self, structure: Structure) -> str | None:
        return "a strict preference in every pair" if structure.tied_arms else None
