"""The defaults' Gaussian process of the rewards."""

import math

import numpy as np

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
# Repeats count this much at most towards the noise: the most played point may be the calmest.
_MOST_VOTES = 10.0
# The share of the variation among pooled points that counts as error in their mean.
_POOLING_ERROR = 0.36
_STEPS_A_FIT, _STEPS_IN_A_LONG_RUN, _STEPS_AFRESH = 3, 1, 15
_MOST_PENDING = 64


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
    votes = np.minimum(rows.dof, _MOST_VOTES if rows.rss.any() else 0.0)
    voted = votes @ (rows.rss / np.maximum(rows.dof, 1.0)) / max(votes.sum(), 1.0)
    # Where rewards are rare, only the much played points have seen any, so they too must count.
    pooled = max(float(voted), float(rows.rss.sum() / max(rows.dof.sum(), 1.0)))
    means = _warped(rows, max(pooled, last_noise))
    # A point may be noisier than the rest, but a calm stretch is not taken on trust.
    noise = np.maximum((rows.rss / (pooled or 1.0) + 8) / (rows.dof + 8), 1.0)
    # A result that has faded says less, even if it was exact.
    vagueness = _POOLING_ERROR * np.minimum(rows.spreads, 1.0)
    vagueness += np.maximum(1 / rows.counts - 1, 0.0) ** 2 / 10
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


def kriging_believer(process: GaussianProcess, points: Floats, counts: Integers) -> GaussianProcess:
    """As if each open ask had returned its mean (Ginsbourger, Le Riche and Carraro, 2010)."""
    if not len(points):
        return process
    kept = np.argsort(-counts, kind="stable")[:_MOST_PENDING]
    data, points = process.data, points[kept]
    data = data._replace(
        points=np.vstack([data.points, points]),
        means=np.append(data.means, process.predict(points)[0]),
        shares=np.append(data.shares, 1 / counts[kept]),
        errors=np.append(data.errors, np.zeros(len(kept))),
    )
    return GaussianProcess(data, process.hyperparameters)


def fence_around(process: GaussianProcess) -> Fence:
    """For the results that come before the next fit, which the last one could not draw in."""
    means, margin = process.data.means, 2 * math.sqrt(process.noise_variance)
    return Fence(float(means.min()) - margin, float(means.max()) + margin)
