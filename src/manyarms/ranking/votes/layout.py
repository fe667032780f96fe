"""Which column of a table of votes holds what."""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from manyarms.core.errors import InputError
from manyarms.io.cells import TRUTHS, parse_number
from manyarms.io.headings import is_usual, squeezed, words
from manyarms.io.kinds import refuse_more_than_pairs, refuse_other_kinds
from manyarms.io.roles import Roles, Sample, column_option, how_to_name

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
_NAME, _TEXT, _SCORE, _WINS = "side's name", "side's text", "side's score", "side's wins"


class Layout(NamedTuple):
    places: dict[str, list[int]]
    """The columns of each role in use. A winner and a loser stand as first and second."""
    seated: bool
    labels: tuple[str, str]
    """The headings of the two names."""
    roles: Roles

    def report(self, uses: Mapping[str, Sequence[str]]) -> None:
        """Say what each column was taken to be. `uses` has those that have no role."""
        used = {heading for headings in uses.values() for heading in headings}
        unused = [heading for heading in self.roles.free.values() if heading not in used]
        roles = copy.copy(self.roles)
        seats = {} if self.seated else {"first": "winner", "second": "loser"}
        roles.places = {seats.get(role, role): places for role, places in self.places.items()}
        roles.report({**uses, "unused": unused})

    @property
    def keys(self) -> list[int]:
        """Two columns that are filled in for any vote."""
        roles = sorted(self.places, key=lambda role: role not in _KEYS)
        return [self.places[role][0] for role in roles[:2]]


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
        if rest != whole and any(is_usual(kind, rest) for kind in (_NAME, _SCORE, _WINS)):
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


class _VoteRoles(Roles):
    """Most roles of a vote come in twos, a column for each side."""

    def paired(self, kind: str | None, sides: list[tuple[str, str]]) -> list[tuple[int, int]]:
        pairs = _pairs(self.free, sides)
        return [pair[1:] for pair in pairs if kind is None or is_usual(kind, pair.stem)]

    def take_names(self, sides: list[tuple[str, str]], any_stem: bool = False) -> bool:
        """Columns of words come before columns of numbers, which are ids."""
        numbers = self.paired(_SCORE, sides) + self.paired(_WINS, sides)
        pairs = [
            pair for pair in self.paired(None if any_stem else _NAME, sides) if pair not in numbers
        ]
        worded = [pair for pair in pairs if self.holds_words(pair[0])]
        return self.choose(("first", "second"), worded or pairs)

    def holds_words(self, place: int) -> bool:
        return None in map(parse_number, self.cells(place))

    def take_pair(self) -> bool:
        joined = re.compile(r"\S[-_/|:,;+ ]+[^\W\d]").search
        return self.take("pair", test=lambda place: self.holds(place, joined))

    def take_texts(self, sides: list[tuple[str, str]]) -> None:
        """Words for items that are known by ids."""
        first = self.places["first"][0]
        is_id = "id" in words(self.headings[first]) or not self.holds_words(first)
        if is_id and len(texts := self.paired(_TEXT, sides)) == 1:
            self.choose(("first_text", "second_text"), texts)

    def require_whole_names(self) -> None:
        """Rows whose two names are the same may differ in a setting that is part of the name."""
        (first,), (second,) = self.places["first"], self.places["second"]
        same = [a == b != "" for a, b in zip(self.cells(first), self.cells(second), strict=True)]
        for _, one, other in _pairs(self.free, SIDES):
            rows = list(zip(self.cells(one), self.cells(other), same, strict=True))
            levels = {cell for row in rows for cell in row[:2]}
            if len(levels) <= len(rows) / 2 and any(a != b and twin for a, b, twin in rows):
                a, b, c, d = (self.headings[place] for place in (first, one, second, other))
                options = map(column_option, ("first", "first", "second", "second"), (a, b, c, d))
                raise InputError(
                    f"some rows have the same {a} and {c}, but differ in {b} and {d}. If a name "
                    f"is made of both, say {' '.join(options)} (in Python, columns={{'first': "
                    f"{[a, b]}, 'second': {[c, d]}}}); if not, name only {a} and {c}"
                )

    def numbers_rows(self, place: int) -> bool:
        cells = self.cells(place)
        runs = ([str(start + k) for k in range(len(cells))] for start in (0, 1))
        return len(cells) > 2 and squeezed(self.headings[place]) == "n" and cells in runs

    def take_outcome(self) -> bool:
        """One way of telling the result: the user's, or else the plainest."""
        wins, scores = ("first_wins", "second_wins"), ("first_score", "second_score")
        ways: dict[tuple[str, ...], Callable[[], bool]] = {
            ("winner",): lambda: self.take("winner"),
            wins: lambda: self.choose(wins, self.paired(_WINS, SIDES)),
            scores: lambda: self.choose(scores, self.paired(_SCORE, SIDES)),
            ("score",): self.take_score,
            ("first_won",): lambda: self.choose(("first_won",), self.flags(0)),
            ("second_won",): lambda: self.choose(("second_won",), self.flags(1)),
        }
        named = [way for roles, way in ways.items() if self.places.keys() & roles]
        if len(named) > 1:
            raise InputError("name only one of: the winner, a score, two scores, two counts")
        return any(way() for way in named or [*ways.values(), self.take_goals])

    def take_score(self) -> bool:
        """A study's history has the first item's score under `value`."""
        return self.take("score") or (
            "ticket" in self.headings and self.take_headed("score", "value")
        )

    def flags(self, seat: int) -> list[tuple[int]]:
        """Columns such as `is_A_selected`."""
        return [
            (place,)
            for place, name in self.free.items()
            if any(is_usual("side won", _stem(name, sides[seat]) or "") for sides in SIDES)
        ]

    def take_goals(self) -> bool:
        """A score such as 2-1 under any heading. Full time comes before half time."""
        places = [place for place in self.free if self.holds(place, GOALS.fullmatch)]
        final = [k for k in places if is_usual("final score", self.headings[k])]
        return self.choose(("winner",), [(place,) for place in final or places])


def find_layout(header: Sequence[str], sample: Sample, columns: Mapping[str, object]) -> Layout:
    """`sample` is some of the rows, and `columns` the headings that the user gave to roles."""
    search = _VoteRoles(header, sample, columns, ROLES, _SEVERAL)
    places = search.places
    named = places.keys() & {*_KEYS, "loser"}
    if "pair" in named and len(named) > 1:
        raise InputError("name either the pair or its two items")
    if not named:
        refuse_more_than_pairs(search)
    if "loser" in places:
        if not search.take("winner") or len(named) > 1:
            raise InputError(f"a loser goes with a winner alone: {how_to_name('winner', 'loser')}")
        places["first"], places["second"] = places.pop("winner"), places.pop("loser")
        seated = False
    elif "pair" in places or search.take_names(SIDES):
        seated = True
    elif search.take_names(_RESULT_SIDES):
        seated = False
    elif search.take_pair() or search.take_names(SIDES, any_stem=True):
        seated = True
    elif search.choose(("first", "second"), search.paired(_TEXT, _RESULT_SIDES)):
        seated = False
    else:
        refuse_other_kinds(search)
        is_results = search.usual("arm") and search.usual("value")
        raise InputError(
            ("this looks like a table of results, not of votes: " if is_results else "")
            + f"cannot tell which of the columns {list(header)} hold the two names. Say so with "
            f"{how_to_name('first', 'second')}, or name a winner and a loser, or a pair"
        )
    if not seated:
        search.choose(("first_score", "second_score"), search.paired(_SCORE, _RESULT_SIDES))
    elif not search.take_outcome():
        refuse_other_kinds(search)
        raise InputError(
            f"cannot tell which of the columns {list(header)} holds the result. Say so with "
            f"{how_to_name('winner')}, once for each verdict in a row; other roles are "
            + ", ".join(ROLES[3:])
        )
    if not named and "first" in places:
        search.take_texts(SIDES if seated else _RESULT_SIDES)
        search.require_whole_names()
    if "ties" not in places and (ties := search.usual("ties")):
        places["ties"] = ties
    if "first_wins" not in places:
        search.take("count", "votes", lambda place: not search.numbers_rows(place))
    truths = [*TRUTHS, "0", "1"]
    search.take("valid", test=lambda k: search.holds(k, lambda cell: cell.lower() in truths))
    if "pair" in places:
        return Layout(places, seated, ("first", "second"), search)
    return Layout(places, seated, (header[places["first"][0]], header[places["second"][0]]), search)
