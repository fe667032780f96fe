"""Numba's compiler, less the work that is wasted on kernels which are always inlined."""

from typing import Any

from llvmlite import binding
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.datamodel import default_manager, models
from numba.core.typed_passes import NativeLowering

from manyarms.core.jit.borrowing import BorrowingLower
from manyarms.core.jit.fingerprint import is_ours


class _WholeTuple(models.TupleModel):  # type: ignore[misc]
    """Passed as one value, where Numba would take it apart into hundreds and join them again."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    def from_argument(self, builder: Any, value: Any) -> Any:
        return value


def _tuple_model(manager: Any, kind: Any) -> Any:
    """Other people's tuples keep the convention that their own cached code expects."""
    return (_WholeTuple if is_ours(kind.instance_class) else models.TupleModel)(manager, kind)


default_manager.register(types.NamedTuple, _tuple_model)


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Only ever linked into its callers, so it needs no machine code of its own.

    It is still optimised: leaving that to the entry point slows some loops by a seventh.
    """

    def _finalize_final_module(self) -> None:
        """Numba still needs a place for the pointer to each function's Python environment."""
        self._finalize_dynamic_globals()
        places = [
            str(variable)
            for variable in self._final_module.global_variables
            if "NumbaEnv" in variable.name
            and not self._codegen._engine.is_symbol_defined(variable.name)
        ]
        empty = str(self._codegen._create_empty_module(self.name))
        self._codegen._add_module(binding.parse_assembly("\n".join([empty, *places])))
        self._finalized = True


class _Lowering(NativeLowering):  # type: ignore[misc]
    _name = "manyarms_lowering"
    lowering_class = BorrowingLower


register_pass(mutates_CFG=True, analysis_only=False)(_Lowering)


class EntryCompiler(Compiler):  # type: ignore[misc]
    """For a function that Python calls."""

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [
            (_Lowering if step is NativeLowering else step, words)
            for step, words in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class KernelCompiler(EntryCompiler):
    """For a function that only compiled code calls."""

    def define_pipelines(self) -> Any:
        name = self.state.func_id.func_qualname
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), name)
        return super().define_pipelines()
