"""Interleaved Filter."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Fields, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task, known
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import Horizon, settings
from manyarms.dueling.policies.assumptions import ItemPolicy, unmet_by_triangles
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure

_NOBODY = -1


@compiled
class InterleavedFilterState(NamedTuple):
    level: float  # 4 ln(1 / delta)
    rivals: Integers  # (K,) starts with the live arms other than the incumbent
    leads: Floats  # (K,) the incumbent's total score against each, less half the duels
    duels: Floats  # (K,)
    counters: Fields

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        counters = self.counters[0]
        if counters["incumbent"] == _NOBODY:
            counters["incumbent"] = uniform_index(rng, len(self.rivals))
            self.rivals[counters["incumbent"]] = len(self.rivals) - 1
        if counters["rivals"] == 0:
            return (counters["incumbent"], counters["incumbent"]), None
        turn = counters["turn"] if counters["turn"] < counters["rivals"] else 0
        counters["turn"] = turn + 1
        return (counters["incumbent"], self.rivals[turn]), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, rival = duel
        if first == self.counters[0]["incumbent"] and rival != first:
            self.leads[rival] += score - 0.5
            self.duels[rival] += 1.0
            self.counters[0]["results"] += 1
            if self.counters[0]["results"] >= self.counters[0]["rivals"]:
                self.filter()

    def has_stopped(self) -> bool:
        return bool(self.counters[0]["rivals"] == 0)

    def is_settled(self, rival: int) -> bool:
        return bool(self.leads[rival] * self.leads[rival] > self.level * self.duels[rival])

    def filter(self) -> None:
        successor, lead, kept = _NOBODY, 0.0, 0
        for place in range(self.counters[0]["rivals"]):
            rival = self.rivals[place]
            if self.leads[rival] < lead and self.is_settled(rival):
                successor, lead = rival, self.leads[rival]
        for place in range(self.counters[0]["rivals"]):
            rival = self.rivals[place]
            beaten = self.leads[rival] > 0.0 and (successor != _NOBODY or self.is_settled(rival))
            if not beaten and rival != successor:
                self.rivals[kept] = rival
                kept += 1
            if successor != _NOBODY:
                self.leads[rival] = self.duels[rival] = 0.0
        if successor != _NOBODY:
            self.counters[0]["incumbent"] = successor
        self.counters[0]["rivals"] = kept
        self.counters[0]["turn"] = self.counters[0]["results"] = 0


@settings
class InterleavedFilter(ItemPolicy):
    """An incumbent duels every live arm in turn, until it is the only one left or is beaten.

    A pair is settled once 1/2 is further than `sqrt(4 ln(horizon K^2) / duels)` from its win rate.
    An arm that is settled to lose is dropped. One that is settled to win takes over, and every arm
    that trailed the old incumbent is dropped too.

    Paper: Yue, Broder, Kleinberg and Joachims (2012), "The K-armed Dueling Bandits Problem"; this
    is its IF2.
    Assumes: a total order, strong stochastic transitivity and the triangle inequality.
    Guarantee: expected strong regret O(K log n / the smallest gap) at the horizon.
    Cost: O(1) a round, amortised; O(K) memory.
    Departures: none.
    """

    horizon: Horizon | None = None

    def start(self, task: Task) -> InterleavedFilterState:
        arms = len(task.space)
        return InterleavedFilterState(
            level=4 * math.log(known(self.horizon, "horizon") * arms**2),
            rivals=np.arange(arms, dtype=np.int64),
            leads=np.zeros(arms),
            duels=np.zeros(arms),
            counters=fields(incumbent=_NOBODY, rivals=arms - 1, turn=0, results=0),
        )

    def unmet_assumption(self, structure: Structure) -> str | None:
        if not structure.has_strong_stochastic_transitivity:
            return "strong stochastic transitivity"
        return unmet_by_triangles(structure) or super().unmet_assumption(structure)
