"""Choosing the opponent with the best plausible chance against an arm."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.sampling import uniform_index

# Zoghi et al. take x / 0 to be 1, in the win rate and in the radius.
_UNSEEN = 2.0
_BITS_OF_HALF = int(np.float64(0.5).view(np.int64))
# From here on, finding the maximum first saves more in mispredicted branches than it costs.
_MANY_ARMS = 8


@compiled
class UpperBounds(NamedTuple):
    loss_rate: Floats  # (K, K) how often the column beat the row
    inverse_root: Floats  # (K, K) 1 / sqrt(duels), and 0 before the first
    values: Floats  # (K,) each rival's bound against the arm last computed; -inf rules one out
    tied: Integers  # (K,) scratch

    def refresh(self, first: int, second: int, wins: Floats) -> None:
        won, lost = wins[first, second], wins[second, first]
        self.loss_rate[first, second] = lost / (won + lost)
        self.loss_rate[second, first] = won / (won + lost)
        self.inverse_root[first, second] = 1.0 / math.sqrt(won + lost)
        self.inverse_root[second, first] = self.inverse_root[first, second]

    def compute(self, arm: int, root_level: float) -> None:
        for rival in range(len(self.values)):
            radius = root_level * self.inverse_root[arm, rival]
            self.values[rival] = self.loss_rate[arm, rival] + radius

    def highest(self, rng: Generator, otherwise: int) -> int:
        """A rival with the highest value, provided that this is at least 1/2."""
        # Floats above 0 have the order of their bits, and only a maximum of integers vectorises.
        bits, top, ties = self.values.view(np.int64), _BITS_OF_HALF, 0
        if len(bits) >= _MANY_ARMS:
            for rival in range(len(bits)):
                top = max(top, bits[rival])
        for rival in range(len(bits)):
            if bits[rival] >= top:
                if bits[rival] > top:
                    top, ties = bits[rival], 0
                self.tied[ties] = rival
                ties += 1
        chosen: int = self.tied[uniform_index(rng, ties)] if ties else otherwise
        return chosen


def unseen_bounds(arms: int) -> UpperBounds:
    loss_rate = np.full((arms, arms), _UNSEEN)
    np.fill_diagonal(loss_rate, -np.inf)
    return UpperBounds(loss_rate, np.zeros((arms, arms)), np.zeros(arms), np.zeros(arms, np.int64))
