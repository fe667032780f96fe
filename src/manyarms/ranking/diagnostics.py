"""What a set of votes can and cannot say about one scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Integers
from manyarms.models.bradley_terry import Pairings, Strengths
from manyarms.ranking.sandwich import ClusterSums

_FALSE_ALARM = 0.01


def components(pairs: Pairings, strong: bool) -> Integers:
    """Each item's group, the largest being 0.

    Games link a group. In a strong one, a chain of points taken leads from each item to each.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    scored = np.concatenate([pairs.points > 0, pairs.points < pairs.games])
    takers = np.concatenate([pairs.first, pairs.second])[scored]
    givers = np.concatenate([pairs.second, pairs.first])[scored]
    graph = coo_array((np.ones(len(takers)), (takers, givers)), (pairs.items, pairs.items))
    _, labels = connected_components(graph, connection="strong" if strong else "weak")
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    groups: Integers = np.argsort(by_size)[labels]
    return groups


class Misfit(NamedTuple):
    """The pair whose results are furthest from the scale."""

    item: int
    rival: int
    games: float
    observed: float
    expected: float


def misfit(pairs: Pairings, fit: Strengths, clusters: Sequence[ClusterSums]) -> Misfit | None:
    """Pearson's test, on the pairs that met often enough for it, and a test of the worst one.

    A pair's variance grows by the products of its residuals within clusters. These are not centred,
    so a pair's misfit must show in many clusters, and not just in many votes.
    """
    from scipy.special import chdtrc

    low, high = np.minimum(pairs.first, pairs.second), np.maximum(pairs.first, pairs.second)
    cells, pair = np.unique(low * pairs.items + high, return_inverse=True)
    forward, points_due = pairs.first == low, fit.moments.expected
    games = np.bincount(pair, pairs.games)
    points = np.bincount(pair, np.where(forward, pairs.points, pairs.games - pairs.points))
    expected = np.bincount(pair, np.where(forward, points_due, pairs.games - points_due))
    coins = np.bincount(pair, fit.moments.coins)

    low, high = np.divmod(cells, pairs.items)
    spread = fit.covariance
    fitted_share = coins * (spread[low, low] + spread[high, high] - 2 * spread[low, high])
    testable = coins >= 1.0
    freedom = float((1 - fitted_share / fit.dispersion)[testable].sum())
    if freedom < 0.5:
        return None
    surprise = np.zeros(len(cells))
    shared = sum(sums.sign * sums.pair_products[low, high] for sums in clusters)
    variances = fit.dispersion * coins + np.maximum(shared, 0.0)
    surprise[testable] = (points - expected)[testable] ** 2 / variances[testable]
    worst = int(surprise.argmax())
    # One bad pair among thousands would hide in the sum.
    alone = chdtrc(1, surprise[worst]) * testable.sum() if coins[worst] >= 5 else 1.0
    if min(chdtrc(freedom, surprise.sum()), alone) > _FALSE_ALARM / 2:
        return None
    shares = float(points[worst] / games[worst]), float(expected[worst] / games[worst])
    return Misfit(int(low[worst]), int(high[worst]), float(games[worst]), *shares)
