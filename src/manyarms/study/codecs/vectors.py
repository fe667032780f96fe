"""Actions that are, or stand for, bare vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from manyarms.core.arrays import as_finite
from manyarms.core.errors import InputError
from manyarms.study.codecs.base import Codec, cell_number
from manyarms.study.codecs.duels import duel_score, require_pair


def _numbers(cells: list[Any]) -> list[Any]:
    return [cell_number(cell) for cell in cells]


class Vectors(Codec):
    """Points of a ball or cube. The verdict is on those that were tried."""

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.columns = [f"x{axis + 1}" for axis in range(space.dimension)]

    def action(self, name: Any) -> Any:
        point = as_finite(name, "the action", 1).copy()
        if not self.space.guard().allows(point):
            raise InputError(f"{point.tolist()} is not {self.space.action_form}")
        return point

    def cells(self, name: Any) -> Sequence[Any]:
        return list(name)

    def from_cells(self, cells: list[Any]) -> Any:
        return _numbers(cells)


class ChangingChoice(Vectors):
    """A row of the context. The verdict is on the features of the rows that were tried."""

    has_context = offers_rows = True

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.columns = ["arm"]

    def action(self, name: Any) -> int:
        if not isinstance(name, int | float | np.integer | np.floating) or name % 1 or name < 0:
            raise InputError(f"{name!r} is not {self.space.action_form}")
        return int(name)

    def result(self, name: Any, value: Any, winner: Any, context: Any) -> tuple[Any, float, Any]:
        row, value, context = super().result(name, value, winner, context)
        if row >= len(context):
            raise InputError(f"there is no row {row} in a context of {len(context)} rows")
        return row, value, context

    def cells(self, name: Any) -> Sequence[Any]:
        return [name]

    def from_cells(self, cells: list[Any]) -> Any:
        return _numbers(cells)[0]

    def some_context(self, rng: np.random.Generator) -> Any:
        return rng.random((2, self.space.dimension)) / self.space.dimension


class PointDuels(Codec):
    """Duels between points. They show which is better, but never by how much."""

    is_duel = True

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        seats = ("first", "second")
        self.columns = [f"{seat}_x{axis + 1}" for seat in seats for axis in range(space.dimension)]

    def action(self, name: Any) -> Any:
        require_pair(name)
        pair = as_finite(name, "the duel", 2).copy()
        if not self.space.guard().allows(pair):
            raise InputError(f"{name!r} is not {self.space.action_form}")
        return pair

    def from_json(self, name: Any) -> tuple[Any, ...]:
        return tuple(name)

    def cells(self, name: Any) -> Sequence[Any]:
        return [*name[0], *name[1]]

    def from_cells(self, cells: list[Any]) -> Any:
        return _numbers(cells[: self.space.dimension]), _numbers(cells[self.space.dimension :])

    def feedback(self, name: Any, value: Any, winner: Any) -> float:
        return duel_score(name, value, winner)
