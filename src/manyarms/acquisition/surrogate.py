"""The defaults' Gaussian process of the rewards, and what else they read from the results."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.models.gp.aggregation import Aggregates
from manyarms.models.gp.process import (
    Ascent,
    GaussianProcess,
    Hyperprior,
    fit,
    hyperprior,
    observations,
)

# A cliff is a jump by this factor in how far the means lie below the best.
_CLIFF = 300.0
# The warping bends at this many times the upper quartile of the gaps below the best.
_KNEE = 4.0
# Repeats count this much at most towards the noise: the most played point may be the calmest.
_MOST_VOTES = 10.0
# The share of the variation among pooled points that counts as error in their mean.
_POOLING_ERROR = 0.36
_STEPS_A_FIT, _STEPS_IN_A_LONG_RUN, _STEPS_AFRESH = 3, 1, 15
_MOST_PENDING = 64
# Until the next fit, a result counts as at most this many prior deviations from its forecast.
WILDEST = 6.0
# A candidate must be this likely to work, as a share of the likeliest's chance.
FEASIBLE = 0.7
# Repeats that agree prove little where results have few values, and then only for so long.
_MOST_REPEATS, _COARSE_TRUST = 3, 500


def _winsorised(rows: Aggregates) -> Aggregates:
    """Any means far below all the rest, such as those of crashes, become merely the worst."""
    best, order = rows.means.max(), np.argsort(-rows.means)
    noise = rows.scatters[order].cumsum() / np.maximum(rows.repeats[order].cumsum(), 1.0)
    gaps = best - rows.means[order]
    # How far down the results so far reach. It takes three rows to tell.
    reaches = (gaps + 2 * np.sqrt(noise))[2:-1]
    (edges,) = np.nonzero((gaps[3:] > _CLIFF * reaches) & (reaches > 0))
    if not len(edges):
        return rows
    edge = reaches[edges[-1]]
    kept = best - rows.means <= edge
    return rows._replace(
        means=np.where(kept, rows.means, best - 2 * edge),
        scatters=rows.scatters * kept,
        repeats=rows.repeats * kept,
    )


def _warped(rows: Aggregates, noise: float) -> Floats:
    """A logarithm draws in the very bad means, which would make the whole function look wild."""
    gaps = rows.gaps(noise)
    knee = _KNEE * np.sort(gaps)[len(gaps) * 3 // 4] + 2 * math.sqrt(noise) or 1.0
    return np.where(gaps > 0, (rows.means + gaps) - knee * np.log1p(gaps / knee), rows.means)


def fit_rewards(
    rows: Aggregates, prior: Hyperprior, ascent: Ascent, last_noise: float, maturity: float
) -> GaussianProcess:
    """`last_noise` is the variance that the last fit found, or 0 before the first."""
    rows = _winsorised(rows)
    votes = np.minimum(rows.repeats, _MOST_VOTES) * rows.scatters.any()
    voted = votes @ (rows.scatters / np.maximum(rows.repeats, 1.0)) / max(votes.sum(), 1.0)
    # Where rewards are rare, only the much played points have seen any, so they too must count.
    pooled = max(float(voted), float(rows.scatters.sum() / max(rows.repeats.sum(), 1.0)))
    means = _warped(rows, max(pooled, last_noise))
    # A point may be noisier than the rest, but a calm stretch is not taken on trust.
    noise = np.maximum((rows.scatters / (pooled or 1.0) + 8) / (rows.repeats + 8), 1.0)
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
        scatter=pooled * votes.sum(),
        freedom=votes.sum(),
    )
    steps = _STEPS_A_FIT if maturity < 1 else _STEPS_IN_A_LONG_RUN
    return fit(data, prior, ascent, steps if last_noise else _STEPS_AFRESH)


def believing(process: GaussianProcess, points: Floats, counts: Integers) -> GaussianProcess:
    """As if each open ask had returned its mean, which is known as the kriging believer."""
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


class Feasibility:
    """Where trials work, by a second process through their outcomes, 0 or 1.

    So a region that always fails is avoided, and failures that strike anywhere count as noise.
    """

    def __init__(self, worked: Aggregates, failed: Aggregates) -> None:
        self._process = None
        if len(worked.counts) and len(failed.counts):
            both, outcomes = worked.joined(failed), np.ones(len(worked.counts))
            outcomes = np.append(outcomes, np.zeros(len(failed.counts)))
            data = observations(both.points, outcomes, both.counts, unordered=both.unordered)
            self._process = fit(data, hyperprior(both.unordered), steps=_STEPS_AFRESH)
            self._most = min(float(self._process.fitted().max()), 1.0)

    def allows(self, points: Floats, least: float = FEASIBLE) -> Flags:
        if self._process is None:
            return np.ones(len(points), bool)
        allowed: Flags = self._process.predict(points)[0] >= least * self._most
        return allowed


class Exactness(NamedTuple):
    exact: bool  # the same action gives the same result
    open: bool  # the next repeat may show that it does


def exactness(means: Floats, repeats: float, scatter: float, told: bool) -> Exactness:
    """One repeat that agrees is enough where values seldom coincide. Two values never are."""
    if told or not len(means):
        return Exactness(told, False)
    if scatter > 1e-24 * np.ptp(means) ** 2 or (values := len(np.unique(means))) <= 2:
        return Exactness(False, False)
    if values >= max(6, 0.8 * len(means)):
        return Exactness(repeats >= 1, repeats < 1)
    enough = repeats >= _MOST_REPEATS
    return Exactness(enough and len(means) + repeats < _COARSE_TRUST, not enough)
