"""A verdict, and what one is drawn from."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Flags, Floats
from manyarms.core.errors import InputError
from manyarms.core.protocol import sign_of
from manyarms.core.text import cell_text, counted
from manyarms.study.codecs.base import Codec
from manyarms.study.plan import Plan
from manyarms.study.replica import Replica

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True)
class Verdict:
    """A study's answer. The interval is infinite while the results cannot yet bound it."""

    action: Any
    estimate: float
    interval: tuple[float, float]
    confidence: float
    results: int
    measure: str = "mean feedback"
    decided: bool = False
    """At this confidence, however often one looks, no other beats it by over the tolerance."""
    remaining: int | None = None
    """About how many more results are likely before it is decided."""
    actions: list[Any] = dataclasses.field(default_factory=list)
    """The best `top`, best first. Left out, it is the one action."""
    notes: list[str] = dataclasses.field(default_factory=list)
    """Sentences on what limits this answer."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "actions", self.actions or [self.action])

    def __str__(self) -> str:
        low, high = self.interval
        within = f"{100 * self.confidence:g}% interval {cell_text(low)} to {cell_text(high)}"
        if not math.isfinite(high - low):
            within = "uncertain: too few results for an interval"
        others = "".join(f", then {action!r}" for action in self.actions[1:])
        whose = "The leader's" if others else "Its"
        text = (
            f"{'Decided' if self.decided else 'Best so far'}: {self.action!r}{others}, after "
            f"{counted(self.results, 'result')}. "
            f"{whose} {self.measure} is {cell_text(self.estimate)} ({within})."
        )
        more = f" About {self.remaining:,} more results are likely." if self.remaining else ""
        return "\n".join([text + more, *self.notes])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


class Question(NamedTuple):
    confidence: float
    tolerance: float
    top: int


class Evidence(NamedTuple):
    actions: Any  # a row for each result, as policies know them
    values: Floats
    sign: float  # 1 if higher values are better
    retired: list[int]
    times: Floats
    """When each was asked for. An import without times of its own has one time."""
    asked: Flags
    offers: NDArray[np.object_]
    """The names that each ask was limited to, or None."""
    tags: NDArray[np.object_]
    """A dict or None for each."""
    failures: Any
    """The actions that could not be evaluated, as policies know them."""
    exact: bool
    bounds: tuple[float, float] | None


def evidence_of(replica: Replica, plan: Plan) -> Evidence:
    results = replica.results()
    results.read_ahead()
    bounds = plan.facts.get("bounds")
    return Evidence(
        actions=replica.codec.tried(results.actions, results.contexts),
        values=results.values,
        sign=sign_of(plan.goal),
        retired=sorted(replica.retired),
        times=results.times_asked,
        asked=results.ids > 0,
        offers=results.offers,
        tags=results.tags,
        failures=results.failed_actions,
        exact=plan.facts.get("exact", False),
        bounds=bounds and tuple(bounds),
    )


class Assessor(ABC):
    """Says what the results on one kind of space show."""

    can_decide: ClassVar[bool] = False
    usual_tolerance: ClassVar[float] = 0.0
    can_list: ClassVar[bool] = False
    """Whether it can name the best few."""
    measure: ClassVar[str] = "Mean feedback"
    """What `standings` estimates."""

    def __init__(self, codec: Codec) -> None:
        self.codec, self.space = codec, codec.space

    def question(
        self, evidence: Evidence, confidence: float, tolerance: float | None, top: int
    ) -> Question:
        if top > 1 and not self.can_list:
            raise InputError(f"top = {top}: a study on {type(self.space).__name__} names one best")
        if top > 1 and top > (left := len(self.space) - len(evidence.retired)):
            raise InputError(f"top = {top}: there are only {left} to choose from")
        return Question(confidence, self.usual_tolerance if tolerance is None else tolerance, top)

    @abstractmethod
    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict: ...

    @abstractmethod
    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        """The columns name, results, estimate, low and high."""


def standings_frame(
    names: Sequence[Any], results: Any, estimate: Floats, half_width: Floats
) -> "pd.DataFrame":
    import pandas as pd

    low, high = estimate - half_width, estimate + half_width
    columns = {"name": names, "results": results, "estimate": estimate, "low": low, "high": high}
    return pd.DataFrame(columns)
