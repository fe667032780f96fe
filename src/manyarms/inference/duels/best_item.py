"""Which items are best, and whether that is settled.

One scale for all items picks the leaders. Only their own results against each rival can confirm
them, so `decided` holds for any matrix, any choice of pairs, a biased seat and any number of looks.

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
from manyarms.core.jit.native import machine_code
from manyarms.inference.duels.betting import SURELY_BEATEN, HeadToHead, log_wealth
from manyarms.inference.duels.stopping import fill_needs, log_e_needed
from manyarms.models.bradley_terry import Strengths
from manyarms.models.logistic import logistics

# How many of a pair's own games the common scale is worth, in estimates.
_GAMES_OF_SCALE = 30.0
# What splitting the wealth among stakes costs, roughly.
_COST_OF_STAKES = 1.5
# Some duels are between rivals, and a leader's first margins flatter it.
_ALLOWANCE = 1.25
_BISECTIONS = 16
# Beyond this many pairs, loading machine code pays.
_MANY_PAIRS = 20_000


class Standard(NamedTuple):
    """What must be shown."""

    confidence: float
    tolerance: float
    top: int = 1
    pairs_apart: bool = True
    """Whether the results of different pairs are independent, as they are not on shared inputs."""


class BestItemTest(NamedTuple):
    items: list[int]
    """The best available items, best first."""
    rival: int
    """Of those left out, the one that comes closest to the first."""
    estimate: float
    """The first's chance of beating it, over both seats and with a tie as half."""
    interval: tuple[float, float]
    """For that pair it holds at every look, with at least the stated confidence."""
    decided: bool
    """No available item that is left out beats one of them more often than 1/2 + tolerance."""
    to_go: Floats | None
    """(top, K) about how many more games each pair needs; None if every item is beaten."""

    @property
    def remaining(self) -> int | None:
        return None if self.to_go is None else math.ceil(_ALLOWANCE * self.to_go.sum())


def _weigh(
    results: HeadToHead, named: Integers, tolerance: float, records: Floats, evidence: Floats
) -> None:
    for place, item in enumerate(named):
        for rival in range(evidence.shape[1]):
            wins, ties, losses = results.record(item, rival)
            records[place, rival, 0], records[place, rival, 1] = (
                wins + ties / 2,
                wins + ties + losses,
            )
            evidence[place, rival] = results.log_e_value(item, rival, tolerance)


def _name(results: HeadToHead, strengths: Floats, left: Flags, named: Integers) -> None:
    results.leaders(strengths, left, named)


class _PairEvidence(NamedTuple):
    """The evidence for some items against every other."""

    points: Floats  # (n, K)
    games: Floats  # (n, K)
    lacking: Floats  # (n, K) of the log e-value that is needed; 0 for a retired rival


def _pair_evidence(
    results: HeadToHead, named: Integers, available: Flags, standard: Standard
) -> _PairEvidence:
    confidence, tolerance, top, pairs_apart = standard
    items = len(available)
    records, evidence = np.zeros((len(named), items, 2)), np.zeros((len(named), items))
    arguments = results, named, tolerance, records, evidence
    (machine_code(_weigh, *arguments) if evidence.size > _MANY_PAIRS else _weigh)(*arguments)
    needs = np.full(evidence.shape, log_e_needed(items, confidence))
    if top == 1 and pairs_apart:
        for item, row in zip(named.tolist(), needs, strict=True):
            fill_needs(results, item, confidence, tolerance, row)
    lacking, retired = needs - evidence, ~available
    # A retired item that was passed all the same is not exempt.
    exempt = (lacking[:, retired] + math.log(top + retired.sum()) > 0).sum(axis=1)
    lacking = np.maximum(lacking + np.log(top + exempt)[:, None], 0.0) * available
    lacking[np.arange(len(named)), named] = 0.0
    return _PairEvidence(records[..., 0], records[..., 1], lacking)


def _proven(
    results: HeadToHead, strengths: Floats, available: Flags, standard: Standard
) -> Flags | None:
    """The strongest `top` items that have passed all the others, if there are such."""
    hopeful = []
    for item in np.argsort(-strengths, kind="stable").tolist():
        seats = results.counts[item], results.counts[:, item, ::-1]
        # No bet on a mean score above the level gains unless the mean over both seats is above it.
        games = [seat.sum(axis=1) for seat in seats]
        points = [seat @ [0.0, 0.5, 1.0] for seat in seats]
        level = (1.0 - 2 * standard.tolerance) * games[0] * games[1]
        unpassed = available & (points[0] * games[1] + points[1] * games[0] <= level)
        if available[item] and unpassed.sum() <= standard.top:
            hopeful.append(item)
    if len(hopeful) < standard.top:
        return None
    lacking = _pair_evidence(results, np.array(hopeful), available, standard).lacking
    unpassed_by = dict(zip(hopeful, lacking > 0, strict=True))
    chosen = np.zeros(len(available), bool)
    for item in hopeful:
        # An item can be named only with all those that it has not passed.
        wider, waiting = chosen.copy(), {item}
        while waiting and waiting <= unpassed_by.keys():
            wider[member := waiting.pop()] = True
            waiting |= set(np.flatnonzero(unpassed_by[member] & ~wider).tolist())
        if not waiting and wider.sum() <= standard.top:
            chosen = wider
    return chosen if chosen.sum() == standard.top else None


def duel_verdict(
    results: HeadToHead, scale: Strengths, available: Flags, standard: Standard
) -> BestItemTest:
    """The verdict on all results so far."""
    confidence, tolerance, top, _ = standard
    if not 0 < confidence < 1:
        raise InputError(f"confidence is {confidence}; it must be between 0 and 1")
    if not 0 <= tolerance < 0.5:
        raise InputError(f"tolerance is {tolerance}; it must be at least 0 and below 0.5")
    strengths, named = scale.mean.round(10), np.zeros(top, np.int64)
    proven = _proven(results, strengths, available, standard)
    arguments = results, strengths, (available if proven is None else proven).copy(), named
    (machine_code(_name, *arguments) if top * len(strengths) > _MANY_PAIRS else _name)(*arguments)
    item, rivals = int(named[0]), available & ~np.isin(np.arange(len(available)), named)
    points, games, lacking = _pair_evidence(results, named, available, standard)
    if not rivals.any():
        return BestItemTest(named.tolist(), item, 0.5, (0.0, 1.0), True, 0.0 * lacking)

    expected = logistics(np.subtract.outer(scale.mean[named], scale.mean))
    chances = (points + _GAMES_OF_SCALE * expected) / (games + _GAMES_OF_SCALE)
    closest = int(np.where(rivals, chances[0], np.inf).argmin())
    wins, ties, losses = results.record(item, closest)
    needed, decided = log_e_needed(len(available), confidence), not lacking[:, rivals].any()
    low = _lower_bound(wins, ties, losses, tolerance, needed)
    high = 1.0 - _lower_bound(losses, ties, wins, tolerance, needed)
    low = min(max(low, 0.5 - tolerance), high) if decided else low
    estimate = min(max(float(chances[0, closest]), low), high)
    to_go = None
    if decided or high >= 0.5 - tolerance or results.doubt(item, available) <= SURELY_BEATEN:
        to_go = _games_to_go(scale, named, chances, games, lacking * rivals, tolerance)
    return BestItemTest(named.tolist(), closest, estimate, (low, high), decided, to_go)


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
    named: Integers,
    chances: Floats,
    games: Floats,
    lacking: Floats,
    tolerance: float,
) -> Floats:
    """Evidence grows by margin^2 / 2 variance a game. A margin is at least its own error."""
    spread = scale.covariance[: len(scale.mean), : len(scale.mean)]
    variances = np.add.outer(spread.diagonal()[named], spread.diagonal()) - 2 * spread[named]
    errors = np.clip(np.sqrt(variances.clip(0)) / 8, 1e-6, 0.05)
    margins = np.maximum(chances - 0.5, errors) + tolerance
    unpaid = _COST_OF_STAKES / (1.0 + games / _GAMES_OF_SCALE)
    return np.where(lacking > 0, (lacking + unpaid) * scale.dispersion / (2 * margins**2), 0.0)
