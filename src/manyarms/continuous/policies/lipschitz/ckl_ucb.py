"""Combined KL-UCB."""

import math
from typing import NamedTuple

from manyarms.continuous.policies.lipschitz.arm_statistics import ArmStatistics, DivergencePolicy
from manyarms.continuous.policies.lipschitz.indices import Indices, first_indices
from manyarms.core.arrays import Flags
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import PolicyState, Task
from manyarms.core.settings import NonNegative, settings


@compiled
class CKLUCBRule(NamedTuple):
    indices: Indices

    def choose(self, statistics: ArmStatistics, available: Flags) -> int:
        leader, rarest = statistics.extremes(available)
        if statistics.tally.counts[rarest] < math.log(max(statistics.log_round(), 2.0)):
            return rarest
        threshold = self.indices.threshold(statistics)
        level = self.indices.upper_bound(statistics, leader, threshold)
        challenger = self.indices.challenger(statistics, leader, level, threshold, available)
        return leader if challenger < 0 else challenger


@settings
class CKLUCB(DivergencePolicy):
    """Play the leader, unless another arm's index, drawn from every arm's results, is higher.

    Arm k's index is the highest q with `sum_j N_j kl(m_j, q - lipschitz d(k, j)) <= ln t + loglog
    ln ln t`, where only arms with m_j below their term count. It plays an arm with fewer than
    ln ln t plays; else the leader, if its index is the highest; else the least played arm with a
    higher index. A Box is played on `grid_points` even points: `sqrt(n / ln n)`, up to 100.

    `lipschitz`, `divergence` and `noise_sd` come from the environment unless given.

    Paper: Magureanu, Combes and Proutiere (2014), "Lipschitz Bandits: Regret Lower Bounds and
    Optimal Algorithms".
    Assumes: a Lipschitz function, and Bernoulli or Gaussian noise.
    Guarantee: regret O(ln n) on K arms, with `loglog = 3K + 1`.
    Cost: O(K) a round as a rule, and O(K^2) at worst.
    Departures: `loglog` is 0 by default. Every arm is played once first. The paper's rewards are
    Bernoulli.
    """

    loglog: NonNegative = 0.0

    def start(self, task: Task) -> PolicyState:
        view = self._view(task)
        return self._state(task, view, CKLUCBRule(first_indices(self.loglog, self._reach(view))))
