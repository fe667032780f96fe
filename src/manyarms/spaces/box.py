"""Boxes of named parameters, which policies see as the unit cube."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.annotations import GivenContext
from manyarms.core.arrays import Floats, Integers, read_only
from manyarms.core.errors import InputError, located, unknown
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Guard, Space
from manyarms.core.settings import checked
from manyarms.spaces.axes import LOGARITHMIC, WHOLE, Categorical, as_axis
from manyarms.spaces.domain import Domain, level_of

MAX_AXES = 100


@compiled
class UnitCube(NamedTuple):
    """The unit cube, and its map onto a box."""

    scales: Integers  # (D,)
    lows: Floats  # (D,)
    highs: Floats  # (D,)

    def allows(self, unit: Floats) -> bool:
        inside = len(unit) == len(self.scales)
        for axis in range(len(unit)):
            inside &= 0.0 <= unit[axis] <= 1.0
        return inside

    def place(self, unit: Floats, point: Floats) -> None:
        for axis in range(len(point)):
            low, high = self.lows[axis], self.highs[axis]
            if self.scales[axis] == WHOLE:
                value = low + level_of(unit[axis], high - low + 1.0)
            elif self.scales[axis] == LOGARITHMIC:
                value = math.exp(math.log(low) + unit[axis] * (math.log(high) - math.log(low)))
            else:
                value = low + unit[axis] * (high - low)
            point[axis] = min(max(value, low), high)


@compiled
class ContextGuard(NamedTuple):
    actions: UnitCube
    contexts: UnitCube

    def admits(self, context: Floats | None) -> bool:
        if context is None:
            return False
        return not isinstance(context, dict) and self.contexts.allows(context)

    def allows(self, unit: Floats) -> bool:
        return self.actions.allows(unit)


class Box(Space):
    """Parameters by name, each `(low, high)`, `Integer(...)`, `Log(...)` or `Categorical(...)`.

    To a policy an action is an array in the unit cube, with one entry for each axis, in order.

    Examples:
        >>> box = continuous.Box({"heat": (20, 80), "runs": continuous.Integer(1, 5)})
        >>> box.name([0.5, 0.5])
        {'heat': 50.0, 'runs': 3}
    """

    family = "continuous"

    @checked
    def __init__(self, axes: Mapping[str, Any]) -> None:
        if not 1 <= len(axes) <= MAX_AXES:
            raise InputError(f"a Box has from 1 to {MAX_AXES} axes, not {len(axes)}")
        self.axes = {}
        for name, given in axes.items():
            with located(f"axis {name!r}"):
                self.axes[name] = as_axis(given)
        self.dimension = len(self.axes)
        self.cube = cube = UnitCube(
            read_only(np.array([axis.scale for axis in self.axes.values()], np.int64)),
            read_only(np.array([axis.low for axis in self.axes.values()], np.float64)),
            read_only(np.array([axis.high for axis in self.axes.values()], np.float64)),
        )
        widths = cube.highs - cube.lows
        self.levels = read_only(np.where((cube.scales == WHOLE) | (widths == 0), widths + 1, 0.0))
        """How many values each axis has; 0 for a real one that is not held fixed."""
        self.unordered = read_only(
            np.array([isinstance(axis, Categorical) for axis in self.axes.values()])
        )

    @property
    def domain(self) -> Domain:
        """Its points in the unit cube, for a search."""
        return Domain(self.levels, self.unordered)

    def __str__(self) -> str:
        return f"a box over {', '.join(self.axes)}"

    @property
    def action_form(self) -> str:
        return f"an array of {self.dimension} numbers from 0 to 1"

    def guard(self) -> Guard:
        return self.cube

    def point(self, action: Floats) -> Floats:
        """A point of the unit cube, in the box's own units."""
        point = np.empty(self.dimension)
        self.cube.place(action, point)
        return point

    def parameters(self, point: Floats) -> dict[str, Any]:
        pairs = zip(self.axes.items(), point, strict=True)
        return {name: axis.value(coordinate) for (name, axis), coordinate in pairs}

    def name(self, action: Floats) -> dict[str, Any]:
        return self.parameters(self.point(action))

    def value_text(self, name: str, value: object) -> str:
        """To about a thousandth of its axis."""
        axis = self.axes[name]
        if not isinstance(value, float) or isinstance(axis, Categorical):
            return str(value)
        span = abs(value) if axis.scale == LOGARITHMIC else axis.high - axis.low
        return f"{round(value, 3 - math.floor(math.log10(span))) if span else value:.12g}"

    def label(self, parameters: Mapping[str, object]) -> str:
        return " ".join(
            f"{name}={self.value_text(name, each)}" for name, each in parameters.items()
        )

    def action(self, parameters: object) -> Floats:
        """The inverse of `name`: a dict in the user's units, as a point of the unit cube."""
        if not isinstance(parameters, Mapping):
            raise InputError(
                f"expected a dict with a value for each of {list(self.axes)}, not {parameters!r}"
            )
        for name in parameters:
            if name not in self.axes:
                raise unknown("parameter", name, self.axes)
        units = []
        for name, axis in self.axes.items():
            if name not in parameters:
                raise InputError(f"the parameter {name!r} has no value")
            with located(f"parameter {name!r}"):
                units.append(axis.unit(parameters[name]))
        return np.array(units)


class ContextBox(Box):
    """A Box of actions, chosen after seeing a point of the box `contexts`.

    `contexts` has axes as a Box has. To a policy a context is an array in their unit cube.

    Examples:
        >>> doses = continuous.ContextBox({"dose": (0, 10)}, contexts={"weight": (40, 120)})
        >>> ticket = ma.Study.create(None, doses).ask({"weight": 70})
    """

    @checked
    def __init__(self, axes: Mapping[str, Any], contexts: Mapping[str, Any]) -> None:
        super().__init__(axes)
        with located("contexts"):
            self.context_box = Box(contexts)
        self.contexts = self.context_box.axes
        for name in self.contexts:
            if name in self.axes:
                raise InputError(f"{name!r} names both a context and an axis of the actions")

    def __str__(self) -> str:
        return f"{super().__str__()}, given {', '.join(self.contexts)}"

    def guard(self) -> Guard:
        return ContextGuard(self.cube, self.context_box.cube)

    def context(self, value: GivenContext | None) -> Floats:
        """A user's context, a dict in the user's units, as `select` takes it."""
        with located("context"):
            return self.context_box.action(value)
