"""Numbered slots that hold copies of values of one form, such as actions with their notes.

In Python the slots are a list. For machine code they mirror the form: a tuple is a tuple of slots,
a number or an array is an array with one more axis, and None is None.
"""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core.typing import signature as signature_of
from numba.extending import lower_builtin, type_callable
from numba.np.numpy_support import as_dtype

from manyarms.core.arrays import kept
from manyarms.core.errors import InputError

_CHANGED = "with delay or batch, a compiled policy's notes and actions must keep one shape"


def has_native_slots(kind: Any) -> bool:
    """Whether values of this Numba type can be held by machine code."""
    if isinstance(kind, types.BaseTuple):
        return all(map(has_native_slots, kind))
    if isinstance(kind, types.Array):
        return bool(kind.ndim > 0)
    return isinstance(kind, types.NoneType | types.Number | types.Boolean)


def native_slots(kind: Any, example: Any, count: int) -> Any:
    """For values of the Numba type `kind`, with arrays of the shapes that `example` has."""
    if isinstance(kind, types.BaseTuple):
        pairs = zip(kind, example, strict=True)
        members = [native_slots(each, member, count) for each, member in pairs]
        return type(example)(*members) if hasattr(example, "_fields") else tuple(members)
    if isinstance(kind, types.Array):
        return np.zeros((count, *example.shape), example.dtype)
    return None if example is None else np.zeros(count, as_dtype(types.unliteral(kind)))


def repeated(slots: Any, times: int) -> Any:
    """That many copies of the slots, end to end."""
    if isinstance(slots, tuple):
        members = [repeated(member, times) for member in slots]
        return type(slots)(*members) if hasattr(slots, "_fields") else tuple(members)
    if isinstance(slots, np.ndarray):
        return np.tile(slots, (times,) + (1,) * (slots.ndim - 1))
    return slots and slots * times


def put(slots: Any, place: int, value: Any) -> None:
    slots[place] = kept(value)


def get(slots: Any, place: int) -> Any:
    """An array may be a view of its slot."""
    return slots[place]


def _copy_array(slots: Any, place: int, value: Any) -> None:
    if value.shape != slots.shape[1:]:
        raise InputError(_CHANGED)
    row = slots[place]
    for index in np.ndindex(value.shape):
        row[index] = value[index]


def _held(slots: Any) -> Any:
    """The type of what slots of this type give back."""
    if isinstance(slots, types.BaseTuple):
        named = getattr(slots, "instance_class", None)
        return types.BaseTuple.from_types([_held(each) for each in slots], named)
    if isinstance(slots, types.Array):
        return slots.dtype if slots.ndim == 1 else slots.copy(ndim=slots.ndim - 1)
    return slots


# Numba's overloads cannot recurse through a tuple, so these two write the code themselves.


def _lower_put(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (kind, index, given), (slots, place, value) = signature.args, arguments
    if isinstance(kind, types.BaseTuple):
        for at, (member, part) in enumerate(zip(kind, given, strict=True)):
            inner = builder.extract_value(slots, at), place, builder.extract_value(value, at)
            _lower_put(context, builder, signature_of(types.none, member, index, part), inner)
    elif isinstance(kind, types.Array) and kind.ndim == 1:
        context.get_function(operator.setitem, signature)(builder, arguments)
    elif isinstance(kind, types.Array):
        context.compile_internal(builder, _copy_array, signature, arguments)
    return context.get_dummy_value()


def _lower_get(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (kind, index), (slots, place) = signature.args, arguments
    if isinstance(kind, types.BaseTuple):
        members = [
            _lower_get(
                context,
                builder,
                signature_of(_held(each), each, index),
                (builder.extract_value(slots, at), place),
            )
            for at, each in enumerate(kind)
        ]
        return context.make_tuple(builder, signature.return_type, members)
    if isinstance(kind, types.Array):
        return context.get_function(operator.getitem, signature)(builder, arguments)
    return slots


type_callable(put)(lambda context: lambda slots, place, value: types.none)
type_callable(get)(lambda context: lambda slots, place: _held(slots))
lower_builtin(put, types.Any, types.Integer, types.Any)(_lower_put)
lower_builtin(get, types.Any, types.Integer)(_lower_get)
