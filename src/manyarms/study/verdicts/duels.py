"""The best items, by duels."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.core.text import counted
from manyarms.dueling.spaces import Items
from manyarms.inference.duels.best_item import BestItemTest, Standard, duel_verdict
from manyarms.inference.duels.betting import tallied, tallied_by_input
from manyarms.inference.tally import renumbered
from manyarms.models.bradley_terry import WIDEST_SD
from manyarms.models.logistic import logistics
from manyarms.ranking.covariates import shared_clusters
from manyarms.ranking.estimates import FittedSample, sample_of
from manyarms.ranking.leaderboard import BoardTerms, best_first, board_of
from manyarms.ranking.rank import Ranking
from manyarms.ranking.votes.headings import input_heading, voter_heading
from manyarms.ranking.votes.reading import Votes
from manyarms.study.inputs import has_inputs
from manyarms.study.log.events import Tags
from manyarms.study.replica import Replica
from manyarms.study.verdicts.base import Evidence, Modeller, Question, Verdict, standings_frame

if TYPE_CHECKING:
    import pandas as pd

MORE_INPUTS = "More inputs are needed, rather than more votes"
# A pair's seats are lopsided once the fuller has this many times the games of the other, plus one.
_LOPSIDED = 10
# A pair is short of inputs once it has this many times as many votes, plus one.
_REUSED = 1.25
# Standard errors, for a false alarm in one look of a hundred.
_SURELY_BIASED = 2.576


class _Coded(NamedTuple):
    tag: str
    codes: Integers
    names: list[str]


def _coded(tags: Sequence[Tags | None], find: Callable[[Sequence[str]], str | None]) -> _Coded:
    """Each result's value of the tag that `find` picks. Each blank is apart."""
    heading_of, heading = functools.cache(find), ""
    codes, known = np.full(len(tags), -1), dict[str, int]()
    for row, own in enumerate(tags):
        if not own or not (key := heading_of(tuple(own))) or own[key] is None:
            continue
        # A value is the same after a round trip through a spreadsheet.
        if text := str(own[key]).strip().removesuffix(".0"):
            codes[row], heading = known.setdefault(text, len(known)), heading or key
    codes[codes < 0] = len(known) + np.arange(np.count_nonzero(codes < 0))
    return _Coded(heading, codes, list(known))


class _Hearing:
    """The results as the verdict, the status and the leaderboard all see them."""

    def __init__(self, space: Items, evidence: Evidence) -> None:
        duels = evidence.actions.reshape(-1, 2).astype(np.int64)
        kept, items = duels[:, 0] != duels[:, 1], len(space)
        first, second, scores = duels[kept, 0], duels[kept, 1], evidence.values[kept]
        tags = evidence.tags[kept].tolist()
        inputs, voters = _coded(tags, input_heading), _coded(tags, voter_heading)
        self.space, self.names, self.asked = space, space.names, evidence.asked[kept]
        self.inputs, self.voters = len(inputs.names), len(voters.names)
        self._duels, self._voters = (first, second, scores), voters
        self.tagged = {tag: (codes, len(each)) for tag, codes, each in (inputs, voters) if each}
        votes = Votes(space.names, first, second, scores, np.ones(len(scores)), seated=True)
        self.votes = votes.with_seats_checked() if len(scores) else votes
        self.clusters = shared_clusters(self.votes, self.tagged)
        self.fit = sample_of(self.votes, list(self.clusters.values())).fit()
        self.scale = self.fit.scale
        self.available = ~np.isin(range(items), evidence.retired)
        self.games = np.bincount(np.append(first, second), minlength=items)
        games = first, second, scores, items
        self.results = tallied_by_input(*games, inputs.codes) if self.inputs else tallied(*games)

    @functools.cached_property
    def played(self) -> FittedSample:
        """As `rank` would see the history: items that have not played are no part of the mean."""
        return self.fit.among(self.games > 0)

    def test(self, question: Question) -> BestItemTest:
        standard = Standard(
            question.confidence, question.tolerance, question.top, pairs_apart=not self.inputs
        )
        return duel_verdict(self.results, self.scale, self.available, standard)

    def dissent(self, found: BestItemTest, tolerance: float) -> str | None:
        """Why a proof is set aside: it fails without one voter, whom most of the voters oppose."""
        if not (found.decided and self.voters):
            return None
        for item in found.items:
            rivals, voters, votes, points = self._by_voter(item)
            is_rival = self.available[rivals] & ~np.isin(rivals, found.items)
            excess, sides = points - (0.5 - tolerance) * votes, np.sign(2 * points - votes)
            is_pivot = is_rival & (excess > np.bincount(rivals, excess)[rivals])
            is_pivot &= (np.bincount(rivals, sides)[rivals] < 0) & (voters < self.voters)
            if is_pivot.any():
                row = int(np.where(is_pivot, excess, -np.inf).argmax())
                heard = sides[rivals == rivals[row]]
                return (
                    f"{self.names[item]!r} holds off {self.names[rivals[row]]!r} only by the "
                    f"{counted(int(votes[row]), 'vote')} of {self._voters.names[voters[row]]!r}, "
                    f"while {(heard < 0).sum():,} of the {len(heard):,} voters on that pair prefer "
                    f"{self.names[rivals[row]]!r}. More votes are needed from the others."
                )
        return None

    def _by_voter(self, item: int) -> tuple[Integers, Integers, Integers, Floats]:
        """A row for each rival and voter: those two, their votes, and the item's points in them."""
        first, second, scores = self._duels
        rows, size = np.flatnonzero((first == item) | (second == item)), len(self.names)
        rivals = first[rows] + second[rows] - item
        keys, places = renumbered(self._voters.codes[rows] * size + rivals)
        points = np.where(first[rows] == item, scores[rows], 1 - scores[rows])
        return (
            keys % size,
            keys // size,
            np.bincount(places),
            np.bincount(places, points).astype(float),
        )

    def lacking(self, found: BestItemTest) -> Iterator[tuple[int, int, float]]:
        """The pairs that need more games, with about how many, the most first."""
        if (to_go := found.to_go) is not None:
            for cell in np.argsort(-to_go, axis=None)[: np.count_nonzero(to_go)].tolist():
                place, rival = divmod(cell, to_go.shape[1])
                yield found.items[place], rival, to_go[place, rival]

    def input_note(self, found: BestItemTest) -> str | None:
        pairs, items, short = self.fit.sample.pairs, len(self.names), None
        votes = dict(zip((pairs.first * items + pairs.second).tolist(), pairs.games, strict=True))
        for item, rival, to_go in self.lacking(found):
            cast = votes.get(item * items + rival, 0) + votes.get(rival * items + item, 0)
            used = round(self.results.games(item, rival) + self.results.games(rival, item))
            pair, held = (self.names[item], self.names[rival]), np.inf
            if has_inputs(self.space):
                held = self.space.lookup.shared(*pair).sum()
            if used >= held or cast >= _REUSED * (used + 1):
                return (
                    f"{MORE_INPUTS}: about {np.ceil(to_go):,.0f} more. An input counts once for a "
                    f"pair, and {pair[0]!r} and {pair[1]!r} have {counted(int(cast), 'vote')} on "
                    f"{counted(used, 'input')}."
                )
            if used + to_go > held and not short:
                short = (
                    f"An input counts once for a pair, and {pair[0]!r} and {pair[1]!r} may need "
                    f"more than the {held:,} that they have."
                )
        return short

    def seat_note(self, found: BestItemTest) -> str | None:
        games, names = self.results.games, self.names
        for item, rival, _ in self.lacking(found):
            one, other = (item, rival) if games(item, rival) > games(rival, item) else (rival, item)
            if (ahead := games(one, other)) >= _LOPSIDED * (games(other, one) + 1):
                return (
                    f"{names[one]!r} sat first in {ahead:,.0f} of its "
                    f"{ahead + games(other, one):,.0f} games with {names[other]!r}. A judge may "
                    "favour a seat, so a pair counts only as far as it was seen in both, and votes "
                    f"with {names[other]!r} first would settle it. If that was not the order "
                    "shown, import the votes as winner and loser."
                )
        item, rival = found.items[0], found.rival
        if rival != item and not any(self.results.record(item, rival)):
            return (
                f"{names[item]!r} has not met {names[rival]!r} in both seats, and only their own "
                "games can narrow the interval."
            )
        return None

    def own_seat_notes(self) -> Iterator[str]:
        """On a bias in the votes that the study asked for, which imported ones would dilute."""
        first, second, scores = (each[self.asked] for each in self.votes[1:4])
        excess = scores - logistics(self.scale.mean[first] - self.scale.mean[second])
        if excess.sum() ** 2 > _SURELY_BIASED**2 * (excess @ excess):
            yield (
                f"In the {len(excess):,} votes that this study asked for, the judge favours the "
                f"{'first' if excess.sum() > 0 else 'second'} seat, which scores "
                f"{100 * abs(excess.mean()):.0f} points in 100 more than its due. The verdict "
                "counts both seats alike."
            )

    def notes(self, found: BestItemTest) -> Iterator[str | None]:
        strongest = int(best_first(np.where(self.available, self.scale.mean, -np.inf))[0])
        if strongest not in found.items:
            yield f"{self.names[strongest]!r} has the highest score, but in direct games " + (
                "it is no better than this answer." if found.decided else "another item beats it."
            )
        if self.available.sum() == len(found.items) < len(self.names):
            yield "Every other item is retired, so these are named without any test."
        if found.to_go is None:
            yield "Every item is beaten by some other, so more votes will not decide this."
        yield self.seat_note(found)
        if self.inputs:
            yield self.input_note(found)
        if 1 < self.voters < len(self.votes.first):
            yield (
                f"This speaks for these {self.voters:,} voters, each by their number of votes. "
                "The intervals of the status are for voters in general."
            )


class BestItem(Modeller[_Hearing]):
    can_decide = can_list = True
    usual_tolerance = 0.02
    measure = "Bradley-Terry score, in log-odds"

    def fit(self, evidence: Evidence) -> _Hearing:
        return _Hearing(self.space, evidence)

    def is_decided(self, evidence: Evidence, learner: Replica, question: Question) -> bool:
        hearing = self.fitted(evidence)
        found = hearing.test(question)
        return found.decided and not hearing.dissent(found, question.tolerance)

    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        hearing = self.fitted(evidence)
        found = hearing.test(question)
        names = [self.space.names[item] for item in found.items]
        dissent = hearing.dissent(found, question.tolerance)
        notes = list(filter(None, [dissent, *hearing.notes(found)]))
        is_stuck = dissent or any(MORE_INPUTS in note for note in notes)
        rival = "its closest rival" if question.top == 1 else "the closest item left out"
        return Verdict(
            action=names[0],
            estimate=found.estimate,
            interval=found.interval,
            confidence=question.confidence,
            results=len(evidence.values),
            measure=f"chance against {rival}",
            decided=found.decided and not dissent,
            remaining=None if is_stuck else found.remaining,
            actions=names,
            notes=notes,
        )

    def leaderboard(self, evidence: Evidence) -> Ranking | None:
        hearing = self.fitted(evidence)
        if not hearing.games.any():
            return None
        counts = {tag: count for tag, (_, count) in hearing.tagged.items()}
        board = board_of(hearing.played, BoardTerms(clusters=list(hearing.clusters)), counts, {})
        # Imported votes may have been given even seats, which would vouch for any judge.
        if not hearing.asked.all():
            bias = board.seat_bias if board.seat_bias and board.seat_bias.is_clear else None
            notes = *hearing.own_seat_notes(), *board.notes
            board = dataclasses.replace(board, seat_bias=bias, notes=notes)
        return Ranking(**vars(board))

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        hearing, items = self.fitted(evidence), len(self.space)
        results, scale = hearing.games, hearing.scale
        errors = np.full(items, 1.959964 * WIDEST_SD)
        if (played := results > 0).any():
            errors[played] = hearing.played.estimates.half_widths(0.95)[: played.sum()]
        table = standings_frame(
            self.space.names, results, scale.mean, scale.mean - errors, scale.mean + errors
        )
        table["retired"] = ~hearing.available
        order = best_first(scale.mean)
        leader = hearing.test(Question(0.95, self.usual_tolerance, 1)).items[0]
        order = order[np.lexsort((order != leader, ~hearing.available[order]))]
        return table.iloc[order].reset_index(drop=True)
