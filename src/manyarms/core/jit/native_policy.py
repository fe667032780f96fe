"""A compiled policy state, driven from plain Python."""

from typing import Any

from numpy.random import Generator

from manyarms.core.jit.native import NativeCall, is_ready
from manyarms.core.protocol import has_stopped, needs_service


def _select(state: Any, rng: Generator, context: Any) -> Any:
    action, note = state.select(rng, context)
    return action, note, needs_service(state)


def _update(state: Any, action: Any, feedback: float, note: Any) -> Any:
    state.update(action, feedback, note)
    return needs_service(state)


def _annotate(state: Any, action: Any, context: Any) -> Any:
    return state.annotate(action, context), needs_service(state)


def _cancel(state: Any, action: Any, note: Any) -> Any:
    return state.cancel(action, note), needs_service(state)


def _fail(state: Any, action: Any, note: Any) -> Any:
    return state.fail(action, note), needs_service(state)


def _probability(state: Any, action: Any, note: Any) -> Any:
    return state.probability(action, note)


def _chances(state: Any, context: Any) -> Any:
    return state.chances(context)


def _recommend(state: Any) -> Any:
    return state.recommend()


def can_select(state: Any, rng: Generator, context: Any) -> bool:
    """Whether a `NativePolicy` would find its machine code ready."""
    return is_ready(_select, state, rng, context)


class NativePolicy:
    """Runs a compiled state in machine code for a caller in plain Python."""

    def __init__(self, state: Any) -> None:
        self._select, self._update = NativeCall(_select), NativeCall(_update)
        self._annotate, self._recommend = NativeCall(_annotate), NativeCall(_recommend)
        self._cancel, self._fail = NativeCall(_cancel), NativeCall(_fail)
        self._probability, self._chances = NativeCall(_probability), NativeCall(_chances)
        self.holding(state)

    def holding(self, state: Any) -> "NativePolicy":
        """Go on with another state of the same type."""
        self._state, self._needs_service = state, needs_service(state)
        return self

    def select(self, rng: Generator, context: Any) -> tuple[Any, Any]:
        action, note, self._needs_service = self._select(self._state, rng, context)
        return action, note

    def update(self, action: Any, feedback: float, note: Any) -> None:
        self._needs_service = self._update(self._state, action, float(feedback), note)

    def annotate(self, action: Any, context: Any) -> Any:
        note, self._needs_service = self._annotate(self._state, action, context)
        return note

    def cancel(self, action: Any, note: Any) -> Any:
        outcome, self._needs_service = self._cancel(self._state, action, note)
        return outcome

    def fail(self, action: Any, note: Any) -> Any:
        outcome, self._needs_service = self._fail(self._state, action, note)
        return outcome

    def probability(self, action: Any, note: Any) -> Any:
        return self._probability(self._state, action, note)

    def chances(self, context: Any) -> Any:
        return self._chances(self._state, context)

    def recommend(self) -> Any:
        return self._recommend(self._state)

    @property
    def state(self) -> Any:
        return self._state

    def has_stopped(self) -> bool:
        return has_stopped(self._state)

    def needs_service(self) -> bool:
        return self._needs_service

    def service(self) -> "NativePolicy":
        return NativePolicy(self._state.service())
