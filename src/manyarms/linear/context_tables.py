"""Contexts from a table with a column for each number or category."""

from collections.abc import Sequence

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.io.cells import Column, is_number, parse_number
from manyarms.models.contextual.inputs import MISSING, hashed

_UNKNOWN = "?"  # how many data sets write a missing number


def holds_numbers(column: Column) -> bool:
    """Whether most of its filled cells do, so that a slip among numbers is refused."""
    if column.is_categorical or not isinstance(column.levels, list):
        return not column.is_categorical
    votes = column.each(
        lambda cell: is_number(cell) - (parse_number(cell) is None and cell != _UNKNOWN)
    )
    return bool(votes.sum() > 0)


def numbers_of(column: Column) -> Floats:
    """With NaN for a missing one."""
    numbers = column.numbers()
    column.refuse_huge(numbers)
    if isinstance(column.levels, list):
        column.refuse_errors()
        column.refuse(
            column.each(lambda cell: parse_number(cell) is None and cell != _UNKNOWN) > 0,
            "not a finite number; correct it, or name the column under categorical",
        )
    return numbers


def encoded_contexts(numbers: Sequence[Floats], categories: Sequence[Column]) -> Floats:
    """A row for each context, as `ContextArms.context` gives it."""
    cells = [np.where(np.isfinite(each), each, MISSING) for each in numbers]
    for column in categories:
        cells.append(np.take([hashed(column.heading, v) for v in column.values], column.codes))
    return np.column_stack(cells)
