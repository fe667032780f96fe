"""A verdict, and what one is drawn from."""

import dataclasses
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray

from manyarms.core.annotations import Action
from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.errors import InputError
from manyarms.core.protocol import Policy, sign_of
from manyarms.core.text import counted, finite_or_none, rounded
from manyarms.study.codecs.base import Codec
from manyarms.study.plan import Plan
from manyarms.study.replica import Replica
from manyarms.study.tables.dates import dated

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


Fit = TypeVar("Fit")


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
    context: object = None  # as the log keeps it

    @property
    def has_context(self) -> bool:
        return self.context is not None

    @property
    def contextual_measure(self) -> str:
        """What a verdict's interval is for, in a study that has contexts."""
        return f"mean feedback {'in this context' if self.has_context else 'over all contexts'}"


class Evidence(NamedTuple):
    actions: NDArray[Any]  # a row for each result, as policies know them
    values: Floats
    sign: float  # 1 if higher values are better
    retired: list[int]
    times: Floats
    """When each was asked for. An import without dates of its own has one time."""
    asked: Flags
    offers: NDArray[np.object_]
    """The names that each ask was limited to, or None."""
    tags: NDArray[np.object_]
    """A dict or None for each."""
    failures: NDArray[Any]
    """The actions that could not be evaluated, as policies know them."""
    exact: bool
    bounds: tuple[float, float] | None
    ids: Integers
    names: NDArray[np.object_]
    """The actions as users know them."""
    additions: Floats
    """The times at which arms were added or brought back."""
    control: str | None
    contexts: Any
    """As the log keeps them, or None."""
    half_life: float | None

    def among(self, rows: Integers) -> "Evidence":
        columns = "actions", "values", "times", "asked", "offers", "tags", "ids", "names"
        own = {name: getattr(self, name)[rows] for name in columns}
        return self._replace(**own, contexts=None if self.contexts is None else self.contexts[rows])


def evidence_of(replica: Replica, plan: Plan) -> Evidence:
    results = replica.results()
    results.read_ahead()
    bounds, contexts = plan.facts.get("bounds"), results.contexts
    times, tags, asked = results.times_asked, results.tags, results.ids > 0
    return Evidence(
        actions=replica.codec.tried(results.actions, contexts),
        values=results.values,
        sign=sign_of(plan.goal),
        retired=sorted(replica.retired),
        times=times if replica.codec.space.family == "dueling" else dated(times, tags, asked),
        asked=asked,
        offers=results.offers,
        tags=tags,
        failures=results.failed_actions,
        exact=plan.facts.get("exact", False),
        bounds=bounds and tuple(bounds),
        ids=results.ids,
        names=results.names,
        additions=results.additions,
        control=plan.extras.get("control"),
        contexts=contexts,
        half_life=getattr(plan.policy, "half_life", None),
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

    def standings_among(self, evidence: Evidence, rows: Integers) -> "pd.DataFrame":
        """For the kind of context or tag that these results have."""
        # A new assessor, so that this one keeps its fit of all the results.
        return type(self)(self.codec).standings(evidence.among(rows))

    def stops(self, policy: Policy) -> bool:
        """Whether `run` ends once the verdict is decided."""
        return self.can_decide

    def is_decided(self, evidence: Evidence, learner: Replica, question: Question) -> bool:
        return self.verdict(evidence, learner, question).decided

    def figure(self, evidence: Evidence) -> "Figure":
        from manyarms.report.standings import standings_figure

        return standings_figure(self.standings(evidence), self.measure)


class Modeller(Assessor, Generic[Fit]):
    """An assessor whose verdict, table and figure all come from one fit."""

    _last: tuple[Evidence, Fit] | None = None

    @abstractmethod
    def fit(self, evidence: Evidence) -> Fit: ...

    def fitted(self, evidence: Evidence) -> Fit:
        if self._last is None or self._last[0] is not evidence:
            self._last = evidence, self.fit(evidence)
        return self._last[1]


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
