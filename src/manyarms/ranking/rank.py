"""Leaderboards from pairwise votes."""

import os
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from manyarms.core.errors import InputError
from manyarms.core.settings import Fraction, checked
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.ranking.leaderboard import Leaderboard, leaderboard
from manyarms.ranking.votes.reading import VoteSource, read_votes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Ranking(Leaderboard):
    """What `rank` returns: `table`, `comparisons`, `ties`, `seat_bias`, `one_scale`, `notes`."""

    def plot(self, path: str | os.PathLike[str] | None = None, top: int = 60) -> "Figure":
        """The `top` items' scores and intervals. It is also saved, if there is a `path`."""
        from manyarms.report.figures import save_figure
        from manyarms.report.leaderboard import leaderboard_figure

        if not isinstance(top, int | Integral) or top < 1:
            raise InputError(f"top is {top!r}; it must be a whole number, at least 1")
        figure = leaderboard_figure(self.table, self.comparisons, self.confidence, top)
        if path is not None:
            save_figure(figure, Path(path))
        return figure


@checked
def rank(
    votes: VoteSource,
    columns: Mapping[str, Any] | None = None,
    outcomes: Mapping[Any, str] | None = None,
    confidence: Fraction = 0.95,
    prior: bool = True,
    encoding: str = DEFAULT_ENCODING,
) -> Ranking:
    """Score every item from pairwise votes: a file, a pandas frame, or a list of rows.

    Scores are Bradley-Terry strengths in natural-log odds, centred on 0, with a tie as half a win.
    A weak prior keeps them finite, and a clear seat bias is allowed for; `prior=False` gives the
    textbook fit, with neither. `columns` names the column of a role, as in `{"first": "left"}`,
    and `outcomes` gives the meaning of a winner's code, as in `{1: "first", 0: "tie"}`.
    """
    found = read_votes(votes, columns, outcomes, encoding)
    return Ranking(**vars(leaderboard(found, confidence, prior)))
