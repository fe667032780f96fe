"""One scale for all items: the Bradley-Terry model, with a tie as half a win."""

import dataclasses
from functools import cached_property
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError
from manyarms.models.logistic import logistics

MAX_ITEMS = 5_000
_MOST_STEPS = 200
_CLOSE_ENOUGH = 1e-9
# Keeps rounding from making the information indefinite, however many the games.
_RIDGE = 1e-14


class Pairings(NamedTuple):
    """Totals for each pair that has met, in each order of seats."""

    items: int
    first: Integers
    second: Integers
    games: Floats
    points: Floats  # of the first
    softness: Floats  # the sum of score * (1 - score): the variance that ties take away

    def totals(self, of_first: Floats, of_second: Floats) -> Floats:
        """For each item, the sum of what its pairings give to the seat that it had."""
        as_first = np.bincount(self.first, of_first, self.items)
        return np.add(as_first, np.bincount(self.second, of_second, self.items), dtype=float)

    def dispersion(self, chances: Floats | float) -> float:
        """The variance of a score, as a share of a coin's. A few ties do not make it 0."""
        coins = float(np.sum(self.games * chances * (1 - chances))) + 1.0
        return max(1.0 - float(self.softness.sum()) / coins, 1.0 / coins)


@dataclasses.dataclass(frozen=True)
class Strengths:
    """A normal posterior. The first of two wins with log odds `mean[a] - mean[b] + seat`."""

    mean: Floats  # (K,)
    seat: float
    dispersion: float
    chances: Floats  # of the first in each pairing
    root: Floats  # of the precision, from `information_root`

    @property
    def seat_sd(self) -> float:
        """Only for a fit that has a seat term."""
        return float(1.0 / self.root[-1, -1])

    @cached_property
    def covariance(self) -> Floats:
        """Of the strengths less their mean."""
        from scipy.linalg.lapack import dpotri

        items = len(self.mean)
        lower = dpotri(self.root, lower=True)[0][:items, :items]
        covariance: Floats = np.add(lower, lower.T, order="C")
        np.fill_diagonal(covariance, lower.diagonal())
        means = covariance.mean(axis=0)
        covariance -= means - means.mean()
        covariance -= means[:, None]
        return covariance


def _log_odds(pairs: Pairings, values: Floats) -> Floats:
    log_odds: Floats = values[pairs.first] - values[pairs.second] + values[-1]
    return log_odds


def information_root(
    pairs: Pairings, weights: Floats, precisions: Floats, hold: float = 0.0
) -> Floats:
    """The lower Cholesky factor of the sum of `weight * x x^T` over pairings, plus `precisions`.

    x picks out both items, and then the seat if `precisions` has an entry for it. `hold` is the
    precision of the sum of the strengths.
    """
    from scipy.linalg import cholesky

    items, size = pairs.items, len(precisions)
    upper = np.full((size, size), hold)
    low, high = np.minimum(pairs.first, pairs.second), np.maximum(pairs.first, pairs.second)
    np.subtract.at(upper.ravel(), low * size + high, weights)
    diagonal = np.append(pairs.totals(weights, weights) + hold, weights.sum())[:size]
    upper[:items, items:] = pairs.totals(weights, -weights)[:, None]
    np.fill_diagonal(upper, diagonal * (1.0 + _RIDGE) + precisions)
    root: Floats = cholesky(upper.T, lower=True, overwrite_a=True, check_finite=False)
    return root


def fit_strengths(
    pairs: Pairings, prior_sd: float, seat_sd: float, start: Floats | None = None
) -> Strengths:
    """Laplace's approximation, under normal priors about 0. A `seat_sd` of 0 means no bias."""
    from scipy.linalg.lapack import dpotrs

    free = slice(pairs.items + (seat_sd > 0))
    precision = np.append(np.full(pairs.items, prior_sd**-2.0), seat_sd**-2.0 if seat_sd else 0.0)
    dispersion = pairs.dispersion(0.5)
    # Votes say nothing of the mean strength. Holding it at 0 keeps the matrix well scaled.
    hold = (1.0 + pairs.games.sum()) / pairs.items**2

    def loss(values: Floats) -> float:
        log_odds = _log_odds(pairs, values)
        surprise = pairs.games @ np.logaddexp(0.0, log_odds) - pairs.points @ log_odds
        return float(surprise / dispersion + precision @ values**2 / 2)

    def root(chances: Floats, dispersion: float) -> Floats:
        weights = pairs.games * chances * (1 - chances) / dispersion
        return information_root(pairs, weights, precision[free], hold)

    values = np.append(np.zeros(pairs.items) if start is None else start - start.mean(), 0.0)
    step, lowest = np.zeros_like(values), loss(values)
    for _ in range(_MOST_STEPS):
        chances = logistics(_log_odds(pairs, values))
        excess = (pairs.points - pairs.games * chances) / dispersion
        slope = np.append(pairs.totals(excess, -excess), excess.sum()) - precision * values
        step[free] = dpotrs(root(chances, dispersion), slope[free], lower=True)[0]
        if slope @ step < _CLOSE_ENOUGH * (1.0 + lowest):
            values += step
            break
        while (reached := loss(values + step)) > lowest:
            step /= 2
        values, lowest = values + step, reached

    chances = logistics(_log_odds(pairs, values))
    dispersion = pairs.dispersion(chances)
    return Strengths(values[:-1], float(values[-1]), dispersion, chances, root(chances, dispersion))


def require_item_count(count: int) -> None:
    if not 1 <= count <= MAX_ITEMS:
        raise InputError(f"there are {count:,} items; there must be from 1 to {MAX_ITEMS:,}")
