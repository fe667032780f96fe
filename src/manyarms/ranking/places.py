"""Where an item may stand among those of its group: its chance of being best, and its ranks."""

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.ranking.estimates import Estimates

_BATCHES, _DRAWS = 10, 1_000
_HOPELESS = 3e-6


def _gap_variances(covariance: Floats) -> Floats:
    variances: Floats = np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance
    return variances


def _gap_margins(group: Estimates, tail: float) -> Floats:
    margins = group.margins(tail, _gap_variances(group.covariance), _gap_variances(group.plain))
    return np.maximum(margins, margins.T)


def rank_ranges(group: Estimates, confidence: float) -> tuple[Integers, Integers]:
    """Each item's best and worst rank, by Bonferroni's bound on its gaps to all the others."""
    count = len(group.values)
    margins = _gap_margins(group, (1 - confidence) / 2 / max(count - 1, 1))
    above = np.subtract.outer(group.values, group.values) > margins
    return 1 + above.sum(axis=0), count - above.sum(axis=1)


def chances_of_being_best(group: Estimates) -> Floats:
    """From draws with a fixed seed, among the items that have any hope. The best comes first."""
    gaps = group.against(0)
    hopeful = np.flatnonzero(-gaps.values <= gaps.half_widths(1 - 2 * _HOPELESS))
    gaps, wins = gaps.part(hopeful), np.zeros(len(group.values))
    # As with the intervals, clusters never make a gap surer.
    robust = gaps.covariance.trace() > gaps.plain.trace()
    squares, axes = np.linalg.eigh(gaps.covariance if robust else gaps.plain)
    factor = (axes * np.sqrt(squares.clip(0))) @ axes.T
    rng, freedom = np.random.default_rng(0), float(np.median(gaps.freedom))
    for _ in range(_BATCHES):
        noise = rng.standard_normal((_DRAWS, len(hopeful))) @ factor
        if robust:
            noise /= np.sqrt(rng.chisquare(freedom, (_DRAWS, 1)) / freedom)
        for draws in (gaps.values + noise, gaps.values - noise):
            wins += np.bincount(hopeful[draws.argmax(axis=1)], minlength=len(wins))
    return wins / (2 * _BATCHES * _DRAWS)
