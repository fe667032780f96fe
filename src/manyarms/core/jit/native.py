"""Turns functions over states into machine code, and never serves stale code."""

import contextlib
import functools
import gc
import reprlib
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary

import numba
import numpy as np
from numba import cloudpickle as cloudpickle  # sends users' code to workers
from numba import types
from numba.extending import is_jitted

from manyarms.core.errors import InputError
from manyarms.core.jit.code_cache import is_cached, through_cache
from manyarms.core.jit.compilation import IS_ENABLED
from manyarms.core.jit.fingerprint import fingerprint, is_ours, reachable
from manyarms.core.jit.mistakes import explained, refuse_known_mistakes
from manyarms.core.jit.notice import announcing
from manyarms.core.jit.pipeline import EntryCompiler

_SIMPLE_TYPES = {type(None), bool, float, np.int64, np.float64}

before_compiling: ContextVar[Callable[[], None] | None] = ContextVar("prepare", default=None)
"""Lets a caller give up a lock that others should not wait for while code compiles or loads."""

_waited = ContextVar("waited", default=0.0)
_lock = threading.Lock()
_entries: dict[object, Callable[..., Any]] = {}
_variants: dict[Hashable, type] = {}
_jitted_as: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def _current_variant(cls: type) -> type:
    """A class that Numba has not seen before whenever a user's methods or constants change."""
    if is_ours(cls):
        return cls
    key = cls, fingerprint(cls)
    if key not in _variants:
        _variants.setdefault(key, type(cls.__name__, (cls,), {"__module__": cls.__module__}))
    return _variants[key]


def refresh_jitted(holder: Any) -> None:
    """Recompile the user's `@njit` functions within `holder` whose globals have since changed."""
    functions = [value for value, _ in reachable(holder) if is_jitted(value) and not is_ours(value)]
    # Callees were found after their callers, and must be ready first.
    for function in reversed(functions):
        now = fingerprint(function)
        if _jitted_as.setdefault(function, now) != now:
            function.recompile()
            _jitted_as[function] = now


def _numba_type(value: Any) -> Any:
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        members = [_numba_type(member) for member in value]
        return types.BaseTuple.from_types(members, _current_variant(type(value)))
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([_numba_type(member) for member in value])
    return numba.typeof(value)


def _state_classes(kind: Any) -> Iterator[type]:
    if isinstance(kind, types.BaseNamedTuple):
        yield kind.instance_class
    if isinstance(kind, types.BaseTuple | tuple):
        for member in kind:
            yield from _state_classes(member)


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Numba makes so many objects that looking for cycles slows it markedly."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


def _cache_key(signature: tuple[Any, ...]) -> str:
    names = [(cls.__module__, cls.__qualname__) for cls in _state_classes(signature)]
    return repr(names) + repr(signature)


@functools.cache
def _compile(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    """The entry point, and the dispatcher that keeps it alive."""
    classes = list(_state_classes(signature))
    # What a user's code depends on cannot be known for sure, so it never goes to disk.
    ours = all(map(is_ours, [function, *classes]))

    def build(source: Any, cache: bool) -> tuple[Any, Any]:
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        dispatcher = numba.njit(source, cache=cache, pipeline_class=EntryCompiler, **options)
        return dispatcher.compile(signature), dispatcher

    if ours:
        with announcing():
            return through_cache(build, function, _cache_key(signature))
    refuse_known_mistakes(classes)
    try:
        with announcing():
            return build(function, False)
    except Exception as error:  # not all of Numba's refusals are NumbaErrors
        raise explained(classes, error) from None


def _layout(value: Any) -> object:
    """All that decides a value's Numba type, which takes ten times as long to build."""
    kind = type(value)
    if kind in _SIMPLE_TYPES:
        return kind
    if kind is int:
        return kind, value.bit_length() < 64
    if kind is np.ndarray:
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, np.random.Generator):
        return np.random.Generator
    if isinstance(value, tuple):
        return kind is tuple or _current_variant(kind), *[_layout(each) for each in value]
    try:
        return numba.typeof(value)
    except ValueError:
        raise InputError(
            "compiled code takes NumPy arrays, numbers and compiled states, and cannot be given "
            f"the {kind.__name__} {reprlib.repr(value)}"
        ) from None


def machine_code(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """`function`, compiled for arguments of exactly these types, which it does not check again."""
    if not IS_ENABLED:
        return function
    key = function, _layout(arguments)
    if key not in _entries:
        if (prepare := before_compiling.get()) is not None:
            prepare()
        began = time.perf_counter()
        with _lock, _without_collections():
            _entries[key] = _compile(function, _numba_type(arguments).types)[0]
        _waited.set(_waited.get() + time.perf_counter() - began)
    return _entries[key]


def is_ready(function: Callable[..., Any], *arguments: Any) -> bool:
    """Whether `machine_code` need not compile."""
    if (function, _layout(arguments)) in _entries:
        return True
    return is_cached(function, _cache_key(_numba_type(arguments).types))


def returned_type(function: Callable[..., Any], *arguments: Any) -> Any:
    """The Numba type of what `machine_code(function, *arguments)` returns."""
    machine_code(function, *arguments)
    dispatcher = _compile(function, _numba_type(arguments).types)[1]
    return dispatcher.nopython_signatures[0].return_type


def working_time() -> float:
    """A clock that stands still while this thread compiles or loads code."""
    return time.perf_counter() - _waited.get()


def is_compiling() -> bool:
    return _lock.locked()


class NativeCall:
    """Calls `function(state, ...)` in machine code, for states of one type, at little cost."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._entries: dict[object, Callable[..., Any]] = {}

    def __call__(self, state: Any, *arguments: Any) -> Any:
        layout = _layout(arguments)
        if layout not in self._entries:
            self._entries[layout] = machine_code(self._function, state, *arguments)
        return self._entries[layout](state, *arguments)
