"""A simulated judge that behaves like the one behind a set of votes."""

from typing import Unpack

import numpy as np

from manyarms.core.settings import Count, Fraction, checked
from manyarms.dueling.environments.matrix import PreferenceMatrix, TieChance
from manyarms.models.bradley_terry import WIDEST_SD
from manyarms.models.logistic import logistic, logistics
from manyarms.ranking.estimates import sample_of
from manyarms.ranking.leaderboard import best_first
from manyarms.ranking.votes.options import VoteOptions, reads_votes
from manyarms.ranking.votes.reading import VoteSource, read_votes


class VoteJudge(PreferenceMatrix):
    """A judge fitted to real votes, with their strengths, their ties and their seat bias.

    `votes` and the `options` are as for `manyarms.read_votes`. The strengths are fitted under the
    widest prior of `rank`, so that the gaps are not shrunk. `top` keeps only that many of the best
    items. `ties` and `first_seat` replace the fitted values.
    """

    @checked
    @reads_votes
    def __init__(
        self,
        votes: VoteSource,
        top: Count | None = None,
        ties: TieChance | None = None,
        first_seat: Fraction | None = None,
        **options: Unpack[VoteOptions],
    ) -> None:
        found = read_votes(votes, extra=(), **options)
        fit = sample_of(found).fit(WIDEST_SD).scale
        if ties is None:
            chances = logistics(fit.mean[found.first] - fit.mean[found.second] + fit.seat)
            room = found.counts @ (2 * np.minimum(chances, 1 - chances))
            ties = min(1.0, float(found.counts @ (found.scores == 0.5) / room))
        # In the order of their names, so that an item's index says nothing of its strength.
        kept = sorted(best_first(fit.mean)[:top].tolist(), key=found.names.__getitem__)
        matrix = logistics(np.subtract.outer(fit.mean[kept], fit.mean[kept]))
        names = [found.names[item] for item in kept]
        super().__init__(matrix, names, ties=ties, first_seat=first_seat or logistic(fit.seat))
        self.top = top

    def table_contents(self) -> object:
        return self.names, self.matrix
