"""A verdict, and what one is drawn from."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from manyarms.core.arrays import Floats
from manyarms.core.text import cell_text, counted
from manyarms.study.codecs.base import Codec
from manyarms.study.learner import Agent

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
    """For duels: at this confidence, no other item beats it by more than the tolerance."""
    remaining: int | None = None
    """For duels: about how many more comparisons are likely before it is decided."""

    def __str__(self) -> str:
        low, high = self.interval
        within = f"{100 * self.confidence:g}% interval {cell_text(low)} to {cell_text(high)}"
        if not math.isfinite(high - low):
            within = "uncertain: too few results for an interval"
        text = (
            f"{'Decided' if self.decided else 'Best so far'}: {self.action!r}, after "
            f"{counted(self.results, 'result')}. "
            f"Its {self.measure} is {cell_text(self.estimate)} ({within})."
        )
        more = f" About {self.remaining:,} more comparisons are likely." if self.remaining else ""
        return text + more

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


class Evidence(NamedTuple):
    actions: Any  # a row for each result, as policies know them
    values: Floats
    sign: float  # 1 if higher values are better
    retired: list[int]


class Assessor(ABC):
    """Says what the results on one kind of space show."""

    can_decide: ClassVar[bool] = False
    measure: ClassVar[str] = "Mean feedback"
    """What `standings` estimates."""

    def __init__(self, codec: Codec) -> None:
        self.codec, self.space = codec, codec.space

    @abstractmethod
    def verdict(
        self, evidence: Evidence, learner: Agent, confidence: float, tolerance: float
    ) -> Verdict: ...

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
