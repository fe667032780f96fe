"""The highest and the lowest result, kept apart from the rest in case one is a wild outlier."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Fields, Floats, fields
from manyarms.core.jit.compilation import compiled

# A result is wild if it lies this many times the range of all the others beyond them.
_FENCE = 10.0
_FEWEST_OTHERS = 4


@compiled
class Extremes(NamedTuple):
    """A wild result is winsorised. A second of its size widens the range, and then both count."""

    values: Floats  # (2,) the highest and the lowest; NaN while there is none
    places: Floats  # (2, W) where they were seen
    weights: Floats  # (2,)
    others: Fields  # their number and range, and the weight of the last

    def exchange(self, place: Floats, value: float, weight: float) -> float:
        """The result to count now, or NaN. `place` and `others["weight"]` become its own."""
        for side in range(2):
            held = float(self.values[side])
            if math.isnan(held) or (value < held if side else value > held):
                self.values[side], value = value, held
                self.weights[side], weight = weight, self.weights[side]
                for axis in range(len(place)):
                    self.places[side, axis], place[axis] = place[axis], self.places[side, axis]
                if math.isnan(value):
                    return value
        others = self.others[0]
        others["count"] += 1
        others["low"], others["high"] = min(others["low"], value), max(others["high"], value)
        others["weight"] = weight
        return value

    def winsorised(self, value: float) -> float:
        others = self.others[0]
        low, high = float(others["low"]), float(others["high"])
        span = high - low
        if others["count"] < _FEWEST_OTHERS or span == 0.0:
            return value
        if value > high + _FENCE * span:
            return high + span
        return low - span if value < low - _FENCE * span else value

    def held(self) -> list[tuple[Floats, float, float]]:
        """The place, the winsorised value and the weight of each."""
        return [
            (place, self.winsorised(float(value)), float(weight))
            for place, value, weight in zip(self.places, self.values, self.weights, strict=True)
            if not math.isnan(value)
        ]


def no_extremes(width: int) -> Extremes:
    others = fields(count=0, low=math.inf, high=-math.inf, weight=0.0)
    return Extremes(np.full(2, math.nan), np.zeros((2, width)), np.zeros(2), others)
