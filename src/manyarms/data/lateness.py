"""Open tickets: which results may count while others have not come.

How soon a result comes may depend on its value, so those that are in are no fair sample. But all
the tickets up to some ask are one. So the latest asks are left out, as far back as that costs less
than allowing for the worst that their open tickets could be, and so is any earlier stretch that is
largely open. What is left open is allowed for by its bounds (Manski, 1989).
"""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats
from manyarms.data.results import Results, first_of_run

_STRETCH, _LARGELY = 32, 0.75
FEW_OPEN = _STRETCH // 2
"""As a few busy workers leave. They can tip a decision, but hardly move an estimate."""
# In deviations of one result, an interval reaches about 3 / sqrt(n), and an open ticket 3 / n for
# results that are normal. Rare large results reach further.
_REACH = 3.0


class Settled(NamedTuple):
    rows: Flags  # the trials that count
    awaited_rows: Flags  # the open tickets that are left among them


class Lateness(NamedTuple):
    """What a verdict must allow for."""

    awaited: int = 0  # open tickets
    left_out: int = 0  # results
    counts: Floats | float = 0.0  # open among the tickets that count; each option's, or of all
    low: float = 0.0  # what they may turn out to be, as rewards
    high: float = 0.0

    def reaches(self, means: Floats) -> Floats:
        """How far below and above these means an open ticket may come."""
        return np.nan_to_num([means - self.low, self.high - means], posinf=0.0).clip(0)


def _were_abandoned(is_open: Flags) -> Flags:
    """The stretches that are largely open, though later ones are not: a lost sheet, say."""
    stretches = np.arange(len(is_open)) * max(len(is_open) // _STRETCH, 1) // len(is_open)
    shares = np.bincount(stretches, is_open) / np.bincount(stretches)
    is_passed = np.logical_or.accumulate(shares[::-1] < 1 - _LARGELY)[::-1]
    abandoned: Flags = ((shares > _LARGELY) & is_passed)[stretches]
    # Such a run of open tickets seldom begins and ends with a stretch.
    runs = first_of_run(is_open.astype(np.int64))
    return abandoned | (is_open & np.isin(runs, runs[abandoned]))


def _best_length(is_open: Flags, others: float, reach: float) -> int:
    """The number of first asks that give the narrowest interval, beside so many `others`."""
    told, awaited = others + np.cumsum(~is_open), np.cumsum(is_open)
    widths = _REACH / np.sqrt(told.clip(1)) + reach * awaited / (told + awaited)
    # Where tickets are lost all along, a run of luck must not decide where to stop.
    lengths = np.arange(1, len(is_open) + 1)
    is_tail = (awaited[-1] - awaited) * lengths >= 2 * awaited * (len(is_open) - lengths)
    widths[told < told[-1] / 2] *= 2
    return int(lengths[is_tail][widths[is_tail].argmin()])


def settled(trials: Results, awaited: Results) -> Settled:
    """`awaited` are the open tickets. A result that nobody asked for always counts."""
    rows, values = np.ones(len(trials), bool), trials.worked().values
    if not (len(awaited) and len(values)):
        return Settled(rows, np.ones(len(awaited), bool))
    asked = np.flatnonzero(trials.asked)
    order = np.argsort(np.append(trials.ids[asked], awaited.ids), kind="stable")
    is_open, others = order >= len(asked), float(trials.counts[~trials.asked].sum())
    places = np.flatnonzero(~_were_abandoned(is_open))
    reach = np.abs(values - values.mean()).max() / (values.std() or 1.0)
    places = places[: _best_length(is_open[places], others, max(reach, _REACH))]
    is_kept = np.zeros(len(order), bool)
    is_kept[order[places]] = True
    rows[asked] = is_kept[: len(asked)]
    if not (rows & ~trials.failed).any():
        return Settled(np.ones(len(trials), bool), np.ones(len(awaited), bool))
    return Settled(rows, is_kept[len(asked) :])
