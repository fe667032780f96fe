"""Duels between two settings of named parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.study.codecs.base import Codec
from manyarms.study.codecs.box import Parameters
from manyarms.study.codecs.duels import duel_score, require_pair

_SIDES = "first", "second"


class ParameterDuels(Codec):
    is_duel = True

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.side = side = Parameters(space.box)
        self.axes = side.axes
        self.columns = [f"{each}_{name}" for each in _SIDES for name in side.columns]
        self.column_types = {
            f"{each}_{name}": object for each in _SIDES for name in side.column_types
        }

    def action(self, name: Any) -> Floats:
        require_pair(name)
        return np.array([self.side.action(each) for each in name])

    def result(self, name: Any, value: Any, winner: Any, context: Any) -> tuple[Any, float, Any]:
        require_pair(name)
        pair = tuple(self.side.result(each, 0.0, None, context)[0] for each in name)
        return pair, self.feedback(name, value, winner), None

    def from_json(self, name: Any) -> tuple[Any, ...]:
        return tuple(name)

    def cells(self, name: Any) -> Sequence[Any]:
        return [*self.side.cells(name[0]), *self.side.cells(name[1])]

    def from_cells(self, cells: list[Any]) -> Any:
        half = self.space.dimension
        return self.side.from_cells(cells[:half]), self.side.from_cells(cells[half:])

    def feedback(self, name: Any, value: Any, winner: Any) -> float:
        """The winner is one of the two dicts, or the word first or second."""
        if isinstance(winner, dict) and winner in tuple(name):
            winner = _SIDES[tuple(name).index(winner)]
        return duel_score(_SIDES, value, winner)
