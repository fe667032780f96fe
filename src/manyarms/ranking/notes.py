"""What a leaderboard says in words."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from manyarms.core.text import cell_text
from manyarms.ranking.diagnostics import Misfit
from manyarms.ranking.votes.reading import Votes

if TYPE_CHECKING:
    import pandas as pd

_NAMES_LISTED = 5
_FEW_CLUSTERS = 10


class SeatBias(NamedTuple):
    """The mean score of the first of two equal items."""

    first_seat: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return not self.low <= 0.5 <= self.high


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def seat_notes(votes: Votes, bias: SeatBias | None, allowed: bool) -> Iterator[str]:
    if bias and bias.is_clear:
        yield (
            f"The judge favours the {'first' if bias.first_seat > 0.5 else 'second'} seat: of two "
            f"equal items the first scores {bias.first_seat:.1%} ({bias.low:.1%} to "
            f"{bias.high:.1%}). The scores {'allow' if allowed else 'do not allow'} for that."
        )
    elif votes.winners_first:
        yield (
            "The first item never lost, so the order is taken to show the winner. "
            "If it is the order of the seats, this judge goes by the seat alone."
        )
    elif votes.seated and not bias:
        yield "These votes cannot tell a bias towards one seat from strength."


def item_notes(table: "pd.DataFrame") -> Iterator[str]:
    names = table["name"]
    if (groups := int(table["group"].max())) > 1:
        members = [
            f"({_listed(names[table['group'] == group].tolist())})"
            for group in range(1, min(groups, _NAMES_LISTED) + 1)
        ]
        yield (
            f"The items fall into {groups:,} groups that never met, so scores, chances and ranks "
            f"compare only within a group: "
            f"{', '.join(members)}{', ...' if groups > _NAMES_LISTED else '.'}"
        )
    for flag, end in (("unbeaten", "high"), ("winless", "low")):
        if table[flag].any():
            listed = _listed(names[table[flag]].tolist())
            yield f"{flag.capitalize()}, so the votes do not say how {end} the score is: {listed}."
    spellings = Counter(map(_spelling, names))
    if alike := sorted((name for name in names if spellings[_spelling(name)] > 1), key=_spelling):
        yield f"Taken as different items, though spelled nearly alike: {_listed(alike)}."


def _spelling(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def misfit_note(fault: Misfit, names: Sequence[str]) -> str:
    return (
        "The votes contradict a single scale, so a score does not tell how each pair will go. "
        f"Most of all, {names[fault.item]} scored {fault.observed:.0%} in {fault.games:,.0f} games "
        f"with {names[fault.rival]}, where the scale expects {fault.expected:.0%}."
    )


def cluster_notes(counts: Mapping[str, int], used: Mapping[str, int]) -> Iterator[str]:
    """`counts` are of the values in each column, and `used` of those that were clustered on."""
    if used:
        kinds = " and ".join(f"{heading} ({count:,} values)" for heading, count in used.items())
        few = min(used, key=used.__getitem__)
        yield f"Clustered on {kinds}: votes that share one are not taken to be independent." + (
            f" So few values of {few} widen the intervals, and more would help more than votes. "
            "To speak of these alone, give rank --no-cluster (cluster=None)."
        ) * (used[few] < _FEW_CLUSTERS)
    for heading, count in counts.items():
        if count == 1:
            yield f"The column {heading} has one value, so the scores speak for that one alone."


def _effect(name: str, effect: float, low: float, high: float) -> str:
    return f"{name} {cell_text(effect)} ({cell_text(low)} to {cell_text(high)})"


def control_notes(controls: "pd.DataFrame", blanks: Mapping[str, int]) -> Iterator[str]:
    if len(controls):
        effects = "; ".join(_effect(*row) for row in controls.itertuples(index=False))
        yield f"Held equal, with the effect of each on the score: {effects}."
    for name, count in blanks.items():
        if count:
            yield f"Votes with a blank {name}, where the two are taken to be equal: {count:,}."


def uncontrolled_note(
    traits: Mapping[str, tuple[str, str]], signs: Sequence[float], leader: str | None
) -> str:
    """For traits that sway the votes. `leader` is the item that would lead, if that is another."""
    sways = " and ".join(
        f"{'more' if sign > 0 else 'less'} {name}" for name, sign in zip(traits, signs, strict=True)
    )
    options = " ".join(f"--control {name}={one},{other}" for name, (one, other) in traits.items())
    change = f" With that held equal, {leader} would lead." if leader else ""
    return (
        f"The votes favour the side with {sways}, and the scores include that.{change} "
        f"To hold it equal, give {options} (controls={dict(traits)})."
    )
