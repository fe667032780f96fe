"""What a set of votes can and cannot say about one scale."""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Integers
from manyarms.models.bradley_terry import Pairings, Strengths, information_root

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


def seat_can_be_told(pairs: Pairings) -> bool:
    """False if other strengths would mimic any bias, as when one item always sits first."""
    ones = np.ones(len(pairs.games))
    precisions = np.append(1e-12 * (1 + pairs.totals(ones, ones)), 1.0)
    root = information_root(pairs, ones, precisions)
    # This is the seat's precision once the strengths have explained all that they can.
    return bool(root[-1, -1] ** 2 - precisions[-1] > 0.1)


class Misfit(NamedTuple):
    """The pair whose results are furthest from the scale."""

    item: int
    rival: int
    games: float
    observed: float
    expected: float


def misfit(pairs: Pairings, fit: Strengths) -> Misfit | None:
    """Pearson's test, on the pairs that met often enough for it, and a test of the worst one."""
    from scipy.special import chdtrc

    low, high = np.minimum(pairs.first, pairs.second), np.maximum(pairs.first, pairs.second)
    cells, pair = np.unique(low * pairs.items + high, return_inverse=True)
    forward, chances = pairs.first == low, fit.chances
    games = np.bincount(pair, pairs.games)
    points = np.bincount(pair, np.where(forward, pairs.points, pairs.games - pairs.points))
    expected = np.bincount(pair, pairs.games * np.where(forward, chances, 1 - chances))
    coins = np.bincount(pair, pairs.games * chances * (1 - chances))

    low, high = np.divmod(cells, pairs.items)
    spread = fit.covariance
    fitted_share = coins * (spread[low, low] + spread[high, high] - 2 * spread[low, high])
    testable = coins >= 1.0
    freedom = float((1 - fitted_share / fit.dispersion)[testable].sum())
    if freedom < 0.5:
        return None
    surprise = np.zeros(len(cells))
    surprise[testable] = (points - expected)[testable] ** 2 / (fit.dispersion * coins[testable])
    worst = int(surprise.argmax())
    # One bad pair among thousands would hide in the sum.
    alone = chdtrc(1, surprise[worst]) * testable.sum() if coins[worst] >= 5 else 1.0
    if min(chdtrc(freedom, surprise.sum()), alone) > _FALSE_ALARM / 2:
        return None
    shares = float(points[worst] / games[worst]), float(expected[worst] / games[worst])
    return Misfit(int(low[worst]), int(high[worst]), float(games[worst]), *shares)
