"""Any number of results, summed up at a bounded number of points."""

import math
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.jit.native import NativeCall
from manyarms.models.gp.covariance import squared_gap

# Results that come all at once are first cut down to about this many rows.
_CELLS = 600


@compiled
class Aggregates(NamedTuple):
    """Each row pools the results at one point, or at several that lie close together."""

    unordered: Flags  # (D,) the axes on which values are only equal or not
    points: Floats  # (N, D) centres of mass
    counts: Floats  # (N,) 0 in a row that is free
    means: Floats  # (N,)
    scatters: Floats  # (N,) squared deviations among repeats, which are noise alone
    repeats: Floats  # (N,) the degrees of freedom of those
    spreads: Floats  # (N,) mean squared distance of the pooled points, in length scales

    def record(self, row: int, point: Floats, reward: float, weight: float) -> None:
        self.repeats[row] += weight if self.counts[row] else 0.0
        self.counts[row] += weight
        share, surprise = weight / self.counts[row], reward - self.means[row]
        self.means[row] += share * surprise
        self.scatters[row] += weight * surprise * (reward - self.means[row])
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

    def merge(self, heavy: int, light: int, squared_distance: float) -> None:
        share = self.counts[light] / (self.counts[heavy] + self.counts[light])
        gap = self.means[light] - self.means[heavy]
        self.scatters[heavy] += self.scatters[light]
        self.repeats[heavy] += self.repeats[light]
        self.means[heavy] += share * gap
        added = self.spreads[light] - self.spreads[heavy] + (1.0 - share) * squared_distance
        self.spreads[heavy] += share * added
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
                self.merge(one, other, self.squared_distance(one, other, weights))
                margins[one] = min(margins[one], margins[other])
                merged += 1
            elif self.counts[one]:
                # Its partner has gone, so the costs are out of date.
                return merged

    def rows(self, which: Integers) -> "Aggregates":
        return Aggregates(self.unordered, *(column[which] for column in self[1:]))

    def occupied(self) -> "Aggregates":
        return self.rows(np.flatnonzero(self.counts))

    def joined(self, *others: "Aggregates") -> "Aggregates":
        columns = zip(*(part[1:] for part in (self, *others)), strict=True)
        return Aggregates(self.unordered, *map(np.concatenate, columns))

    def gaps(self, noise_variance: float) -> Floats:
        """How far each mean lies below a level that the best one surely reaches."""
        best = (self.means - 2 * np.sqrt(noise_variance / self.counts)).max()
        gaps: Floats = np.maximum(best - self.means, 0.0)
        return gaps

    def thinned(self, limit: int, weights: Floats, noise_variance: float) -> "Aggregates":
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


_merge_cheapest = NativeCall(Aggregates.merge_cheapest)


def single_results(unordered: Flags, points: Floats, values: Floats, counts: Floats) -> Aggregates:
    return Aggregates(unordered, points, counts, values, *np.zeros((3, len(counts))))


def free_rows(unordered: Flags, size: int) -> Aggregates:
    return single_results(unordered, np.zeros((size, len(unordered))), *np.zeros((2, size)))


def point_codes(points: Floats) -> Floats:
    """A number for each point, which is the same only for the same point."""
    codes = np.zeros(len(points))
    for axis, column in enumerate(points.T):
        codes += math.exp(math.sin(axis + 1)) * column
    return codes


def _grouped(rows: Aggregates, groups: Integers, weights: Floats | None) -> Aggregates:
    """One row for each group. Without `weights`, a group's rows are all at one point."""

    def total(values: Floats) -> Floats:
        return np.bincount(groups, values).astype(float)

    counts = total(rows.counts)
    shares, members = rows.counts / counts[groups], np.empty(len(counts), np.int64)
    members[groups] = np.arange(len(groups))
    points, means = rows.points[members], rows.means[members]
    means += total(shares * (rows.means - means[groups]))
    scatters, repeats = total(rows.scatters), total(rows.repeats)
    spreads = total(shares * rows.spreads)
    if weights is None:
        scatters += total(rows.counts * (rows.means - means[groups]) ** 2)
        repeats += np.maximum(total(np.minimum(rows.counts, 1.0)) - 1, 0.0)
    else:
        for axis in np.flatnonzero(~rows.unordered):
            points[:, axis] = centres = total(shares * rows.points[:, axis])
            spreads += weights[axis] * total(shares * (rows.points[:, axis] - centres[groups]) ** 2)
    return Aggregates(rows.unordered, points, counts, means, scatters, repeats, spreads)


def _without_repeats(rows: Aggregates) -> Aggregates:
    codes, groups = np.unique(point_codes(rows.points), return_inverse=True)
    return rows if len(codes) == len(groups) else _grouped(rows, groups, None)


def aggregated(results: Aggregates, weights: Floats) -> Aggregates:
    """Single results, however many, in few enough rows for `thinned`."""
    from scipy.spatial import cKDTree

    rows = _without_repeats(results)
    if (size := len(rows.counts)) <= _CELLS:
        return rows
    # Of the leaves of a k-d tree, which splits on categories first.
    tree = cKDTree(
        rows.points * np.where(rows.unordered, 1e5, 1.0),
        leafsize=math.ceil(3 * size / _CELLS),
        balanced_tree=False,
        compact_nodes=False,
    )
    groups = np.empty(size, np.int64)
    nodes: list[Any] = [tree.tree]
    for number, node in enumerate(nodes):
        if node.lesser is None or node.greater is None:
            groups[node.indices] = number
        else:
            nodes += [node.lesser, node.greater]
    # The best and the most played points stay as they are.
    for merit in rows.means, rows.counts:
        own = np.argpartition(merit, -_CELLS // 6)[-_CELLS // 6 :]
        groups[own] = groups.max() + 1 + np.arange(len(own))
    return _grouped(rows, (np.bincount(groups) > 0).cumsum()[groups] - 1, weights)
