"""Which columns of a table of arms are its names, its features and its results."""

import logging
import re
import shlex
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from manyarms.core.arrays import Flags, Integers
from manyarms.core.errors import InputError
from manyarms.io.cells import Column, is_blank, is_number, is_pending, parse_number
from manyarms.io.headings import find_column, is_usual, mentions
from manyarms.io.kinds import is_spread, refuse_totals
from manyarms.io.roles import Roles

_QUANTITY = re.compile(r"([$€£¥]?)\s*[-+]?\d[\d.,\s]*(\D*)")
_ROWS_SAMPLED, _MOST_RESULTS = 100, 3


class ArmColumns(NamedTuple):
    """The user's word on the columns, as `Arms.read` takes it."""

    names: str | None = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    outcome: str | None = None
    missing: Sequence[str] = ()


def _wordiness(cell: str) -> int:
    return (parse_number(cell) is None) - is_number(cell)


def is_text(column: Column) -> bool:
    """Whether most cells are words. One word among numbers, or `5 kg` throughout, is not."""
    if column.is_categorical or not isinstance(column.levels, list):
        return column.is_categorical
    if not column.has_words or column.each(_wordiness).sum() <= 0:
        return False
    units = {_QUANTITY.fullmatch(value) for value in column.used if value}
    return None in units or len({found.groups() for found in units if found}) > 1


def _is_distinct(column: Column) -> bool:
    return all(used := column.used) and len(used) == len(column.codes)


def numbers_the_rows(column: Column) -> bool:
    """The heading decides: doses of 1, 2, 3 count up too."""
    is_label = is_usual("row number", column.heading) and _is_distinct(column)
    return is_label and bool((column.each(parse_number) % 1 == 0).all())


def _describes(column: Column) -> bool:
    """Text that differs in every row, such as a description, says nothing about other arms."""
    return _is_distinct(column) and is_text(column)


def _is_feature(column: Column) -> bool:
    is_remark = is_usual("remark", column.heading) and not all(column.used)
    is_empty = all(map(is_blank, column.used))
    return not (is_empty or numbers_the_rows(column) or _describes(column) or is_remark)


def levels_of(column: Column) -> dict[str, str]:
    """Each cell's category. 1 and 1.0 are the same, and so are texts that look the same."""
    plain = {cell: " ".join(normalize("NFKC", cell).split()) for cell in column.used}
    if all(map(is_number, filter(None, plain))):
        return {cell: cell and f"{parse_number(cell):.15g}" for cell in plain}
    return plain


def _same_rows(columns: Sequence[Column]) -> Integers:
    """Each row's kind, where kinds are numbered as they first come."""
    kinds: dict[object, int] = {}
    rows = zip(*(map(levels_of(each).get, each.cells) for each in columns), strict=True)
    return np.array([kinds.setdefault(row, len(kinds)) for row in rows])


def _question(column: Column) -> None:
    """A result among the features would be fitted to itself, and never learnt from."""
    heading = column.heading
    if not (mentions("value", heading) or mentions("successes", heading)) or is_text(column):
        return
    text = (
        f"column {heading!r} looks like an outcome. Take it as past results with --outcome "
        f"{shlex.quote(heading)}, leave it out with --ignore {shlex.quote(heading)}, or list it "
        "with --feature (in Python, outcome=, ignore= or features=)"
    )
    if mentions("outcome", heading):
        raise InputError(text)
    logging.getLogger("manyarms").warning("It is used as a feature, but %s.", text)


class ArmRoles(Roles):
    """`columns` has a row for each arm, and `arm_of` gives the arm of each of the table's rows."""

    def __init__(self, columns: list[Column], given: ArmColumns) -> None:
        cells = ([each.values[code] for code in each.codes[:_ROWS_SAMPLED]] for each in columns)
        sample = list(zip(*cells, strict=True)) if given.outcome else []
        super().__init__([each.heading for each in columns], sample)
        self.columns, self._given = columns, given
        self._missing = {word.casefold() for word in given.missing}
        self.arm_of = np.arange(len(columns[0].codes))
        self.measured: Column | None = None
        self.as_written = self._find(given.categorical)
        self._give("ignored", self._find(given.ignore))
        if given.outcome is not None:
            self._take_outcome(given.outcome)
        elif given.missing:
            raise InputError("missing lists the words in an outcome; name that column too")
        self.shown = list(self.free)
        """The columns that say what an arm is."""

    def _find(self, names: Sequence[str]) -> list[int]:
        return [find_column(self.headings, name) for name in names]

    def _give(self, role: str, places: list[int]) -> None:
        if places:
            self.places[role] = places

    def _means_no_result(self, cell: str) -> bool:
        return is_blank(cell) or is_pending(cell) or cell.casefold() in self._missing

    def has_result(self, column: Column) -> Flags:
        return np.equal(column.each(self._means_no_result), 0)

    def _take_outcome(self, name: str) -> None:
        given, (place,) = self._given, self._find([name])
        names = [given.names] if given.names else []
        said = self.as_written + self._find([*(given.features or ()), *names])
        if place in said:
            raise InputError(f"column {name!r} is the outcome, and cannot be anything else")
        self.measured = self.columns[place]
        self._give("outcome", [place])
        others = Roles(self.headings, self.sample)
        others.places = self.places | {"features": said}
        refuse_totals(others, place)
        self._give("remarks", [each for each in self.usual("remark") if each not in said])
        unsaid = [] if given.features else [each for each in self.free if each not in said]
        unsaid = [each for each in unsaid if not numbers_the_rows(self.columns[each])]
        self._give("other results", self._other_results(place, unsaid, said))
        telling = [each for each in self.free if each in said + unsaid] or self.free or [place]
        self.arm_of = _same_rows([self.columns[each] for each in telling])
        firsts = np.unique(self.arm_of, return_index=True)[1]
        self.columns = [each.take(firsts) for each in self.columns]

    def _other_results(self, outcome: int, unsaid: list[int], said: list[int]) -> list[int]:
        """Columns that were measured with the outcome. As features they would split its repeats."""
        columns = self.columns
        untold = np.flatnonzero(~self.has_result(columns[outcome]))
        # Results usually stand last, after the settings.
        before = sum(place < outcome for place in said + unsaid)
        is_near_the_end = before > 0 and len(said + unsaid) - before <= max(before, _MOST_RESULTS)
        evident, suspects = list[int](), list[int]()
        for place in unsaid:
            column, heading = columns[place], self.headings[place]
            is_sd = place > outcome and any(
                is_spread(kind, heading, self.headings[outcome]) for kind in ("sd", "variance")
            )
            is_suspect = mentions("value", heading) or (is_near_the_end and place > outcome)
            cells = (column.values[code] for code in column.codes[untold])
            is_late = len(untold) > 0 and all(map(self._means_no_result, cells))
            if is_sd or is_suspect or is_late:
                filled = np.flatnonzero(self.has_result(column))
                if len(filled) and not is_text(column.take(filled)):
                    (evident if is_sd or is_late else suspects).append(place)
        settings = [each for each in said + unsaid if each not in evident + suspects]
        if not settings or not suspects:
            return evident
        groups = _same_rows([columns[each] for each in settings])
        sizes = np.bincount(groups)
        for place in suspects:
            levels = _same_rows([columns[place]]).max() + 1
            varies = _same_rows([columns[each] for each in (*settings, place)]).max() >= len(sizes)
            # A factor of a design has no more levels than a group of like rows can try.
            if not varies or levels <= sizes.max():
                continue
            if not is_usual("value", self.headings[place]) or levels < len(sizes):
                features = [each for each in sorted(said + unsaid) if each not in evident]
                raise self._unclear(place, features)
            evident.append(place)
        return evident

    def _unclear(self, place: int, features: list[int]) -> InputError:
        heading = self.headings[place]
        features = [each for each in features if _is_feature(self.columns[each])]
        listed = " ".join(f"--feature {shlex.quote(self.headings[each])}" for each in features)
        return InputError(
            f"column {heading!r} differs between rows that are otherwise alike, so it could be "
            f"another result. If so, say --ignore {shlex.quote(heading)}. If it is a setting, say "
            f"{listed} (in Python, ignore= or features=)"
        )

    def take_names(self) -> Column | None:
        columns, free = self.columns, self.free
        if self._given.names is not None:
            self._give("names", self._find([self._given.names]))
        else:
            headed = (place for place in self.usual("name") if any(columns[place].used))
            texts = (place for place in free if _describes(columns[place]))
            numbers = (place for place in free if numbers_the_rows(columns[place]))
            if (found := next(chain(headed, texts, numbers), None)) is not None:
                self._give("names", [found])
        return columns[self.places["names"][0]] if "names" in self else None

    def take_features(self, may_hold_results: bool) -> list[int]:
        if self._given.features is not None:
            kept = [self.headings[place] for place in self.shown]
            places = [self.shown[find_column(kept, name)] for name in self._given.features]
        else:
            free = [place for place in self.free if place not in self.as_written]
            found = [place for place in free if _is_feature(self.columns[place])]
            for place in found if may_hold_results else ():
                _question(self.columns[place])
            places = sorted({*found, *self.as_written} & {*self.shown})
        self._give("features", places)
        return places
