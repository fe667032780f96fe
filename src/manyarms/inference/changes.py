"""Scans for a moment after which the results tell another story."""

from statistics import NormalDist

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.inference.sequential import contrasts, pairs
from manyarms.inference.stretches import Cells
from manyarms.inference.tally import renumbered, tally

# The chance of a false alarm at one look. It is small since a study is looked at often.
_RISK = 0.002
_SPLITS = 48
_LOCATION = 4.0


def time_bins(moments: Integers, length: int, even: int) -> tuple[Integers, Integers]:
    """Where each bin starts, and each moment's bin: `even` bins, and finer ones at both ends."""
    ends = length / even / 2.0 ** np.arange(1, 4)
    edges = np.concatenate([np.arange(even) * length / even, ends, length - ends]).astype(np.int64)
    marks = np.zeros(length, np.int64)
    marks[edges.clip(0, length - 1)] = 1
    _, bins = renumbered((np.cumsum(marks) - 1)[moments])
    starts = np.full(bins.max() + 1, length)
    np.minimum.at(starts, bins, moments)
    return starts, bins


def strongest_change(
    groups: Integers,
    moments: Integers,
    length: int,
    sums: Floats,
    weights: Floats,
    variances: Floats,
) -> int:
    """The moment at which some group's level `sums / weights` most surely moved; 0 if none did.

    This is the CUSUM scan, with Bonferroni's correction for every split of every group. Each row
    of `variances` is an estimate of those of `sums`, and the largest total counts.
    """
    if not len(groups):
        return 0
    starts, bins = time_bins(moments, length, _SPLITS)
    present, groups = renumbered(groups)
    keys, shape = groups * len(starts) + bins, (len(present), len(starts))
    terms = [np.bincount(keys, each, shape[0] * shape[1]) for each in (sums, weights, *variances)]
    binned = np.reshape(terms, (-1, *shape))
    before = binned.cumsum(axis=2)[..., :-1]
    after = binned[..., ::-1].cumsum(axis=2)[..., -2::-1]
    is_split = (before[1] > 0) & (after[1] > 0)
    if not is_split.any():
        return 0
    early, late = (side[:, is_split] / side[1, is_split] for side in (before, after))
    spread = early[2:].max(axis=0) / before[1, is_split] + late[2:].max(axis=0) / after[1, is_split]
    scores = np.abs(early[0] - late[0]) / np.sqrt(np.where(spread > 0, spread, np.inf))
    if scores.max() < -NormalDist().inv_cdf(_RISK / 2 / len(scores)):
        return 0
    # The latest moment that fits nearly as well, so that no stale result is kept.
    is_likely = scores**2 >= scores.max() ** 2 - _LOCATION
    return int(starts[1 + np.nonzero(is_split)[1][is_likely].max()])


def change_between_arms(cells: Cells, arms: int) -> int:
    """When the gap between the most played arm and another changed; 0 if none did."""
    played = np.bincount(cells.arms, cells.results.counts)
    met = pairs(cells, int(played.argmax()))
    misses = met.gaps - contrasts(met, arms).gaps[met.rivals]
    variances = met.scatters + met.leverages * misses**2
    sums, length = met.weights * misses, int(played.sum())
    return strongest_change(met.rivals, met.starts, length, sums, met.weights, variances)


def change_in_residuals(
    residuals: Floats, noises: Floats, regions: Integers, moments: Integers
) -> int:
    """When results moved away from a fitted function, in some region or all; 0 if they did not.

    Residuals are taken about their own region's mean, so that a poor fit is not taken for a change.
    """
    own = tally(regions, residuals, regions.max() + 1)
    shares = 1 - 1 / own.counts[regions]
    sums, weights = (residuals - own.means[regions]) / noises, shares / noises
    columns = moments, sums, weights, np.array([weights, sums**2])
    moments, sums, weights, variances = (np.tile(each, 2) for each in columns)
    groups = np.concatenate([0 * regions, 1 + regions])
    return strongest_change(groups, moments, int(moments.max()) + 1, sums, weights, variances)
