"""What a fitted model says of a box: which points may be the best, and which axes matter."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Floats
from manyarms.data.pooling import distinct
from manyarms.inference.surfaces.posterior import Posterior
from manyarms.spaces.domain import Domain

_SAMPLES = 128
_STEPS, _ROUNDS, _DOUBTFUL = 0.75 ** np.arange(24), 2, 48


def _along_axes(best: Floats, domain: Domain) -> Floats:
    """Points that differ from this one on one axis: every choice, or at every scale of distance."""
    steps, lines = _STEPS[:: 1 + len(best) // 6], []
    for axis, levels in enumerate(domain.levels.tolist()):
        values = (
            np.arange(0.5, levels) / levels
            if domain.unordered[axis]
            else best[axis] + np.append(steps, -steps)
        )
        lines.append(line := np.tile(best, (len(values), 1)))
        line[:, axis] = values
    return distinct(domain.project(np.vstack(lines))).points


def _further(best: Floats, found: Floats, domain: Domain, rng: Generator) -> Floats:
    """Points beyond the outermost of those found, and mixed with the others to follow a ridge."""
    outermost = found[
        rng.choice(np.append(found.argmin(axis=0), found.argmax(axis=0)), _SAMPLES // 2)
    ]
    others = found[rng.integers(len(found), size=len(outermost))]
    onward, aside = rng.random((2, len(outermost), 1))
    moves = onward**2 * (outermost - best) + aside * (others - best)
    return domain.project(outermost + moves * ~domain.unordered)


def contenders(
    posterior: Posterior,
    best: Floats,
    domain: Domain,
    tried: Floats,
    works: Callable[[Floats], Flags],
    alpha: float,
) -> Floats:
    """`best`, and points that beat it with a chance above `alpha`, as far out as any are found.

    The true optimum beats it or is it, so these are a confidence set for the optimum.
    """
    rng, likeliest = np.random.default_rng(0), posterior.likeliest()

    def chances_by(model: Posterior, points: Floats) -> Floats:
        return (1 - model.at(points, less=best).chances_below(np.zeros(1))) * works(points)

    points = np.vstack([_along_axes(best, domain), tried, domain.sample(rng, _SAMPLES // 2)])
    chances = chances_by(likeliest, points)
    for _ in range(0 if domain.is_small() else _ROUNDS):
        more = _further(best, np.vstack([best, points[chances > alpha]]), domain, rng)
        points, chances = np.vstack([points, more]), np.append(chances, chances_by(likeliest, more))
    # The likeliest process settles the clear cases, and the whole posterior the others.
    doubtful = np.argsort(np.abs(np.log(chances.clip(1e-300) / alpha)))[:_DOUBTFUL]
    chances[doubtful] = chances_by(posterior, points[doubtful])
    return np.vstack([best, points[chances > alpha]])


def importances(mean: Callable[[Floats], Floats], domain: Domain) -> Floats:
    """Each axis's share of the fitted mean's total effects (Sobol's, by Jansen's estimator)."""
    axes = len(domain.levels)
    one, other = domain.project(np.random.default_rng(0).random((2, _SAMPLES, axes)))
    mixed = np.where(np.eye(axes, dtype=bool)[:, None], other, one)
    means = mean(np.vstack([one, *mixed])).reshape(-1, _SAMPLES)
    effects: Floats = ((means[1:] - means[0]) ** 2).mean(axis=1)
    return effects / (effects.sum() or 1.0)
