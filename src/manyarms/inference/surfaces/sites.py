"""Many results gathered into few sites, so that a Gaussian process can be fitted to any number."""

import heapq
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers


class Distinct(NamedTuple):
    points: Floats
    places: Integers  # of each result, among `points`


def distinct(points: Floats) -> Distinct:
    """As `np.unique` by rows, but by sorting one projection, which is many times quicker."""
    keys = (points * np.random.default_rng(0).uniform(1, 2, points.shape[1])).sum(axis=1)
    _, places = np.unique(keys, return_inverse=True)
    found = np.empty((places.max() + 1, points.shape[1]))
    found[places] = points
    return Distinct(found, places)


class Sites(NamedTuple):
    points: Floats
    places: Integers  # of each point that was gathered, among the sites
    is_single: Flags  # the site is one point


def gathered(points: Floats, counts: Integers, unordered: Flags, limit: int) -> Sites:
    """The leaves of a k-d tree, which is finest where results are many."""
    if len(points) <= limit:
        return Sites(points, np.arange(len(points)), np.ones(len(points), bool))
    leaves: list[tuple[float, int, int, Floats, Integers]] = []

    def add(members: Integers) -> None:
        own, total = points.take(members, axis=0), counts[members].sum()
        weights = counts[members] / total
        gaps = own - own[0]
        shift = weights @ gaps
        variances = weights @ (gaps * gaps) - shift**2
        # Categories have no mean, and two of them are as far apart as can be.
        centre = np.where(unordered, own[weights.argmax()], own[0] + shift)
        variances = np.where(unordered & (variances > 0), 0.25, variances).clip(0)
        worth = float(total * np.sqrt(variances.sum()))
        heapq.heappush(leaves, (-worth, int(members[0]), int(variances.argmax()), centre, members))

    add(np.arange(len(points)))
    while len(leaves) < limit and leaves[0][0] < 0:
        *_, axis, _, members = heapq.heappop(leaves)
        along = points[members, axis]
        is_low = along <= min(along.mean(), np.nextafter(along.max(), -np.inf))
        is_low[along.argmin()] = True
        add(members[is_low])
        add(members[~is_low])
    places = np.empty(len(points), np.int64)
    for place, leaf in enumerate(leaves):
        places[leaf[-1]] = place
    return Sites(np.array([leaf[3] for leaf in leaves]), places, np.bincount(places) == 1)


def unit_columns(features: Floats) -> Floats:
    """The columns that vary, each scaled to run from 0 to 1."""
    spans = np.ptp(features, axis=0)
    if not spans.any():
        return np.zeros((len(features), 1))
    scaled: Floats = (features - features.min(axis=0))[:, spans > 0] / spans[spans > 0]
    return scaled
