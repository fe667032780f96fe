"""Imported rows that each stand for several results."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.core.errors import InputError
from manyarms.io.cells import Column, is_blank
from manyarms.io.headings import is_usual
from manyarms.io.kinds import totals_error
from manyarms.io.roles import column_option
from manyarms.study.log.events import Row, Total
from manyarms.study.log.restating import is_rate

MAX_PAST_RESULTS, MAX_COUNT = 2_000_000, 10**12
# A warehouse may have rounded a sum and its squares, which then seem to contradict each other.
_ROUNDING = 1e-4


def _is_tally(rows: Sequence[Row]) -> bool:
    """Whether it lists a few values, each once for an action, as it would their frequencies."""
    cases = [repr((row.action, row.context, row.tags)) for row in rows]
    values = [row.value for row in rows]
    is_few = len(set(values)) < len(rows) or set(values) <= {0, 1}
    is_once_each = len(set(zip(cases, values, strict=True))) == len(rows)
    return is_few and is_once_each and len(set(cases)) < len(rows)


def _amounts(column: Column, may_be_blank: bool) -> Floats:
    """NaN for a blank."""
    filled = np.flatnonzero(column.each(is_blank) == 0) if may_be_blank else None
    (column if filled is None else column.take(filled)).finite()
    column.refuse((amounts := column.numbers()) < 0, "but it cannot be negative")
    return amounts


def _whole(column: Column, may_be_blank: bool = False) -> Floats:
    counts = _amounts(column, may_be_blank)
    column.refuse(counts % 1 > 0, "not a whole number of results")
    column.refuse(counts > MAX_COUNT, f"over the limit of {MAX_COUNT:,} results in a row")
    return counts


class TotalColumns:
    """`of` has the columns by their roles, of which the user gave those that are `named`.

    A study's own table has single results among its totals, with blanks for their spread.
    """

    def __init__(self, of: Mapping[str, Column], named: Collection[str], is_ours: bool) -> None:
        self._of, self._named, self._is_ours = of, named, is_ours
        self._value = of["value"]
        self._size = next((of[r] for r in ("count", "trials", "failures") if r in of), None)

    def rows(self, rows: list[Row]) -> list[Row]:
        """Each with its mean and its `total`. One that sums up nothing is blank."""
        self._rows, self._values = rows, np.array([row.value for row in rows])
        of, nothing = self._of, np.full(len(rows), np.nan)
        may_lack_size = "sem" in of or self._is_ours
        counts = nothing if self._size is None else _whole(self._size, may_lack_size)
        means, squares, sems = self._values, nothing, nothing
        with np.errstate(divide="ignore", invalid="ignore"):
            if of.keys() & {"sd", "variance", "squares", "sem"}:
                means, squares, sems = self._with_spread(counts)
            elif (successes := self._successes(counts)) is not None:
                counts = counts + successes if "failures" in of else counts
                means = successes / counts
                squares = counts * means * (1 - means)
            elif (counts == 1).all():
                return rows
        is_empty = counts == 0
        means, squares = np.where(is_empty, np.nan, means), np.where(is_empty, 0.0, squares)
        # Among totals with a spread, a count of 1 with none is a single result of an export.
        is_single = (
            np.isnan(squares) & np.isnan(sems) & (np.isnan(counts) | (counts == 1) & self._is_ours)
        )
        cells = np.column_stack([counts, squares, sems])
        totals = (
            Total(None if count is None else int(count), *spread)
            for count, *spread in np.where(np.isnan(cells), None, cells).tolist()  # type: ignore[call-overload]
        )
        return [
            row if single or np.isnan(row.value) else row._replace(value=mean, total=total)
            for row, mean, total, single in zip(
                rows, means.tolist(), totals, is_single, strict=True
            )
        ]

    def _with_spread(self, counts: Floats) -> tuple[Floats, Floats, Floats]:
        """The means, the sums of squared deviations and, where no count is known, the errors."""
        of, squares = self._of, np.full(len(counts), np.nan)
        means, sems = self._values / counts if "sum" in of else self._values, squares.copy()
        for role in ("sem", "squares", "variance", "sd"):
            if role not in of:
                continue
            column, given = of[role], _amounts(of[role], may_be_blank=True)
            if role == "sem":
                sems = np.where(np.isnan(counts), given, np.nan)
                found = np.where(counts > 1, given**2 * counts * (counts - 1), np.nan)
            elif role == "squares":
                found = given - counts * means**2
                column.refuse(found < -_ROUNDING * given, "too small for the sum of the squares")
            else:
                found = (counts - 1) * (given**2 if role == "sd" else given)
            squares = np.where(np.isnan(found), squares, found.clip(0))
        if not self._is_ours:
            column.refuse(np.isnan(squares) & (counts > 1), "but several results need their spread")
            squares[counts == 1] = 0
        if self._size is not None:
            spreads = [of[role] for role in ("sd", "variance", "squares") if role in of]
            is_bare = np.isnan(counts) & np.isnan(sems)
            for each in spreads:
                self._size.refuse(
                    is_bare & ~np.isnan(each.numbers()), f"but {each.heading} needs it"
                )
        return means, squares, sems

    def _successes(self, counts: Floats) -> Floats | None:
        """None if each row is one value, with the number of times that it was seen."""
        value, values, named = self._value, self._values, self._named
        is_clicks, is_sum = (
            bool(np.isin(values, (0, 1)).all()),
            is_usual("successes", value.heading),
        )
        if "successes" in self._of:
            is_count = "successes" not in named and is_clicks and _is_tally(self._rows)
        elif "trials" in self._of:
            if not (is_sum and (values % 1 == 0).all()):
                value.refuse((values < 0) | (values > 1), "not a share from 0 to 1")
                successes: Floats = np.rint(values * counts)
                return successes
            is_count = False
        elif (counts == 1).all() or self._is_ours:
            is_count = True
        elif is_sum:
            is_count = ("count" in named or is_clicks) and _is_tally(self._rows)
        else:
            is_plain = is_usual("count", self._of["count"].heading)
            is_count = "count" in named or (is_clicks and (is_plain or _is_tally(self._rows)))
            if not is_count:
                raise self._unclear(counts)
        if is_count:
            return None
        value.refuse((values < 0) | (values % 1 != 0), "not a whole number of successes")
        if "failures" not in self._of:
            value.refuse(
                values > counts,
                "more than its trials. Where one trial may have several, give their sum, the sum "
                "of their squares and the count",
            )
        return values

    def _unclear(self, counts: Floats) -> InputError:
        """It offers only the options under which these very rows would be read rightly."""
        size, value, values, rows, ways = (
            self._of["count"],
            self._value,
            self._values,
            self._rows,
            [],
        )
        is_clicks, is_tally = bool(np.isin(values, (0, 1)).all()), _is_tally(rows)
        is_whole = bool(((values % 1 == 0) & (values >= 0) & (values <= counts)).all())
        if is_whole and not is_tally:
            ways.append(("successes", value, "that many succeeded"))
        if ((values >= 0) & (values <= 1)).all() and not is_whole:
            ways.append(("trials", size, "the value is the share of that many that succeeded"))
        if is_clicks or is_tally:
            ways.append(("count", size, "the value was seen that many times"))
        # One mean for each arm, taken as a single result, would pass for an exact one.
        actions = [repr(row.action) for row in rows]
        shows_noise = len(set(actions)) < len(rows) or isinstance(rows[0].action, dict)
        if is_clicks or (not ways and is_usual("mean", value.heading) and shows_noise):
            ways.append(("tag", size, "each row is to count as one result"))
        row = int(np.argmax(counts != 1))
        options = [f"{column_option(role, each.heading)} if {case}" for role, each, case in ways]
        return InputError(
            f"{size.place(row)}: {size.heading} is {size.cells[row]!r}, but a total or a mean does "
            "not show how its results vary. Add a column with their sd, their sem or the sum of "
            "their squares"
            + (f", or say {', or '.join(options)} (in Python, columns=)" if options else "")
        )


def spread_out(rows: list[Row], value: Column) -> list[Row]:
    """A row for each result, where totals cannot be kept and do show every result."""
    singles, counts = list[Row](), list[float]()
    for index, row in enumerate(rows):
        total, row = row.total or Total(1), row._replace(total=None)
        if total.count == 0:
            continue
        if total.count is not None and not total.squares:
            singles.append(row)
            counts.append(total.count)
        elif total.count is not None and is_rate(row.value, total):
            singles += [row._replace(value=1.0), row._replace(value=0.0)]
            counts += [successes := round(row.value * total.count), total.count - successes]
        else:
            raise totals_error(f"{value.place(index)} has a mean with its spread")
    if sum(counts) > MAX_PAST_RESULTS:
        raise InputError(
            f"the rows add up to over {MAX_PAST_RESULTS:,} results, which is the limit"
        )
    order = np.repeat(np.arange(len(singles)), np.array(counts, np.int64))
    if max(counts, default=0) > 1:
        # Totals have no order, and all the successes coming first would look like a drift.
        np.random.default_rng(0).shuffle(order)
    return [singles[index] for index in order.tolist()]
