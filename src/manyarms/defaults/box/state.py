"""AdaptiveGP's rounds on a box."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.acquisition.shortlist import CAUTION
from manyarms.core.arrays import Fields, Floats, fields
from manyarms.core.jit.compilation import compiled
from manyarms.core.sampling import uniform_index
from manyarms.defaults.box.history import TrialHistory, new_history
from manyarms.defaults.box.plan import TrialPlan, plan_without_model
from manyarms.defaults.box.planning import next_plan
from manyarms.defaults.settings import Settings
from manyarms.spaces.box import Box

# A choice is played until that has taken about this share off its variance.
_STREAK = 0.1
_INSISTENCE = 24
_NUDGE, _HAIR = 0.1, 1e-6

Note = tuple[int, int, float, int]  # the plan, the candidate, its mean, and the pending row


@compiled
class BoxState(NamedTuple):
    settings: Settings
    history: TrialHistory
    plan: TrialPlan
    clock: Fields  # `asks` and `results` are since the plan was made
    point: Floats  # (D,)
    scratch: Floats  # (D,)

    def select(self, rng: Generator, context: None) -> tuple[Floats, Note]:
        plan, point, clock = self.plan, self.point, self.clock[0]
        totals = self.history.totals[0]
        if not totals["seed"]:
            # For the plans, since a service has no generator.
            totals["seed"] = 1 + uniform_index(rng, 2**53)
        if clock["queued"] < len(plan.queued) or not len(plan.points):
            self._explore(rng)
            return point, self.annotate(point, None)
        clock["asks"] += 1
        totals["unanswered"] += 1
        # Whole numbers cannot be nudged, and whoever asks on and on may want different points.
        moves_on = self.history.discrete and totals["unanswered"] % _INSISTENCE == 0
        if clock["streak"] == 0 or moves_on:
            self._choose(moves_on)
        clock["streak"] -= 1
        place, posterior = clock["place"], plan.posterior
        posterior.turn_to(place)
        expected = posterior.expect()
        for axis in range(len(point)):
            point[axis] = plan.points[place, axis]
        if plan.exact and plan.tried[place]:
            self._nudge(rng, _NUDGE * math.sqrt(min(posterior.variance(place), 1.0)) + _HAIR)
        row = self.history.expect(self._snapped(point))
        if plan.awaited[place] and not plan.exact:
            # Open asks differ, but by so little that their results count as repeats.
            self._nudge(rng, _HAIR)
        if plan.tried[place]:
            totals["asked_repeats"] += 1
            clock["due"] |= plan.untested
        plan.tried[place] = True
        plan.awaited[place] += 1
        if plan.exact and self.history.discrete:
            plan.playable[place], clock["streak"] = False, 0
        return point, (plan.number, place, expected, row)

    def update(self, point: Floats, reward: float, note: Note) -> None:
        plan, history = self.plan, self.history
        number, place, expected, row = note
        self.clock[0]["results"] += 1
        history.totals[0]["unanswered"] = 0
        history.settle(row)
        if number == plan.number:
            plan.posterior.turn_to(place)
            plan.posterior.correct(
                (plan.fence.winsorised(reward) - plan.centre) / plan.scale - expected
            )
            plan.awaited[place] -= 1
        # Exact results are asked for beside their candidate, and differ for that reason alone.
        repeats = history.discrete or not plan.exact
        meant = history.pending[row] if row >= 0 else self._snapped(point)
        history.record(place if number == plan.number else -1, meant, reward, repeats)

    def annotate(self, point: Floats, context: None) -> Note:
        self.clock[0]["asks"] += 1
        return -1, 0, 0.0, self.history.expect(self._snapped(point))

    def recommend(self) -> Floats:
        plan = self.plan
        if not len(plan.points):
            return self.history.luckiest()
        point: Floats = plan.points[plan.posterior.highest(-CAUTION, plan.advisable)]
        return point

    def needs_service(self) -> bool:
        return self._is_due() or self.history.lacks_room() or self.plan.posterior.lacks_room()

    def service(self) -> "BoxState":
        if not self._is_due():
            plan = self.plan._replace(posterior=self.plan.posterior.folded())
            history = self.history
            if history.lacks_room():
                history = history.tidied(len(plan.points), plan.noise_variance)
            return self._replace(plan=plan, history=history)
        history = self.history.faded(self.settings.forgetting.decay(self.clock[0]["results"]))
        history = history.tidied(0, self.plan.noise_variance)
        plan = next_plan(history, self.settings, self.plan)
        history = history.with_room(len(plan.points))
        return self._replace(history=history, plan=plan, clock=np.zeros_like(self.clock))

    def learn(self, points: Floats, rewards: Floats, contexts: None) -> "BoxState":
        if not len(rewards):
            return self
        self.clock[0]["due"] = 1
        return self._replace(history=self.history.of(points, rewards, self.settings.forgetting))

    def cancel(self, point: Floats, note: Note) -> None:
        number, place, _, row = note
        self.history.settle(row)
        if number == self.plan.number:
            self.plan.awaited[place] -= 1
        self.clock[0]["due"] |= number != self.plan.number or self.plan.awaited[place] == 0

    def fail(self, point: Floats, note: Note) -> None:
        self.history.settle(note[3])
        self.clock[0]["results"] += 1
        self.clock[0]["due"] |= note[0] == self.plan.number
        self.history.record_failure(self._snapped(point))

    def _is_due(self) -> bool:
        clock = self.clock[0]
        return bool(clock["due"] or max(clock["asks"], clock["results"]) >= self.plan.interval)

    def _snapped(self, point: Floats) -> Floats:
        for axis in range(len(point)):
            self.scratch[axis] = self.history.domain.on_axis(axis, point[axis])
        return self.scratch

    def _explore(self, rng: Generator) -> None:
        clock, point = self.clock[0], self.point
        planned = clock["queued"] < len(self.plan.queued)
        for axis in range(len(point)):
            if planned:
                point[axis] = self.plan.queued[clock["queued"], axis]
            elif self.history.results.unordered[axis] or self.plan.number:
                point[axis] = rng.random()
            else:
                # People put their best guess near the middle of a range.
                point[axis] = 0.4 + 0.2 * rng.random()
        totals = self.history.totals[0]
        if planned and self.plan.probes:
            totals["asked_repeats"] += 1
        elif clock["queued"] >= len(self.plan.queued) - self.plan.forced and self.plan.forced:
            totals["forced"] += 1
        clock["queued"] += 1

    def _choose(self, moves_on: bool) -> None:
        """Start a streak on the highest upper bound."""
        plan, clock = self.plan, self.clock[0]
        place = plan.most_promising(moves_on)
        streak = _STREAK * plan.posterior.noise / (plan.posterior.variance(place) + 1e-300)
        clock["place"] = place
        clock["streak"] = 1 if moves_on else 1 + int(min(streak, _STREAK * plan.interval))

    def _nudge(self, rng: Generator, reach: float) -> None:
        for axis in range(len(self.point)):
            if not self.history.domain.levels[axis]:
                moved = abs(self.point[axis] + reach * (2.0 * rng.random() - 1.0))
                self.point[axis] = min(moved, 2.0 - moved)


def box_state(box: Box, settings: Settings) -> BoxState:
    return BoxState(
        settings=settings,
        history=new_history(box),
        plan=plan_without_model(0, np.zeros((0, box.dimension))),
        clock=fields(asks=0, results=0, due=0, queued=0, place=0, streak=0),
        point=np.zeros(box.dimension),
        scratch=np.zeros(box.dimension),
    )
