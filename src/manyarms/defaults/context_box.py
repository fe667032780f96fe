"""AdaptiveGP on a ContextBox: Thompson sampling from a process on actions and contexts together."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats
from manyarms.core.jit.compilation import compiled
from manyarms.core.sampling import uniform_index
from manyarms.data.outliers import fence_of, penalty_floor
from manyarms.data.pooling import distinct, sites_of
from manyarms.data.results import Results
from manyarms.defaults.history import History, empty_history
from manyarms.defaults.settings import Settings
from manyarms.models.feasibility import Feasibility, feasible_everywhere, outcomes_of
from manyarms.models.gp.covariance import kernel_at
from manyarms.models.gp.paths import Paths, paths_through
from manyarms.models.gp.process import (
    GaussianProcess,
    Observations,
    OptimiserState,
    fit,
    hyperprior,
    new_optimiser,
    observations,
)
from manyarms.spaces.box import ContextBox
from manyarms.spaces.domain import snapped

_FIRST_FIT, _GROWTH = 8, 0.15
_SITES_AN_AXIS, _MOST_SITES = 64, 256
_DRAWS, _WIDTH = 16, 0.7  # of the draws, over the posterior's
_STEPS_A_FIT, _STEPS_AFRESH = 4, 20
# Below any path, but better than no point at all.
_INFEASIBLE = -1e300
_STARTS, _FIRST_STEP, _HALVINGS = 12, 0.12, 5


@compiled
class ContextBoxState(NamedTuple):
    width: float
    levels: Floats  # (D + C,)
    history: History  # of actions with their contexts
    paths: Paths  # the posterior mean, and then draws about it
    feasibility: Feasibility
    optimiser: OptimiserState
    joint: Floats  # (D + C,) scratch, which ends with the latest context
    point: Floats  # (D,)

    def select(self, rng: Generator, context: Floats) -> tuple[Floats, Floats]:
        self._place(self.point, context)
        if self.paths.knots.shape[1]:
            self._climb(1 + uniform_index(rng, _DRAWS), rng.random())
        else:
            for axis in range(len(self.point)):
                self.point[axis] = rng.random()
        return self.point, context

    def update(self, point: Floats, reward: float, context: Floats) -> None:
        self._place(point, context)
        self.history.add(self.joint, 0, reward)

    def annotate(self, point: Floats, context: Floats) -> Floats:
        return context

    def cancel(self, point: Floats, context: Floats) -> None:
        """An awaited result leaves no trace."""

    def fail(self, point: Floats, context: Floats) -> None:
        self._place(point, context)
        self.history.add(self.joint, 0, math.nan)

    def recommend(self) -> Floats:
        if self.paths.knots.shape[1]:
            self._climb(0, 0.5)
        return self.point

    def needs_service(self) -> bool:
        return self.history.is_full()

    def service(self) -> "ContextBoxState":
        return self._refitted(self.history.renewed())

    def learn(self, points: Floats, rewards: Floats, contexts: Floats) -> "ContextBoxState":
        joint = self._on_levels(np.hstack([points, contexts]))
        history = self.history.holding(np.column_stack([joint, np.zeros(len(joint)), rewards]))
        return self._refitted(history)._refitted(history)

    def _set(self, axis: int, unit: float) -> None:
        unit, levels = min(max(unit, 0.0), 1.0), self.levels[axis]
        self.joint[axis] = snapped(unit, levels) if levels else unit

    def _place(self, point: Floats, context: Floats) -> None:
        for axis in range(len(self.joint)):
            self._set(axis, point[axis] if axis < len(point) else context[axis - len(point)])

    def _climb(self, path: int, chance: float) -> None:
        """Sets `point` to the path's peak in the latest context, by a compass search.

        `chance` shifts the starts and the steps, so that no two searches are alike.
        """
        paths, point, joint, highest = self.paths, self.point, self.joint, -math.inf
        for start in range(_STARTS):
            knot = int((start + chance) / _STARTS * paths.knots.shape[1])
            for axis in range(len(point)):
                joint[axis] = paths.knots[axis, knot]
            highest = self._tried(path, highest)
        step = _FIRST_STEP * (1.0 + chance)
        for halving in range(_HALVINGS + 1):
            for axis in range(len(point)):
                levels, origin = self.levels[axis], point[axis]
                unordered = paths.kernel.unordered[axis]
                reach = max(step, 1.0 / levels) if levels else step
                for move in range(int(levels) * (halving % 3 == 0) if unordered else 2):
                    for other in range(len(point)):
                        joint[other] = point[other]
                    moved = (move + 0.5) / levels if unordered else origin + (2 * move - 1) * reach
                    self._set(axis, moved)
                    highest = self._tried(path, highest)
            step /= 2.0

    def _tried(self, path: int, highest: float) -> float:
        value = self.paths.at(path, self.joint)
        if value > highest and not self.feasibility.allows_one(self.joint):
            value = _INFEASIBLE
        if value > highest:
            for axis in range(len(self.point)):
                self.point[axis] = self.joint[axis]
        return max(value, highest)

    def _on_levels(self, points: Floats) -> Floats:
        return np.where(self.levels > 0, snapped(points, self.levels.clip(1)), points)

    def _refitted(self, history: History) -> "ContextBoxState":
        trials, unordered = history.results(), self.paths.kernel.unordered
        results, state = trials.worked(), self._replace(history=history)
        if len(trials) < _FIRST_FIT or not len(results) or not np.ptp(results.values):
            return state
        if trials.failed.any():
            outcomes = outcomes_of(trials.contexts, unordered, trials.failed, trials.weights)
            state = state._replace(feasibility=outcomes.feasibility())
        limit = min(_SITES_AN_AXIS * len(unordered), _MOST_SITES)
        steps = _STEPS_A_FIT if self.paths.knots.size else _STEPS_AFRESH
        process = fit(self._pooled(results, limit), hyperprior(unordered), self.optimiser, steps)
        rng = np.random.default_rng(len(trials))
        return state._replace(paths=self._drawn(process, limit // 2, rng))

    def _pooled(self, results: Results, limit: int) -> Observations:
        unordered, last, weights = self.paths.kernel.unordered, self.paths, results.weights
        values = results.values.clip(*fence_of(results.values))
        values = values.clip(penalty_floor(values, 0 * values, 0 * values))
        points, places = distinct(results.contexts)
        sites = sites_of(points, np.bincount(places), unordered, limit)
        centres, places = self._on_levels(sites.points), sites.places[places]
        # Results are pooled as residuals, so that the slope across a site is not taken for noise.
        residuals = values - last.means(results.contexts)
        counts = np.bincount(places, weights).astype(float)
        means = np.bincount(places, weights * residuals) / counts
        return observations(
            centres,
            means + last.means(centres),
            counts,
            unordered=unordered,
            rss=float(weights @ (residuals - means[places]) ** 2),
            dof=float((counts - np.bincount(places, weights**2) / counts).sum().clip(0)),
        )

    def _drawn(self, process: GaussianProcess, spare: int, rng: Generator) -> Paths:
        """`spare` knots, where nothing was tried, carry the uncertainty about those parts."""
        data, kernel = process.data, process.kernel
        untried = self._on_levels(rng.random((spare, len(data.unordered))))
        knots = distinct(np.vstack([data.points, untried])).points
        means, covariance = process.joint(knots)
        jitter = 1e-8 * kernel.variance() * np.eye(len(knots))
        root = np.linalg.cholesky(covariance + jitter * data.scale**2)
        draws = self.width * rng.standard_normal((_DRAWS // 2, len(knots))) @ root.T
        heights = means - data.centre + np.vstack([0 * means, draws, -draws])
        weights = np.linalg.solve(kernel.between(knots, knots) + jitter, heights.T).T
        return paths_through(kernel, knots, weights.astype(float))


def context_box_state(box: ContextBox, settings: Settings) -> ContextBoxState:
    unordered = np.append(box.unordered, box.context_box.unordered)
    optimiser, axes = new_optimiser(hyperprior(unordered)), len(unordered)
    kernel = kernel_at(optimiser.hyperparameters, unordered)
    return ContextBoxState(
        width=_WIDTH * settings.widths(),
        levels=np.append(box.levels, box.context_box.levels),
        history=empty_history(axes, settings.forgetting, _GROWTH),
        paths=paths_through(kernel, np.zeros((0, axes)), np.zeros((1 + _DRAWS, 0))),
        feasibility=feasible_everywhere(unordered),
        optimiser=optimiser,
        joint=np.full(axes, 0.5),
        point=np.full(box.dimension, 0.5),
    )
