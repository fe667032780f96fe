"""The continuous-armed environments: a function of the action, seen through noise."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from manyarms.continuous.environments.evaluation import (
    CheckedFunction,
    raise_failure,
    unbeatable,
)
from manyarms.continuous.environments.landscape import over_arms, over_box
from manyarms.continuous.environments.states import (
    REGRET_KINDS,
    BoxObjectiveState,
    ContextObjectiveState,
)
from manyarms.continuous.lower_bound import lipschitz_lower_bound, steepest_slope
from manyarms.continuous.metric import MetricSpace
from manyarms.core.arrays import Floats, Integers, Numbers, as_finite, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.callbacks import Function
from manyarms.core.noise import AnyNoise, Bernoulli, Gaussian, Noise, require_possible_mean
from manyarms.core.protocol import Environment, Space, sign_of
from manyarms.core.settings import Goal, Real, checked
from manyarms.finite.bandit import ArmMeansState, BanditState
from manyarms.spaces.box import Box, ContextBox

DEFAULT_NOISE = Gaussian(0.1)

_PROBES = 64
# Beyond this the linear programme would hold up every simulation.
_MOST_ARMS_BOUNDED = 200


def _facts(noise: Noise, means: Floats, spread: float, slope: float) -> dict[str, Any]:
    low, high = noise.feedback_range(float(means.min()), float(means.max()))
    return {
        "bounds": (low, high if high > low else low + abs(low) + 1.0),
        "noise_sd": noise.noise_sd,
        "divergence": "bernoulli" if isinstance(noise, Bernoulli) else "gaussian",
        "nu": spread or 1.0,
        "lipschitz": slope or 1.0,
    }


@functools.cache
def _probes(dimension: int) -> tuple[Floats, Floats]:
    """Points of the unit cube, and their distances. A Latin hypercube parts them on every axis."""
    levels = np.tile((np.arange(_PROBES) + 0.382) / _PROBES, (dimension, 1))
    units = np.random.default_rng(0).permuted(levels, axis=1).T
    return read_only(units), read_only(np.abs(units[:, None] - units).max(axis=2))


def _probe(f: CheckedFunction, box: Box) -> dict[str, Any]:
    """The facts that the values at the probes suggest."""
    units, distances = _probes(box.dimension)
    points = [box.point(unit) for unit in units]
    values = np.array([f(point) for point in points])
    bests = np.array([f.best(point) for point in points])
    spread = float(np.abs(values - bests).max())
    # A peak that the probes missed must climb to `best` within half the space between them.
    climb = float(np.abs(values - bests).min()) * 2 * _PROBES ** (1 / box.dimension)
    slope = max(steepest_slope(values, distances), climb)
    return _facts(f.noise, np.append(values, bests), spread, max(slope, spread))


class Objective(Environment):
    """The feedback at a point x of `space` is `f(x)` with noise, and the regret is `|best - f(x)|`.

    On a Box, `f` takes a 1-D array in the box's units and order. It is plain Python or, to be
    faster and to use every core, `@numba.njit`. It has no noise of its own, and `best` is its
    optimal value. Before the first run `f` is called at 64 fixed points. The range and the steepest
    slope that they show, or that it would take to reach `best` between them, are the defaults of
    policies that take the function's smoothness as known.

    On a MetricSpace, `f` is a list of the arms' means, or a function of an arm's point (of its
    index, if the space has no points). `best` is then found by looking.

    Simple regret is the regret of the point that the policy recommends; NaN if it has none.
    """

    regret_kinds = REGRET_KINDS

    @checked
    def __init__(
        self,
        f: Function | Numbers,
        space: Space,
        best: Real | None = None,
        noise: AnyNoise = DEFAULT_NOISE,
        goal: Goal = "maximize",
    ) -> None:
        self.f, self.space, self.noise, self.goal = f, space, noise, goal
        self.best = math.nan if best is None else best
        if isinstance(space, MetricSpace):
            self._tabulate(space)
        elif isinstance(space, ContextBox):
            raise InputError("Objective: a ContextBox needs a ContextualObjective")
        elif not isinstance(space, Box):
            raise InputError(f"Objective: space must be a Box or a MetricSpace, not {space}")
        elif not callable(f):
            raise InputError(f"Objective: on a Box, f should be callable, but is {f!r}")
        elif best is None:
            raise InputError("Objective: missing the setting 'best', the optimal value of f")
        else:
            self.value = CheckedFunction("f", f, space.parameters, self._best_at, noise, goal)
        require_possible_mean(noise, self.best, "at the best point")

    def _best_at(self, point: Any) -> float:
        return self.best

    def _tabulate(self, space: MetricSpace) -> None:
        f: Any = self.f
        if not callable(f):
            listed = as_finite(f, "f", 1)
            if len(listed) != len(space):
                raise InputError(f"f lists {len(listed)} means for {len(space)} arms")
        mean: Callable[[Any], Any] = (
            (lambda arm: f(arm if space.points is None else space.points[arm].copy()))
            if callable(f)
            else listed.item
        )
        value = CheckedFunction(
            "f", mean, lambda arm: f"arm {space.name(arm)!r}", self._best_at, self.noise, self.goal
        )
        self.means = read_only(np.array([value(arm) for arm in range(len(space))]))
        found = float(self.means.max() if self.goal == "maximize" else self.means.min())
        if abs(found - self.best) > 1e-3 * abs(found) + 1e-9:
            raise InputError(f"best = {self.best:g}, but the best arm has {found:g}; leave it out")
        self.best = found

    @property
    def _is_finite(self) -> bool:
        return isinstance(self.space, MetricSpace)

    @functools.cached_property
    def _slope(self) -> float:
        return steepest_slope(self.means, self.space.distances)

    def facts(self, horizon: int) -> dict[str, Any]:
        if self._is_finite:
            return _facts(self.noise, self.means, float(np.ptp(self.means)), self._slope)
        return _probe(self.value, self.space)

    def lower_bound(self, rounds: Integers) -> Floats | None:
        """On few arms, the asymptotic bound for functions that are no steeper than this one."""
        usual_noise = isinstance(self.noise, Bernoulli | Gaussian) and self.noise.noise_sd > 0
        if type(self.space) is not MetricSpace or not usual_noise:
            return None
        if len(self.space) > _MOST_ARMS_BOUNDED:
            return None
        constant = lipschitz_lower_bound(self.means, self.space, self._slope, self.noise, self.goal)
        return constant * np.log(rounds)

    def landscape(self) -> dict[str, Any] | None:
        """The function over the arms, or on a grid; None for a box of more than two axes."""
        if self._is_finite:
            return over_arms(self.space, self.means)
        return over_box(self.space, lambda unit: self.value(self.space.point(unit)))

    @property
    def calls_python(self) -> bool:
        return not self._is_finite and self.value.calls_python

    def start(self, horizon: int) -> BoxObjectiveState | BanditState:
        guard, noise = self.space.guard(), self.noise.start()
        if self._is_finite:
            gaps = read_only(sign_of(self.goal) * (self.best - self.means))
            return BanditState(ArmMeansState(self.means, gaps, noise))
        best, point = np.array([self.best]), np.zeros(self.space.dimension)
        return BoxObjectiveState(self.value.start(len(point)), guard, noise, best, point)

    def explain(self, action: Floats) -> None:
        raise_failure()


class ContextualObjective(Environment):
    """Each round shows a uniform context, and the feedback is `f(context, action)` with noise.

    `f` takes one 1-D array: the context's values and then the action's, in their own units.
    `best` takes the context's values alone, and gives the optimal value of `f` there. Each is plain
    Python or `@numba.njit`. Simple regret is taken at the context of the checkpoint's round.
    """

    regret_kinds = REGRET_KINDS

    @checked
    def __init__(
        self,
        f: Function,
        space: ContextBox,
        best: Function,
        noise: AnyNoise = DEFAULT_NOISE,
        goal: Goal = "maximize",
    ) -> None:
        self.f, self.space, self.best, self.noise, self.goal = f, space, best, noise, goal
        self._joint = Box({**space.contexts, **space.axes})
        place = space.context_box.parameters
        self._best = CheckedFunction("best", best, place, unbeatable, noise, goal)
        self._f = CheckedFunction("f", f, self._joint.parameters, self._best_at, noise, goal)

    def _best_at(self, point: Floats) -> float:
        return self._best(point[: len(self.space.contexts)])

    def facts(self, horizon: int) -> dict[str, Any]:
        return _probe(self._f, self._joint)

    @property
    def calls_python(self) -> bool:
        return self._f.calls_python or self._best.calls_python

    def start(self, horizon: int) -> ContextObjectiveState:
        point, contexts = np.zeros(self._joint.dimension), self.space.context_box
        f, best = self._f.start(len(point)), self._best.start(contexts.dimension)
        box = BoxObjectiveState(f, self.space.cube, self.noise.start(), np.zeros(1), point)
        return ContextObjectiveState(box, best, contexts.cube, np.zeros(contexts.dimension))

    def explain(self, action: Floats) -> None:
        raise_failure()
