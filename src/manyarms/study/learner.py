"""A policy's state, run in the interpreter until machine code is worth loading."""

import time
from typing import Any

import numpy as np
from numpy.random import Generator

from manyarms.core.jit.compilation import is_compiled
from manyarms.core.jit.native_policy import NativePolicy
from manyarms.core.protocol import needs_service

# Loading machine code takes longer than this, and a command makes only a call or two.
_INTERPRETED_SECONDS = 0.1
_INTERPRETED_CALLS = 32
# One interpreted pass over a larger state takes longer too.
_INTERPRETED_BYTES = 2**24
_loaded: set[type] = set()


def _kept(value: Any) -> Any:
    """A copy of an action or note, which may be the policy's own buffer."""
    if type(value) is tuple:
        return tuple([_kept(member) for member in value])
    if isinstance(value, np.generic):
        return value.item()
    return value.copy() if isinstance(value, np.ndarray) else value


def _size(value: Any) -> int:
    return sum(map(_size, value)) if isinstance(value, tuple) else getattr(value, "nbytes", 0)


class Agent:
    def __init__(self, state: Any, sign: float, has_just_chosen: bool = False) -> None:
        self.state, self._sign, self.has_just_chosen = state, sign, has_just_chosen
        self._seconds, self._calls = 0.0, 0
        self._native: NativePolicy | None = None
        self._can_compile = is_compiled(state)
        self._is_large = _size(state) > _INTERPRETED_BYTES

    def _service(self) -> None:
        if self._native.needs_service() if self._native else needs_service(self.state):
            self.state, self._native = self.state.service(), None

    def _call(self, method: str, *arguments: Any) -> Any:
        if self._native is not None:
            return getattr(self._native, method)(*arguments)
        worn = self._seconds > _INTERPRETED_SECONDS or self._calls > _INTERPRETED_CALLS
        if self._can_compile and (worn or type(self.state) in _loaded or self._is_large):
            _loaded.add(type(self.state))
            self._native = NativePolicy(self.state)
            return getattr(self._native, method)(*arguments)
        began = time.perf_counter()
        # Machine code gives infinities in silence, and so must this.
        with np.errstate(all="ignore"):
            outcome = getattr(self.state, method)(*arguments)
        self._seconds += time.perf_counter() - began
        self._calls += 1
        return outcome

    def select(self, rng: Generator, context: Any) -> tuple[Any, Any]:
        self._service()
        action, note = self._call("select", rng, context)
        self.has_just_chosen = True
        return _kept(action), _kept(note)

    def update(self, action: Any, value: float, note: Any) -> None:
        # As in the simulator, nothing comes between a choice and the next result.
        if not self.has_just_chosen:
            self._service()
        self.has_just_chosen = False
        self._call("update", action, self._sign * value, note)

    def annotate(self, action: Any, context: Any) -> Any:
        return _kept(self._call("annotate", action, context))

    def recommend(self) -> Any:
        return _kept(self._call("recommend"))

    def can(self, ability: str) -> bool:
        return getattr(self.state, ability, None) is not None
