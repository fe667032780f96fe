"""A level that wanders with time: a random walk with a trend, whose speed is unknown.

The fits for all speeds are averaged under a half-Cauchy prior (Gelman, 2006). No weight is kept for
a level that is quite steady, since a drift too slight to show would then spoil the intervals.
"""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers

BINS = 24
# Drifts of more than so many standard deviations of a result grow rarer still.
_LARGE = 2.0
_SPEEDS, _SLOWEST, _FASTEST = 10, 1.5, 60.0
# From this chance on, a drift moves the estimates. Users check an estimate against the plain mean,
# so a mere doubt only widens its interval.
LIKELY = 0.9


class DriftPrior(NamedTuple):
    scale: float
    """In standard errors of the mean of all results. Whatever their number, a drift of about 7 of
    those just begins to show, and is what an interval must allow for."""
    trend: float
    """The trend's share of the variance. With a small one, estimates lag behind a climb."""


def present(periods: Integers) -> Floats:
    """Weights on the periods and one to come, which make the level of now.

    It is the next period's, unless the last holds too few of the latest results to count as one.
    """
    latest = periods[-1 - len(periods) // (8 * BINS) :]
    weights = np.bincount(latest) / len(latest)
    return np.insert(weights, -1, 0.0)


def walk_covariance(counts: Floats | Integers, trend: float) -> Floats:
    """Of periods with so many results and one to come, for a level that wanders by about 1."""
    shares = counts / counts.sum()
    times = np.cumsum(shares) - shares / 2
    times = np.append(times, times[-1] + min(shares[-1], 1 / BINS) * (len(times) > 1))
    found: Floats = (1 - trend) * np.minimum.outer(times, times) + trend * np.outer(times, times)
    return found


class Effects(NamedTuple):
    means: Floats
    covariance: Floats
    moved: float  # the chance that the level has not been steady, from even odds

    def variances(self, weights: Floats) -> Floats:
        """Of each row's weighted sum of the effects."""
        found: Floats = ((weights @ self.covariance) * weights).sum(axis=1).clip(0)
        return found


class Regressors(NamedTuple):
    """The normal equations of the effects, with whatever else explains the results taken out."""

    information: Floats
    score: Floats
    squares: float  # left without the effects
    freedom: float


def averaged_effects(
    found: Regressors, walk: Floats, others: Floats, count: int, scale: float
) -> Effects:
    """From `count` results. `others` are equally likely further covariances, the first steady."""
    information, score, squares, freedom = found
    speeds = np.geomspace(_SLOWEST / count**0.5, _FASTEST, _SPEEDS)
    prior = speeds / (1 + count * (speeds / scale) ** 2) / (1 + (speeds / _LARGE) ** 2)
    prior = np.repeat(prior / prior.sum() / len(others), len(others))
    covariances = (speeds[:, None, None, None] ** 2 * walk + others).reshape(-1, *walk.shape)
    covariances = np.vstack([others[:1], covariances])
    systems = np.eye(len(walk)) + covariances @ information
    spreads = np.linalg.solve(systems, covariances)
    fits = spreads @ score
    left = np.maximum(squares - fits @ score, 1e-12 * squares)
    evidence = -(np.linalg.slogdet(systems)[1] + freedom * np.log(left)) / 2
    chances = prior * np.exp(evidence[1:] - evidence[1:].max())
    moved = 1 / (1 + np.exp(min(evidence[0] - evidence[1:].max(), 50)) / chances.sum())
    chances /= chances.sum()
    means = chances @ fits[1:]
    covariance = np.tensordot(chances * left[1:] / freedom, spreads[1:], 1)
    covariance += (fits[1:] - means).T @ (chances[:, None] * (fits[1:] - means))
    return Effects(means, covariance, float(moved))


def lately(squares: Floats, moved: float) -> float:
    """How much noisier the latest results are, as when a rate has climbed. They give the level."""
    ratio = squares[-1 - len(squares) // 5 :].mean() / (squares.mean() or 1.0)
    return 1 + moved * max(float(ratio) - 1, 0.0)
