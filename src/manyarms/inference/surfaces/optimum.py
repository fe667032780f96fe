"""The best point of a box under a fitted model, and which axes matter."""

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.inference.intervals import QUARTILE
from manyarms.inference.surfaces.regression import Regression
from manyarms.spaces.box import snapped

_STARTS, _NEIGHBOURS = 4, 48
_STEPS = 0.2 * 0.55 ** np.arange(10)
_SAMPLES = 128


def on_levels(points: Floats, levels: Floats) -> Floats:
    """The nearest points of the unit cube whose whole and categorical axes are at a level."""
    points = points.clip(0, 1)
    return np.where(levels > 0, snapped(points, np.maximum(levels, 1)), points)


def merits(means: Floats, variances: Floats) -> Floats:
    """The posterior's lower quartile, so that a guess does not beat a result that is as good."""
    return means - QUARTILE * np.sqrt(variances)


def local_optima(model: Regression, starts: Floats, levels: Floats) -> Floats:
    """From the best few of `starts`, by a seeded random search in shrinking steps.

    It keeps to where the results pin the mean down, since a model's far guesses can be wild.
    """
    rng, axes = np.random.default_rng(0), len(levels)
    scores = merits(*model.mode.predict(starts))
    best = starts[np.argsort(-scores)[:_STARTS]]
    for step in _STEPS:
        shape = len(best), _NEIGHBOURS, axes
        moves = rng.standard_normal(shape) * np.maximum(
            step, 0.6 / np.where(levels, levels, np.inf)
        )
        # Few axes move at once, since among many a move along all is nearly always for the worse.
        moves *= rng.random(shape) < max(0.3, 1.5 / axes)
        moves[:, 0] = 0.0
        near = on_levels(best[:, None] + moves, levels)
        means, variances = model.mode.predict(near.reshape(-1, axes))
        scores = np.where(model.known_as_if_tried(variances), merits(means, variances), -np.inf)
        best = near[np.arange(len(best)), scores.reshape(shape[:2]).argmax(axis=1)]
    return best


def importances(model: Regression, levels: Floats) -> Floats:
    """Each axis's share of the fitted mean's total effects (Sobol's, by Jansen's estimator)."""
    one, other = on_levels(np.random.default_rng(0).random((2, _SAMPLES, len(levels))), levels)
    mixed = np.where(np.eye(len(levels), dtype=bool)[:, None], other, one)
    means = model.mode.predict(np.vstack([one, *mixed]))[0].reshape(-1, _SAMPLES)
    effects: Floats = ((means[1:] - means[0]) ** 2).mean(axis=1)
    return effects / (effects.sum() or 1.0)
