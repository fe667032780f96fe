"""Everything that an experiment file can name, found from the families' exports, and made."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from manyarms import continuous, dueling, finite, linear
from manyarms.core import noise
from manyarms.core.annotations import FILE
from manyarms.core.arrays import as_names
from manyarms.core.errors import InputError, located, unknown
from manyarms.core.jit.fingerprint import is_ours
from manyarms.core.protocol import Environment, Instances, Policy, Space

_ROLES: dict[str, type | tuple[type, ...]] = {
    "policy": Policy,
    "environment": (Environment, Instances),
    "space": Space,
    "noise": noise.Noise,
    "part": object,
}


class Entry(NamedTuple):
    family: str  # empty for what all families share
    name: str
    role: str
    make: Callable[..., Any]

    @property
    def kind(self) -> str:
        return f"{self.family}.{self.name}" if self.family else self.name

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.make) or "").partition("\n")[0]

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.make).parameters)


def _role(export: Any, family: str) -> str:
    """By the class, or the class that a function is annotated to return."""
    if family != "finite" and export.__module__.startswith(finite.__name__):
        return "part"  # a learner within that family's policies
    made = export if isinstance(export, type) else get_type_hints(export).get("return")
    if not isinstance(made, type) or not is_ours(made):
        return ""
    return next(role for role, base in _ROLES.items() if issubclass(made, base))


@functools.cache
def catalogue() -> tuple[Entry, ...]:
    exports = [
        (family.__name__.rpartition(".")[2], getattr(family, name))
        for family in (linear, continuous, dueling, finite)
        for name in family.__all__
    ]
    exports += [("", law) for law in noise.Noise.__subclasses__() if is_ours(law)]
    entries = [Entry(family, each.__name__, _role(each, family), each) for family, each in exports]
    return tuple(entry for role in _ROLES for entry in entries if entry.role == role)


def find(
    kind: object, role: str | None = None, family: str = "", own: tuple[Entry, ...] = ()
) -> Entry:
    """The entry called `kind`, in any letter case. A name that families share means `family`'s.

    The user's `own` entries come before ours.
    """
    if not isinstance(kind, str):
        raise InputError(f"kind must be a name in quotes, not {kind!r}")
    spelling = kind.strip().casefold()
    ours = sorted(catalogue(), key=lambda e: (role not in (None, e.role), e.family != family))
    for entry in (*own, *ours):
        if spelling in (entry.kind.casefold(), entry.name.casefold()):
            if role not in (None, entry.role):
                raise InputError(f"{entry.name} is a kind of {entry.role}, not of {role}")
            return entry
    entries = [entry for entry in (*own, *catalogue()) if role in (None, entry.role)]
    raise unknown(
        role or "kind", kind, [each.kind if "." in kind else each.name for each in entries]
    )


def lower_keys(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f'expected a table, such as {{ kind = "..." }}, not {value!r}')
    return dict(zip(as_names(map(str.lower, value)), value.values(), strict=True))


@dataclasses.dataclass(frozen=True)
class Builder:
    """Makes the object that a table's `kind` names, with the other keys as its keywords."""

    folder: Path = Path()
    encoding: str | None = None
    family: str = ""
    outer_keys: tuple[str, ...] = ()
    own: tuple[Entry, ...] = ()

    def build(self, value: Any, role: str | None = None) -> Any:
        table = lower_keys(value)
        if "kind" not in table:
            raise InputError(f"the key 'kind' is missing; the table has {list(table)}")
        entry = find(table.pop("kind"), role, self.family, self.own)
        parameters = entry.parameters
        spellings = {name.lower(): name for name in parameters}
        table = {key if key in parameters else spellings.get(key, key): table[key] for key in table}
        if self.encoding and "encoding" in parameters:
            table.setdefault("encoding", self.encoding)
        for key, given in table.items():
            if key not in parameters and key in self.outer_keys:
                raise InputError(
                    f"the key {key!r} belongs at the top of the file, above any [table]"
                )
            if key not in parameters:
                raise unknown("key", key, parameters)
            takes_file = FILE in getattr(parameters[key].annotation, "__metadata__", ())
            if takes_file and isinstance(given, str):
                table[key] = self.folder / given
            elif isinstance(given, dict):
                with located(key):
                    table[key] = self._part(given, parameters[key].annotation)
            elif isinstance(given, list) and key == "noise":
                with located(key):
                    table[key] = [self.build(each, "noise") for each in given]
        if not is_ours(entry.make):
            try:
                inspect.signature(entry.make).bind(**table)
            except TypeError as error:
                raise InputError(f"{entry.name}: {str(error).replace('argument', 'key')}") from None
        return entry.make(**table)

    def _part(self, table: dict[str, Any], annotation: Any) -> Any:
        if all(get_origin(each) is not Mapping for each in (annotation, *get_args(annotation))):
            return self.build(table)
        return {key: self.build(v) if isinstance(v, dict) else v for key, v in table.items()}
