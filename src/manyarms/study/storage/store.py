"""What a study needs of the place where its log is kept, and that place in memory."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, ClassVar, Literal, NamedTuple

from manyarms.core.errors import StorageError
from manyarms.study.log.events import ADD, ASK, RETIRE, Event, Snapshot

Key = Literal["ticket", "target", "request"]


class Interrupted(StorageError):
    """The connection was lost within a write, which may or may not have been committed."""


class Outline(NamedTuple):
    tickets: int
    has_totals: bool
    events: Sequence[Event]
    """The adds, the retirements and the asks that are still open."""


class Store(ABC):
    """Between `begin` and `commit` or `rollback`, nobody else writes."""

    is_durable: ClassVar[bool] = False
    name = "the study in memory"
    short_name = "study"

    @abstractmethod
    def last_number(self) -> int: ...

    @abstractmethod
    def events_after(self, number: int, limit: int | None = None) -> Sequence[Event]: ...

    @abstractmethod
    def find(self, key: Key, value: Any) -> Sequence[Event]:
        """The closing of a ticket, the corrections of a result, or the event of a request."""

    @abstractmethod
    def columns(
        self, kinds: Sequence[str], names: Sequence[str], after: int, upto: int
    ) -> list[Sequence[Any]]:
        """Some attributes of the events of some kinds, which is far quicker than whole events."""

    @abstractmethod
    def outline(self, upto: int) -> Outline: ...

    @abstractmethod
    def ask_of(self, ticket: int) -> Event: ...

    def begin(self) -> None:
        return

    @abstractmethod
    def commit(self, events: Sequence[Event], token: int) -> None:
        """Append the events. When this returns they are on disk."""

    @abstractmethod
    def has_committed(self, number: int, token: int) -> bool:
        """Whether the commit with this token, whose first event had this number, went through."""

    def rollback(self) -> None:
        return

    def snapshot(self, code: str) -> Snapshot | None:
        return None

    def keep(self, snapshot: Snapshot) -> None:
        return

    def close(self) -> None:
        return


class MemoryStore(Store):
    def __init__(self) -> None:
        self._events: list[Event] = []
        self._asks: list[Event] = []
        self._closings: dict[int, Event] = {}
        self._others: defaultdict[tuple[Key, Any], list[Event]] = defaultdict(list)

    def last_number(self) -> int:
        return len(self._events)

    def events_after(self, number: int, limit: int | None = None) -> Sequence[Event]:
        return self._events[number : limit and number + limit]

    def find(self, key: Key, value: Any) -> Sequence[Event]:
        if key == "ticket":
            return [self._closings[value]] if value in self._closings else []
        return self._others.get((key, value), [])

    def columns(
        self, kinds: Sequence[str], names: Sequence[str], after: int, upto: int
    ) -> list[Sequence[Any]]:
        events = [event for event in self._events[after:upto] if event.kind in kinds]
        return [list(map(attrgetter(name), events)) for name in names]

    def outline(self, upto: int) -> Outline:
        events = self._events[:upto]
        closed = {event.ticket for event in events if event.kind != ASK}
        lasting = [
            event
            for event in events
            if event.kind in (ADD, RETIRE) or (event.kind == ASK and event.ticket not in closed)
        ]
        tickets = sum(event.kind == ASK for event in events)
        return Outline(tickets, any(event.total for event in events), lasting)

    def ask_of(self, ticket: int) -> Event:
        return self._asks[ticket - 1]

    def commit(self, events: Sequence[Event], token: int) -> None:
        self._events += events
        for event in events:
            if event.kind == ASK:
                self._asks.append(event)
            elif event.ticket:
                self._closings[event.ticket] = event
            elif event.target:
                self._others["target", event.target].append(event)
            if event.request is not None:
                self._others["request", event.request].append(event)

    def has_committed(self, number: int, token: int) -> bool:
        return False  # memory has no connection to lose
