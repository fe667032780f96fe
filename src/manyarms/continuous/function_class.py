"""The general model: finitely many actions, and a known class that holds the unknown function."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from manyarms.continuous.environments.evaluation import CheckedFunction, unbeatable
from manyarms.continuous.environments.objective import DEFAULT_NOISE
from manyarms.continuous.metric import MetricSpace, as_points, pairwise, require_few_arms
from manyarms.core.annotations import Value
from manyarms.core.arrays import Floats, Names, Numbers, as_finite, as_names, read_only
from manyarms.core.errors import InputError
from manyarms.core.settings import checked

MAX_TABLE_ENTRIES = 10**7


class FunctionClass(MetricSpace):
    """Finitely many actions, and the functions that might give their means.

    `functions` is a table with a row for each function and a column for each action. Or it is
    `f(action, parameter)`, which is tabulated over the lists `actions` and `parameters`; each entry
    of those is a number or a list of numbers, and `f` gets it as a number or an array.

    It is also a MetricSpace: two actions are as far apart as any one function puts their means.
    """

    @checked
    def __init__(
        self,
        functions: Callable[..., Value] | Numbers,
        actions: Numbers | None = None,
        parameters: Numbers | None = None,
        names: Names | None = None,
    ) -> None:
        self.actions = self.points = None if actions is None else as_points(actions, "actions")
        self.parameters = None if parameters is None else as_points(parameters, "parameters")
        if callable(functions):
            if self.actions is None or self.parameters is None:
                raise InputError("a parametric FunctionClass needs both actions and parameters")
            _require_small(len(self.parameters), len(self.actions))
            functions = _tabulated(
                functions, _entries(actions, self.actions), _entries(parameters, self.parameters)
            )
        self.functions = as_finite(functions, "functions", 2)
        _require_small(*self.functions.shape)
        for what, axis in ("parameters", 0), ("actions", 1):
            given, count = getattr(self, what), self.functions.shape[axis]
            if given is not None and len(given) != count:
                raise InputError(f"there are {len(given)} {what}, but the table has {count}")
        self.names = None if names is None else as_names(names, len(self))

    @functools.cached_property
    def distances(self) -> Floats:  # type: ignore[override]
        """These take time K^2 |F|, and FunctionClassUCB does without them."""
        return read_only(pairwise(self.functions.T.copy(), "chebyshev"))

    def __len__(self) -> int:
        return int(self.functions.shape[1])

    def __str__(self) -> str:
        return f"{len(self):,} actions and a class of {len(self.functions):,} functions"

    def row(self, truth: Numbers) -> int:
        """The function with this parameter or, in a class without parameters, this number."""
        if self.parameters is None:
            if np.ndim(truth) or truth not in range(len(self.functions)):
                raise InputError(
                    f"truth = {truth!r} is not a row from 0 to {len(self.functions) - 1}"
                )
            return int(np.asarray(truth))
        wanted = as_finite([truth] if np.isscalar(truth) else truth, "truth", 1)
        if len(wanted) != self.parameters.shape[1]:
            raise InputError(
                f"truth has {len(wanted)} numbers, and a parameter has {self.parameters.shape[1]}"
            )
        sizes = np.abs(self.parameters).max(axis=0) + 1e-300
        errors = (np.abs(self.parameters - wanted) / sizes).max(axis=1)
        if errors.min() > 1e-9:
            nearest = self.parameters[errors.argmin()].tolist()
            raise InputError(
                f"truth = {wanted.tolist()} is not among the parameters; the nearest is {nearest}"
            )
        return int(errors.argmin())


def _require_small(functions: int, actions: int) -> None:
    require_few_arms(actions)
    if functions * actions > MAX_TABLE_ENTRIES:
        raise InputError(
            f"{functions:,} functions x {actions:,} actions is more than the limit of "
            f"{MAX_TABLE_ENTRIES:,} values"
        )


def _entries(given: Any, rows: Floats) -> list[Any]:
    return rows[:, 0].tolist() if np.ndim(given) == 1 else list(rows)


def _tabulated(f: Callable[[Any, Any], Any], actions: list[Any], parameters: list[Any]) -> Floats:
    value = CheckedFunction(
        "functions",
        lambda pair: f(*pair),
        lambda pair: f"action {pair[0]} and parameter {pair[1]}",
        unbeatable,
        DEFAULT_NOISE,
        "maximize",
    )
    return np.array([[value((action, each)) for action in actions] for each in parameters])
