"""A policy's state, run in the interpreter until machine code is worth loading."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from manyarms.core.arrays import Flags, Floats, Integers, kept
from manyarms.core.jit.borrowing import borrow
from manyarms.core.jit.compilation import compiled, is_compiled
from manyarms.core.jit.native import NativeCall
from manyarms.core.jit.native_policy import NativePolicy, can_select
from manyarms.core.protocol import needs_service

# Loading machine code takes longer than this, and a command makes only a call or two.
_LOADING_SECONDS, _LOADING_CALLS = 0.1, 32
# Compiling takes seconds, which a study of a hundred trials would never win back.
_COMPILING_SECONDS, _COMPILING_CALLS = 3.0, 400
_INTERPRETED_RESULTS = 500
# One interpreted pass over a larger state takes longer too.
_INTERPRETED_BYTES = 2**24


@dataclass
class _Use:
    """What this process has spent on one class of state."""

    calls: int = 0
    seconds: float = 0.0
    serviced: float = 0.0  # seconds that machine code would not save
    is_looked_up: bool = False
    is_native: bool = False

    def is_worth_loading(self) -> bool:
        return self.seconds > _LOADING_SECONDS or self.calls > _LOADING_CALLS

    def is_worth_compiling(self) -> bool:
        is_long = self.seconds > _COMPILING_SECONDS or self.calls > _COMPILING_CALLS
        return is_long and self.seconds > self.serviced


_uses: defaultdict[type, _Use] = defaultdict(_Use)


def _size(value: Any) -> int:
    return sum(map(_size, value)) if isinstance(value, tuple) else getattr(value, "nbytes", 0)


@compiled
class _Rows(NamedTuple):
    rows: Any

    def at(self, row: int) -> Any:
        return self.rows[row]


@compiled
class _Pairs(NamedTuple):
    rows: Integers

    def at(self, row: int) -> tuple[int, int]:
        return self.rows[row, 0], self.rows[row, 1]


@compiled
class _Nothing(NamedTuple):
    rows: None = None

    def at(self, row: int) -> None:
        return None


def _rows_or_nothing(contexts: Any) -> _Rows | _Nothing:
    return _Nothing() if contexts is None else _Rows(contexts)


def _teach(owned: Any, actions: Any, feedbacks: Floats, contexts: Any, start: int) -> int:
    """Goes on until the state needs service, and returns the first result not yet taught."""
    state = borrow(owned)
    for row in range(start, len(feedbacks)):
        action = actions.at(row)
        state.update(action, feedbacks[row], state.annotate(action, contexts.at(row)))
        if needs_service(state):
            return row + 1
    return len(feedbacks)


class Agent:
    def __init__(self, state: Any, sign: float, has_just_chosen: bool = False) -> None:
        self.state, self._sign, self.has_just_chosen = state, sign, has_just_chosen
        self._use = _uses[type(state)]
        self._native: NativePolicy | None = None
        self._can_compile = is_compiled(state)
        self._has_chances = self.can("probability")
        self.size = _size(state)
        self._is_large = self.size > _INTERPRETED_BYTES

    def _service(self) -> None:
        if self._native.needs_service() if self._native else needs_service(self.state):
            began = time.perf_counter()
            self.state, self._native = self.state.service(), None
            self._use.serviced += time.perf_counter() - began

    def prefer_machine_code(self) -> None:
        """From now on, for all states of this class."""
        self._use.is_native = True

    def _call(self, method: str, *arguments: Any) -> Any:
        if self._native is not None:
            return getattr(self._native, method)(*arguments)
        use = self._use
        if self._can_compile and (use.is_native or self._is_large or use.is_worth_compiling()):
            use.is_native, self._native = True, NativePolicy(self.state)
            return getattr(self._native, method)(*arguments)
        began = time.perf_counter()
        # Machine code gives infinities in silence, and so must this.
        with np.errstate(all="ignore"):
            outcome = getattr(self.state, method)(*arguments)
        use.seconds += time.perf_counter() - began
        use.calls += 1
        return outcome

    def select(self, rng: Generator, context: Any) -> tuple[Any, Any]:
        self._service()
        if not (use := self._use).is_looked_up and self._can_compile and use.is_worth_loading():
            use.is_looked_up = True
            use.is_native |= can_select(self.state, rng, context)
        action, note = self._call("select", rng, context)
        self.has_just_chosen = True
        return kept(action), kept(note)

    def update(self, action: Any, value: float, note: Any) -> None:
        # As in the simulator, nothing comes between a choice and the next result.
        if not self.has_just_chosen:
            self._service()
        self.has_just_chosen = False
        self._call("update", action, self._sign * value, note)

    def annotate(self, action: Any, context: Any) -> Any:
        self._service()
        self.has_just_chosen = True
        return kept(self._call("annotate", action, context))

    def withdraw(self, action: Any, note: Any, failed: bool) -> bool:
        """An awaited result will not come. False if the state must be rebuilt without it."""
        method = "fail" if failed and self.can("fail") else "cancel"
        if not self.can(method):
            return True
        self._service()
        self.has_just_chosen = False
        return self._call(method, action, note) is not False

    def probability(self, action: Any, note: Any) -> float | None:
        chance = self._call("probability", action, note) if self._has_chances else math.nan
        return None if math.isnan(chance) else float(chance)

    def chances(self, context: Any) -> Any:
        self._service()
        return kept(self._call("chances", context))

    def learn(self, actions: NDArray[Any], values: Floats, contexts: Any) -> None:
        """Teach a new state all the results."""
        feedbacks = self._sign * values
        with np.errstate(all="ignore"):
            if self.can("learn"):
                self.state = self.state.learn(actions, feedbacks, contexts)
                return
            is_duel = actions.ndim == 2 and actions.dtype == np.int64
            columns = (_Pairs if is_duel else _Rows)(actions), feedbacks, _rows_or_nothing(contexts)
            is_ragged = contexts is not None and contexts.dtype == object
            is_long = len(values) > _INTERPRETED_RESULTS and not is_ragged
            teach = NativeCall(_teach) if is_long and self._can_compile else _teach
            taught = 0
            while taught < len(values):
                self._service()
                taught = teach(self.state, *columns, taught)

    def learn_within(
        self, arms: Integers, values: Floats, offers: list[Flags], places: Integers
    ) -> None:
        with np.errstate(all="ignore"):
            self.state = self.state.learn_within(arms, self._sign * values, offers, places)

    def recommend(self) -> Any:
        return kept(self._call("recommend"))

    def can(self, ability: str) -> bool:
        return getattr(self.state, ability, None) is not None
