"""Votes from a file, a data frame or a list."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, NamedTuple, TypeVar, Unpack

import numpy as np

from manyarms.core.annotations import FILE, UNCHECKED
from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError, unknown
from manyarms.core.settings import checked
from manyarms.core.text import short_label
from manyarms.io.cells import Column, as_text, lookalikes, parse_number
from manyarms.io.failures import leave_out_failures
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.io.headings import find_column
from manyarms.io.roles import finds_roles, how_to_name
from manyarms.io.table import Table, open_table
from manyarms.ranking.votes import outcomes as cells
from manyarms.ranking.votes.headings import SOURCE_ROW, input_heading, usual_clusters, usual_columns
from manyarms.ranking.votes.layout import Layout, find_layout
from manyarms.ranking.votes.names import by_id, items, joined, require_items, split_in_two
from manyarms.ranking.votes.options import VoteOptions, reads_votes

Key = TypeVar("Key")

# A study keeps each vote as an event of its own.
MAX_SINGLE_VOTES = 2_000_000
MAX_ROWS = 50_000_000
_FEWEST_TO_DECIDE = 10


class _Tagged(tuple[tuple[str, str], float]):
    tags: dict[str, str]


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
    """Votes that were marked as skipped or invalid, or that compare an item with itself."""
    winners_first: bool = False
    """Whether `seated` is False only because the first item never lost."""
    headings: tuple[str, ...] = ()
    """Of all the table's columns."""
    extra: Mapping[str, Column] = {}
    """The other columns that were asked for, each with a cell for every entry."""

    def with_seats_checked(self) -> "Votes":
        """If two items beat each other, but only ever from the first column, it lists winners."""
        if self.seated and self.scores.min() >= 0.5:
            won, items = self.scores > 0.5, len(self.names)
            first, second = self.first[won], self.second[won]
            if np.isin(first * items + second, second * items + first).any():
                return self._replace(seated=False, winners_first=True)
        return self

    def one_by_one(self) -> tuple[Integers, Integers, Floats, Integers]:
        """Each vote's first, second, score and entry. Unknown seats are shared evenly."""
        if (total := self.counts.sum()) > MAX_SINGLE_VOTES:
            raise InputError(
                f"there are {total:,.0f} votes, and a study can start from at most "
                f"{MAX_SINGLE_VOTES:,}. Rank them, and keep the votes among the best items"
            )
        if (self.counts % 1).any():
            raise InputError("a study takes whole votes, and some of these have fractional weights")
        entry = np.repeat(np.arange(len(self.counts)), self.counts.astype(np.int64))
        if len(entry) > len(self.counts):
            # Counts have no order, and a learner should not see all the wins before the losses.
            np.random.default_rng(0).shuffle(entry)
        first, second, scores = self.first[entry], self.second[entry], self.scores[entry]
        if self.seated:
            return first, second, scores, entry
        low, high = np.minimum(first, second), np.maximum(first, second)
        scores = np.where(first == low, scores, 1 - scores)
        swap = np.zeros(len(entry), bool)
        swap[np.lexsort((scores, high, low))[1::2]] = True
        return np.where(swap, high, low), np.where(swap, low, high), np.abs(swap - scores), entry

    def results(self) -> list[tuple[tuple[str, str], float]]:
        """As `Study.create(results=)` and `Study.observe_many` take them.

        Each keeps its input and its voter, which become tags.
        """
        if self.winners_first and self.counts.sum() >= _FEWEST_TO_DECIDE:
            raise InputError(
                "the first item never lost. If the judge went by the seat alone, these votes say "
                "nothing. If the winner is listed first, say so with "
                f"{how_to_name('winner', 'loser')}, and mark any ties in a column of yes and no"
            )
        if alike := lookalikes(self.names):
            logging.getLogger("manyarms").warning(
                "Taken as different items, though spelled nearly alike: %r and %r.", *alike
            )
        first, second, scores, entry = self.one_by_one()
        names = np.array(self.names, object)
        results = zip(zip(names[first], names[second], strict=True), scores.tolist(), strict=True)
        if not (headings := usual_clusters(list(self.extra))):
            return list(results)
        tagged = list(map(_Tagged, results))
        for result in tagged:
            result.tags = {}
        for heading in headings:
            labels = list(map(short_label, self.extra[heading].values))
            for result, code in zip(tagged, self.extra[heading].codes[entry].tolist(), strict=True):
                if labels[code]:
                    result.tags[heading] = labels[code]
        return list(tagged)


# A file, a pandas frame, a list of rows, or votes that were read already.
VoteSource = Annotated[str | os.PathLike[str] | Votes | Iterable[object], UNCHECKED, FILE]


@checked
@reads_votes
def read_votes(
    votes: VoteSource,
    *,
    extra: Sequence[str] | Callable[[Sequence[str]], Sequence[str]] = usual_columns,
    **options: Unpack[VoteOptions],
) -> Votes:
    """Read a file, a pandas frame, or a list of votes.

    Args:
        extra: Other columns to carry along, or a function that picks them from the headings
            that have no role. By default, those that `rank` looks for.
        **options: How to read the table, as `VoteOptions` explains.
    """
    if isinstance(votes, Votes):
        return votes
    roles, where = options.get("columns") or {}, options.get("where") or {}
    meanings = (options.get("outcomes") or {}).items()
    codes = {as_text(code): meaning.casefold() for code, meaning in meanings}
    text = options.get("encoding", DEFAULT_ENCODING), options.get("separator")
    is_header = finds_roles(lambda row, below: find_layout(row, below, roles))
    with open_table(votes, *text, is_header, math.inf, "vote", options.get("decimal")) as table:
        headings = table.headings
        if not roles and not is_header(table.headings, table.sample):
            table = _bare(table)
        leave_out_failures(table)
        layout = find_layout(table.headings, table.sample, roles)
        used = [place for places in layout.places.values() for place in places]
        free = [name for place, name in enumerate(table.headings) if place not in used]
        wanted = extra(free) if callable(extra) else extra
        named = {name: find_column(table.headings, name) for name in (*wanted, *where)}
        loose = set(named.values()) - set(used)
        read = table.columns(MAX_ROWS, [*used, *named.values()], layout.keys, nested=loose)
        if not len(read[used[0]].codes):
            raise InputError("there are no votes")
        for name, values in where.items():
            read = _rows(read, _matching(read[named[name]], values))
        invalid = 0
        for place in layout.places.get("valid", ()):
            valid = cells.truths(read[place])
            if not valid.any():
                raise InputError(f"no vote is marked as valid in {read[place].heading}")
            read, invalid = _rows(read, np.flatnonzero(valid)), int((~valid).sum())
        role = {name: [read[place] for place in places] for name, places in layout.places.items()}
        carried = {name: read[named[name]] for name in wanted}
        if "first" in role and not layout.roles.named & {"first", "loser"}:
            require_items(role["first"][0], role["second"][0])
        found = _interpret(layout, role, codes, options.get("split"), carried)
        if table.headings is headings:
            layout.report({"also used": [headings[place] for place in sorted(loose)]})
        return found._replace(headings=tuple(table.headings), left_out=found.left_out + invalid)


def _bare(table: Table) -> Table:
    """Three columns with no header are two names and a result."""
    if table.frame is not None and table.headings == ["0", "1", "2"]:
        table.frame, rows = None, table.sample
    elif len(row := table.headings) == 3 and all(row) and cells.is_outcome(row[2], row[0], row[1]):
        table = table.without_header([])
        rows = table.sample
    else:
        return table
    # Whole numbers may be codes for either side, but a fraction is a score.
    scored = any(0 < (parse_number(row[-1]) or 0) < 1 for row in rows)
    table.headings = ["first", "second", "score" if scored else "winner"]
    return table


def _rows(columns: Mapping[Key, Column], rows: Integers) -> dict[Key, Column]:
    return {key: column.take(rows) for key, column in columns.items()}


def _matching(column: Column, values: object) -> Integers:
    rows = np.zeros(len(column.codes), bool)
    for value in values if isinstance(values, list | tuple | set) else [values]:
        wanted = cells.code(as_text(value))
        matches = np.array([cells.code(each) == wanted for each in column.values])[column.codes]
        if not matches.any():
            raise unknown(f"value of {column.heading}", value, column.used[:50])
        rows |= matches
    return np.flatnonzero(rows)


def _interpret(
    layout: Layout,
    role: dict[str, list[Column]],
    outcomes: Mapping[str, str],
    split: str | None,
    extra: dict[str, Column],
) -> Votes:
    if "pair" in role:
        one, other = split_in_two(role["pair"][0], split)
    elif split is not None:
        raise InputError(f"say which column to split: {how_to_name('pair')}")
    else:
        one, other = joined(role["first"]), joined(role["second"])
    if outcomes and "score" in role:
        role["winner"] = role.pop("score")
    if outcomes and "winner" not in role:
        raise InputError("outcomes are codes for a winner's column; name it: --column winner=NAME")
    names, first, second = items(one, other)
    texts = names
    if "first_text" in role:
        texts = by_id(names, (first, role["first_text"][0]), (second, role["second_text"][0]))
    ties = sum(map(cells.vote_counts, role.get("ties", ())))
    counts = cells.vote_counts(role["count"][0], whole=False) if "count" in role else np.ones(1)
    counts, seated = np.broadcast_to(counts, len(first)), layout.seated

    if "first_wins" in role:
        wins, losses = (cells.vote_counts(role[r][0]) for r in ("first_wins", "second_wins"))
        parts = np.column_stack([wins, losses, ties + np.zeros(len(first))])
        # Rows of one vote each keep their seats. The order of a row of totals is no seat.
        seated = bool((parts.sum(axis=1) == 1).all())
        row, part = np.nonzero(parts)
        scores, counts = np.array([1.0, 0.0, 0.5])[part], parts[row, part] * counts[row]
        first, second, extra = first[row], second[row], _rows(extra, row)
    else:
        verdicts = _verdicts(role, layout, outcomes, (names, texts), first, second)
        if "ties" in role:
            why = "but beside a winner it can only say whether the vote was a tie"
            role["ties"][0].refuse(np.greater(ties, 1), why)
            for scores in verdicts:
                scores[np.equal(ties, 1) & (scores != cells.SKIP)] = 0.5
        scores = verdicts[0]
        if len(verdicts) > 1:
            rows = np.arange(len(first))
            if not input_heading(list(extra)):
                extra[SOURCE_ROW] = Column(SOURCE_ROW, rows + 1, rows, one.place)
            row = rows.repeat(len(verdicts))
            scores, counts = np.column_stack(verdicts).ravel(), counts[row]
            first, second, extra = first[row], second[row], _rows(extra, row)
    return _without_void(Votes(tuple(texts), first, second, scores, counts, seated, extra=extra))


def _verdicts(
    role: dict[str, list[Column]],
    layout: Layout,
    outcomes: Mapping[str, str],
    names: tuple[list[str], list[str]],
    first: Integers,
    second: Integers,
) -> list[Floats]:
    """The first item's scores, by each column of verdicts. Among several, a blank is no vote."""
    if winners := role.get("winner"):
        codes = {"": "skip", **outcomes} if len(winners) > 1 else outcomes
        return [cells.winner_scores(w, layout.labels, codes, names, first, second) for w in winners]
    if "first_score" in role:
        return [cells.compared_scores(role["first_score"][0], role["second_score"][0])]
    given = role.get("score") or role.get("first_won") or role.get("second_won") or []
    scores = [cells.single_scores(column, len(given) > 1) for column in given]
    if "second_won" in role:
        scores = [np.where(each == cells.SKIP, each, 1 - each) for each in scores]
    return scores or [np.ones(len(first))]


def _without_void(votes: Votes) -> Votes:
    kept = (votes.first != votes.second) & (votes.scores != cells.SKIP) & (votes.counts > 0)
    if not kept.any():
        raise InputError("there are no votes between two different items")
    if not kept.all():
        first, second, scores, counts = (each[kept] for each in votes[1:5])
        left_out = math.ceil(votes.counts[~kept].sum())
        extra = _rows(votes.extra, np.flatnonzero(kept))
        votes = votes._replace(
            first=first, second=second, scores=scores, counts=counts, left_out=left_out, extra=extra
        )
    return votes.with_seats_checked()
