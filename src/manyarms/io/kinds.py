"""Tables of another kind than a reader expects, which are refused as what they are."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations

from manyarms.core.errors import InputError
from manyarms.io.cells import is_number, parse_number
from manyarms.io.foreign import NO_RANKINGS
from manyarms.io.headings import is_usual, words
from manyarms.io.roles import Roles, listed_headings

_PLACES = [
    ("first", "second", "third"),
    ("gold", "silver", "bronze"),
    ("1st", "2nd", "3rd"),
    ("1", "2", "3"),
    ("a", "b", "c"),
]


def totals_error(evidence: str, advice: str = "") -> InputError:
    return InputError(
        f"this is a table of totals: {evidence}. "
        + (advice or "Only a study of arms or of a box reads those, as its past results")
    )


def size_columns(roles: Roles) -> list[int]:
    """Those that may say how many results a row stands for. A user's sessions describe the user."""
    trials = [] if roles.usual("voter") else roles.usual("trials") + roles.usual("failures")
    places = roles.usual("count") + trials
    return [place for place in places if any(map(is_number, roles.cells(place)))]


def is_spread(kind: str, heading: str, of: str) -> bool:
    """Whether it is like `sd`, or like `yield_sd` where the results are `of` a yield."""
    return is_usual(kind, " ".join(word for word in words(heading) if word not in words(of)))


def refuse_totals(roles: Roles, value: int | None) -> None:
    """Refuse what the headings show to be totals. `value` is the column of results, if known."""

    def numbers(kind: str) -> list[int]:
        return [place for place in roles.usual(kind) if roles.holds(place, is_number)]

    def spreads(kind: str) -> list[int]:
        means = roles.usual("value") + roles.usual("mean") if value is None else [value]
        return [
            place
            for place, heading in roles.free.items()
            if any(is_spread(kind, heading, of) for of in ("", *(name[each] for each in means)))
            and roles.holds(place, is_number)
        ]

    def exceeds_one(place: int) -> bool:
        return any((parse_number(cell) or 0) > 1 for cell in roles.cells(place))

    name, sizes = roles.headings, list(filter(exceeds_one, size_columns(roles)))
    for place in spreads("sem"):
        raise totals_error(f"each row is a mean, with its standard error in {name[place]!r}")
    declared = [k for role in ("count", "tag") for k in roles.places.get(role, ())]
    declared = [k for k in declared if is_usual("count", name[k]) or is_usual("trials", name[k])]
    for size in (sizes + declared)[:1]:
        for place in spreads("sd") + spreads("variance") + numbers("squares"):
            raise totals_error(
                f"{name[size]!r} counts results, and {name[place]!r} is their spread"
            )
    for place in numbers("successes") if value is None else [value]:
        if not (sizes and is_usual("successes", name[place])):
            continue
        # Zeros and ones may be single results beside their counts, which only all the rows show.
        if exceeds_one(place) or (value is None and is_usual("trials", name[sizes[0]])):
            raise totals_error(f"{name[place]!r} counts successes among {name[sizes[0]]!r}")


def _series(roles: Roles, marks: Sequence[str]) -> Iterator[list[int]]:
    """Free columns whose headings differ only in these marks, as item1 and item2 do."""
    places = {f" {' '.join(words(name))} ": place for place, name in roles.free.items()}
    spaced = [f" {' '.join(words(mark))} " for mark in marks]
    for heading in places:
        before, mark, after = heading.rpartition(spaced[0])
        if mark and all(before + each + after in places for each in spaced):
            yield [places[before + each + after] for each in spaced]


def _name_different_items(roles: Roles, places: Sequence[int]) -> bool:
    """Whether no row has a name twice, and later columns draw on the names of the first two."""
    columns = [roles.cells(place) for place in places]
    rows = [list(filter(None, row)) for row in zip(*columns, strict=True)]
    is_named = is_usual("side's name", roles.headings[places[-1]].rstrip("3_ ")) and any(
        columns[-1]
    )
    is_pooled = bool({*chain(*columns[:2])} & {*chain(*columns[2:])} - {""})
    return all(len(set(row)) == len(row) for row in rows) and (is_named or is_pooled)


def refuse_more_than_pairs(roles: Roles) -> None:
    """Two of the three or four names in a row could pass for a vote."""
    for marks in _PLACES:
        for places in _series(roles, marks):
            is_podium = len(marks[0]) > 1 and len(words(roles.headings[places[0]])) < 4
            is_worded = not roles.holds(places[0], is_number)
            if (is_podium or is_worded) and _name_different_items(roles, places):
                shown = listed_headings([roles.headings[place] for place in places])
                raise InputError(
                    f"this is a table of rankings, with items in {shown}. {NO_RANKINGS}"
                )
    pairs = [p for p in _series(roles, "12") if not roles.holds(p[0], is_number)]
    teams = [one + other for one, other in combinations(pairs, 2)]
    if len(partners := roles.usual("partner")) == 2:
        teams += [[place, *partners] for place in roles.free if place not in partners]
    for places in teams:
        if _name_different_items(roles, places):
            shown = listed_headings([roles.headings[place] for place in places])
            raise InputError(
                f"this is a table of games between teams, with players in {shown}. manyarms does "
                "not rate a team's members; it takes votes on two items at a time"
            )


def _has_ranks_across(roles: Roles) -> bool:
    """Whether each row puts three or more columns in order."""
    ranks = {"", *map(str, range(1, len(roles.headings) + 1))}
    columns = [cells for cells in map(roles.cells, roles.free) if ranks.issuperset(cells)]
    # The first of them may number the rows.
    for items in (columns, columns[1:]):
        rows = [set(row) - {""} for row in zip(*items, strict=True)]
        if sum(row >= {"1", "2", "3"} for row in rows) > len(rows) / 2:
            return True
    return False


def refuse_other_kinds(roles: Roles) -> None:
    """For a table whose roles were not found, say what it is, if that is evident."""
    table = Roles(roles.headings, roles.sample)
    refuse_totals(table, None)
    if roles.named:
        return
    refuse_more_than_pairs(table)
    if all(map(table.usual, ("contest", "entrant", "place"))) or _has_ranks_across(table):
        raise InputError(f"this is a table of rankings. {NO_RANKINGS}")
