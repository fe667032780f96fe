"""How often a policy refits its model: at first after each result, and then geometrically."""

import math
from typing import NamedTuple

from manyarms.core.jit.compilation import compiled

_NO_HORIZON = 10**9


@compiled
class RefitSchedule(NamedTuple):
    growth: float  # the share by which the results of a long run grow between fits
    long_run: float = 0.0  # the results from which a run is long
    longest: float = math.inf  # interval

    def maturity(self, results: float) -> float:
        """From 0 while each result is precious, to 1 in a long run."""
        return 1.0 if results >= self.long_run else (results / self.long_run) ** 2

    def interval(self, results: float, maturity: float = 1.0) -> int:
        """The results until the next fit."""
        return max(int(min(self.growth * results * maturity, self.longest)), 1)


def long_run_for(horizon: int, latest: float, patience: float) -> float:
    """The larger a known horizon, the sooner a run is long: no one of a million is worth a fit."""
    return float(min(latest, patience / horizon) if horizon < _NO_HORIZON else latest)
