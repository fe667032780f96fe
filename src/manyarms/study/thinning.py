"""Single results that stand in for totals, since a policy learns one result at a time."""

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.data.results import Results
from manyarms.data.totals import unfolded
from manyarms.study.tables.dates import dated

_MOST_RESULTS, _LEAST_EACH = 200_000, 4
_ROUNDING = 1e-12


def _systematic(groups: Integers, values: Floats, weights: Floats, sizes: Floats) -> Integers:
    """Rows at even steps of weight through each group's sorted values, `sizes` for each group."""
    order = np.lexsort((values, groups))
    scaled = weights * (sizes / np.bincount(groups, weights))[groups]
    return np.repeat(order, np.diff(np.rint(scaled[order].cumsum()), prepend=0).astype(np.int64))


def thinned(results: Results, bounds: tuple[float, float] | None, seed: int) -> Results:
    """A sample of bounded size, oldest first, with each action's mean and about its spread.

    Results of 0 and 1 stay so, and their rate is kept to within half a success.
    """
    results = results.replace(times=dated(results))
    table = unfolded(results, bounds)
    groups = np.unique(table.actions, axis=0, return_inverse=True)[1].ravel()
    values, weights = table.values, table.weights
    held, singles = np.bincount(groups, weights), np.bincount(groups, weights == 1)
    most = np.maximum(singles, max(_MOST_RESULTS // len(held), _LEAST_EACH))
    sizes = np.minimum(np.rint(held), most)
    rows = _systematic(groups, values, weights, sizes)

    # A total's results have no order, and all its successes coming last would look like a change.
    shuffled = np.random.default_rng(seed).uniform(0, len(table), len(rows))
    places = np.where(weights[rows] == 1, rows, shuffled)
    rows = rows[np.lexsort((places, table.times[rows]))]

    means = np.bincount(groups, weights * values) / held
    shifts = means - np.bincount(groups[rows], values[rows]) / sizes
    is_binary = np.bincount(groups, ~np.isin(values, (0, 1))) == 0
    shifts[is_binary | (np.abs(shifts) <= _ROUNDING * np.abs(means))] = 0
    sample, moves = values[rows], shifts[groups[rows]]
    if bounds and moves.any():
        # Each moves in proportion to its room, so that none passes a bound.
        room = np.where(moves > 0, bounds[1] - sample, sample - bounds[0]).clip(0)
        usual = (np.bincount(groups[rows], room) / sizes)[groups[rows]]
        moves = moves * np.divide(room, usual, out=np.ones(len(rows)), where=usual > 0)
    return table.take(rows).replace(values=sample + moves)
