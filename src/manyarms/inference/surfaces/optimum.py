"""The best point of a box under a fitted model, and which axes matter."""

from collections.abc import Callable

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.spaces.domain import snapped

_STARTS, _NEIGHBOURS = 4, 48
_STEPS = 0.2 * 0.55 ** np.arange(10)
_SAMPLES = 128


def on_levels(points: Floats, levels: Floats) -> Floats:
    """The nearest points of the unit cube whose whole and categorical axes are at a level."""
    points = points.clip(0, 1)
    return np.where(levels > 0, snapped(points, np.maximum(levels, 1)), points)


def local_optima(score: Callable[[Floats], Floats], starts: Floats, levels: Floats) -> Floats:
    """From the first few of `starts`, by a seeded random search in shrinking steps."""
    rng, axes, best = np.random.default_rng(0), len(levels), starts[:_STARTS]
    for step in _STEPS:
        shape = len(best), _NEIGHBOURS, axes
        moves = rng.standard_normal(shape) * np.maximum(
            step, 0.6 / np.where(levels, levels, np.inf)
        )
        # Few axes move at once, since among many a move along all is nearly always for the worse.
        moves *= rng.random(shape) < max(0.3, 1.5 / axes)
        moves[:, 0] = 0.0
        near = on_levels(best[:, None] + moves, levels)
        scores = score(near.reshape(-1, axes))
        best = near[np.arange(len(best)), scores.reshape(shape[:2]).argmax(axis=1)]
    return best


def importances(mean: Callable[[Floats], Floats], levels: Floats) -> Floats:
    """Each axis's share of the fitted mean's total effects (Sobol's, by Jansen's estimator)."""
    one, other = on_levels(np.random.default_rng(0).random((2, _SAMPLES, len(levels))), levels)
    mixed = np.where(np.eye(len(levels), dtype=bool)[:, None], other, one)
    means = mean(np.vstack([one, *mixed])).reshape(-1, _SAMPLES)
    effects: Floats = ((means[1:] - means[0]) ** 2).mean(axis=1)
    return effects / (effects.sum() or 1.0)
