"""What the defaults for numeric results are told, by the user and by the task."""

import math
from typing import NamedTuple

from manyarms.acquisition.schedule import RefitSchedule, long_run_for
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task
from manyarms.data.forgetting import Forgetting

# The Gaussian process is first fitted to this many trials.
FIRST_FIT = 6
_GROWTH, _LONG_RUN, _PATIENCE = 0.22, 600, 300_000
_FITS_A_HALF_LIFE = 8


@compiled
class Settings(NamedTuple):
    optimism: float
    forced_exploration: float  # a factor on its rate
    identify: bool
    exact: bool  # as declared
    schedule: RefitSchedule
    forgetting: Forgetting

    def widths(self) -> float:
        """A factor on bounds or draws. Where regret does not matter, wider ones learn more."""
        return 2.0 * self.optimism if self.identify else self.optimism


def settings_for(
    task: Task, optimism: float, forced_exploration: float, identify: bool, half_life: float | None
) -> Settings:
    forgetting = Forgetting(float(half_life or math.inf))
    long_run = long_run_for(task.horizon, _LONG_RUN, _PATIENCE)
    return Settings(
        optimism=float(optimism),
        forced_exploration=float(forced_exploration),
        identify=identify,
        exact=bool(task.facts.get("exact")),
        schedule=RefitSchedule(_GROWTH, long_run, forgetting.half_life / _FITS_A_HALF_LIFE),
        forgetting=forgetting,
    )
