"""Users' numbers and names, checked once and then trusted."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Sized
from itertools import islice
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from manyarms.core.annotations import FILE, UNCHECKED
from manyarms.core.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Fields = NDArray[np.void]
Array = TypeVar("Array", bound=NDArray[Any])

# Squares and sums of larger numbers would overflow inside the policies.
MAX_MAGNITUDE = 1e100
MAX_ENTRIES = 10**8
MAX_NAMES = 10**6
CACHE_LINE = 64

Numbers = Annotated[ArrayLike, UNCHECKED]
NumbersOrFile = Annotated[ArrayLike | os.PathLike[str], UNCHECKED, FILE]
Names = Annotated[Iterable[object], UNCHECKED]


def read_only(array: Array) -> Array:
    """Freeze an array. Runs share a state's frozen arrays, and each gets a copy of the rest."""
    array.setflags(write=False)
    return array


def aligned_empty(size: int) -> NDArray[np.uint8]:
    """Bytes that start on a cache line and share none with any other array."""
    block = np.empty(size + 4 * CACHE_LINE, np.uint8)
    return block[2 * CACHE_LINE - block.ctypes.data % CACHE_LINE :][:size]


def transposed(matrix: NDArray[Any]) -> NDArray[Any]:
    """A frozen transpose on a cache line, where vector loads are up to twice as fast."""
    copy = aligned_empty(matrix.nbytes).view(matrix.dtype).reshape(matrix.shape[::-1])
    copy[...] = matrix.T
    return read_only(copy)


def fields(**values: float) -> Fields:
    """Named numbers that a compiled state can change, as in `state.counters[0]["round"] += 1`."""
    kinds = [(name, "f8" if isinstance(value, float) else "i8") for name, value in values.items()]
    return np.array([tuple(values.values())], kinds)


def doubled(array: Array) -> Array:
    """A copy with twice the rows; the new ones are zero."""
    return np.concatenate([array, np.zeros_like(array)])  # type: ignore[return-value]


def kept(value: Any) -> Any:
    """A copy of an action or a note, which may be the policy's own buffer."""
    if isinstance(value, tuple):
        members = [kept(member) for member in value]
        return type(value)(*members) if hasattr(value, "_fields") else tuple(members)
    if isinstance(value, np.generic):
        return value.item()
    return value.copy() if isinstance(value, np.ndarray) else value


def _entry(what: str, index: Iterable[Any]) -> str:
    return what + "".join(f"[{position}]" for position in index)


def _fault(values: Any, what: str) -> str:
    """Why NumPy could not read `values` as an array of numbers."""
    cells = np.asarray(values, dtype=object)
    if cells.ndim == 0:
        return f"{what} must be a list of numbers, not a {type(values).__name__}"
    rows = list(cells)
    lengths = [np.size(np.asarray(row, dtype=object)) for row in rows]
    for number, length in enumerate(lengths):
        if length != lengths[0]:
            return f"{what} is ragged: row {number} has {length} entries and row 0 has {lengths[0]}"
    for index, cell in np.ndenumerate(cells):
        try:
            float(cell)
        except (TypeError, ValueError, OverflowError):
            return f"{_entry(what, index)} is {cell!r}, not a number"
    return f"{what} must be an array of real numbers"


def rows_and_columns(values: Any) -> tuple[int, int]:
    """The size of a user's table, found without copying it, so that limits can come first."""
    shape = getattr(values, "shape", (len(values),) if isinstance(values, Sized) else ())
    return (shape[0] if shape else 1), math.prod(shape[1:])


def as_floats(values: Any, what: str, dimensions: int) -> Floats:
    """A private, non-empty float copy of `values`, which may still hold NaN."""
    if (entries := math.prod(rows_and_columns(values))) > MAX_ENTRIES:
        raise InputError(f"{what} has {entries:,} entries; the limit is {MAX_ENTRIES:,}")
    try:
        if np.iscomplexobj(values):
            raise InputError(f"{what} holds complex numbers")
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(_fault(values, what)) from None
    if array.size == 0:
        raise InputError(f"{what} is empty")
    if array.ndim != dimensions:
        form = "a list of numbers" if dimensions == 1 else "a table, one list of numbers a row"
        raise InputError(f"{what} must be {form}, but has shape {array.shape}")
    return array


def as_finite(values: Any, what: str, dimensions: int) -> Floats:
    """A private, frozen, non-empty copy of `values` with only finite numbers."""
    array = as_floats(values, what, dimensions)
    usable = np.abs(array) <= MAX_MAGNITUDE
    if not usable.all():
        index = np.unravel_index(usable.argmin(), array.shape)
        raise InputError(
            f"{_entry(what, index)} is {array[index]}; "
            f"it must be a finite number, no larger than {MAX_MAGNITUDE:g}"
        )
    return read_only(array)


def as_names(names: Any, count: int | None = None) -> tuple[str, ...]:
    """Distinct names, as text."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"names must be a list, not {names!r}")
    texts = tuple(map(str, islice(names, MAX_NAMES + 1)))
    if len(texts) > MAX_NAMES:
        raise InputError(f"there are more than the limit of {MAX_NAMES:,} names")
    if count is not None and len(texts) != count:
        raise InputError(f"there are {len(texts)} names for {count} arms")
    if len(set(texts)) < len(texts):
        name, uses = next(each for each in Counter(texts).items() if each[1] > 1)
        raise InputError(f"the name {name!r} is used {uses} times")
    return texts
