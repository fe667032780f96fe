"""A user's own policies and environments, for an experiment file to name."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

from manyarms.catalogue import Entry
from manyarms.core.errors import InputError
from manyarms.core.jit.native import cloudpickle
from manyarms.core.protocol import Environment, Instances


def import_module(name: str) -> ModuleType:
    """By its name, looking in the current folder first, or by the path of a .py file."""
    is_file = name.endswith(".py")
    if is_file and not Path(name).is_file():
        raise InputError(f"--import {name}: there is no such file")
    folder = (Path(name).parent if is_file else Path()).resolve()
    sys.path.insert(0, str(folder))
    try:
        module = importlib.import_module(Path(name).stem if is_file else name)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).parent == folder]
        place = f"{Path(own[-1].filename).name}, line {own[-1].lineno}: " if own else ""
        raise InputError(f"--import {name}: {place}{type(error).__name__}: {error}") from error
    found = Path(getattr(module, "__file__", None) or "/").resolve()
    if is_file and found != Path(name).resolve():
        raise InputError(f"--import {name}: another module has that name; rename the file")
    if found.parent == folder:
        # A cluster's workers do not have this folder.
        cloudpickle.register_pickle_by_value(module)
    return module


def _role(cls: type) -> str | None:
    if issubclass(cls, Environment | Instances):
        return "environment"
    if not callable(start := getattr(cls, "start", None)):
        return None
    is_world = hasattr(cls, "respond") or hasattr(cls, "space")
    return (
        "environment" if is_world or "horizon" in inspect.signature(start).parameters else "policy"
    )


def entries_of(modules: Iterable[ModuleType]) -> Iterator[Entry]:
    """Only the policies and environments, so that a file can call nothing else in a module."""
    for module in modules:
        if not isinstance(module, ModuleType):
            raise InputError(f"modules must hold imported modules, not {module!r}")
        package = module.__name__.partition(".")[0]
        for name, cls in vars(module).items():
            if not isinstance(cls, type) or name.startswith("_"):
                continue
            is_own = cls.__module__.partition(".")[0] == package
            if (is_own or name in getattr(module, "__all__", ())) and (role := _role(cls)):
                yield Entry(module.__name__, name, role, cls)
