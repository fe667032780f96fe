"""Threads take turns at a policy's service.

A refit makes thousands of small NumPy calls, each of which hands the GIL to any thread that wants
it. Two refits at once then take longer than one after the other.
"""

import threading
import time
from typing import ClassVar

# A service that lasts longer is mostly in large calls, which do run side by side.
_LONGEST_TURN = 0.1
# Waking another thread costs more than it could do during rounds that take less than this.
_BRIEF = 0.001


class Turn:
    """One thread's claim. It must `leave` in the end."""

    _lock: ClassVar[threading.Lock] = threading.Lock()
    _since: ClassVar[float] = 0.0

    def __init__(self) -> None:
        self._is_held = False

    def take(self) -> float:
        """Returns the seconds that it waited."""
        asked = time.monotonic()
        while not (self._is_held or Turn._lock.acquire(timeout=_LONGEST_TURN)):
            if time.monotonic() - Turn._since >= _LONGEST_TURN:
                return time.monotonic() - asked
        self._is_held, Turn._since = True, time.monotonic()
        return Turn._since - asked

    def leave_for(self, seconds: float) -> None:
        """Leave, if the next service is this far off and so another thread could gain."""
        if seconds > _BRIEF:
            self.leave()

    def leave(self) -> None:
        if self._is_held:
            self._is_held = False
            Turn._lock.release()
