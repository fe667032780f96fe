"""Which column of a table of votes holds what."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from manyarms.core.errors import InputError
from manyarms.io.cells import TRUTHS, parse_number
from manyarms.io.table import Sample, named_columns, squeezed, words

ROLES = (
    *("first", "second", "winner", "loser", "score", "first_score", "second_score"),
    *("first_wins", "second_wins", "ties", "count", "first_won", "second_won", "pair", "valid"),
)
_SEVERAL = ("first", "second", "winner", "loser", "score", "first_won", "second_won")
_KEYS = ("first", "second", "pair")
GOALS = re.compile(r"(\d{1,3})\s*[-:\u2010-\u2015\N{MINUS SIGN}\uff0d]\s*(\d{1,3})")
VERSUS = re.compile(r"\s(?:vs?\.?|versus)\s|_vs_|-vs-", re.IGNORECASE)
SIDES = [
    *[("left", "right"), ("a", "b"), ("1", "2"), ("0", "1"), ("x", "y"), ("one", "two")],
    *[("first", "second"), ("home", "away"), ("white", "black")],
]
_RESULT_SIDES = [("winner", "loser"), ("winning", "losing"), ("chosen", "rejected")]
_NAMES = "|model|item|player|team|name|system|option|candidate|variant|design|prompt|arm|id"
_NAME_STEM = re.compile(f"({_NAMES})(name|id)?")
_SCORE_STEM = re.compile(f"({_NAMES})(scores?|goals|points|pts)")
_WINS_STEM = re.compile(f"({_NAMES}|n|num)(wins?|won|votes|count)|(winner|wins?)({_NAMES})")
_WINNER = re.compile(
    f"(winner|winning)({_NAMES})|result|outcome|preference|preferred|choice|chosen|vote|verdict"
    "|label|judge?ment|better|decision|selected|win"
)
_TIES = re.compile("(winner|is|n|num)?(tie|draw)[sd]?(count|bothbad)?")
_COUNT = re.compile("count|n|weight|votes|times|frequency|freq|wins")
_WON_STEM = re.compile(
    f"(is|did|was)?({_NAMES})(is|was)?(selected|chosen|preferred|better|won|wins?|winner)"
    f"|(chose|prefers?|picked)({_NAMES})"
)
_TEXT_STEM = re.compile(f"({_NAMES}|choice|idea)(text|title|label)")
_PAIR = re.compile(f"({_NAMES})(pair(ing)?|match(up)?|fixture|comparison)")
_VALID = re.compile("(is)?valid(vote)?")


class Layout(NamedTuple):
    places: dict[str, list[int]]
    """The columns of each role in use. A winner and a loser stand as first and second."""
    seated: bool
    labels: tuple[str, str]
    """The headings of the two names."""

    @property
    def keys(self) -> list[int]:
        """Two columns that are filled in for any vote."""
        roles = sorted(self.places, key=lambda role: role not in _KEYS)
        return [self.places[role][0] for role in roles[:2]]


def how_to_name(*roles: str) -> str:
    options = " ".join(f"--column {role}=NAME" for role in roles)
    return f"{options} (in Python, columns={{{', '.join(f'{role!r}: ...' for role in roles)}}})"


class _Pair(NamedTuple):
    stem: str
    first: int
    second: int


def _stem(heading: str, side: str) -> str | None:
    """What is left of the heading without the word for a side."""
    parts, whole = words(heading), squeezed(heading)
    if side in parts:
        parts.remove(side)
        return "".join(parts)
    for rest in (whole.removesuffix(side), whole.removeprefix(side)):
        if rest != whole and any(k.fullmatch(rest) for k in (_NAME_STEM, _SCORE_STEM, _WINS_STEM)):
            return rest
    return None


def _pairs(free: Mapping[int, str], sides: Sequence[tuple[str, str]]) -> list[_Pair]:
    """The columns whose headings differ only in their side."""
    found = []
    for one, other in sides:
        seconds = [(_stem(heading, other), place) for place, heading in free.items()]
        for place, heading in free.items():
            if (stem := _stem(heading, one)) is not None:
                found += [_Pair(stem, place, second) for its, second in seconds if its == stem]
    return found


class _LayoutSearch:
    def __init__(
        self, header: Sequence[str], sample: Sample, columns: Mapping[str, object]
    ) -> None:
        self.header, self.sample = header, sample
        self.places = named_columns(header, columns, ROLES, _SEVERAL)

    @property
    def free(self) -> dict[int, str]:
        taken = {place for places in self.places.values() for place in places}
        return {place: name for place, name in enumerate(self.header) if place not in taken}

    def cells(self, place: int) -> list[str]:
        """Of the sample, apart from notes and repeated headers."""
        rows = (row for row in self.sample if sum(map(bool, row)) > 1 and row != self.header)
        return [row[place] if place < len(row) else "" for row in rows]

    def holds(self, place: int, test: Callable[[str], object]) -> bool:
        """Whether most of the cells that are filled in pass."""
        cells = list(filter(None, self.cells(place)))
        return sum(bool(test(cell)) for cell in cells) > len(cells) / 2

    def matching(self, pattern: re.Pattern[str]) -> list[int]:
        return [place for place, name in self.free.items() if pattern.fullmatch(squeezed(name))]

    def take(self, roles: tuple[str, ...], choices: Sequence[tuple[int, ...]]) -> bool:
        """Give the roles to the only choice of columns, unless the user has named them."""
        given = [role in self.places for role in roles]
        if any(given) and not all(given):
            raise InputError(f"name both columns: {how_to_name(*roles)}")
        if not any(given) and len(choices) > 1:
            listed = ", or ".join(" and ".join(repr(self.header[k]) for k in c) for c in choices)
            raise InputError(f"it could be read by {listed}. Choose with {how_to_name(*roles)}")
        if not any(given) and choices:
            self.places.update(zip(roles, ([place] for place in choices[0]), strict=True))
        return roles[0] in self.places

    def take_one(self, role: str, pattern: re.Pattern[str]) -> bool:
        places = self.matching(pattern)
        own = [place for place in places if squeezed(self.header[place]) == role]
        return self.take((role,), [(place,) for place in own or places])

    def paired(self, stem: re.Pattern[str], sides: list[tuple[str, str]]) -> list[tuple[int, int]]:
        return [pair[1:] for pair in _pairs(self.free, sides) if stem.fullmatch(pair.stem)]

    def take_names(self, sides: list[tuple[str, str]], any_stem: bool = False) -> bool:
        """Columns of words come before columns of numbers, which are ids."""
        stem = re.compile(".*") if any_stem else _NAME_STEM
        numbers = self.paired(_SCORE_STEM, sides) + self.paired(_WINS_STEM, sides)
        pairs = [pair for pair in self.paired(stem, sides) if pair not in numbers]
        worded = [pair for pair in pairs if self.holds_words(pair[0])]
        return self.take(("first", "second"), worded or pairs)

    def holds_words(self, place: int) -> bool:
        return None in map(parse_number, self.cells(place))

    def take_pair(self) -> bool:
        joined = re.compile(r"\S[-_/|:,;+ ]+[^\W\d]").search
        return self.take(("pair",), [(k,) for k in self.matching(_PAIR) if self.holds(k, joined)])

    def take_texts(self, sides: list[tuple[str, str]]) -> None:
        """Words for items that are known by ids."""
        first = self.places["first"][0]
        is_id = "id" in words(self.header[first]) or not self.holds_words(first)
        if is_id and len(texts := self.paired(_TEXT_STEM, sides)) == 1:
            self.take(("first_text", "second_text"), texts)

    def require_whole_names(self) -> None:
        """Rows whose two names are the same may differ in a setting that is part of the name."""
        (first,), (second,) = self.places["first"], self.places["second"]
        same = [a == b != "" for a, b in zip(self.cells(first), self.cells(second), strict=True)]
        for _, one, other in _pairs(self.free, SIDES):
            rows = list(zip(self.cells(one), self.cells(other), same, strict=True))
            levels = {cell for row in rows for cell in row[:2]}
            if len(levels) <= len(rows) / 2 and any(a != b and twin for a, b, twin in rows):
                a, b, c, d = (self.header[place] for place in (first, one, second, other))
                raise InputError(
                    f"some rows have the same {a} and {c}, but differ in {b} and {d}. If a name "
                    f"is made of both, say --column first={a} --column first={b} --column "
                    f"second={c} --column second={d} (in Python, columns={{'first': {[a, b]}, "
                    f"'second': {[c, d]}}}); if not, name only {a} and {c}"
                )

    def numbers_rows(self, place: int) -> bool:
        cells = self.cells(place)
        runs = ([str(start + k) for k in range(len(cells))] for start in (0, 1))
        return len(cells) > 2 and squeezed(self.header[place]) == "n" and cells in runs

    def take_outcome(self) -> bool:
        """One way of telling the result: the user's, or else the plainest."""
        wins, scores = ("first_wins", "second_wins"), ("first_score", "second_score")
        # A study's history has the first item's score under "value".
        score = re.compile("score|value" if "ticket" in self.header else "score")
        ways: dict[tuple[str, ...], Callable[[], bool]] = {
            ("winner",): lambda: self.take_one("winner", _WINNER),
            wins: lambda: self.take(wins, self.paired(_WINS_STEM, SIDES)),
            scores: lambda: self.take(scores, self.paired(_SCORE_STEM, SIDES)),
            ("score",): lambda: self.take_one("score", score),
            ("first_won",): lambda: self.take(("first_won",), self.flags(0)),
            ("second_won",): lambda: self.take(("second_won",), self.flags(1)),
        }
        named = [way for roles, way in ways.items() if self.places.keys() & roles]
        if len(named) > 1:
            raise InputError("name only one of: the winner, a score, two scores, two counts")
        return any(way() for way in named or [*ways.values(), self.take_goals])

    def flags(self, seat: int) -> list[tuple[int]]:
        """Columns such as `is_A_selected`."""
        return [
            (place,)
            for place, name in self.free.items()
            if any(_WON_STEM.fullmatch(_stem(name, sides[seat]) or "") for sides in SIDES)
        ]

    def take_goals(self) -> bool:
        """A score such as 2-1 under any heading. Full time comes before half time."""
        places = [place for place in self.free if self.holds(place, GOALS.fullmatch)]
        final = [k for k in places if squeezed(self.header[k]) in ("ft", "fulltime", "final")]
        return self.take(("winner",), [(place,) for place in final or places])


def find_layout(header: Sequence[str], sample: Sample, columns: Mapping[str, object]) -> Layout:
    """`sample` is some of the rows, and `columns` the headings that the user gave to roles."""
    search = _LayoutSearch(header, sample, columns)
    places = search.places
    named = places.keys() & {*_KEYS, "loser"}
    if "pair" in named and len(named) > 1:
        raise InputError("name either the pair or its two items")
    if "loser" in places:
        if not search.take_one("winner", _WINNER) or len(named) > 1:
            raise InputError(f"a loser goes with a winner alone: {how_to_name('winner', 'loser')}")
        places["first"], places["second"] = places.pop("winner"), places.pop("loser")
        seated = False
    elif "pair" in places or search.take_names(SIDES):
        seated = True
    elif search.take_names(_RESULT_SIDES):
        seated = False
    elif search.take_pair() or search.take_names(SIDES, any_stem=True):
        seated = True
    elif search.take(("first", "second"), search.paired(_TEXT_STEM, _RESULT_SIDES)):
        seated = False
    else:
        raise InputError(
            f"cannot tell which of the columns {list(header)} hold the two names. Say so with "
            f"{how_to_name('first', 'second')}, or name a winner and a loser, or a pair"
        )
    if not seated:
        search.take(("first_score", "second_score"), search.paired(_SCORE_STEM, _RESULT_SIDES))
    elif not search.take_outcome():
        raise InputError(
            f"cannot tell which of the columns {list(header)} holds the result. Say so with "
            f"{how_to_name('winner')}, once for each verdict in a row; other roles are "
            + ", ".join(ROLES[3:])
        )
    if not named and "first" in places:
        search.take_texts(SIDES if seated else _RESULT_SIDES)
        search.require_whole_names()
    if "ties" not in places and (ties := search.matching(_TIES)):
        places["ties"] = ties
    if "first_wins" not in places:
        counts = [place for place in search.matching(_COUNT) if not search.numbers_rows(place)]
        search.take(("count",), [(place,) for place in counts])
    truths = [*TRUTHS, "0", "1"]
    valid = [k for k in search.matching(_VALID) if search.holds(k, lambda v: v.lower() in truths)]
    search.take(("valid",), [(place,) for place in valid])
    if "pair" in places:
        return Layout(places, seated, ("first", "second"))
    return Layout(places, seated, (header[places["first"][0]], header[places["second"][0]]))
