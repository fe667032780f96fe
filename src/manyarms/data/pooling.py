"""Any number of results, pooled at few enough points for a Gaussian process.

Results that come all at once are pooled in the leaves of a k-d tree. In a stream, the pools that
matter least are then merged pair by pair.
"""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.jit.native import NativeCall
from manyarms.data.tally import renumbered

# Results that come all at once are first cut down to about this many rows.
_LEAVES, _KEPT_APART = 400, 100
# The tree is grown on a sample of at most so many points.
_SAMPLED = 4096


@kernel
def squared_gap(one: float, other: float, unordered: bool) -> float:
    if unordered:
        return 0.0 if one == other else 1.0
    return (one - other) * (one - other)


@compiled
class Pooled(NamedTuple):
    """Each row pools the results at one point, or at several that lie close together."""

    unordered: Flags  # (D,) the axes on which values are only equal or not
    points: Floats  # (N, D) centres of mass
    counts: Floats  # (N,) 0 in a row that is free
    means: Floats  # (N,)
    rss: Floats  # (N,) the residual sum of squares among repeats, which is noise alone
    dof: Floats  # (N,) its degrees of freedom

    def record(self, row: int, point: Floats, reward: float, weight: float, repeats: bool) -> None:
        """Welford's update. A result tells of the noise only if it `repeats` the row's point."""
        repeats = repeats and self.counts[row] > 0.0
        self.counts[row] += weight
        share, surprise = weight / self.counts[row], reward - self.means[row]
        self.means[row] += share * surprise
        if repeats:
            self.dof[row] += weight
            self.rss[row] += weight * surprise * (reward - self.means[row])
        for axis in range(len(point)):
            self.points[row, axis] += share * (point[axis] - self.points[row, axis])

    def squared_distance(self, one: int, other: int, weights: Floats) -> float:
        total = 0.0
        for axis in range(len(weights)):
            gap = squared_gap(
                self.points[one, axis], self.points[other, axis], self.unordered[axis]
            )
            total += weights[axis] * gap
        return total

    def merge(self, heavy: int, light: int) -> None:
        share = self.counts[light] / (self.counts[heavy] + self.counts[light])
        gap = self.means[light] - self.means[heavy]
        self.rss[heavy] += self.rss[light]
        self.dof[heavy] += self.dof[light]
        self.means[heavy] += share * gap
        for axis in range(len(self.unordered)):
            if not self.unordered[axis]:
                self.points[heavy, axis] += share * (
                    self.points[light, axis] - self.points[heavy, axis]
                )
        self.counts[heavy] += self.counts[light]
        self.counts[light] = 0.0

    def merge_cheapest(
        self, excess: int, weights: Floats, margins: Floats, partners: Integers, costs: Floats
    ) -> int:
        """Merge up to `excess` pairs of rows, and return how many.

        Merging is cheap where the points are close, and both lie far below the best: `margins`.
        `partners` and `costs` are scratch.
        """
        size = len(costs)
        for one in range(size):
            costs[one] = math.inf
            for other in range(one if self.counts[one] else 0):
                if self.counts[other]:
                    squared = self.squared_distance(one, other, weights)
                    cost = squared / min(margins[one], margins[other])
                    if cost < costs[one]:
                        partners[one], costs[one] = other, cost
        merged = 0
        while True:
            one = 0
            for other in range(size):
                one = other if costs[other] < costs[one] else one
            if costs[one] == math.inf or merged >= excess:
                return merged
            costs[one], other = math.inf, partners[one]
            if self.counts[one] and self.counts[other]:
                if self.counts[other] > self.counts[one]:
                    one, other = other, one
                self.merge(one, other)
                margins[one] = min(margins[one], margins[other])
                merged += 1
            elif self.counts[one]:
                # Its partner has gone, so the costs are out of date.
                return merged

    def rows(self, which: Integers) -> "Pooled":
        return Pooled(self.unordered, *(column[which] for column in self[1:]))

    def occupied(self) -> "Pooled":
        return self.rows(np.flatnonzero(self.counts))

    def joined(self, *others: "Pooled") -> "Pooled":
        columns = zip(*(part[1:] for part in (self, *others)), strict=True)
        return Pooled(self.unordered, *map(np.concatenate, columns))

    def gaps(self, noise_variance: float) -> Floats:
        """How far each mean lies below a level that the best one surely reaches."""
        best = (self.means - 2 * np.sqrt(noise_variance / self.counts)).max()
        gaps: Floats = np.maximum(best - self.means, 0.0)
        return gaps

    def gathered(self, limit: int, weights: Floats) -> "Pooled":
        """A copy with at most `limit` rows. `weights` are each axis's 1 / length scale^2."""
        rows = _without_repeats(self.occupied())
        if len(rows.counts) <= limit:
            return rows
        scaled = rows.points * np.where(self.unordered, 1.0, np.sqrt(weights))
        return _grouped(rows, leaves_of(scaled, rows.counts, self.unordered, limit))

    def thinned(self, limit: int, weights: Floats, noise_variance: float) -> "Pooled":
        """A copy with at most `limit` rows, all occupied and at different points."""
        kept = _without_repeats(self.occupied())
        if (size := len(kept.counts)) <= limit:
            return kept
        margins = kept.gaps(noise_variance) ** 2 + noise_variance / kept.counts + 1e-300
        margins, excess = margins / margins.max() + 1e-100, size - limit
        scratch = np.empty(size, np.int64), np.empty(size)
        while excess and (merged := _merge_cheapest(kept, excess, weights, margins, *scratch)):
            excess -= merged
        return kept.occupied()


_merge_cheapest = NativeCall(Pooled.merge_cheapest)


def single_results(unordered: Flags, points: Floats, values: Floats, counts: Floats) -> Pooled:
    return Pooled(unordered, points, counts, values, *np.zeros((2, len(counts))))


def free_rows(unordered: Flags, size: int) -> Pooled:
    return single_results(unordered, np.zeros((size, len(unordered))), *np.zeros((2, size)))


def point_codes(points: Floats) -> Floats:
    """A number for each point, which is the same only for the same point."""
    codes = np.zeros(len(points))
    for axis, column in enumerate(points.T):
        codes += math.exp(math.sin(axis + 1)) * column
    return codes


def is_among(points: Floats, codes: Floats) -> Flags:
    """Which points have one of these sorted codes."""
    if not len(codes):
        return np.zeros(len(points), bool)
    own = point_codes(points)
    found: Flags = codes[np.searchsorted(codes[:-1], own)] == own
    return found


class Distinct(NamedTuple):
    points: Floats
    places: Integers  # of each point given, among `points`


def distinct(points: Floats) -> Distinct:
    """As `np.unique` by rows, but by sorting their codes, which is many times quicker."""
    codes, places = np.unique(point_codes(points), return_inverse=True)
    found = np.empty((len(codes), points.shape[1]))
    found[places] = points
    return Distinct(found, places)


def _moments(
    points: Floats, counts: Floats | Integers, places: Integers, size: int
) -> tuple[Floats, Floats, Floats]:
    """Each group's total count, and its mean and variance along each axis."""
    axes, totals = points.shape[1], np.bincount(places, counts, size).astype(float)
    # About one of its own points, a group has exactly no variance on an axis where all agree.
    origins = np.zeros((size, axes))
    origins[places] = points
    gaps, cells = points - origins[places], (axes * places[:, None] + np.arange(axes)).ravel()
    moves = (counts / totals[places])[:, None] * gaps
    shifts = np.bincount(cells, moves.ravel(), size * axes).reshape(size, axes)
    squares = np.bincount(cells, (moves * gaps).ravel(), size * axes).reshape(size, axes)
    return totals, origins + shifts, (squares - shifts**2).clip(0)


def leaves_of(points: Floats, counts: Floats | Integers, unordered: Flags, limit: int) -> Integers:
    """Each point's leaf in a k-d tree, which is finest where results are many and far apart."""
    sample, weights = np.arange(len(points)), counts
    if len(points) > _SAMPLED:
        marks = (np.arange(_SAMPLED) + 0.5) * counts.sum() / _SAMPLED
        sample, weights = np.unique(np.searchsorted(counts.cumsum(), marks), return_counts=True)
    places, size, some = np.zeros(len(points), np.int64), 1, points[sample]
    cells, firsts = points.ravel(), np.arange(len(points)) * points.shape[1]
    while size < limit:
        totals, means, variances = _moments(some, weights, places[sample], size)
        # Two categories are as far apart as can be.
        variances[unordered & (variances > 0)] = 0.25
        worth = totals * np.sqrt(variances.sum(axis=1))
        if not worth.any():
            break
        split = np.argsort(-worth)[: min(limit - size, (2 * worth >= worth.max()).sum())]
        axes, cuts, children = variances.argmax(axis=1), np.full(size, np.inf), np.arange(size)
        cuts[split], children[split] = means[split, axes[split]], size + np.arange(len(split))
        places = np.where(cells[firsts + axes[places]] > cuts[places], children[places], places)
        size += len(split)
    return renumbered(places)[1]


def _centres(
    points: Floats, counts: Floats | Integers, unordered: Flags, places: Integers
) -> Floats:
    """Each group's centre of mass. Categories have no mean, so they are its heaviest point's."""
    centres = _moments(points, counts, places, places.max() + 1)[1]
    if unordered.any():
        heaviest, order = np.empty(len(centres), np.int64), np.argsort(counts, kind="stable")
        heaviest[places[order]] = order
        centres[:, unordered] = points[heaviest][:, unordered]
    return centres


class Sites(NamedTuple):
    points: Floats
    places: Integers  # of each point that was gathered, among the sites
    is_single: Flags  # the site is one point


def sites_of(points: Floats, counts: Floats | Integers, unordered: Flags, limit: int) -> Sites:
    """At most `limit`, for a model that sums up the results at each site in its own way."""
    if len(points) <= limit:
        return Sites(points, np.arange(len(points)), np.ones(len(points), bool))
    places = leaves_of(points, counts, unordered, limit)
    return Sites(_centres(points, counts, unordered, places), places, np.bincount(places) == 1)


def _grouped(rows: Pooled, groups: Integers, are_repeats: bool = False) -> Pooled:
    """One row for each group. With `are_repeats`, a group's rows are all at one point."""

    def total(values: Floats) -> Floats:
        return np.bincount(groups, values).astype(float)

    counts = total(rows.counts)
    shares, members = rows.counts / counts[groups], np.empty(len(counts), np.int64)
    members[groups] = np.arange(len(groups))
    points, means = rows.points[members], rows.means[members]
    means += total(shares * (rows.means - means[groups]))
    rss, dof = total(rows.rss), total(rows.dof)
    if are_repeats:
        rss += total(rows.counts * (rows.means - means[groups]) ** 2)
        dof += np.maximum(total(np.minimum(rows.counts, 1.0)) - 1, 0.0)
    else:
        points = _centres(rows.points, rows.counts, rows.unordered, groups)
    return Pooled(rows.unordered, points, counts, means, rss, dof)


def _without_repeats(rows: Pooled) -> Pooled:
    codes, groups = np.unique(point_codes(rows.points), return_inverse=True)
    return rows if len(codes) == len(groups) else _grouped(rows, groups, are_repeats=True)


def pooled_near_the_best(results: Pooled) -> Pooled:
    """Single results, however many, in few enough rows for `thinned`."""
    rows = _without_repeats(results)
    if len(rows.counts) <= _LEAVES + 2 * _KEPT_APART:
        return rows
    groups = leaves_of(rows.points, rows.counts, rows.unordered, _LEAVES)
    # The best and the most played points stay as they are.
    for merit in rows.means, rows.counts:
        own = np.argpartition(merit, -_KEPT_APART)[-_KEPT_APART:]
        groups[own] = groups.max() + 1 + np.arange(len(own))
    return _grouped(rows, renumbered(groups)[1])
