"""`evaluate`: off-policy evaluation."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from manyarms.analysis.notes import some_of
from manyarms.core.annotations import UNCHECKED, Name, TableSource
from manyarms.core.errors import InputError
from manyarms.core.settings import Fraction, Real, checked
from manyarms.core.text import cell_text, counted, rounded
from manyarms.evaluation.decisions import decisions_of
from manyarms.evaluation.logs import DecisionLog, RawContexts, Request, read_log
from manyarms.evaluation.outcomes import modelled_blocks
from manyarms.evaluation.tallies import Tallies
from manyarms.evaluation.targets import Constant, FunctionTarget, StudyTarget, Target
from manyarms.inference.off_policy import BettingTally, Estimate, evident_floor
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.linear.encoding import Headings
from manyarms.study.kinds import codec_of
from manyarms.study.policy_copies import PolicyCopies
from manyarms.study.study import Study

if TYPE_CHECKING:
    import pandas as pd

_TOO_FEW = 30
_THIN = 0.9
Chances = Name | Mapping[str, float]


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluation:
    """What the target would have earned in the mean, by the doubly robust estimate."""

    estimate: float
    interval: tuple[float, float]
    confidence: float
    effective_size: float
    """About how many rows chosen by the target itself would tell as much as this log."""
    rows: int
    logged: float
    """The mean value that the log itself earned."""
    table: "pd.DataFrame" = dataclasses.field(repr=False)
    notes: list[str]
    """Sentences on what limits this answer."""

    @property
    def summary(self) -> str:
        low, high = self.interval
        shown = functools.partial(rounded, width=min(high - low, abs(self.estimate) or high - low))
        return (
            f"The target would have earned {shown(self.estimate)} a decision "
            f"({100 * self.confidence:g}% interval {shown(low)} to {shown(high)}), where the log "
            f"earned {shown(self.logged)}. Its {counted(self.rows, 'row')} have an effective size "
            f"of {cell_text(self.effective_size)}."
        )

    def __str__(self) -> str:
        return "\n".join([self.summary, *self.notes])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def _own(name: str, study: Study) -> str:
    """A history's own column gives way to a part of the context with its name."""
    codec = codec_of(study.space)
    is_default = name in ("arm", "value", "probability")
    parts = codec.context_columns if codec.is_flat and is_default else ()
    while name in map(str.casefold, parts):
        name += "_"
    return name


def _bounds(log: DecisionLog, bounds: Any, notes: list[str]) -> tuple[float, float]:
    least = min(float(batch.values.min()) for batch in log.batches)
    most = max(float(batch.values.max()) for batch in log.batches)
    if bounds is not None:
        if not bounds[0] <= least <= most <= bounds[1] or bounds[0] == bounds[1]:
            raise InputError(f"bounds = {bounds}, but the values run from {least:g} to {most:g}")
        return bounds[0], bounds[1]
    if least >= 0 and most <= 1:
        return 0.0, 1.0
    low, high = (least, most) if least < most else (min(least, 0.0), max(most, 0.0))
    notes.append(
        f"The interval takes every value to lie from {low:g} to {high:g}, as those in the log do. "
        "If others are possible, give the bounds."
    )
    return low, high


def _floor(log: DecisionLog, given: float | None) -> float:
    chances = [batch.probabilities for batch in log.batches]
    lowest, highest = min(each.min() for each in chances), max(each.max() for each in chances)
    if given is None:
        rows = sum(int((each <= 1.001 * lowest).sum()) for each in chances)
        return evident_floor(float(lowest), rows, float(highest), len(log.arms))
    if lowest < 0.999 * given:
        raise InputError(f"floor = {given}, but the log has a probability of {lowest:g}")
    return min(given, float(lowest))


def _target(log: DecisionLog, target: Any, known: list[str]) -> Target:
    if isinstance(target, PolicyCopies):
        return StudyTarget(log, target)
    if callable(target):
        return FunctionTarget(log, target)
    if isinstance(target, str) and target == "uniform":
        return Target(log)
    return Constant(log, target, known)


def _limits(
    tally: BettingTally, target: Target, untried: float, bounds: tuple[float, float]
) -> list[str]:
    notes, size = [], tally.effective_size
    if size < _TOO_FEW:
        share = tally.heaviest / tally.weight if tally.weight else 0.0
        notes.append(
            "This log cannot tell what the target would earn: its effective size is only "
            f"{size:.3g}"
            + (f", and one row carries {share:.0%} of the weight." if share > 0.2 else ".")
        )
    if untried > 0:
        names = some_of(map(repr, sorted(target.unlogged)), len(target.unlogged))
        notes.append(
            f"The log never tried {names}, which the target would choose for {untried:.1%} of "
            "the rows. The interval allows for any value there."
        )
    elif (covered := tally.weight / tally.rows) < _THIN and not tally.has_overlap:
        notes.append(
            f"The weights average {covered:.2f} and not 1, so the log seldom or never tried some "
            "of what the target would do. The interval allows for any value there."
        )
    elif not tally.has_overlap:
        notes.append(
            "The log does not show that every arm always had a chance, so the interval allows for "
            f"untried choices that earn anything from {bounds[0]:g} to {bounds[1]:g}. If you know "
            "the least chance that any arm had, give it as the floor."
        )
    return notes


@checked
def evaluate(
    log: Annotated[TableSource | Study, UNCHECKED],
    target: Annotated[Chances | Callable[[dict[str, Any]], Chances] | Study, UNCHECKED],
    action: str | None = None,
    value: str | None = None,
    probability: str | None = None,
    context: Headings = (),
    categorical: Headings = (),
    confidence: Fraction = 0.95,
    bounds: tuple[Real, Real] | None = None,
    floor: Annotated[Real, Field(ge=0, le=1)] | None = None,
    encoding: str = DEFAULT_ENCODING,
    separator: str | None = None,
    decimal: str | None = None,
) -> Evaluation:
    """What `target` would have earned on a log of decisions, which may have been adaptive.

    Args:
        log: A file or a data frame with a row for each decision, oldest first; or a study.
        target: "uniform" over the logged arms; an arm's name; a dict of chances; a function from
            a dict of a row's other columns to either of those; or a study, as it stands.
        action: The column with the arm that was chosen. By default this and the next two are
            found by their headings, such as `arm`, `value` and `probability`.
        value: The column with its result.
        probability: The column with the chance that it had.
        context: Columns that were known before each choice, from which the values are modelled.
            Those of a study, as the log or as the target, are used without being named.
        categorical: Columns of the context that hold numbers, but are categories. Name the
            arm's column here to keep apart arms that differ only in letter case.
        bounds: The least and the greatest possible value. By default they are 0 and 1, if the
            values lie there, or else the extremes of the log.
        floor: The least chance that any arm had in any row. By default it is read from the log,
            or taken as 0 where that does not show it.

    Examples:
        >>> import pandas as pd
        >>> log = pd.DataFrame({"arm": 200 * ["A", "B"], "value": 100 * [1, 1, 1, 0]})
        >>> answer = ma.evaluate(log.assign(probability=0.5), "B")
        >>> print(f"{answer.estimate:.1f}")
        0.5
    """
    import pandas as pd

    notes, known = list[str](), list[str]()
    codecs = [codec_of(each.space) for each in (log, target) if isinstance(each, Study)]
    kinds = {n: True for codec in codecs for n in codec.numbers}
    kinds |= {n: False for codec in codecs for n in codec.categories}
    kinds |= dict.fromkeys(categorical, False)
    if isinstance(log, Study):
        action, value, probability = (
            _own(name, log)
            for name in (action or "arm", value or "value", probability or "probability")
        )
    request = Request(
        action,
        value,
        probability,
        numbers=[name for name in kinds if kinds[name]],
        categories=[name for name in kinds if not kinds[name]],
        either=[name for name in context if name not in kinds],
        rest=callable(target),
        is_history=isinstance(log, Study),
    )
    chooser = PolicyCopies(target) if isinstance(target, Study) else target
    is_open = None
    if isinstance(log, Study):
        known = list(map(str, log.space.names or ()))
        facts: Mapping[str, Any] = log.settings["facts"]
        bounds = bounds or facts.get("bounds")
        log, is_open, notes = decisions_of(log)
    rows = read_log(log, request, encoding, separator, decimal)
    rows = rows._replace(is_open=is_open if is_open is not None and is_open.any() else None)
    policy = _target(rows, chooser, known)
    low, high = _bounds(rows, bounds, notes)
    rows.rescale(low, high)

    tallies, untried = Tallies(rows, _floor(rows, floor)), 0.0
    modelled, held = [*kinds, *request.either], RawContexts.of(rows.batches[0])
    numbers = [name for name in modelled if name in held.numbers]
    categories = [name for name in modelled if name in held.categories]
    for first, block, means in modelled_blocks(rows, numbers, categories):
        chances = policy.chances(block, first)
        untried += float(chances[:, -1].sum()) / rows.rows
        tallies.add(first, block, chances, means)

    found, tally = tallies.estimates(confidence), tallies.told
    cells = low + (high - low) * np.array(list(found.values()))
    # Unlike the others, IPS does not follow a shift of the values.
    cells[0, 0] += low * (tally.weight / tally.rows - 1)
    estimate, *interval = cells[-1].tolist()
    return Evaluation(
        estimate,
        (interval[0], interval[1]),
        confidence,
        tally.effective_size,
        tally.rows,
        low + (high - low) * tallies.earned / tally.rows,
        pd.DataFrame(cells, list(found), list(Estimate._fields)),
        [*_limits(tally, policy, untried, (low, high)), *tallies.notes, *policy.notes, *notes],
    )
