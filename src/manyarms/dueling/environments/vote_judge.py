"""A simulated judge that behaves like the one behind a set of votes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from manyarms.core.settings import Count, Fraction, checked
from manyarms.dueling.environments.matrix import PreferenceMatrix, TieChance
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.models.bradley_terry import WIDEST_SD
from manyarms.models.logistic import logistic, logistics
from manyarms.ranking.estimates import sample_of
from manyarms.ranking.leaderboard import best_first
from manyarms.ranking.votes.reading import VoteSource, read_votes


class VoteJudge(PreferenceMatrix):
    """A judge fitted to real votes, with their strengths, their ties and their seat bias.

    `votes` and the last six settings are as for `manyarms.rank`. The strengths are
    fitted under its widest prior, so that the gaps are not shrunk. `top` keeps only that many of
    the best items. `ties` and `first_seat` replace the fitted values.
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
        separator: str | None = None,
        split: str | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> None:
        found = read_votes(
            votes,
            columns,
            outcomes,
            encoding,
            separator=separator,
            split=split,
            where=where,
            extra=(),
        )
        fit, _ = sample_of(found).scales(WIDEST_SD)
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
