"""From the cells that tell a result to the first item's score."""

import math
import re
from collections.abc import Callable, Mapping

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import unknown
from manyarms.io.rows import parse_number
from manyarms.ranking.votes.layout import SIDES, squeezed, words
from manyarms.ranking.votes.sources import CodedColumn

SKIP, _BY_NAME = -1.0, -2.0
_MEANINGS = {"first": 1.0, "second": 0.0, "tie": 0.5, "skip": SKIP, "name": _BY_NAME}
_MOST_VOTES = 10**12
_TIE = re.compile(
    "(tied?|drawn?|equal|same|even|both|neither|nopreference)(both)?(are)?(bad|good)?"
)
_SYMBOLS = {
    **dict.fromkeys(["1-0", ">", "a>b", "a>>b"], 1.0),
    **dict.fromkeys(["0-1", "<", "a<b", "b>a", "b>>a"], 0.0),
    **dict.fromkeys(["1/2-1/2", "½-½", "0.5-0.5", "=", "a=b"], 0.5),
}
_TRUTHS = {"true": 1.0, "yes": 1.0, "y": 1.0, "x": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'\s]\d{3})+")
_UNCLEAR_MARK = "where the mark could be for decimals or thousands; remove it"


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


def _by_name(winner: CodedColumn, names: list[str], first: Integers, second: Integers) -> Floats:
    """NaN where the winner is neither name. Letter case counts only where it tells two apart."""
    exact = {name: item for item, name in enumerate(names)}
    folded: dict[str, int] = {}
    for name, item in exact.items():
        folded[name.casefold()] = -1 if name.casefold() in folded else item
    items = [exact.get(value, folded.get(value.casefold(), -1)) for value in winner.values]
    named = np.array(items)[winner.codes]
    return np.where(named == first, 1.0, np.where(named == second, 0.0, math.nan))


def winner_scores(
    winner: CodedColumn,
    labels: tuple[str, str],
    outcomes: Mapping[str, str],
    names: list[str],
    first: Integers,
    second: Integers,
) -> Floats:
    """`outcomes` gives the meaning of the user's own codes. A row to leave out scores SKIP."""
    for meaning in outcomes.values():
        if meaning not in _MEANINGS:
            raise unknown("meaning of an outcome", meaning, _MEANINGS)
    codes = {_code(value): _MEANINGS[meaning] for value, meaning in outcomes.items()}
    sides, own = _side_words(labels)
    given = winner.each(lambda value: codes.get(_code(value), math.nan))
    free = np.isnan(given)
    worded = np.where(free, winner.each(lambda value: _worded(value, sides)), math.nan)
    named = _by_name(winner, names, first, second)

    # An item may be called "A" or "left". The other rows show whether names or sides are meant.
    torn = (np.abs(worded - named) > 0) & (first != second)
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
    scores = np.where(np.isnan(named), worded, named)
    scores = np.where(free, scores, np.where(given == _BY_NAME, named, given))
    winner.refuse(
        np.isnan(scores),
        "which is neither a side, a tie nor one of the two names. If it is a code, give its "
        "meaning with --outcome VALUE=first, or second, tie or skip (in Python, outcomes=)",
    )
    return scores


def _code(value: str) -> str | float:
    number = parse_number(value)
    return value.strip().casefold() if number is None or math.isnan(number) else number


def _numbers(column: CodedColumn, parse: Callable[[str], float | None] = parse_number) -> Floats:
    return column.each(lambda value: math.nan if (number := parse(value)) is None else number)


def single_scores(column: CodedColumn) -> Floats:
    scores = _numbers(column)
    column.refuse(~((scores >= 0) & (scores <= 1)), "but must be a number from 0 to 1")
    return scores


def compared_scores(first: CodedColumn, second: CodedColumn) -> Floats:
    """The higher of two scores wins, by whatever margin."""

    def points(column: CodedColumn) -> Floats:
        unclear = column.each(lambda value: float(bool(re.fullmatch(r"[1-9]\d{0,2},\d{3}", value))))
        column.refuse(unclear > 0, _UNCLEAR_MARK)
        values = _numbers(column)
        column.refuse(~np.isfinite(values), "but must be a number")
        return values

    scores: Floats = 0.5 + 0.5 * np.sign(points(first) - points(second))
    return scores


def vote_counts(column: CodedColumn) -> Floats:
    """Whole numbers, perhaps with their thousands marked, or yes and no, where a blank is no."""
    has_decimals = all(re.fullmatch(r"(\d+[.,]000)?", value) for value in column.values)
    if has_decimals and all(_GROUPED.fullmatch(value) for value in column.values if value):
        column.refuse(column.each(len) > 0, _UNCLEAR_MARK)

    def parse(value: str) -> float | None:
        if _GROUPED.fullmatch(value) and not has_decimals:
            return float(re.sub(r"\D", "", value))
        return _TRUTHS.get(value.casefold(), parse_number(value)) if value else 0.0

    counts = _numbers(column, parse)
    if counts.max() > 1:
        counts[column.each(len) == 0] = math.nan
    whole = (counts >= 0) & (counts <= _MOST_VOTES) & (counts == np.floor(counts))
    column.refuse(~whole, "but must be a whole number of votes")
    return counts
