"""A study's own log, in the order of its asks, and with the open tickets that bear on it."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Flags
from manyarms.core.errors import InputError
from manyarms.core.text import counted
from manyarms.data.lateness import settled
from manyarms.data.results import Results
from manyarms.study.log.ledger import LoggedResults
from manyarms.study.study import Study
from manyarms.study.tables.exports import history_frame

if TYPE_CHECKING:
    import pandas as pd


class Decisions(NamedTuple):
    frame: "pd.DataFrame"
    """As a history. An open ticket has the least value that was told, to fill its cell."""
    is_open: Flags
    notes: list[str]


def _merged(told: Results, awaited: Results) -> LoggedResults:
    """Both are in the order of their asks, and so is the whole."""
    places = np.searchsorted(np.maximum.accumulate(told.ids.clip(0)), awaited.ids)

    def column(name: str) -> Any:
        if name in ("totals", "origins", "stamps"):
            return None
        own = getattr(told, name)
        others = getattr(awaited, "times" if name == "times_told" else name)
        return None if own is None else np.insert(own, places, others)

    return LoggedResults(column)


def decisions_of(study: Study) -> Decisions:
    """Results with no probability are left out, as are those that may be only the quick ones."""
    with study._journal.lock:
        replica = study._journal.current()
        ledger, notes = replica.ledger(), []
        results, awaited = ledger.results_as_asked(), ledger.awaited()
        if not len(results):
            raise InputError("the study has no results yet")
        is_logged = ~np.isnan(results.probabilities) & (results.counts == 1)
        if not is_logged.any():
            raise InputError(
                f"the study has no result with a probability: {type(study.policy).__name__} "
                "logged none" + (", and totals have none" if len(ledger.totals()) else "")
            )
        if left_out := int(results.counts[~is_logged].sum()):
            notes.append(f"{counted(left_out, 'result')} without a probability are left out.")
        told = results.take(is_logged)
        awaited = awaited.take(~np.isnan(awaited.probabilities))
        rows, awaited_rows = settled(told, awaited)
        if not rows.all():
            notes.append(
                f"{counted(int((~rows).sum()), 'result')} and "
                f"{counted(int((~awaited_rows).sum()), 'open ticket')} around them are left out, "
                "since the results that come first may not be typical."
            )
        table = _merged(told.take(rows), awaited.take(awaited_rows))
        values = np.where(table.failed, np.nanmin(table.values), table.values)
        frame = history_frame(replica.codec, table.replace(values=values), study.id)
    frame.attrs.clear()
    return Decisions(frame, table.failed, notes)
