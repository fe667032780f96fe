"""Users' own quantities, read from a policy's state at the checkpoints."""

import math
import reprlib
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from manyarms.core.annotations import State, Value
from manyarms.core.arrays import Floats
from manyarms.core.errors import InputError, unknown
from manyarms.simulation.engine.loop import Ledger
from manyarms.simulation.engine.workspace import Workspace

Probe = Callable[[State], Value | None]
Record = Mapping[str, Probe | Mapping[str, Probe]]

_LARGEST_COPIED, _ALL_COPIES = 2**16, 2**24  # bytes
# A user's function need not be safe on threads.
_reading = threading.Lock()


def probes_by_label(record: Record | None, labels: Iterable[str]) -> dict[str, dict[str, Probe]]:
    """For each policy, its function for each quantity."""
    probes: dict[str, dict[str, Probe]] = {label: {} for label in labels}
    for name, given in (record or {}).items():
        for label, probe in (
            given if isinstance(given, Mapping) else dict.fromkeys(probes, given)
        ).items():
            if label not in probes:
                raise unknown(f"policy label in record[{name!r}]", label, probes)
            probes[label][name] = probe
    return probes


class Recorder:
    """Takes one thread's readings.

    A pause of the compiled loop costs as much as a thousand cheap rounds. So the loop copies a
    small state at each checkpoint and goes on, and the copies are read afterwards.
    """

    def __init__(
        self, probes: Mapping[str, Probe], checkpoints: int, live: Workspace | None
    ) -> None:
        self._probes, self._rows = probes, list[list[float]]()
        size = live.words.nbytes if live else 0
        self._live = live if 0 < size <= min(_LARGEST_COPIED, _ALL_COPIES // checkpoints) else None
        if self._live:
            self._shadow = Workspace(self._live.state)
            self._snapshots = np.zeros((checkpoints, len(self._live.words)), np.int64)

    def following(self, policy: Any, ledger: Ledger) -> Ledger:
        """The ledger for this state, which service may have moved out of its workspace."""
        if self._live and policy is self._live.state:
            return ledger._replace(live=self._live.words, snapshots=self._snapshots)
        return ledger._replace(live=ledger.live[:0])

    def next_pause(self, ledger: Ledger) -> int:
        return int(ledger.checkpoints[-1 if len(ledger.live) else ledger.recorded[0]])

    def catch_up(self, state: Any, ledger: Ledger) -> None:
        with _reading:
            for checkpoint in range(len(self._rows), ledger.recorded[0]):
                if len(ledger.live):
                    self._shadow.words[:], state = self._snapshots[checkpoint], self._shadow.state
                self._rows.append([_reading_of(*each, state) for each in self._probes.items()])

    def restart(self) -> None:
        self._rows = []

    def readings(self) -> Floats:
        return np.array(self._rows)


def _reading_of(name: str, probe: Probe, state: Any) -> float:
    try:
        value = probe(state)
    except Exception as error:
        hint = f"; for some policies only, write {{{name!r}: {{label: function}}}}"
        raise InputError(
            f"record[{name!r}] raised {type(error).__name__}: {error}"
            + hint * isinstance(error, AttributeError)
        ) from error
    try:
        return (
            math.nan if value is None else float(value.item() if hasattr(value, "item") else value)
        )
    except (TypeError, ValueError):
        raise InputError(
            f"record[{name!r}] must give one number, not {reprlib.repr(value)}"
        ) from None
