"""Beat the Mean."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import Fields, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task, known
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import Horizon, Real, settings
from manyarms.dueling.policies.assumptions import ItemPolicy, unmet_by_triangles
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure
from manyarms.dueling.winners import ROUNDING


@compiled
class BeatTheMeanState(NamedTuple):
    radius: float  # after one duel
    live: Integers  # (K,) starts with the live arms
    live_count: Integers  # (1,)
    is_live: Integers  # (K,)
    wins: Floats  # (K, K) of the row, in its own duels against the column
    duels: Floats  # (K, K)
    total_wins: Floats  # (K,) against live arms
    total_duels: Floats  # (K,)
    rates: Floats  # (K,)
    limits: Fields  # every live arm's rate lies between these
    due: Integers  # (K,) starts with the live arms that have the fewest duels
    due_count: Integers  # (1,)

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        arm = self.due[uniform_index(rng, self.due_count[0])]
        return (arm, self.live[uniform_index(rng, self.live_count[0])]), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        arm, rival = duel
        if self.live_count[0] == 1 or not (self.is_live[arm] and self.is_live[rival]):
            return
        self.wins[arm, rival] += score
        self.duels[arm, rival] += 1.0
        self.credit(arm, score, 1.0)
        kept = 0
        for place in range(self.due_count[0]):
            other = self.due[kept] = self.due[place]
            kept += 1 if other != arm else 0
        self.due_count[0] = kept
        if kept == 0:
            self.list_due()
        if self.is_spread_wide():
            worst = self.tighten_limits()
            if self.is_spread_wide():
                self.remove(worst)
                self.list_due()

    def has_stopped(self) -> bool:
        return bool(self.live_count[0] == 1)

    def list_due(self) -> None:
        fewest, count = math.inf, 0
        for place in range(self.live_count[0]):
            arm = self.live[place]
            if self.total_duels[arm] < fewest:
                fewest, count = self.total_duels[arm], 0
            self.due[count] = arm
            count += self.total_duels[arm] == fewest
        self.due_count[0] = count

    def is_spread_wide(self) -> bool:
        spread = self.limits[0]["highest"] - self.limits[0]["lowest"]
        return bool(spread * math.sqrt(self.total_duels[self.due[0]]) >= 2.0 * self.radius)

    def tighten_limits(self) -> int:
        """Returns the place of the lowest rate."""
        lowest, highest, worst = math.inf, 0.0, 0
        for place in range(self.live_count[0]):
            rate = self.rates[self.live[place]]
            highest = max(highest, rate)
            if rate < lowest:
                lowest, worst = rate, place
        self.limits[0]["lowest"], self.limits[0]["highest"] = lowest, highest
        return worst

    def credit(self, arm: int, wins: float, duels: float) -> None:
        self.total_wins[arm] += wins
        self.total_duels[arm] += duels
        played = self.total_duels[arm]
        self.rates[arm] = self.total_wins[arm] / played if played > 0.0 else 0.5
        self.limits[0]["lowest"] = min(self.limits[0]["lowest"], self.rates[arm])
        self.limits[0]["highest"] = max(self.limits[0]["highest"], self.rates[arm])

    def remove(self, place: int) -> None:
        gone = self.live[place]
        self.live_count[0] -= 1
        self.live[place], self.is_live[gone] = self.live[self.live_count[0]], 0
        for arm in self.live[: self.live_count[0]]:
            self.credit(arm, -self.wins[arm, gone], -self.duels[arm, gone])


@settings
class BeatTheMean(ItemPolicy):
    """Score each arm against random live opponents, and drop the worst once it is clearly behind.

    The live arm with the fewest duels of its own plays next. The lowest score is dropped when it
    trails the highest by twice `3 gamma^2 sqrt(ln(2 horizon K) / the fewest duels)`, and all duels
    against it are forgotten.

    Paper: Yue and Joachims (2011), "Beat the Mean Bandit"; this is its online form.
    Assumes: a total order. For the best arm b and any j above k, with `D = P - 1/2`, that
    `gamma D[b, k] >= max(D[b, j], D[j, k])` and `D[b, k] <= D[b, j] + D[j, k]`.
    Guarantee: strong regret O(gamma^7 K log n / the smallest gap), with probability 1 - 1/n.
    Cost: O(K) a round; O(K^2) memory.
    Departures: with `gamma=1` the factor 3 of the paper's general radius is left out, since no
    worse arm then has a higher expected score than the best.
    """

    gamma: Annotated[Real, Field(ge=1, le=1e6)] = 1.0
    horizon: Horizon | None = None

    def start(self, task: Task) -> BeatTheMeanState:
        arms = len(task.space)
        factor = 3 * self.gamma**2 if self.gamma > 1 else 1
        return BeatTheMeanState(
            radius=factor * math.sqrt(math.log(2 * known(self.horizon, "horizon") * arms)),
            live=np.arange(arms, dtype=np.int64),
            live_count=np.array([arms], np.int64),
            is_live=np.ones(arms, np.int64),
            wins=np.zeros((arms, arms)),
            duels=np.zeros((arms, arms)),
            total_wins=np.zeros(arms),
            total_duels=np.zeros(arms),
            rates=np.full(arms, 0.5),
            limits=fields(lowest=0.5, highest=0.5),
            due=np.arange(arms, dtype=np.int64),
            due_count=np.array([arms], np.int64),
        )

    def unmet_assumption(self, structure: Structure) -> str | None:
        if not structure.has_total_order:
            return "a total order"
        margins = structure.ordered_margins()
        to_upper, to_lower = margins[0, :, None], margins[0]
        if np.triu(np.maximum(to_upper, margins) > self.gamma * to_lower + ROUNDING, 1).any():
            return f"stochastic transitivity relaxed by gamma = {self.gamma:g}"
        return unmet_by_triangles(structure) or super().unmet_assumption(structure)
