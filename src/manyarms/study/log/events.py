"""The log of a study, which is the only truth about it. docs/storage.md describes each kind."""

import math
from typing import Any, NamedTuple

from manyarms.core.annotations import Action, Context

ASK, TELL, CANCEL, FAIL, OBSERVE = "ask", "tell", "cancel", "fail", "observe"
AMEND, RETRACT, ADD, RETIRE = "amend", "retract", "add", "retire"
CLOSINGS = (TELL, CANCEL, FAIL)
OUTCOMES = (*CLOSINGS, OBSERVE)
CORRECTIONS = (AMEND, RETRACT)
# A tell's detail: its value stands in for one that has not come, or its action is not the ask's.
EXPIRED, CHANGED = "expired", "changed"
# An amendment's detail: its value replaces the 0 that the window gave.
LATE = "late"

Tags = dict[str, str | float | bool | None]


class Total(NamedTuple):
    """What a row that sums up many results says beside their mean, as an event has it."""

    count: int | None = None  # type: ignore[assignment]
    squares: float | None = None  # None for one value that was seen so many times
    sem: float | None = None


class Event(NamedTuple):
    """Actions and contexts are as users know them, and are plain data."""

    number: int  # from 1, with no gaps
    kind: str
    time: float  # seconds since 1970
    ticket: int | None = None
    action: Any = None
    context: Any = None
    detail: Any = None
    value: float | None = None
    tags: Tags | None = None
    probability: float | None = None
    target: int | None = None  # the id of the result that this corrects
    request: str | None = None  # the caller's idempotency key
    stamp: int | None = None  # drawn at random for the call that logged this
    origin: str | None = None  # the row or the sheet that an observation was read from
    slot: int | None = None  # the place in a list, from 1
    # If this sums up many results, `value` is their mean.
    count: int | None = None  # type: ignore[assignment]
    squares: float | None = None  # the sum of their squared deviations from `value`
    sem: float | None = None  # the standard error of `value`, if their count is unknown
    metrics: dict[str, Any] | None = None  # those beyond `value`

    @property
    def id(self) -> int:
        """Of a result. Those that nobody asked for have negative ones, apart from the tickets'."""
        return self.ticket or -self.number

    @property
    def total(self) -> Total | None:
        is_single = self.count is None and self.sem is None
        return None if is_single else Total(self.count, self.squares, self.sem)


def ask_detail(available: list[str] | None, unlike: int) -> Any:
    """`unlike` is how many of the asks just before it this one had to differ from."""
    return {"available": available, "unlike": unlike} if unlike else available


def ask_limits(detail: Any) -> tuple[list[str] | None, int]:
    if isinstance(detail, dict):
        return detail.get("available"), detail.get("unlike", 0)
    return detail, 0


class Ticket(NamedTuple):
    """Something to try. Tell the study its result by `id`."""

    id: int
    action: Action
    context: Context = None
    probability: float | None = None
    """The chance with which the action was chosen, if the policy knows it."""
    tags: Tags | None = None
    conditions: dict[str, Any] | None = None
    """The arm's own cells, if the arms came from a table."""

    def __hash__(self) -> int:
        return hash(self.id)


class Source(NamedTuple):
    """The name of a row: the study that first recorded it, the call's stamp, and its id there.

    A copy of a study draws stamps of its own, so only the rows from before it was made have the
    same names in both. Without an id, this names a sheet.
    """

    study: str
    stamp: str = ""
    id: int | None = None
    sheet: "Source | None" = None
    """The one that someone added the row to, by which others may have read it."""

    def __str__(self) -> str:
        # Where a copy's suffix would be, since every reader of format 4 passes over that.
        sheet = f"-{self.sheet.study}_{self.sheet.stamp}" if self.sheet else ""
        return f"{self.study}{sheet}.{self.stamp}" + ("" if self.id is None else f".{self.id}")


class Cells(NamedTuple):
    """What a row of a sheet or an export shows of a trial, to compare with what a study holds."""

    action: tuple[str, ...]
    context: tuple[str, ...]  # a cell for each part
    context_json: str  # or one for all
    conditions: tuple[tuple[int, str], ...]  # each with its column in the table of arms


class Written(NamedTuple):
    """A row of a sheet or an export, as it stands there."""

    source: Source
    place: str
    cells: Cells
    value: str


class Row(NamedTuple):
    """A checked result from a list or a table. One that the study holds may lack its action."""

    action: Any
    value: float  # NaN for a failure, or if it is still to be filled in
    context: Any = None
    tags: Tags | None = None
    time: float | None = None
    probability: float | None = None
    failure: str | None = None  # its reason
    written: Written | None = None
    total: Total | None = None
    figures: frozenset[str] = frozenset()
    """Those of a total's tags that are further measures, and do not say what it is a total of."""

    @property
    def is_blank(self) -> bool:
        return self.failure is None and math.isnan(self.value)


class Snapshot(NamedTuple):
    number: int  # of the last event that it includes
    code: str  # a digest of the code that wrote it
    data: bytes
