"""Test functions with known optima, all to be maximised, with values of the order of 1."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from manyarms.continuous.environments.objective import DEFAULT_NOISE, Objective
from manyarms.core.arrays import Floats, Numbers, as_finite
from manyarms.core.errors import InputError
from manyarms.core.jit.callbacks import Function
from manyarms.core.jit.compilation import kernel
from manyarms.core.noise import AnyNoise, Noise
from manyarms.core.settings import checked
from manyarms.spaces.box import MAX_AXES, Box

MAX_SHIFT = 0.4

_SLOW_DECAY, _FAST_DECAY = -math.log2(0.8), -math.log2(0.3)
_ACKLEY_SCALE = 20 + math.e - 1 / math.e - 20 * math.exp(-0.2 * math.sqrt(0.5))


@kernel
def garland(point: Floats) -> float:
    x: float = point[0]
    return x * (1.0 - x) * (4.0 - math.sqrt(abs(math.sin(60.0 * x))))


@kernel
def double_sine(point: Floats) -> float:
    distance = 2.0 * abs(point[0] - 0.5)
    if distance == 0.0:
        return 0.0
    log_distance = math.log(distance)
    lower, upper = math.exp(_SLOW_DECAY * log_distance), math.exp(_FAST_DECAY * log_distance)
    return (lower - upper) * (1.0 + math.sin(math.pi * log_distance / math.log(2.0))) / 2.0 - lower


@kernel
def difficult_function(point: Floats) -> float:
    distance: float = abs(point[0] - 0.5)
    if distance == 0.0:
        return 0.0
    return -distance * distance if math.log(distance) % 1.0 >= 0.5 else -math.sqrt(distance)


@kernel
def himmelblau(point: Floats) -> float:
    one: float = point[0] * point[0] + point[1] - 11.0
    other: float = point[0] + point[1] * point[1] - 7.0
    return -(one * one + other * other) / 890.0


@kernel
def ackley(point: Floats) -> float:
    x, y = point[0], point[1]
    funnel = 20.0 * math.exp(-0.2 * math.sqrt((x * x + y * y) / 2.0))
    ripple = math.exp((math.cos(math.tau * x) + math.cos(math.tau * y)) / 2.0)
    return (funnel - 20.0 + ripple - math.e) / _ACKLEY_SCALE


@kernel
def rastrigin(point: Floats) -> float:
    total = 0.0
    for x in point:
        total += 10.0 + x * x - 10.0 * math.cos(math.tau * x)
    return -total / (20.0 * len(point))


class _TestFunction(Objective):
    function: ClassVar[Function]
    side: ClassVar[tuple[float, float]] = (0.0, 1.0)
    optimum: ClassVar[float] = 0.0
    dimension = 1

    @checked
    def __init__(self, noise: AnyNoise = DEFAULT_NOISE, shift: Numbers = 0.0) -> None:
        self._build(noise, shift)

    def _build(self, noise: Noise, shift: Any) -> None:
        """`shift` moves the box by a share of its width, for all axes or for each."""
        self.shift = as_finite(
            [shift] * self.dimension if np.isscalar(shift) else shift, "shift", 1
        )
        if len(self.shift) != self.dimension or np.abs(self.shift).max() > MAX_SHIFT:
            raise InputError(
                f"shift must be a number from -{MAX_SHIFT} to {MAX_SHIFT}, or a list of "
                f"{self.dimension} of them, so that the optimum stays inside the box"
            )
        low, high = self.side
        moves = enumerate(self.shift * (high - low), start=1)
        box = Box({f"x{axis}": (low + move, high + move) for axis, move in moves})
        super().__init__(type(self).function, box, self.optimum, noise)


class Garland(_TestFunction):
    """`x (1 - x) (4 - sqrt|sin 60x|)` on [0, 1]: many cusps, the highest at pi / 6."""

    function = garland
    optimum = 4 * (math.pi / 6) * (1 - math.pi / 6)


class DoubleSine(_TestFunction):
    """Swings between two envelopes of different smoothness on [0, 1], up to 0 at 1/2."""

    function = double_sine


class DifficultFunction(_TestFunction):
    """Jumps between `-y^2` and `-sqrt(y)`, for `y = |x - 1/2|` on [0, 1]."""

    function = difficult_function


class Himmelblau(_TestFunction):
    """Himmelblau's function on [-5, 5]^2, over -890: four smooth peaks of 0."""

    function = himmelblau
    side = (-5.0, 5.0)
    dimension = 2


class Ackley(_TestFunction):
    """Ackley's function on [-1, 1]^2, negated and scaled: a sharp peak of 0 at the origin."""

    function = ackley
    side = (-1.0, 1.0)
    dimension = 2


class Rastrigin(_TestFunction):
    """Rastrigin's function on [-1, 1]^D, over -20 D: 0 at the origin, among near-equal peaks."""

    function = rastrigin
    side = (-1.0, 1.0)

    @checked
    def __init__(
        self,
        noise: AnyNoise = DEFAULT_NOISE,
        shift: Numbers = 0.0,
        dimension: Annotated[int, Field(ge=1, le=MAX_AXES)] = 2,
    ) -> None:
        self.dimension = dimension
        self._build(noise, shift)
