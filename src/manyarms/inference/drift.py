"""What all arms share: a level that may wander with time, and differ with the arms on offer.

A result is its arm's effect, plus its offer's, plus a local level (a random walk with a trend),
plus a jump wherever an arm was added, plus noise. The arms' effects are free. How fast the level
wanders and whether it jumps are unknown, so the fits are averaged by their marginal likelihood.
"""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.inference.changes import time_bins
from manyarms.inference.stretches import Timeline
from manyarms.inference.tally import renumbered, tally

_BINS, _OFFERS, _RARE = 24, 32, 10
# In standard deviations of all results: so vague that only shared arms tie two offers together.
_OFFER_SD = 3.0
# How far the level wanders in the whole study, in standard deviations of a result, and the prior:
# half of all studies are steady, and beyond half a deviation larger drifts grow rarer.
_WANDER = np.array([0.0, *np.geomspace(0.03, 20.0, 11)])
_SLAB = 1 / (1 + (_WANDER[1:] / 0.5) ** 3)
_PRIOR = np.array([0.5, *(0.5 * _SLAB / _SLAB.sum())])
# A steady trend has this many times the variance of the walk, or estimates lag behind a climb.
_TREND = 9.0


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
    _, bins = time_bins(timeline.moments, length, _BINS)
    epochs = renumbered(timeline.epochs)[1]
    # Very many additions fall into a few groups.
    epochs //= 1 + epochs[-1] // _BINS
    periods = renumbered(bins + epochs)[1]
    offers = _commonest(timeline.offers)
    times, kinds = periods[-1] + 1, offers.max() + 1
    size = times + kinds
    # Only an arm that is tried again shows that the level has moved.
    if size == 2 or 2 * own.freedom < length or not own.squares.any():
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
    middles = (np.cumsum(totals[:times]) - totals[:times] / 2) / length
    additions = epochs[np.searchsorted(periods, np.arange(times))]
    walk, jump, offer = np.zeros((3, size, size))
    walk[:times, :times] = np.minimum.outer(middles, middles) + _TREND * np.outer(middles, middles)
    jump[:times, :times] = np.minimum.outer(additions, additions)
    offer[times:, times:] = np.eye(kinds) * (kinds > 1) * _OFFER_SD**2
    jumps = np.array([0.0, 1.0] if additions[-1] else [0.0])
    variances = own.variances()[0]
    unit = float(own.counts @ variances) / length
    steps = (jumps[:, None, None] * jump + offer) * values.var() / unit
    covariances = (_WANDER[:, None, None, None] ** 2 * walk + steps).reshape(-1, size, size)

    # A noisy arm says less about the level.
    precisions = unit / np.maximum(variances, unit / 4)
    weights, residuals = precisions[timeline.arms], values - own.means[timeline.arms]
    information = np.vstack([crossed(periods, times, weights), crossed(offers, kinds, weights)])
    information -= by_arm.T @ (precisions[:, None] * shares)
    score = np.concatenate([np.bincount(each, weights * residuals) for each in (periods, offers)])
    systems = np.eye(size) + covariances @ information
    spreads = np.linalg.solve(systems, covariances)
    fits = spreads @ score
    squares = float(precisions @ own.squares)
    left = np.maximum(squares - fits @ score, 1e-12 * squares)
    evidence = -(np.linalg.slogdet(systems)[1] + own.freedom * np.log(left)) / 2
    chances = np.repeat(_PRIOR, len(jumps)) * np.exp(evidence - evidence.max())
    chances /= chances.sum()
    fit = chances @ fits
    covariance = np.tensordot(chances * left / own.freedom, spreads, 1)
    covariance += (fits - fit).T @ (chances[:, None] * (fits - fit))

    now = totals / length
    now[:times] = np.arange(times) == times - 1

    def variances_about(reference: Floats) -> Floats:
        gaps = shares - reference
        found: Floats = ((gaps @ covariance) * gaps).sum(axis=1).clip(0)
        return found

    # The mix of offers is itself a sample.
    mix = float(now[times:] @ (fit[times:] - now[times:] @ fit[times:]) ** 2) / length
    shifts = fit[periods] + fit[times:][offers] - now @ fit
    # The level of now rests on the latest results, which are noisier if a rate has climbed.
    noises = weights * (residuals - shifts + (shares @ fit - now @ fit)[timeline.arms]) ** 2
    lately = max(noises[-1 - length // 5 :].mean() / (noises.mean() or 1.0), 1.0)
    return Levels(
        shifts,
        variances_about(now) * lately + mix,
        variances_about(shares[np.bincount(timeline.arms[epochs == 0]).argmax()]),
        1 - float(chances[0]),
        float(fit[times - 1] - fit[0]),
    )
