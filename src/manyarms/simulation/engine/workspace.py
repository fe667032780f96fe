"""A thread's own copy of a compiled state."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import CACHE_LINE, Integers, aligned_empty


def _map_writable(value: Any, convert: Callable[[NDArray[Any]], Any]) -> Any:
    if isinstance(value, np.ndarray):
        return convert(value) if value.flags.writeable else value
    if not isinstance(value, tuple):
        return value
    members = (_map_writable(member, convert) for member in value)
    return type(value)(*members) if hasattr(value, "_fields") else tuple(members)


class Workspace:
    """Holds all the writable arrays of a state in one block, and resets them for each run.

    A block of its own keeps two threads from writing to the same cache line, which would cost
    more than the second thread gains.
    """

    def __init__(self, template: Any) -> None:
        originals: dict[int, NDArray[Any]] = {}
        _map_writable(template, lambda array: originals.setdefault(id(array), array))
        spans = [-(-array.nbytes // CACHE_LINE) * CACHE_LINE for array in originals.values()]
        block, offset, copies = aligned_empty(sum(spans)), 0, {}
        for (key, array), span in zip(originals.items(), spans, strict=True):
            copies[key] = np.ndarray(array.shape, array.dtype, block.data, offset)
            offset += span
        self._pairs = list(zip(copies.values(), originals.values(), strict=True))
        self.words = block.view(np.int64)
        self.state = _map_writable(template, lambda array: copies[id(array)])

    def fresh(self) -> Any:
        for copy, original in self._pairs:
            copy[...] = original
        return self.state

    def pristine(self) -> Integers:
        """A copy of `words` as every run finds them."""
        self.fresh()
        return self.words.copy()

    def stacked(self, rows: Integers) -> Any:
        """The states in these copies of `words`, as one whose arrays have a first axis more."""

        def across(array: NDArray[Any]) -> NDArray[Any]:
            start = array.ctypes.data - self.words.ctypes.data
            memory = rows.view(np.uint8)[:, start : start + array.nbytes]
            return memory.view(array.dtype).reshape(len(rows), *array.shape)

        return _map_writable(self.state, across)
