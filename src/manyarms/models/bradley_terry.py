"""One scale for all items: the Bradley-Terry model, with a tie as half a win.

The first of two wins with log odds `mean[a] - mean[b] + effects @ differences + seat`. Coefficients
come in that order. The strengths have a normal prior whose scale is fitted to the votes.
"""

import dataclasses
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError
from manyarms.models.logistic import logistics

MAX_ITEMS = 5_000
# The prior's deviation is that of one imagined item. The widest only has to keep scores finite.
USUAL_SD, WIDEST_SD, FLAT_SD = 1.0, 3.0, 1e6
_SEAT_SD, _EFFECT_SD, _CLEAR_SEAT = 1.0, 2.5, 1.959964
_MOST_STEPS = 200
_CLOSE_ENOUGH = 1e-9
# Keeps rounding from making the information indefinite, however many the games.
_RIDGE = 1e-14
# Long arrays are worked through in pieces that stay in the processor's cache.
_PIECE = 2**16


class Controls(NamedTuple):
    """Votes one by one, since each has its own differences in the traits that are held equal."""

    pairing: Integers  # (n,)
    games: Floats  # (n,)
    scores: Floats  # (n,)
    differences: Floats  # (C, n), each with a root mean square of 1

    def within(self, piece: slice) -> "Controls":
        return Controls(*(each[..., piece] for each in self))  # type: ignore[arg-type]


class Pairings(NamedTuple):
    """Totals for each pair that has met, in each order of seats."""

    items: int
    first: Integers
    second: Integers
    games: Floats
    points: Floats  # of the first
    softness: Floats  # the sum of score * (1 - score): the variance that ties take away
    controls: Controls | None = None

    @property
    def traits(self) -> int:
        return len(self.controls.differences) if self.controls else 0

    def totals(self, of_first: Floats, of_second: Floats) -> Floats:
        """For each item, the sum of what its pairings give to the seat that it had."""
        as_first = np.bincount(self.first, of_first, self.items)
        return np.add(as_first, np.bincount(self.second, of_second, self.items), dtype=float)

    def dispersion(self, coins: float) -> float:
        """The variance of a score, as a share of a coin's. A few ties do not make it 0."""
        return max(1.0 - float(self.softness.sum()) / (coins + 1.0), 1.0 / (coins + 1.0))


class ScoreMoments(NamedTuple):
    """What the model expects of the votes, at some values of its coefficients."""

    chances: Floats  # of the first: in each pairing, or with controls in each vote
    expected: Floats  # (P,) points
    coins: Floats  # (P,) their variance, were there no ties
    by_trait: Floats  # (C, P) that variance times each difference
    among_traits: Floats  # (C, C) and times each product of two
    trait_slope: Floats  # (C,) of the log likelihood


def _leads(pairs: Pairings, values: Floats) -> Floats:
    leads: Floats = values[pairs.first] - values[pairs.second] + values[-1]
    return leads


def _moments(pairs: Pairings, values: Floats) -> ScoreMoments:
    leads, traits = _leads(pairs, values), pairs.traits
    sums, among = np.zeros((2 + traits, len(leads))), np.zeros((traits, traits))
    slope = np.zeros(traits)
    if pairs.controls is None:
        chances = logistics(leads)
        expected = pairs.games * chances
        return ScoreMoments(chances, expected, expected * (1 - chances), sums[2:], among, slope)
    chances, size = np.empty(len(pairs.controls.games)), max(_PIECE, len(leads))
    for start in range(0, len(chances), size):
        piece = slice(start, start + size)
        pairing, games, scores, differences = pairs.controls.within(piece)
        chances[piece] = logistics(leads[pairing] + np.dot(values[pairs.items : -1], differences))
        expected = games * chances[piece]
        coins = expected * (1 - chances[piece])
        weighted = differences * coins
        for total, part in zip(sums, (expected, coins, *weighted), strict=True):
            total += np.bincount(pairing, part, len(leads))
        among += weighted @ differences.T
        slope += differences @ (games * scores - expected)
    return ScoreMoments(chances, sums[0], sums[1], sums[2:], among, slope)


def _surprise(pairs: Pairings, values: Floats) -> float:
    """Minus the log likelihood."""
    leads, games, points = _leads(pairs, values), pairs.games, pairs.points
    if pairs.controls:
        pairing, games, scores, differences = pairs.controls
        leads, points = leads[pairing] + values[pairs.items : -1] @ differences, games * scores
    return float(games @ np.logaddexp(0.0, leads) - points @ leads)


def information(pairs: Pairings, moments: ScoreMoments, size: int) -> Floats:
    """The upper triangle of Fisher's information on the first `size` coefficients, without ties."""
    items, traits, coins = pairs.items, pairs.traits, moments.coins
    upper = np.zeros((size, size))
    low, high = np.minimum(pairs.first, pairs.second), np.maximum(pairs.first, pairs.second)
    np.subtract.at(upper.ravel(), low * size + high, coins)
    upper[np.diag_indices(items)] = pairs.totals(coins, coins)
    for term, weights in zip(range(items, size), (*moments.by_trait, coins), strict=False):
        upper[:items, term] = pairs.totals(weights, -weights)
    upper[items : items + traits, items : items + traits] = np.triu(moments.among_traits)
    if size > items + traits:
        upper[items:, -1] = *moments.by_trait.sum(axis=1), coins.sum()
    return upper


def _root(upper: Floats, precisions: Floats) -> Floats:
    """The lower Cholesky factor of the information plus the prior's. It overwrites `upper`."""
    from scipy.linalg import cholesky

    np.fill_diagonal(upper, upper.diagonal() * (1.0 + _RIDGE) + precisions)
    root: Floats = cholesky(upper.T, lower=True, overwrite_a=True, check_finite=False)
    return root


@dataclasses.dataclass(frozen=True)
class Strengths:
    """A normal posterior."""

    mean: Floats  # (K,)
    effects: Floats  # (C,)
    seat: float
    prior_sd: float
    dispersion: float
    moments: ScoreMoments
    precisions: Floats  # of the prior, for each coefficient that was fitted
    root: Floats  # the lower Cholesky factor of the posterior's precision

    @property
    def has_seat(self) -> bool:
        return len(self.root) > len(self.mean) + len(self.effects)

    @cached_property
    def covariance(self) -> Floats:
        """Of the strengths less their mean, and then of the other coefficients."""
        from scipy.linalg.lapack import dpotri

        items = len(self.mean)
        lower = dpotri(self.root, lower=True)[0]
        covariance: Floats = np.add(lower, lower.T, order="C")
        np.fill_diagonal(covariance, lower.diagonal())
        covariance[:items] -= covariance[:items].mean(axis=0)
        covariance[:, :items] -= covariance[:, :items].mean(axis=1, keepdims=True)
        return covariance


def _prior_sd(means: Floats, known: Floats, sd: float) -> float:
    """The scale of greatest evidence, by MacKay's fixed point, taking each item by itself.

    `known` is the information on each, and `means` were fitted under the scale `sd`.
    """
    pulls, free = means * (known + sd**-2.0), 1.0 - 1.0 / max(int(np.count_nonzero(known)), 1)
    for _ in range(_MOST_STEPS):
        variances = 1.0 / (known + sd**-2.0)
        squares = float(np.sum((pulls * variances) ** 2))
        determined = free * float(known @ variances)
        last = sd
        sd = min(math.sqrt((squares + USUAL_SD**2) / (determined + 1.0)), WIDEST_SD)
        if abs(sd / last - 1.0) < 1e-4:
            break
    return sd


def fit_strengths(
    pairs: Pairings, seat: bool, prior_sd: float | None = None, start: Strengths | None = None
) -> Strengths:
    """Laplace's approximation, by Newton's method. The prior's scale is fitted, or given."""
    from scipy.linalg.lapack import dpotrs

    items, size = pairs.items, pairs.items + pairs.traits + seat
    values, sd = np.zeros(items + pairs.traits + 1), USUAL_SD
    if start is None and pairs.controls:
        start = fit_strengths(pairs._replace(controls=None), seat)
    if start is not None:
        values[: items + len(start.effects)] = *start.mean, *start.effects
        values[-1], sd = start.seat * seat, start.prior_sd
    sd = prior_sd or sd
    precisions = np.full(len(values), (FLAT_SD if sd == FLAT_SD else _EFFECT_SD) ** -2.0)
    precisions[:items], precisions[-1] = sd**-2.0, _SEAT_SD**-2.0
    total = float(pairs.games.sum())
    dispersion = pairs.dispersion(total / 4)
    widest = np.array([np.abs(row).max() for row in pairs.controls[-1]] if pairs.controls else [])

    def loss(values: Floats) -> float:
        return _surprise(pairs, values) / dispersion + float(precisions @ values**2) / 2

    def root(moments: ScoreMoments, dispersion: float) -> Floats:
        upper = information(pairs, moments, size)
        upper /= dispersion
        # Votes say nothing of the mean strength. Holding it at 0 keeps the matrix well scaled.
        upper[:items, :items] += (1.0 + total) / max(items, 2) ** 2
        return _root(upper, precisions[:size])

    step = np.zeros_like(values)
    for turn in range(_MOST_STEPS):
        moments, settled = _moments(pairs, values), True
        if prior_sd is None and (turn or start):
            known = pairs.totals(moments.coins, moments.coins) / dispersion
            better = _prior_sd(values[:items], known, sd)
            if abs(better / sd - 1.0) > 0.01:
                sd, precisions[:items], settled = better, better**-2.0, False
        excess = pairs.points - moments.expected
        slope = np.array([*pairs.totals(excess, -excess), *moments.trait_slope, excess.sum()])
        slope = slope / dispersion - precisions * values
        step[:size] = dpotrs(root(moments, dispersion), slope[:size], lower=True)[0]
        # A Newton step that moves no log odds by more than 1 is sure to lower a logistic loss.
        if np.abs(_leads(pairs, step)).max(initial=0.0) + widest @ np.abs(step[items:-1]) > 1.0:
            before = loss(values)
            while loss(values + step) > before:
                step /= 2
        values += step
        if (turn or start) and settled and slope @ step < _CLOSE_ENOUGH * (1.0 + total):
            break

    # With controls a pass is dear, and the last step was too small to matter.
    moments = moments if pairs.controls else _moments(pairs, values)
    dispersion = pairs.dispersion(float(moments.coins.sum()))
    parts = values[:items], values[items:-1], float(values[-1]), sd, dispersion, moments
    return Strengths(*parts, precisions[:size], root(moments, dispersion))


def seat_can_be_told(pairs: Pairings) -> bool:
    """False if other strengths would mimic any bias, as when one item always sits first."""
    items, first, second = pairs[:3]
    if np.isin(first * items + second, second * items + first).any():
        return True
    each_once = pairs._replace(games=np.full(len(first), 4.0), controls=None)
    upper = information(each_once, _moments(each_once, np.zeros(items + 1)), items + 1)
    root = _root(upper, np.append(1e-12 * (1 + upper.diagonal()[:-1]), 1.0))
    # This is the seat's precision once the strengths have explained all that they can.
    return bool(root[-1, -1] ** 2 - 1.0 > 0.1)


def fit_scale(
    pairs: Pairings, each_seat_won: bool, prior_sd: float | None = None
) -> tuple[Strengths, Strengths | None]:
    """The scale, which allows for the seat if its bias is clear; and the fit that measures that."""
    if not (each_seat_won and seat_can_be_told(pairs)):
        return fit_strengths(pairs, False, prior_sd), None
    fit = fit_strengths(pairs, True, prior_sd)
    is_clear = abs(fit.seat) * fit.root[-1, -1] > _CLEAR_SEAT
    return fit if is_clear else fit_strengths(pairs, False, prior_sd, fit), fit


def require_item_count(count: int) -> None:
    if not 1 <= count <= MAX_ITEMS:
        raise InputError(f"there are {count:,} items; there must be from 1 to {MAX_ITEMS:,}")
