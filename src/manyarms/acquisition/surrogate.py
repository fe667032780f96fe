"""The defaults' Gaussian process of the rewards."""

import math

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.data.outliers import Fence, penalty_floor
from manyarms.data.pooling import Pooled
from manyarms.models.gp.process import (
    GaussianProcess,
    Hyperprior,
    OptimiserState,
    fit,
    observations,
)

# The warping bends at this many times the upper quartile of the gaps below the best.
_KNEE = 4.0
# Repeats count this much at most towards the usual noise, since the most played point may be the
# calmest. The usual noise counts as much towards each point's own.
_VOTES = 10.0
_STEPS_A_FIT, _STEPS_IN_A_LONG_RUN, _STEPS_AFRESH = 3, 1, 15
MOST_PENDING = 64


def _without_penalties(rows: Pooled) -> Pooled:
    floor = penalty_floor(rows.means, rows.rss, rows.dof)
    kept = rows.means >= floor
    rss, dof = (np.where(kept, each, 0.0) for each in (rows.rss, rows.dof))
    return rows._replace(means=rows.means.clip(floor), rss=rss, dof=dof)


def _warped(rows: Pooled, noise: float) -> Floats:
    """A logarithm draws in the very bad means, which would make the whole function look wild."""
    gaps = rows.gaps(noise)
    knee = _KNEE * np.sort(gaps)[len(gaps) * 3 // 4] + 2 * math.sqrt(noise) or 1.0
    return np.where(gaps > 0, (rows.means + gaps) - knee * np.log1p(gaps / knee), rows.means)


def fit_rewards(
    rows: Pooled, prior: Hyperprior, optimiser: OptimiserState, last_noise: float, maturity: float
) -> GaussianProcess:
    """`last_noise` is the variance that the last fit found, or 0 before the first."""
    rows = _without_penalties(rows)
    votes = np.minimum(rows.dof, _VOTES if rows.rss.any() else 0.0)
    voted = votes @ (rows.rss / np.maximum(rows.dof, 1.0)) / max(votes.sum(), 1.0)
    # Where rewards are rare, only the much played points have seen any, so they too must count.
    pooled = max(float(voted), float(rows.rss.sum() / max(rows.dof.sum(), 1.0)))
    means = _warped(rows, max(pooled, last_noise))
    # A point may be noisier than the rest, but a calm stretch is not taken on trust.
    noise = np.maximum((rows.rss / (pooled or 1.0) + _VOTES) / (rows.dof + _VOTES), 1.0)
    # A result that has faded says less, even if it was exact.
    vagueness = np.maximum(1 / rows.counts - 1, 0.0) ** 2 / 10
    data = observations(
        rows.points,
        means,
        rows.counts,
        unordered=rows.unordered,
        noise=noise,
        errors=means.var() * vagueness,
        rss=pooled * votes.sum(),
        dof=votes.sum(),
    )
    steps = _STEPS_A_FIT if maturity < 1 else _STEPS_IN_A_LONG_RUN
    return fit(data, prior, optimiser, steps if last_noise else _STEPS_AFRESH)


def with_pending(
    process: GaussianProcess,
    points: Floats,
    counts: Floats | Integers,
    rng: Generator | None = None,
) -> GaussianProcess:
    """As if each open ask had returned its mean (Ginsbourger, Le Riche and Carraro, 2010).

    With `rng`, the results are one draw from the posterior (Snoek, Larochelle and Adams, 2012). A
    batch that is planned on many such draws spreads as the posterior does, however large it is.
    """
    if not len(points):
        return process
    kept = np.argsort(-counts, kind="stable")[:MOST_PENDING]
    data, points = process.data, points[kept]
    means, covariance = process.joint(points)
    if rng is not None:
        noise = process.noise_variance / counts[kept] + 1e-9 * process.signal_variance
        means += np.linalg.cholesky(covariance + np.diag(noise)) @ rng.standard_normal(len(kept))
    data = data._replace(
        points=np.vstack([data.points, points]),
        means=np.append(data.means, means),
        shares=np.append(data.shares, 1 / counts[kept]),
        errors=np.append(data.errors, np.zeros(len(kept))),
    )
    return GaussianProcess(data, process.hyperparameters)


def fence_around(process: GaussianProcess) -> Fence:
    """For the results that come before the next fit, which the last one could not draw in."""
    means, margin = process.data.means, 2 * math.sqrt(process.noise_variance)
    return Fence(float(means.min()) - margin, float(means.max()) + margin)
