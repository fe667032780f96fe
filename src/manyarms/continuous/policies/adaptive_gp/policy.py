"""Upper confidence bounds from a Gaussian process that fits itself."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.acquisition.candidates import arm_coordinates, box_pool
from manyarms.continuous.metric import MetricSpace
from manyarms.continuous.policies.adaptive_gp.planner import (
    AMPLITUDE,
    DEVIATIONS,
    FITS,
    NOISE,
    OFF_THE_LIST,
    RESULTS,
    Note,
    Planner,
    new_planner,
)
from manyarms.core.arrays import Flags, Floats, Integers, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.protocol import Policy, Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import NonNegative, Positive, settings
from manyarms.spaces.box import Box, ContextBox, snapped

# Multiples of the roots of primes fill a cube evenly; there are more than a box can have axes.
_PRIMES = [n for n in range(2, 600) if all(n % factor for factor in range(2, n))]
# An arm's own quirks are at first taken to be small beside what it shares with its neighbours.
_IDENTITY_STRETCH = 20.0


@kernel
def _nudge(rng: Generator, point: Floats, levels: Floats, uncertainty: float) -> None:
    """Move off a point that is already out, by less than its results could tell apart."""
    reach = 0.1 * math.sqrt(min(uncertainty, 1.0)) + 1e-9
    for axis in range(len(point)):
        if not levels[axis]:
            moved = abs(point[axis] + reach * (2.0 * rng.random() - 1.0))
            point[axis] = min(moved, 2.0 - moved)


@compiled
class Scouts(NamedTuple):
    strides: Floats  # (D,) from one scout to the next
    latest: Floats  # (D,)
    seed: Integers  # (1,) for the pools, since a service has no generator

    def send(self, rng: Generator, point: Floats) -> None:
        if not self.seed[0]:
            self.seed[0] = 1 + uniform_index(rng, 2**53)
            for axis in range(len(point)):
                self.latest[axis] = rng.random()
        for axis in range(len(point)):
            point[axis] = self.latest[axis] = (self.latest[axis] + self.strides[axis]) % 1.0


@compiled
class BoxState(NamedTuple):
    planner: Planner
    scouts: Scouts
    levels: Floats  # (D,)
    points: Floats  # (S, D) the shortlist's
    point: Floats  # (D,)
    snapped: Floats  # (D,)

    def select(self, rng: Generator, context: None) -> tuple[Floats, Note]:
        planner, point = self.planner, self.point
        if planner.sends_scout():
            self.scouts.send(rng, point)
            return point, OFF_THE_LIST
        shortlist = planner.shortlist
        place, _ = planner.most_promising(shortlist.listed)
        note = planner.ask(place)
        for axis in range(len(point)):
            point[axis] = self.points[place, axis]
        if planner.open_asks[place] > 1:
            uncertainty = shortlist.belief.variance(place) / planner.figures[AMPLITUDE]
            _nudge(rng, point, self.levels, uncertainty)
        return point, note

    def update(self, point: Floats, reward: float, note: Note) -> None:
        for axis in range(len(point)):
            levels = self.levels[axis]
            self.snapped[axis] = snapped(point[axis], levels) if levels else point[axis]
        self.planner.learn(self.snapped, reward, note)

    def annotate(self, point: Floats, context: None) -> Note:
        return OFF_THE_LIST

    def recommend(self) -> Floats:
        if not self.planner.has_model():
            return self.planner.best_site()
        point: Floats = self.points[self.planner.shortlist.surest()]
        return point

    def needs_service(self) -> bool:
        return self.planner.needs_service()

    def service(self) -> "BoxState":
        planner, shortlist = self.planner, self.planner.shortlist
        if surface := planner.refit():
            rng = np.random.default_rng(self.scouts.seed[0] + planner.clock[FITS])
            earlier = self.points[shortlist.listed] if planner.has_model() else surface.sites.points
            pool = box_pool(surface, self.levels, earlier, int(planner.clock[RESULTS]), rng)
            planner.choose(surface, pool)
            self.points[shortlist.listed] = pool[shortlist.candidates[shortlist.listed]]
        return self


@compiled
class ArmsState(NamedTuple):
    planner: Planner
    coordinates: Floats  # (K, D)
    available: Flags  # (K,)
    uses: Integers  # (K,) asks and results
    unused: Integers  # (1,) how many arms have neither
    means: Floats  # (K,) at the last fit; minus infinity on the shortlist
    variances: Floats  # (K,) at the last fit, narrowed by asks since
    offered: Flags  # (S,) the shortlist's available places

    def select(self, rng: Generator, context: None) -> tuple[int, Note]:
        planner, shortlist = self.planner, self.planner.shortlist
        scouts = planner.sends_scout()
        if scouts or (self.unused[0] and planner.clock[RESULTS] >= 2 * len(self.uses)):
            arm = self.least_used(rng)
            if scouts or not self.uses[arm]:
                return self.use(arm), OFF_THE_LIST
        restricted = False
        for place in range(len(self.offered)):
            listed = shortlist.listed[place]
            self.offered[place] = listed and self.available[shortlist.candidates[place]]
            restricted |= listed != self.offered[place]
        place, bound = planner.most_promising(self.offered)
        arm = self.outsider(bound) if restricted else -1
        if arm < 0:
            return self.use(shortlist.candidates[place]), planner.ask(place)
        noise = planner.figures[NOISE]
        self.variances[arm] *= noise / (noise + self.variances[arm])
        return self.use(arm), OFF_THE_LIST

    def update(self, arm: int, reward: float, note: Note) -> None:
        self.planner.learn(self.coordinates[self.use(arm)], reward, note)

    def annotate(self, arm: int, context: None) -> Note:
        return OFF_THE_LIST

    def recommend(self) -> int:
        if not self.planner.has_model():
            return int(self.planner.best_site()[-1])
        return int(self.planner.shortlist.candidates[self.planner.shortlist.surest()])

    def needs_service(self) -> bool:
        return self.planner.needs_service()

    def service(self) -> "ArmsState":
        shortlist = self.planner.shortlist
        if surface := self.planner.refit():
            guess = self.planner.choose(surface, self.coordinates.copy())
            self.means[:], self.variances[:] = guess.means, guess.variances
            self.means[shortlist.candidates[shortlist.listed]] = -math.inf
        return self

    def least_used(self, rng: Generator) -> int:
        arms, least = len(self.uses), -1
        first = uniform_index(rng, arms)
        for step in range(arms):
            arm = (first + step) % arms
            if self.available[arm] and (least < 0 or self.uses[arm] < self.uses[least]):
                least = arm
        return least

    def outsider(self, highest: float) -> int:
        """The available arm off the shortlist whose upper bound most exceeds this one, or -1."""
        best = -1
        for arm in range(len(self.uses)):
            bound = self.means[arm] + self.planner.figures[DEVIATIONS] * math.sqrt(
                self.variances[arm]
            )
            if self.available[arm] and bound > highest:
                best, highest = arm, bound
        return best

    def use(self, arm: int) -> int:
        self.unused[0] -= 0 if self.uses[arm] else 1
        self.uses[arm] += 1
        return arm


@settings
class AdaptiveGP(Policy):
    """Play the point with the highest upper bound under a Gaussian process that fits itself.

    The process learns a length scale for each axis, the smoothness, the height and the noise. So
    the policy needs none of these and no horizon, and plays the same under any shift or scale of
    the rewards. Each time the results have grown by about a fifth it is refitted and draws up a
    shortlist of points, about which the policy then updates its belief exactly, counting open asks
    too. It recommends the shortlisted point with the highest mean less half a standard deviation.

    Three things find a peak that the model does not expect. Of the order of t^(2/3) plays in t are
    scouts, spread evenly whatever it says. Regret of that order is spent on bolder bounds, which
    widen without limit. And it doubts itself around any result far above its forecast. `optimism`
    scales the width of all bounds, and `scouting` the scouts and the bold plays.

    Paper: none; it builds on GP-UCB (Srinivas, Krause, Kakade and Seeger, 2010).
    Assumes: noise of finite variance, and that nearby points tend to have similar means.
    Guarantee: none proven.
    Cost: O(D) a round, and O(log n) fits, each to at most 320 pooled sites. On K arms, O(K) for a
    scout, or while some arms are not available.
    Departures: it follows no paper.
    """

    spaces = (Box, MetricSpace)

    optimism: Positive = 1.0
    scouting: NonNegative = 1.0

    def start(self, task: Task) -> BoxState | ArmsState:
        if isinstance(task.space, ContextBox):
            raise InputError(
                "AdaptiveGP cannot use contexts; on a ContextBox, use ContextualZooming"
            )
        return (self._on_box if isinstance(task.space, Box) else self._on_arms)(task.space)

    def _on_box(self, box: Any) -> BoxState:
        size = box.dimension
        planner = new_planner(
            box.unordered, np.where(box.unordered, 3.0, 1.0), self.optimism, self.scouting
        )
        return BoxState(
            planner=planner,
            scouts=Scouts(
                read_only(np.sqrt(_PRIMES[:size])), np.zeros(size), np.zeros(1, np.int64)
            ),
            levels=box.levels,
            points=np.zeros((len(planner.open_asks), size)),
            point=np.zeros(size),
            snapped=np.zeros(size),
        )

    def _on_arms(self, space: Any) -> ArmsState:
        coordinates, arms = read_only(arm_coordinates(space.distances)), len(space)
        identity = read_only(np.arange(coordinates.shape[1]) == coordinates.shape[1] - 1)
        stretches = np.where(identity, _IDENTITY_STRETCH, 1.0)
        planner = new_planner(identity, stretches, self.optimism, self.scouting)
        return ArmsState(
            planner=planner,
            coordinates=coordinates,
            available=np.ones(arms, bool),
            uses=np.zeros(arms, np.int64),
            unused=np.array([arms]),
            means=np.zeros(arms),
            variances=np.zeros(arms),
            offered=np.zeros(len(planner.open_asks), bool),
        )
