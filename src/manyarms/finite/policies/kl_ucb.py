"""Upper confidence bounds by the Kullback-Leibler divergence, for K arms."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Fields, Flags, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task
from manyarms.core.settings import Bounds, NonNegative, settings
from manyarms.finite.divergence import divergence
from manyarms.finite.likelihood import Likelihood, LikelihoodPolicy, Totals

_NEWTON_STEPS, _TOLERANCE = 100, 1e-12
_CEILING = 1.0 - 1e-15


@compiled
class KLUCBState(NamedTuple):
    """An arm's index is above q only if `N KL(mean, q)` is below the threshold.

    Given ln q and ln(1 - q), that takes two products. So a round finds the index of the last arm
    played, and of another only if it might be higher.
    """

    loglog: float
    totals: Totals
    available: Flags  # (K,)
    entropies: Floats  # (K,) N times the entropy of the arm's mean
    counters: Fields

    def select(self, rng: Generator, context: Any) -> tuple[int, None]:
        chosen = self.totals.untried(self.available)
        if chosen < 0:
            log = math.log(self.counters[0]["results"])
            threshold = log + (self.loglog * math.log(log) if self.loglog and log > 1.0 else 0.0)
            if self.totals.is_bernoulli:
                chosen = self.highest_bernoulli(threshold)
            else:
                chosen = self.highest_gaussian(threshold)
        self.totals.asks[chosen] += 1
        self.counters[0]["last"] = chosen
        return chosen, None

    def update(self, arm: int, reward: float, note: None) -> None:
        self.counters[0]["results"] += 1
        self.totals.add(arm, reward)
        self.refresh(arm)

    def annotate(self, arm: int, context: Any) -> None:
        self.totals.asks[arm] += 1

    def cancel(self, arm: int, note: None) -> None:
        self.totals.asks[arm] -= 1

    def recommend(self) -> int:
        return int(self.totals.counts.argmax())

    def probability(self, arm: int, note: None) -> float:
        return 1.0

    def learn(self, arms: Integers, rewards: Floats, contexts: Any) -> Self:
        self.counters[0]["results"] += len(arms)
        self.totals.add_all(arms, rewards)
        for arm in np.unique(arms):
            self.refresh(arm)
        return self

    def refresh(self, arm: int) -> None:
        if self.totals.is_bernoulli:
            count = self.totals.counts[arm]
            fair = divergence(self.totals.sums[arm] / count, 0.5)
            self.entropies[arm] = count * (math.log(2.0) - fair)

    def highest_gaussian(self, threshold: float) -> int:
        counts, sums = self.totals.counts, self.totals.sums
        chosen, highest, width = 0, -math.inf, self.totals.noise_sd * math.sqrt(2.0 * threshold)
        for arm in range(len(counts)):
            if self.available[arm]:
                index = sums[arm] / counts[arm] + width / math.sqrt(counts[arm])
                if index > highest:
                    chosen, highest = arm, index
        return chosen

    def highest_bernoulli(self, threshold: float) -> int:
        counts, sums, last = self.totals.counts, self.totals.sums, self.counters[0]["last"]
        chosen, highest, log_heads, log_tails = -1, -1.0, 0.0, 0.0
        # The margin is for rounding, which must not rule out an arm that ties.
        margin = _TOLERANCE * self.counters[0]["results"] + 1e-6
        for turn in range(-1, len(counts)):
            arm = last if turn < 0 else turn
            count, total = counts[arm], sums[arm]
            against = -total * log_heads - (count - total) * log_tails - self.entropies[arm]
            if (against > threshold + margin and total < highest * count) or not self.available[
                arm
            ]:
                continue
            if chosen >= 0 and count == counts[chosen] and total == sums[chosen]:
                chosen = min(chosen, arm)
                continue
            index = self.upper_bound(total / count, threshold / count)
            if index > highest or (index == highest and arm < chosen):
                chosen, highest = arm, index
                level = min(max(index, _TOLERANCE), _CEILING)
                log_heads, log_tails = math.log(level), math.log(1.0 - level)
        return chosen

    def upper_bound(self, mean: float, allowed: float) -> float:
        """The largest q with `KL(mean, q) <= allowed`, to which Newton's method descends."""
        if mean >= _CEILING or allowed == 0.0:
            return mean
        # KL is at least (q - mean)^2 over twice the largest variance on the way, or over 2q.
        variance = mean * (1.0 - mean) if mean > 0.5 else 0.25
        reach = min(
            math.sqrt(2.0 * variance * allowed),
            allowed + math.sqrt(allowed * (allowed + 2.0 * mean)),
        )
        level = mean + reach
        if level >= _CEILING:
            # Here KL is at least -(1 - mean) ln(1 - q), less the entropy.
            exponent = (divergence(mean, 0.5) - math.log(2.0) - allowed) / (1.0 - mean)
            level = min(1.0 - math.exp(exponent), _CEILING)
        for _ in range(_NEWTON_STEPS):
            excess = divergence(mean, level) - allowed
            if excess <= 1e-9 * allowed:
                break
            step = excess * level * (1.0 - level) / (level - mean)
            level -= step
            if step < _TOLERANCE * (1.0 - level):
                break
        return level


@settings
class KLUCB(LikelihoodPolicy):
    """Play the arm with the highest mean q for which `N KL(its mean, q) <= ln n + loglog ln ln n`.

    n is the number of results so far, and N the arm's. Each arm is played once first, and ties go
    to the earliest. With `likelihood="bernoulli"` the feedback is mapped from `bounds` onto rewards
    from 0 to 1. With "gaussian" the index is `mean + noise_sd sqrt(2 threshold / N)`. All three
    settings come from the environment unless given. It recommends the arm with the most results.

    Paper: Garivier and Cappe (2011), "The KL-UCB Algorithm for Bounded Stochastic Bandits and
    Beyond". Its theorem has `loglog=3`, and it advises 0 in practice.
    Assumes: each arm's rewards are independent draws, within `bounds` or else subgaussian.
    Guarantee: with `loglog=3`, regret at most ln n times the sum of gap / KL(the arm, the best arm)
    as n grows, which for Bernoulli or Gaussian rewards is Lai and Robbins's lower bound.
    Cost: O(K) a round.
    Departures: none.
    """

    loglog: NonNegative = 0.0
    likelihood: Likelihood | None = None
    noise_sd: NonNegative | None = None
    bounds: Bounds | None = None

    def start(self, task: Task) -> KLUCBState:
        arms = len(task.space)
        available, counters = np.ones(arms, np.bool_), fields(results=0, last=0)
        return KLUCBState(self.loglog, self.totals(task), available, np.zeros(arms), counters)
