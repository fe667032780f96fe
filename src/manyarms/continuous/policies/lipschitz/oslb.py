"""Optimal Sampling for Lipschitz Bandits."""

from typing import NamedTuple

import numpy as np

from manyarms.continuous.lower_bound import exploration_rates
from manyarms.continuous.policies.lipschitz.arm_statistics import ArmStatistics, DivergencePolicy
from manyarms.continuous.policies.lipschitz.indices import Indices, first_indices
from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import PolicyState, Task
from manyarms.core.settings import Fraction, NonNegative, settings


@compiled
class OSLBRule(NamedTuple):
    epsilon: float
    indices: Indices
    rates: Floats  # (K,) the plays that each arm needs for each unit of ln t

    def choose(self, statistics: ArmStatistics, available: Flags) -> int:
        counts = statistics.tally.counts
        leader, rarest = statistics.extremes(available)
        if counts[rarest] == 0.0:
            return rarest
        level, threshold = statistics.tally.means[leader], self.indices.threshold(statistics)
        challenger = self.indices.challenger(statistics, leader, level, threshold, available)
        if challenger < 0:
            return leader
        statistics.explorations[0] += 1
        short, log_round = -1, statistics.log_round()
        for arm in range(len(counts)):
            wanted = available[arm] and counts[arm] < self.rates[arm] * log_round
            if wanted and (short < 0 or counts[arm] < counts[short]):
                short = arm
        short = challenger if short < 0 else short
        return rarest if counts[rarest] < self.epsilon / len(counts) * counts[short] else short

    def plan(self, statistics: ArmStatistics, available: Flags) -> None:
        means = statistics.tally.means
        self.rates[:] = exploration_rates(means, available, self.indices.reach, statistics.law)


@settings
class OSLB(DivergencePolicy):
    """Exploit when no arm could beat the leader's mean; else explore as the lower bound asks.

    Indices are CKLUCB's. The lower bound's linear programme, on the estimated means, gives each arm
    a rate c. To explore, it takes the least played arm v of those with fewer than `c ln t` plays,
    unless some arm has under `epsilon / K` times v's plays. Its other settings are CKLUCB's.

    Paper: Magureanu, Combes and Proutiere (2014), "Lipschitz Bandits: Regret Lower Bounds and
    Optimal Algorithms".
    Assumes: a Lipschitz function, and Bernoulli or Gaussian noise.
    Guarantee: on K arms, with `loglog = 3K + 1` and `growth = 0`, regret over ln n comes within a
    factor 1 + O(epsilon) of the lower bound as n grows.
    Cost: as CKLUCB, and O(log n) linear programmes in K unknowns.
    Departures: `loglog` is 0 by default. The programme is solved again only when the exploring
    rounds have grown by the share `growth`, or all rounds by three times that. If it asks for no
    more plays, v is the least played arm that could beat the leader.
    """

    epsilon: Fraction = 0.1
    loglog: NonNegative = 0.0
    growth: NonNegative = 0.1

    def start(self, task: Task) -> PolicyState:
        view = self._view(task)
        indices = first_indices(self.loglog, self._reach(view))
        rule = OSLBRule(self.epsilon, indices, np.zeros(len(view)))
        return self._state(task, view, rule, self.growth)
