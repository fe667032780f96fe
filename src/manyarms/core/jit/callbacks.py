"""Any objective behind one C signature, so that one compiled loop serves them all.

Nothing of the objective is built into that loop, so an edit to it can leave nothing stale.
"""

import ctypes
import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import is_jitted

from manyarms.core.annotations import Value
from manyarms.core.arrays import Floats
from manyarms.core.jit.code_cache import through_cache
from manyarms.core.jit.compilation import IS_ENABLED
from manyarms.core.jit.fingerprint import fingerprint, is_ours

Function = Callable[[Floats], Value]

_C_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_ssize_t)


@functools.cache
def _compiled_callback(function: Function, version: str) -> Any:
    def call(address: Any, size: int) -> float:
        try:
            return float(function(numba.carray(address, size, np.float64)))
        except Exception:
            return math.nan

    def build(source: Any, cache: bool) -> Any:
        return numba.cfunc(types.float64(types.voidptr, types.intp), cache=cache)(source)

    if is_jitted(function):
        try:
            return build(call, False)
        except numba.core.errors.TypingError:
            # It returns something other than a number, such as an array of one.
            return None
    if is_ours(function) and hasattr(function, "__name__"):
        return through_cache(build, call, function.__name__)
    return None


def native_callback(function: Function) -> Any:
    """Machine code that gives NaN where `function` raises; None if `function` is plain Python."""
    if IS_ENABLED and (is_jitted(function) or is_ours(function)):
        return _compiled_callback(function, fingerprint(function))
    return None


def python_callback(function: Function, on_failure: Callable[[BaseException], None]) -> Any:
    """A C function that calls Python, and gives NaN where `function` raises."""
    # A thread passes the same buffer each round, and making its view costs more than most calls.
    views: dict[int, Floats] = {}

    def call(address: int, size: int) -> float:
        try:
            view = views.get(address)
            if view is None:
                memory = (ctypes.c_double * size).from_address(address)
                view = views[address] = np.frombuffer(memoryview(memory))
            return float(function(view))
        except BaseException as error:  # ctypes would print it and carry on
            on_failure(error)
            return math.nan

    return _C_FUNCTION(call)
