"""A verdict, and what it is the answer to."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple, TypedDict

import numpy as np

from manyarms.core.annotations import Action
from manyarms.core.arrays import Floats
from manyarms.core.text import counted, finite_or_none, percent, rounded
from manyarms.data.forgetting import Forgetting
from manyarms.data.lateness import Lateness
from manyarms.inference.intervals import Estimates

Ranges = dict[str, tuple[float, float] | list[str | float | None]]


class Trial(TypedDict):
    action: dict[str, Any]
    value: float
    label: str


@dataclasses.dataclass(frozen=True)
class Verdict:
    """A study's answer. The interval is infinite while the results cannot yet bound it."""

    action: Action
    """As a ticket gives it. The space sets its type: a name, a dict or a list of numbers."""
    estimate: float
    interval: tuple[float, float]
    confidence: float
    results: int
    measure: str = "mean feedback"
    decided: bool = False
    """At this confidence, however often one looks, no other beats it by over the tolerance."""
    remaining: int | None = None
    """About how many more results are likely before it is decided."""
    actions: list[Action] = dataclasses.field(default_factory=list)
    """The best `top`, best first. Left out, it is the one action."""
    notes: list[str] = dataclasses.field(default_factory=list)
    """Sentences on what limits this answer."""
    label: str = ""
    """The actions in words, rounded for people."""
    best_trial: Trial | None = None
    """On a box: the `action`, `label` and `value` of the tried point whose results were best."""
    ranges: Ranges = dataclasses.field(default_factory=dict)
    """On a box: each axis's near-best values, as `(low, high)` or as a list of choices."""
    remaining_range: tuple[int, int | None] | None = None
    """The fewest and the most more results, nine times in ten. None is no limit."""
    overall: float | None = None
    """If the results have moved over time: the mean over the whole study, and not for now."""
    is_rate: bool = False
    """Whether results are 0 or 1, so that the estimate is a share."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "actions", self.actions or [self.action])

    def __str__(self) -> str:
        return "\n".join([self.summary, *self.notes])

    @property
    def summary(self) -> str:
        low, high = self.interval
        shown = functools.partial(percent if self.is_rate else rounded, width=high - low)
        within = f"{100 * self.confidence:g}% interval {shown(low)} to {shown(high)}"
        if low == high:
            within = "exact"
        elif not math.isfinite(high - low):
            within = "uncertain: too few results for an interval"
        label = self.label or ", then ".join(map(repr, self.actions))
        whose = "The leader's" if len(self.actions) > 1 else "Its"
        text = f"{'Decided' if self.decided else 'Best so far'}: {label}, after "
        text += f"{counted(self.results, 'result')}."
        if self.measure:
            measure = (
                self.measure.replace("mean feedback", "rate") if self.is_rate else self.measure
            )
            now = "" if self.overall is None else "now "
            text += f" {whose} {measure} is {now}{shown(self.estimate)} ({within})"
            text += (
                f", and {shown(self.overall)} over the whole study."
                if self.overall is not None
                else "."
            )
        return text + self._forecast

    @property
    def _forecast(self) -> str:
        if not (self.remaining and self.remaining_range):
            return ""
        fewest, most = self.remaining_range
        span = f"{fewest:,} to {most:,}" if most else f"at least {fewest:,}, and perhaps far more"
        text = f" About {self.remaining:,} more results are likely"
        return f"{text}." if fewest == most else f"{text} ({span})."

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with None for a number that is not finite."""
        return dataclasses.asdict(self) | {
            "estimate": finite_or_none(self.estimate),
            "interval": list(map(finite_or_none, self.interval)),
            "summary": self.summary,
        }

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


class Question(NamedTuple):
    confidence: float
    tolerance: float
    top: int
    context: Any = None  # as policies know it

    @property
    def alpha(self) -> float:
        return 1 - self.confidence


class Setup(NamedTuple):
    """What is known of a study apart from its results."""

    space: Any
    sign: float = 1.0  # -1 if lower values are better
    exact: bool = False  # as declared
    bounds: tuple[float, float] | None = None
    control: int | None = None
    retired: tuple[int, ...] = ()
    forgetting: Forgetting = Forgetting()
    gaussian: bool = False  # declared to have no rare extremes
    shares: tuple[float, ...] | None = None  # of each first arm, as another system was to split
    has_window: bool = False  # after which an open ticket counts as 0
    lateness: Lateness = Lateness()

    def with_open_tickets(
        self, found: Estimates, results: Floats | float, alpha: float
    ) -> Estimates:
        """Intervals from so many results, widened for whatever the open tickets turn out to be."""
        from scipy.special import betaincinv

        if not np.any(counts := self.lateness.counts):
            return found
        # Their share is a sample too. Its mean counts in full, and its error beside the results'.
        shares = counts / np.maximum(counts + results, 1.0)
        most = betaincinv(counts + 1, np.maximum(results, 1e-9), 1 - alpha / 2)
        reaches, errors = self.lateness.reaches(found.means), np.where(counts, most - shares, 0.0)
        own = np.array([found.means - found.lows, found.highs - found.means])
        down, up = shares * reaches + np.hypot(own, errors * reaches)
        lows = np.maximum(found.means - down, np.minimum(found.lows, self.lateness.low))
        highs = np.minimum(found.means + up, np.maximum(found.highs, self.lateness.high))
        means = (1 - shares) * found.means if self.has_window else found.means
        return Estimates(means, np.fmin(lows, found.lows), np.fmax(highs, found.highs))

    def as_told(self, found: Estimates) -> Estimates:
        """From rewards back to the user's own direction. Adding zero turns -0.0 into 0.0."""
        if self.sign > 0:
            return found
        return Estimates(-found.means + 0.0, -found.highs + 0.0, -found.lows + 0.0)
