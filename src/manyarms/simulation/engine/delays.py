"""Results on their way from the environment to the policy, when they come late or in batches."""

import dataclasses
import inspect
import reprlib
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from pydantic import PlainValidator

from manyarms.core.arrays import (
    MAX_ENTRIES,
    Fields,
    Integers,
    Numbers,
    as_floats,
    fields,
    read_only,
)
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.jit.slots import get, put, repeated
from manyarms.core.protocol import needs_service
from manyarms.core.settings import MAX_HORIZON, describe

MAX_WAIT = MAX_ENTRIES // 10
_DRAWN_AT_ONCE = 2**14
_NONE = 0  # rounds count from 1


def _as_delays(values: Any) -> Integers:
    is_whole = isinstance(values, np.ndarray) and values.dtype == np.int64 and values.ndim == 1
    if is_whole and values.size and 0 <= values.min() <= values.max() <= MAX_HORIZON:
        whole: Integers = values.copy()
        return whole
    delays = as_floats(values if np.iterable(values) else [values], "delay", 1)
    if not (usable := (delays >= 0) & (delays == np.floor(delays))).all():
        raise InputError(
            f"a delay must be a whole number of rounds, or infinite, not {delays[~usable][0]:g}"
        )
    return np.minimum(delays, MAX_HORIZON).astype(np.int64)


def _require_delay(value: Any) -> Any:
    if callable(value):
        return value
    if isinstance(value, bool | str) or not (np.isscalar(value) or np.iterable(value)):
        raise ValueError("should be a number of rounds, a list of them, or a function of rng")
    delays = _as_delays(value)
    return int(delays[0]) if len(delays) == 1 else read_only(delays)


Delay = Annotated[float | Sequence[float] | Callable[..., Numbers], PlainValidator(_require_delay)]


@dataclasses.dataclass(frozen=True, eq=False)
class Lateness:
    """The result of round t is told after round `t + delay`, or at the end of that one's batch."""

    delay: Any = 0
    batch: int = 1

    @classmethod
    def of(cls, delay: Any, batch: int | None) -> Self:
        """From checked arguments, where None means none."""
        return cls(0 if delay is None else delay, batch or 1)

    def __bool__(self) -> bool:
        return self.batch > 1 or self.is_random or self.delay > 0

    @property
    def is_random(self) -> bool:
        return not isinstance(self.delay, int)

    @property
    def settings(self) -> dict[str, Any]:
        return {"delay": describe(self.delay), "batch": self.batch} if self else {}

    def waits(self, rng: Generator, played: int, horizon: int) -> Integers:
        """Of the next rounds' results. If the delay is fixed, these repeat for ever."""
        count = min(_DRAWN_AT_ONCE if self.is_random else self.batch, horizon - played)
        _require_short(count - 1)
        waits = self._drawn(rng, count) if self.is_random else np.full(count, self.delay)
        if self.batch > 1:
            due = played + 1 + np.arange(count) + waits
            waits += -due % self.batch
        return waits

    def _drawn(self, rng: Generator, count: int) -> Integers:
        if not callable(self.delay):
            chosen: Integers = self.delay[rng.integers(len(self.delay), size=count)]
            return chosen
        if "size" in inspect.signature(self.delay).parameters:
            drawn = self.delay(rng, size=count)
        else:
            drawn = [self.delay(rng) for _ in range(count)]
        if np.shape(drawn) != (count,):
            raise InputError(
                "delay(rng) must give one number, or delay(rng, size) that many; "
                f"{count:,} rounds got {reprlib.repr(drawn)}"
            )
        return _as_delays(drawn)


def _require_short(wait: int) -> None:
    if wait > MAX_WAIT:
        raise InputError(f"a result would wait {wait:,} rounds; the limit is {MAX_WAIT:,}")


@compiled
class DelayQueue(NamedTuple):
    """A timing wheel. Round t has the place `t % capacity`, which is a power of 2 above any wait.

    The results due after one round form a linked list, in the order of their own rounds.
    """

    horizon: int
    is_random: bool
    waits: Integers
    results: Any  # slots of (action, feedback, note)
    following: Integers  # (capacity,) the next result in the same list
    first: Integers  # (capacity,) of the list due after this round
    last: Integers  # (capacity,)
    counters: Fields

    def hold(self, round_: int, action: Any, feedback: float, note: Any) -> None:
        counters, mask = self.counters[0], len(self.first) - 1
        due = round_ + self.waits[counters["waits"]]
        counters["waits"] += 1
        counters["held"] = round_
        if counters["waits"] == len(self.waits) and not self.is_random:
            counters["waits"] = 0
        if due <= self.horizon:
            put(self.results, round_ & mask, (action, feedback, note))
            self.following[round_ & mask] = _NONE
            if self.first[due & mask] == _NONE:
                self.first[due & mask] = round_
            else:
                self.following[self.last[due & mask] & mask] = round_
            self.last[due & mask] = round_

    def deliver(self, round_: int, policy: Any) -> bool:
        """Tell the policy what is due. False if it needs service before the rest can be told."""
        mask = len(self.first) - 1
        sent = self.first[round_ & mask]
        while sent != _NONE:
            action, feedback, note = get(self.results, sent & mask)
            policy.update(action, feedback, note)
            sent = self.following[sent & mask]
            self.first[round_ & mask] = sent
            if sent != _NONE and needs_service(policy):
                return False
        return True

    def is_delivering(self, round_: int) -> bool:
        """Whether this round has been played, and only its deliveries remain."""
        return bool(self.counters[0]["held"] == round_)

    def with_waits(self, waits: Integers, played: int) -> "DelayQueue":
        """Ready for these waits in the rounds after `played`."""
        self.counters[0]["waits"] = 0
        longest = int(waits.max())
        if played + len(waits) + longest > self.horizon:
            arrives = played + 1 + np.arange(len(waits)) + waits <= self.horizon
            longest = int(waits.max(where=arrives, initial=0))
        _require_short(longest)
        capacity = len(self.first)
        times = (1 << longest.bit_length()) // capacity
        if times <= 1:
            return self._replace(waits=waits)
        first, coming = np.zeros(times * capacity, np.int64), played + 1 + np.arange(capacity)
        first[coming % len(first)] = self.first[coming % capacity]
        results, following, last = repeated((self.results, self.following, self.last), times)
        return self._replace(
            waits=waits, results=results, following=following, first=first, last=last
        )


def empty_queue(lateness: Lateness, horizon: int, slot: Any) -> DelayQueue:
    """`slot` is slots for one result. The queue has no waits yet."""
    following, first, last = (np.zeros(1, np.int64) for _ in range(3))
    waits, counters = np.zeros(0, np.int64), fields(waits=0, held=0)
    return DelayQueue(horizon, lateness.is_random, waits, slot, following, first, last, counters)
