"""Takes a list or a table of results into a study, and says what became of its rows."""

import logging
import os
from contextlib import nullcontext
from typing import Any

from manyarms.core.errors import InputError, located
from manyarms.core.text import counted
from manyarms.study.log.events import Row
from manyarms.study.log.journal import Journal
from manyarms.study.log.sameness import Held
from manyarms.study.log.taking import Taking
from manyarms.study.log.transaction import Taken, Transaction, transact
from manyarms.study.tables.exports import exported, is_history
from manyarms.study.tables.imports import Reading, is_table, listed_rows, table_rows
from manyarms.study.tables.returned import Known


def _rows_of(journal: Journal, source: Any, reading: Reading) -> tuple[list[Row], list[str]]:
    def held() -> Held:
        with journal.lock:
            return Held(journal.current().ledger(as_logged=True), journal.plan.id)

    with journal.lock:
        codec = journal.current().codec
    if not is_table(source):
        if reading.columns or reading.is_sheet:
            raise InputError(f"expected a file or a data frame, not {type(source).__name__}")
        return listed_rows(codec, source), []
    table = exported(source) if is_history(source, codec) else source
    return table_rows(codec, Known(journal.plan.id, held), table, reading)


def taken_with_notes(
    journal: Journal, source: Any, reading: Reading, key: str | None
) -> tuple[Taken, list[str]]:
    rows, notes = _rows_of(journal, source, reading)
    with located(os.fspath(source)) if isinstance(source, str | os.PathLike) else nullcontext():
        taken, changes = transact(journal, Transaction.take, rows, key, mark=(rows, key))
    notes += changes
    if taken.skipped:
        notes.append(f"Skipped {counted(taken.skipped, 'row')} that the study already holds.")
    if reading.is_sheet and taken.observed:
        notes.append(f"Observed {counted(taken.observed, 'row')} with no ticket of this study.")
    return taken, notes


def take_in(journal: Journal, source: Any, reading: Reading, key: str | None = None) -> Taken:
    taken, notes = taken_with_notes(journal, source, reading, key)
    for note in notes:
        logging.getLogger("manyarms").warning(note)
    return taken


def holds_all_of(journal: Journal, path: str | os.PathLike[str]) -> bool:
    """Whether reading this sheet or export would be a mere repeat."""
    try:
        rows, _ = _rows_of(journal, path, Reading(is_sheet=True, is_silent=True))
        with journal.lock:
            taking = Taking(journal, journal.current())
            taking.take(rows)
    except InputError:
        return False
    return not taking.events
