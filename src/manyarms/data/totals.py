"""Rows that sum up many results, in the form that every model takes: values with weights.

A total is unfolded into the two values, and their frequencies, that have its count, its mean and
its sum of squares. For successes among trials those are the very results, 0 and 1.
"""

import numpy as np

from manyarms.core.arrays import Flags, Floats
from manyarms.data.results import Results

# A mean whose standard error is given counts in proportion to its precision. Among their like, the
# usual one stands for enough results to be normal; beside single results, for a few replicates.
_AMONG_MEANS, _BESIDE_SINGLES = 1000, 4
_MOST_COUNTED = 1e9
_ROUNDING = 1e-9


def _counted(results: Results) -> tuple[Floats, Floats]:
    """Each row's count and sum of squares. In place of `sems` are some that give that error."""
    counts, squares, sems = results.counts, results.squares, results.sems
    if not (is_given := ~np.isnan(sems) & ~results.failed).any():
        return counts, squares
    usual = _AMONG_MEANS if (is_given | results.failed).all() else _BESIDE_SINGLES
    variances = np.where(is_given, sems, 0.0) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        precisions = np.nan_to_num(np.median(variances[is_given]) / variances, nan=1.0, posinf=1.0)
    sizes = np.rint(usual * precisions).clip(2, _MOST_COUNTED)
    return np.where(is_given, sizes, counts), np.where(
        is_given, variances * sizes * (sizes - 1), squares
    )


def _two_values(
    means: Floats, variances: Floats, bounds: tuple[float, float] | None
) -> tuple[Floats, Floats]:
    """A deviation on either side of the mean, unless one would then pass a bound."""
    is_binary: Flags = np.isclose(variances, means * (1 - means), rtol=_ROUNDING, atol=0)
    low, high = bounds or (-np.inf, np.inf)
    room_below, room_above, down = means - low, high - means, np.sqrt(variances)
    fits = (room_below > 0) & (room_below * room_above >= variances * (1 - _ROUNDING))
    down[fits] = down[fits].clip(variances[fits] / room_above[fits], room_below[fits])
    lows, highs = means - down, means + variances / down
    lows[fits], highs[fits] = lows[fits].clip(low), highs[fits].clip(None, high)
    return np.where(is_binary, 0.0, lows), np.where(is_binary, 1.0, highs)


def unfolded(results: Results, bounds: tuple[float, float] | None = None) -> Results:
    """The table in its order, with `weights` in place of `squares` and `sems`."""
    counts, squares = _counted(results)
    if not len(rows := np.flatnonzero((squares > 0) & ~results.failed)):
        return results if (counts == 1).all() else results.replace(weights=counts)
    means = results.values[rows]
    lows, highs = _two_values(means, squares[rows] / counts[rows], bounds)
    order = np.sort(np.append(np.arange(len(results)), rows))
    firsts = rows + np.arange(len(rows))
    values, weights = results.values[order], counts[order]
    values[firsts], values[firsts + 1] = lows, highs
    weights[firsts + 1] *= (means - lows) / (highs - lows)
    weights[firsts] -= weights[firsts + 1]
    return results.take(order).replace(
        values=values,
        means=results.values[order],
        weights=weights,
        counts=weights * (results.counts / counts)[order],
        squares=np.zeros(len(order)),
        sems=np.full(len(order), np.nan),
    )
