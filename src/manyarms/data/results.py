"""The table of results, which studies, models and verdicts all use."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.data.tally import GroupTally, tally

Objects = NDArray[np.object_]
Rows = slice | Integers | Flags
Cells = TypeVar("Cells")


class Column(Generic[Cells]):
    """Read from the table's source when first needed, or else given its default."""

    def __init__(self, default: Callable[["Results"], Cells] | None = None) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, table: "Results", owner: type) -> Cells:
        cells: Any = table._source(self._name)
        if cells is None and self._default:
            cells = self._default(table)
        vars(table)[self._name] = cells
        return cells  # type: ignore[no-any-return]


def objects(values: Sequence[Any]) -> Objects:
    return np.fromiter(values, object, len(values))


def first_of_run(keys: Floats | Integers) -> Integers:
    """For each entry, the place at which its run of equal keys began."""
    places = np.arange(len(keys))
    places[1:][keys[1:] == keys[:-1]] = 0
    return np.maximum.accumulate(places)


def weights_before(weights: Floats) -> Integers:
    return (np.cumsum(weights) - weights + 1e-6).astype(np.int64)


def chosen_rows(actions: Integers, rounds: Objects) -> Floats:
    """The features of each action, where every round offers rows of its own."""
    return np.array([rows[row] for row, rows in zip(actions, rounds, strict=True)], float)


def _offer_codes(table: "Results") -> Integers:
    codes, offers = np.zeros(len(table), np.int64), table.offers
    if len(rows := np.flatnonzero(table.is_limited)):
        # The store gives equal lists as one object, so most logs have few to look at.
        keys = np.fromiter(map(id, offers[rows].tolist()), np.int64, len(rows))
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        known: dict[frozenset[object], int] = {}
        sets = map(frozenset, offers[rows[firsts]])
        found = [known.setdefault(each, len(known) + 1) if len(each) > 1 else 0 for each in sets]
        codes[rows] = np.array(found)[places]
    return codes


class Results:
    """A row for each trial that has ended, held as columns.

    A column is read, and its rows are picked, only when something uses it. So `take` is cheap, and
    a further column costs nothing to those who ignore it.
    """

    actions = Column[NDArray[Any]]()
    """As policies know them. For a model, the number of each row's option."""
    values = Column[Floats]()
    """NaN where the trial failed."""
    contexts = Column[Any]()
    """As policies know them, or None."""
    weights = Column[Floats](lambda table: np.ones(len(table)))
    """How many results a model takes the row's value for."""
    counts = Column[Floats](lambda table: np.ones(len(table)))
    """How many results the row sums up, as it was given. Its value is their mean."""
    squares = Column[Floats](lambda table: np.zeros(len(table)))
    """The sum of their squared deviations from that."""
    means = Column[Floats](lambda table: table.values)
    """The value as it was given, where a total has been unfolded."""
    clusters = Column[Integers]()
    """Equal for one user or input. A row without has a negative one of its own."""
    sems = Column[Floats](lambda table: np.full(len(table), np.nan))
    """The standard error of the value, where that was given in place of a count."""
    times = Column[Floats](lambda table: np.arange(float(len(table))))
    """Of the ask. An import without dates of its own has one time."""
    asked = Column[Flags](lambda table: np.ones(len(table), bool))
    is_settled = Column[Flags](lambda table: np.ones(len(table), bool))
    """False where tickets that were asked for at about the same time are still open."""
    offers = Column[Objects](lambda table: np.full(len(table), None))
    """The names that the ask was limited to, or None."""
    is_limited = Column[Flags](lambda table: table.offers.astype(bool))
    offer_codes = Column[Integers](_offer_codes)
    """Equal where the same options were on offer; 0 for all of them, or for one alone."""
    epochs = Column[Integers](lambda table: np.zeros(len(table), np.int64))
    """How often options had been added by then."""
    tags = Column[Objects](lambda table: np.full(len(table), None))
    """A dict or None."""
    is_tagged = Column[Flags](lambda table: table.tags.astype(bool))
    ids = Column[Integers]()
    names = Column[Objects]()
    """The actions as users know them."""
    given_contexts = Column[Objects]()
    """As users gave them, or None."""
    probabilities = Column[Floats]()
    """With which the action was chosen, or NaN."""

    def __init__(self, source: Callable[[str], Any] = lambda name: None, /, **columns: Any) -> None:
        """`source` gives any column that is not among `columns`, or None."""
        self._source = source
        vars(self).update(columns)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> Self:
        def column(name: str) -> Any:
            cells = getattr(self, name)
            return None if cells is None else cells[rows]

        return type(self)(column)

    def replace(self, **columns: Any) -> Self:
        return type(self)(functools.partial(getattr, self), **columns)

    def since(self, place: int) -> Self:
        return self.take(slice(place, None)) if place else self

    def by_time(self) -> Self:
        """Oldest first."""
        is_sorted = (self.times[1:] >= self.times[:-1]).all()
        return self if is_sorted else self.take(np.argsort(self.times, kind="stable"))

    @functools.cached_property
    def failed(self) -> Flags:
        return np.isnan(self.values)

    def worked(self) -> Self:
        return self.take(~self.failed) if self.failed.any() else self

    @functools.cached_property
    def batches(self) -> Integers:
        """In a table that is by time: the first row of each row's batch or import."""
        return first_of_run(self.times)

    @functools.cached_property
    def size(self) -> int:
        """The number of results that the rows stand for."""
        return max(round(float(self.weights.sum())), min(len(self), 1))

    @functools.cached_property
    def positions(self) -> Integers:
        """In a table that is by time: the number of results before each row's batch."""
        return weights_before(self.weights)[self.batches]

    @functools.cached_property
    def told_before(self) -> Integers:
        """As `positions`, but in results as users count them, whatever their weights."""
        return weights_before(self.counts)[self.batches]

    @property
    def told(self) -> int:
        return round(float(self.worked().counts.sum()))

    def mean(self) -> float:
        return float(self.weights @ self.values / self.weights.sum())

    def tally(self, size: int) -> GroupTally:
        """By option, where the actions number so many."""
        return tally(self.actions, self.values, size, self.weights)

    @property
    def chosen(self) -> Flags:
        """Where the policy chose the action. With one option on offer, the user did."""
        was_forced: Flags = self.is_limited & (self.offer_codes == 0)
        return self.asked & ~was_forced
