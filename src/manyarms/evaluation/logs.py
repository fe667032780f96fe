"""A log of decisions, read in batches so that millions of rows take little memory."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError
from manyarms.io.cells import ANSWERS, Column
from manyarms.io.failures import leave_out_failures
from manyarms.io.table import Table, find_column, open_table
from manyarms.linear.context_tables import encoded_contexts, holds_numbers, numbers_of

MAX_ROWS, MAX_BYTES, MAX_ARMS = 10**8, 2**35, 100_000
_BATCH = 2**16
_LEAST_PROBABILITY = 1e-15


class Request(NamedTuple):
    """The columns to read. With `rest`, all the others are read too, as what they seem to be."""

    action: str
    value: str
    probability: str
    numbers: Sequence[str] = ()
    categories: Sequence[str] = ()
    either: Sequence[str] = ()
    rest: bool = False


class Batch(NamedTuple):
    arms: Integers
    values: Floats
    probabilities: Floats
    numbers: dict[str, Floats]  # with NaN for a missing one
    categories: dict[str, Column]
    originals: dict[str, list[Any]]  # a frame's own objects for those columns' values

    def take(self, rows: slice) -> "Batch":
        return Batch(
            self.arms[rows],
            self.values[rows],
            self.probabilities[rows],
            {name: cells[rows] for name, cells in self.numbers.items()},
            {n: dataclasses.replace(c, codes=c.codes[rows]) for n, c in self.categories.items()},
            self.originals,
        )

    def encoded(self, numbers: Sequence[str], categories: Sequence[str]) -> Floats:
        """These columns, as `ContextArms.context` gives them."""
        own = [self.numbers[name] for name in numbers], [self.categories[n] for n in categories]
        return encoded_contexts(*own) if numbers or categories else np.empty((len(self.arms), 0))

    def contexts(self) -> Iterator[dict[str, Any]]:
        """As a user's function takes them, with None for a missing value."""
        cells: list[list[Any]] = [
            [None if x != x else int(x) if x.is_integer() else x for x in numbers.tolist()]
            for numbers in self.numbers.values()
        ]
        for name, column in self.categories.items():
            pairs = zip(column.values, self.originals.get(name, column.values), strict=True)
            values = [value if text else None for text, value in pairs]
            cells.append([values[code] for code in column.codes.tolist()])
        names = [*self.numbers, *self.categories]
        rows = zip(*cells, strict=True) if cells else [()] * len(self.arms)
        return (dict(zip(names, row, strict=True)) for row in rows)


class DecisionLog(NamedTuple):
    arms: list[str]
    batches: list[Batch]

    @property
    def rows(self) -> int:
        return sum(len(batch.arms) for batch in self.batches)


def _parts(table: Table) -> Iterator[Table]:
    if table.frame is not None:
        for first in range(0, len(table.frame), _BATCH):
            yield dataclasses.replace(table, frame=table.frame.iloc[first : first + _BATCH])
        return
    rows = iter(table.rows)
    for row in rows:
        yield dataclasses.replace(table, rows=chain([row], islice(rows, _BATCH - 1)))


def _values(column: Column) -> Floats:
    """A click may be logged as true or false."""
    if isinstance(column.levels, list) and column.has_words:
        levels = [str(ANSWERS.get(cell.casefold(), cell)) for cell in column.levels]
        column = dataclasses.replace(column, levels=levels)
    return column.finite()


def _probabilities(column: Column) -> Floats:
    chances = column.numbers()
    column.refuse(
        ~((chances >= _LEAST_PROBABILITY) & (chances <= 1)),
        "not a probability above 0 and at most 1",
    )
    return chances


class _LogReader:
    def __init__(self, headings: list[str], request: Request) -> None:
        self._roles = [find_column(headings, name) for name in request[:3]]
        if len(set(self._roles)) < 3:
            raise InputError("the action, the value and the probability must be three columns")
        named = chain(request.numbers, request.categories, request.either)
        self._places = {name: find_column(headings, name) for name in named}
        for name, place in self._places.items():
            if place in self._roles:
                raise InputError(f"{name!r} is not known before the choice, so it is no context")
        taken = {*self._roles, *self._places.values()}
        others = {name: k for k, name in enumerate(headings) if name and k not in taken}
        self._places |= others if request.rest else {}
        self._unasked, self._keeps_objects = set(others), request.rest
        self._is_number = dict.fromkeys(request.numbers, True)
        self._is_number |= dict.fromkeys(request.categories, False)
        self.arms: dict[str, int] = {}

    def batch(self, part: Table) -> Batch | None:
        columns = part.columns(_BATCH, [*self._roles, *self._places.values()], self._roles[:2])
        actions, values, probabilities = (columns[place] for place in self._roles)
        if not len(actions.codes):
            return None
        actions.refuse(actions.each(len) == 0, "not an arm")
        known = [self.arms.setdefault(name, len(self.arms)) for name in actions.values]
        if len(self.arms) > MAX_ARMS:
            raise InputError(f"{actions.heading} has more than the limit of {MAX_ARMS:,} arms")
        arms = np.array(known, np.int32)[actions.codes]
        batch = Batch(arms, _values(values), _probabilities(probabilities), {}, {}, {})
        for name, place in self._places.items():
            column = columns[place]
            if name not in self._is_number:
                self._is_number[name] = holds_numbers(column)
            if self._is_number[name]:
                lenient = name in self._unasked
                batch.numbers[name] = column.numbers() if lenient else numbers_of(column)
            else:
                codes = column.codes.astype(np.min_scalar_type(len(column.values)))
                batch.categories[name] = Column(name, column.values, codes, str)
                if part.frame is not None and self._keeps_objects:
                    firsts = np.unique(codes, return_index=True)[1]
                    batch.originals[name] = part.frame.iloc[firsts, place].tolist()
        return batch


def read_log(source: Any, request: Request, encoding: str, separator: str | None) -> DecisionLog:
    if not isinstance(source, str | os.PathLike | list) and not hasattr(source, "iloc"):
        raise InputError(
            f"log must be a file, a data frame or a study, not {type(source).__name__}"
        )
    with open_table(source, encoding, separator, most_bytes=MAX_BYTES) as table:
        leave_out_failures(table)
        reader, batches = _LogReader(table.headings, request), list[Batch]()
        for part in _parts(table):
            if len(batches) * _BATCH > MAX_ROWS:
                raise InputError(f"there are too many rows; the limit is {MAX_ROWS:,}")
            batches += filter(None, [reader.batch(part)])
        if not batches:
            raise InputError("the log has a header and no rows")
    return DecisionLog(list(reader.arms), batches)
