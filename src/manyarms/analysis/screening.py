"""Numeric results made ready for any model, by the rules in `data`."""

from collections.abc import Callable

import numpy as np

from manyarms.analysis.clusters import Clusters, clusters_of
from manyarms.analysis.verdict import Setup
from manyarms.core.arrays import Floats, Integers
from manyarms.core.text import cell_text
from manyarms.data.exactness import Exactness, copied_rows, exactness, repeat_rows
from manyarms.data.outliers import fence_of
from manyarms.data.results import Results
from manyarms.data.tally import renumbered
from manyarms.inference.changes import Fit, since_last_change
from manyarms.inference.intervals import support_of

_ALIKE = 3


class Screening:
    results: Results
    """By time, as rewards, and without outliers or copied rows. `clusters` may have pooled some."""
    clusters: Clusters | None = None

    def __init__(
        self, results: Results, setup: Setup, has_repeats: bool = True, are_points: bool = False
    ) -> None:
        """The table's actions number its options. `has_repeats` is False if contexts vary too."""
        self._setup, self.notes = setup, list[str]()
        self.support = support_of(results.values, setup.bounds, setup.sign)
        self.results = results.replace(values=setup.sign * results.values).by_time()
        self.tried, places = renumbered(self.results.actions)
        self.tally = self.results.replace(actions=places).tally(len(self.tried))
        """Of the options that were `tried`, with the values as they came."""
        self.exactness = self._exactness(places) if has_repeats else Exactness.NOISY
        self.is_exact = self.exactness == Exactness.SHOWN
        if self.is_exact or setup.gaussian:
            self.support = self.support._replace(may_surprise=False)
        # A nil may be a lost sale, beside which the best trial is only the luckiest.
        is_presumed = self.exactness >= Exactness.LIKELY and bool(self.tally.means.all())
        self.names_best_trial = self.is_exact or is_presumed
        if (has_repeats or are_points) and (
            copies := copied_rows(places, self.results.asked, self.tally)
        ).any():
            self.results, places = self.results.take(~copies), places[~copies]
        self.excesses = np.zeros((2, len(self.tried)))
        """How much lower and higher outliers would make each total, if they counted in full."""
        self._screen_outliers(places, are_points and not self.names_best_trial)
        if not (are_points or self.is_exact) and (found := clusters_of(self.results)):
            self.results, self.clusters = found.by_period, found
            self.notes.append(found.note)
            is_binary = np.isin(found.whole.values, self.support[:2]).all()
            self.support = self.support._replace(is_binary=bool(is_binary))
        is_alike = len(results) >= _ALIKE and not np.ptp(results.values)
        if is_alike and not np.any(setup.lateness.counts):
            self.notes.append(
                f"Every result so far is {cell_text(float(results.values[0]))}, so nothing tells "
                "the options apart."
            )

    @property
    def window_start(self) -> int:
        """The first row that counts under the policy's half-life. No batch or import is split."""
        results = self.results
        if self.names_best_trial or not (
            start := self._setup.forgetting.window_start(results.told)
        ):
            return 0
        return int(results.batches[np.searchsorted(results.told_before, start, "right") - 1])

    @property
    def independent(self) -> Results:
        """All the results, with each user or input once."""
        return self.clusters.whole if self.clusters else self.results

    @property
    def is_paired(self) -> bool:
        return bool(self.clusters and self.clusters.is_paired)

    def fitted(self, fit: Callable[[Results], Fit]) -> tuple[Fit, int]:
        """The fit to the results that still hold, and the row of `results` at which they start."""
        if not self.clusters:
            return since_last_change(self.results, self.window_start, fit)
        start = since_last_change(self.clusters.scanned(), self.window_start, fit)[1]
        return fit(self.clusters.since(start)), start

    def _exactness(self, places: Integers) -> Exactness:
        means, declared = self.tally.means, self._setup.exact
        # The worst value may be a penalty, which repeats exactly however noisy the others are.
        tells = self.results.asked & repeat_rows(places) & (means > means.min())[places]
        found = exactness(means, self.tally.rss, self.tally.dofs, int(tells.sum()), declared)
        if declared and found != Exactness.SHOWN:
            self.notes.append(
                "The results were said to be exact, but repeats differ, so they count as noisy."
            )
        elif not declared and found == Exactness.SHOWN:
            self.notes.append("Every repeat gave the same result, so the results count as exact.")
        return found

    def _outliers(self, excesses: Floats, places: Integers) -> Integers:
        """From how far each result is beyond the fence. Like replicates bear each other out."""
        rows = np.flatnonzero(excesses)
        replicates = (excesses[places == places[row]] / excesses[row] for row in rows)
        return rows[
            [len(each) < 2 or not 1 / 2 <= each.min() <= each.max() <= 2 for each in replicates]
        ]

    def _screen_outliers(self, places: Integers, leaves_out: bool) -> None:
        """Within the user's bounds, every result is to be expected.

        A point is often tried just once, and would lead even as the nearest ordinary result.
        """
        values = self.results.values.copy()
        clipped = values if np.isfinite(self.support.high) else values.clip(*fence_of(values))
        excesses = np.where(self.results.weights == 1, values - clipped, 0.0)
        if not len(rows := self._outliers(excesses, places)):
            return
        counting = "is left out" if leaves_out else "counts as the nearest of those"
        meanwhile = "" if self.is_exact else f" Until more like it come, it {counting}."
        for row in rows.tolist():
            self.notes.append(
                f"The result {cell_text(float(self._setup.sign * values[row]))}, with the id "
                f"{self.results.ids[row]}, is an outlier, far beyond all the others.{meanwhile} "
                "If it is a mistake, amend or retract it."
            )
        shifts = excesses[rows]
        np.add.at(self.excesses, ((shifts > 0).astype(np.int64), places[rows]), np.abs(shifts))
        values[rows] = clipped[rows]
        self.results = self.results.replace(values=values)
        if leaves_out:
            self.results = self.results.take(np.delete(np.arange(len(values)), rows))

    def untried_note(self, what: str, label: str, value: float) -> str:
        text = f"This {what} is untried: it is the model's best guess."
        if self.support.is_binary:
            return text
        return f"{text} The best trial, perhaps by luck, is {label}, with {cell_text(value)}."
