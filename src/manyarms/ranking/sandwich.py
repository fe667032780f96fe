"""Cluster-robust covariances that hold with few clusters, and with several kinds at once.

The sandwich adds to the model's covariance the products of residuals that share a cluster, and
kinds of cluster combine by inclusion and exclusion (Cameron, Gelbach and Miller 2011). With few
clusters that is biased low and noisy. A working model, in which each item gets a random shift in
each cluster, gives the bias and Satterthwaite's degrees of freedom. Each item's variance is then
moderated towards that model, as far as the items agree with it (after Smyth 2004).
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.borrowing import borrow
from manyarms.core.jit.compilation import kernel
from manyarms.core.jit.native import machine_code
from manyarms.models.bradley_terry import Pairings, Strengths, information

_ROUNDS = 3
_TINY = 1e-12
# With fewer degrees of freedom than this, a variance that looks plain may well not be.
_ENOUGH_FREEDOM = 12.0

Singles = NDArray[np.float32]


class ClusterSums(NamedTuple):
    """Sums over the clusters of one kind. A vote's products with itself are left out."""

    products: Floats  # (S, S) of the residuals' totals for two coefficients
    pair_products: Floats  # (K, K) upper: the squares of their totals for one pair of items
    powers: Floats  # (S, 4) the first four powers of a cluster's information on a coefficient
    own: Floats  # (S,) the squares of single votes' information
    sign: int  # -1 where two kinds overlap
    is_overlap: bool


class Residuals(NamedTuple):
    """Of votes one by one."""

    first: Integers
    second: Integers
    counts: Floats
    scores: Floats
    chances: Floats
    differences: Floats  # (C, n); the seat's are all 1


@kernel
def _sort_rows(
    sums: ClusterSums, votes: Residuals, codes: Integers, ends: Integers, rows: Singles
) -> None:
    """Fill `rows`, by cluster: both items, the residual, its variance, and the differences.

    The time goes on scattered writes, so a row is of singles, the first holding two item numbers.
    On the way each vote's products with itself are taken off the sums.
    """
    items, terms = len(sums.pair_products), len(sums.own) - len(sums.pair_products)
    values, seats = np.ones(terms), rows.view(np.int16)
    for vote, code in enumerate(codes):
        one, other, count = votes.first[vote], votes.second[vote], votes.counts[vote]
        chance, at = votes.chances[vote], ends[code]
        residual, variance = votes.scores[vote] - chance, chance * (1.0 - chance)
        ends[code] += 1
        seats[at, 0], seats[at, 1] = one, other
        rows[at, 1], rows[at, 2] = count * residual, count * variance
        for trait in range(len(votes.differences)):
            rows[at, 3 + trait] = values[trait] = votes.differences[trait, vote]
        square, own = count * residual * residual, count * variance * variance
        sums.pair_products[min(one, other), max(one, other)] -= square
        sums.own[one] += own
        sums.own[other] += own
        for term in range(terms):
            value = values[term]
            sums.own[items + term] += own * (value * value) * (value * value)
            sums.products[one, items + term] -= square * value
            sums.products[other, items + term] += square * value
            for later in range(term, terms):
                sums.products[items + term, items + later] -= square * value * values[later]
    for low in range(items):
        for high in range(low + 1, items):
            sums.products[low, high] -= sums.pair_products[low, high]
            sums.products[low, low] += sums.pair_products[low, high]
            sums.products[high, high] += sums.pair_products[low, high]


def _add_up(
    given: ClusterSums, votes: Residuals, codes: Integers, starts: Integers, rows: Singles
) -> None:
    sums = borrow(given)
    size, items, ends = len(sums.own), len(sums.pair_products), starts.copy()
    _sort_rows(sums, borrow(votes), codes, ends, rows)
    residuals, known, by_pair = np.zeros(size), np.zeros(size), np.zeros((items, items))
    # The terms are in every cluster, and the items that are follow them.
    touched, seen = np.arange(items, items + size + 1), np.full(items, -1)
    seats = rows.view(np.int16)
    for cluster in range(len(ends)):
        used = size - items
        for at in range(starts[cluster], ends[cluster]):
            one, other = np.int64(seats[at, 0]), np.int64(seats[at, 1])
            residual, variance = np.float64(rows[at, 1]), np.float64(rows[at, 2])
            by_pair[one, other] += residual
            for item, signed in ((one, residual), (other, -residual)):
                touched[used] = item
                used += seen[item] != cluster
                seen[item] = cluster
                residuals[item] += signed
                known[item] += variance
            for term in range(size - items):
                value = np.float64(rows[at, 3 + term]) if 3 + term < rows.shape[1] else 1.0
                residuals[items + term] += residual * value
                known[items + term] += variance * value * value
        for at in range(starts[cluster], ends[cluster]):
            one, other = np.int64(seats[at, 0]), np.int64(seats[at, 1])
            total = by_pair[one, other] - by_pair[other, one]
            sums.pair_products[min(one, other), max(one, other)] += total * total
            by_pair[one, other] = by_pair[other, one] = 0.0
        for turn in range(used):
            place = touched[turn]
            residual, power = residuals[place], 1.0
            row = sums.products[place]
            # Those already done are 0, so a whole row does as well, and is quicker once it is full.
            if 8 * (used - turn) > size:
                for later in range(size):
                    row[later] += residual * residuals[later]
            else:
                for later in range(turn, used):
                    row[touched[later]] += residual * residuals[touched[later]]
            for order in range(4):
                power *= known[place]
                sums.powers[place, order] += power
            residuals[place] = known[place] = 0.0


def cluster_sums(
    kinds: Sequence[Integers], votes: Residuals, items: int, size: int
) -> list[ClusterSums]:
    """For each kind of cluster and each overlap of kinds, on `size` coefficients."""
    import pandas as pd

    found, rows = [], np.empty((len(votes.counts), 3 + len(votes.differences)), np.float32)
    for number in range(1, len(kinds) + 1):
        for codes, *others in combinations(kinds, number):
            for other in others:
                codes = pd.factorize(codes * (other.max() + 1) + other)[0]
            tables = np.zeros((size, size)), np.zeros((items, items)), np.zeros((size, 4))
            sums = ClusterSums(*tables, np.zeros(size), -((-1) ** number), number > 1)
            counts = np.bincount(codes)
            arguments = sums, votes, codes, np.cumsum(counts) - counts, rows
            machine_code(_add_up, *arguments)(*arguments)
            found.append(sums._replace(products=_symmetric(sums.products)))
    return found


def _symmetric(half: Floats) -> Floats:
    """From a matrix that has each sum on either side of its diagonal."""
    whole: Floats = half + half.T - np.diag(half.diagonal())
    return whole


def _meat(pairs: Pairings, fit: Strengths, sums: ClusterSums, shared: Floats) -> Floats:
    """The residuals' products, with what fitting takes from those of independent votes put back."""
    items, size = pairs.items, len(shared)
    lost = _symmetric(information(pairs, fit.moments, size))
    lost[:items, :items] *= np.add.outer(shared[:items], shared[:items]) / 2
    lost[np.diag_indices(items)] -= lost[:items, :items].sum(axis=1)
    lost[:items, items:] *= shared[items:]
    lost[items:, :items] = lost[:items, items:].T
    lost[items:, items:] *= np.sqrt(np.outer(shared[items:], shared[items:]))
    return sums.products[:size, :size] / fit.dispersion**2 + lost / fit.dispersion


def _excess(pairs: Pairings, fit: Strengths, sums: ClusterSums) -> tuple[Floats, Floats]:
    """What one kind of cluster adds to the covariance, and each variance's degrees of freedom."""
    items, size, bread = pairs.items, fit.size, fit.covariance
    known = np.maximum(sums.powers[:size, 0], _TINY)
    squares, cubes, fourths = (sums.powers[:size, k] / known ** (k + 1) for k in (1, 2, 3))
    squares = np.where(known > _TINY, squares, 1.0)
    # The chance that two different votes on an item share a cluster. A shift of variance v in
    # each cluster adds v * shared to the item's, of which the residuals show v * shown.
    shared = np.clip(squares - sums.own[:size] / known**2, 0.0, 1.0) * (known > _TINY)
    shown = shared * np.maximum(1.0 - 2.0 * cubes / squares + squares, 0.0)
    sandwich = bread @ _meat(pairs, fit, sums, shared) @ bread
    reach = np.eye(size) - bread * fit.precision.prior  # how a shift moves the estimates
    reach[:items, :items] -= 1.0 / items

    plain, seen = bread.diagonal(), sandwich.diagonal()
    load = np.append(reach[:items, :items] ** 2 @ shown[:items], shown[items:] + _TINY)
    shifts = np.append(np.zeros(items), seen[items:] / load[items:] * (shown[items:] > _TINY))
    for _ in range(_ROUNDS):
        ratio = np.maximum(shifts, 0.0) * known / fit.dispersion
        noise = squares + 2 * ratio * cubes + ratio**2 * fourths
        freedom = np.maximum((1 + ratio * squares) ** 2 / noise - 1.0, 0.0)
        weights = (freedom * load / (plain + np.maximum(shifts, 0.0) * load) ** 2)[:items]
        shifts[:items] = weights @ seen[:items] / max(weights @ load[:items], _TINY)
    # Clusters can seem to agree better than chance, but hardly to take a variance away.
    least = -0.5 * plain / np.maximum(load / np.maximum(1.0 - shared, _TINY), _TINY)
    shifts = np.maximum(shifts, np.append(np.full(items, least[:items].max()), least[items:]))

    working = plain * (1.0 - shared) + shifts * load + _TINY
    departures = sandwich - (reach * (shifts * shown)) @ reach.T
    trust, freedom = _moderated(departures.diagonal() / working, freedom, bread + sandwich, items)
    scale = np.sqrt(trust / np.maximum(1.0 - shared, _TINY))
    return (reach * (shifts * shared)) @ reach.T + departures * np.outer(scale, scale), freedom


def _moderated(
    departures: Floats, freedom: Floats, covariance: Floats, items: int
) -> tuple[Floats, Floats]:
    """How far each variance's own departure from the working model counts, and its freedom then."""
    own = freedom[:items]
    if (total := own.sum()) < _TINY:
        return np.zeros(len(freedom)), np.ones(len(freedom))
    # The variance among items of the true ratios to the working model, by the method of moments.
    counted = float(np.minimum(own, 1.0).sum())
    spread = max(own @ departures[:items] ** 2 - 2 * counted, 0.0) / (total + 2 * counted)
    trust = spread * own / (spread * own + 2 * (1 + spread))
    # Items whose errors go together say less about the working model than as many apart.
    deviations = np.sqrt(np.maximum(covariance.diagonal()[:items], _TINY))
    correlations = np.clip(covariance[:items, :items] / np.outer(deviations, deviations), -1, 1)
    np.fill_diagonal(correlations, 0.0)
    alike = own @ correlations**2 @ own / total**2 - (counted - 1) / total
    # The scores add up to 0, so at the least one item says nothing new.
    pooled = total / (1.0 + max(counted * alike, 1.0 / max(counted - 1.0, 1.0)))
    doubt = spread / (spread * own + 2 * (1 + spread)) + (1 - trust) ** 2 / pooled
    moderated = np.append(np.maximum(1 / doubt, own), freedom[items:])
    return np.append(trust, np.zeros(len(freedom) - items)), np.maximum(moderated, 1.0)


def robust_covariance(
    pairs: Pairings, fit: Strengths, clusters: Sequence[ClusterSums]
) -> tuple[Floats, Floats]:
    """The covariance of the coefficients, and the degrees of freedom of each one's variance."""
    covariance, plain = fit.covariance, fit.covariance.diagonal()
    noise, fewest = np.zeros(len(plain)), np.full(len(plain), np.inf)
    for sums in clusters:
        excess, freedom = _excess(pairs, fit, sums)
        covariance = covariance + sums.sign * excess
        if not sums.is_overlap:
            # The plain part of a variance is known, so only the excess costs degrees of freedom.
            variances = plain + excess.diagonal()
            known = plain / np.maximum(variances, plain + _TINY**2)
            noise += variances**2 * (1 / freedom - known / np.maximum(freedom, _ENOUGH_FREEDOM))
            fewest = np.minimum(fewest, freedom)
    if not clusters:
        return covariance, fewest
    return covariance, np.maximum(covariance.diagonal() ** 2 / (noise + _TINY**2), fewest)
