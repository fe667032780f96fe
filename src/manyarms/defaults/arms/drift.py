"""An offset that all arms share and that moves with time."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Fields, Floats, fields
from manyarms.core.jit.compilation import compiled, kernel

# Moving averages over about 3, 12, 48, ... results watch for jumps and for slow drift.
_WINDOWS, _SHORTEST, _LONGER = 7, 3.0, 4.0
_ALARM, _WILDEST = 5.0, 10.0
# After a change, the leader is played until the new offset is known as well as from so many.
SETTLING = 4.0
# Until it is known as well as from so many, its error could easily crown another arm.
PRECISE = 96.0


@kernel
def _standardised(residual: float, count: float, noise_sd: float) -> float:
    return min(max(residual * math.sqrt(count / (count + 1.0)) / noise_sd, -_WILDEST), _WILDEST)


@compiled
class Drift(NamedTuple):
    """A bank of EWMA charts on the residuals finds a change, and their mean then measures it.

    The first results fix what the offset is measured from.
    """

    averages: Floats  # (W,) of the standardised residuals
    squares: Floats  # (W,) of their squares
    level: Fields  # the `offset`, its `precision`, and what it was `before` the last change

    def share(self) -> float:
        """What a result is worth, given that the offset is uncertain."""
        precision = float(self.level[0]["precision"])
        return 1.0 if precision == math.inf else precision / (1.0 + precision)

    def measure(self, residual: float, count: float, noise_sd: float) -> None:
        """Take in a result's residual from the mean of `count` earlier ones."""
        level, weight = self.level[0], count / (count + 1.0)
        if level["precision"] == math.inf:
            return
        if level["precision"] >= SETTLING:
            residual = _standardised(residual, count, noise_sd) * noise_sd / math.sqrt(weight)
        level["precision"] += weight
        level["offset"] += residual * weight / level["precision"]

    def has_changed(self, residual: float, count: float, noise_sd: float) -> bool:
        level, standard = self.level[0], _standardised(residual, count, noise_sd)
        changed, rate = False, 1.0 / _SHORTEST
        for window in range(len(self.averages)):
            self.averages[window] += rate * (standard - self.averages[window])
            self.squares[window] += rate * (standard * standard - self.squares[window])
            shift = self.averages[window] * self.averages[window]
            # A window's own variance keeps a few rare rewards from passing for a change.
            variance = max(self.squares[window] - shift, 1.0) * rate / (2.0 - rate)
            changed |= shift > _ALARM * _ALARM * variance
            rate /= _LONGER
        if changed:
            level["before"], level["precision"] = level["offset"], 0.0
            for window in range(len(self.averages)):
                self.averages[window] = self.squares[window] = 0.0
        return changed


def no_drift() -> Drift:
    level = fields(offset=0.0, precision=math.inf, before=0.0)
    return Drift(np.zeros(_WINDOWS), np.zeros(_WINDOWS), level)
