"""Functions whose Python does not compile, each with the form that Numba uses in its place."""

import ctypes
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, overload, type_callable
from numba.np.random.generator_core import next_uint64
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import INLINED


def random_word(rng: Generator) -> int:
    return rng.bit_generator.random_raw()


overload(random_word)(lambda rng: lambda rng: next_uint64(rng.bit_generator))


def copy_unless_compiled(buffer: Floats) -> Floats:
    """Plain Python may keep the array that it is given; a compiled state cannot."""
    return buffer.copy()


overload(copy_unless_compiled, jit_options=INLINED)(lambda buffer: lambda buffer: buffer)


def copy_memory(target: int, source: int, size: int) -> None:
    """That many bytes, from one address to another."""
    ctypes.memmove(int(target), int(source), int(size))


def _lower_copy_memory(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    target, source = (builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2])
    cgutils.raw_memcpy(builder, target, source, arguments[2], 1)
    return context.get_dummy_value()


type_callable(copy_memory)(lambda context: lambda target, source, size: types.none)
lower_builtin(copy_memory, types.int64, types.int64, types.int64)(_lower_copy_memory)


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


def count_action(action: Any, counts: Integers) -> None:
    """Add one for the arm, or for each of a pair, unless `counts` is empty."""
    if len(counts):
        for arm in action if hasattr(action, "__len__") else [action]:
            counts[int(arm)] += 1


def _count_action_natively(action: Any, counts: Any) -> Any:
    def arm(action: Any, counts: Integers) -> None:
        if len(counts):
            counts[np.uint64(action)] += 1

    def pair(action: Any, counts: Integers) -> None:
        if len(counts):
            counts[np.uint64(action[0])] += 1
            counts[np.uint64(action[1])] += 1

    if isinstance(action, types.Number | types.Boolean):
        return arm
    is_array = isinstance(action, types.Array)
    member = action.dtype if is_array and action.ndim == 1 else None if is_array else action[0]
    return pair if isinstance(member, types.Integer) else lambda action, counts: None


overload(count_action, strict=False, jit_options=INLINED)(_count_action_natively)
