"""Which column of a table of votes holds what."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from manyarms.core.errors import InputError, unknown
from manyarms.io.rows import parse_number

ROLES = (
    *("first", "second", "winner", "loser", "score", "first_score", "second_score"),
    *("first_wins", "second_wins", "ties", "count"),
)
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


class Layout(NamedTuple):
    places: dict[str, int]
    """The column of each role in use. A winner and a loser stand as first and second."""
    more_ties: list[int]
    seated: bool
    labels: tuple[str, str]
    """The headings of the two names."""


def words(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def squeezed(text: str) -> str:
    """Without case, spaces or punctuation."""
    return "".join(words(text))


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


class _Search:
    def __init__(self, header: Sequence[str], sample: Sequence[Sequence[str]]) -> None:
        self.header, self.sample = header, sample
        self.places: dict[str, int] = {}

    @property
    def free(self) -> dict[int, str]:
        return {k: name for k, name in enumerate(self.header) if k not in self.places.values()}

    def take_named(self, columns: Mapping[str, str]) -> None:
        for role, name in columns.items():
            if role not in ROLES:
                raise unknown("role of a column", role, ROLES)
            exact = [k for k, each in enumerate(self.header) if each == name]
            alike = [k for k, each in enumerate(self.header) if squeezed(each) == squeezed(name)]
            if not alike:
                raise unknown("column", name, self.header)
            if len(exact or alike) > 1 or (exact or alike)[0] not in self.free:
                raise InputError(f"the column {name!r} is there twice, or is given two roles")
            self.places[role] = (exact or alike)[0]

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
            self.places.update(zip(roles, choices[0], strict=True))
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
        return any(parse_number(row[place]) is None for row in self.sample if place < len(row))

    def numbers_rows(self, place: int) -> bool:
        cells = [row[place] for row in self.sample if place < len(row)]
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
        }
        named = [way for roles, way in ways.items() if self.places.keys() & roles]
        if len(named) > 1:
            raise InputError("name only one of: the winner, a score, two scores, two counts")
        return any(way() for way in named or ways.values())


def find_layout(
    header: Sequence[str], sample: Sequence[Sequence[str]], columns: Mapping[str, str]
) -> Layout:
    """`sample` is some of the rows, and `columns` the headings that the user gave to roles."""
    search = _Search(header, sample)
    search.take_named(columns)
    places = search.places
    if "loser" in places:
        if not search.take_one("winner", _WINNER) or places.keys() & {"first", "second"}:
            raise InputError(f"a loser goes with a winner alone: {how_to_name('winner', 'loser')}")
        places["first"], places["second"] = places.pop("winner"), places.pop("loser")
        seated = False
    elif search.take_names(SIDES):
        seated = True
    elif search.take_names(_RESULT_SIDES):
        seated = False
    elif search.take_names(SIDES, any_stem=True):
        seated = True
    else:
        raise InputError(
            f"cannot tell which of the columns {list(header)} hold the two names. Say so with "
            f"{how_to_name('first', 'second')}, or name a winner and a loser"
        )
    if not seated:
        search.take(("first_score", "second_score"), search.paired(_SCORE_STEM, _RESULT_SIDES))
    elif not search.take_outcome():
        raise InputError(
            f"cannot tell which of the columns {list(header)} holds the result. Say so with "
            f"{how_to_name('winner')}; other roles are {', '.join(ROLES[3:])}"
        )
    more_ties = [] if "ties" in places else search.matching(_TIES)
    if "first_wins" not in places:
        counts = [place for place in search.matching(_COUNT) if not search.numbers_rows(place)]
        search.take(("count",), [(place,) for place in counts])
    return Layout(places, more_ties, seated, (header[places["first"]], header[places["second"]]))
