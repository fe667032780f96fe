"""Numeric results made ready for inference, with what should be said of them."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.core.text import cell_text, counted
from manyarms.inference.intervals import support_of
from manyarms.inference.screening import coincidence, repeats_agree, wild_results
from manyarms.inference.stretches import first_of_run
from manyarms.inference.tally import tally
from manyarms.study.verdicts.base import Evidence

if TYPE_CHECKING:
    import pandas as pd

_NAMED, _STAGES, _ALIKE = 3, 5, 3
_COINCIDENCE, _SURE = 0.005, 0.99
TOO_FEW = "The results are too few, or too much alike, to bound the mean."


def some_of(names: Iterable[str], count: int) -> str:
    shown = [name for name, _ in zip(names, range(_NAMED), strict=False)]
    *others, last = shown + [f"{count - _NAMED:,} more"] * (count > _NAMED)
    return f"{', '.join(others)} and {last}" if others else last


class Record:
    """The results oldest first, with higher values better and wild ones winsorised."""

    def __init__(self, evidence: Evidence, places: Integers) -> None:
        """`places` numbers the distinct actions from 0."""
        self.evidence, self.notes = evidence, list[str]()
        self.order = np.argsort(evidence.times, kind="stable")
        self.places, self.values = places[self.order], evidence.sign * evidence.values[self.order]
        self.moments = first_of_run(evidence.times[self.order])
        self.trials = tally(self.places, self.values, places.max() + 1)
        """Of each distinct action, as told."""
        self.support = support_of(evidence.values, evidence.bounds, evidence.sign)
        chance = self._chance_of_noise()
        self.is_exact, self.may_be_exact = chance < _COINCIDENCE, chance < 1
        """With either the best trial is the answer, but only with the first is its value sure."""
        is_bounded = np.isfinite(self.support.high)
        self.wild = np.empty(0, np.int64) if is_bounded else wild_results(self.values)
        if len(self.wild):
            self._winsorise()
        if len(places) >= _ALIKE and not np.ptp(evidence.values):
            self.notes.append(
                f"Every result so far is {cell_text(float(evidence.values[0]))}, so nothing tells "
                "the options apart."
            )
        if failed := len(evidence.failures):
            self.notes.append(
                f"{counted(failed, 'trial')} of {failed + len(places):,} failed. Nothing that "
                "failed more often than it worked is recommended."
            )

    @property
    def recent(self) -> int:
        """The place of the first result that still counts under the policy's half-life.

        Such a window has the mean age and the effective size of the policy's exponential weights.
        No batch or import is split.
        """
        if not (half_life := self.evidence.half_life) or self.may_be_exact:
            return 0
        return int(self.moments[max(len(self.values) - math.ceil(2 * half_life / math.log(2)), 0)])

    def _chance_of_noise(self) -> float:
        if self.evidence.exact:
            if not (agree := repeats_agree(self.trials)):
                self.notes.append(
                    "The results were said to be exact, but repeats differ, so they count as noisy."
                )
            return float(not agree)
        if (chance := coincidence(self.trials)) < _COINCIDENCE:
            self.notes.append("Every repeat gave the same result, so the results count as exact.")
        return chance

    def _winsorise(self) -> None:
        rest = np.delete(self.values, self.wild)
        counting = (
            ""
            if self.is_exact
            else (" Until another like it comes, it counts as the nearest of those.")
        )
        for place in self.wild.tolist():
            row = self.order[place]
            self.notes.append(
                f"The result {cell_text(float(self.evidence.values[row]))}, with the id "
                f"{self.evidence.ids[row]}, is an outlier, far beyond all the others.{counting} "
                "If it is a mistake, amend or retract it."
            )
        self.values = self.values.clip(rest.min(), rest.max())

    def as_told(
        self, estimates: Floats, lows: Floats, highs: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Back in the user's own direction. Adding zero turns -0.0 into 0.0."""
        if self.evidence.sign > 0:
            return estimates, lows, highs
        return -estimates + 0.0, -highs + 0.0, -lows + 0.0

    def change_note(self, start: int) -> list[str]:
        why = f"The results changed after about the first {start:,}"
        if start == self.recent:
            why = "The policy has a half-life"
        text = (
            f"{why}, so this answer is for now: it rests on the last {len(self.values) - start:,}."
        )
        return [text] if start else []

    def drift_note(self, chance: float, travel: float) -> list[str]:
        way = "higher" if self.evidence.sign * travel > 0 else "lower"
        text = (
            f"All results have drifted over time, and are now about {cell_text(abs(travel))} {way} "
            "than at first. The estimates are for now."
        )
        return [text] if chance > _SURE else []

    def untried_note(self, what: str, label: str, value: float) -> str:
        text = f"This {what} is untried: it is the model's best guess."
        if self.support.is_binary:
            return text
        return f"{text} The best trial, perhaps by luck, is {label}, with {cell_text(value)}."


def progress_table(evidence: Evidence) -> "pd.DataFrame":
    """After each fifth of the results: the mean of that fifth, and the best result so far."""
    import pandas as pd

    values = evidence.values[np.argsort(evidence.times, kind="stable")]
    stages = [each for each in np.array_split(values, _STAGES) if len(each)]
    best = np.maximum.accumulate([(evidence.sign * each).max() for each in stages])
    return pd.DataFrame(
        {
            "results": np.cumsum([len(each) for each in stages], dtype=np.int64),
            "mean": np.array([each.mean() for each in stages]),
            "best": evidence.sign * best,
        }
    )
