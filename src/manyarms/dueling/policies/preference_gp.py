"""Tuning by preference, with a Gaussian process for the utility."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from manyarms.acquisition.duels import best_duels
from manyarms.acquisition.maximize import near
from manyarms.acquisition.schedule import RefitSchedule, long_run_for
from manyarms.core.arrays import Fields, Floats, doubled, fields
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task
from manyarms.core.settings import settings
from manyarms.dueling.parameters import Frame, Parameters, frame_of
from manyarms.dueling.points import Points
from manyarms.models.feasibility import SAFE, duel_outcomes
from manyarms.models.gp.preferences import (
    Duels,
    PreferenceProcess,
    fit_preferences,
    pooled,
    preference_hyperprior,
)
from manyarms.models.gp.process import OptimiserState, new_optimiser
from manyarms.spaces.domain import snapped

_LEADERS, _NEAR, _FAR, _FINEST_STEP = 4, 120, 80, 0.02
_MOST_PLANNED, _MOST_AWAITED = 8, 64
# Each duel has a fit of its own up to this many, or fewer if the horizon is known to be long.
_LONG_RUN, _PATIENCE = 200, 30_000
_GROWTH = 0.25


@compiled
class PreferenceGPState(NamedTuple):
    """A row holds a pair and its results. The last few are the plan, which is played in turn."""

    schedule: RefitSchedule
    frame: Frame
    optimiser: OptimiserState
    pairs: Floats  # (capacity, 2, D) in the unit cube
    counts: Floats  # (capacity,)
    wins: Floats  # (capacity,)
    awaited: Floats  # (capacity,)
    failed: Floats  # (capacity,)
    leaders: Floats  # (_LEADERS, D) the best points at the last fit
    duel: Floats  # (2, D) scratch
    counters: Fields

    def select(self, rng: Generator, context: None) -> tuple[Floats, int]:
        counters = self.counters[0]
        # A fit is given no generator, so it is seeded from here.
        counters["seed"] = int(rng.random() * 2.0**53)
        if counters["planned"] == 0:
            self.plan_at_random(rng)
        counters["left"] -= 1
        row = counters["plan"] + counters["left"] % counters["planned"]
        self.awaited[row] += 1.0
        # A judge's liking for one side must not count for either point.
        swapped = 1 if rng.random() < 0.5 else 0
        for side in range(2):
            for axis in range(self.duel.shape[1]):
                unit = self.pairs[row, side ^ swapped, axis]
                self.duel[side, axis] = self.frame.low + self.frame.span * unit
        return self.duel, 2 * row + swapped

    def update(self, duel: Floats, score: float, note: int) -> None:
        row = note // 2
        self.awaited[row] -= 1.0
        self.counts[row] += 1.0
        self.wins[row] += 1.0 - score if note % 2 else score
        self.counters[0]["results"] += 1

    def annotate(self, duel: Floats, context: None) -> int:
        row: int = self.counters[0]["rows"]
        self.counters[0]["rows"] += 1
        self.awaited[row] = 1.0
        for side in range(2):
            for axis in range(duel.shape[1]):
                self.pairs[row, side, axis] = (duel[side, axis] - self.frame.low) / self.frame.span
        return 2 * row

    def cancel(self, duel: Floats, note: int) -> None:
        self.awaited[note // 2] -= 1.0

    def fail(self, duel: Floats, note: int) -> None:
        self.awaited[note // 2] -= 1.0
        self.failed[note // 2] += 1.0
        self.counters[0]["due"] = 0

    def needs_service(self) -> bool:
        counters = self.counters[0]
        is_spent = counters["left"] == 0 or counters["results"] >= counters["due"]
        return bool(counters["rows"] > 0 and (is_spent or counters["rows"] == len(self.counts)))

    def service(self) -> Self:
        state = self
        while state.counters[0]["rows"] + _MOST_PLANNED >= len(state.counts):
            growing = "pairs", "counts", "wins", "awaited", "failed"
            state = state._replace(**{name: doubled(getattr(state, name)) for name in growing})
        if self.needs_service():
            state.plan()
        return state

    def learn(self, duels: Floats, scores: Floats, contexts: None) -> Self:
        units = (duels - self.frame.low) / self.frame.span
        pairs, counts, wins = pooled(
            Duels(units, np.ones(len(scores)), scores), self.frame.domain.unordered
        )
        self.counters["rows"], self.counters["results"] = len(counts), len(scores)
        state = self._replace(pairs=pairs, counts=counts, wins=wins)
        return state._replace(awaited=0 * counts, failed=0 * counts).service()

    def plan_at_random(self, rng: Generator) -> None:
        """Only the first duel. On a ball its points are drawn from the cube within."""
        reach = 1.0 / math.sqrt(self.duel.shape[1]) if self.frame.domain.is_ball else 1.0
        for axis in range(self.duel.shape[1]):
            drawn, levels = rng.random(), self.frame.domain.levels[axis]
            for side in range(2):
                # Opposite halves of each axis, so that the two differ even among few values.
                unit = 0.5 + reach * ((drawn + 0.5 * side) % 1.0 - 0.5)
                self.pairs[0, side, axis] = snapped(unit, levels) if levels > 0 else unit
        counters = self.counters[0]
        counters["rows"] = counters["planned"] = counters["left"] = 1

    def refitted(self) -> PreferenceProcess:
        counters, results = self.counters[0], self.counters[0]["results"]
        # With no result yet, a duel that counts for nothing leaves the prior.
        known = np.flatnonzero(self.counts) if results else [0]
        duels = Duels(self.pairs[known], self.counts[known], self.wins[known])
        is_afresh = results > 2 * counters["fitted"] + 2
        process = fit_preferences(
            duels, self.frame.domain.unordered, self.optimiser, 10 if is_afresh else 2
        )
        if is_afresh or not counters["fitted"]:
            best = np.argsort(-process.predict(process.points))
            self.leaders[:] = np.resize(process.points[best[:_LEADERS]], self.leaders.shape)
        return process

    def candidates(self, rng: Generator) -> Floats:
        """Points near the leaders and anywhere, of those that are likely to work."""
        domain = self.frame.domain
        nearby = near(domain, rng, self.leaders, _FINEST_STEP, _NEAR)
        anywhere = domain.sample(rng, _FAR)[:_FAR]
        points = np.unique(np.vstack([domain.project(self.leaders), nearby, anywhere]), axis=0)
        if not self.failed.any():
            return points
        if not self.counts.any():
            return anywhere[:2]
        outcomes = duel_outcomes(self.pairs, domain.unordered, self.counts, self.failed)
        chances = outcomes.feasibility().chances(points)
        allowed: Floats = points[chances >= min(SAFE, np.sort(chances)[-2])]
        return allowed

    def plan(self) -> None:
        counters = self.counters[0]
        results, rows = int(counters["results"]), int(counters["rows"])
        process, rng = self.refitted(), np.random.default_rng([int(counters["seed"]), rows])
        points = self.candidates(rng)
        awaited = np.repeat(np.arange(rows), self.awaited[:rows].astype(int))[-_MOST_AWAITED:]
        asks = results + int(self.awaited.sum())
        interval = self.schedule.interval(asks) if asks >= self.schedule.long_run else 1
        planned = min(interval, _MOST_PLANNED)
        pairs, means = best_duels(
            process, points, self.pairs[awaited], planned, interval // planned, rng
        )

        # A plan that was never played gives back its rows.
        while rows > 1 and not (
            self.counts[rows - 1] or self.awaited[rows - 1] or self.failed[rows - 1]
        ):
            rows -= 1
        self.pairs[rows : rows + planned] = pairs[::-1]
        self.leaders[:] = np.resize(points[np.argsort(-means)[:_LEADERS]], self.leaders.shape)
        counters["plan"], counters["planned"], counters["rows"] = rows, planned, rows + planned
        counters["left"], counters["due"], counters["fitted"] = (
            interval,
            results + interval,
            results,
        )


@settings
class PreferenceGP(Policy):
    """Fit a Gaussian process to the duels, and ask for the one that best tells where its peak is.

    Draws from the posterior give the points that could be the best. It chooses the duel that would
    most shrink the variance of the differences between those, among points that are not surely
    beaten. The process learns its own height and length scales, so it needs no settings and no
    horizon. Its prior mean is a dome, since a setting is seldom best at its extremes. Open tickets
    narrow the posterior as their results will, and a tie is half a win. It is fitted for each of
    the first 200 duels, and then each time they have grown by a quarter; a long horizon, if known,
    brings that forward.

    Paper: none; the model is that of Chu and Ghahramani (2005), "Preference Learning with Gaussian
    Processes", with a logistic link.
    Assumes: one utility behind the judge's choices, which is similar at nearby points.
    Guarantee: none proven.
    Cost: O(D) a round, and O(log n) fits, each to at most 400 pooled pairs.
    Departures: it follows no paper.
    """

    spaces = (Parameters, Points)

    def start(self, task: Task) -> PreferenceGPState:
        frame, capacity = frame_of(task.space), 128
        domain = frame.domain
        dimension = len(domain.levels)
        return PreferenceGPState(
            schedule=RefitSchedule(
                _GROWTH, float(int(long_run_for(task.horizon, _LONG_RUN, _PATIENCE)))
            ),
            frame=frame,
            optimiser=new_optimiser(preference_hyperprior(domain.unordered)),
            pairs=np.zeros((capacity, 2, dimension)),
            counts=np.zeros(capacity),
            wins=np.zeros(capacity),
            awaited=np.zeros(capacity),
            failed=np.zeros(capacity),
            leaders=np.zeros((_LEADERS, dimension)),
            duel=np.zeros((2, dimension)),
            counters=fields(seed=0, rows=0, results=0, fitted=0, due=1, plan=0, planned=0, left=0),
        )
