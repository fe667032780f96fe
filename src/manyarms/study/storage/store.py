"""Where a study's plan and log are kept. docs/studies.md describes the format."""

import json
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from manyarms.core.errors import InputError
from manyarms.study.events import ASK, Event, Snapshot

FORMAT = 1

_COLUMNS = "number, kind, time, ticket, action, context, detail, value"
_TABLES = [
    "CREATE TABLE manyarms_study (format INTEGER NOT NULL, plan TEXT NOT NULL)",
    """CREATE TABLE manyarms_events (
        number {key} PRIMARY KEY, kind TEXT NOT NULL, time DOUBLE PRECISION NOT NULL,
        ticket BIGINT, action TEXT, context TEXT, detail TEXT, value DOUBLE PRECISION)""",
    f"CREATE UNIQUE INDEX manyarms_closings ON manyarms_events (ticket) WHERE kind <> '{ASK}'",
    """CREATE TABLE manyarms_snapshot (
        number BIGINT NOT NULL, code TEXT NOT NULL, data {bytes} NOT NULL)""",
]


class Store(ABC):
    """Between `begin` and `commit` or `rollback`, nobody else writes."""

    is_durable: ClassVar[bool] = False
    name = "the study in memory"

    @abstractmethod
    def events_after(self, number: int) -> Sequence[Event]: ...

    @abstractmethod
    def closing(self, ticket: int) -> Event | None:
        """The tell or cancel of this ticket."""

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def commit(self, events: Sequence[Event]) -> None:
        """Append the events. When this returns they are on disk."""

    @abstractmethod
    def rollback(self) -> None: ...

    def snapshot(self, code: str) -> Snapshot | None:
        return None

    def keep(self, snapshot: Snapshot) -> None:
        return

    def close(self) -> None:
        return


class MemoryStore(Store):
    def __init__(self) -> None:
        self._events: list[Event] = []
        self._closings: dict[int | None, Event] = {}

    def events_after(self, number: int) -> Sequence[Event]:
        return self._events[number:]

    def closing(self, ticket: int) -> Event | None:
        return self._closings.get(ticket)

    def begin(self) -> None:
        pass

    def commit(self, events: Sequence[Event]) -> None:
        self._events += events
        for event in events:
            if event.kind != ASK:
                self._closings[event.ticket] = event

    def rollback(self) -> None:
        pass


_to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def _row(event: Event) -> tuple[Any, ...]:
    texts = [None if data is None else _to_json(data) for data in event[4:7]]
    return *event[:4], *texts, event.value


class SqlStore(Store):
    """The same SQL serves SQLite and PostgreSQL; a subclass supplies what differs."""

    is_durable = True
    placeholder: ClassVar[str]
    column_types: ClassVar[dict[str, str]]
    begin_writing: ClassVar[str]

    def __init__(self, name: str, connect: Callable[[], Any], failure: type[Exception]) -> None:
        self.name, self._connect, self._failure = name, connect, failure
        self._connection: Any = None
        self._plan: str | None = None

    def _reconnect(self) -> None:
        self._connection = self._connect()
        self._finalizer = weakref.finalize(self, self._connection.close)
        if self._plan and self.run("SELECT plan FROM manyarms_study") != [(self._plan,)]:
            self.close()
            raise InputError(f"{self.name} now holds another study; open it again")

    @abstractmethod
    def holds_study(self) -> bool: ...

    def explain(self, error: Exception) -> str:
        return " ".join(str(error).split())

    def run(self, sql: str, values: Any = (), many: bool = False) -> list[Any]:
        try:
            if self._connection is None:
                self._reconnect()
            cursor = self._connection.cursor()
            (cursor.executemany if many else cursor.execute)(
                sql.replace("?", self.placeholder), values
            )
            return cursor.fetchall() if cursor.description else []
        except self._failure as error:
            reason = self.explain(error)
        # Closing undoes any open transaction, and the next call connects afresh.
        self.close()
        raise InputError(f"{self.name}: {reason}")

    def initialize(self, plan: str, events: Sequence[Event]) -> None:
        self.run("BEGIN")
        for table in _TABLES:
            self.run(table.format(**self.column_types))
        self.run("INSERT INTO manyarms_study VALUES (?, ?)", (FORMAT, plan))
        self.commit(events)

    def plan(self) -> str:
        rows = self.run("SELECT format FROM manyarms_study") if self.holds_study() else []
        if len(rows) != 1:
            raise InputError(f"{self.name} does not hold a manyarms study")
        if rows[0][0] != FORMAT:
            raise InputError(
                f"{self.name} is a study in format {rows[0][0]}, and this manyarms reads format "
                f"{FORMAT}; upgrade manyarms"
            )
        self._plan = str(self.run("SELECT plan FROM manyarms_study")[0][0])
        return self._plan

    def _events(self, condition: str, values: Iterable[int]) -> list[Event]:
        rows = self.run(f"SELECT {_COLUMNS} FROM manyarms_events WHERE {condition}", values)
        try:
            return [
                Event._make((*row[:4], *[text and json.loads(text) for text in row[4:7]], row[7]))
                for row in rows
            ]
        except (ValueError, TypeError):
            raise InputError(f"{self.name} is damaged: its log holds invalid JSON") from None

    def events_after(self, number: int) -> list[Event]:
        events = self._events("number > ? ORDER BY number", (number,))
        if events and events[-1].number != number + len(events):
            raise InputError(f"{self.name} is damaged: events are missing from its log")
        return events

    def closing(self, ticket: int) -> Event | None:
        return next(iter(self._events(f"ticket = ? AND kind <> '{ASK}'", (ticket,))), None)

    def begin(self) -> None:
        self.run(self.begin_writing)

    def commit(self, events: Sequence[Event]) -> None:
        insert = f"INSERT INTO manyarms_events ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self.run(insert, list(map(_row, events)), many=True)
        self.run("COMMIT")

    def rollback(self) -> None:
        if self._connection is not None:
            with suppress(InputError):
                self.run("ROLLBACK")

    def snapshot(self, code: str) -> Snapshot | None:
        rows = self.run(
            "SELECT number, code, data FROM manyarms_snapshot WHERE code = ? "
            "AND number <= (SELECT max(number) FROM manyarms_events)",
            (code,),
        )
        return Snapshot._make(rows[0]) if rows else None

    def keep(self, snapshot: Snapshot) -> None:
        # It is only a cache: failing to keep it must not fail what was already committed.
        try:
            self.begin()
            self.run("DELETE FROM manyarms_snapshot")
            self.run("INSERT INTO manyarms_snapshot VALUES (?, ?, ?)", snapshot)
            self.run("COMMIT")
        except BaseException as error:
            self.rollback()
            if not isinstance(error, InputError):
                raise

    def close(self) -> None:
        if self._connection is not None:
            self._connection = None
            self._finalizer()
