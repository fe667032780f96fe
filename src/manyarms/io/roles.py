"""Which column plays which role: by the user's word first, and then by the usual headings."""

import functools
import logging
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain
from typing import Any

from manyarms.core.errors import InputError, unknown
from manyarms.core.text import shortened
from manyarms.io.cells import ANSWERS, is_blank, is_number, is_pending
from manyarms.io.headings import find_column, match_column, preference, squeezed, usual_among

Sample = Sequence[Sequence[str]]
_MOST_LISTED, _FEW_CELLS = 20, 20


def how_to_name(*roles: str) -> str:
    options = " ".join(f"--column {shlex.quote(role)}=NAME" for role in roles)
    return f"{options} (in Python, columns={{{', '.join(f'{role!r}: ...' for role in roles)}}})"


def column_option(role: str, heading: str) -> str:
    """As it is typed in a shell."""
    return "--column " + shlex.quote(f"{role}={heading}")


def listed_headings(headings: Sequence[str]) -> str:
    shown = ", ".join(repr(shortened(each, 60)) for each in headings[:_MOST_LISTED])
    more = len(headings) - _MOST_LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown


def _is_prose(cell: str) -> bool:
    return not (
        any(map(str.isdigit, cell))
        or is_blank(cell)
        or is_pending(cell)
        or cell.casefold() in ANSWERS
    )


def finds_roles(
    search: Callable[[Sequence[str], Sample], object],
) -> Callable[[Sequence[str], Sample], bool]:
    """A test for the header among a file's first rows: that the search does not refuse it."""

    def is_header(row: Sequence[str], below: Sample) -> bool:
        # A wide row of numbers is data, and searching each would delay a refusal by seconds.
        if sum(map(is_number, row)) > max(len(row) / 2, _FEW_CELLS):
            return False
        try:
            search(row, below)
        except InputError:
            return False
        return True

    return is_header


class Roles:
    """The columns of one table, while a reader gives them their roles.

    `sample` is some of the rows. `columns` is the user's word for some of the `known` roles, of
    which only `several` may have more than one column. `option` says how to name a role's column.
    """

    def __init__(
        self,
        headings: Sequence[str],
        sample: Sample = (),
        columns: Mapping[str, Any] | None = None,
        known: Sequence[str] = (),
        several: Collection[str] = (),
        option: Callable[..., str] = how_to_name,
    ) -> None:
        self.headings, self.sample, self.option = headings, sample, option
        self.places: dict[str, list[int]] = {}
        spellings = {role.casefold(): role for role in known}
        for given, names in (columns or {}).items():
            if (role := given if given in known else spellings.get(str(given).casefold())) is None:
                raise unknown("role of a column", given, known)
            names = names if isinstance(names, list | tuple) else [names]
            if role in self.places or not names or (len(names) > 1 and role not in several):
                raise InputError(f"give {role} one column, not {names!r}")
            self.places[role] = [find_column(headings, name) for name in names]
        for place, times in Counter(chain(*self.places.values())).items():
            if times > 1:
                raise InputError(f"the column {headings[place]!r} is named twice")
        self.named = frozenset(self.places)
        """The roles that the user gave."""

    def __contains__(self, role: str) -> bool:
        return role in self.places

    @property
    def free(self) -> dict[int, str]:
        """The columns that have no role yet."""
        taken = set(chain(*self.places.values()))
        return {place: name for place, name in enumerate(self.headings) if place not in taken}

    @functools.cached_property
    def _rows(self) -> Sample:
        return [row for row in self.sample if sum(map(bool, row)) > 1 and row != self.headings]

    def cells(self, place: int) -> list[str]:
        """Of the sample, apart from notes and repeated headers."""
        return [row[place] if place < len(row) else "" for row in self._rows]

    def holds(self, place: int, test: Callable[[str], object]) -> bool:
        """Whether most of the cells that are filled in pass."""
        cells = list(filter(None, self.cells(place)))
        return sum(bool(test(cell)) for cell in cells) > len(cells) / 2

    def usual(self, kind: str) -> list[int]:
        """The free columns whose headings are usual for this kind, the most usual first."""
        free = self.free
        places = list(free)
        return [places[index] for index in usual_among(kind, list(free.values()))]

    def choose(self, roles: tuple[str, ...], choices: Sequence[tuple[int, ...]]) -> bool:
        """Give the roles to the only choice of columns, unless they have theirs."""
        given = [role in self for role in roles]
        if any(given) and not all(given):
            raise InputError(f"name both columns: {self.option(*roles)}")
        if not any(given) and len(choices) > 1:
            ways = (" and ".join(repr(self.headings[k]) for k in choice) for choice in choices)
            raise InputError(
                f"it could be read by {', or '.join(ways)}. Choose with {self.option(*roles)}"
            )
        if not any(given) and choices:
            self.places.update(zip(roles, ([place] for place in choices[0]), strict=True))
        return roles[0] in self

    def take(
        self, role: str, kind: str | None = None, test: Callable[[int], object] | None = None
    ) -> bool:
        """Give the role to the most usual column of its `kind`, among those that pass `test`."""
        kind = kind or role
        places = [place for place in self.usual(kind) if test is None or test(place)]
        ranks = [preference(kind, self.headings[place]) for place in places]
        best = [(place,) for place, rank in zip(places, ranks, strict=True) if rank == ranks[0]]
        return self.choose((role,), best)

    def take_headed(self, role: str, *headings: str) -> bool:
        """Give the role to the first of these headings that a free column has."""
        free = self.free
        for heading in () if role in self else headings:
            if (found := match_column(list(free.values()), heading)) is not None:
                self.places[role] = [list(free)[found]]
                break
        return role in self

    def take_value(self, role: str = "value") -> bool:
        """Under a less usual heading such as `response`, words are something else."""

        def may_be_value(place: int) -> bool:
            is_plain = preference("mean", self.headings[place]) is not None
            return is_plain or not self.holds(place, _is_prose)

        return self.take_headed(role, role) or self.take(role, "value", may_be_value)

    def lacking(self, *roles: str) -> InputError:
        return InputError(
            f"cannot tell which of the columns {list(self.headings)} is {' or '.join(roles)}. "
            f"Say so with {self.option(*roles)}"
        )

    def summary(self, others: Mapping[str, Collection[str]]) -> str:
        """What each column was taken to be. `others` has those with no role, by their use."""
        uses = {role: [self.headings[k] for k in places] for role, places in self.places.items()}
        uses |= {use: list(filter(None, headings)) for use, headings in others.items()}
        parts = (
            f"{use}: {listed_headings(headings)}" for use, headings in uses.items() if headings
        )
        return f"Columns read as {'; '.join(parts)}."

    @property
    def are_evident(self) -> bool:
        """Whether each column is headed by its role, or was named by the user."""
        return not any(self.free.values()) and all(
            role in self.named or [squeezed(self.headings[k]) for k in places] == [squeezed(role)]
            for role, places in self.places.items()
        )

    def report(self, others: Mapping[str, Collection[str]], is_familiar: bool = False) -> None:
        """As a warning, which Python shows by default, unless there is nothing to check."""
        level = logging.INFO if is_familiar or self.are_evident else logging.WARNING
        logging.getLogger("manyarms").log(level, "%s", self.summary(others))
