"""Which item is best, by duels?"""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from manyarms.analysis.base import Analysis, standings_frame
from manyarms.analysis.models.votes import MORE_INPUTS, VotesModel
from manyarms.analysis.verdict import Question, Verdict
from manyarms.models.bradley_terry import WIDEST_SD
from manyarms.ranking.leaderboard import BoardTerms, best_first, board_of
from manyarms.ranking.rank import Ranking

if TYPE_CHECKING:
    import pandas as pd


class BestItem(Analysis[VotesModel]):
    usual_tolerance = 0.02

    def stops(self, identify: bool) -> bool:
        return True

    def is_decided(self, question: Question) -> bool:
        model = self.model_for(question)
        found = model.test(question)
        return found.decided and not model.dissent(found, question.tolerance)

    def verdict(self, question: Question) -> Verdict:
        model = self.model_for(question)
        found = model.test(question)
        names = [self.space.names[item] for item in found.items]
        dissent = model.dissent(found, question.tolerance)
        notes = list(filter(None, [dissent, *model.notes_on(found), *model.notes()]))
        is_stuck = dissent or any(MORE_INPUTS in note for note in notes)
        rival = "its closest rival" if question.top == 1 else "the closest item left out"
        where = "" if question.context is None else " in this context"
        return Verdict(
            action=names[0],
            estimate=found.estimate,
            interval=found.interval,
            confidence=question.confidence,
            results=int((~model.trials.failed).sum()),
            measure=f"chance against {rival}{where}",
            decided=found.decided and not dissent,
            remaining=None if is_stuck else found.remaining,
            actions=names,
            notes=notes,
        )

    def leaderboard(self) -> Ranking | None:
        """Of all the votes, as `rank` would see them, even if they have changed."""
        model = self.model
        if model.start or self.space.context_count:
            model = VotesModel(self.trials, self.setup, as_rank=True)
        if not model.games.any():
            return None
        counts = {tag: count for tag, (_, count) in model.tagged.items()}
        board = board_of(model.played, BoardTerms(clusters=list(model.clusters)), counts, {})
        # Imported votes may have been given even seats, which would vouch for any judge.
        if not model.asked.all():
            bias = board.seat_bias if board.seat_bias and board.seat_bias.is_clear else None
            notes = *model.own_seat_notes(), *board.notes
            board = dataclasses.replace(board, seat_bias=bias, notes=notes)
        return Ranking(**vars(board))

    def _standings(self, model: VotesModel) -> "pd.DataFrame":
        results, scores = model.games, model.scale.mean
        errors = np.full(len(results), 1.959964 * WIDEST_SD)
        if (played := results > 0).any():
            errors[played] = model.played.estimates.half_widths(0.95)[: played.sum()]
        table = standings_frame(self.space.names, results, scores, scores - errors, scores + errors)
        if model.reliability.failed.any():
            table["failures"] = model.reliability.failed.astype(np.int64)
        table["retired"] = model.is_retired
        order = best_first(scores)
        leader = model.test(Question(0.95, self.usual_tolerance, 1)).items[0]
        order = order[
            np.lexsort((order != leader, model.is_failing[order], model.is_retired[order]))
        ]
        return table.iloc[order].reset_index(drop=True)

    def _blank_standings(self) -> "pd.DataFrame":
        """The scale has a prior, so it needs no result."""
        return self._standings(self.model)
