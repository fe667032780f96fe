"""The other columns of a table of votes: what the votes share, and the traits of the two sides."""

from collections.abc import Mapping, Sequence

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.errors import InputError
from manyarms.io.cells import TRUTHS, parse_number
from manyarms.ranking.votes.reading import Votes

MAX_CLUSTERINGS, MAX_CONTROLS = 3, 20


def cluster_codes(votes: Votes, heading: str) -> tuple[Integers, int]:
    """Each vote's cluster, and the number of named ones. A blank is a cluster of its own."""
    column = votes.extra[heading]
    codes, levels = column.codes.astype(np.int64, copy=False), column.levels
    is_blank = (
        np.array([not each for each in levels]) if isinstance(levels, list) else np.isnan(levels)
    )
    named = np.count_nonzero(np.bincount(codes, minlength=len(levels))[~is_blank])
    if is_blank.any():
        blank = is_blank[codes]
        codes = np.where(blank, len(levels) - 1 + np.cumsum(blank), codes)
    return codes, int(named)


def shared_clusters(votes: Votes, found: Mapping[str, tuple[Integers, int]]) -> dict[str, Integers]:
    """The codes of the columns in which some votes, but not all, share a value."""
    return {
        heading: codes
        for heading, (codes, count) in found.items()
        if count > 1 and np.bincount(codes, votes.counts).max() > 1
    }


def _measures(votes: Votes, heading: str) -> Floats:
    """A column's numbers, with NaN for a blank. A column of texts is measured in characters."""
    column = votes.extra[heading]
    texts = column.levels if isinstance(column.levels, list) else []
    if 2 * sum(parse_number(text) is None for text in texts) > len(texts):
        if {text.casefold() for text in texts} <= {"", *TRUTHS}:
            return column.each(lambda value: TRUTHS.get(value.casefold(), np.nan))
        return column.each(len)
    numbers = column.numbers()
    column.refuse_huge(numbers)
    if texts and np.isnan(numbers).any():
        column.refuse(column.each(lambda text: parse_number(text) is None) > 0, "not a number")
    return numbers


def _is_fixed(sides: Sequence[tuple[Integers, Floats]], count: int, rows: slice | Flags) -> bool:
    """Whether each item has one value in these rows."""
    items = np.concatenate([seated[rows] for seated, _ in sides])
    values = np.concatenate([measured[rows] for _, measured in sides])
    known, each = ~np.isnan(values), np.zeros(count)
    each[items[known]] = values[known]
    return bool((each[items] == values)[known].all())


def trait_differences(votes: Votes, name: str, headings: tuple[str, str]) -> tuple[Floats, int]:
    """(a - b) / (a + b), or a - b if either can be negative; and how many votes have a blank."""
    one, other = (_measures(votes, heading) for heading in headings)
    differences = one - other
    blank = np.isnan(differences)
    if not ((one < 0).any() or (other < 0).any()):
        np.divide(differences, one + other, out=differences, where=differences != 0)
    differences[blank] = 0.0
    if not differences.any():
        raise InputError(f"{name} never differs between {headings[0]} and {headings[1]}")
    sides = (votes.first, one), (votes.second, other)
    # A few rows nearly always show that it varies.
    if all(_is_fixed(sides, len(votes.names), rows) for rows in (slice(1_000), ~blank)):
        raise InputError(f"each item always has the same {name}, so it cannot be held equal")
    return differences, int(votes.counts[blank].sum())
