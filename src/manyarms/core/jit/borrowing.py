"""Leaves out the reference counting of what a caller keeps alive.

Numba would otherwise count every array of a state, atomically, around each method call. That
costs more than a small policy does, and it is most of the code that there is to compile.
"""

import functools
from collections import defaultdict
from typing import Any, TypeVar

from numba import types
from numba.core import ir
from numba.core.lowering import Lower
from numba.extending import lower_builtin, type_callable

Borrowed = TypeVar("Borrowed")


def borrow(value: Borrowed) -> Borrowed:
    """The same value, whose arrays and their slices are not counted. The caller keeps it alive."""
    return value


def _without_owner(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        for index, member in enumerate(kind):
            freed = _without_owner(context, builder, member, builder.extract_value(value, index))
            value = builder.insert_value(value, freed, index)
    elif isinstance(kind, types.Array | types.NumPyRandomGeneratorType):
        fields = context.make_helper(builder, kind, value)
        fields.meminfo = fields.meminfo.type(None)
        value = fields._getvalue()
    return value


def _lower_borrow(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value = _without_owner(context, builder, signature.return_type, arguments[0])
    context.nrt.incref(builder, signature.return_type, value)
    return value


# Not an inlined overload: after those, Numba drops stores to arrays that it takes for local.
type_callable(borrow)(lambda context: lambda value: value)
lower_builtin(borrow, types.Any)(_lower_borrow)


class BorrowingLower(Lower):  # type: ignore[misc]
    """A variable that only ever names an argument, or a part of one, gets no slot and no count."""

    def extract_function_arguments(self) -> Any:
        arguments = super().extract_function_arguments()
        definitions = defaultdict(list)
        for block in self.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                definitions[assignment.target.name].append(assignment.value)

        @functools.cache
        def lent(name: str) -> Any:
            # A generator outlives the call that made it.
            if len(definitions.get(name, ())) != 1 or self.generator_info:
                return None
            return self._part(definitions[name][0], self.typeof(name), lent)

        self._lent = {name: value for name in definitions if (value := lent(name)) is not None}
        return arguments

    def _part(self, source: Any, kind: Any, lent: Any) -> Any:
        """The value of `source`, if it is a part of an argument and needs no conversion."""
        if isinstance(source, ir.Arg):
            return self.fnargs[source.index] if self.typeof(f"arg.{source.name}") == kind else None
        if isinstance(source, ir.Var):
            return lent(source.name) if self.typeof(source.name) == kind else None
        operation = source.op if isinstance(source, ir.Expr) else None
        if operation == "call" and len(source.args) == 1:
            if getattr(self.typeof(source.func.name), "typing_key", None) is borrow:
                whole = self._part(source.args[0], kind, lent)
                return whole and _without_owner(self.context, self.builder, kind, whole)
        elif operation == "getattr":
            owner = self.typeof(source.value.name)
            if not isinstance(owner, types.BaseNamedTuple) or not lent(source.value.name):
                return None
            if isinstance(kind, types.BoundFunction):
                return self._part(source.value, kind.this, lent)
            if source.attr in owner.fields and owner[at := owner.fields.index(source.attr)] == kind:
                return self.builder.extract_value(lent(source.value.name), at)
        return None

    def lower_inst(self, inst: Any) -> None:
        is_assigned = isinstance(inst, ir.Assign) and inst.target.name in self._lent
        if not (is_assigned or (isinstance(inst, ir.Del) and inst.value in self._lent)):
            super().lower_inst(inst)

    def _alloca_var(self, name: str, fetype: Any) -> None:
        if name not in self._lent:
            super()._alloca_var(name, fetype)

    def loadvar(self, name: str) -> Any:
        return self._lent[name] if name in self._lent else super().loadvar(name)
