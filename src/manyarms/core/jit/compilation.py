"""The compiled style: plain Python that runs both in the interpreter and under Numba."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba import types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.extending import infer_getattr, lower_builtin, overload, register_jitable

from manyarms.core.jit.pipeline import KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# A state is dozens of machine words: inlining saves passing them on every call.
INLINED: dict[str, Any] = {
    "forceinline": True,
    "error_model": "numpy",
    "pipeline_class": KernelCompiler,
}
IS_ENABLED = not numba.config.DISABLE_JIT
_MARK = "_is_compiled_state"
_method_templates: dict[Callable[..., Any], type] = {}


def kernel(function: Function) -> Function:
    """Let compiled code call this function. Called from Python, it stays plain Python."""
    register_jitable(**INLINED)(function)
    return function


def compiled(cls: Class) -> Class:
    """Mark a NamedTuple of arrays and numbers as a state whose methods Numba may compile.

    Its methods may call each other and those of any state that it holds.
    """
    if not (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        raise TypeError(f"@compiled needs a typing.NamedTuple, and {cls.__name__} is not one")
    setattr(cls, _MARK, True)
    return cls


def _method_template(method: Callable[..., Any]) -> type:
    """Types and lowers `state.method(...)` as the kernel call `method(state, ...)`."""
    kernel(method)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = context.typing_context.resolve_value_type(method)
        call = context.get_function(function, signature)
        context.add_linking_libs(getattr(call, "libs", ()))
        return call(builder, arguments)

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = (types.BaseNamedTuple, method)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            function = self.context.resolve_value_type(method)
            signature = function.get_call_type(self.context, (self.this, *arguments), keywords)
            return signature.replace(pysig=inspect.signature(method)).as_method()

    lower_builtin(Template.key, types.VarArg(types.Any))(lower)
    return Template


class _StateMethods(AttributeTemplate):  # type: ignore[misc]
    """Numba knows a NamedTuple's fields; this adds the methods of a compiled state."""

    key = types.BaseNamedTuple

    def generic_resolve(self, state: Any, name: str) -> Any:
        method = getattr(state.instance_class, name, None)
        if not (hasattr(state.instance_class, _MARK) and inspect.isfunction(method)):
            return None
        if method not in _method_templates:
            _method_templates[method] = _method_template(method)
            self.context.refresh()
        return types.BoundFunction(_method_templates[method], state)


infer_getattr(_StateMethods)


def is_compiled(state: object) -> bool:
    """Whether this state, and every state within it, is in the compiled style."""
    return IS_ENABLED and hasattr(state, _MARK) and _holds_only_compiled(state)


def _holds_only_compiled(value: object) -> bool:
    if (hasattr(value, "select") or hasattr(value, "respond")) and not hasattr(value, _MARK):
        return False
    return not isinstance(value, tuple) or all(map(_holds_only_compiled, value))


def optional_method(name: str) -> Callable[[Function], Function]:
    """Make `function(state, ...)` call `state.<name>(...)`, or itself if there is none."""

    def decorate(default: Function) -> Function:
        def call(state: Any, *arguments: Any) -> Any:
            return getattr(type(state), name, default)(state, *arguments)

        def implementation(state: Any, *arguments: Any) -> Any:
            return getattr(state.instance_class, name, default)

        call.__doc__ = default.__doc__
        overload(call, strict=False, jit_options=INLINED)(implementation)
        return call  # type: ignore[return-value]

    return decorate
