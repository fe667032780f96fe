"""Phased elimination with G-optimal exploration."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import NonNegative, Positive, settings
from manyarms.linear.design import find_design
from manyarms.linear.facts import truth_of
from manyarms.linear.spaces import Arms
from manyarms.models.algebra import span_coordinates

_DESIGN_TOLERANCE = 0.01
# By then the accuracy sought is that of the arithmetic.
_LAST_PHASE = 40
_FOREVER = 2**62


class Schedule(NamedTuple):
    arms: int
    noise_sd: float
    gap_bound: float
    delta: float

    def accuracy(self, phase: int) -> float:
        return self.gap_bound * 0.5**phase

    def length(self, phase: int, g: float) -> float:
        """The results that a design of worst variance g needs, before rounding up."""
        confidence = math.log(self.arms * phase * (phase + 1) / self.delta)
        return 2 * g * confidence * (self.noise_sd / self.accuracy(phase)) ** 2


def _phase(
    schedule: Schedule, features: Floats, phase: int, survivors: Integers
) -> "PhasedEliminationState":
    if phase > _LAST_PHASE or (features[survivors] == features[survivors[0]]).all():
        support, wanted = survivors[:1].copy(), np.array([_FOREVER])
    else:
        design = find_design(features[survivors], _DESIGN_TOLERANCE, _DESIGN_TOLERANCE)
        support, weights = survivors[design.weights > 0], design.weights[design.weights > 0]
        length = min(schedule.length(phase, design.g), _FOREVER)
        wanted = np.ceil(length * weights).clip(1).astype(np.int64)
    return PhasedEliminationState(
        schedule=schedule,
        features=features,
        phase=phase,
        survivors=survivors,
        support=support,
        wanted=wanted,
        asked=np.zeros_like(wanted),
        counts=np.zeros_like(wanted),
        sums=np.zeros(len(support)),
        turn=np.array([-1]),
        unasked=wanted.sum(keepdims=True),
        missing=wanted.sum(keepdims=True),
    )


@compiled
class PhasedEliminationState(NamedTuple):
    schedule: Schedule
    features: Floats  # (K, d)
    phase: int
    survivors: Integers  # in order
    support: Integers  # (m,) the arms that the design plays
    wanted: Integers  # (m,) results
    asked: Integers  # (m,)
    counts: Integers  # (m,)
    sums: Floats  # (m,)
    turn: Integers  # (1,) the place in the support that was asked last, or -1
    unasked: Integers  # (1,)
    missing: Integers  # (1,) results

    def select(self, rng: Generator, context: None) -> tuple[int, tuple[int, int]]:
        # When all has been asked for, it asks again for what is late or lost.
        done = self.asked if self.unasked[0] > 0 else self.counts
        place = self.turn[0] if self.turn[0] >= 0 else uniform_index(rng, len(done))
        for _ in range(len(done)):
            place = place + 1 if place + 1 < len(done) else 0
            if done[place] < self.wanted[place]:
                break
        self.turn[0] = place
        self.asked[place] += 1
        self.unasked[0] -= 1
        return self.support[place], (self.phase, place)

    def update(self, arm: int, reward: float, note: tuple[int, int]) -> None:
        phase, place = note
        if phase == self.phase and self.counts[place] < self.wanted[place]:
            self.counts[place] += 1
            self.sums[place] += reward
            self.missing[0] -= 1

    def needs_service(self) -> bool:
        return bool(self.missing[0] == 0)

    def service(self) -> "PhasedEliminationState":
        coordinates = span_coordinates(self.features[self.survivors])
        roots = np.sqrt(self.counts)
        played = coordinates[np.searchsorted(self.survivors, self.support)] * roots[:, None]
        means = coordinates @ np.linalg.lstsq(played, self.sums / roots)[0]
        kept = means.max() - means <= 2 * self.schedule.accuracy(self.phase)
        return _phase(self.schedule, self.features, self.phase + 1, self.survivors[kept])

    def has_stopped(self) -> bool:
        return len(self.survivors) == 1


@settings
class PhasedElimination(Policy):
    """Measure the surviving arms by an optimal design, drop the clearly worse, and repeat.

    Phase l has the accuracy `eps = gap_bound / 2^l`. It plays each arm of a G-optimal design pi on
    the survivors `ceil(2 g pi(a) noise_sd^2 ln(K l (l + 1) / delta) / eps^2)` times, fits least
    squares to that phase's results alone, and keeps the arms within `2 eps` of the best.

    `noise_sd`, `gap_bound` and `intercept` come from the environment, and `delta` is 1 / horizon,
    unless given.

    Paper: Lattimore and Szepesvari, chapter 22.
    Assumes: linear means that differ by at most `gap_bound`, and `noise_sd`-subgaussian noise.
    Guarantee: with probability 1 - 2 delta, regret O(sqrt(d n ln(K ln(n) / delta))).
    Cost: at most O(d^2) a round, and a design and a fit of O(K d^2) in each phase.
    Departures: it works within the span of the survivors, and uses the design's own g, within 1%
    of their rank, for d. The design's arms take turns from a random start, and results of a
    past phase are dropped.
    """

    spaces = (Arms,)

    noise_sd: NonNegative | None = None
    gap_bound: Positive | None = None
    delta: Annotated[float, Field(gt=0, le=1)] | None = None
    intercept: bool | None = None

    def defaults(self, task: Task) -> dict[str, Any]:
        return {"delta": 1 / task.horizon, "gap_bound": 1.0, "intercept": False}

    def regret_bound(self, task: Task, rounds: Integers) -> Floats | None:
        truth, plan = truth_of(task), self._schedule(task)
        if not truth or not truth.suits_regression(plan.noise_sd, bool(self.intercept)):
            return None
        g = (1 + _DESIGN_TOLERANCE) * min(task.space.dimension + bool(self.intercept), plan.arms)
        # While the estimates hold, phase l plays no gap above 8 eps. Rounding up adds at most one
        # round an arm, and the worst case is that each phase is as long as it can be.
        bound, left = 2 * plan.delta * truth.gap * rounds, rounds.astype(float)
        gap = truth.gap
        for phase in range(1, _LAST_PHASE + 1):
            spent = np.minimum(left, plan.length(phase, g) + plan.arms)
            bound, left = bound + gap * spent, left - spent
            gap = min(gap, 4 * plan.accuracy(phase))
        return np.asarray(bound + gap * left)

    def start(self, task: Task) -> PhasedEliminationState:
        arms = task.space.augmented if self.intercept else task.space
        return _phase(self._schedule(task), arms.features, 1, np.arange(len(arms)))

    def _schedule(self, task: Task) -> Schedule:
        given = (known(getattr(self, name), name) for name in ("noise_sd", "gap_bound", "delta"))
        return Schedule(len(task.space), *given)
