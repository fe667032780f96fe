"""Votes from a file, a data frame or a list."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import PlainValidator

from manyarms.core.arrays import FILE, Floats, Integers
from manyarms.core.errors import InputError, located
from manyarms.core.settings import checked
from manyarms.io.files import DEFAULT_ENCODING, open_text
from manyarms.models.bradley_terry import require_item_count
from manyarms.ranking.votes import outcomes as cells
from manyarms.ranking.votes.layout import how_to_name
from manyarms.ranking.votes.sources import CodedColumn, as_text, document_rows, file_rows
from manyarms.ranking.votes.table import Table, frame_table, rows_table

VoteSource = Annotated[Any, PlainValidator(lambda value: value), FILE]

# A study keeps each vote as an event of its own, and Identify takes items^2 steps to learn one.
MAX_SINGLE_VOTES, MAX_STEPS = 2_000_000, 10**11
_FEWEST_TO_DECIDE = 10


class Votes(NamedTuple):
    """Each entry stands for `counts` like votes between two different items."""

    names: tuple[str, ...]
    first: Integers
    second: Integers
    scores: Floats  # of the first, from 0 to 1
    counts: Floats
    seated: bool
    """Whether first and second are the seats that the judge saw."""
    left_out: int = 0
    """Votes that were marked to be skipped, or that compare an item with itself."""
    winners_first: bool = False
    """Whether `seated` is False only because the first item never lost."""
    headings: tuple[str, ...] = ()
    """Of all the table's columns."""
    extra: Mapping[str, CodedColumn] = {}
    """The other columns that were asked for, each with a cell for every entry."""

    def one_by_one(self) -> tuple[Integers, Integers, Floats]:
        """The first, the second and the score of each vote. Unknown seats are shared evenly."""
        limit = min(MAX_SINGLE_VOTES, MAX_STEPS // len(self.names) ** 2)
        if (total := self.counts.sum()) > limit:
            raise InputError(
                f"there are {total:,.0f} votes, and a study of {len(self.names):,} items can start "
                f"from at most {limit:,}. Rank them, and keep the votes among the best items"
            )
        entry = np.repeat(np.arange(len(self.counts)), self.counts.astype(np.int64))
        if len(entry) > len(self.counts):
            # Counts have no order, and a learner should not see all the wins before the losses.
            np.random.default_rng(0).shuffle(entry)
        first, second, scores = self.first[entry], self.second[entry], self.scores[entry]
        if self.seated:
            return first, second, scores
        low, high = np.minimum(first, second), np.maximum(first, second)
        scores = np.where(first == low, scores, 1 - scores)
        swap = np.zeros(len(entry), bool)
        swap[np.lexsort((scores, high, low))[1::2]] = True
        return np.where(swap, high, low), np.where(swap, low, high), np.abs(swap - scores)

    def results(self) -> list[tuple[tuple[str, str], float]]:
        """As `Study.create(results=)` and `Study.observe_many` take them."""
        if self.winners_first and self.counts.sum() >= _FEWEST_TO_DECIDE:
            raise InputError(
                "the first item never lost. If the judge went by the seat alone, these votes say "
                "nothing. If the winner is listed first, say so with "
                f"{how_to_name('winner', 'loser')}, and mark any ties in a column of yes and no"
            )
        first, second, scores = self.one_by_one()
        names = np.array(self.names, object)
        return list(
            zip(zip(names[first], names[second], strict=True), scores.tolist(), strict=True)
        )


@checked
def read_votes(
    votes: VoteSource,
    columns: Mapping[str, Any] | None = None,
    outcomes: Mapping[Any, str] | None = None,
    encoding: str = DEFAULT_ENCODING,
    *,
    extra: Sequence[str] | Callable[[Sequence[str]], Sequence[str]] = (),
) -> Votes:
    """Read a CSV, TSV, JSON or JSON Lines file, a pandas frame, or a list of votes.

    `columns` names the column of a role, as in `{"first": "model_x"}`. `outcomes` says what a
    code in the winner's column means: "first", "second", "tie", "skip" or "name". `extra` lists
    other columns to carry along, or picks them from the headings that have no role.
    """
    headings = {str(role).casefold(): as_text(name) for role, name in (columns or {}).items()}
    codes = {as_text(code): str(meaning).casefold() for code, meaning in (outcomes or {}).items()}
    pick = extra if callable(extra) else lambda _: extra
    if isinstance(votes, Votes):
        return votes
    if isinstance(votes, str | os.PathLike):
        with located(os.fspath(votes)), open_text(votes, encoding) as file:
            return _interpret(
                rows_table(*file_rows(file, Path(votes).suffix), headings, pick), codes
            )
    if hasattr(votes, "iloc") and hasattr(votes, "columns"):
        return _interpret(frame_table(votes, headings, pick), codes)
    return _interpret(rows_table(document_rows(votes), "vote", headings, pick), codes)


def _items(one: CodedColumn, other: CodedColumn) -> tuple[list[str], Integers, Integers]:
    names = sorted({*one.values, *other.values} - {""})
    if not len(one.codes):
        raise InputError("there are no votes")
    index = {name: item for item, name in enumerate(names)} | {"": -1}
    first, second = (np.array([index[v] for v in c.values])[c.codes] for c in (one, other))
    one.refuse(first < 0, "but must be a name")
    other.refuse(second < 0, "but must be a name")
    require_item_count(len(names))
    return names, first, second


def _interpret(table: Table, outcomes: Mapping[str, str]) -> Votes:
    layout, seated = table.layout, table.layout.seated
    column = {role: table.columns[place] for role, place in layout.places.items()}
    names, first, second = _items(column["first"], column["second"])
    if outcomes and "winner" not in column:
        raise InputError("outcomes are codes for a winner's column; name it: --column winner=NAME")
    tie_places = [layout.places["ties"]] if "ties" in column else layout.more_ties
    ties = sum(cells.vote_counts(table.columns[place]) for place in tie_places)
    counts = cells.vote_counts(column["count"]) if "count" in column else 1.0
    extra = {name: table.columns[place] for name, place in table.extra.items()}

    if "first_wins" in column:
        wins, losses = (cells.vote_counts(column[r]) for r in ("first_wins", "second_wins"))
        parts = np.column_stack([wins, losses, ties + np.zeros(len(first))])
        # Rows of one vote each keep their seats. The order of a row of totals is no seat.
        seated = bool((parts.sum(axis=1) == 1).all())
        row, part = np.nonzero(parts)
        first, second, scores = first[row], second[row], np.array([1.0, 0.0, 0.5])[part]
        counts = (parts.T * counts)[part, row]
        extra = {name: each.take(row) for name, each in extra.items()}
    else:
        if "winner" in column:
            winner = column["winner"]
            scores = cells.winner_scores(winner, layout.labels, outcomes, names, first, second)
        elif "first_score" in column:
            scores = cells.compared_scores(column["first_score"], column["second_score"])
        elif "score" in column:
            scores = cells.single_scores(column["score"])
        else:
            scores = np.ones(len(first))
        if tie_places:
            why = "but beside a winner it can only say whether the vote was a tie"
            table.columns[tie_places[0]].refuse(np.greater(ties, 1), why)
            scores[np.equal(ties, 1) & (scores != cells.SKIP)] = 0.5
    counts = np.broadcast_to(counts, len(first))
    votes = Votes(tuple(names), first, second, scores, counts, seated)
    return _without_void(votes._replace(headings=tuple(table.header), extra=extra))


def _without_void(votes: Votes) -> Votes:
    kept = (votes.first != votes.second) & (votes.scores != cells.SKIP) & (votes.counts > 0)
    if not kept.any():
        raise InputError("there are no votes between two different items")
    if not kept.all():
        first, second, scores, counts = (each[kept] for each in votes[1:5])
        left_out = int(votes.counts[~kept].sum())
        extra = {name: each.take(np.flatnonzero(kept)) for name, each in votes.extra.items()}
        votes = votes._replace(
            first=first, second=second, scores=scores, counts=counts, left_out=left_out, extra=extra
        )
    if votes.seated and votes.scores.min() >= 0.5:
        # If each of two items beats the other, but only ever from the first column, then that
        # column lists the winners.
        won, items = votes.scores > 0.5, len(votes.names)
        first, second = votes.first[won], votes.second[won]
        if np.isin(first * items + second, second * items + first).any():
            return votes._replace(seated=False, winners_first=True)
    return votes
