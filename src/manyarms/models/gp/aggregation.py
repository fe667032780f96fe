"""Any number of results, summed up at a bounded number of sites."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.jit.native import NativeCall
from manyarms.models.gp.kernels import squared_gap

# A cliff is a jump by this factor in how far the sites lie below the best.
_CLIFF = 300.0


@compiled
class Sites(NamedTuple):
    """Each site pools the results at one point, or at several that lie close together."""

    unordered: Flags  # (D,) the axes on which values are only equal or not
    size: Integers  # (1,)
    points: Floats  # (capacity, D) centres of mass
    counts: Floats  # (capacity,)
    means: Floats  # (capacity,)
    scatters: Floats  # (capacity,) squared deviations among repeats, which are noise alone
    repeats: Floats  # (capacity,) the degrees of freedom of those
    blurs: Floats  # (capacity,) mean squared distance of the pooled points, in length scales

    def record(self, site: int, point: Floats, reward: float) -> None:
        """Add a result to a site, or start the next one, `size`."""
        self.size[0] = max(self.size[0], site + 1)
        self.counts[site] += 1.0
        count, surprise = self.counts[site], reward - self.means[site]
        self.means[site] += surprise / count
        self.scatters[site] += surprise * (reward - self.means[site])
        self.repeats[site] = count - 1.0
        for axis in range(len(point)):
            self.points[site, axis] += (point[axis] - self.points[site, axis]) / count

    def gaps(self, noise_variance: float) -> Floats:
        """How far each site's mean lies below a level that the best one surely reaches."""
        best = (self.means - 2 * np.sqrt(noise_variance / self.counts)).max()
        gaps: Floats = np.maximum(best - self.means, 0.0)
        return gaps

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
        if squared_distance == 0.0:
            self.scatters[heavy] += gap * gap * share * self.counts[heavy]
            self.repeats[heavy] += 1.0
        self.means[heavy] += share * gap
        added = self.blurs[light] - self.blurs[heavy] + (1.0 - share) * squared_distance
        self.blurs[heavy] += share * added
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
        """Merge sites at one point, and up to `excess` other pairs. Returns how many pairs.

        Merging is cheap where the sites are close, and both lie far below the best: `margins`.
        `partners` and `costs` are scratch.
        """
        size = self.size[0]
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
            if costs[one] == math.inf or (costs[one] > 0.0 and merged >= excess):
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


_merge_cheapest = NativeCall(Sites.merge_cheapest)


def empty_sites(unordered: Flags, capacity: int) -> Sites:
    columns = (np.zeros(capacity) for _ in range(5))
    return Sites(unordered, np.zeros(1, np.int64), np.zeros((capacity, len(unordered))), *columns)


def occupied(sites: Sites) -> Sites:
    """A copy without the sites that have no results."""
    kept = np.flatnonzero(sites.counts)
    return Sites(sites.unordered, np.array([len(kept)]), *(column[kept] for column in sites[2:]))


def thinned(sites: Sites, limit: int, weights: Floats, noise_variance: float) -> Sites:
    """A copy with at most `limit` sites, all at different points."""
    sites = occupied(sites)
    margins = sites.gaps(noise_variance) ** 2 + noise_variance / sites.counts + 1e-300
    margins, excess = margins / margins.max() + 1e-100, len(margins) - limit
    scratch = np.empty(len(margins), np.int64), np.empty(len(margins))
    while merged := _merge_cheapest(sites, excess, weights, margins, *scratch):
        excess -= merged
    return occupied(sites)


def without_cliff(sites: Sites) -> Sites:
    """A copy in which any sites far below all the rest, such as crashes, are merely the worst.

    Their size would otherwise drown every difference that matters.
    """
    best, order = sites.means.max(), np.argsort(-sites.means)
    noise = sites.scatters[order].cumsum() / np.maximum(sites.repeats[order].cumsum(), 1.0)
    gaps = best - sites.means[order]
    # How far down the results of the sites so far reach. It takes three sites to tell.
    reaches = (gaps + 2 * np.sqrt(noise))[2:-1]
    (edges,) = np.nonzero((gaps[3:] > _CLIFF * reaches) & (reaches > 0))
    if not len(edges):
        return sites
    edge = reaches[edges[-1]]
    kept = best - sites.means <= edge
    return sites._replace(
        means=np.where(kept, sites.means, best - 2 * edge),
        scatters=sites.scatters * kept,
        repeats=sites.repeats * kept,
    )


def refill(sites: Sites, kept: Sites, start: int) -> None:
    """Empty `sites`, and put `kept` there from row `start` on."""
    sites.size[0] = end = start + len(kept.counts)
    for column, values in zip(sites[2:], kept[2:], strict=True):
        column[...] = 0.0
        column[start:end] = values
