"""What AdaptiveGP remembers of its trials on a box, in memory that does not grow with them."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Fields, Flags, Floats, doubled, fields
from manyarms.core.jit.compilation import compiled
from manyarms.data.forgetting import FORGOTTEN, Forgetting
from manyarms.data.outliers import FEWEST_RESULTS, Quarantine, empty_quarantine
from manyarms.data.pooling import (
    Pooled,
    free_rows,
    point_codes,
    pooled_near_the_best,
    single_results,
)
from manyarms.models.feasibility import MOST_FAILED
from manyarms.models.gp.covariance import kernel_at
from manyarms.models.gp.process import OptimiserState, hyperprior, new_optimiser
from manyarms.spaces.box import Box
from manyarms.spaces.domain import Domain

# The process is fitted to at most this many rows.
_ROWS, _ROWS_AN_AXIS, _MOST_ROWS = 72, 24, 320
_FREE_ROWS = 128


@compiled
class TrialHistory(NamedTuple):
    domain: Domain
    discrete: bool  # whether every axis is
    results: Pooled  # the plan's candidates have the first rows
    quarantine: Quarantine  # further results
    failures: Pooled
    vertices: Floats  # the codes of the tried points that a draw could hit again
    pending: Floats  # (P, D)
    awaited: Flags  # (P,)
    totals: Fields
    optimiser: OptimiserState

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

    def record(self, row: int, point: Floats, reward: float, repeats: bool) -> None:
        """In that row or, for -1, in a free one. `repeats` is as for `Pooled.record`."""
        totals, quarantine = self.totals[0], self.quarantine
        totals["results"] += 1
        quarantine.add(point, reward, 1.0)
        for _ in range(quarantine.ready()):
            slot = quarantine.release()
            value = quarantine.values[slot]
            if row < 0 or value != reward:
                row = totals["rows"]
                totals["rows"] += 1
            self.results.record(
                row, quarantine.places[slot], value, quarantine.weights[slot], repeats
            )
            row = -1

    def record_failure(self, point: Floats) -> None:
        totals = self.totals[0]
        if totals["failure_rows"] < len(self.failures.counts):
            self.failures.record(totals["failure_rows"], point, 0.0, 1.0, False)
            totals["failure_rows"] += 1
        totals["failures"] += 1

    def luckiest(self) -> Floats:
        """While results are too few for a model, or all alike."""
        quarantine, best = self.quarantine, 0
        for slot in range(quarantine.sums[0]["held"]):
            best = slot if quarantine.values[slot] > quarantine.values[best] else best
        point: Floats = quarantine.places[best]
        return point

    def lacks_room(self) -> bool:
        totals = self.totals[0]
        # One result may set free all that are in quarantine.
        lacks_rows = len(self.results.counts) - totals["rows"] < FEWEST_RESULTS
        lacks_asks = len(self.awaited) == totals["open"]
        return bool(lacks_rows or lacks_asks or len(self.failures.counts) == totals["failure_rows"])

    def weights(self) -> Floats:
        return kernel_at(self.optimiser.hyperparameters, self.results.unordered).weights

    def rows(self) -> Pooled:
        """All results, those in quarantine included."""
        apart = single_results(self.results.unordered, *self.quarantine.held())
        if not len(apart.counts):
            return self.results.occupied()
        return self.results.joined(apart).thinned(2 * _MOST_ROWS, self.weights(), 0.0)

    def faded(self, decay: float) -> "TrialHistory":
        if decay < 1:
            for rows in self.results, self.failures:
                for column in rows.counts, rows.rss, rows.dof:
                    column *= decay
                rows.counts[rows.counts < FORGOTTEN] = 0.0
            weights = decay * self.quarantine.weights
            self.quarantine.weights[:] = np.where(weights < FORGOTTEN, 0.0, weights)
            self.totals["forced"] *= decay
        return self

    def noting(self, points: Floats) -> "TrialHistory":
        """With those of these tried points that are vertices."""
        vertices = points[((self.domain.levels > 0) | (points == 0) | (points == 1)).all(axis=1)]
        if not len(vertices):
            return self
        return self._replace(vertices=np.union1d(self.vertices, point_codes(vertices)))

    def tidied(self, candidates: int, noise_variance: float) -> "TrialHistory":
        """Pooled, and with free rows if there are `candidates`."""
        results, failures = self.results.occupied(), self.failures.occupied()
        history = self.noting(np.vstack([results.points, failures.points]))
        limit, weights = (
            min(_ROWS + _ROWS_AN_AXIS * len(self.domain.levels), _MOST_ROWS),
            self.weights(),
        )
        history = history._replace(
            results=results.thinned(limit, weights, noise_variance),
            failures=failures.thinned(MOST_FAILED, weights, 0.0),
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

    def of(self, points: Floats, rewards: Floats, forgetting: Forgetting) -> "TrialHistory":
        """An empty history after all these results."""
        self.totals["results"], recent = len(rewards), forgetting.remembered(len(rewards))
        points = self.domain.project(np.asarray(points[recent], float))
        rewards = np.asarray(rewards[recent], float)
        counts = forgetting.weights(len(rewards))
        # Whatever the policy did in those trials, it does not now owe their forced exploration.
        self.totals["forced"] = math.inf
        history, rest = self.noting(points), self.quarantine.add_all(points, rewards, counts)
        if not rest.any():
            return history
        others = single_results(self.results.unordered, points[rest], rewards[rest], counts[rest])
        return history._replace(results=pooled_near_the_best(others)).with_room(0)


def new_history(box: Box) -> TrialHistory:
    prior, empty = hyperprior(box.unordered), free_rows(box.unordered, _FREE_ROWS)
    counters = dict.fromkeys(("results", "failures", "rows", "failure_rows", "open", "cursor"), 0)
    return TrialHistory(
        domain=box.domain,
        discrete=bool(box.levels.all()),
        results=empty,
        quarantine=empty_quarantine(box.dimension),
        failures=empty.joined(),
        vertices=np.zeros(0),
        pending=np.zeros((16, box.dimension)),
        awaited=np.zeros(16, bool),
        totals=fields(**counters, seed=0, unanswered=0, terms=0, asked_repeats=0, forced=0.0),
        optimiser=new_optimiser(prior),
    )
