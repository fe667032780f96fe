"""A study's export lists its failed trials too, which readers of votes and decisions leave out."""

import logging
import re
from collections.abc import Iterable, Sequence
from typing import Any

from manyarms.core.text import counted
from manyarms.io.cells import as_text
from manyarms.io.records import Rows
from manyarms.io.table import Table

FAILURE = "failure"


def last_headed(word: str, headings: Iterable[str]) -> str | None:
    """An export's own column takes underscores until it differs from every other's."""
    found = [each for each in headings if re.fullmatch(f"{word}_*", each.casefold())]
    return found[-1] if found else None


def leave_out_failures(table: Table) -> None:
    value, failure, study = (
        last_headed(word, table.headings) for word in ("value", FAILURE, "study")
    )
    if not (value and failure and study):
        return
    places = table.headings.index(value), table.headings.index(failure)

    def has_failed(cells: Sequence[Any]) -> bool:
        filled = [place < len(cells) and bool(as_text(cells[place])) for place in places]
        return filled == [False, True]

    def say(count: int) -> None:
        if count:
            logging.getLogger("manyarms").warning("Left out %s.", counted(count, "failed trial"))

    def others(rows: Rows) -> Rows:
        count = 0
        for row in rows:
            if has_failed(row[1]):
                count += 1
            else:
                yield row
        say(count)

    table.sample = [row for row in table.sample if not has_failed(row)]
    if table.frame is None:
        table.rows = others(table.rows)
    else:
        kept = [not has_failed(row) for row in table.frame.itertuples(index=False)]
        say(kept.count(False))
        table.frame = table.frame[kept]
