"""Items, by their duels: one Bradley-Terry scale, and each pair's own games."""

import functools
from collections.abc import Iterator
from typing import Self

import numpy as np

from manyarms.analysis import notes
from manyarms.analysis.clusters import coded
from manyarms.analysis.models.base import Model
from manyarms.analysis.verdict import Question, Setup
from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.text import counted
from manyarms.data.exactness import repeat_rows
from manyarms.data.failures import reliability_of
from manyarms.data.results import Results, first_of_run
from manyarms.data.tally import renumbered
from manyarms.inference.changes import Residuals, centred, since_last_change
from manyarms.inference.duels.best_item import BestItemTest, Standard, duel_verdict
from manyarms.inference.duels.betting import tallied, tallied_by_input
from manyarms.models.logistic import logistics
from manyarms.ranking.covariates import shared_clusters
from manyarms.ranking.estimates import FittedSample, sample_of
from manyarms.ranking.leaderboard import best_first
from manyarms.ranking.votes.headings import input_heading, voter_heading
from manyarms.ranking.votes.reading import Votes

MORE_INPUTS = "More inputs are needed, rather than more votes"
# A pair's seats are lopsided once the fuller has this many times the games of the other, plus one.
_LOPSIDED = 10
# A pair is short of inputs once it has this many times as many votes, plus one.
_REUSED = 1.25
# Standard errors, for a false alarm in one look of a hundred.
_SURELY_BIASED = 2.576
# A voter with this share of the votes could pass for a change, just by coming late.
_BUSY = 0.02


class _Duels:
    """Between different items, by time."""

    def __init__(self, results: Results, items: int) -> None:
        self.results, self.items = results, items
        self.first, self.second = results.actions.reshape(-1, 2).astype(np.int64).T
        tags = results.tags.tolist()
        self.inputs, self.voters = coded(tags, input_heading), coded(tags, voter_heading)
        self._pairs = np.minimum(self.first, self.second) * items + np.maximum(
            self.first, self.second
        )

    def residuals(self) -> list[Residuals]:
        """Each item's scores, about their mean in the same pair, seat, context and busy voter."""
        results, voters = self.results, self.voters.codes
        strata = renumbered(self.first * self.items + self.second)[1]
        is_busy = (np.bincount(voters)[voters] >= _BUSY * len(voters)) & (
            voters < len(self.voters.names)
        )
        for codes in np.where(is_busy, voters + 1, 0), results.contexts:
            if codes is not None:
                strata = renumbered(strata * (codes.max() + 1) + codes)[1]
        rows: Flags | slice = slice(None)
        if self.inputs.names:
            # A judge may answer alike every time, so an input counts once for a pair.
            rows = ~repeat_rows(renumbered(self.inputs.codes * self.items**2 + self._pairs)[1])
        scores = results.values[rows]
        first = centred(
            results.batches[rows],
            scores,
            np.full(len(scores), 0.25),
            strata[rows],
            self.first[rows],
        )
        second = first._replace(groups=self.second[rows], sums=-first.sums)
        return [Residuals._make(map(np.hstack, zip(first, second, strict=True)))]

    def balanced(self) -> Flags | slice:
        """The most duels in which each pair has met the contexts in about their overall mix."""
        contexts = self.results.contexts
        if contexts is None or not len(contexts) or not np.ptp(contexts):
            return slice(None)
        contexts, pairs = renumbered(contexts)[1], renumbered(self._pairs)[1]
        shares = np.bincount(contexts) / len(contexts)
        keys, cells = renumbered(pairs * len(shares) + contexts)
        met, within = np.divmod(keys, len(shares))
        # A pair's games are limited by its scarcest context, with one game of slack.
        games = np.full(pairs.max() + 1, np.inf)
        np.minimum.at(games, met, (np.bincount(cells) + 1) / shares[within])
        for context in np.argsort(-shares)[: 1 + np.bincount(met).max()]:
            lacks = np.bincount(met[within == context], minlength=len(games)) == 0
            games[lacks] = games[lacks].clip(None, 1 / shares[context])
        order = np.argsort(cells, kind="stable")
        turns = np.empty(len(cells), np.int64)
        turns[order] = np.arange(len(cells)) - first_of_run(cells[order])
        kept: Flags = turns < games[pairs] * shares[contexts]
        return kept


class VotesModel(Model):
    has_members, has_values = True, False
    heading = "Bradley-Terry score, in log-odds"

    def __init__(self, trials: Results, setup: Setup, as_rank: bool = False) -> None:
        """With `as_rank` all votes count alike, whatever their time and context."""
        super().__init__(trials, setup)
        self.names, items = self.space.names, len(self.space)
        pairs = trials.actions.reshape(-1, 2).astype(np.int64)
        results = trials.take(~trials.failed & (pairs[:, 0] != pairs[:, 1])).by_time()
        if as_rank:
            duels, self.start = _Duels(results, items), 0
        else:
            duels, self.start = since_last_change(results, 0, lambda part: _Duels(part, items))
        self._count, self._is_general = len(results), bool(self.space.context_count)
        self.games = np.bincount(np.append(duels.first, duels.second), minlength=items)
        kept = slice(None) if as_rank else duels.balanced()
        self._fit(duels if isinstance(kept, slice) else _Duels(duels.results.take(kept), items))
        self.reliability = reliability_of(pairs, trials.failed, items)
        self.is_retired = np.isin(range(items), setup.retired)
        self.is_failing = ~self.is_retired & self.reliability.mostly_fails()
        self.available = ~self.is_retired & ~self.is_failing

    def _fit(self, duels: _Duels) -> None:
        first, second, scores = self._duels = duels.first, duels.second, duels.results.values
        inputs, self._voters, self.asked = duels.inputs, duels.voters, duels.results.asked
        self.inputs, self.voters = len(inputs.names), len(self._voters.names)
        self.tagged = {
            tag: (codes, len(each)) for tag, codes, each in (inputs, self._voters) if each
        }
        votes = Votes(self.names, first, second, scores, np.ones(len(scores)), seated=True)
        self.votes = votes.with_seats_checked() if len(scores) else votes
        self.clusters = shared_clusters(self.votes, self.tagged)
        self.fit = sample_of(self.votes, list(self.clusters.values())).fit()
        self.scale = self.fit.scale
        games = first, second, scores, duels.items
        self.results = tallied_by_input(*games, inputs.codes) if self.inputs else tallied(*games)

    def given(self, context: int) -> Self:
        model = self.over(self.trials.take(self.trials.contexts == context))
        model._is_general = False
        return model

    def notes(self) -> list[str]:
        failing = np.flatnonzero(self.is_failing).tolist()
        return [
            *(
                []
                if self._count or not self.space.context_count
                else ["No two items have met in this context yet."]
            ),
            *notes.on_failing((repr(self.names[item]) for item in failing), len(failing)),
            *notes.on_failures(self.trials),
            *notes.on_change(self._count, self.start),
            *([notes.on_everyone("item")] if self._is_general else []),
        ]

    @functools.cached_property
    def played(self) -> FittedSample:
        """As `rank` would see the history: items that have not played are no part of the mean."""
        return self.fit.among(self.games > 0)

    def test(self, question: Question) -> BestItemTest:
        standard = Standard(
            question.confidence, question.tolerance, question.top, pairs_apart=not self.inputs
        )
        has_enough = self.available.sum() >= question.top
        available = self.available if has_enough else ~self.is_retired
        found = duel_verdict(self.results, self.scale, available, standard)
        # An item that has failed only once or twice is still a rival, and has not been ruled out.
        is_open = not has_enough or (self.is_failing & ~self.reliability.surely_fails()).any()
        return found._replace(decided=False) if is_open else found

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
            if self.space.lookup.inputs:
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
        first, second = self.votes.first[self.asked], self.votes.second[self.asked]
        scores = self.votes.scores[self.asked]
        excess = scores - logistics(self.scale.mean[first] - self.scale.mean[second])
        if excess.sum() ** 2 > _SURELY_BIASED**2 * (excess @ excess):
            yield (
                f"In the {len(excess):,} votes that this study asked for, the judge favours the "
                f"{'first' if excess.sum() > 0 else 'second'} seat, which scores "
                f"{100 * abs(excess.mean()):.0f} points in 100 more than its due. The verdict "
                "counts both seats alike."
            )

    def notes_on(self, found: BestItemTest) -> Iterator[str | None]:
        strongest = int(best_first(np.where(self.available, self.scale.mean, -np.inf))[0])
        if strongest not in found.items:
            yield f"{self.names[strongest]!r} has the highest score, but in direct games " + (
                "it is no better than this answer." if found.decided else "another item beats it."
            )
        if self.available.sum() == len(found.items) < len(self.names):
            yield "Every other item is retired or fails, so these are named without any test."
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
