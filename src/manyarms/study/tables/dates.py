"""When imported results really came, if their table said so."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.errors import InputError
from manyarms.data.results import Results
from manyarms.io.cells import Column, as_text, is_blank
from manyarms.io.dates import likely_form, looks_like_date, may_be_date, parse_dates, parse_dates_as
from manyarms.io.headings import is_usual, usual_among, words
from manyarms.io.roles import column_option, how_to_name

DATED = "dated"
"""The tag that holds a date in ISO form, where `dated` could not read the table's own."""
_SAMPLED = 100


def _may_be_durations(heading: str) -> bool:
    return words(heading)[:1] == ["time"] and "stamp" not in words(heading)


def dated(results: Results) -> Floats:
    """The times, with an observation's own date in place of its import's."""
    times, tags = results.times, results.tags
    rows = np.flatnonzero(results.is_tagged & ~results.asked)
    names = sorted(set[str]().union(*tags[rows]))
    found = times.copy()
    for name in (names[place] for place in usual_among("date", names)):
        cells = np.array([each.get(name) for each in tags[rows]], object)
        dates = parse_dates(cells, _may_be_durations(name))
        # Some imports may have had the day and the month the other way round.
        if (unread := np.isnan(dates) & cells.astype(bool)).any() and not np.isnan(dates).all():
            readable = ~np.isnan(parse_dates(cells[unread], _may_be_durations(name)))
            again = np.isin(times[rows], times[rows[unread][readable]])
            dates[again] = parse_dates(cells[again], _may_be_durations(name))
        known = ~np.isnan(dates)
        found[rows[known]] = dates[known]
        rows = rows[~known]
    return found


class Dates(NamedTuple):
    """A column of a table that is being imported."""

    column: Column
    seconds: Floats  # for each of the column's values
    needs_copy: bool = True
    """Whether `dated` would miss or misread the column itself."""

    @classmethod
    def read(cls, column: Column, form: str | None = None) -> "Dates":
        if form is not None:
            return cls(column, parse_dates_as(column.values, form))
        seconds = parse_dates(column.values, _may_be_durations(column.heading))
        return cls(column, seconds, not is_usual("date", column.heading))

    @property
    def unread(self) -> Flags:
        """For each row, whether its cell is neither a date nor blank."""
        unread = np.isnan(self.seconds)
        unread[unread] = [not is_blank(self.column.values[k]) for k in np.flatnonzero(unread)]
        return unread.take(self.column.codes)

    @property
    def missing(self) -> int:
        return int(np.isnan(self.seconds).take(self.column.codes).sum())

    @property
    def are_evident(self) -> bool:
        return not np.isnan(self.seconds).all() or may_hold_dates(self.column)

    def require_read(self, rows: Integers) -> None:
        form = likely_form(_first_cells(self.column)) or "%d.%m.%Y %H:%M"
        self.column.take(rows).refuse(
            self.unread[rows],
            "which cannot be read as a date like the rest of its column. Write each as in "
            f"2024-05-31 14:05, or give their form, as in --date-format '{form}' (in Python, "
            "date_format=). If they do not say when each result came, say "
            f"{column_option('tag', self.column.heading)} (in Python, columns=)",
        )

    def in_iso_form(self) -> Column:
        stamps = np.datetime_as_string(np.rint(1000 * self.seconds).astype("datetime64[ms]"))
        levels = [each.removesuffix(".000").replace("NaT", "") for each in stamps.tolist()]
        return Column(DATED, levels, self.column.codes, self.column.place)


def _first_cells(column: Column) -> list[str]:
    return [each for each in map(as_text, column.levels[:_SAMPLED]) if not is_blank(each)]


def _holds_dates(column: Column) -> bool:
    """Whether most of its first values are plainly dates, even if they cannot be read."""
    cells = _first_cells(column)
    return sum(map(looks_like_date, cells)) > len(cells) / 2


def may_hold_dates(column: Column) -> bool:
    """Enough to ask the user about, though not to act on: long ids look like Unix time."""
    cells, heading = _first_cells(column), column.heading
    is_usual_heading = is_usual("date", heading) and not _may_be_durations(heading)
    is_expected = is_usual_heading or "date" in words(heading)
    if sum(may_be_date(each, is_expected) for each in cells) > len(cells) / 2:
        return True
    are_long_numbers = bool(cells) and all(re.match(r"\d{8}", each) for each in cells)
    return are_long_numbers and not np.isnan(parse_dates(cells, may_be_durations=True)).any()


def _usual_dates(columns: Sequence[Column], form: str | None) -> Dates | None:
    """The column that `dated` will use, or else one that it should use and cannot read."""
    faulty = None
    for place in usual_among("date", [each.heading for each in columns]):
        dates = Dates.read(columns[place], form)
        if dates.are_evident and not dates.unread.any():
            return dates._replace(needs_copy=dates.needs_copy or faulty is not None)
        faulty = faulty or (dates if dates.are_evident else None)
    return faulty


def _ordered_dates(columns: Sequence[Column], arms: Column) -> Dates | None:
    """Under any heading, dates by which each arm's rows are sorted say when those came."""
    order = np.argsort(arms.codes, kind="stable")
    is_same_arm = np.diff(arms.codes[order]) == 0
    for column in filter(_holds_dates, columns):
        dates = Dates.read(column)
        steps = np.diff(dates.seconds[column.codes[order]])[is_same_arm]
        if steps.any() and ((steps >= 0).all() or (steps <= 0).all()):
            return dates
    return None


def find_dates(
    named: Column | None, free: Sequence[Column], arms: Column | None, form: str | None
) -> Dates | None:
    """The column that says when each result came. `form` is the user's format for it."""
    if named is not None:
        return Dates.read(named, form)._replace(needs_copy=True)
    if dates := _usual_dates(free, form):
        return dates
    if form is not None:
        raise InputError(
            f"no column has a usual heading and dates in the format {form!r}. Name it with "
            + how_to_name("date")
        )
    return None if arms is None else _ordered_dates(free, arms)


def would_date(column: Column) -> bool:
    """Whether `dated` would use this column, were it a tag under its own heading."""
    return is_usual("date", column.heading) and not np.isnan(Dates.read(column).seconds).all()
