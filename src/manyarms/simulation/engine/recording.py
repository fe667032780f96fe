"""Users' own quantities, read from a policy's state at the checkpoints."""

import math
import reprlib
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from manyarms.core.errors import InputError, unknown

Probe = Callable[[Any], Any]
Record = Mapping[str, Probe | Mapping[str, Probe]]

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


def readings(probes: Mapping[str, Probe], state: Any) -> list[float]:
    with _reading:
        return [_reading_of(name, probe, state) for name, probe in probes.items()]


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
