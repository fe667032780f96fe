"""A log of decisions, read in batches so that millions of rows take little memory."""

import dataclasses
import os
import shlex
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, cast

import numpy as np

from manyarms.core.arrays import Flags, Floats
from manyarms.core.errors import InputError
from manyarms.data.results import Results
from manyarms.io.cells import ANSWERS, Column, lookalikes, parse_number
from manyarms.io.failures import leave_out_failures
from manyarms.io.headings import find_column, match_column
from manyarms.io.kinds import refuse_other_kinds, refuse_totals, totals_error
from manyarms.io.roles import Roles, Sample, finds_roles
from manyarms.io.table import Table, open_table
from manyarms.linear.context_tables import encoded_contexts, holds_numbers, numbers_of

MAX_ROWS, MAX_BYTES, MAX_ARMS = 10**8, 2**35, 100_000
_BATCH = 2**16
_LEAST_PROBABILITY = 1e-15
_ROLES = "action", "value", "probability"


class Request(NamedTuple):
    """The columns to read. With `rest`, all the others are read too, as what they seem to be."""

    action: str | None  # by default, the column with a usual heading
    value: str | None
    probability: str | None
    numbers: Sequence[str] = ()
    categories: Sequence[str] = ()
    either: Sequence[str] = ()
    rest: bool = False
    is_history: bool = False
    """Whether a study wrote the log, so that its names and its columns are as they were meant."""


@dataclasses.dataclass(frozen=True)
class RawContexts:
    """A batch's `given_contexts`, kept as columns, since a dict for each row would be too large."""

    rows: int
    numbers: dict[str, Floats]  # with NaN for a missing one
    categories: dict[str, Column]
    originals: dict[str, list[Any]]  # a frame's own objects for those columns' values

    @staticmethod
    def of(batch: Results) -> "RawContexts":
        return cast(RawContexts, batch.given_contexts)

    def __getitem__(self, rows: slice) -> "RawContexts":
        return RawContexts(
            len(range(self.rows)[rows]),
            {name: cells[rows] for name, cells in self.numbers.items()},
            {n: dataclasses.replace(c, codes=c.codes[rows]) for n, c in self.categories.items()},
            self.originals,
        )

    def encoded(self, numbers: Sequence[str], categories: Sequence[str]) -> Floats:
        """These columns, as `ContextArms.context` gives them."""
        own = [self.numbers[name] for name in numbers], [self.categories[n] for n in categories]
        return encoded_contexts(*own) if numbers or categories else np.empty((self.rows, 0))

    def dicts(self) -> Iterator[dict[str, Any]]:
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
        rows = zip(*cells, strict=True) if cells else [()] * self.rows
        return (dict(zip(names, row, strict=True)) for row in rows)


class DecisionLog(NamedTuple):
    arms: list[str]
    batches: list[Results]
    """Each has `actions`, as places in `arms`, `values`, `probabilities` and `given_contexts`."""
    is_open: Flags | None = None
    """For each row, whether it is an open ticket, whose value means nothing. None if none is."""

    def open_among(self, first: int, count: int) -> Flags:
        return np.zeros(count, bool) if self.is_open is None else self.is_open[first:][:count]

    @property
    def rows(self) -> int:
        return sum(map(len, self.batches))

    def rescale(self, low: float, high: float) -> None:
        """To values from 0 to 1. Unlike `Results.replace`, this lets the old ones be freed."""
        for place, batch in enumerate(self.batches):
            self.batches[place] = Results(
                actions=batch.actions,
                values=(batch.values - low) / (high - low),
                probabilities=batch.probabilities,
                given_contexts=batch.given_contexts,
            )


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


def _how_to_name(*roles: str) -> str:
    options = " ".join(f"--{role} NAME" for role in roles)
    return f"{options} (in Python, {', '.join(f'{role}=' for role in roles)})"


def _roles(headings: Sequence[str], sample: Sample, request: Request) -> Roles:
    named = {role: name for role, name in zip(_ROLES, request, strict=False) if name is not None}
    if len({find_column(headings, name) for name in named.values()}) < len(named):
        raise InputError("the action, the value and the probability must be three columns")
    roles = Roles(headings, sample, named, _ROLES, option=_how_to_name)
    roles.take_headed("action", "arm")
    found = roles.take("action", "arm"), roles.take_value(), roles.take("probability")
    if missing := [role for role, is_found in zip(_ROLES, found, strict=True) if not is_found]:
        refuse_other_kinds(roles)
        raise roles.lacking(*missing)
    return roles


def _refuse_counts(roles: Roles) -> None:
    refuse_totals(roles, roles.places["value"][0])
    for place in roles.usual("count"):
        counts = np.array([parse_number(cell) for cell in roles.cells(place)], float)
        numbers_the_rows = (np.diff(counts) == 1).all()
        if (counts > 1).any() and not numbers_the_rows:
            heading = roles.headings[place]
            raise totals_error(
                f"{heading!r} counts decisions",
                "Give a row for each. If that column was known before each choice, say --context "
                f"{shlex.quote(heading)} (in Python, context=)",
            )


class _LogReader:
    def __init__(self, table: Table, request: Request) -> None:
        headings, self.roles = table.headings, _roles(table.headings, table.sample, request)
        self._roles = [self.roles.places[role][0] for role in _ROLES]
        # As in a table of arms, a column that is listed as categorical is taken as written.
        as_written = [n for n in request.categories if match_column(headings, n) == self._roles[0]]
        self._may_have_slips = not (as_written or request.is_history)
        named = chain(request.numbers, request.categories, request.either)
        self._places = {n: find_column(headings, n) for n in named if n not in as_written}
        for name, place in self._places.items():
            if place in self._roles:
                raise InputError(f"{name!r} is not known before the choice, so it is no context")
        if self._places:
            self.roles.places["context"] = list(self._places.values())
        if not request.is_history:
            _refuse_counts(self.roles)
        others = {name: place for place, name in self.roles.free.items() if name}
        self._places |= others if request.rest else {}
        self._unasked, self._keeps_objects = set(others), request.rest
        self._is_number = dict.fromkeys(request.numbers, True)
        self._is_number |= dict.fromkeys(request.categories, False)
        self.arms: dict[str, int] = {}

    def batch(self, part: Table) -> Results | None:
        columns = part.columns(_BATCH, [*self._roles, *self._places.values()], self._roles[:2])
        actions, values, probabilities = (columns[place] for place in self._roles)
        if not len(actions.codes):
            return None
        actions.refuse(actions.each(len) == 0, "not an arm")
        actions.refuse_errors()
        count = len(self.arms)
        known = [self.arms.setdefault(name, len(self.arms)) for name in actions.values]
        if len(self.arms) > MAX_ARMS:
            raise InputError(f"{actions.heading} has more than the limit of {MAX_ARMS:,} arms")
        if self._may_have_slips and len(self.arms) > count and (alike := lookalikes(self.arms)):
            actions.refuse(
                actions.each(alike[1].__eq__) > 0,
                f"but {alike[0]!r} above. Spell them alike, or keep them apart with --categorical "
                f"{shlex.quote(actions.heading)} (in Python, categorical=)",
            )
        contexts = RawContexts(len(actions.codes), {}, {}, {})
        batch = Results(
            actions=np.array(known, np.int32)[actions.codes],
            values=_values(values),
            probabilities=_probabilities(probabilities),
            given_contexts=contexts,
        )
        for name, place in self._places.items():
            column = columns[place]
            if name not in self._is_number:
                self._is_number[name] = holds_numbers(column)
            if self._is_number[name]:
                lenient = name in self._unasked
                contexts.numbers[name] = column.numbers() if lenient else numbers_of(column)
            else:
                codes = column.codes.astype(np.min_scalar_type(len(column.values)))
                contexts.categories[name] = Column(name, column.values, codes, str)
                if part.frame is not None and self._keeps_objects:
                    firsts = np.unique(codes, return_index=True)[1]
                    contexts.originals[name] = part.frame.iloc[firsts, place].tolist()
        return batch


def read_log(
    source: Any, request: Request, encoding: str, separator: str | None, decimal: str | None
) -> DecisionLog:
    if not isinstance(source, str | os.PathLike | list) and not hasattr(source, "iloc"):
        raise InputError(
            f"log must be a file, a data frame or a study, not {type(source).__name__}"
        )
    is_header = finds_roles(lambda row, below: _roles(row, below, request))
    with open_table(source, encoding, separator, is_header, MAX_BYTES, decimal=decimal) as table:
        leave_out_failures(table)
        reader, batches = _LogReader(table, request), list[Results]()
        for part in _parts(table):
            if len(batches) * _BATCH > MAX_ROWS:
                raise InputError(f"there are too many rows; the limit is {MAX_ROWS:,}")
            batches += filter(None, [reader.batch(part)])
        if not batches:
            raise InputError("the log has a header and no rows")
    use = "shown to the target" if request.rest else "unused"
    reader.roles.report({use: reader.roles.free.values()}, is_familiar=request.is_history)
    return DecisionLog(list(reader.arms), batches)
