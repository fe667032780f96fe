"""Scores with intervals for every item, and what the votes cannot support."""

import dataclasses
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.core.text import printable
from manyarms.models.bradley_terry import Pairings, Strengths, fit_strengths
from manyarms.models.logistic import logistics
from manyarms.ranking.diagnostics import Misfit, components, misfit, seat_can_be_told
from manyarms.ranking.votes.reading import Votes

if TYPE_CHECKING:
    import pandas as pd

# Wide enough to leave well-tried items where they are, since it only has to keep scores finite.
PRIOR_SD, _SEAT_SD, _FLAT = 3.0, 1.0, 1e6
_BATCHES, _DRAWS = 10, 1_000
_HOPELESS = 4.5
_NAMES_LISTED = 5


class SeatBias(NamedTuple):
    """The mean score of the first of two equal items."""

    first_seat: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return not self.low <= 0.5 <= self.high


@dataclasses.dataclass(frozen=True, eq=False)
class Leaderboard:
    table: "pd.DataFrame"
    """Best first: name, score, low, high, p_best, games, win_rate, group, unbeaten, winless."""
    comparisons: int
    ties: int
    confidence: float
    seat_bias: SeatBias | None
    """None where the votes cannot tell it from strength."""
    one_scale: bool
    """False if some pairs' results are too far from what the scores predict."""
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        table = self.table.assign(name=self.table["name"].map(printable))
        shown = table.iloc[:, :6].to_string(index=False, float_format="{:.3f}".format)
        return "\n".join([shown, *map(printable, self.notes)])

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `manyarms rank --json` prints it."""
        facts = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        seat_bias = self.seat_bias and self.seat_bias._asdict()
        items = facts.pop("table").to_dict("records")
        return facts | {"seat_bias": seat_bias, "items": items}


def board_scale(votes: Votes, pairs: Pairings, width: float) -> tuple[Strengths, SeatBias | None]:
    """The scale, which allows for the seat only if its bias is `width` deviations from none."""
    each_seat_won = votes.scores.min() < 0.5 < votes.scores.max()
    if not (votes.seated and each_seat_won and seat_can_be_told(pairs)):
        return fit_strengths(pairs, PRIOR_SD, 0.0), None
    fit = fit_strengths(pairs, PRIOR_SD, _SEAT_SD)
    bias = SeatBias(*logistics(fit.seat + width * fit.seat_sd * np.array([0, -1, 1])).tolist())
    return fit if bias.is_clear else fit_strengths(pairs, PRIOR_SD, 0.0, fit.mean), bias


def leaderboard(votes: Votes, confidence: float = 0.95, prior: bool = True) -> Leaderboard:
    import pandas as pd

    pairs, width = votes.pairings(), NormalDist().inv_cdf((1 + confidence) / 2)
    fit, bias = board_scale(votes, pairs, width)
    scores, covariance = (fit.mean, fit.covariance) if prior else _without_prior(pairs, fit)

    errors = width * np.sqrt(covariance.diagonal())
    games = pairs.totals(pairs.games, pairs.games)
    points = pairs.totals(pairs.points, pairs.games - pairs.points)
    # Rounding lets equal items share a score, and so stand in the order of their names.
    scores = scores.round(10) + 0.0
    order = np.argsort(-scores, kind="stable")
    columns = {
        "name": votes.names,
        "score": scores,
        "low": scores - errors,
        "high": scores + errors,
        "p_best": _chances_of_being_best(scores, covariance, order),
        "games": games.round().astype(np.int64),
        "win_rate": np.divide(points, games, out=np.full(pairs.items, 0.5), where=games > 0),
        "group": components(pairs, strong=False) + 1,
        "unbeaten": (points == games) & (games > 0),
        "winless": (points == 0) & (games > 0),
    }
    table = pd.DataFrame(columns).iloc[order].reset_index(drop=True)
    fault = misfit(pairs, fit)
    notes = [*_seat_notes(votes, bias, prior), *_item_notes(table)]
    if fault:
        notes.append(_misfit_note(fault, votes.names))
    if votes.left_out:
        notes.append(f"Left out, as skipped or as an item against itself: {votes.left_out:,}.")
    ties = int(votes.counts[votes.scores == 0.5].sum())
    return Leaderboard(
        table, int(pairs.games.sum()), ties, confidence, bias, fault is None, tuple(notes)
    )


def _without_prior(pairs: Pairings, fit: Strengths) -> tuple[Floats, Floats]:
    """Maximum likelihood for the largest set of items that has one; the rest keep the prior."""
    inside = components(pairs, strong=True) == 0
    kept, index = inside[pairs.first] & inside[pairs.second], np.cumsum(inside) - 1
    if not kept.any():
        return fit.mean, fit.covariance
    seats = index[pairs.first[kept]], index[pairs.second[kept]]
    sums = pairs.games[kept], pairs.points[kept], pairs.softness[kept]
    exact = fit_strengths(Pairings(int(inside.sum()), *seats, *sums), _FLAT, 0.0)
    scores, covariance = fit.mean - fit.mean[inside].mean(), fit.covariance.copy()
    covariance[inside], covariance[:, inside] = 0.0, 0.0
    scores[inside], covariance[np.ix_(inside, inside)] = exact.mean, exact.covariance
    return scores, covariance


def _chances_of_being_best(scores: Floats, covariance: Floats, order: Integers) -> Floats:
    """From draws of the posterior, with a fixed seed, among the items that have any hope."""
    top, variances = order[0], covariance.diagonal()
    gap_variances = np.maximum(variances[top] + variances - 2 * covariance[top], 0.0)
    hopeful = order[(scores[top] - scores <= _HOPELESS * np.sqrt(gap_variances))[order]]
    block = covariance[np.ix_(hopeful, hopeful)]
    # The scores sum to 0, so their covariance is singular until they get a common shift.
    factor = np.linalg.cholesky(block + block.max() * (1 + 1e-9 * np.eye(len(block))))
    rng, wins = np.random.default_rng(0), np.zeros(len(scores))
    for _ in range(_BATCHES):
        noise = rng.standard_normal((_DRAWS, len(hopeful))) @ factor.T
        for draws in (scores[hopeful] + noise, scores[hopeful] - noise):
            wins += np.bincount(hopeful[draws.argmax(axis=1)], minlength=len(scores))
    return wins / (2 * _BATCHES * _DRAWS)


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _seat_notes(votes: Votes, bias: SeatBias | None, prior: bool) -> Iterator[str]:
    if bias and bias.is_clear:
        yield (
            f"The judge favours the {'first' if bias.first_seat > 0.5 else 'second'} seat: of two "
            f"equal items the first scores {bias.first_seat:.1%} ({bias.low:.1%} to "
            f"{bias.high:.1%}). The scores {'allow' if prior else 'do not allow'} for that."
        )
    elif votes.winners_first:
        yield (
            "The first item never lost, so the order is taken to show the winner. "
            "If it is the order of the seats, this judge goes by the seat alone."
        )
    elif votes.seated and not bias:
        yield "These votes cannot tell a bias towards one seat from strength."


def _item_notes(table: "pd.DataFrame") -> Iterator[str]:
    names = table["name"]
    if (groups := int(table["group"].max())) > 1:
        members = [
            f"({_listed(names[table['group'] == group].tolist())})"
            for group in range(1, min(groups, _NAMES_LISTED) + 1)
        ]
        yield (
            f"The items fall into {groups:,} groups that never met, so scores compare only within "
            f"a group: {', '.join(members)}{', ...' if groups > _NAMES_LISTED else '.'}"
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


def _misfit_note(fault: Misfit, names: Sequence[str]) -> str:
    return (
        "The votes contradict a single scale, so a score does not tell how each pair will go. "
        f"Most of all, {names[fault.item]} scored {fault.observed:.0%} in {fault.games:,.0f} games "
        f"with {names[fault.rival]}, where the scale expects {fault.expected:.0%}."
    )
