"""Refuses a policy that starts another by hand and leaves out what that one needs."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from manyarms.core.errors import InputError
from manyarms.core.jit.fingerprint import is_ours


class Host:
    """A user's policy, while it starts or plays. `state` is None until it has started."""

    def __init__(self, policy: Any, state: Any) -> None:
        self.policy, self.state = policy, state
        self._serviced: Any = None

    def require_ready(self, inner: Any, task: Any) -> None:
        if inner.settle(task) != inner:
            raise self._refusal(inner, "without filling in its settings")
        owners = self.policy, *(cls for cls in type(self.policy).__mro__ if not is_ours(cls))
        states_goal = any("goal" in getattr(owner, "__dict__", ()) for owner in owners)
        if not states_goal and inner.goal != getattr(self.policy, "goal", "maximize"):
            raise self._refusal(inner, "without minding whether it takes rewards or losses")
        require_patience(self.policy, inner)

    def require_service(self, inner: Any, state: Any) -> None:
        if hasattr(type(state), "needs_service"):
            self._serviced = inner
            if self.state is not None:
                self.holding(self.state)

    def holding(self, state: Any) -> None:
        if hasattr(type(state), "needs_service"):
            return
        # A state that no `Policy` started, such as a user's own, is found only here.
        members = state if isinstance(state, tuple) else getattr(state, "__dict__", {}).values()
        held = (each for each in members if hasattr(type(each), "needs_service"))
        inner = self._serviced or next((each for each in held if hasattr(each, "select")), None)
        if inner is not None and not is_ours(state):
            raise self._refusal(inner, "without passing on needs_service() and service()")

    def _refusal(self, inner: Any, how: str) -> InputError:
        return InputError(
            f"{type(self.policy).__name__} starts {type(inner).__name__} {how}. Make it a subclass "
            "of ma.Wrapper, or in plain Python write ma.Inner(self, policy, task) in place of "
            "policy.start(task)"
        )


def require_patience(outer: Any, inner: Any) -> None:
    if getattr(inner, "sequential", False) and not getattr(outer, "sequential", False):
        raise InputError(
            f"{type(inner).__name__} needs each result before it can choose again, so "
            f"{type(outer).__name__} must declare sequential = True, as a ma.Wrapper would"
        )


_host: ContextVar[Host | None] = ContextVar("host", default=None)


@contextmanager
def hosting(policy: Any, state: Any = None) -> Iterator[Host]:
    """Any `Policy` that starts within this is taken to run inside `policy`."""
    host = Host(policy, state)
    token = _host.set(None if is_ours(policy) else host)
    try:
        yield host
    finally:
        _host.reset(token)


def _start(start: Callable[[Any, Any], Any], policy: Any, task: Any) -> Any:
    host = _host.get()
    if host is None:
        return start(policy, task)
    if is_inner := host.policy is not policy:
        host.require_ready(policy, task)
    with hosting(start if is_ours(start) else policy) as own:
        state = start(policy, task)
    own.holding(state)
    if is_inner:
        host.require_service(policy, state)
    return state


def watched(start: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """A policy's `start`, which notices when another policy calls it."""

    @functools.wraps(start)
    def call(self: Any, task: Any) -> Any:
        return _start(start, self, task)

    return call
