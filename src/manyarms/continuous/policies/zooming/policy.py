"""The zooming algorithm."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.continuous.metric import MetricSpace
from manyarms.continuous.policies.zooming.covers import cell_cover, exact_cover
from manyarms.continuous.policies.zooming.heap import MaxHeap, empty_heap
from manyarms.core.arrays import Fields, Floats, Integers, doubled, fields
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.settings import NonNegative, Positive, settings
from manyarms.spaces.box import Box

Note = tuple[int, int]  # the phase and the active arm


@compiled
class ZoomingState(NamedTuple):
    """Phases and indices. The cover says where the active arms are, and when more are needed."""

    noise_scale: float
    cover: Any  # a CellCover or an ExactCover
    indices: MaxHeap  # over the active arms
    counts: Integers  # (capacity,)
    sums: Floats  # (capacity,)
    counters: Fields
    champion: Floats  # (1,) the highest lower bound in any finished phase

    def select(self, rng: Generator, context: Any) -> tuple[Any, Note]:
        if self.counters[0]["rounds_left"] == 0:
            self.next_phase()
        self.counters[0]["rounds_left"] -= 1
        arm = self.indices.top()
        return self.cover.action(arm), (self.counters[0]["phase"], arm)

    def update(self, action: Any, reward: float, note: Note) -> None:
        phase, arm = note
        if phase != self.counters[0]["phase"]:
            return
        self.counts[arm] += 1
        self.sums[arm] += reward
        mean, radius = self.sums[arm] / self.counts[arm], self.confidence_radius(self.counts[arm])
        self.activate(mean + self.cover.shrink(arm, radius))
        self.indices.prioritize(arm, mean + 2.0 * max(radius, self.cover.reach(arm)))

    def recommend(self) -> Any:
        return self.cover.recall(self.surest()[0])

    def needs_service(self) -> bool:
        return bool(self.cover.lacks_room())

    def service(self) -> "ZoomingState":
        return self._replace(
            cover=self.cover.grown(),
            indices=self.indices.grown(),
            counts=doubled(self.counts),
            sums=doubled(self.sums),
        )

    def next_phase(self) -> None:
        arm, bound = self.surest()
        if arm >= 0:
            self.champion[0] = bound
            self.cover.remember(arm)
        self.counters[0]["phase"] += 1
        self.counters[0]["rounds_left"] = 1 << self.counters[0]["phase"]
        self.indices.clear()
        self.cover.restart(self.confidence_radius(0))
        self.activate(math.inf)

    def activate(self, index: float) -> None:
        for arm in range(self.indices.size[0], self.cover.size[0]):
            self.counts[arm], self.sums[arm] = 0, 0.0
            self.indices.prioritize(arm, index)

    def confidence_radius(self, plays: int) -> float:
        return self.noise_scale * math.sqrt(8.0 * self.counters[0]["phase"] / (2.0 + plays))

    def surest(self) -> tuple[int, float]:
        """The active arm with the highest lower bound, or -1 if none beats the champion."""
        surest, highest = -1, self.champion[0]
        for arm in range(self.indices.size[0]):
            if self.counts[arm]:
                bound = self.sums[arm] / self.counts[arm] - self.confidence_radius(self.counts[arm])
                if bound > highest:
                    surest, highest = arm, bound
        return surest, highest


@settings
class Zooming(Policy):
    """Cover the space with confidence balls, and play the arm whose ball promises most.

    Phase i lasts 2^i rounds and starts afresh. An active arm with N plays of mean m has the radius
    `r = 2 noise_sd sqrt(8 i / (2 + N))` and the index `m + 2r`. On a MetricSpace, distance is
    `lipschitz` times the space's, and an arm that lies outside every ball becomes active. On a Box
    it is `lipschitz` times the largest difference on any axis of the unit cube; when a ball leaves
    part of its cell bare, the cell is cut in three and the outer thirds get new arms. It recommends
    the arm with the highest `m - r` at the end of any phase, or now.

    `noise_sd` and `lipschitz` come from the environment unless given.

    Paper: Kleinberg, Slivkins and Upfal (2008), "Multi-Armed Bandits in Metric Spaces".
    Assumes: f changes by no more than that distance.
    Guarantee: regret O(n^((z+1)/(z+2)) (ln n)^(1/(z+2))), z being the zooming dimension.
    Cost: O(D + log(active arms)) a round on a Box. On K arms, O(log K), and O(K) whenever an arm
    becomes active or leaves a ball.
    Departures: the paper's rewards lie in [0, 1], which is `noise_sd = 1/2`. A result that comes
    after its phase has ended is not used. On a MetricSpace a new arm is played at once. On a Box
    each ball answers for its own cell, so a new arm may lie in a neighbour's ball; the balls always
    cover the space. There, a new arm has the index of the ball that last covered it until it is
    played, and a ball shrinks at most to a third in one play, which matters only without noise.
    """

    spaces = (Box, MetricSpace)

    lipschitz: Positive | None = None
    noise_sd: NonNegative | None = None

    def defaults(self, task: Task) -> dict[str, Any]:
        return {"lipschitz": 1.0}

    def start(self, task: Task) -> ZoomingState:
        make = cell_cover if isinstance(task.space, Box) else exact_cover
        cover = make(task.space, known(self.lipschitz, "lipschitz"))
        capacity = len(cover.places)
        return ZoomingState(
            noise_scale=2 * known(self.noise_sd, "noise_sd"),
            cover=cover,
            indices=empty_heap(capacity),
            counts=np.zeros(capacity, np.int64),
            sums=np.zeros(capacity),
            counters=fields(phase=0, rounds_left=0),
            champion=np.array([-math.inf]),
        )
