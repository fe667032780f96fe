"""A digest of an object's settings and of any code of the user's that it would run."""

import dis
import functools
import hashlib
import importlib.util
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from manyarms.core.settings import settings_of

_PACKAGE = Path(__file__).parents[2]
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, np.generic, np.dtype, Path)


def _source_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


# Taken at import, so that it describes the code that this process has loaded.
SOURCE_DIGEST = _source_digest()


def is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] == "manyarms"


@functools.cache
def _installed_version(top: str) -> str:
    """With its date, since users install their own code without changing its version."""
    module = sys.modules[top]
    return f"{vars(module).get('__version__')} {Path(str(module.__file__)).stat().st_mtime_ns}"


def _library_version(thing: Any) -> str | None:
    """Of the installed library that defines this class, function or module, if one does."""
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    top = str(name).partition(".")[0]
    if top == "manyarms" or top in sys.stdlib_module_names:
        return ""
    module = sys.modules.get(top)
    if not str(getattr(module, "__file__", "")).startswith(_LIBRARIES):
        return None
    return _installed_version(top)


def is_users(thing: Any) -> bool:
    """Whether this class or function is neither ours, Python's, NumPy's nor Numba's."""
    top = str(getattr(thing, "__module__", "")).partition(".")[0]
    return top not in ("manyarms", "numpy", "numba", *sys.stdlib_module_names)


def _imported_sources(codes: list[CodeType]) -> Iterator[bytes]:
    """The files of the user's own modules that this code imports as it runs."""
    steps = (step for code in codes for step in dis.get_instructions(code))
    for top in sorted({s.argval.partition(".")[0] for s in steps if s.opname == "IMPORT_NAME"}):
        spec = importlib.util.find_spec(top) if top not in ("", "__main__", "manyarms") else None
        for place in (spec.submodule_search_locations or [str(spec.origin)]) if spec else []:
            path = Path(str(place))
            if path.exists() and not str(path).startswith(_LIBRARIES):
                files = sorted(path.rglob("*.py")) if path.is_dir() else [path]
                yield from (file.read_bytes() for file in files)


def _function_parts(function: FunctionType) -> Iterator[Any]:
    """Its code, and every default, global and closed-over value that the code can name."""
    codes = [function.__code__]
    for code in codes:
        codes.extend(filter(inspect.iscode, code.co_consts))
    names = [name for code in codes for name in code.co_names]
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the variable has no value yet
            values.append(cell.cell_contents)
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    yield from _imported_sources(codes)
    modules = [value for value in values if isinstance(value, ModuleType)]
    for module in modules:
        members = [vars(module)[name] for name in names if name in vars(module)]
        modules += [m for m in members if isinstance(m, ModuleType) and m not in modules]
        values += members
    yield from values


def _class_parts(cls: type) -> Iterator[Any]:
    yield from (cls.__qualname__, cls.__bases__)
    for name, member in vars(cls).items():
        is_special = name.startswith("__") and not inspect.isfunction(member)
        if not (is_special or name == "_abc_impl" or name in getattr(cls, "_fields", ())):
            yield name, getattr(member, "__func__", None) or getattr(member, "fget", member)


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list):
        yield from (type(value), *value)
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, set | frozenset):
        yield from sorted(map(fingerprint, value))
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names, value.co_exceptiontable)
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, functools.cached_property):
        yield value.func
    elif isinstance(value, ModuleType):
        version = _library_version(value)
        yield from (value.__name__, version)
        if version is None and value.__name__ != "__main__":
            yield {name: member for name, member in vars(value).items() if name[:2] != "__"}
    elif inspect.isfunction(getattr(value, "py_func", None)):
        yield value.py_func
    elif hasattr(value, "__name__") and (version := _library_version(value)) is not None:
        yield from (getattr(value, "__qualname__", value.__name__), version)
        # A library's decorator may hold the user's function.
        yield getattr(value, "__wrapped__", None)
    elif isinstance(value, FunctionType):
        yield from _function_parts(value)
    elif isinstance(value, type):
        yield from _class_parts(value)
    elif is_ours(value):
        yield from (type(value), settings_of(value))
    else:
        try:
            reduced = value.__reduce_ex__(2)
            yield type(value)
            yield [list(p) if isinstance(p, Iterator) else p for p in reduced[1:]] or reduced
        except Exception:
            # Its address then counts, so it is never mistaken for another process's object.
            yield repr(value)


def reachable(value: Any) -> Iterator[tuple[Any, str]]:
    """Everything that `value` holds or can name, each with a mark of its place in the whole."""
    seen: dict[int, tuple[int, Any]] = {}
    stack = [value]
    while stack:
        value = stack.pop()
        if isinstance(value, _PLAIN) or _is_numbers(value):
            yield value, ""
        elif id(value) in seen:
            yield None, f"@{seen[id(value)][0]}"
        else:
            # Whether two equal tuples are one object is an accident, and they hold no cycle alone.
            if not isinstance(value, tuple | frozenset):
                seen[id(value)] = len(seen), value
            parts = list(_parts(value))
            yield value, f"({len(parts)}"
            stack += parts


def _is_numbers(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype != object


def fingerprint(whole: Any) -> str:
    """Equal in any process for equal settings and code. When in doubt, it differs."""
    digest = hashlib.sha256()
    for value, mark in reachable(whole):
        if _is_numbers(value):
            digest.update(f"{value.dtype}{value.shape};".encode())
            digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        else:
            digest.update(f"{mark or repr(value)};".encode(errors="backslashreplace"))
    return digest.hexdigest()
