"""Machine code on disk. A cache that is stale, damaged or unwritable costs time and no more."""

import hashlib
import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target

from manyarms.core.jit.fingerprint import SOURCE_DIGEST

_SOURCES = SOURCE_DIGEST[:12]
_DIGITS = 20


def _named_copy(function: Any, key: str) -> FunctionType:
    """A copy of `function` with cache files of its own for this key, machine and sources.

    Numba watches only the file of the function that it caches, and its shared index can be
    crossed by two processes that compile at once. A file name for each digest avoids both.
    """
    machine = numba.__version__, cpu_target.target_context.codegen().magic_tuple()
    digest = hashlib.sha256(repr((key, machine)).encode()).hexdigest()
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{_SOURCES}_{digest[:_DIGITS]}"
    return copy


def _delete(folder: Path, is_useless: Callable[[str], bool]) -> None:
    for path in folder.glob(f"*_{'[0-9a-f]' * _DIGITS}-*.nb[ic]"):
        if is_useless(path.name):
            with suppress(OSError):
                path.unlink()


def is_cached(function: Any, key: str) -> bool:
    copy = _named_copy(function, key)
    with suppress(RuntimeError):
        return any(Path(FunctionCache(copy).cache_path).glob(f"*{copy.__qualname__}-*.nbc"))
    return False


def through_cache(build: Callable[[Any, bool], Any], function: Any, key: str) -> Any:
    """`build(function, cache)`, with Numba's cache on if it can be used."""
    copy = _named_copy(function, key)
    try:
        folder = Path(FunctionCache(copy).cache_path)
    except RuntimeError:
        logging.getLogger("manyarms").info(
            "No folder can hold compiled code. Set NUMBA_CACHE_DIR to keep it between runs."
        )
        return build(function, False)
    # Numba gives each installation a folder of its own, so these are of sources now replaced.
    _delete(folder, lambda name: _SOURCES not in name)
    try:
        return build(copy, True)
    except (OSError, EOFError, pickle.UnpicklingError):
        _delete(folder, lambda name: copy.__qualname__ in name)
        return build(function, False)
