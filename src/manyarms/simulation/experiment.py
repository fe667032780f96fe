"""Experiment files: the arguments of `simulate` or `sweep`, in TOML."""

import dataclasses
import os
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from manyarms.catalogue import Builder, find, lower_keys
from manyarms.core.arrays import as_names
from manyarms.core.errors import InputError, located, unknown
from manyarms.core.protocol import PolicyLike, Problem
from manyarms.io.files import DEFAULT_ENCODING, open_text, require_size
from manyarms.simulation.plugins import entries_of
from manyarms.simulation.results.result import Result
from manyarms.simulation.simulate import numbered, simulate
from manyarms.simulation.sweeps import Sweep, sweep

MAX_EXPERIMENT_BYTES = 16 * 2**20

_REQUIRED = ("horizon", "environment", "policies")
_TOP_KEYS = (*_REQUIRED, "runs", "seed", "delay", "batch", "checkpoints", "sweep")


def _policies(builder: Builder, tables: Any) -> dict[str, Any]:
    if not isinstance(tables, list):
        raise InputError("each policy goes in a table headed [[policies]], with two brackets")
    labels, policies = [], []
    for number, value in enumerate(tables, start=1):
        with located(f"[[policies]] number {number}"):
            table = lower_keys(value)
            labels.append(table.pop("label", None))
            policies.append(builder.build(table, "policy"))
    pairs = zip(labels, policies, strict=True)
    defaults = iter(numbered(type(policy).__name__ for label, policy in pairs if label is None))
    with located("labels"):
        names = as_names(next(defaults) if label is None else label for label in labels)
    return dict(zip(names, policies, strict=True))


def _swept(builder: Builder, table: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `noise.sd = [...]` as nested tables; this gives the dotted names back."""

    def value_of(given: Any) -> Any:
        if isinstance(given, str) and (builder.folder / given).is_file():
            return builder.folder / given
        return builder.build(given) if isinstance(given, dict) else given

    if not isinstance(table, dict):
        raise InputError(f"expected a table, such as alpha = [0.6, 1], not {table!r}")
    for key, values in table.items():
        if isinstance(values, dict):
            yield from _swept(builder, values, f"{prefix}{key}.")
        else:
            yield prefix + key, list(map(value_of, values)) if isinstance(values, list) else values


@dataclasses.dataclass(frozen=True)
class Experiment:
    """An experiment file, read and ready to run."""

    path: Path
    environment: Problem
    policies: dict[str, PolicyLike]
    over: dict[str, Any]
    options: dict[str, Any]

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        encoding: str | None = None,
        modules: Iterable[ModuleType] = (),
    ) -> Self:
        """`encoding` is that of the data files which the experiment names.

        The file may name the policies and environments that `modules` define.
        """
        path = Path(path)
        with located(path):
            with open_text(path, DEFAULT_ENCODING, "as TOML requires") as file:
                require_size(path.stat().st_size, MAX_EXPERIMENT_BYTES)
                text = file.read(MAX_EXPERIMENT_BYTES)
            try:
                options = lower_keys(tomllib.loads(text))
            except (tomllib.TOMLDecodeError, RecursionError) as error:
                raise InputError(f"this is not valid TOML: {error}") from None
            builder = Builder(
                path.parent, encoding, outer_keys=_TOP_KEYS, own=tuple(entries_of(modules))
            )
            for key in options:
                if key not in _TOP_KEYS:
                    raise unknown("key", key, _TOP_KEYS)
            with located("[sweep]"):
                over = dict(_swept(builder, options.pop("sweep", {})))
            for key in _REQUIRED:
                if key not in options and key not in map(str.lower, over):
                    raise InputError(f"the key {key!r} is missing from the top level of the file")
            with located("[environment]"):
                table = lower_keys(options.pop("environment", {}))
                environment = builder.build(table, "environment")
            family = find(table["kind"], "environment", own=builder.own).family
            family = getattr(getattr(environment, "space", None), "family", family)
            builder = dataclasses.replace(builder, family=family)
            policies = _policies(builder, options.pop("policies", []))
        return cls(path, environment, policies, over, options)

    def run(self, **options: object) -> Result | Sweep:
        """`options` are those of `simulate`, such as `jobs`, `executor` and `out`."""
        chosen: dict[str, Any] = self.options | options
        with located(self.path):
            if self.over:
                return sweep(self.environment, self.policies, self.over, **chosen)
            return simulate(self.environment, self.policies, **chosen)
