"""Where arms lie for the Gaussian process, and their features for the linear model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, read_only, transposed
from manyarms.core.jit.compilation import compiled
from manyarms.models.one_hot import one_hot_groups

_PIVOTS, _MOST_COORDINATES = 64, 8
# A column of so few values is a chosen set of levels, and they count as evenly spaced.
_FEW_LEVELS = 25
# With more numbers than this in the features, only the linear model is fitted.
MOST_ENTRIES = 2_000_000


@compiled
class Coordinates(NamedTuple):
    points: Floats  # (K, D) in about the unit cube; no columns where the process is not used
    unordered: Flags  # (D,)
    features: Floats  # (K, d + 1) the last is 1; no columns where there is no linear model
    columns: Floats  # (d + 1, K)
    curved: bool  # whether the linear model is never taken on trust


def _coordinates(points: Floats, unordered: Flags, features: Floats, curved: bool) -> Coordinates:
    points, features = (read_only(np.array(each, order="C")) for each in (points, features))
    return Coordinates(points, read_only(unordered), features, transposed(features), curved)


def metric_coordinates(distances: Floats) -> Coordinates:
    """Places that keep the distances roughly, by pivot multidimensional scaling."""
    pivots = np.unique(np.linspace(0, len(distances) - 1, _PIVOTS).astype(int))
    squares = (distances[:, pivots] / (distances.max() or 1.0)) ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    directions, sizes, _ = np.linalg.svd(squares, full_matrices=False)
    kept = min(max(int((sizes > 1e-3 * sizes[0]).sum()), 1), _MOST_COORDINATES)
    places = directions[:, :kept] * np.sqrt(sizes[:kept])
    places /= np.ptp(places, axis=0).max() or 1.0
    return _coordinates(places, np.zeros(kept, bool), np.zeros((len(places), 0)), True)


def _standardized(features: Floats, two_valued: Flags) -> Floats:
    """Centred, with a mean squared norm of 1, and in no more columns than there are arms."""
    # The columns of rare and of common categories are to count alike, and like a number's two sd.
    units = np.where(two_valued, np.ptp(features, axis=0), 2 * features.std(axis=0))
    scaled: Floats = (features - features.mean(axis=0)) / np.where(units > 0, units, np.inf)
    if len(scaled) < scaled.shape[1]:
        scaled = np.linalg.qr(scaled.T).R.T
    return scaled / (math.sqrt((scaled**2).sum() / len(scaled)) or 1.0)


def _number_axis(column: Floats) -> tuple[Floats, bool]:
    """From 0 to 1, and whether it is a factor of a design, whose few levels each come again."""
    levels, ranks = np.unique(column, return_inverse=True)
    if len(levels) > _FEW_LEVELS:
        return (column - levels[0]) / (levels[-1] - levels[0]), False
    return ranks / (len(levels) - 1), 2 * len(levels) <= len(column)


def feature_coordinates(
    features: Floats, unrelated: bool, categories: Sequence[Sequence[int]] | None = None
) -> Coordinates:
    """The one-hot columns of each of the `categories` become one axis. If None, they are found."""
    arms, low, high = len(features), features.min(axis=0), features.max(axis=0)
    marks = features == high
    two_valued = (marks | (features == low)).all(axis=0)
    axes, unordered, designed = [], [], False
    if not unrelated and features.size <= MOST_ENTRIES:
        flags = np.flatnonzero(two_valued & (low < high)).tolist()
        numbers = [[place] for place in np.flatnonzero(~two_valued).tolist()]
        for group in sorted(one_hot_groups(marks, flags, categories) + numbers):
            unordered.append(two_valued[group[0]])
            if unordered[-1]:
                axes.append(marks[:, group] @ np.arange(1.0, len(group) + 1))
            else:
                axis, is_factor = _number_axis(features[:, group[0]])
                axes.append(axis)
                designed |= is_factor
    linear = np.column_stack([_standardized(features, two_valued), np.ones(arms)])
    # People vary a number or two, or lay out a grid, because they expect the best to lie inside.
    curved = designed or 1 <= unordered.count(False) <= 2
    points = np.reshape(axes, (len(axes), arms)).T
    return _coordinates(points, np.array(unordered, bool), linear, curved)
