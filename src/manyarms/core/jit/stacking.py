"""Many states of one shape as a single state, whose arrays have a further first axis."""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from manyarms.core.jit.compilation import INLINED


def stacked(states: list[Any]) -> Any:
    """They must agree in all but the contents of their arrays."""
    first = states[0]
    if isinstance(first, tuple):
        return first._make(stacked(list(each)) for each in zip(*states, strict=True))  # type: ignore[attr-defined]
    return np.stack(states) if isinstance(first, np.ndarray) else first


def row_of(stack: Any, row: int) -> Any:
    """One of the states. Its arrays are views, so a change to it changes the stack."""
    if isinstance(stack, tuple):
        return stack._make(row_of(each, row) for each in stack)  # type: ignore[attr-defined]
    return stack[row] if isinstance(stack, np.ndarray) else stack


def _row_type(stack: Any) -> Any:
    if isinstance(stack, types.BaseNamedTuple):
        return types.BaseTuple.from_types(list(map(_row_type, stack)), stack.instance_class)
    return stack.copy(ndim=stack.ndim - 1) if isinstance(stack, types.Array) else stack


def _lower_row(context: Any, builder: Any, kind: Any, stack: Any, row: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        members = [
            _lower_row(context, builder, member, builder.extract_value(stack, place), row)
            for place, member in enumerate(kind)
        ]
        return context.make_tuple(builder, _row_type(kind), members)
    if isinstance(kind, types.Array):
        getitem = context.get_function(operator.getitem, _row_type(kind)(kind, types.intp))
        return getitem(builder, (stack, row))
    return stack


@intrinsic  # type: ignore[untyped-decorator]
def _native_row(typing_context: Any, stack: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _lower_row(context, builder, stack, *arguments)

    return _row_type(stack)(stack, types.intp), generate


overload(row_of, jit_options=INLINED)(lambda stack, row: lambda stack, row: _native_row(stack, row))
