"""Says once for each policy that it is being compiled, under the name that users know."""

import logging
import threading
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

_this_thread = threading.local()
_announced: set[str] = set()


def working_for(policy: object) -> None:
    """Whatever this thread compiles from now on is for that policy."""
    _this_thread.name = type(policy).__name__


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        name = getattr(_this_thread, "name", "a solver")
        if name not in _announced:
            _announced.add(name)
            logging.getLogger("manyarms").info("Compiling %s for its first use...", name)

    def on_end(self, _: Any) -> None:
        pass


def announcing() -> AbstractContextManager[object]:
    """Numba sends its events only when the cache has missed."""
    listening: AbstractContextManager[object] = event.install_listener(
        "numba:compile", _Announcer()
    )
    return listening
