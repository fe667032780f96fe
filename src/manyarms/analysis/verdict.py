"""A verdict, and what it is the answer to."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple, TypedDict

from manyarms.core.annotations import Action
from manyarms.core.text import counted, finite_or_none, rounded
from manyarms.data.forgetting import Forgetting
from manyarms.inference.intervals import Estimates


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
    ranges: dict[str, tuple[float, float] | list[Any]] = dataclasses.field(default_factory=dict)
    """On a box: each axis's near-best values, as `(low, high)` or as a list of choices."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "actions", self.actions or [self.action])

    def __str__(self) -> str:
        return "\n".join([self.summary, *self.notes])

    @property
    def summary(self) -> str:
        low, high = self.interval
        shown = functools.partial(rounded, width=high - low)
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
            text += f" {whose} {self.measure} is {shown(self.estimate)} ({within})."
        more = f" About {self.remaining:,} more results are likely." if self.remaining else ""
        return text + more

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

    def as_told(self, found: Estimates) -> Estimates:
        """From rewards back to the user's own direction. Adding zero turns -0.0 into 0.0."""
        if self.sign > 0:
            return found
        return Estimates(-found.means + 0.0, -found.highs + 0.0, -found.lows + 0.0)
