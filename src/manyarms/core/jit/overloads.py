"""Functions whose Python does not compile, each with the form that Numba uses in its place."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload
from numba.np.random.generator_core import next_uint64
from numpy.random import Generator

from manyarms.core.arrays import Floats


def random_word(rng: Generator) -> int:
    return rng.bit_generator.random_raw()


overload(random_word)(lambda rng: lambda rng: next_uint64(rng.bit_generator))


def is_index(value: Any, count: int) -> bool:
    return isinstance(value, int | np.integer) and bool(0 <= value < count)


def _is_index_natively(value: Any, count: Any) -> Any:
    if isinstance(value, types.Integer):
        return lambda value, count: 0 <= value < count
    return lambda value, count: False


overload(is_index, strict=False)(_is_index_natively)


def write_action(action: Any, row: Floats) -> None:
    """The action's first numbers: an index, a pair, a point, or the first of two points."""
    numbers = np.atleast_1d(np.asarray(action, float))
    numbers = (numbers[0] if numbers.ndim > 1 else numbers)[: len(row)]
    row[: len(numbers)] = numbers


def _write_action_natively(action: Any, row: Any) -> Any:
    def number(action: Any, row: Floats) -> None:
        row[0] = action

    def pair(action: Any, row: Floats) -> None:
        row[0], row[1] = action

    def point(action: Any, row: Floats) -> None:
        for axis in range(min(len(action), len(row))):
            row[axis] = action[axis]

    def points(action: Any, row: Floats) -> None:
        write_action(action[0], row)

    if isinstance(action, types.Array):
        return point if action.ndim == 1 else points
    if isinstance(action, types.BaseTuple):
        return points if isinstance(action[0], types.Array) else pair
    return number


overload(write_action, strict=False)(_write_action_natively)
