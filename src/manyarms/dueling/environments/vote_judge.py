"""A simulated judge that behaves like the one behind a set of votes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from manyarms.core.settings import Count, Fraction, checked
from manyarms.dueling.environments.matrix import PreferenceMatrix, TieChance
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.models.logistic import logistics
from manyarms.ranking.leaderboard import leaderboard
from manyarms.ranking.votes.reading import VoteSource, read_votes


class VoteJudge(PreferenceMatrix):
    """A judge fitted to real votes, with their strengths, their ties and their seat bias.

    `votes`, `columns`, `outcomes` and `encoding` are as for `manyarms.rank`, whose scores give the
    matrix. `top` keeps only that many of the best items. `ties` and `first_seat` replace the
    fitted values.
    """

    @checked
    def __init__(
        self,
        votes: VoteSource,
        top: Count | None = None,
        ties: TieChance | None = None,
        first_seat: Fraction | None = None,
        columns: Mapping[str, Any] | None = None,
        outcomes: Mapping[Any, str] | None = None,
        encoding: str = DEFAULT_ENCODING,
    ) -> None:
        found = read_votes(votes, columns, outcomes, encoding)
        board = leaderboard(found)
        by_name = board.table.set_index("name")["score"]
        scores = by_name[list(found.names)].to_numpy()
        bias = board.seat_bias
        fitted_seat = bias.first_seat if bias and bias.is_clear else 0.5
        if ties is None:
            seat = np.log(fitted_seat / (1 - fitted_seat))
            chances = logistics(scores[found.first] - scores[found.second] + seat)
            room = found.counts @ (2 * np.minimum(chances, 1 - chances))
            ties = min(1.0, board.ties / float(room))
        # In the order of their names, so that an item's index says nothing of its strength.
        kept = by_name.iloc[:top].sort_index()
        matrix = logistics(np.subtract.outer(kept.to_numpy(), kept.to_numpy()))
        super().__init__(matrix, kept.index, ties=ties, first_seat=first_seat or fitted_seat)
        self.top = top
