"""How often the defaults refit their model, and how they forget."""

import math
from typing import NamedTuple

from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task

# The Gaussian process is first fitted to this many trials.
FIRST_FIT = 6
# In a long run, the results grow by this share between fits.
_GROWTH = 0.22
# A run is long from this many results on. The larger a known horizon, the sooner: no one result
# of a million is worth a fit. A study without a horizon has the last of these.
_LONG_RUN, _PATIENCE, _NO_HORIZON = 600, 300_000, 10**9
_FITS_A_HALF_LIFE = 8


@compiled
class RefitSchedule(NamedTuple):
    long_run: float
    half_life: float

    def maturity(self, results: float) -> float:
        """From 0 while each result is precious, to 1 in a long run."""
        return min(results / self.long_run, 1.0) ** 2

    def longest_stretch(self) -> float:
        return self.half_life / _FITS_A_HALF_LIFE

    def stretch(self, results: float, maturity: float) -> int:
        """The results until the next fit."""
        return max(int(min(_GROWTH * results * maturity, self.longest_stretch())), 1)

    def decay(self, results: float) -> float:
        """The weight left to a result after so many more."""
        return float(0.5 ** (results / self.half_life))

    def memory(self, results: float) -> float:
        """The total weight of so many results."""
        return min(results, self.half_life / math.log(2))

    def remembered(self, results: int) -> slice:
        """Those of so many results whose weight is not yet negligible."""
        return slice(int(max(results - 20 * self.half_life, 0)), None)


@compiled
class Preferences(NamedTuple):
    """A default policy's settings, and what its task adds to them."""

    optimism: float
    scouting: float
    identify: bool
    exact: bool
    schedule: RefitSchedule


def preferences_for(
    task: Task, optimism: float, scouting: float, identify: bool, half_life: float | None
) -> Preferences:
    sooner = _PATIENCE / task.horizon if task.horizon < _NO_HORIZON else math.inf
    schedule = RefitSchedule(float(min(_LONG_RUN, sooner)), float(half_life or math.inf))
    exact = bool(task.facts.get("exact"))
    return Preferences(float(optimism), float(scouting), identify, exact, schedule)
