"""Raw contexts as standardised numbers and indicators.

A context is an array: its numbers in the user's units, and then a hash of each category's value.
"""

import hashlib
import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled

MISSING = math.inf  # a number that was not given; unlike NaN it equals itself
_FARTHEST = 5.0  # standard deviations
_LINEAR_RANGE = 3.0  # median deviations; beyond it the scale is logarithmic
_ROWS_FOR_SCALES = 4_096


@compiled
class Inputs(NamedTuple):
    medians: Floats  # (N,)
    ranges: Floats  # (N,)
    gains: Floats  # (N,)
    columns: Integers  # (V,) of the context; an indicator is 1 where that has its value
    values: Floats  # (V,)

    def fill(self, context: Floats, out: Floats, is_rare: Flags) -> None:
        """`is_rare` marks the categories whose value has no indicator."""
        numbers = len(self.medians)
        for column in range(len(context)):
            is_rare[column] = column >= numbers
        for axis in range(numbers):
            offset = (context[axis] - self.medians[axis]) / self.ranges[axis]
            number = min(max(self.gains[axis] * math.asinh(offset), -_FARTHEST), _FARTHEST)
            out[axis] = 0.0 if context[axis] == MISSING else number
        for slot in range(len(self.columns)):
            matches = context[self.columns[slot]] == self.values[slot]
            out[numbers + slot] = 1.0 if matches else 0.0
            is_rare[self.columns[slot]] &= not matches

    def of(self, contexts: Floats) -> Floats:
        """`fill` for many contexts."""
        raw = contexts[:, : len(self.medians)]
        offsets = np.where(raw == MISSING, 0.0, raw - self.medians) / self.ranges
        numbers = (self.gains * np.arcsinh(offsets)).clip(-_FARTHEST, _FARTHEST)
        return np.hstack([numbers, contexts[:, self.columns] == self.values])

    @property
    def sources(self) -> Integers:
        """The column of the context that each input comes from."""
        return np.concatenate([np.arange(len(self.medians)), self.columns])

    def places_in(self, other: "Inputs") -> Integers:
        """Where each input is among the other's, or -1."""
        numbers = len(self.medians)
        slots = zip(other.columns.tolist(), other.values.tolist(), strict=True)
        known = {key: place for place, key in enumerate(slots, numbers)}
        own = zip(self.columns.tolist(), self.values.tolist(), strict=True)
        return np.array([*range(numbers), *(known.get(key, -1) for key in own)], np.int64)


def hashed(column: str, value: str) -> float:
    """The same in every process, and exact in a float. A missing value is the empty text."""
    text = f"{column}\0{value}".encode(errors="replace")
    return float(int.from_bytes(hashlib.blake2b(text, digest_size=6).digest()))


def spread_rows(rows: int, most: int) -> slice:
    """At most so many, from all over."""
    return slice(None, None, -(-rows // most) or 1)


def _scales(raw: Floats) -> tuple[Floats, Floats, Floats]:
    given = raw != MISSING
    counts = given.sum(axis=0)
    ordered = np.sort(np.vstack([raw, np.full(raw.shape[1], MISSING)]), axis=0)
    medians = np.where(counts, ordered[counts // 2, np.arange(len(counts))], 0.0)
    offsets = np.where(given, raw - medians, 0.0)
    # The median of those that differ: a wild value cannot move it, nor can a mass of zeros.
    sizes = np.sort(np.vstack([np.abs(offsets), np.zeros(len(counts))]), axis=0)
    differing = (sizes > 0).sum(axis=0)
    usual = sizes[len(sizes) - 1 - differing // 2, np.arange(len(counts))]
    ranges = _LINEAR_RANGE * np.where(usual > 1e-150, usual, 1.0)
    sds = np.sqrt((np.arcsinh(offsets / ranges) ** 2).sum(axis=0) / counts.clip(1))
    return medians, ranges, np.where(sds > 0, 1 / sds.clip(1e-150), 0.0)


def fit_inputs(contexts: Floats, numbers: int, most_indicators: int) -> Inputs:
    """The commonest values get indicators, as does a number's absence."""
    found = [np.empty((3, 0))]
    for column in range(contexts.shape[1]):
        cells = contexts[:, column]
        if column >= numbers or len(cells := cells[cells == MISSING]):
            values, counts = np.unique(cells, return_counts=True)
            # Among many values, one that is seen once is likely never to come again.
            kept = counts > (len(values) > most_indicators // 4)
            found.append(np.array([np.full(len(values), column), values, counts])[:, kept])
    columns, values, counts = np.hstack(found)
    kept = np.sort(np.argsort(-counts, kind="stable")[:most_indicators])
    sample = contexts[spread_rows(len(contexts), _ROWS_FOR_SCALES), :numbers]
    return Inputs(*_scales(sample), columns[kept].astype(np.int64), values[kept])
