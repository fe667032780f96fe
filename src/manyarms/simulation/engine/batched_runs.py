"""Short runs, played one after another in one call of the compiled loop.

Going back to Python between two runs costs as much as a thousand cheap rounds, and holds the GIL.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Integers
from manyarms.core.sampling import Stream
from manyarms.simulation.engine.loop import Ledger
from manyarms.simulation.engine.workspace import Workspace

# Copying more bytes than this for each run would dwarf what is saved.
_LARGEST, _ALL_LEDGERS = 2**20, 2**23


def _copy(target: NDArray[Any], source: NDArray[Any]) -> tuple[int, ...]:
    """A row of `Ledger.copies`. An array with two axes has a row for each run."""
    steps = [each.strides[0] if each.ndim == 2 else 0 for each in (target, source)]
    size = target.shape[-1] * target.itemsize
    return target.ctypes.data, steps[0], source.ctypes.data, steps[1], size


class BatchedRuns:
    """Lists the memory that the loop copies between two runs, and keeps that memory alive."""

    def __init__(self, ledger: Workspace, states: Sequence[Workspace], streams: Sequence[Stream]):
        self._ledger, self._streams = ledger, streams
        self._workspaces = ledger, *states
        size = sum(each.words.nbytes for each in self._workspaces)
        is_possible = size <= _LARGEST and all(each.memory for each in streams)
        self.capacity = max(1, _ALL_LEDGERS // ledger.words.nbytes) if is_possible else 1
        self._resets: list[tuple[Integers, Integers]] = []

    def ledger_for(self, runs: Sequence[int]) -> Ledger:
        """With it, the loop goes on from each of these runs to the next."""
        self._resets = self._resets or [(each.words, each.pristine()) for each in self._workspaces]
        self._kept = np.empty((len(runs) - 1, len(self._ledger.words)), np.int64)
        self._pairs = [(self._kept, self._ledger.words), *self._resets]
        for stream in self._streams:
            self._pairs += zip(stream.memory, stream.starts(runs[1:]), strict=True)
        copies = np.array([_copy(*pair) for pair in self._pairs], np.int64)
        ledger: Ledger = self._ledger.fresh()
        return ledger._replace(batch_place=np.array([0, len(runs) - 1]), copies=copies)

    def finished(self, count: int) -> Ledger:
        """The first ledgers that the loop left behind, with one more axis on each array."""
        ledgers: Ledger = self._ledger.stacked(self._kept[:count])
        return ledgers
