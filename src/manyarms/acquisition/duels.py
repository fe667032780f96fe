"""The next duels between points: those that say most about the points that could be the best.

Draws from the posterior give the plausible maxima. A duel's worth is how much it would shrink the
variance of the differences between them, as in transductive design (Fiez et al., 2019).
"""

import math

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats
from manyarms.models.gp.preferences import PreferenceProcess

_DRAWS, _DEVIATIONS = 64, 2.0
# The variance of the probit link that is nearest to the logistic one.
_NOISE = 1.7**2


def _gap_variances(covariance: Floats) -> Floats:
    variances = covariance.diagonal()
    gaps: Floats = np.maximum(variances[:, None] + variances - 2 * covariance, 0.0)
    return gaps


def _information(differences: Floats, variances: Floats, repeats: float) -> Floats:
    """What a duel takes from a squared covariance with its outcome. A foregone one takes little."""
    totals = variances + _NOISE / repeats
    shares: Floats = np.exp(-(1 - 2 / math.pi) * differences**2 / (variances + _NOISE)) / totals
    return shares


def best_duels(
    process: PreferenceProcess,
    points: Floats,
    awaited: Floats,
    count: int,
    repeats: int,
    rng: Generator,
) -> tuple[Floats, Floats]:
    """`count` pairs of these points, each to be played `repeats` times; and the points' means.

    The `awaited` pairs, and each one chosen, narrow the posterior as their results will.
    """
    from scipy.linalg import lapack

    size = len(points)
    means, covariance = process.joint(np.vstack([points, awaited.reshape(-1, points.shape[1])]))
    own, leader = covariance[:size, :size], int(means[:size].argmax())
    root = lapack.dpotrf(own + 1e-8 * process.kernel.variance() * np.eye(size), lower=1)[0]
    maxima = (means[:size, None] + root @ rng.standard_normal((size, _DRAWS))).argmax(axis=0)
    # A point that surely is not the best would make a dull duel for the judge, and a costly one.
    bounds = means[:size] + _DEVIATIONS * np.sqrt(_gap_variances(own)[leader])
    rivals = np.flatnonzero(bounds >= min(means[leader], np.sort(bounds)[-2]))

    def expect(first: int, second: int, times: int) -> None:
        column = covariance[first] - covariance[second]
        share = _information(means[first] - means[second], column[first] - column[second], times)
        covariance[:] -= share * column[:, None] * column

    for first in range(size, len(means), 2):
        expect(first, first + 1, 1)
    pairs, differences = [], means[rivals, None] - means[rivals]
    for _ in range(count):
        cross = covariance[np.ix_(maxima, rivals)]
        cross -= cross.mean(axis=0)
        variances = _gap_variances(covariance[np.ix_(rivals, rivals)])
        worth = (_gap_variances(cross.T @ cross) + 1e-9 * variances) * _information(
            differences, variances, repeats
        )
        np.fill_diagonal(worth, -1.0)
        first, second = rivals[list(np.unravel_index(worth.argmax(), worth.shape))]
        expect(first, second, repeats)
        pairs.append(points[[first, second]])
    return np.array(pairs), means[:size]
