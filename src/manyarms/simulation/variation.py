"""Finding a setting by name within an environment or policies, and changing it."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from numpy.random import Generator

from manyarms.core.errors import InputError, unknown
from manyarms.core.settings import settings_of

Path = tuple[str, ...]
ENVIRONMENT = "environment"
RUN_SETTINGS = ("horizon", "delay", "batch")

_DEEPEST = 5


def _arguments(thing: Any) -> Mapping[str, inspect.Parameter]:
    """Those of a function that makes an environment or a policy."""
    is_function = inspect.isfunction(thing) or isinstance(thing, functools.partial)
    parameters = inspect.signature(thing).parameters if is_function else {}
    return {n: p for n, p in parameters.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def _paths(thing: Any, path: Path) -> Iterator[Path]:
    yield path
    if len(path) == 1:
        yield from ((*path, name) for name in _arguments(thing) if name != "rng")
    is_made = hasattr(thing, "__dict__") and not hasattr(thing, "__name__")
    if is_made and len(path) < _DEEPEST and inspect.isfunction(type(thing).__init__):
        for name in inspect.signature(thing.__init__).parameters:
            yield from _paths(getattr(thing, name, None), (*path, name))


def _has_own(things: Mapping[str, Any], name: str) -> bool:
    """Whether an environment or a policy, rather than a function, has a setting of this name."""
    made = {root: thing for root, thing in things.items() if not _arguments(thing)}
    return any(name in path[1:] for root, thing in made.items() for path in _paths(thing, (root,)))


def find_setting(name: str, environment: Any, policies: Mapping[str, Any]) -> list[Path]:
    """The places that a dotted name ends: in the environment, or else in every policy with one."""

    def matches(thing: Any, root: str) -> list[Path]:
        wanted = "." + name.casefold()
        found = [p for p in _paths(thing, (root,)) if f".{'.'.join(p)}".casefold().endswith(wanted)]
        if len(found) > 1 and len(shortest := min(found, key=len)) < sorted(map(len, found))[1]:
            return [shortest]
        if len(found) > 1:
            raise InputError(f"{name!r} could be {' or '.join(map('.'.join, found))}; write which")
        return found

    if ENVIRONMENT in policies:
        raise InputError(f"in a sweep, no policy can be labelled {ENVIRONMENT!r}")
    things = {ENVIRONMENT: environment, **policies}
    # Every function that has the argument is given it, since it cannot be called without.
    places: list[Path] = [
        (root, name) for root, thing in things.items() if name in _arguments(thing)
    ]
    if name.lower() in RUN_SETTINGS and (name.lower() == "horizon" or not _has_own(things, name)):
        return [(name.lower(),), *places]
    found = matches(environment, ENVIRONMENT) or [
        path for label, policy in policies.items() for path in matches(policy, label)
    ]
    places = list(dict.fromkeys(found + places))
    if not places:
        names = [path[-1] for root, thing in things.items() for path in _paths(thing, (root,))]
        raise unknown("setting", name, [*RUN_SETTINGS, *names])
    return places


@dataclasses.dataclass(frozen=True)
class Drawn:
    """A function of swept arguments and `rng`, which draws each run's instance."""

    function: Callable[..., Any]
    arguments: dict[str, Any]

    def __call__(self, rng: Generator) -> Any:
        return self.function(rng=rng, **self.arguments)


def varied(thing: Any, root: str, changes: Mapping[Path, Any], horizon: int) -> Any:
    """The environment or policy called `root`, at one point of a sweep."""
    own = {path[1:]: value for path, value in changes.items() if path[0] == root}
    # A policy may be labelled like a setting of the run, whose path has no more parts.
    if root in RUN_SETTINGS:
        own.pop((), None)
    parameters = _arguments(thing)
    if not parameters or () in own:
        for path, value in own.items():
            thing = _changed(thing, path, value)
        return thing
    arguments = {name: value for (name,), value in own.items()}
    if "horizon" in parameters:
        arguments["horizon"] = horizon
    first = next(iter(parameters.values()))
    if not arguments and root == ENVIRONMENT and first.default is first.empty:
        return thing  # its first argument is the generator, under any name
    for name, parameter in parameters.items():
        if name not in (*arguments, "rng") and parameter.default is parameter.empty:
            raise InputError(f"the function for {root} needs {name}, which is not swept")
    if root == ENVIRONMENT and "rng" in parameters:
        return Drawn(thing, arguments)
    return thing(**arguments)


def _changed(thing: Any, path: Path, value: Any) -> Any:
    """The thing made again, with the setting at `path` within it replaced."""
    if not path:
        return value
    inner = _changed(getattr(thing, path[0], None), path[1:], value)
    given = settings_of(thing, given_only=True)
    is_checked = hasattr(type(thing).__init__, "__wrapped__")
    lost = inspect.signature(thing.__init__).parameters.keys() - given.keys() - {path[0]}
    if lost and not is_checked:
        raise InputError(
            f"{type(thing).__name__} cannot be made again with another {path[0]}: it must keep "
            f"{', '.join(sorted(lost))} in attributes of the same names"
        )
    return type(thing)(**given | {path[0]: inner})
