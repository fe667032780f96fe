"""The best items, by duels."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from manyarms.core.arrays import Integers
from manyarms.core.text import counted
from manyarms.inference.duels.best_item import BestItemTest, Standard, duel_verdict
from manyarms.inference.duels.betting import tallied, tallied_by_input
from manyarms.models.bradley_terry import WIDEST_SD
from manyarms.ranking.estimates import estimates_of, sample_of
from manyarms.ranking.leaderboard import best_first
from manyarms.ranking.votes.headings import input_heading, voter_heading
from manyarms.ranking.votes.reading import Votes
from manyarms.study.inputs import has_inputs
from manyarms.study.replica import Replica
from manyarms.study.verdicts.base import Evidence, Modeller, Question, Verdict, standings_frame

if TYPE_CHECKING:
    import pandas as pd

MORE_INPUTS = "More inputs are needed, rather than more votes"
# A pair's seats are lopsided once the fuller has this many times the games of the other, plus one.
_LOPSIDED = 10
# A pair is short of inputs once it has this many times as many votes, plus one.
_REUSED = 1.25


def _coded(
    tags: Sequence[Any], find: Callable[[Sequence[str]], str | None]
) -> tuple[Integers, int]:
    """Each result's value of the tag that `find` picks, and how many. Each blank is apart."""
    heading_of = functools.cache(find)
    codes, known = np.full(len(tags), -1), dict[str, int]()
    for row in np.flatnonzero(tags).tolist():
        # A value is the same after a round trip through a spreadsheet.
        value = tags[row].get(heading_of(tuple(tags[row])))
        if value is not None and (text := str(value).strip().removesuffix(".0")):
            codes[row] = known.setdefault(text, len(known))
    codes[codes < 0] = len(known) + np.arange(np.count_nonzero(codes < 0))
    return codes, len(known)


class _Hearing:
    """The results as the verdict and the status both see them."""

    def __init__(self, space: Any, evidence: Evidence) -> None:
        duels = evidence.actions.reshape(-1, 2).astype(np.int64)
        kept, items = duels[:, 0] != duels[:, 1], len(space)
        first, second, scores = duels[kept, 0], duels[kept, 1], evidence.values[kept]
        tags: Any = evidence.tags[kept]
        inputs, self.inputs = _coded(tags, input_heading)
        voters, self.voters = _coded(tags, voter_heading)
        kinds = (inputs, self.inputs), (voters, self.voters)
        clusters = [codes for codes, count in kinds if count > 1 and codes.max() + 1 < len(codes)]
        self.space, self.names = space, space.names
        self.votes = Votes(space.names, first, second, scores, np.ones(len(scores)), seated=True)
        self.sample = sample_of(self.votes, clusters)
        self.scale, self.seated_scale = self.sample.scales()
        self.available = ~np.isin(range(items), evidence.retired)
        games = first, second, scores, items
        self.results = tallied_by_input(*games, inputs) if self.inputs else tallied(*games)

    def test(self, question: Question) -> BestItemTest:
        standard = Standard(
            question.confidence, question.tolerance, question.top, pairs_apart=not self.inputs
        )
        return duel_verdict(self.results, self.scale, self.available, standard)

    def lacking(self, found: BestItemTest) -> Iterator[tuple[int, int, float]]:
        """The pairs that need more games, with about how many, the most first."""
        if (to_go := found.to_go) is not None:
            for cell in np.argsort(-to_go, axis=None)[: np.count_nonzero(to_go)].tolist():
                place, rival = divmod(cell, to_go.shape[1])
                yield found.items[place], rival, to_go[place, rival]

    def input_note(self, found: BestItemTest) -> str | None:
        pairs, items, short = self.sample.pairs, len(self.names), None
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

    def notes(self, found: BestItemTest) -> Iterator[str | None]:
        strongest = int(best_first(np.where(self.available, self.scale.mean, -np.inf))[0])
        if strongest not in found.items:
            yield f"{self.names[strongest]!r} has the highest score, but in direct games " + (
                "it is no better than this answer." if found.decided else "another item beats it."
            )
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
        return self.fitted(evidence).test(question).decided

    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        hearing = self.fitted(evidence)
        found = hearing.test(question)
        names = [self.space.names[item] for item in found.items]
        notes = list(filter(None, hearing.notes(found)))
        rival = "its closest rival" if question.top == 1 else "the closest item left out"
        return Verdict(
            action=names[0],
            estimate=found.estimate,
            interval=found.interval,
            confidence=question.confidence,
            results=len(evidence.values),
            measure=f"chance against {rival}",
            decided=found.decided,
            remaining=None if any(MORE_INPUTS in note for note in notes) else found.remaining,
            actions=names,
            notes=notes,
        )

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        hearing, items = self.fitted(evidence), len(self.space)
        votes, scale = hearing.votes, hearing.scale
        results = np.bincount(np.append(votes.first, votes.second), minlength=items)
        errors = np.full(items, 1.959964 * WIDEST_SD)
        # As `rank` would see the history: items that have not played are no part of the mean.
        if (played := results > 0).any():
            sample = hearing.sample if played.all() else hearing.sample.among(played)
            fit, seated = (scale, hearing.seated_scale) if played.all() else sample.scales()
            found = estimates_of(sample.pairs, fit, sample.sums(seated or fit))
            errors[played] = found.half_widths(0.95)[: played.sum()]
        table = standings_frame(
            self.space.names, results, scale.mean, scale.mean - errors, scale.mean + errors
        )
        table["retired"] = ~hearing.available
        order = best_first(scale.mean)
        leader = hearing.test(Question(0.95, self.usual_tolerance, 1)).items[0]
        order = order[np.lexsort((order != leader, ~hearing.available[order]))]
        return table.iloc[order].reset_index(drop=True)
