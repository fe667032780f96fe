"""From a table's columns to the names, features and past results of arms."""

import shlex
from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from manyarms.core.arrays import Floats
from manyarms.core.errors import InputError
from manyarms.io.cells import Column, is_number, lookalikes
from manyarms.io.table import TOTALS, Table
from manyarms.linear.arm_roles import ArmColumns, ArmRoles, is_text, levels_of, numbers_the_rows
from manyarms.linear.limits import MAX_ARMS, require_size

Headings = Annotated[
    Sequence[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
_ADVICE = "; correct it, or name the column under categorical, ignore or outcome"


class Encoded(NamedTuple):
    features: Floats
    names: list[str] | None
    feature_names: tuple[str, ...]
    one_hot: list[list[int]]
    conditions: NDArray[np.object_] | None
    results: list[tuple[str, float]] | None


def all_columns(table: Table, most: int = 2 * MAX_ARMS, outcome: str | None = None) -> list[Column]:
    """Of a table that is mostly numbers. Without a header they are headed 1, 2, 3."""
    if table.line:
        top, below = table.headings, next(iter(table.sample), table.headings)
        if len(top) > 2 and top == list(map(str, range(len(top)))):
            raise InputError(
                f"{table.unit} {table.line} counts 0, 1, 2, and could be a header or data; "
                "head the columns with words"
            )
        above = [head for head, cell in zip(top, below, strict=False) if is_number(cell)]
        if above and all(map(is_number, above)):
            table = table.without_header([str(number + 1) for number in range(len(top))])
    # A name alone is a row where nothing but its outcome is missing.
    sizes = [sum(map(bool, row)) for row in table.sample]
    lone = outcome is not None and sum(size < 3 for size in sizes) > len(sizes) / 2
    columns = list(table.columns(most, lone=lone).values())
    if not columns or not len(columns[0].codes):
        raise InputError("the table has a header and no rows")
    last = (each.values[each.codes[-1]] for each in columns)
    if next(filter(None, last), "").casefold() in TOTALS[:-1]:
        raise InputError(f"{columns[0].place(-1)} is a row of totals; remove it")
    return columns


def only_numbers(table: Table) -> Floats:
    """A table of numbers alone, apart from a header and row numbers."""
    columns = [each for each in all_columns(table, 10**8) if any(each.values)]
    numbers = [each.finite() for each in columns if not numbers_the_rows(each)]
    if not numbers:
        raise InputError("the file has no column of numbers besides the row numbers")
    return np.column_stack(numbers)


def require_distinct(heading: str, levels: Iterable[str]) -> None:
    """`Red` may be a slip for `red`, but `CO` is not `Co`."""
    if alike := lookalikes(levels):
        raise InputError(
            f"column {heading!r} has both {alike[0]!r} and {alike[1]!r}; spell them alike, "
            "or list the column under categorical to keep them apart"
        )


def _categories(column: Column, as_written: bool) -> list[str] | None:
    """Each row's category, or None for a column of numbers."""
    column.refuse_errors()
    if not as_written and not is_text(column):
        return None
    levels = levels_of(column)
    if not as_written:
        require_distinct(column.heading, levels.values())
    return [levels[cell] for cell in column.cells]


def _conditions(columns: list[Column]) -> NDArray[np.object_] | None:
    """The headings and the cells in the user's words, with plain numbers as numbers."""
    if not columns:
        return None
    headings = np.array([each.heading for each in columns], object)
    return np.vstack([headings, np.column_stack([each.plain_cells() for each in columns])])


def encode(columns: list[Column], given: ArmColumns, has_known_means: bool = False) -> Encoded:
    """With `has_known_means` the table is a simulation's, and no feature passes for a result."""
    roles = ArmRoles(columns, given)
    naming = roles.take_names()
    if places := roles.take_features(may_hold_results=not has_known_means):
        used = [roles.columns[place] for place in places]
        labels = [_categories(roles.columns[k], k in roles.as_written) for k in places]
    elif naming is not None:
        # Arms known only by name share nothing: each is a category of its own.
        used, labels = [naming], [_categories(naming, as_written=True)]
    else:
        raise InputError("no column is left to serve as a feature")

    require_size(len(used[0].codes), sum(1 if each is None else len(set(each)) for each in labels))
    blocks, feature_names, categories = [], [], []
    for column, cells in zip(used, labels, strict=True):
        if cells is None:
            blocks.append(column.finite(_ADVICE))
            feature_names.append(column.heading)
            continue
        levels = {level: code for code, level in enumerate(sorted(set(cells)))}
        blocks.append(np.eye(len(levels))[[levels[each] for each in cells]])
        categories.append([len(feature_names) + code for code in levels.values()])
        feature_names += [f"{column.heading}={level or '(blank)'}" for level in levels]
    names, shown = _names(naming), [roles.columns[place] for place in roles.shown]
    conditions = _conditions([c for c in shown if c is not naming and c.heading and any(c.used)])
    results = None if roles.measured is None else _results(roles, roles.measured, names)
    roles.report({"unused": roles.free.values()}, is_familiar=has_known_means)
    features = np.column_stack(blocks)
    return Encoded(features, names, tuple(feature_names), categories, conditions, results)


def _names(column: Column | None) -> list[str] | None:
    if column is None:
        return None
    column.refuse(column.each(len) == 0, "not a name")
    column.refuse_errors()
    return None if column.cells == list(map(str, range(len(column.codes)))) else column.cells


def _results(roles: ArmRoles, column: Column, names: list[str] | None) -> list[tuple[str, float]]:
    rows = np.flatnonzero(roles.has_result(column))
    told, advice = column.take(rows), "; correct it, or leave it empty"
    word = next((cell for cell in told.cells if not is_number(cell)), "")
    if word and not any(map(str.isdigit, word)):
        advice += (
            f". If it means no result, say --missing {shlex.quote(word)} (in Python, missing=)"
        )
    values, arms = told.finite(advice).tolist(), roles.arm_of[rows].tolist()
    return [(names[a] if names else str(a), v) for a, v in zip(arms, values, strict=True)]
