"""The sentences in which a verdict says what limits it, for every kind of space."""

from collections.abc import Iterable

import numpy as np

from manyarms.core.text import cell_text, counted
from manyarms.data.lateness import FEW_OPEN, Lateness
from manyarms.data.results import Results
from manyarms.models.level import Level

_NAMED = 3
TOO_FEW = "The results are too few, or too much alike, to bound the mean."
NO_EXTREMES = (
    "This assumes that no outcome is both rarer than about one in thirty and large enough to "
    "change the order. With bounds, a study allows for any."
)


def some_of(names: Iterable[str], count: int) -> str:
    shown = [name for name, _ in zip(names, range(_NAMED), strict=False)]
    *others, last = [*shown, f"{count - _NAMED:,} more"] if count > _NAMED else shown
    return f"{', '.join(others)} and {last}" if others else last


def on_waiting(fewest: int) -> str:
    return (
        f"Without bounds, the leader and its closest rival need about {fewest} results each, so "
        "that a rare outcome has time to show. If results have no rare extremes, create the study "
        "with gaussian=True (--gaussian), and fewer may decide."
    )


def on_failures(trials: Results) -> list[str]:
    failed = int(trials.failed.sum())
    text = f"{counted(failed, 'trial')} of {len(trials):,} failed."
    return [f"{text} Nothing that mostly fails is recommended."] if failed else []


def on_open_tickets(lateness: Lateness, has_window: bool) -> list[str]:
    said, awaited = [], lateness.awaited
    if lateness.left_out:
        results = counted(lateness.left_out, "result")
        said.append(
            f"{awaited:,} tickets are open, so this leaves out {results} from the same time: those "
            "that come first may be unlike the rest."
        )
    if np.any(lateness.counts) and has_window:
        said.append(
            "Tickets within their window count as 0 for now, and the intervals allow for whatever "
            "they turn out to be."
        )
    elif np.any(lateness.counts) and awaited > FEW_OPEN:
        said.append(
            "The intervals allow for whatever the open tickets turn out to be. Cancel those that "
            "will get no result, or expire them with the value 0 if that is what silence means."
        )
    return said


def on_failing(names: Iterable[str], count: int) -> list[str]:
    return [f"Trials of {some_of(names, count)} have been failing."] if count else []


def on_change(results: Results | int, start: int, window_start: int = 0) -> list[str]:
    """The answer rests on the rows from `start`. A half-life alone gives `window_start`."""
    if not isinstance(results, int):
        start, window_start = results.told_before[[start, window_start]].tolist()
        results = results.told
    why = f"The results changed after about the first {start:,}"
    if start == window_start:
        why = "The policy has a half-life"
    text = f"{why}, so this answer is for now: it rests on the last {results - start:,}."
    return [text] if start else []


def on_drift(level: Level, sign: float) -> list[str]:
    way, swing = "higher" if sign * level.travel > 0 else "lower", float(np.ptp(level.shifts))
    how = f"over time, and are now about {cell_text(abs(level.travel))} {way} than at first"
    if abs(level.travel) < swing / 4:
        how = f"up and down over time, by about {cell_text(swing)}"
    return (
        [f"All results have drifted {how}. The estimates are for now."] if level.has_drifted else []
    )


def on_penalties(count: int) -> list[str]:
    text = (
        f"There are penalties, far worse than all other results, in {counted(count, 'trial')}. "
        "They count as merely the worst."
    )
    return [text] if count else []


def on_everyone(what: str) -> str:
    return (
        f"This is the best {what} to give everyone, with all {what}s compared on the same mix of "
        f"contexts. Give a context for the best {what} in it."
    )
