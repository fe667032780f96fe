"""Where an item may stand among those of its group: its chance of being best, and its ranks."""

from collections.abc import Iterable, Iterator

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.ranking.estimates import Estimates, error_factors, margins

_BATCHES, _DRAWS = 10, 1_000
_HOPELESS = 3e-6
# So many gaps at a time stay in the processor's cache.
_PIECE = 2**16


def _clearly_behind(group: Estimates, tail: float, rows: Iterable[slice]) -> Iterator[Flags]:
    """For each slice of the items, which of all the items are behind each by more than chance."""
    student, normal = error_factors(tail, group.freedom)
    diagonals = group.each(lambda covariance: covariance.diagonal().copy())
    for some in rows:
        variances = (
            np.add.outer(own[some], own) - 2 * covariance[some]
            for own, covariance in zip(diagonals, (group.covariance, group.plain), strict=True)
        )
        factors = np.maximum.outer(student[some], student), normal
        yield np.subtract.outer(group.values[some], group.values) > margins(factors, *variances)


def rank_ranges(group: Estimates, confidence: float) -> tuple[Integers, Integers]:
    """Each item's best and worst rank, by Bonferroni's bound on its gaps to all the others."""
    count = len(group.values)
    tail, step = (1 - confidence) / 2 / max(count - 1, 1), _PIECE // count
    best, worst = np.ones(count, np.int64), np.full(count, count)
    rows = [slice(start, start + step) for start in range(0, count, step)]
    for some, behind in zip(rows, _clearly_behind(group, tail, rows), strict=True):
        best += behind.sum(axis=0)
        worst[some] -= behind.sum(axis=1)
    return best, worst


def chances_of_being_best(group: Estimates) -> Floats:
    """From draws with a fixed seed, among the items that have any hope. The best comes first."""
    hopeful = np.flatnonzero(~next(_clearly_behind(group, _HOPELESS, [slice(1)]))[0])
    gaps, wins = group.part(hopeful).against(0), np.zeros(len(group.values))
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
