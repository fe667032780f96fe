"""Calls a user's function as a rate-limited service needs: spaced out, and again after an error."""

import asyncio
import copy
import functools
import inspect
import os
import random
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any

from manyarms.study.log.events import Ticket

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60.0
_starting = threading.Lock()


@functools.cache
def _event_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for all runs, since an async client stays tied to the loop that first used it.

    It has a thread of its own, so a notebook's running loop is no obstacle.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="manyarms-async", daemon=True).start()
    return loop


def _awaited(awaitable: Awaitable[Any]) -> Any:
    async def wait() -> Any:
        return await awaitable

    with _starting:
        loop = _event_loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(wait(), loop).result()


class Abandoned(Exception):
    """The run was stopped before this call was made."""


class PacedEvaluator:
    def __init__(
        self,
        evaluate: Callable[..., Any],
        rate: float | None,
        retries: int,
        display: Callable[[Ticket], object] | None = None,
    ) -> None:
        self._display = display
        self._evaluate, self._spacing, self._retries = evaluate, 1 / rate if rate else 0.0, retries
        self._turn, self._next_start = threading.Lock(), 0.0
        self.stopped = threading.Event()

    def _wait_for_turn(self) -> None:
        with self._turn:
            if self.stopped.wait(self._next_start - time.monotonic()):
                raise Abandoned
            self._next_start = time.monotonic() + self._spacing

    def __call__(self, ticket: Ticket) -> Any:
        shown = [self._display(ticket)] if self._display else []
        pause, retries = _FIRST_PAUSE, self._retries
        while True:
            if self._spacing:
                self._wait_for_turn()
            try:
                outcome = self._evaluate(copy.copy(ticket.action), *shown)
                return _awaited(outcome) if inspect.isawaitable(outcome) else outcome
            except Exception:
                # The jitter keeps workers that were refused together from returning together.
                if not retries or self.stopped.wait(pause * random.uniform(0.5, 1)):
                    raise
            pause, retries = min(2 * pause, _LONGEST_PAUSE), retries - 1
