"""A value for each axis of a box."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.io.cells import as_text
from manyarms.spaces.axes import Categorical
from manyarms.study.codecs.base import Codec, OutOfRange, cell_number


class Parameters(Codec):
    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.columns, self.axes = list(space.axes), list(space.axes.values())
        # Left to itself, pandas would turn the choices None and 16 into NaN and 16.0.
        self.column_types = {n: object for n, a in space.axes.items() if isinstance(a, Categorical)}

    def action(self, name: Any) -> Floats:
        action: Floats = self.space.action(name)
        return action

    def actions(self, names: list[Any]) -> Floats:
        """An axis at a time, since no two points of a long log are alike."""
        rows = np.empty((len(names), self.space.dimension))
        for column, (name, axis) in enumerate(self.space.axes.items()):
            values = list(map(itemgetter(name), names))
            if isinstance(axis, Categorical):
                units = {value: axis.unit(value) for value in set(values)}
                rows[:, column] = list(map(units.get, values))
            else:
                rows[:, column] = axis.units(np.array(values, float))
        return rows.clip(0, 1)

    def result(self, name: Any, value: Any, winner: Any, context: Any) -> tuple[Any, float, Any]:
        tidy, value, context = super().result(name, value, winner, context)
        # The way to the unit cube and back may round a real value, which the log must not.
        exact = {k: float(name[k]) for k, axis in self.space.axes.items() if not _is_discrete(axis)}
        return tidy | exact, value, context

    def cells(self, name: Any) -> Sequence[Any]:
        return [name[column] for column in self.columns]

    def from_cells(self, cells: list[Any]) -> Any:
        parameters = {}
        for (name, axis), cell in zip(self.space.axes.items(), cells, strict=True):
            if isinstance(axis, Categorical):
                parameters[name] = _choice(axis, cell)
                continue
            parameters[name] = number = cell_number(cell)
            if isinstance(number, float) and (number < axis.low or number > axis.high):
                raise OutOfRange(f"{name} = {cell} is not from {axis.low} to {axis.high}")
        return parameters


class ContextParameters(Parameters):
    has_context = True

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.context_columns = list(space.contexts)

    def some_context(self, rng: np.random.Generator) -> Any:
        return self.space.context_box.name(rng.random(len(self.context_columns)))

    def context_from_cells(self, cells: list[Any]) -> Any:
        return Parameters(self.space.context_box).from_cells(cells)


def _choice(axis: Categorical, cell: str) -> Any:
    """Tools and spreadsheets write 0 as 0.0, True as TRUE, and None as nothing."""
    if cell in axis.choices:
        return cell
    for spelled in (str, str.casefold, cell_number):
        for choice in axis.choices:
            if any(spelled(cell) == spelled(text) for text in (as_text(choice), str(choice))):
                return choice
    return cell


def _is_discrete(axis: Any) -> bool:
    return not isinstance(axis.value(axis.low), float) or isinstance(axis, Categorical)
