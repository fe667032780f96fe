"""A total replaces an earlier one of the same action, context, date and tags."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.errors import InputError
from manyarms.core.text import counted
from manyarms.io.dates import parse_dates
from manyarms.io.headings import is_usual
from manyarms.study.log.events import Event, Row, Tags, Total
from manyarms.study.log.ledger import LoggedResults
from manyarms.study.log.sameness import plain

_ROUNDING = 1e-9
# Daily traffic seldom rises on so many dates in a row and by so much, for every action at once.
_RISING_DATES, _RISE = 4, 1.5
RUNNING_ADVICE = (
    "Give each date's own results, or only the latest totals with no date, which then replace the "
    "last that you gave"
)


def restates(total: Total | None, tags: Tags | None) -> bool:
    """A value with its frequency is short for so many rows, and adds up unless it has a date."""
    if total is None:
        return False
    has_spread = total.squares is not None or total.sem is not None
    return has_spread or any(is_usual("date", name) for name in tags or ())


def is_rate(value: float, total: Total) -> bool:
    """Whether its results are all 0 or 1."""
    if total.count is None or total.squares is None:
        return False
    return math.isclose(total.squares, total.count * value * (1 - value), rel_tol=_ROUNDING)


def amended(last: Event | None, value: float) -> Total:
    """What a result is the total of, once its mean is `value`."""
    if last is None or last.total is None:
        return Total()
    if not is_rate(last.value or 0.0, last.total):
        return last.total
    if not 0 <= value <= 1:
        raise InputError(
            f"it is the rate among {last.count:,} trials, so give one from 0 to 1, not {value:g}; "
            "or observe its row again with the right figures"
        )
    return Total(last.count, (last.count or 0) * value * (1 - value))


class Subject(NamedTuple):
    """What a total is the total of."""

    trial: str  # the action and the context
    dates: tuple[float, ...]
    tags: frozenset[tuple[str, Any]]


def subjects(rows: Sequence[Row], figures: Collection[str]) -> list[Subject]:
    """A date is the same however it is written. The tags among `figures` play no part."""
    tags = [{n: tag for n, tag in (row.tags or {}).items() if n not in figures} for row in rows]
    dates: list[set[float]] = [set() for _ in rows]
    for name in filter(lambda name: is_usual("date", name), set[str]().union(*tags)):
        seconds = parse_dates(np.array([each.get(name) for each in tags], object))
        for place in np.flatnonzero(~np.isnan(seconds)).tolist():
            dates[place].add(float(seconds[place]))
            del tags[place][name]
    return [
        Subject(repr(plain([row.action, row.context])), tuple(sorted(when)), frozenset(own.items()))
        for row, when, own in zip(rows, dates, tags, strict=True)
    ]


def seem_running(rows: Sequence[Row], of: Sequence[Subject]) -> bool:
    """Whether each date's totals seem to include those of the dates before it."""
    series = defaultdict(list)
    for row, subject in zip(rows, of, strict=True):
        if subject.dates and row.total and (count := row.total.count):
            series[subject.trial, subject.tags].append((subject.dates, count, count * row.value))

    def runs(totals: list[tuple[Any, int, float]]) -> bool:
        steps = pairwise(totals)
        rises = all(n <= m and s <= t + _ROUNDING * abs(t) for (_, n, s), (_, m, t) in steps)
        sizes = {count for _, count, _ in totals}
        return rises and len(sizes) >= _RISING_DATES and max(sizes) >= _RISE * min(sizes)

    long = [sorted(each) for each in series.values() if len(each) >= _RISING_DATES]
    return bool(long) and all(map(runs, long))


def is_same(one: Row, other: Row) -> bool:
    figures = zip(
        (one.value, *(one.total or Total())), (other.value, *(other.total or Total())), strict=True
    )
    return all(math.isclose(a or 0.0, b or 0.0, rel_tol=_ROUNDING) for a, b in figures)


def _rows_of(held: LoggedResults) -> list[Row]:
    if not len(held) or held.totals is None:
        return []
    contexts = [None] * len(held) if held.given_contexts is None else held.given_contexts
    totals = map(Total._make, np.where(np.isnan(held.totals), None, held.totals))  # type: ignore[call-overload]
    columns = zip(held.names, held.values.tolist(), contexts, held.tags, totals, strict=True)
    return [Row(*cells)._replace(total=total) for *cells, total in columns]


class Restating:
    """A table's rows on one subject together replace all that the study holds on it."""

    def __init__(self, held: LoggedResults, rows: Sequence[Row]) -> None:
        earlier = _rows_of(held)
        every = [*earlier, *rows]
        of = subjects(every, rows[0].figures)
        self._old: defaultdict[Subject, dict[int, Row]] = defaultdict(dict)
        self._new: defaultdict[Subject, list[Row]] = defaultdict(list)
        for key, row, subject in zip(held.ids.tolist(), earlier, of, strict=False):
            self._old[subject][key] = row
        for row, subject in zip(rows, of[len(earlier) :], strict=True):
            self._new[subject] += [] if row.is_blank else [row]
        self.changes: list[tuple[int | None, Row | None]] = []
        """The id of an earlier total and the row that takes its place. Either may be None."""
        self._replaced: list[Subject] = []
        for subject, new in self._new.items():
            self._pair(subject, new)

    def _pair(self, subject: Subject, new: list[Row]) -> None:
        old, changed = dict(self._old.get(subject, {})), []
        for row in new:
            if (key := next((k for k, each in old.items() if is_same(each, row)), None)) is None:
                changed.append(row)
            else:
                del old[key]
        self.changes += zip_longest(old, changed)
        self._replaced += [subject] * len(old)

    @property
    def notes(self) -> list[str]:
        notes, untouched = [], self._old.keys() - self._new.keys()
        if self._replaced:
            note = f"Replaced {counted(len(self._replaced), 'earlier total')} with the same action"
            if all(each.dates for each in self._replaced):
                notes.append(f"{note}, date and tags.")
            else:
                notes.append(f"{note} and tags. To add to a total, give the rows a date or a tag.")
        added = self._new.keys() - self._old.keys()
        held = {(each.trial, each.dates) for each in untouched if each.dates}
        if twins := sum((each.trial, each.dates) in held for each in added):
            notes.append(
                f"Added {counted(twins, 'total')} beside earlier ones with the same action and "
                "date, because their tags differ."
            )
        standing = [(row, each) for each in untouched for row in self._old[each].values()]
        standing += [(row, each) for each, rows in self._new.items() for row in rows]
        if added and untouched and seem_running(*zip(*standing, strict=True)):
            notes.append(
                "The study's totals rise from each date to the next. If they are running totals, "
                f"results now count several times: retract them. {RUNNING_ADVICE}."
            )
        return notes
