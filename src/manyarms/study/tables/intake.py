"""Takes a list or a table of results into a study, and says what became of its rows."""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from manyarms.core.errors import InputError
from manyarms.core.text import counted
from manyarms.study.log.events import Ticket
from manyarms.study.log.journal import Journal
from manyarms.study.log.transaction import Taken, Transaction, transact
from manyarms.study.tables.imports import Known, is_table, listed_rows, table_rows


def take_in(
    journal: Journal,
    pending: Callable[[], Iterable[Ticket]],
    source: object,
    encoding: str,
    columns: Mapping[str, Any] | None,
    separator: str | None,
    is_sheet: bool,
) -> Taken:
    def values() -> dict[int, float]:
        with journal.lock:
            results = journal.current().results()
            return dict(zip(results.ids.tolist(), results.values.tolist(), strict=True))

    with journal.lock:
        codec = journal.current().codec
    if not is_table(source):
        if columns or is_sheet:
            raise InputError(f"expected a file or a data frame, not {type(source).__name__}")
        rows = listed_rows(codec, source)
        return transact(journal, Transaction.take, rows, None, mark=rows)
    known = Known(journal.plan.id, {ticket.id: ticket for ticket in pending()}, values)
    rows, notes = table_rows(codec, known, source, columns or {}, encoding, separator, is_sheet)
    taken = transact(journal, Transaction.take, rows, None, mark=rows)
    if taken.skipped:
        notes.append(f"Skipped {counted(taken.skipped, 'row')} that the study already holds.")
    if is_sheet and taken.observed:
        notes.append(f"Observed {counted(taken.observed, 'row')} with no ticket of this study.")
    for note in notes:
        logging.getLogger("manyarms").warning(note)
    return taken
