"""What all codecs share."""

import functools
import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from manyarms.analysis.groups import ContextPart
from manyarms.core.arrays import MAX_MAGNITUDE
from manyarms.core.errors import InputError, unknown
from manyarms.core.settings import describe
from manyarms.data.results import Results, objects
from manyarms.io.cells import as_text, parse_number
from manyarms.spaces.axes import Axis


def as_value(value: Any) -> float:
    if type(value) is not float:
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.item()
        if not isinstance(value, numbers.Real | np.bool_):
            raise InputError(f"the result must be a number, not {value!r}")
    if not abs(value) <= MAX_MAGNITUDE:
        raise InputError(
            f"the result must be a finite number, no larger than {MAX_MAGNITUDE:g}, not {value}"
        )
    return float(value)


def cell_number(cell: str) -> Any:
    """A table's cell as a number, if it spells one."""
    number = parse_number(cell)
    return cell if number is None else number


def _part_values(name: str, trials: Results) -> list[Any]:
    return [context.get(name) for context in trials.given_contexts]


class OutOfRange(InputError):
    """A sound result, from beyond the ranges that this study searches."""


class Codec(ABC):
    columns: list[str]
    """Those of an action in a table."""
    is_flat: ClassVar[bool] = False
    """Whether its own tables have a column for each part of a context, rather than one of JSON."""
    has_members: ClassVar[bool] = False
    """Whether actions are made of the names of arms or items."""
    is_duel: ClassVar[bool] = False
    has_context: ClassVar[bool] = False
    offers_rows: ClassVar[bool] = False
    """Whether an action is one of the context's rows."""

    def __init__(self, space: Any) -> None:
        self.space = space
        self.column_types: dict[str, Any] = {}
        self.context_columns: list[str] = []
        """The names in a context, if it is a dict."""
        self.numbers: tuple[str, ...] = ()
        self.categories: tuple[str, ...] = ()
        """Those among them that take any number, and any value at all."""
        self.axes: list[Axis] = []
        """Of a box, or of each side of a duel on one."""

    @abstractmethod
    def action(self, name: Any) -> Any:
        """A user's action, checked, as policies know it."""

    @property
    def usual_noise(self) -> float:
        """Theory's: unit noise in linear problems, and otherwise rewards from 0 to 1."""
        return 1.0 if self.space.family == "linear" else 0.5

    def name(self, action: Any) -> Any:
        return self.space.name(action)

    def from_json(self, name: Any) -> Any:
        return name

    def cells(self, name: Any) -> Sequence[Any]:
        return [name]

    def from_cells(self, cells: list[Any]) -> Any:
        return self.from_cell(cells[0])

    def from_cell(self, cell: str) -> str:
        """A member's name, which reading a table may have trimmed."""
        return cell if cell in self._members else self._by_cell.get(cell, cell)

    @functools.cached_property
    def _by_cell(self) -> dict[str, str]:
        return {as_text(name): name for name in self._members}

    def context(self, value: Any) -> Any:
        """A user's context, checked, as policies know it."""
        if self.has_context:
            return self.space.context(value)
        if value is not None:
            raise InputError(f"a study on {type(self.space).__name__} takes no context")
        return None

    def some_context(self, rng: np.random.Generator) -> Any:
        """Any context that a user could give."""
        return None

    def context_parts(self) -> dict[str, ContextPart]:
        """By which trials can be grouped."""
        return {
            name: ContextPart(functools.partial(_part_values, name), name in self.categories)
            for name in self.context_columns
        }

    def contexts(self, values: Iterable[Any]) -> Any:
        """Many logged contexts: an array, which is of objects if their shapes differ."""
        rows = list(map(self.context, values))
        return np.array(rows) if len(set(map(np.shape, rows))) == 1 else objects(rows)

    def context_from_cells(self, cells: list[Any]) -> Any:
        return dict(zip(self.context_columns, cells, strict=True))

    @functools.cached_property
    def headings(self) -> set[str]:
        """Those that the space takes in its own tables, in lower case."""
        return set(map(str.casefold, self.columns + self.context_columns * self.is_flat))

    def plain_context(self, value: Any) -> Any:
        """A user's context, checked, as the log keeps it."""
        if self.context(value) is None:
            return None
        return describe(value if isinstance(value, dict) else np.asarray(value), whole=True)

    def feedback(self, name: Any, value: Any, winner: Any) -> float:
        if winner is not None:
            raise InputError("only a duel has a winner; give a number")
        return as_value(value)

    def result(self, name: Any, value: Any, winner: Any, context: Any) -> tuple[Any, float, Any]:
        """A result that nobody asked for, checked, as the log keeps it."""
        name = self.name(self.action(name))
        return name, self.feedback(name, value, winner), self.plain_context(context)

    def actions(self, names: list[Any]) -> NDArray[Any]:
        """Many logged actions, a row each, as policies know them."""
        return np.array([self.action(name) for name in names])

    # The rest is for spaces with members that can be named, added and retired.

    @functools.cached_property
    def _members(self) -> dict[str, int]:
        names = self.space.names or map(str, range(len(self.space)))
        return {name: index for index, name in enumerate(names)}

    def member(self, name: Any) -> int:
        if not self.has_members:
            raise InputError(f"{type(self.space).__name__} has no arms or items to name")
        if (member := self._members.get(str(name))) is not None:
            return member
        raise unknown("name", name, self._members)

    def member_names(self, names: Any) -> list[str]:
        several = isinstance(names, Iterable) and not isinstance(names, str)
        members = [self.member(name) for name in (names if several else [names])]
        return [self.space.names[m] if self.space.names else str(m) for m in members]

    def require_enough(self, count: int, words: str) -> None:
        if count < 1:
            raise InputError(f"no arms {words}")

    def additions(self, name: Any, features: Any, retired: set[int]) -> list[list[Any]]:
        """Checked [name, features] for each member to add or bring back, as the log keeps them."""
        raise InputError(f"nothing can be added to {type(self.space).__name__}")

    def extended(self, additions: list[list[Any]]) -> "Codec":
        return self

    def require_new(self, name: Any, retired: set[int]) -> bool:
        """Whether the name is new, rather than retired."""
        if (known := self._members.get(str(name))) is not None and known not in retired:
            raise InputError(f"{name!r} is already in the study")
        return known is None
