"""Mistakes in the compiled style, each told as the user's line and what to write."""

import dis
import inspect
import linecache
import os
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from manyarms.core.errors import InputError
from manyarms.core.jit.fingerprint import is_ours, is_users

DETAILS = "MANYARMS_NUMBA_ERRORS"

_LONGEST = 200
_GENERATORS = np.random.RandomState | np.random.Generator | random.Random
_SELECT = (
    "select must return (action, note), such as `return arm, None`, or for a duel "
    "`return (first, second), None`, with the same types at every return"
)
_SIGNATURES = {
    "select": "self, rng, context",
    "update": "self, action, feedback, note",
    "respond": "self, rng, action, regret",
}


def _methods(classes: Sequence[type]) -> Iterator[FunctionType]:
    """Those that Numba is asked to compile, and the users' functions that they name."""
    plain_python = {"start", "service", "learn"}
    members = {
        (cls, name): member
        for cls in classes
        for name in dir(cls)
        if inspect.isfunction(member := inspect.getattr_static(cls, name)) and is_users(member)
    }
    entries = {*_SIGNATURES, "context", "review", "needs_service", "has_stopped", "recommend"}
    entries |= {"annotate", "cancel", "fail", "probability", "feedback", "inward", "outward"}
    found = [member for (_, name), member in members.items() if name in entries]
    for function in found:
        yield function
        names = set(function.__code__.co_names) - plain_python
        called: list[Any] = [member for (_, name), member in members.items() if name in names]
        called += [getattr(value, "py_func", None) for _, value in _named_values(function)]
        new = (each for each in called if inspect.isfunction(each) and is_users(each))
        found += [each for each in dict.fromkeys(new) if each not in found]


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _steps(inner)


def _line_of(step: dis.Instruction) -> int:
    return (step.positions and step.positions.lineno) or 0


def _named_values(function: FunctionType) -> Iterator[tuple[int, Any]]:
    """Each global that it reads, and each member of a module, with its line."""
    scope = function.__globals__ | inspect.getclosurevars(function).nonlocals  # type: ignore[operator]
    value = None
    for step in _steps(function.__code__):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            value = scope.get(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            value = getattr(value, step.argval, None)
        else:
            value = None
        if value is not None:
            yield _line_of(step), value


def _refusal(classes: Sequence[type], place: tuple[str, int] | None, mend: str) -> InputError:
    names = ", ".join(dict.fromkeys(cls.__name__ for cls in classes if not is_ours(cls)))
    where = ""
    if place:
        source = linecache.getline(*place).strip()[:_LONGEST]
        where = f"{Path(place[0]).name}, line {place[1]}" + f", `{source}`" * bool(source)
    return InputError(f"Numba cannot compile {names}: {where}{': ' * bool(where)}{mend}")


def _draws_for_itself(value: Any) -> bool:
    home = str(getattr(value, "__module__", None)) if inspect.isroutine(value) else ""
    owner = getattr(value, "__self__", value)
    return isinstance(owner, _GENERATORS) or home.startswith("numpy.random")


def refuse_known_mistakes(classes: Sequence[type]) -> None:
    """Those that Numba would accept in silence, or report with no line."""
    for function in _methods(classes):
        file = function.__code__.co_filename
        for line, value in _named_values(function):
            if _draws_for_itself(value):
                mend = (
                    "the seed does not fix this draw. Draw only from the `rng` that select or "
                    "respond is given, as in `rng.integers(0, n)` or `rng.random()`"
                )
                raise _refusal(classes, (file, line), mend)


def _assignment(functions: list[FunctionType]) -> tuple[tuple[str, int], str] | None:
    for function in functions:
        for step in _steps(function.__code__):
            if step.opname == "STORE_ATTR":
                name = step.argval
                return (function.__code__.co_filename, _line_of(step)), (
                    f"a field cannot be assigned. Keep a number in an array of length one and "
                    f"change `self.{name}[0]`, or change an array in place as `self.{name}[:]`"
                )
    return None


def _wrong_signature(classes: Sequence[type], text: str) -> tuple[tuple[str, int], str] | None:
    is_layer = any(cls.__module__ == "manyarms.core.wrapper" for cls in classes)
    for cls in classes:
        for name, wanted in _SIGNATURES.items():
            method = getattr(cls, name, None)
            if inspect.isfunction(method) and is_users(method) and name in text:
                code, count = method.__code__, wanted.count(",") + 1
                if code.co_argcount < count or (code.co_argcount > count and not is_layer):
                    return (code.co_filename, code.co_firstlineno), f"write `def {name}({wanted})`"
    return None


def _first_line_within(functions: list[FunctionType], text: str) -> tuple[str, int] | None:
    """Numba names the innermost place first."""
    lines = {
        (function.__code__.co_filename, _line_of(step))
        for function in functions
        for step in _steps(function.__code__)
    }
    by_name = {(Path(file).name, line): (file, line) for file, line in lines}
    named = re.findall(r'File "([^"\n]+)", line (\d+)', text)
    places = ((Path(file).name, int(line)) for file, line in named)
    return next((by_name[place] for place in places if place in by_name), None)


def _last_return(functions: list[FunctionType], name: str) -> tuple[str, int] | None:
    for function in functions:
        steps = dis.get_instructions(function) if function.__name__ == name else ()
        if lines := [_line_of(step) for step in steps if step.opname.startswith("RETURN_")]:
            return function.__code__.co_filename, max(lines)
    return None


def _mend(text: str, source: str) -> str:
    if "Can't unify return type" in text:
        return _SELECT if "," in source else "every return must give the same type"
    if found := re.search(r"(?:Cannot unify|cannot unify) (.+?) and (.+?) for '(\w+)", text):
        return f"`{found[3]}` is given both {found[1]} and {found[2]}; keep one type in a variable"
    if found := re.search(r"Untyped global name '(\w+)'", text):
        return f"`{found[1]}` is plain Python. Add @numba.njit to it, or use it in service()"
    if found := re.search(r"Unknown attribute '(\w+)' of type (\w+)", text):
        if found[2] == "NumPyRandomGeneratorType":
            return f"compiled code has no rng.{found[1]}. Use rng.random() or rng.integers(0, n)"
        return f"compiled code knows no `{found[1]}` of {found[2]}. Check the name, or write a loop"
    if (found := re.search(r"\brng\.(\w+)\(", source)) and "Generator" in text:
        if found[1] == "integers":
            return "give both ends, as in `rng.integers(0, n)`"
        return f"compiled, rng.{found[1]} takes numbers, not arrays. Draw one at a time in a loop"
    if "readonly array" in text and "setitem" in text:
        return "this array is read-only. Give the state a copy of it"
    return "compiled code cannot do this with these types. Write it with loops over numbers"


def explained(classes: Sequence[type], error: Exception) -> InputError:
    """A short account of why Numba refused the users' states among `classes`."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    functions = list(_methods(classes))
    place: tuple[str, int] | None
    if known := _assignment(functions) or _wrong_signature(classes, text):
        place, mend = known
    elif place := _first_line_within(functions, text):
        mend = _mend(text, linecache.getline(*place))
    elif "feedback" in text and (place := _last_return(functions, "respond")):
        mend = "respond must return one number"
    elif place := _last_return(functions, "select"):
        mend = _SELECT
    else:
        mend = "its fields must be NumPy arrays, numbers or other compiled states"
    details = f"\n{text}" if os.environ.get(DETAILS) else f"; {DETAILS}=1 adds Numba's own text"
    return _refusal(classes, place, f"{mend}. Without @compiled it runs as plain Python{details}")
