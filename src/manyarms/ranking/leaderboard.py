"""Scores with intervals for every item, and what the votes cannot support."""

import contextlib
import dataclasses
import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError, unknown
from manyarms.core.text import printable
from manyarms.models.bradley_terry import Strengths, fit_strengths
from manyarms.models.logistic import logistics
from manyarms.ranking import notes
from manyarms.ranking.covariates import cluster_codes, shared_clusters, trait_differences
from manyarms.ranking.diagnostics import components, misfit
from manyarms.ranking.estimates import (
    Estimates,
    FittedSample,
    VoteSample,
    estimates_of,
    sample_of,
    without_prior,
)
from manyarms.ranking.notes import SeatBias
from manyarms.ranking.places import chances_of_being_best, rank_ranges
from manyarms.ranking.votes.reading import Votes

if TYPE_CHECKING:
    import pandas as pd

# The points for one unit of log odds, and the score of the mean or of the anchor.
SCALES = {"log-odds": (1.0, 0.0), "elo": (400 / math.log(10), 1000.0)}
_SURELY_SWAYS = 0.99


@dataclasses.dataclass(frozen=True, eq=False)
class Leaderboard:
    table: "pd.DataFrame"
    """Best first: name, score, low, high, p_best, games, win_rate, group, unbeaten, winless,
    best_rank, worst_rank."""
    comparisons: int
    ties: int
    confidence: float
    seat_bias: SeatBias | None
    """None where the votes cannot tell it from strength."""
    one_scale: bool
    """False if some pairs' results are too far from what the scores predict."""
    notes: tuple[str, ...]
    clusters: Mapping[str, int]
    """The columns that the votes were clustered on, each with its number of values."""
    controls: "pd.DataFrame"
    """A row for each trait that was held equal: name, effect, low, high."""
    scale: str
    anchor: str | None

    def __repr__(self) -> str:
        table = self.table.assign(name=self.table["name"].map(printable))
        shown = table.iloc[:, :6].to_string(index=False, float_format="{:.3f}".format)
        return "\n".join([shown, *map(printable, self.notes)])

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `manyarms rank --json` prints it."""
        facts = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        seat_bias = self.seat_bias and self.seat_bias._asdict()
        items, controls = (facts.pop(key).to_dict("records") for key in ("table", "controls"))
        return facts | {"seat_bias": seat_bias, "controls": controls, "items": items}


class BoardTerms(NamedTuple):
    """How a leaderboard is made. Columns are among the votes' `extra`."""

    confidence: float = 0.95
    prior: bool = True
    clusters: Sequence[str] = ()
    controls: Mapping[str, tuple[str, str]] = {}
    suspects: Mapping[str, tuple[str, str]] = {}
    """Traits that are not held equal, but are pointed out if they sway the votes."""
    anchor: str | None = None
    scale: str = "log-odds"

    @property
    def columns(self) -> list[str]:
        traits = (*self.controls.values(), *self.suspects.values())
        return [*self.clusters, *(heading for pair in traits for heading in pair)]


def _standardised(differences: Sequence[Floats]) -> tuple[Floats, Floats]:
    rows = np.array(differences)
    sizes = np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1])
    rows /= sizes[:, None]
    if np.linalg.eigvalsh(rows @ rows.T)[0] < 1e-10 * rows.shape[1]:
        raise InputError("one control repeats the others, so their effects cannot be told apart")
    return rows, sizes


class Trait(NamedTuple):
    """One that is held equal."""

    size: float  # the root mean square of its differences
    blanks: int


def leaderboard(votes: Votes, terms: BoardTerms) -> Leaderboard:
    if terms.anchor is not None and terms.anchor not in votes.names:
        raise unknown("anchor", terms.anchor, votes.names)
    found = {heading: cluster_codes(votes, heading) for heading in terms.clusters}
    clusters = shared_clusters(votes, found)
    sample, traits = sample_of(votes, list(clusters.values())), {}
    if terms.controls:
        measured = (trait_differences(votes, *control) for control in terms.controls.items())
        differences, blanks = zip(*measured, strict=True)
        rows, sizes = _standardised(differences)
        sample = sample.controlled(rows)
        traits = dict(zip(terms.controls, map(Trait, sizes, blanks), strict=True))
    counts = {heading: count for heading, (_, count) in found.items()}
    return board_of(sample.fit(), terms._replace(clusters=list(clusters)), counts, traits)


def _seat_bias(fitted: FittedSample, confidence: float) -> SeatBias | None:
    if (seated := fitted.seated) is None:
        return None
    if not fitted.sums:
        error = NormalDist().inv_cdf((1 + confidence) / 2) * seated.seat_error
    elif seated is fitted.scale:
        error = fitted.estimates.half_widths(confidence)[-1]
    else:
        error = estimates_of(fitted.sample.pairs, seated, fitted.sums).half_widths(confidence)[-1]
    return SeatBias(*logistics(seated.seat + error * np.array([0, -1, 1])).tolist())


def board_of(
    fitted: FittedSample, terms: BoardTerms, counts: Mapping[str, int], traits: Mapping[str, Trait]
) -> Leaderboard:
    """`counts` are of the values in each column that might have been clustered on."""
    import pandas as pd

    sample, fit, found = fitted.sample, fitted.scale, fitted.estimates
    votes, pairs, items = sample.votes, sample.pairs, sample.pairs.items
    bias, sizes = _seat_bias(fitted, terms.confidence), np.array([t.size for t in traits.values()])
    found = found if terms.prior else without_prior(sample, found)

    table = _table(sample, found.part(slice(items)), terms)
    effects, unit = found.part(slice(items, items + len(traits))), SCALES[terms.scale][0] / sizes
    controls = pd.DataFrame({"name": list(traits)} | _bounded("effect", effects, terms, unit))
    clusters = {heading: counts[heading] for heading in terms.clusters}
    fault = misfit(pairs, fit, fitted.sums)
    said = [
        *notes.seat_notes(votes, bias, terms.prior and fit.has_seat),
        *notes.cluster_notes(counts, clusters),
        *notes.control_notes(controls, {name: each.blanks for name, each in traits.items()}),
        *_sway_notes(sample, fit, terms.suspects),
        *notes.item_notes(table),
    ]
    if fault:
        said.append(notes.misfit_note(fault, votes.names))
    if votes.left_out:
        said.append(f"Left out, as skipped, invalid or against itself: {votes.left_out:,}.")
    ties = round(float(votes.counts @ (votes.scores == 0.5)))
    facts = round(pairs.games.sum()), ties, terms.confidence, bias, fault is None, tuple(said)
    return Leaderboard(table, *facts, clusters, controls, terms.scale, terms.anchor)


def _bounded(
    name: str, found: Estimates, terms: BoardTerms, unit: Floats | float, origin: float = 0.0
) -> dict[str, Floats]:
    values, errors = found.values.round(10) * unit + origin, found.half_widths(terms.confidence)
    return {name: values, "low": values - errors * unit, "high": values + errors * unit}


def best_first(scores: Floats) -> Integers:
    """Rounding lets equal items share a score, and so keep their order."""
    return np.argsort(-scores.round(10), kind="stable")


def _table(sample: VoteSample, found: Estimates, terms: BoardTerms) -> "pd.DataFrame":
    import pandas as pd

    pairs, names, order = sample.pairs, sample.votes.names, best_first(found.values)
    games = pairs.totals(pairs.games, pairs.games)
    points = pairs.totals(pairs.points, pairs.games - pairs.points)
    groups, chances = components(pairs, strong=False), np.zeros(pairs.items)
    best, worst = np.ones(pairs.items, np.int64), np.full(pairs.items, pairs.items)
    for group in np.unique(groups[games > 0]):
        members = order[groups[order] == group]
        among = found.part(members)
        chances[members] = chances_of_being_best(among)
        best[members], worst[members] = rank_ranges(among, terms.confidence)
    shown = found if terms.anchor is None else found.against(names.index(terms.anchor))
    columns = {
        "name": names,
        **_bounded("score", shown, terms, *SCALES[terms.scale]),
        "p_best": chances,
        "games": games.round().astype(np.int64),
        "win_rate": np.divide(points, games, out=np.full(pairs.items, 0.5), where=games > 0),
        "group": groups + 1,
        "unbeaten": (points == games) & (games > 0),
        "winless": (points == 0) & (games > 0),
        "best_rank": best,
        "worst_rank": worst,
    }
    return pd.DataFrame(columns).iloc[order].reset_index(drop=True)


def _sway_notes(
    sample: VoteSample, fit: Strengths, suspects: Mapping[str, tuple[str, str]]
) -> list[str]:
    usable: dict[str, Floats] = {}
    for name, headings in suspects.items():
        # Nobody asked for these columns, so one that cannot serve is no fault.
        with contextlib.suppress(InputError):
            differences = trait_differences(sample.votes, name, headings)[0]
            rows = _standardised([*usable.values(), differences])[0]
            usable[name] = differences
    if not usable:
        return []
    sample = sample.controlled(rows)
    held = fit_strengths(sample.pairs, fit.has_seat, start=fit)
    errors = estimates_of(sample.pairs, held, sample.sums(held)).half_widths(_SURELY_SWAYS)
    clear = np.abs(held.effects) > errors[len(held.mean) :][: len(usable)]
    if not clear.any():
        return []
    traits = {name: suspects[name] for name, sways in zip(usable, clear, strict=True) if sways}
    leader = int(held.mean.argmax())
    other = None if leader == fit.mean.argmax() else sample.votes.names[leader]
    return [notes.uncontrolled_note(traits, held.effects[clear].tolist(), other)]
