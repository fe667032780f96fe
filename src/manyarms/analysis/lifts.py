"""Each arm against the control, as an analyst reads it."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from manyarms.analysis.contest import Contest
from manyarms.analysis.notes import some_of
from manyarms.analysis.verdict import Question
from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.text import rounded
from manyarms.inference.intervals import Estimates

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = [
    *(f"{name}{end}" for name in ("lift", "lift_percent") for end in ("", "_low", "_high")),
    "beats_control",
]
_SPELLED_OUT = 3


def _in_percent(lifts: Floats, means: Floats, counts: Floats, control: int) -> Floats:
    """Each row of `lifts` over the control's mean; NaN unless that is above 0.

    What the results fix, whatever the lift, is the two arms' pooled mean. So a larger lift goes
    with a smaller mean for the control, as in Fieller's interval.
    """
    shares = counts / (counts + counts[control]).clip(1e-300)
    with np.errstate(invalid="ignore", divide="ignore"):
        bases = means[control] + shares * (lifts[0] - lifts)
        found = np.where(np.isfinite(lifts) & (bases > 0), 100 * lifts / bases, lifts * math.inf)
    found = np.where(lifts == 0, 0.0, found)
    found[:, np.isnan(lifts[0])] = np.nan
    return found.clip(-100) if means[control] > 0 and not (means < 0).any() else found * np.nan


class Lifts:
    """They hold for all arms together, and at every look. Each array has an entry for every arm."""

    def __init__(self, contest: Contest, control: int, means: Floats, question: Question) -> None:
        """`means` are the arms' estimates, in the user's direction."""
        model, self._control = contest.model, control
        gaps, lows, highs = contest.settled.gaps(control, contest.lift_alpha(question.alpha))
        self.absolute = np.array(
            model.setup.as_told(Estimates(0.0 - gaps, 0.0 - highs, 0.0 - lows))
        )
        """(3, K) each arm's mean less the control's, and the two ends."""
        self.percent = _in_percent(self.absolute, means, model.counted, control)
        is_sound = contest.mismatch is None and self._may_prove(contest, question)
        self._leads: Flags = highs < 0
        self.beats: Flags = is_sound & self._leads
        self.loses: Flags = is_sound & (lows > 0)

    def _may_prove(self, contest: Contest, question: Question) -> Flags:
        model, control = contest.model, self._control
        is_ready: Flags = contest.has_enough & contest.has_enough[control]
        if not contest.lacking(question):
            # As for a decision, the leaders then need no more results of a distant rival.
            is_leader = np.isin(np.arange(len(is_ready)), contest.own_order[: question.top])
            is_ready = is_ready | (is_leader != is_leader[control])
        for arm in np.flatnonzero(is_ready) if model.links_options else ():
            is_ready[arm] = model.can_prove(np.array([arm, control]))
        return is_ready

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        columns = [*self.absolute, *self.percent, self.beats]
        return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))

    def _text(self, arm: int) -> str:
        is_percent = bool(np.isfinite(self.percent[:, arm]).all())
        lift, low, high = (self.percent if is_percent else self.absolute)[:, arm].tolist()

        def shown(value: float) -> str:
            text = ("+" if value > 0 else "") + rounded(value, high - low)
            return f"{text}%" if is_percent else text

        return shown(lift) if low == high else f"{shown(lift)} ({shown(low)} to {shown(high)})"

    def notes(self, order: Integers, name: Callable[[int], str]) -> list[str]:
        """On the first few arms in this order."""
        has_lift = np.isfinite(self.absolute).all(axis=0) & (
            np.arange(len(self.beats)) != self._control
        )
        arms, said = order[has_lift[order]], []
        for arm in arms[:_SPELLED_OUT].tolist():
            finding = "is worse than" if self.loses[arm] else "has not been shown to beat"
            finding = "seems so far to beat" if self._leads[arm] else finding
            finding = "beats" if self.beats[arm] else finding
            said.append(f"{name(arm)} {finding} the control: its lift is {self._text(arm)}.")
        if others := arms[_SPELLED_OUT:][self.beats[arms[_SPELLED_OUT:]]].tolist():
            said.append(f"The control is also beaten by {some_of(map(name, others), len(others))}.")
        return said
