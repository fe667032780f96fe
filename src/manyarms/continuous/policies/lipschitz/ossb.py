"""Optimal Sampling for Structured Bandits."""

import math
from typing import Literal, NamedTuple

import numpy as np

from manyarms.continuous.lower_bound import exploration_rates
from manyarms.continuous.policies.lipschitz.arm_statistics import ArmStatistics, DivergencePolicy
from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import PolicyState, Task
from manyarms.core.settings import Fraction, NonNegative, settings

_STRUCTURES = "lipschitz", "unimodal", "unstructured"
_LIPSCHITZ, _UNIMODAL = 0, 1


def _neighbours(distances: Floats, leader: int, available: Flags) -> Flags:
    """The arms for which no available third lies nearer both to them and to the leader."""
    away = distances[leader]
    nearer, unblocked = away * (1 - 1e-9), np.ones(len(away), bool)
    thirds = np.flatnonzero(available)
    for third in thirds[np.argsort(away[thirds])]:
        if away[third] >= nearer[unblocked].max():
            break
        unblocked &= np.maximum(away[third], distances[third]) >= nearer
    return unblocked


@compiled
class OSSBRule(NamedTuple):
    epsilon: float
    gamma: float
    structure: int
    distances: Floats  # (K, K) times `lipschitz`, for that structure
    rates: Floats  # (K,) the plays that each arm needs for each unit of ln t

    def choose(self, statistics: ArmStatistics, available: Flags) -> int:
        counts, rates = statistics.tally.counts, self.rates
        leader, rarest = statistics.extremes(available)
        if counts[rarest] == 0.0:
            return rarest
        neediest, least = leader, math.inf
        for arm in range(len(counts)):
            wanted = available[arm] and arm != leader and rates[arm] > 0.0
            if wanted and counts[arm] / rates[arm] < least:
                neediest, least = arm, counts[arm] / rates[arm]
        if least >= (1.0 + self.gamma) * statistics.log_round():
            return leader
        statistics.explorations[0] += 1
        neglected = counts[rarest] <= self.epsilon / len(counts) * statistics.explorations[0]
        return rarest if neglected else neediest

    def plan(self, statistics: ArmStatistics, available: Flags) -> None:
        rates, means, law = self.rates, statistics.tally.means, statistics.law
        leader = int(np.where(available, means, -math.inf).argmax())
        if self.structure == _LIPSCHITZ:
            rates[:] = exploration_rates(means, available, self.distances, law)
        else:
            best = float(means[leader])
            rates[:] = [law.plays_to_tell(mean, best) for mean in means.tolist()]
            rates[~available] = 0.0
        rates[means == means[leader]] = math.inf
        np.minimum(rates, statistics.results[0], out=rates)
        rates[leader] = 0.0
        if self.structure == _UNIMODAL:
            rates[~_neighbours(self.distances, leader, available)] = 0.0


@settings
class OSSB(DivergencePolicy):
    """Explore each arm just as often as the lower bound for the assumed structure asks.

    On the estimated means, that bound gives each arm a rate c. If each has `(1 + gamma) c ln t`
    plays, it plays the leader. Otherwise, in its s-th such round, it plays the least played arm if
    that has at most `epsilon s / K` plays, or else the arm with the fewest plays for its rate.

    `structure` is "lipschitz", with the rates of OSLB; "unstructured", with `c = 1 / kl(m, m*)`;
    or "unimodal", where only the leader's neighbours have that rate. Two arms are neighbours if no
    third is nearer to both than they are to each other. Its other settings are CKLUCB's.

    Paper: Combes, Magureanu and Proutiere (2017), "Minimal Exploration in Structured Stochastic
    Bandits".
    Assumes: that structure, one best arm, and Bernoulli or Gaussian noise.
    Guarantee: on K arms, with `growth = 0`, regret over ln n nears the lower bound as n grows and
    `epsilon` and `gamma` shrink.
    Cost: O(K) a round, and for "lipschitz" O(log n) linear programmes in K unknowns.
    Departures: the rates are worked out again only when the exploring rounds have grown by the
    share `growth`, or all rounds by three times that. No rate exceeds t, which settles ties.
    """

    structure: Literal["lipschitz", "unimodal", "unstructured"] = "lipschitz"
    epsilon: Fraction = 0.1
    gamma: NonNegative = 0.1
    growth: NonNegative = 0.1

    def start(self, task: Task) -> PolicyState:
        view, structure = self._view(task), _STRUCTURES.index(self.structure)
        distances = self._reach(view) if structure == _LIPSCHITZ else view.distances
        rule = OSSBRule(self.epsilon, self.gamma, structure, distances, np.zeros(len(view)))
        return self._state(task, view, rule, self.growth)
