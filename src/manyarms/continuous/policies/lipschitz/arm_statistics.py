"""What results say about each of finitely many arms, when near arms have near means."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.continuous.lower_bound import Divergence, divergence_of
from manyarms.continuous.metric import MetricSpace
from manyarms.continuous.policies.grids import FiniteView, GridPoints
from manyarms.continuous.policies.tally import Tally, empty_tally
from manyarms.core.arrays import Fields, Flags, Floats, Integers, fields, read_only
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, PolicyState, Task, known
from manyarms.core.settings import Horizon, NonNegative, Positive, settings
from manyarms.spaces.box import Box

_USUAL_MOST_POINTS = 100


@compiled
class ArmStatistics(NamedTuple):
    law: Divergence
    tally: Tally
    results: Integers  # (1,)
    explorations: Integers  # (1,) rounds so far that did not exploit

    def log_round(self) -> float:
        return math.log(self.results[0] + 1.0)

    def extremes(self, available: Flags) -> tuple[int, int]:
        """The available arms with the highest mean and with the fewest plays."""
        leader, rarest, highest, fewest = -1, -1, -math.inf, math.inf
        for arm in range(len(available)):
            if available[arm]:
                if self.tally.means[arm] > highest:
                    leader, highest = arm, self.tally.means[arm]
                if self.tally.counts[arm] < fewest:
                    rarest, fewest = arm, self.tally.counts[arm]
        return leader, rarest


@compiled
class DivergenceState(NamedTuple):
    """The state of each policy here, which differ only in their `rule`.

    A rule has `choose(statistics, available)`. One with a finite `growth` also has `plan`, of the
    same arguments, which works out the plays that each arm needs.
    """

    rule: Any
    growth: float
    statistics: ArmStatistics
    available: Flags  # (K,)
    due: Fields  # the results, and the explorations, beyond which the plan is stale

    def select(self, rng: Generator, context: None) -> tuple[int, None]:
        return self.rule.choose(self.statistics, self.available), None

    def update(self, arm: int, reward: float, note: None) -> None:
        self.statistics.results[0] += 1
        self.statistics.tally.add(arm, reward)

    def annotate(self, arm: int, context: None) -> None:
        return None

    def recommend(self) -> int:
        noise_sd = math.sqrt(self.statistics.law.variance)
        return self.statistics.tally.surest(len(self.available), noise_sd)[0]

    def needs_service(self) -> bool:
        statistics = self.statistics
        return bool(
            statistics.results[0] > self.due[0]["results"]
            or statistics.explorations[0] > self.due[0]["explorations"]
        )

    def service(self) -> "DivergenceState":
        self.rule.plan(self.statistics, self.available)
        self.due[0]["results"] = self.statistics.results[0] * (1 + 3 * self.growth)
        self.due[0]["explorations"] = self.statistics.explorations[0] * (1 + self.growth)
        return self


@settings
class DivergencePolicy(Policy):
    """The settings of the policies that weigh evidence by its Kullback-Leibler divergence."""

    spaces = (MetricSpace, Box)

    lipschitz: Positive | None = None
    divergence: Literal["bernoulli", "gaussian"] | None = None
    noise_sd: NonNegative | None = None
    grid_points: GridPoints | None = None
    horizon: Horizon | None = None

    def defaults(self, task: Task) -> dict[str, Any]:
        return {"divergence": "gaussian"}

    def _view(self, task: Task) -> FiniteView:
        points = self.grid_points or 0
        if isinstance(task.space, Box) and not points:
            horizon = known(self.horizon, "horizon")
            points = min(math.ceil(math.sqrt(horizon / math.log(horizon + 1))), _USUAL_MOST_POINTS)
        return FiniteView(task.space, points)

    def _reach(self, view: FiniteView) -> Floats:
        """The most by which each two arms' means can differ."""
        reach: Floats = read_only(known(self.lipschitz, "lipschitz") * view.distances)
        return reach

    def _state(
        self, task: Task, view: FiniteView, rule: Any, growth: float = math.inf
    ) -> PolicyState:
        bernoulli, arms = self.divergence == "bernoulli", len(view)
        noise_sd = 0.5 if bernoulli else known(self.noise_sd, "noise_sd")
        law = divergence_of(bernoulli, noise_sd, task.goal)
        statistics = ArmStatistics(
            law, empty_tally(arms), np.zeros(1, np.int64), np.zeros(1, np.int64)
        )
        results, explorations = (arms - 1.0, 0.0) if growth < math.inf else (growth, growth)
        due = fields(results=results, explorations=explorations)
        return view.playing(DivergenceState(rule, growth, statistics, np.ones(arms, bool), due))
