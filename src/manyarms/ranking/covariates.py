"""The other columns of a table of votes: what the votes share, and the traits of the two sides."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from manyarms.core.arrays import MAX_MAGNITUDE, Floats, Integers
from manyarms.core.errors import InputError
from manyarms.io.cells import parse_number
from manyarms.ranking.votes.reading import Votes

MAX_CLUSTERINGS, MAX_CONTROLS = 3, 20

# In order of preference. Each may end in id, and an id is preferred to a text.
_INPUTS = "input prompt question query qid instruction task problem example document doc topic"
_VOTERS = (
    "voter worker annotator rater judge evaluator assessor labeler labeller reviewer respondent "
    "participant user username session"
)
_SIDES = ("a", "b"), ("1", "2"), ("first", "second"), ("left", "right"), ("x", "y")
_SIDES_BY_RESULT = ("chosen", "rejected"), ("winner", "loser")
_LENGTHS = {"length", "len", "tokens", "words", "chars", "characters", "size", "duration"}
_STYLES = {"bold", "headers", "lists", "bullets", "markdown", "emoji", "emojis", "latency"}
_TEXTS = {"response", "answer", "output", "completion", "text", "summary"}
_MOST_OFFERED = 4
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def _words(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def _usual(kinds: str, headings: Sequence[str]) -> str | None:
    spelled = {"".join(_words(heading)): heading for heading in reversed(headings)}
    ends = "id", "uid", "idx", "index", "no", "number", "", "name", "text"
    usual = (kind + end for kind in kinds.split() for end in ends)
    return next((spelled[each] for each in usual if each in spelled), None)


def input_heading(headings: Sequence[str]) -> str | None:
    return _usual(_INPUTS, headings)


def voter_heading(headings: Sequence[str]) -> str | None:
    return _usual(_VOTERS, headings)


def usual_clusters(headings: Sequence[str]) -> list[str]:
    """The column of inputs and the column of voters, where there are such."""
    return [each for each in (input_heading(headings), voter_heading(headings)) if each]


def usual_traits(headings: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Pairs of columns such as length_a and length_b, or the texts if nothing measures them."""
    by_words = {tuple(_words(heading)): heading for heading in headings}

    def pairs(known: set[str]) -> Iterator[tuple[str, tuple[str, str]]]:
        for words, heading in by_words.items():
            for one, other in _SIDES + _SIDES_BY_RESULT:
                twin = tuple(other if word == one else word for word in words)
                stem = [word for word in words if word != one]
                if twin != words and twin in by_words and known & set(stem) and "id" not in stem:
                    yield "_".join(stem), (heading, by_words[twin])

    measured = dict(pairs(_LENGTHS)) or dict(pairs(_TEXTS))
    return dict(list((measured | dict(pairs(_STYLES))).items())[:_MOST_OFFERED])


def cluster_codes(votes: Votes, heading: str) -> tuple[Integers, int]:
    """Each vote's cluster, and the number of named ones. A blank is a cluster of its own."""
    column = votes.extra[heading]
    codes = column.codes.astype(np.int64) % len(column.values)
    blank = column.each(len) == 0
    named = int(np.count_nonzero(np.bincount(codes[~blank] if blank.any() else codes)))
    codes[blank] = codes.max() + 1 + np.arange(blank.sum())
    return codes, named


def _measures(votes: Votes, heading: str) -> Floats:
    """A column's numbers, with NaN for a blank. A column of texts is measured in characters."""
    column = votes.extra[heading]
    if 2 * sum(parse_number(value) is None for value in column.values) > len(column.values):
        if {value.casefold() for value in column.values} <= {"", *_TRUTHS}:
            return column.each(lambda value: _TRUTHS.get(value.casefold(), np.nan))
        return column.each(len)
    numbers = column.numbers()
    if (faulty := ~(np.abs(numbers) <= MAX_MAGNITUDE)).any():
        column.refuse(faulty & (column.each(len) > 0), "not a finite number")
    return numbers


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
    each = np.full(len(votes.names), np.nan)
    each[votes.first], each[votes.second] = one, other
    sides = (votes.first, one), (votes.second, other)
    if all(((each[items] == values) | blank).all() for items, values in sides):
        raise InputError(f"each item always has the same {name}, so it cannot be held equal")
    return differences, int(votes.counts[blank].sum())
