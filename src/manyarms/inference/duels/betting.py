"""What the results between two items prove, with no model of how other pairs behave."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.models.bradley_terry import Pairings, Strengths, fit_scale

_LOSSES, _TIES, _WINS = range(3)
_BOLDEST_STAKE, _STAKE_RATIO, _LEAST_STAKE = 0.75, 1.8, 0.001
# A deficit of three standard errors, squared. Beyond it an item cannot lead on its strength.
SURELY_BEATEN = 9.0


@kernel
def log_wealth(wins: float, ties: float, losses: float, level: float, tolerance: float) -> float:
    """The log of a gambler's wealth from betting that the mean score exceeds `level`.

    She splits 1 among several stakes, down to the one that suits a margin of `tolerance`. If the
    mean is no higher, the chance that her wealth ever reaches w is at most 1/w (Ville).
    """
    stake, stakes, highest, total = _BOLDEST_STAKE, 0, -math.inf, 0.0
    while stakes == 0 or stake > max(1.5 * tolerance, _LEAST_STAKE):
        kept, odds = 1.0 - stake, stake / level
        wealth = wins * math.log(kept + odds) + ties * math.log(kept + 0.5 * odds)
        wealth += losses * math.log(kept)
        if wealth > highest:
            total, highest = total * math.exp(highest - wealth) + 1.0, wealth
        else:
            total += math.exp(wealth - highest)
        stake, stakes = stake / _STAKE_RATIO, stakes + 1
    return highest + math.log(total / stakes)


@compiled
class HeadToHead(NamedTuple):
    """Results by pair and seat.

    A score such as 0.8 counts as part tie and part win, which can only understate evidence.
    """

    counts: Floats  # (K, K, 3) the losses, ties and wins of the row, seated first

    def add(self, first: int, second: int, score: float) -> None:
        decisive = abs(2.0 * score - 1.0)
        self.counts[first, second, _WINS if score > 0.5 else _LOSSES] += decisive
        self.counts[first, second, _TIES] += 1.0 - decisive

    def games(self, first: int, second: int) -> float:
        decisive = self.counts[first, second, _WINS] + self.counts[first, second, _LOSSES]
        games: float = decisive + self.counts[first, second, _TIES]
        return games

    def record(self, item: int, rival: int) -> tuple[float, float, float]:
        """Wins, ties and losses, with the seat that the item had more often scaled down."""
        ahead, behind = self.games(item, rival), self.games(rival, item)
        if ahead == 0.0 or behind == 0.0:
            return 0.0, 0.0, 0.0
        one, other, counts = min(1.0, behind / ahead), min(1.0, ahead / behind), self.counts
        return (
            one * counts[item, rival, _WINS] + other * counts[rival, item, _LOSSES],
            one * counts[item, rival, _TIES] + other * counts[rival, item, _TIES],
            one * counts[item, rival, _LOSSES] + other * counts[rival, item, _WINS],
        )

    def log_e_value(self, item: int, rival: int, tolerance: float) -> float:
        """The evidence that the rival does not beat the item more often than 1/2 + tolerance."""
        wins, ties, losses = self.record(item, rival)
        return log_wealth(wins, ties, losses, 0.5 - tolerance, tolerance)

    def log_e_ahead(self, item: int, rival: int, tolerance: float) -> float:
        """The evidence that the item beats the rival outright."""
        wins, ties, losses = self.record(item, rival)
        return log_wealth(wins, ties, losses, 0.5, tolerance)

    def doubt(self, item: int, available: Flags) -> float:
        """The item's worst deficit in squared standard errors, but at least SURELY_BEATEN."""
        worst = SURELY_BEATEN
        for rival in range(len(available)):
            if available[rival]:
                wins, _, losses = self.record(item, rival)
                if losses > wins:
                    worst = max(worst, (losses - wins) * (losses - wins) / (losses + wins))
        return worst

    def leader(self, strengths: Floats, available: Flags) -> int:
        """The strongest item that none surely beats, or else the least surely beaten."""
        leader, least, ceiling, tried = -1, math.inf, math.inf, -1
        while least > SURELY_BEATEN:
            item = -1
            for other in range(len(available)):
                value = strengths[other]
                untried = value < ceiling or (value == ceiling and other > tried)
                if available[other] and untried and (item < 0 or value > strengths[item]):
                    item = other
            if item < 0:
                break
            doubt, ceiling, tried = self.doubt(item, available), strengths[item], item
            if doubt < least:
                leader, least = item, doubt
        return leader

    def leaders(self, strengths: Floats, left: Flags, named: Integers) -> None:
        """Fill `named` with the leader, then that of the rest, and so on; -1 once none is left.

        Those named are cleared from `left`.
        """
        for place in range(len(named)):
            named[place] = self.leader(strengths, left)
            left[named[place]] = False


def head_to_head(items: int) -> HeadToHead:
    return HeadToHead(np.zeros((items, items, 3)))


def tallied(
    first: Integers, second: Integers, scores: Floats, items: int, weights: Floats | float = 1.0
) -> HeadToHead:
    """The same as adding the results one by one, without those of an item against itself."""
    cells, decisive = 3 * (first * items + second), np.abs(2.0 * scores - 1.0)
    places = np.concatenate([cells + np.where(scores > 0.5, _WINS, _LOSSES), cells + _TIES])
    parts = np.concatenate([weights * decisive, weights * (1.0 - decisive)])
    table = np.bincount(places, parts, 3 * items * items).astype(float, copy=False)
    table.reshape(items * items, 3)[:: items + 1] = 0.0
    return HeadToHead(table.reshape(items, items, 3))


def tallied_by_input(
    first: Integers, second: Integers, scores: Floats, items: int, inputs: Integers
) -> HeadToHead:
    """With one game for each pair on each input: its mean score, with the two seats alike."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    keys, unit = np.unique((inputs * items + low) * items + high, return_inverse=True)
    places = 2 * unit + (first > second)
    votes = np.bincount(places, minlength=2 * len(keys)).reshape(-1, 2)
    points = np.bincount(places, np.where(first > second, 1 - scores, scores), 2 * len(keys))
    seats = (votes > 0).sum(axis=1)
    means = (points.reshape(-1, 2) / np.maximum(votes, 1)).sum(axis=1) / seats
    unit, swapped = np.nonzero(votes)
    low, high = np.divmod(keys[unit] % items**2, items)
    seated = np.where(swapped, high, low), np.where(swapped, low, high)
    return tallied(*seated, np.abs(swapped - means[unit]), items, 1.0 / seats[unit])


def fitted(results: HeadToHead) -> Strengths:
    """The one scale that fits these results best."""
    games = results.counts.reshape(-1, 3) @ np.ones(3)
    met, items = np.flatnonzero(games > 0), len(results.counts)
    losses, ties, wins = results.counts.reshape(-1, 3)[met].T
    pairs = Pairings(items, met // items, met % items, games[met], wins + ties / 2, ties / 4)
    return fit_scale(pairs, bool(wins.any() and losses.any()))[0]
