"""What the policies that assume a law of rewards share: its settings, and the totals it needs."""

from typing import Any, Literal, NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task, known
from manyarms.core.settings import Bounds
from manyarms.finite.scale import ClippingPolicy, Scale, unclipped, unit_scale
from manyarms.finite.spaces import ArmSet

Likelihood = Literal["bernoulli", "gaussian"]


@compiled
class Totals(NamedTuple):
    is_bernoulli: bool
    noise_sd: float  # if not
    scale: Scale
    counts: Floats  # (K,)
    sums: Floats  # (K,)
    asks: Integers  # (K,) less those that were cancelled

    def add(self, arm: int, reward: float) -> None:
        self.counts[arm] += 1.0
        self.sums[arm] += self.scale.seen(reward)

    def untried(self, available: Flags) -> int:
        """Of the arms without a result the one least asked for, or -1 if there is none."""
        chosen = -1
        for arm in range(len(self.counts)):
            if self.counts[arm] == 0.0 and available[arm]:
                if self.asks[arm] == 0:
                    return arm
                if chosen < 0 or self.asks[arm] < self.asks[chosen]:
                    chosen = arm
        return chosen

    def add_all(self, arms: Integers, rewards: Floats) -> None:
        origin, unit, least, most = self.scale
        np.add.at(self.counts, arms, 1.0)
        np.add.at(self.sums, arms, np.clip((rewards - origin) / unit, least, most))


class LikelihoodPolicy(ClippingPolicy):
    spaces = (ArmSet,)

    likelihood: Likelihood | None
    noise_sd: float | None
    bounds: Bounds | None

    def defaults(self, task: Task) -> dict[str, Any]:
        is_unit = tuple(task.facts.get("bounds", ())) == (0, 1)
        usual = task.facts.get("divergence", "bernoulli" if is_unit else "gaussian")
        return {"likelihood": "bernoulli" if self.bounds else usual}

    def totals(self, task: Task) -> Totals:
        arms = len(task.space)
        empty = np.zeros(arms), np.zeros(arms), np.zeros(arms, np.int64)
        if known(self.likelihood, "likelihood") == "bernoulli":
            return Totals(True, 0.5, unit_scale(self.bounds, task.goal), *empty)
        return Totals(False, known(self.noise_sd, "noise_sd"), unclipped(), *empty)
