"""Leaderboards from pairwise votes."""

import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Unpack

from manyarms.core.errors import InputError, unknown
from manyarms.core.settings import Fraction, checked
from manyarms.ranking.covariates import MAX_CLUSTERINGS, MAX_CONTROLS
from manyarms.ranking.leaderboard import SCALES, BoardTerms, Leaderboard, leaderboard
from manyarms.ranking.votes.headings import usual_clusters, usual_traits
from manyarms.ranking.votes.options import VoteOptions, reads_votes
from manyarms.ranking.votes.reading import VoteSource, read_votes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Ranking(Leaderboard):
    """What `rank` returns: `table`, `notes`, `controls`, `clusters`, `seat_bias` and more."""

    def plot(self, path: str | os.PathLike[str] | None = None, top: int = 60) -> "Figure":
        """The `top` items' scores and intervals. It is also saved, if there is a `path`."""
        from manyarms.report.figures import save_figure
        from manyarms.report.leaderboard import leaderboard_figure

        if not isinstance(top, int | Integral) or top < 1:
            raise InputError(f"top is {top!r}; it must be a whole number, at least 1")
        figure = leaderboard_figure(self.table, self.comparisons, self.confidence, top, self.scale)
        if path is not None:
            save_figure(figure, Path(path))
        return figure

    def html(self, path: str | os.PathLike[str], title: str = "Leaderboard") -> None:
        """Write one page to share, which needs no network and runs no script."""
        from manyarms.report.page import write_leaderboard

        write_leaderboard(Path(path), title, self.to_dict())


@checked
@reads_votes
def rank(
    votes: VoteSource,
    *,
    confidence: Fraction = 0.95,
    prior: bool = True,
    cluster: str | Sequence[str] | EllipsisType | None = ...,
    controls: Mapping[str, tuple[str, str]] | None = None,
    anchor: str | int | None = None,
    scale: str = "log-odds",
    **options: Unpack[VoteOptions],
) -> Ranking:
    """Score every item from pairwise votes: a file, a pandas frame, or a list of rows.

    Scores are Bradley-Terry strengths in natural-log odds, centred on 0, with a tie as half a win.
    A prior, whose scale is fitted, keeps them finite, and a clear seat bias is allowed for;
    `prior=False` gives the textbook fit, with neither. The `options` say how to read the table,
    as for `read_votes`.

    `cluster` names the columns, such as a prompt or a voter, within which votes may go together.
    Left out, they are found by their headings; None takes the votes to be independent. `controls`
    holds traits equal, as in `{"length": ("length_a", "length_b")}`. Scores are measured from the
    item `anchor`, if there is one, and `scale="elo"` puts that or the mean at 1,000.

    Examples:
        >>> votes = 8 * [("ant", "bee", "ant")] + 2 * [("bee", "ant", "bee")]
        >>> ma.rank(votes).table[["name", "win_rate"]]
          name  win_rate
        0  ant       0.8
        1  bee       0.2
    """
    if scale.casefold() not in SCALES:
        raise unknown("scale", scale, SCALES)
    named = [cluster] if isinstance(cluster, str) else cluster
    named = named if named is ... else list(dict.fromkeys(named or ()))
    if named is not ... and len(named) > MAX_CLUSTERINGS:
        raise InputError(f"cluster names {len(named)} columns; the limit is {MAX_CLUSTERINGS}")
    if len(controls or ()) > MAX_CONTROLS:
        raise InputError(f"there are {len(controls or ())} controls; the limit is {MAX_CONTROLS}")
    anchored = None if anchor is None else str(anchor)

    def terms(headings: Sequence[str]) -> BoardTerms:
        clusters = usual_clusters(headings) if named is ... else named
        suspects = {} if controls else usual_traits(headings)
        return BoardTerms(
            confidence, prior, clusters, controls or {}, suspects, anchored, scale.casefold()
        )

    found = read_votes(votes, extra=lambda free: terms(free).columns, **options)
    settled = terms(list(found.extra))
    for heading in settled.columns:
        if heading not in found.extra:
            raise InputError(f"these votes lack {heading!r}; give read_votes extra=[{heading!r}]")
    return Ranking(**vars(leaderboard(found, settled)))
