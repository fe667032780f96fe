"""One test for a change, on any model's residuals: the CUSUM scan (Hinkley, 1971).

For each group of residuals and each moment, z is the difference between their weighted means before
and after, over its standard error. The largest z is held to Bonferroni's bound.
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.data.results import Results
from manyarms.data.tally import renumbered, tally
from manyarms.inference.sequential import contrasts, pairs
from manyarms.inference.stretches import Cells
from manyarms.models.level import time_bins

# The chance of a false alarm at one look. It is small since a study is looked at often.
_ALPHA = 0.002
_SPLITS = 48
# The moment of a change is known to within this much of z^2.
_LOCATION = 4.0


class Residuals(NamedTuple):
    """Each has a mean of 0 while nothing changes."""

    groups: Integers
    rows: Integers  # the results before the batch or stretch that it comes from
    sums: Floats  # the residual times its weight
    weights: Floats
    variances: Floats  # (2, N) two estimates of those of `sums`, of which the larger total counts


def centred(
    rows: Integers,
    errors: Floats,
    noise: Floats,
    strata: Integers,
    groups: Integers,
    counts: Floats | None = None,
) -> Residuals:
    """Errors about their own stratum's mean, so that a poor fit is not taken for a change.

    Each stands for one result, or for `counts` of them.
    """
    counts = np.ones(len(errors)) if counts is None else counts
    own = tally(strata, errors, strata.max() + 1, counts)
    scores = (errors - own.means[strata]) / noise
    weights = counts * (1 - 1 / own.counts[strata].clip(1)) / noise
    return Residuals(
        groups, rows, counts * scores, weights, np.array([weights, counts * scores**2])
    )


def paired(cells: Cells, groups: int) -> Residuals:
    """Each group's gap to the largest, stretch by stretch. A level that they share cancels."""
    met = pairs(cells, int(np.bincount(cells.arms, cells.results.counts).argmax()))
    errors = met.gaps - contrasts(met, groups).gaps[met.rivals]
    variances = met.variances + met.leverages * errors**2
    return Residuals(met.rivals, met.starts, met.weights * errors, met.weights, variances)


def find_change(length: int, *groupings: Residuals) -> int:
    """Of so many results, the number after which some group most surely differs; 0 if none does."""
    if not (found := [_scores(length, each) for each in groupings if len(each.groups)]):
        return 0
    scores, rows = map(np.concatenate, zip(*found, strict=True))
    if not len(scores) or scores.max() < -NormalDist().inv_cdf(_ALPHA / 2 / len(scores)):
        return 0
    # The latest row that fits nearly as well, so that no stale result is kept.
    return int(rows[scores**2 >= scores.max() ** 2 - _LOCATION].max())


def is_gradual(length: int, residuals: Residuals) -> bool:
    """Whether a steady trend fits better than any one step, by least squares."""
    if not residuals.weights.any():
        return True
    times = residuals.rows - np.average(residuals.rows, weights=residuals.weights)
    variance = float(residuals.weights @ times**2)
    steps = _scores(length, residuals._replace(variances=residuals.weights[None]))[0]
    return float(residuals.sums @ times) ** 2 >= float(steps.max(initial=0.0)) ** 2 * variance


def _scores(length: int, residuals: Residuals) -> tuple[Floats, Integers]:
    """The z of each split of each group, and the row after that split."""
    starts, bins = time_bins(residuals.rows, length, _SPLITS)
    present, groups = renumbered(residuals.groups)
    keys, shape = groups * len(starts) + bins, (len(present), len(starts))
    terms = residuals.sums, residuals.weights, *residuals.variances
    binned = np.reshape(
        [np.bincount(keys, each, shape[0] * shape[1]) for each in terms], (-1, *shape)
    )
    before = binned.cumsum(axis=2)[..., :-1]
    after = binned[..., ::-1].cumsum(axis=2)[..., -2::-1]
    is_split = (before[1] > 0) & (after[1] > 0)
    early, late = (side[:, is_split] / side[1, is_split] for side in (before, after))
    spread = early[2:].max(axis=0) / before[1, is_split] + late[2:].max(axis=0) / after[1, is_split]
    scores = np.abs(early[0] - late[0]) / np.sqrt(np.where(spread > 0, spread, np.inf))
    return scores, starts[1 + np.nonzero(is_split)[1]]


class _Fit(Protocol):
    def residuals(self) -> list[Residuals]: ...


Fit = TypeVar("Fit", bound=_Fit)


def since_last_change(
    results: Results, start: int, fit: Callable[[Results], Fit]
) -> tuple[Fit, int]:
    """The fit to the rows from `start` that came after every change, and the first of them."""
    while True:
        found = fit(recent := results.since(start))
        has_history = len(recent) and recent.batches[-1]
        if not (has_history and (change := find_change(recent.size, *found.residuals()))):
            return found, start
        start += int(np.searchsorted(recent.positions, change))
