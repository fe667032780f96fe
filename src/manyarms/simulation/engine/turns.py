"""Threads take turns at a policy's service.

A refit makes thousands of small NumPy calls, each of which hands the GIL to any thread that wants
it. Two refits at once then take longer than one after the other.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# A service that lasts longer is mostly in large calls, which do run side by side.
_LONGEST_TURN = 0.1


class _Turns:
    def __init__(self) -> None:
        self._lock, self._since = threading.Lock(), 0.0

    @contextmanager
    def __call__(self) -> Iterator[float]:
        """Gives the seconds that it waited."""
        asked = time.monotonic()
        while not self._lock.acquire(timeout=_LONGEST_TURN):
            if time.monotonic() - self._since >= _LONGEST_TURN:
                yield time.monotonic() - asked
                return
        try:
            self._since = time.monotonic()
            yield self._since - asked
        finally:
            self._lock.release()


in_turn = _Turns()
