"""One scale for all items: the Bradley-Terry model, with a tie as half a win.

The first of two wins with log odds `mean[a] - mean[b] + effects @ differences + seat`. Coefficients
come in that order. The strengths have a normal prior whose scale is fitted to the votes.
"""

import dataclasses
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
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
_PIECE = 2**15
# What conjugate gradients cost for each pairing, and at least, in steps of a factorisation.
_COST_OF_PAIRING, _LEAST_COST = 5e4, 5e8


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
    slope, effects = np.zeros(traits), values[pairs.items : -1]
    if pairs.controls is None:
        chances = logistics(leads)
        expected = pairs.games * chances
        return ScoreMoments(chances, expected, expected * (1 - chances), sums[2:], among, slope)
    chances, size = np.empty(len(pairs.controls.games)), max(_PIECE, len(leads))
    for start in range(0, len(chances), size):
        piece = slice(start, start + size)
        pairing, games, scores, differences = pairs.controls.within(piece)
        chances[piece] = logistics(leads.take(pairing) + np.dot(effects, differences))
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


def _entries(
    pairs: Pairings, moments: ScoreMoments, size: int
) -> tuple[Integers, Integers, Floats]:
    """The rows, columns and values that add up to `information`."""
    items, traits, coins = pairs.items, pairs.traits, moments.coins
    every, low = np.arange(items), np.minimum(pairs.first, pairs.second)
    parts = [(low, pairs.first + pairs.second - low, -coins)]
    parts.append((every, every, pairs.totals(coins, coins)))
    for term, weights in zip(range(items, size), (*moments.by_trait, coins), strict=False):
        if (trait := term - items) < traits:
            rest = moments.among_traits[trait, : trait + 1]
        else:
            rest = np.append(moments.by_trait.sum(axis=1), coins.sum())
        column = np.append(pairs.totals(weights, -weights), rest)
        parts.append((np.arange(term + 1), np.full(term + 1, term), column))
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return rows, columns, values


def information(pairs: Pairings, moments: ScoreMoments, size: int) -> Floats:
    """The upper triangle of Fisher's information on the first `size` coefficients, without ties."""
    rows, columns, values = _entries(pairs, moments, size)
    upper = np.bincount(rows * size + columns, values, size * size)
    return upper.astype(float, copy=False).reshape(size, size)


@dataclasses.dataclass(frozen=True)
class Precision:
    """The inverse of the coefficients' covariance: the votes' information, and the prior's."""

    pairs: Pairings
    moments: ScoreMoments
    dispersion: float
    prior: Floats  # for each coefficient that is fitted

    @property
    def pin(self) -> float:
        """Votes say nothing of the mean strength. Holding it at 0 keeps the matrix well scaled."""
        return (1.0 + float(self.pairs.games.sum())) / max(self.pairs.items, 2) ** 2

    def root(self) -> Floats:
        """The lower Cholesky factor."""
        from scipy.linalg import cholesky

        upper, items = information(self.pairs, self.moments, len(self.prior)), self.pairs.items
        upper /= self.dispersion
        upper[:items, :items] += self.pin
        np.fill_diagonal(upper, upper.diagonal() * (1.0 + _RIDGE) + self.prior)
        root: Floats = cholesky(upper.T, lower=True, overwrite_a=True, check_finite=False)
        return root

    def solve(self, vector: Floats) -> Floats:
        from scipy.linalg.lapack import dpotrs

        is_sparse = len(vector) ** 3 > _COST_OF_PAIRING * len(self.pairs.games) + _LEAST_COST
        if is_sparse and (found := self._iterate(vector)) is not None:
            return found
        solution: Floats = dpotrs(self.root(), vector, lower=True)[0]
        return solution

    def _iterate(self, vector: Floats) -> Floats | None:
        """By conjugate gradients. None if they are slow, as when the items form a long chain."""
        from scipy.sparse import csr_array, diags
        from scipy.sparse.linalg import LinearOperator, cg

        size, pin = len(vector), self.pin
        rows, columns, values = _entries(self.pairs, self.moments, size)
        upper = csr_array((values / self.dispersion, (rows, columns)), (size, size))
        lower, own, is_item = upper.T, upper.diagonal(), 1.0 * (np.arange(size) < self.pairs.items)

        def times(x: Floats) -> Floats:
            product: Floats = upper @ x + lower @ x + (self.prior - own) * x
            return product + pin * (is_item @ x) * is_item

        whole = LinearOperator((size, size), times, dtype=float)
        scaling = diags(1.0 / (own + self.prior + pin * is_item))
        solution, failed = cg(whole, vector, rtol=1e-11, maxiter=size // 8, M=scaling)
        return None if failed else solution

    def of_last(self) -> float:
        """The last coefficient's precision, once the others have explained all that they can."""
        return 1.0 / float(self.solve(np.eye(1, len(self.prior), len(self.prior) - 1)[0])[-1])


@dataclasses.dataclass(frozen=True)
class Strengths:
    """A normal posterior."""

    mean: Floats  # (K,)
    effects: Floats  # (C,)
    seat: float
    prior_sd: float
    precision: Precision

    @property
    def dispersion(self) -> float:
        return self.precision.dispersion

    @property
    def moments(self) -> ScoreMoments:
        return self.precision.moments

    @property
    def size(self) -> int:
        """How many coefficients were fitted."""
        return len(self.precision.prior)

    @property
    def has_seat(self) -> bool:
        return self.size > len(self.mean) + len(self.effects)

    @cached_property
    def seat_error(self) -> float:
        return 1.0 / math.sqrt(self.precision.of_last())

    @cached_property
    def covariance(self) -> Floats:
        """Of the strengths less their mean, and then of the other coefficients."""
        from scipy.linalg.lapack import dpotri

        items = len(self.mean)
        lower = dpotri(self.precision.root(), lower=True, overwrite_c=True)[0]
        covariance: Floats = np.add(lower, lower.T, order="C")
        np.fill_diagonal(covariance, lower.diagonal())
        covariance[:items] -= covariance[:items].mean(axis=0)
        covariance[:, :items] -= covariance[:, :items].mean(axis=1, keepdims=True)
        return covariance

    def among(self, played: Flags, pairs: Pairings) -> "Strengths":
        """Without the items that have no games. `pairs` are the same pairings, renumbered."""
        prior = np.delete(self.precision.prior, np.flatnonzero(~played))
        precision = dataclasses.replace(self.precision, pairs=pairs, prior=prior)
        return dataclasses.replace(self, mean=self.mean[played], precision=precision)


def _prior_sd(means: Floats, known: Floats, sd: float) -> float:
    """The scale of greatest evidence, by MacKay's fixed point, taking each item by itself.

    `known` is the information on each, and `means` were fitted under the scale `sd`.
    """
    xty, free = means * (known + sd**-2.0), 1.0 - 1.0 / max(int(np.count_nonzero(known)), 1)
    for _ in range(_MOST_STEPS):
        variances = 1.0 / (known + sd**-2.0)
        squares = float(np.sum((xty * variances) ** 2))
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
        step[:size] = Precision(pairs, moments, dispersion, precisions[:size]).solve(slope[:size])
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
    precision = Precision(pairs, moments, dispersion, precisions[:size])
    return Strengths(values[:items], values[items:-1], float(values[-1]), sd, precision)


def seat_can_be_told(pairs: Pairings) -> bool:
    """False if other strengths would mimic any bias, as when one item always sits first."""
    items, first, second = pairs[:3]
    if np.isin(first * items + second, second * items + first).any():
        return True
    each_once = pairs._replace(games=np.full(len(first), 4.0), controls=None)
    moments = _moments(each_once, np.zeros(items + 1))
    prior = np.append(1e-12 * (1 + each_once.totals(moments.coins, moments.coins)), 1.0)
    return Precision(each_once, moments, 1.0, prior).of_last() - 1.0 > 0.1


def fit_scale(
    pairs: Pairings, each_seat_won: bool, prior_sd: float | None = None
) -> tuple[Strengths, Strengths | None]:
    """The scale, which allows for the seat if its bias is clear; and the fit that measures that."""
    if not (each_seat_won and seat_can_be_told(pairs)):
        return fit_strengths(pairs, False, prior_sd), None
    fit = fit_strengths(pairs, True, prior_sd)
    is_clear = abs(fit.seat) > _CLEAR_SEAT * fit.seat_error
    return fit if is_clear else fit_strengths(pairs, False, prior_sd, fit), fit


def require_item_count(count: int) -> None:
    if not 1 <= count <= MAX_ITEMS:
        raise InputError(f"there are {count:,} items; there must be from 1 to {MAX_ITEMS:,}")
