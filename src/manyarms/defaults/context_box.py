"""AdaptiveGP on a ContextBox: Thompson sampling from a process on actions and contexts together."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.sampling import uniform_index
from manyarms.inference.screening import wild_results
from manyarms.inference.surfaces.sites import distinct, gathered
from manyarms.models.contextual.fitting import ContextSample, blocks_of
from manyarms.models.contextual.history import History, history_of
from manyarms.models.gp.covariance import CONSTANT, Kernel, kernel_at
from manyarms.models.gp.process import Ascent, fit, hyperprior, new_ascent, observations
from manyarms.spaces.box import ContextBox, snapped

_FIRST_FIT, _GROWTH = 8, 0.15
_SITES_AN_AXIS, _MOST_SITES = 64, 256
_DRAWS, _WIDTH = 16, 0.7  # of the draws, over the posterior's
_STEPS_A_FIT, _STEPS_AFRESH = 4, 20
_STARTS, _FIRST_STEP, _HALVINGS = 12, 0.12, 5


@compiled
class Paths(NamedTuple):
    """Functions `sum weights[j] * k(x, knot j)`: the posterior mean, and then draws about it."""

    kernel: Kernel
    knots: Floats  # (D + C, M)
    weights: Floats  # (1 + _DRAWS, M)
    scratch: Floats  # (2, M)

    def at(self, path: int, point: Floats) -> float:
        """Less a constant."""
        prior, squares, sums, total = self.kernel, self.scratch[0], self.scratch[1], 0.0
        prior.add_up_axes(point, self.knots, squares, sums)
        share = prior.additive / len(point)
        for knot in range(len(sums)):
            sums[knot] = prior.smooth * prior.matern(squares[knot])[0] + share * sums[knot]
        for knot in range(len(sums)):
            total += self.weights[path, knot] * sums[knot]
        return total

    def means(self, points: Floats) -> Floats:
        if not self.knots.size:
            return np.zeros(len(points))
        parts = (self.kernel.between(points[rows], self.knots.T) for rows in blocks_of(len(points)))
        return np.concatenate([(part - CONSTANT) @ self.weights[0] for part in parts])


@compiled
class ContextBoxState(NamedTuple):
    width: float
    levels: Floats  # (D + C,)
    history: History  # of actions with their contexts; the arm is 1 for a failure
    paths: Paths
    ascent: Ascent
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
        self.history.add(self.joint, 1, 0.0)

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
        if value > highest:
            for axis in range(len(self.point)):
                self.point[axis] = self.joint[axis]
        return max(value, highest)

    def _on_levels(self, points: Floats) -> Floats:
        return np.where(self.levels > 0, snapped(points, self.levels.clip(1)), points)

    def _refitted(self, history: History) -> "ContextBoxState":
        sample = history.sample()
        values = _values(sample)
        if len(values) < _FIRST_FIT or not np.ptp(values):
            return self._replace(history=history)
        unordered, last, weights = self.paths.kernel.unordered, self.paths, sample.weights
        points, places = distinct(sample.contexts)
        limit = min(_SITES_AN_AXIS * len(unordered), _MOST_SITES)
        sites = gathered(points, np.bincount(places), unordered, limit)
        centres, places = self._on_levels(sites.points), sites.places[places]
        # Results are pooled as residuals, so that the slope across a site is not taken for noise.
        residuals = values - last.means(sample.contexts)
        counts = np.bincount(places, weights).astype(float)
        means = np.bincount(places, weights * residuals) / counts
        data = observations(
            centres,
            means + last.means(centres),
            counts,
            unordered=unordered,
            scatter=float(weights @ (residuals - means[places]) ** 2),
            freedom=float((counts - np.bincount(places, weights**2) / counts).sum().clip(0)),
        )
        steps = _STEPS_A_FIT if last.knots.size else _STEPS_AFRESH
        process = fit(data, hyperprior(unordered), self.ascent, steps)

        # Knots where nothing was tried carry the doubt about those parts.
        rng = np.random.default_rng(len(values))
        spare = self._on_levels(rng.random((limit // 2, len(unordered))))
        knots = distinct(np.vstack([centres, spare])).points
        means, covariance = process.joint(knots)
        jitter = 1e-8 * process.kernel.variance() * np.eye(len(knots))
        root = np.linalg.cholesky(covariance + jitter * data.scale**2)
        draws = self.width * rng.standard_normal((_DRAWS // 2, len(knots))) @ root.T
        heights = means - data.centre + np.vstack([0 * means, draws, -draws])
        solution = np.linalg.solve(process.kernel.between(knots, knots) + jitter, heights.T)
        paths = Paths(process.kernel, knots.T.copy(), solution.T.copy(), np.zeros((2, len(knots))))
        return self._replace(history=history, paths=paths)


def _values(sample: ContextSample) -> Floats:
    """With wild ones winsorised, and a failure as bad as the worst result, and then some."""
    failed: Integers = sample.arms
    worked = sample.values[failed == 0]
    if not len(worked):
        return np.zeros(len(failed))
    tame = np.delete(worked, wild_results(worked))
    return np.where(failed, tame.min() - tame.std(), sample.values.clip(tame.min(), tame.max()))


def context_box_state(box: ContextBox, optimism: float, half_life: float) -> ContextBoxState:
    unordered = np.append(box.unordered, box.context_box.unordered)
    ascent, axes = new_ascent(hyperprior(unordered)), len(unordered)
    nothing = np.zeros((axes, 0)), np.zeros((1 + _DRAWS, 0)), np.zeros((2, 0))
    return ContextBoxState(
        width=_WIDTH * optimism,
        levels=np.append(box.levels, box.context_box.levels),
        history=history_of(np.empty((0, axes + 2)), half_life, _GROWTH),
        paths=Paths(kernel_at(ascent.hyperparameters, unordered), *nothing),
        ascent=ascent,
        joint=np.full(axes, 0.5),
        point=np.full(box.dimension, 0.5),
    )
