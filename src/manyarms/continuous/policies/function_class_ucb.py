"""Optimism over a class of functions."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.continuous.function_class import FunctionClass
from manyarms.core.arrays import Flags, Floats, Integers, read_only, transposed
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known, sign_of
from manyarms.core.settings import Fraction, NonNegative, settings


@compiled
class FunctionClassUCBState(NamedTuple):
    beta: float
    values: Floats  # (K, F)
    peaks: Floats  # (F,) each function's highest value
    best_arms: Integers  # (F,)
    counts: Floats  # (K,)
    losses: Floats  # (F,) sums of squared errors
    distances: Floats  # (F,) sums over the plays of squared differences from the fit
    fit: Integers  # (1,) the function with the least loss
    available: Flags  # (K,)

    def select(self, rng: Generator, context: None) -> tuple[int, None]:
        boldest = self.boldest(self.peaks)
        if self.available[self.best_arms[boldest]]:
            return self.best_arms[boldest], None
        best, highest = 0, -math.inf
        for arm in range(len(self.counts)):
            bound = self.values[arm, self.boldest(self.values[arm])]
            if self.available[arm] and bound > highest:
                best, highest = arm, bound
        return best, None

    def update(self, arm: int, reward: float, note: None) -> None:
        self.counts[arm] += 1.0
        values, fit = self.values[arm], self.fit[0]
        for function in range(len(values)):
            self.losses[function] += (values[function] - reward) * (values[function] - reward)
        for function in range(len(values)):
            fit = function if self.losses[function] < self.losses[fit] else fit
        if fit == self.fit[0]:
            self.add_distances(arm, 1.0)
            return
        self.fit[0] = fit
        for function in range(len(values)):
            self.distances[function] = 0.0
        for played in range(len(self.counts)):
            if self.counts[played]:
                self.add_distances(played, self.counts[played])

    def annotate(self, arm: int, context: None) -> None:
        return None

    def recommend(self) -> int:
        return int(self.best_arms[self.fit[0]])

    def boldest(self, values: Floats) -> int:
        """The plausible function with the highest of these values. The fit wins a tie."""
        best: int = self.fit[0]
        for function in range(len(values)):
            if values[function] > values[best] and self.distances[function] <= self.beta:
                best = function
        return best

    def add_distances(self, arm: int, plays: float) -> None:
        values, fitted = self.values[arm], self.values[arm, self.fit[0]]
        for function in range(len(values)):
            difference = values[function] - fitted
            self.distances[function] += plays * difference * difference


@settings
class FunctionClassUCB(Policy):
    """Play the action that is best under the most hopeful function that still fits the results.

    With g the least-squares fit in the class F, the plausible functions are those with
    `sum over plays of (f(a) - g(a))^2 <= 8 noise_sd^2 ln(|F| / delta)`. It recommends the best
    action under g.

    Paper: Russo and Van Roy (2013), "Eluder Dimension and the Sample Complexity of Optimistic
    Exploration".
    Assumes: the true function is in the class, and the noise is subgaussian.
    Guarantee: with chance 1 - 2 delta, regret O(noise_sd sqrt(E n ln(|F| / delta))) plus a
    constant, E being the class's eluder dimension. The plotted bound takes for E the number of
    actions that are best under some function.
    Cost: O(|F|) a round, and O(|F| K) when the fit changes or its choice is not available.
    Departures: the class is finite.
    """

    spaces = (FunctionClass,)

    noise_sd: NonNegative | None = None
    delta: Fraction = 0.05

    def regret_bound(self, task: Task, rounds: Integers) -> Floats | None:
        if not task.facts.get("in_class") or self.noise_sd < task.facts["noise_sd"]:
            return None
        table = sign_of(task.goal) * task.space.functions
        # Only these actions are ever played, so their number caps the eluder dimension.
        arms, gap = len(np.unique(table.argmax(axis=1))), np.ptp(table, axis=1).max()
        likely = arms * gap + 4 * np.sqrt(arms * self._beta(task) * rounds)
        bound: Floats = likely + 2 * self.delta * gap * rounds
        return bound

    def start(self, task: Task) -> FunctionClassUCBState:
        table = sign_of(task.goal) * task.space.functions
        functions, arms = table.shape
        return FunctionClassUCBState(
            beta=self._beta(task),
            values=transposed(table),
            peaks=read_only(table.max(axis=1)),
            best_arms=read_only(table.argmax(axis=1)),
            counts=np.zeros(arms),
            losses=np.zeros(functions),
            distances=np.zeros(functions),
            fit=np.zeros(1, np.int64),
            available=np.ones(arms, bool),
        )

    def _beta(self, task: Task) -> float:
        noise_sd: float = known(self.noise_sd, "noise_sd")
        return 8 * noise_sd**2 * math.log(len(task.space.functions) / self.delta)
