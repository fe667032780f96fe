"""Which columns of a table of results hold totals."""

import re
from collections.abc import Callable, Iterator
from itertools import product

from manyarms.core.errors import InputError
from manyarms.io.cells import is_number
from manyarms.io.headings import is_usual, mentions, squeezed
from manyarms.io.kinds import is_spread
from manyarms.io.roles import Roles, column_option

_SIZES, _SPREADS = ("count", "trials"), ("sd", "variance", "squares", "sem")
TOTAL_ROLES = "successes", "sum", *_SIZES, "failures", *_SPREADS
FORMS = "successes and trials; value, sd and count; value and sem; or sum, squares and count"
_SUMMING = re.compile("sum(of)?squares?|sumsq|sqsum|squaredsum|sum(of)?|total")

Reading = dict[str, int]
"""A place for each role."""


def _stem(heading: str) -> str:
    """The same for `revenue`, `total_revenue` and `revenue_sumsq`."""
    return _SUMMING.sub("", squeezed(heading))


class TotalRoles:
    """`own` gives a role's name in this study, where a parameter may have taken the usual one."""

    def __init__(self, roles: Roles, own: Callable[[str], str]) -> None:
        self._roles, self._own, self._headings = roles, own, roles.headings

    @property
    def _given(self) -> Reading:
        places, own = self._roles.places, self._own
        return {r: places[own(r)][0] for r in ("value", *TOTAL_ROLES) if own(r) in places}

    def _numbers(self) -> list[int]:
        """One number is enough, so that a faulty cell is refused and hides no column."""
        cells = {place: self._roles.cells(place) for place in self._roles.free}
        return [place for place, own in cells.items() if not own or any(map(is_number, own))]

    def _usual(self, *kinds: str) -> list[int]:
        return [k for k in self._numbers() if any(is_usual(e, self._headings[k]) for e in kinds)]

    def _sizes(self, role: str) -> list[Reading]:
        if self._given.keys() & {*_SIZES, "failures"}:
            return [{}]
        return [{role: place} for place in self._usual(*_SIZES)]

    def _of_successes(self) -> Iterator[Reading]:
        given = self._given
        if given.keys() & {"value", "sum", *_SPREADS}:
            return
        found = (
            [{}] if "successes" in given else [{"successes": k} for k in self._usual("successes")]
        )
        sizes = self._sizes("trials") or [{"failures": place} for place in self._usual("failures")]
        yield from (one | size for one, size in product(found, sizes))

    def _is_spread_of(self, role: str, place: int, centre: int) -> bool:
        heading, of = self._headings[place], self._headings[centre]
        is_likely = centre in self._given.values() or any(
            mentions(kind, of) or is_usual(kind, of) for kind in ("value", "mean", "sum")
        )
        if role == "squares":
            is_named_for = _stem(heading) == _stem(of) or (is_likely and not _stem(heading))
            return is_usual(role, heading) and is_named_for
        return is_spread(role, heading, of) and (is_likely or not is_usual(role, heading))

    def _centres(self, place: int, spread: str, size: Reading) -> list[Reading]:
        """Whether the column has means or sums. A revenue beside so many users could be either."""
        heading, given = self._headings[place], self._given
        is_mean = is_usual("mean", heading) and not mentions("sum", heading)
        if place in given.values():
            is_sum = spread == "squares" and "value" in given and not is_mean
            return [{"sum": place} if is_sum else {}]
        if mentions("sum", heading) or (spread == "squares" and _stem(heading) != "mean"):
            return [{"sum": place}]
        of_users = any(is_usual("trials", self._headings[each]) for each in size.values())
        is_unclear = of_users and not is_mean and mentions("amount", heading)
        return [{"value": place}, {"sum": place}] if is_unclear else [{"value": place}]

    def _of_means(self) -> Iterator[Reading]:
        given = self._given
        if given.keys() & {"successes", "failures"}:
            return
        others = self._usual(*_SIZES, *_SPREADS)
        centres = [given[role] for role in ("value", "sum") if role in given]
        for centre in centres or [place for place in self._numbers() if place not in others]:
            spreads = [(role, given[role]) for role in _SPREADS if role in given]
            if spreads and not centres and not self._may_be_value(centre, spreads[0][1]):
                continue
            spreads = spreads or [
                (role, place)
                for role, place in product(_SPREADS, self._numbers())
                if place != centre and self._is_spread_of(role, place, centre)
            ]
            # Several kinds of spread say the same thing, and the first that can be used serves.
            sizes = self._sizes("count")
            spreads = [each for each in spreads if sizes or each[0] in ("sem", "squares")]
            for (role, place), size in product(spreads, sizes or [{}]):
                if role == spreads[0][0]:
                    for reading in self._centres(centre, role, size):
                        yield reading | {role: place} | size

    def _may_be_value(self, place: int, spread: int) -> bool:
        heading = self._headings[place]
        is_named_for = _stem(heading) != "" and _stem(heading) in _stem(self._headings[spread])
        return is_named_for or any(mentions(kind, heading) for kind in ("value", "mean", "sum"))

    def _options(self, reading: Reading, among: list[Reading]) -> str:
        """Those that tell it from the other readings."""
        own = [each for each in reading.items() if not all(each in r.items() for r in among)]
        return " ".join(column_option(self._own(r), self._headings[k]) for r, k in own)

    def take(self) -> None:
        """Give the roles of the one way to read the table as totals, if there is one."""
        rates, means = list(self._of_successes()), list(self._of_means())
        if rates and not means and "successes" not in self._given:
            rates = self._beside_values(rates)
        if len(readings := rates + means) > 1:
            ways = ", or ".join(self._options(each, readings) for each in readings)
            raise InputError(
                f"these totals could be read in {len(readings)} ways. Choose with {ways} (in "
                "Python, columns=)"
            )
        for role, place in readings[0].items() if readings else ():
            if self._given.get("value") == place:
                del self._roles.places[self._own("value")]
            self._roles.places[self._own(role)] = [place]

    def _beside_values(self, rates: list[Reading]) -> list[Reading]:
        """Another column may be the result that is meant, unless it is the same rate."""
        values = [k for k in self._usual("value") if not mentions("rate", self._headings[k])]
        if not values:
            return rates
        if self._roles.usual("voter") or "count" in self._given or "trials" in self._given:
            return []  # a user's own clicks and sessions, or the count of that value
        successes, value = self._headings[rates[0]["successes"]], self._headings[values[0]]
        raise InputError(
            f"the result could be {successes!r} or {value!r}. Choose with "
            f"{column_option(self._own('successes'), successes)}, or "
            f"{column_option(self._own('value'), value)} (in Python, columns=)"
        )

    def take_exported(self, value: int, time: int) -> None:
        """An export has them between these two columns, and its tags further on."""
        for place, heading in self._roles.free.items():
            if value < place < time and (role := heading.rstrip("_")) in ("count", "sd", "sem"):
                self._roles.places.setdefault(self._own(role), [place])

    def require_whole(self) -> None:
        """Refuse roles that do not go together."""
        given = self._given.keys()
        centres, spreads = given & {"value", "successes", "sum"}, given & {*_SPREADS}
        sizes = given & {*_SIZES, "failures"}
        if "successes" in given:
            is_whole = len(sizes) == 1 and not spreads
        else:
            needs_size = bool(spreads - {"sem"}) or "sum" in given
            is_whole = "failures" not in given and needs_size <= len(sizes) <= 1
            is_whole &= bool(spreads) or "sum" not in given
        if len(centres) > 1 or not is_whole:
            raise InputError(
                f"the roles {', '.join(given)} do not make a total. It has {FORMS}. "
                f"Name them with {self._roles.option('ROLE')}"
            )
