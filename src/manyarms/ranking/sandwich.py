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

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.native import machine_code
from manyarms.models.bradley_terry import Pairings, Strengths, information

_ROUNDS = 3
_TINY = 1e-12


class ClusterSums(NamedTuple):
    """Sums over the clusters of one kind. A vote's products with itself are left out."""

    products: Floats  # (S, S) upper: of the residuals' totals for two coefficients
    pair_products: Floats  # (K, K) upper: the squares of their totals for one pair of items
    powers: Floats  # (S, 4) the first four powers of a cluster's information on a coefficient
    own: Floats  # (S,) the squares of single votes' information
    sign: int  # -1 where two kinds overlap
    is_overlap: bool


def _add_up(
    sums: ClusterSums, first: Integers, second: Integers, codes: Integers, rows: Floats
) -> None:
    """A row holds a vote's count, residual and variance, and then its differences."""
    size, items = len(sums.own), len(sums.pair_products)
    ends = np.zeros(codes.max() + 2, np.int64)
    for code in codes:
        ends[code + 1] += 1
    ends = np.cumsum(ends)
    order = np.empty(len(codes), np.int32)
    for vote, code in enumerate(codes):
        order[ends[code]] = vote
        ends[code] += 1

    residuals, known, by_pair = np.zeros(size), np.zeros(size), np.zeros(items * items)
    touched, seen = np.empty(size, np.int64), np.full(size, -1)
    cells, start = np.empty(len(codes), np.int64), 0
    for cluster in range(len(ends) - 1):
        used = 0
        for at in range(start, ends[cluster]):
            vote = order[at]
            one, other = first[vote], second[vote]
            count, residual, variance = rows[vote, 0], rows[vote, 1], rows[vote, 2]
            total, square = count * residual, count * residual * residual
            low, high = min(one, other), max(one, other)
            cells[at - start] = low * items + high
            by_pair[low * items + high] += total if one < other else -total
            sums.pair_products[low, high] -= square
            sums.products[low, high] += square
            for part in range(-2, size - items):
                place = one if part == -2 else other if part == -1 else items + part
                value = 1.0 if part == -2 else -1.0 if part == -1 else rows[vote, 3 + part]
                if seen[place] != cluster:
                    seen[place], touched[used], used = cluster, place, used + 1
                residuals[place] += total * value
                known[place] += count * variance * value * value
                sums.own[place] += count * (variance * value * value) ** 2
                sums.products[place, place] -= square * value * value
                for term in range(max(part + 1, 0), size - items):
                    sums.products[place, items + term] -= square * value * rows[vote, 3 + term]
        for cell in cells[: ends[cluster] - start]:
            sums.pair_products[cell // items, cell % items] += by_pair[cell] ** 2
            by_pair[cell] = 0.0
        for turn in range(used):
            place = touched[turn]
            for later in touched[turn:used]:
                low, high = min(place, later), max(place, later)
                sums.products[low, high] += residuals[place] * residuals[later]
            for power in range(4):
                sums.powers[place, power] += known[place] ** (power + 1)
            residuals[place] = known[place] = 0.0
        start = ends[cluster]


def cluster_sums(
    kinds: Sequence[Integers], first: Integers, second: Integers, rows: Floats, items: int
) -> list[ClusterSums]:
    """For each kind of cluster and each overlap of kinds. `rows` are as for `_add_up`."""
    import pandas as pd

    found, size = [], items + rows.shape[1] - 3
    for number in range(1, len(kinds) + 1):
        for codes, *others in combinations(kinds, number):
            for other in others:
                codes = pd.factorize(codes * (other.max() + 1) + other)[0]
            tables = np.zeros((size, size)), np.zeros((items, items)), np.zeros((size, 4))
            found.append(ClusterSums(*tables, np.zeros(size), -((-1) ** number), number > 1))
            arguments = found[-1], first, second, codes, rows
            machine_code(_add_up, *arguments)(*arguments)
    return found


def _symmetric(upper: Floats) -> Floats:
    whole: Floats = upper + np.triu(upper, 1).T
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
    return _symmetric(sums.products[:size, :size]) / fit.dispersion**2 + lost / fit.dispersion


def _excess(pairs: Pairings, fit: Strengths, sums: ClusterSums) -> tuple[Floats, Floats]:
    """What one kind of cluster adds to the covariance, and each variance's degrees of freedom."""
    items, size, bread = pairs.items, len(fit.root), fit.covariance
    known = np.maximum(sums.powers[:size, 0], _TINY)
    squares, cubes, fourths = (sums.powers[:size, k] / known ** (k + 1) for k in (1, 2, 3))
    squares = np.where(known > _TINY, squares, 1.0)
    # The chance that two different votes on an item share a cluster. A shift of variance v in
    # each cluster adds v * shared to the item's, of which the residuals show v * shown.
    shared = np.clip(squares - sums.own[:size] / known**2, 0.0, 1.0) * (known > _TINY)
    shown = shared * np.maximum(1.0 - 2.0 * cubes / squares + squares, 0.0)
    sandwich = bread @ _meat(pairs, fit, sums, shared) @ bread
    reach = np.eye(size) - bread * fit.precisions  # how a shift moves the estimates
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
    pooled = total / (1.0 + counted * max(alike, 0.0))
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
            noise += (plain + excess.diagonal()) ** 2 / freedom
            fewest = np.minimum(fewest, freedom)
    if not clusters:
        return covariance, fewest
    return covariance, np.maximum(covariance.diagonal() ** 2 / (noise + _TINY**2), fewest)
