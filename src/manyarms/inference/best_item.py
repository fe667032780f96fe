"""Which item is best, and whether that is settled.

One scale for all items picks the leader. Only its own results against each rival can confirm
it, so `decided` holds for any matrix, any choice of pairs, a biased seat and any number of looks.

A game in each seat multiplies a stake by two factors, whose means have a product of at most 1 if
the rival is the better. So Ville's inequality covers every look at which the pair's seats are even.
At uneven seats the wealth is at most its mean over the even subsets, which is a fair bet at any
one look. That this holds at all such looks together is not proved.
"""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.errors import InputError
from manyarms.inference.betting import (
    SURELY_BEATEN,
    HeadToHead,
    fitted,
    log_e_needed,
    log_wealth,
    pairings,
    tallied,
)
from manyarms.models.bradley_terry import Strengths
from manyarms.models.logistic import logistics

# How many of a pair's own games the common scale is worth, in estimates.
_GAMES_OF_SCALE = 30.0
# What splitting the wealth among stakes costs, roughly.
_COST_OF_STAKES = 1.5
# Some duels are between rivals, and a leader's first margins flatter it.
_ALLOWANCE = 1.25
_BISECTIONS = 16


class BestItemTest(NamedTuple):
    item: int
    """The best available item."""
    estimate: float
    """Its chance of beating its closest rival, over both seats and with a tie as half."""
    interval: tuple[float, float]
    """For that pair it holds at every look, with at least the stated confidence."""
    decided: bool
    """No available item beats it more often than 1/2 + tolerance."""
    remaining: int | None
    """About how many well-chosen comparisons are still needed; None if every item is beaten."""


def duel_verdict(
    first: Integers,
    second: Integers,
    scores: Floats,
    items: int,
    available: Flags,
    confidence: float,
    tolerance: float,
) -> BestItemTest:
    """The verdict on all results so far. `scores` are those of the first items, from 0 to 1."""
    if not 0 < confidence < 1:
        raise InputError(f"confidence is {confidence}; it must be between 0 and 1")
    if not 0 <= tolerance < 0.5:
        raise InputError(f"tolerance is {tolerance}; it must be at least 0 and below 0.5")
    results = tallied(first, second, scores, items)
    scale, needed = fitted(pairings(results)), log_e_needed(items, confidence)
    proven = _proven(results, scale.mean, available, tolerance, needed)
    item = results.leader(scale.mean, available) if proven is None else proven
    rivals = _rivals(item, available)
    if not rivals:
        return BestItemTest(item, 0.5, (0.0, 1.0), True, 0)

    records = np.array([results.record(item, rival) for rival in rivals])
    games = records.sum(axis=1)
    expected = logistics(scale.mean[item] - scale.mean[rivals])
    chances = (records @ [1.0, 0.5, 0.0] + _GAMES_OF_SCALE * expected) / (games + _GAMES_OF_SCALE)
    closest = int(chances.argmin())
    wins, ties, losses = records[closest].tolist()
    low = _lower_bound(wins, ties, losses, tolerance, needed)
    high = 1.0 - _lower_bound(losses, ties, wins, tolerance, needed)
    estimate = min(max(float(chances[closest]), low), high)
    if proven is not None:
        return BestItemTest(item, estimate, (low, high), True, 0)
    if results.doubt(item, available) > SURELY_BEATEN and high < 0.5 - tolerance:
        return BestItemTest(item, estimate, (low, high), False, None)
    lacking = needed - np.array([results.log_e_value(item, rival, tolerance) for rival in rivals])
    remaining = _games_to_go(scale, item, rivals, chances, games, lacking, tolerance)
    return BestItemTest(item, estimate, (low, high), False, remaining)


def _rivals(item: int, available: Flags) -> list[int]:
    return [rival for rival in np.flatnonzero(available).tolist() if rival != item]


def _proven(
    results: HeadToHead, strengths: Floats, available: Flags, tolerance: float, needed: float
) -> int | None:
    """The strongest item that has enough evidence against every rival, if there is one."""
    order = [item for item in np.argsort(-strengths, kind="stable").tolist() if available[item]]
    for item in order:
        rivals = (rival for rival in order if rival != item)
        if all(results.log_e_value(item, rival, tolerance) >= needed for rival in rivals):
            return int(item)
    return None


def _lower_bound(wins: float, ties: float, losses: float, tolerance: float, needed: float) -> float:
    """The highest mean score that the evidence rules out."""
    low, high = 0.0, 1.0
    for _ in range(_BISECTIONS):
        level = (low + high) / 2
        ruled_out = log_wealth(wins, ties, losses, level, tolerance) >= needed
        low, high = (level, high) if ruled_out else (low, level)
    return low


def _games_to_go(
    scale: Strengths,
    item: int,
    rivals: list[int],
    chances: Floats,
    games: Floats,
    lacking: Floats,
    tolerance: float,
) -> int:
    """Evidence grows by margin^2 / 2 variance a game. A margin is at least its own error."""
    spread = scale.covariance
    variances = spread[item, item] + spread.diagonal()[rivals] - 2 * spread[item, rivals]
    margins = np.maximum(chances - 0.5, np.minimum(np.sqrt(variances) / 8, 0.05)) + tolerance
    unpaid = _COST_OF_STAKES / (1.0 + games / _GAMES_OF_SCALE)
    to_go = (lacking + unpaid) * scale.dispersion / (2 * margins**2)
    return math.ceil(_ALLOWANCE * float(to_go[lacking > 0].sum()))
