"""What a target policy would have earned on a log, with intervals by betting.

Values lie from 0 to 1 here. A weight is the target's chance of the logged arm over the logged one.

The mean of weight * value is never above the target's, whatever the log left untried, nor is that
of weight * (1 - value) above its complement. Betting on these gives a confidence sequence that
assumes nothing about the logging policy (Waudby-Smith et al., 2024). If every arm had at least
some known chance, the floor, then each estimator's own scores are unbiased and bounded, and half
the stake goes on them. That is much tighter.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers

ESTIMATORS = ("ips", "snips", "doubly_robust")
# Shares of the wealth to stake. The prior is half uniform, and half Krichevsky and Trofimov's.
_EDGES = 1 / (1 + np.exp(-np.arange(-14.0, 7.0, 0.25)))
_STAKES = (_EDGES[1:] + _EDGES[:-1]) / 2
_LOG_PRIOR = np.log(np.diff(_EDGES + np.arcsin(np.sqrt(_EDGES)) * 2 / np.pi) / 2)
_UNIT, _STEP, _REACH = 1e-6, 1 / 128, 50
_POINTS = _UNIT * np.sinh(np.arange(-_REACH, _REACH + 2 * _STEP, _STEP))
_ROWS_AT_FLOOR = 5
_RISK_OF_DOUBT = 0.005


class Scores:
    """Any number of them in little memory.

    Each is shared between the two nearest points of a grid. That keeps their mean and adds spread,
    so it can only lower the wealth.
    """

    def __init__(self) -> None:
        self.counts, self.least, self.most = np.zeros(len(_POINTS)), math.inf, -math.inf

    def add(self, scores: Floats, least: float, most: float) -> None:
        """`least` and `most` are what they could have been, had other arms been logged."""
        scores = scores.clip(_POINTS[0], _POINTS[-2])
        below = ((np.arcsinh(scores / _UNIT) + _REACH) / _STEP).astype(np.int64)
        below = below.clip(0, len(_POINTS) - 2)
        shares = ((scores - _POINTS[below]) / np.diff(_POINTS)[below]).clip(0, 1)
        self.counts += np.bincount(below, 1 - shares, len(_POINTS))
        self.counts += np.bincount(below + 1, shares, len(_POINTS))
        self.least, self.most = min(self.least, least), max(self.most, most)

    def log_wealth(self, mean: float, complement: bool = False) -> float:
        """The log e-value against a mean this low, of the scores or of one less the scores."""
        (held,) = np.nonzero(self.counts > 1e-9)
        points = 1 - _POINTS[held] if complement else _POINTS[held]
        least = min(1 - self.most if complement else self.least, points.min())
        if mean <= least:
            return math.inf
        gains = (points - mean) / (mean - least)
        logs = _LOG_PRIOR + np.log1p(_STAKES[:, None] * gains) @ self.counts[held]
        return float(np.logaddexp.reduce(logs))


def lower_bound(bets: Sequence[tuple[Scores, bool]], alpha: float) -> float:
    """The least mean that the bets, with equal stakes, have not ruled out."""
    low, high = 0.0, 1.0
    for _ in range(32):
        middle = (low + high) / 2
        wealth = np.logaddexp.reduce([scores.log_wealth(middle, flip) for scores, flip in bets])
        low, high = (middle, high) if wealth > math.log(len(bets) / alpha) else (low, middle)
    return low


def evident_floor(lowest: float, rows_at_lowest: int, highest: float, arms: int) -> float:
    """The least chance that every arm had, or 0 if the logged probabilities do not show one.

    They do if the lowest is common, and the highest is what it leaves when all other arms have it,
    as under uniform and epsilon-greedy logging.
    """
    # Files round. But an arm that was at times off offer leaves only a slight discrepancy too.
    rounding = lowest if highest == lowest else arms * 5e-5 if round(lowest, 6) == lowest else 1e-6
    adds_up = abs(highest + (arms - 1) * lowest - 1) <= min(rounding, lowest / 10)
    return lowest if adds_up and rows_at_lowest >= _ROWS_AT_FLOOR else 0.0


class Estimate(NamedTuple):
    estimate: float
    low: float
    high: float


class BettingTally:
    """Sums over a log, which comes in blocks."""

    def __init__(self, floor: float) -> None:
        self.floor, self.rows = floor, 0
        self.weight = self.squares = self.heaviest = 0.0
        self._earned = self._modelled = self._missed = 0.0
        self._gains, self._losses, self._weights = Scores(), Scores(), Scores()
        self._own = {name: Scores() for name in ESTIMATORS}

    def add(
        self, arms: Integers, values: Floats, probabilities: Floats, chances: Floats, means: Floats
    ) -> None:
        """`chances` are the target's and `means` a model's, each for every row and arm.

        The model must have been fitted to earlier rows alone.
        """
        rows = np.arange(len(arms))
        weights, expected = chances[rows, arms] / probabilities, chances * means
        modelled, missed = expected.sum(axis=1), weights * (values - means[rows, arms])
        self.rows += len(arms)
        self.weight += float(weights.sum())
        self.squares += float(weights @ weights)
        self.heaviest = max(self.heaviest, float(weights.max()))
        self._earned += float(weights @ values)
        self._modelled += float(modelled.sum())
        self._missed += float(missed.sum())
        self._gains.add(weights * values, 0.0, math.inf)
        self._losses.add(weights * (1 - values), 0.0, math.inf)
        if self.floor:
            most, level = float(chances.max()) / self.floor, self._normalised
            self._weights.add(weights, 0.0, most)
            self._own["ips"].add(weights * values, 0.0, most)
            centred = level + weights * (values - level)
            self._own["snips"].add(centred, level * (1 - most), level + most * (1 - level))
            lows = modelled - expected.max(axis=1) / self.floor
            highs = modelled + (chances - expected).max(axis=1) / self.floor
            self._own["doubly_robust"].add(modelled + missed, lows.min(), highs.max())

    @property
    def _normalised(self) -> float:
        return self._earned / self.weight if self.weight else 0.0

    @property
    def effective_size(self) -> float:
        """Kish's."""
        return self.weight**2 / self.squares if self.squares else 0.0

    @property
    def has_overlap(self) -> bool:
        """Whether there is a floor, and the weights bear it out by averaging 1."""
        return bool(self.floor) and lower_bound([(self._weights, True)], _RISK_OF_DOUBT) == 0

    def estimates(self, confidence: float) -> dict[str, Estimate]:
        # Dividing by the weights when they add up to more keeps one huge weight from ruling.
        robust = self._modelled / self.rows + self._missed / max(self.weight, self.rows)
        points = self._earned / self.rows, self._normalised if self.weight else math.nan, robust
        alpha, has_overlap, found = (1 - confidence) / 2, self.has_overlap, {}
        for name, point in zip(ESTIMATORS, points, strict=True):
            own = [self._own[name]] * has_overlap
            low = lower_bound([(each, False) for each in (self._gains, *own)], alpha)
            high = 1 - lower_bound([(self._losses, False), *((each, True) for each in own)], alpha)
            low, high = min(low, high), max(low, high)
            is_held = name == "doubly_robust"
            found[name] = Estimate(min(max(point, low), high) if is_held else point, low, high)
        return found
