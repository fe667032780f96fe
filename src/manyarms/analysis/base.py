"""What the three questions share."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, Self, TypeVar

import numpy as np

from manyarms.analysis.models.base import Model
from manyarms.analysis.verdict import Question, Setup, Verdict
from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError
from manyarms.data.lateness import FEW_OPEN, Lateness, settled
from manyarms.data.results import Results
from manyarms.data.totals import unfolded
from manyarms.inference.intervals import support_of
from manyarms.ranking.rank import Ranking

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Fitted = TypeVar("Fitted", bound=Model)
_STAGES = 5


def _with_open_tickets(
    trials: Results, awaited: Results, setup: Setup, by_member: bool
) -> tuple[Results, Lateness]:
    """Where just a few are open, every result counts, but a decision must not need them all."""
    rows, awaited_rows = settled(trials, awaited)
    kept, left, values = trials.take(rows), awaited.take(awaited_rows), trials.worked().values
    counts: Floats | float = float(len(left))
    if by_member:
        counts = np.bincount(left.actions, minlength=len(setup.space)).astype(float)
    values = np.append(values, 0.0) if setup.has_window else values
    low, high = support_of(values, setup.bounds, setup.sign)[:2]
    if np.isinf(high):
        low, high = float((setup.sign * values).min()), float((setup.sign * values).max())
    if len(awaited) <= FEW_OPEN:
        return trials.replace(is_settled=rows), Lateness(len(awaited), 0, counts, low, high)
    return kept, Lateness(len(awaited), trials.told - kept.told, counts, low, high)


class Analysis(ABC, Generic[Fitted]):
    """A question, put to one kind of model. The verdict, the table and the figure share its fit."""

    usual_tolerance: ClassVar[float] = 0.0

    def __init__(self, kind: type[Fitted], trials: Results, setup: Setup) -> None:
        self._kind, self.trials, self.setup, self.space = kind, trials, setup, setup.space
        self.result_count = trials.told + setup.lateness.left_out

    @classmethod
    def of(
        cls, kind: type[Fitted], trials: Results, setup: Setup, awaited: Results | None = None
    ) -> Self:
        """From the trials as they are stored, and the tickets that are open."""
        trials = unfolded(trials, setup.bounds)
        if awaited and len(trials.worked()) and kind.has_values and not setup.exact:
            trials, lateness = _with_open_tickets(trials, awaited, setup, kind.has_members)
            setup = setup._replace(lateness=lateness)
        return cls(kind, trials, setup)

    @functools.cached_property
    def is_rate(self) -> bool:
        support = support_of(self.trials.worked().values, self.setup.bounds, 1.0)
        return support.is_binary and (support.low, support.high) == (0, 1)

    @functools.cached_property
    def model(self) -> Fitted:
        """There must be a result."""
        return self._kind(self.trials, self.setup)

    def model_for(self, question: Question) -> Fitted:
        return self.model if question.context is None else self.model.given(question.context)

    def question(self, confidence: float, tolerance: float | None, top: int) -> Question:
        if top > 1 and not self._kind.has_members:
            raise InputError(f"top = {top}: a study on {type(self.space).__name__} names one best")
        if top > 1 and top > (left := len(self.space) - len(self.setup.retired)):
            raise InputError(f"top = {top}: there are only {left} to choose from")
        return Question(confidence, self.usual_tolerance if tolerance is None else tolerance, top)

    @abstractmethod
    def verdict(self, question: Question) -> Verdict: ...

    def stops(self, identify: bool) -> bool:
        """Whether a run ends once it is decided, given whether only the answer matters."""
        return False

    def is_decided(self, question: Question) -> bool:
        return False

    def standings(self) -> "pd.DataFrame":
        """The columns name, results, estimate, low and high."""
        return self._standings(self.model) if self.result_count else self._blank_standings()

    def standings_among(self, rows: Integers, by_context: bool) -> "pd.DataFrame":
        """For one group of the trials. The model knows of contexts, but a tag needs its own fit."""
        counts = self.setup.lateness.counts * len(rows) / len(self.trials)
        setup = self.setup._replace(
            lateness=self.setup.lateness._replace(left_out=0, counts=counts)
        )
        group = type(self)(self._kind, self.trials.take(rows), setup)
        if by_context and group.result_count:
            return self._standings(self.model.over(group.trials))
        return group.standings()

    @abstractmethod
    def _standings(self, model: Fitted) -> "pd.DataFrame": ...

    @abstractmethod
    def _blank_standings(self) -> "pd.DataFrame": ...

    def leaderboard(self) -> Ranking | None:
        return None

    def figure(self) -> "Figure":
        from manyarms.report.standings import standings_figure

        return standings_figure(self.standings(), self._kind.heading)

    def progress(self) -> "pd.DataFrame":
        """After each fifth of the results: the mean of that fifth, and the best result so far."""
        import pandas as pd

        if not self._kind.has_values:
            raise InputError("duels measure no value, so they have no progress to show")
        results, sign = self.trials.worked().by_time(), self.setup.sign
        places = np.array_split(np.arange(len(results)), _STAGES)
        stages = [results.take(each) for each in places if len(each)]
        return pd.DataFrame(
            {
                "results": np.cumsum([each.told for each in stages], dtype=np.int64),
                "mean": np.array([np.average(each.means, weights=each.counts) for each in stages]),
                "best": sign
                * np.maximum.accumulate([(sign * each.means).max() for each in stages]),
            }
        )


def standings_frame(
    names: Sequence[object], results: Integers, estimate: Floats, low: Floats, high: Floats
) -> "pd.DataFrame":
    import pandas as pd

    columns = {"name": names, "results": results, "estimate": estimate, "low": low, "high": high}
    return pd.DataFrame(columns)


def no_standings(names: Sequence[object]) -> "pd.DataFrame":
    """Of options without results."""
    unknown = (np.full(len(names), each) for each in (np.nan, -np.inf, np.inf))
    return standings_frame(names, np.zeros(len(names), np.int64), *unknown)
