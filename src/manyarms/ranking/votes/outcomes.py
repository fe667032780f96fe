"""From the cells that tell a result to the first item's score."""

import math
import re
from collections.abc import Mapping

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.errors import unknown
from manyarms.io.cells import TRUTHS, Column, is_grouped_once, parse_number
from manyarms.io.headings import squeezed, words
from manyarms.io.roles import column_option
from manyarms.ranking.votes.layout import GOALS, SIDES

Spellings = tuple[list[str], ...]  # of the items: their ids, and their texts

SKIP, _BY_NAME = -1.0, -2.0
_MEANINGS = {"first": 1.0, "second": 0.0, "tie": 0.5, "skip": SKIP, "name": _BY_NAME}
_MOST_VOTES = 10**12
_TIE = re.compile(
    "(tied?|drawn?|equal|same|even|both|neither|nopreference)(both)?(are)?(bad|good)?"
)
_SYMBOLS = {
    **dict.fromkeys([">", "a>b", "a>>b"], 1.0),
    **dict.fromkeys(["<", "a<b", "b>a", "b>>a"], 0.0),
    **dict.fromkeys(["1/2-1/2", "½-½", "0.5-0.5", "=", "a=b"], 0.5),
}
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'\s]\d{3})+")


def _side_words(labels: tuple[str, str]) -> tuple[dict[str, float], set[str]]:
    """Every word for a seat, and those of them that the two headings use."""
    one, other = (words(label) for label in labels)
    own = [(squeezed(labels[0]), squeezed(labels[1]))]
    for sides in SIDES:
        for left, right in (sides, sides[::-1]):
            if left in one and right in other and left not in other:
                own.append((left, right))
    usual = [("left", "right"), ("first", "second"), ("a", "b"), ("modela", "modelb")]
    scores = {word: 1.0 - seat for pair in usual + own for seat, word in enumerate(pair)}
    if "home" in scores:
        del scores["b"]
        scores |= {"h": scores["home"], "a": scores["away"], "d": 0.5}
    return scores, {word for pair in own for word in pair}


def _worded(value: str, sides: Mapping[str, float]) -> float:
    if (symbol := value.casefold().replace(" ", "")) in _SYMBOLS:
        return _SYMBOLS[symbol]
    if goals := GOALS.fullmatch(value):
        return 0.5 + 0.5 * float(np.sign(int(goals[1]) - int(goals[2])))
    if _TIE.fullmatch(squeezed(value)):
        return 0.5
    if parse_number(value) is not None:
        return sides.get(value, math.nan)
    return sides.get(re.sub("(is)?better$|wins?$", "", squeezed(value)), math.nan)


def is_outcome(value: str, first: str, second: str) -> bool:
    """Whether this could be a vote in a file that has no header."""
    sides, _ = _side_words(("first", "second"))
    is_word = not math.isnan(_worded(value, sides))
    return is_word or value in (first, second) or parse_number(value) is not None


def _by_name(winner: Column, names: Spellings, first: Integers, second: Integers) -> Floats | None:
    """NaN where the winner is neither name, or None if it never names an item.

    Letter case counts only where it tells two names apart.
    """
    exact = {name: item for each in names[::-1] for item, name in enumerate(each)}
    folded: dict[str, int] = {}
    for name, item in exact.items():
        folded[name.casefold()] = -1 if name.casefold() in folded else item
    items = [exact.get(value, folded.get(value.casefold(), -1)) for value in winner.values]
    if max(items) < 0:
        return None
    named = np.array(items)[winner.codes]
    return np.where(named == first, 1.0, np.where(named == second, 0.0, math.nan))


def winner_scores(
    winner: Column,
    labels: tuple[str, str],
    outcomes: Mapping[str, str],
    names: Spellings,
    first: Integers,
    second: Integers,
) -> Floats:
    """`outcomes` gives the meaning of the user's own codes. A row to leave out scores SKIP."""
    for meaning in outcomes.values():
        if meaning not in _MEANINGS:
            raise unknown("meaning of an outcome", meaning, _MEANINGS)
    codes = {code(value): _MEANINGS[meaning] for value, meaning in outcomes.items()}
    sides, own = _side_words(labels)
    given = np.array([codes.get(code(value), math.nan) for value in winner.values])
    worded = np.where(np.isnan(given), [_worded(value, sides) for value in winner.values], math.nan)
    scores = np.where(np.isnan(given) | (given == _BY_NAME), worded, given).take(winner.codes)
    if (named := _by_name(winner, names, first, second)) is not None:
        free = np.isnan(given)[winner.codes]
        _settle(winner, named, worded[winner.codes], free, first != second, own)
        is_name = (free | (given == _BY_NAME)[winner.codes]) & ~np.isnan(named)
        scores = np.where(is_name, named, scores)
    winner.refuse(
        np.isnan(scores),
        "which is neither a side, a tie nor one of the two names. If it is a code, give its "
        "meaning with --outcome VALUE=first, or second, tie or skip (in Python, outcomes=)",
    )
    return scores


def _settle(
    winner: Column, named: Floats, worded: Floats, free: Flags, differ: Flags, own: set[str]
) -> None:
    """Clear `named` where a word for a side is meant, or refuse where that cannot be told."""
    # An item may be called "A" or "left". The other rows show whether names or sides are meant.
    torn = (np.abs(worded - named) > 0) & differ
    if torn.any():
        only_sides = (np.isnan(named) & (np.abs(worded - 0.5) > 0)).any()
        only_names = (np.isnan(worded) & ~np.isnan(named) & free).any()
        heads = winner.each(lambda value: float(squeezed(value) in own))[torn].any()
        if only_sides and not only_names:
            named[torn] = math.nan
        elif only_sides or (heads and not only_names) or (worded[torn] == 0.5).any():
            winner.refuse(
                torn,
                "which could be the item of that name or a word for the result. Say which with "
                "--outcome VALUE=name, or first, second or tie (in Python, outcomes=)",
            )


def code(value: str) -> str | float:
    """The same for 1 and 1.0, and in any letter case."""
    number = parse_number(value)
    return value.strip().casefold() if number is None or math.isnan(number) else number


def _truth(value: str) -> float | None:
    return TRUTHS.get(value.casefold(), parse_number(value))


def truths(column: Column) -> Flags:
    flags = column.each(_truth)
    column.refuse((flags != 0) & (flags != 1), "but must be yes or no")
    return flags > 0


def single_scores(column: Column, optional: bool) -> Floats:
    """From 0 to 1, yes or no, or as in 2-1. If they are `optional`, a blank is SKIP."""
    scores = column.each(lambda v: _worded(v, {}) if GOALS.fullmatch(v) else _truth(v))
    blank = (column.each(len) == 0) & optional
    column.refuse(
        ~((scores >= 0) & (scores <= 1) | blank),
        f"but must be a number from 0 to 1. If it is a code, say "
        f"{column_option('winner', column.heading)} "
        "and give each meaning, as in --outcome 1=first --outcome 2=second --outcome 3=tie "
        "(in Python, columns= and outcomes=)",
    )
    return np.where(blank, SKIP, scores)


def compared_scores(first: Column, second: Column) -> Floats:
    """The higher of two scores wins, by whatever margin."""
    scores: Floats = 0.5 + 0.5 * np.sign(first.finite() - second.finite())
    return scores


def vote_counts(column: Column, whole: bool = True) -> Floats:
    """Numbers, perhaps with their thousands marked, or yes and no, where a blank is no."""
    plain = [value for value in column.values if not _GROUPED.fullmatch(value)]
    decimal_marks = column.decimal or {mark for value in plain for mark in ".," if mark in value}
    is_round = all(re.fullmatch(r"(\d+[.,]000)?", value) for value in column.values)
    if not column.decimal and not any(plain) and is_round:
        column.refuse_unclear(column.each(len) > 0)

    def parse(value: str) -> float | None:
        if (grouped := _GROUPED.fullmatch(value)) and grouped[1][0] not in decimal_marks:
            if "weight" in column.heading.casefold() and is_grouped_once(value):
                column.refuse_unclear(column.each(value.__eq__) > 0)
            return float(re.sub(r"\D", "", value))
        return _truth(value) if value else 0.0

    counts = column.each(parse)
    if counts.max() > 1:
        counts[column.each(len) == 0] = math.nan
    usable = (counts >= 0) & (counts <= _MOST_VOTES) & ((counts == np.floor(counts)) | (not whole))
    column.refuse(~usable, f"but must be a {'whole ' * whole}number of votes")
    return counts
