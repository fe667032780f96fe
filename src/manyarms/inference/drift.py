"""What all arms share: a level that may wander with time, and differ with the arms on offer.

A result is its arm's effect, plus its offer's, plus a local level, plus a jump wherever an arm was
added, plus noise. The arms' effects are free. Whether the level jumps is unknown, so the fits with
and without are averaged by their marginal likelihood.
"""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.inference.changes import time_bins
from manyarms.inference.local_level import (
    BINS,
    DriftPrior,
    Regressors,
    averaged_effects,
    lately,
    present,
    walk_covariance,
)
from manyarms.inference.stretches import Timeline
from manyarms.inference.tally import renumbered, tally

_OFFERS, _RARE = 32, 10
# In standard deviations of all results: so vague that only shared arms tie two offers together.
_OFFER_SD = 3.0
_DRIFT = DriftPrior(scale=12.0, trend=0.9)


class Levels(NamedTuple):
    shifts: Floats  # for each result: its level, less that of now over the usual mix of offers
    variances: Floats  # for each arm: of its results' mean shift
    apart: Floats  # the same, less that of the most played of the first arms
    moved: float  # the chance that the level has not been steady
    travel: float  # the level now, less the level at the start


def _commonest(offers: Integers) -> Integers:
    """The offers, renumbered so that all but the commonest share one number."""
    offers = renumbered(offers)[1]
    counts = np.bincount(offers)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return np.minimum(ranks, min(_OFFERS, (counts >= _RARE).sum()))[offers]


def levels(timeline: Timeline, arms: int) -> Levels:
    values, length = timeline.values, len(timeline.values)
    own = tally(timeline.arms, values, arms)
    _, bins = time_bins(timeline.moments, length, BINS)
    epochs = renumbered(timeline.epochs)[1]
    # Very many additions fall into a few groups.
    epochs //= 1 + epochs[-1] // BINS
    periods = renumbered(bins + epochs)[1]
    offers = _commonest(timeline.offers)
    times, kinds = periods[-1] + 2, offers.max() + 1
    size = times + kinds
    # Only an arm that is tried again shows that the level has moved.
    if size == 3 or 2 * own.freedom < length or not own.squares.any():
        return Levels(np.zeros(length), np.zeros(arms), np.zeros(arms), 0.0, 0.0)

    def crossed(rows: Integers, count: int, weights: Floats | None = None) -> Floats:
        """The weights summed for each row, by period and then by offer."""
        parts = [
            np.bincount(rows * width + columns, weights, count * width).reshape(count, width)
            for columns, width in [(periods, times), (offers, kinds)]
        ]
        return np.hstack(parts, dtype=float)

    by_arm = crossed(timeline.arms, arms)
    totals, shares = by_arm.sum(axis=0), by_arm / own.counts[:, None]
    additions = epochs[np.searchsorted(periods, np.arange(times)).clip(0, length - 1)]
    walk, jump, offer = np.zeros((3, size, size))
    walk[:times, :times] = walk_covariance(totals[: times - 1], _DRIFT.trend)
    jump[:times, :times] = np.minimum.outer(additions, additions)
    offer[times:, times:] = np.eye(kinds) * (kinds > 1) * _OFFER_SD**2
    jumps = np.array([0.0, 1.0] if additions[-1] else [0.0])
    variances = own.variances()[0]
    unit = float(own.counts @ variances) / length
    steps = (jumps[:, None, None] * jump + offer) * values.var() / unit

    # A noisy arm says less about the level.
    precisions = unit / np.maximum(variances, unit / 4)
    weights, residuals = precisions[timeline.arms], values - own.means[timeline.arms]
    information = np.vstack([crossed(periods, times, weights), crossed(offers, kinds, weights)])
    information -= by_arm.T @ (precisions[:, None] * shares)
    score = np.concatenate(
        [np.bincount(periods, weights * residuals, times), np.bincount(offers, weights * residuals)]
    )
    found = Regressors(
        information, score.astype(float), float(precisions @ own.squares), own.freedom
    )
    effects = averaged_effects(found, walk, steps, length, _DRIFT.scale)
    fit, now = effects.means, np.concatenate([present(periods), totals[times:] / length])

    # The mix of offers is itself a sample.
    mix = float(now[times:] @ (fit[times:] - now[times:] @ fit[times:]) ** 2) / length
    shifts = fit[periods] + fit[times:][offers] - now @ fit
    noises = weights * (residuals - shifts + (shares @ fit - now @ fit)[timeline.arms]) ** 2
    return Levels(
        shifts,
        effects.variances(shares - now) * lately(noises, effects.moved) + mix,
        effects.variances(shares - shares[np.bincount(timeline.arms[epochs == 0]).argmax()]),
        effects.moved,
        float(fit[times - 1] - fit[0]),
    )
