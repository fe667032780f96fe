"""Eight neighbouring numbers, which compiled code keeps in vector registers.

Numba vectorises a loop only by sending its sums through memory. Sums in lanes stay in registers,
and compile to far less code. Each lane is rounded as the interpreter rounds it, on any processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

LANES = 8
Lanes = NDArray[Any]
_INDEX = ir.IntType(32)


def zeros(like: NDArray[Any]) -> Lanes:
    return np.zeros(LANES, like.dtype)


def load(array: NDArray[Any], at: int) -> Lanes:
    """The lanes from this position of a C-ordered array, counted through all its rows."""
    return array.ravel()[at : at + LANES].copy()


def store(array: NDArray[Any], at: int, lanes: Lanes) -> None:
    array.ravel()[at : at + LANES] = lanes


def times(weight: float | Lanes, lanes: Lanes) -> Lanes:
    return weight * lanes


def plus(total: Lanes, weight: float | Lanes, lanes: Lanes) -> Lanes:
    return total + weight * lanes


def summed(lanes: Lanes) -> float:
    a, b, c, d, e, f, g, h = lanes
    return float(((a + e) + (c + g)) + ((b + f) + (d + h)))


def larger(one: Lanes, other: Lanes) -> Lanes:
    return np.where(one > other, one, other)


def largest(lanes: Lanes) -> float:
    return float(lanes.max())


def find(lanes: Lanes, value: float) -> int:
    """The first lane that holds the value, or `LANES` if none does."""
    return [*lanes.tolist(), value].index(value)


def keep_rolled() -> None:
    """Marks a short loop, of which LLVM would make many copies that are slow to compile."""


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, LANES))


def _lanes_of(array: Any) -> _LanesType | None:
    return _LanesType(array.dtype) if array.layout == "C" else None


class _Code:
    """Writes LLVM's instructions for one call of the function with the method's name."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self._context, self._builder, self._signature = context, builder, signature

    def zeros(self, like: Any) -> Any:
        return self._context.get_constant_null(self._signature.return_type)

    def load(self, array: Any, at: Any) -> Any:
        self.keep_rolled()
        return self._builder.load(self._address(array, at), align=1)

    def store(self, array: Any, at: Any, lanes: Any) -> Any:
        self._builder.store(lanes, self._address(array, at), align=1)
        return self._context.get_dummy_value()

    def times(self, weight: Any, lanes: Any) -> Any:
        return self._builder.fmul(self._spread(weight), lanes)

    def plus(self, total: Any, weight: Any, lanes: Any) -> Any:
        return self._builder.fadd(total, self.times(weight, lanes))

    def summed(self, lanes: Any) -> Any:
        return self._folded(lanes, self._builder.fadd)

    def larger(self, one: Any, other: Any) -> Any:
        return self._builder.select(self._builder.fcmp_ordered(">", one, other), one, other)

    def largest(self, lanes: Any) -> Any:
        return self._folded(lanes, self.larger)

    def find(self, lanes: Any, value: Any) -> Any:
        equal = self._builder.fcmp_ordered("==", lanes, self._spread(value))
        bits = self._builder.bitcast(equal, ir.IntType(LANES))
        first = self._builder.cttz(bits, ir.IntType(1)(0))
        return self._builder.zext(first, self._context.get_value_type(types.intp))

    def keep_rolled(self) -> Any:
        # It makes no instruction, but a loop with a convergent call cannot be split in two.
        kind = ir.FunctionType(ir.VoidType(), [])
        nothing = self._builder.module.declare_intrinsic("llvm.sideeffect", fnty=kind)
        self._builder.call(nothing, [], attrs=("convergent",))
        return self._context.get_dummy_value()

    def _address(self, array: Any, at: Any) -> Any:
        kind = self._signature.args[0]
        first = self._context.make_array(kind)(self._context, self._builder, array).data
        vector = self._context.get_value_type(_LanesType(kind.dtype))
        return self._builder.bitcast(self._builder.gep(first, [at]), vector.as_pointer())

    def _shuffled(self, lanes: Any, order: list[int]) -> Any:
        return self._builder.shuffle_vector(lanes, lanes, ir.VectorType(_INDEX, LANES)(order))

    def _spread(self, value: Any) -> Any:
        if isinstance(value.type, ir.VectorType):
            return value
        blank = ir.VectorType(value.type, LANES)(None)
        return self._shuffled(self._builder.insert_element(blank, value, _INDEX(0)), [0] * LANES)

    def _folded(self, lanes: Any, join: Any) -> Any:
        for distance in (4, 2, 1):
            lanes = join(lanes, self._shuffled(lanes, [lane ^ distance for lane in range(LANES)]))
        return self._builder.extract_element(lanes, _INDEX(0))


def _teach_numba(function: Any, result_type: Any) -> None:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(_Code(context, builder, signature), function.__name__)(*arguments)

    type_callable(function)(lambda context: result_type)
    lower_builtin(function, types.VarArg(types.Any))(lower)


register_model(_LanesType)(_LanesModel)
_teach_numba(zeros, _lanes_of)
_teach_numba(load, lambda array, at: _lanes_of(array))
_teach_numba(store, lambda array, at, lanes: _lanes_of(array) and types.none)
_teach_numba(times, lambda weight, lanes: lanes)
_teach_numba(plus, lambda total, weight, lanes: lanes)
_teach_numba(summed, lambda lanes: lanes.dtype)
_teach_numba(larger, lambda one, other: one)
_teach_numba(largest, lambda lanes: lanes.dtype)
_teach_numba(find, lambda lanes, value: types.intp)
_teach_numba(keep_rolled, lambda: types.none)
