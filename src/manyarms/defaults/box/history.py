"""What AdaptiveGP remembers of its trials on a box, in memory that does not grow with them."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.acquisition.schedule import RefitSchedule
from manyarms.core.arrays import Fields, Flags, Floats, doubled, fields
from manyarms.core.jit.compilation import compiled
from manyarms.models.extremes import Extremes, no_extremes
from manyarms.models.gp.aggregation import (
    Aggregates,
    aggregated,
    free_rows,
    point_codes,
    single_results,
)
from manyarms.models.gp.covariance import kernel_at
from manyarms.models.gp.process import Ascent, hyperprior, new_ascent
from manyarms.spaces.box import Box, snapped

# The process is fitted to at most this many rows.
_ROWS, _ROWS_AN_AXIS, _MOST_ROWS = 72, 24, 320
_FREE_ROWS, _FAILURE_ROWS = 128, 64
_FORGOTTEN = 0.01


@compiled
class TrialHistory(NamedTuple):
    levels: Floats  # (D,)
    discrete: bool  # whether every axis is
    results: Aggregates  # the plan's candidates have the first rows
    extremes: Extremes  # two more results
    failures: Aggregates
    vertices: Floats  # the codes of the tried points that a draw could hit again
    pending: Floats  # (P, D)
    awaited: Flags  # (P,)
    totals: Fields
    ascent: Ascent

    def expect(self, point: Floats) -> int:
        """The row of `pending` in which it now stands, or -1 if there was none."""
        totals = self.totals[0]
        if totals["open"] == len(self.awaited):
            return -1
        while self.awaited[totals["cursor"]]:
            totals["cursor"] = (totals["cursor"] + 1) % len(self.awaited)
        row = int(totals["cursor"])
        self.awaited[row] = True
        totals["open"] += 1
        for axis in range(len(point)):
            self.pending[row, axis] = point[axis]
        return row

    def settle(self, row: int) -> None:
        if row >= 0:
            self.awaited[row] = False
            self.totals[0]["open"] -= 1

    def record(self, row: int, point: Floats, reward: float) -> None:
        """In that row or, for -1, in a free one. It spoils `point`."""
        totals = self.totals[0]
        totals["results"] += 1
        counted = self.extremes.exchange(point, reward, 1.0)
        if math.isnan(counted):
            return
        if row < 0 or counted != reward:
            row = totals["rows"]
            totals["rows"] += 1
        self.results.record(row, point, counted, self.extremes.others[0]["weight"])

    def record_failure(self, point: Floats) -> None:
        totals = self.totals[0]
        if totals["failure_rows"] < len(self.failures.counts):
            self.failures.record(totals["failure_rows"], point, 0.0, 1.0)
            totals["failure_rows"] += 1
        totals["failures"] += 1

    def luckiest(self) -> Floats:
        point: Floats = self.extremes.places[0]
        return point

    def lacks_room(self) -> bool:
        totals = self.totals[0]
        rows, asks = len(self.results.counts) - totals["rows"], len(self.awaited) - totals["open"]
        return bool(min(rows, asks, len(self.failures.counts) - totals["failure_rows"]) == 0)

    def weights(self) -> Floats:
        return kernel_at(self.ascent.hyperparameters, self.results.unordered).weights

    def rows(self) -> Aggregates:
        """All results, those that are kept apart included."""
        held = self.extremes.held()
        if not held:
            return self.results.occupied()
        apart = single_results(self.results.unordered, *map(np.array, zip(*held, strict=True)))
        return self.results.joined(apart).thinned(2 * _MOST_ROWS, self.weights(), 0.0)

    def faded(self, decay: float) -> "TrialHistory":
        if decay < 1:
            for rows in self.results, self.failures:
                for column in rows.counts, rows.scatters, rows.repeats:
                    column *= decay
                rows.counts[rows.counts < _FORGOTTEN] = 0.0
            self.extremes.weights[:] *= decay
            self.extremes.values[self.extremes.weights < _FORGOTTEN] = math.nan
            self.totals["scouts"] *= decay
            self.totals["spent"] *= decay
        return self

    def noting(self, points: Floats) -> "TrialHistory":
        """With those of these tried points that are vertices."""
        vertices = points[((self.levels > 0) | (points == 0) | (points == 1)).all(axis=1)]
        if not len(vertices):
            return self
        return self._replace(vertices=np.union1d(self.vertices, point_codes(vertices)))

    def tidied(self, candidates: int, noise_variance: float) -> "TrialHistory":
        """Pooled, and with free rows if there are `candidates`."""
        results, failures = self.results.occupied(), self.failures.occupied()
        history = self.noting(np.vstack([results.points, failures.points]))
        limit, weights = min(_ROWS + _ROWS_AN_AXIS * len(self.levels), _MOST_ROWS), self.weights()
        history = history._replace(
            results=results.thinned(limit, weights, noise_variance),
            failures=failures.thinned(_FAILURE_ROWS, weights, 0.0),
        )
        return history.with_room(candidates)

    def with_room(self, candidates: int) -> "TrialHistory":
        unordered, history = self.results.unordered, self
        results, failures = self.results.occupied(), self.failures.occupied()
        self.totals["rows"] = candidates + len(results.counts)
        self.totals["failure_rows"] = len(failures.counts)
        if self.awaited.all():
            history = self._replace(pending=doubled(self.pending), awaited=doubled(self.awaited))
        free = free_rows(unordered, _FREE_ROWS)
        return history._replace(
            results=free_rows(unordered, candidates).joined(results, free),
            failures=failures.joined(free),
        )

    def of(self, points: Floats, rewards: Floats, schedule: RefitSchedule) -> "TrialHistory":
        """An empty history after all these results."""
        self.totals["results"], recent = len(rewards), schedule.remembered(len(rewards))
        points, rewards = np.array(points[recent], float), np.asarray(rewards[recent], float)
        for axis in np.flatnonzero(self.levels):
            points[:, axis] = snapped(points[:, axis], self.levels[axis])
        counts = 0.5 ** (np.arange(len(rewards))[::-1] / schedule.half_life)
        # Whatever the policy did in those trials, it does not now owe their scouts.
        self.totals["scouts"] = math.inf
        history, rest = self.noting(points), np.ones(len(rewards), bool)
        for row in dict.fromkeys([rewards.argmax(), rewards.argmin()]):
            self.extremes.exchange(points[row].copy(), rewards[row], counts[row])
            rest[row] = False
        if not rest.any():
            return history
        others = single_results(self.results.unordered, points[rest], rewards[rest], counts[rest])
        self.extremes.others[0] = rest.sum(), others.means.min(), others.means.max(), 0.0
        return history._replace(results=aggregated(others, self.weights())).with_room(0)


def new_history(box: Box) -> TrialHistory:
    prior, empty = hyperprior(box.unordered), free_rows(box.unordered, _FREE_ROWS)
    counters = dict.fromkeys(("results", "failures", "rows", "failure_rows", "open", "cursor"), 0)
    return TrialHistory(
        levels=box.levels,
        discrete=bool(box.levels.all()),
        results=empty,
        extremes=no_extremes(box.dimension),
        failures=empty.joined(),
        vertices=np.zeros(0),
        pending=np.zeros((16, box.dimension)),
        awaited=np.zeros(16, bool),
        totals=fields(**counters, seed=0, unanswered=0, terms=0, scouts=0.0, spent=0.0),
        ascent=new_ascent(prior),
    )
