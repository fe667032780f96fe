"""Open tickets: which results may count while others have not come.

How soon a result comes may depend on its value, so those that are in are no fair sample. But all
the tickets up to some ask are one. So the latest asks are left out, as far back as that costs less
than allowing for the worst that their open tickets could be, and so is any stretch of asks that is
mostly open. What is left open is allowed for by its bounds (Manski, 1989).
"""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags
from manyarms.data.results import Results

_STRETCH = 32
FEW_OPEN = _STRETCH // 2
"""As a few busy workers leave. They can tip a decision, but hardly move an estimate."""
# In deviations of one result, an interval reaches about 3 / sqrt(n), and an open ticket 3 / n for
# results that are normal. Rare large results reach further.
_REACH = 3.0


class Settled(NamedTuple):
    rows: Flags  # the trials that count
    awaited_rows: Flags  # the open tickets that are left among them


def _in_open_stretches(is_open: Flags) -> Flags:
    stretches = np.arange(len(is_open)) * max(len(is_open) // _STRETCH, 1) // len(is_open)
    counts = np.bincount(stretches, is_open)
    is_mostly_open: Flags = counts > np.maximum(np.bincount(stretches) / 2, FEW_OPEN)
    return is_mostly_open[stretches]


def _best_length(is_open: Flags, others: float, reach: float) -> int:
    """The number of first asks that give the narrowest interval, beside so many `others`."""
    told, awaited = others + np.cumsum(~is_open), np.cumsum(is_open)
    widths = _REACH / np.sqrt(told.clip(1)) + reach * awaited / (told + awaited)
    # Where tickets are lost all along, an early run of luck must not cost most of the results.
    return 1 + int(np.where(told >= told[-1] / 2, widths, np.inf).argmin())


def settled(trials: Results, awaited: Results) -> Settled:
    """`awaited` are the open tickets. A result that nobody asked for always counts."""
    rows, values = np.ones(len(trials), bool), trials.worked().values
    if not (len(awaited) and len(values)):
        return Settled(rows, np.ones(len(awaited), bool))
    asked = np.flatnonzero(trials.asked)
    order = np.argsort(np.append(trials.ids[asked], awaited.ids), kind="stable")
    is_open, others = order >= len(asked), float(trials.counts[~trials.asked].sum())
    places = np.flatnonzero(~_in_open_stretches(is_open))
    if len(places):
        reach = np.abs(values - values.mean()).max() / (values.std() or 1.0)
        places = places[: _best_length(is_open[places], others, max(reach, _REACH))]
    is_kept = np.zeros(len(order), bool)
    is_kept[order[places]] = True
    rows[asked] = is_kept[: len(asked)]
    if not (rows & ~trials.failed).any():
        return Settled(np.ones(len(trials), bool), np.ones(len(awaited), bool))
    return Settled(rows, is_kept[len(asked) :])
