"""A study in SQL tables. docs/storage.md describes the format."""

import json
import logging
import time
import weakref
from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any, ClassVar

from manyarms.core.errors import InputError, StorageError
from manyarms.study.log.events import ADD, ASK, CORRECTIONS, RETIRE, Event, Snapshot
from manyarms.study.storage.packing import with_vectors, without_vectors
from manyarms.study.storage.schema import FORMAT, FORMAT_1, RELATIONS, upgrade
from manyarms.study.storage.store import Interrupted, Key, Outline, Store

# Long enough for a server to restart.
RECONNECT_SECONDS = 20.0
NOTICE_SECONDS = 3.0
"""A wait for a lock is explained once it has lasted so long."""

_JSON = ("action", "context", "detail", "tags", "metrics")
_EXPRESSIONS = {"id": "COALESCE(ticket, -number)"}

_to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def _each_to_json(cells: Sequence[Any]) -> list[str | None]:
    """The rows of an import share their actions and tags, and each is encoded once."""
    texts: dict[int, str | None] = {id(None): None}
    for cell in cells:
        if id(cell) not in texts:
            texts[id(cell)] = _to_json(cell)
    return [texts[id(cell)] for cell in cells]


def _filled_columns(events: Sequence[Event], token: int) -> dict[str, Sequence[Any]]:
    """Most columns are empty in any one commit, and binding a NULL takes as long as a number."""
    empty = (None,) * len(events)
    cells, width = tuple(chain.from_iterable(events)), len(Event._fields)
    columns: dict[str, Sequence[Any]] = {
        name: column
        for place, name in enumerate(Event._fields)
        if (column := cells[place::width]) != empty
    }
    if "context" in columns:
        columns["context"], vectors = zip(*map(without_vectors, columns["context"]), strict=True)
        if vectors != empty:
            columns["vectors"] = vectors
    for name in columns.keys() & _JSON:
        columns[name] = _each_to_json(columns[name])
    columns["token"] = (token, *empty[1:])
    return columns


def _from_json(texts: Sequence[str | None]) -> list[Any]:
    """Equal texts give the same object, and are parsed once."""
    distinct = [text for text in dict.fromkeys(texts) if text is not None]
    parsed = dict(zip(distinct, json.loads(f"[{','.join(distinct)}]"), strict=True))
    return list(map(parsed.get, texts))  # type: ignore[arg-type]


class SqlStore(Store):
    """The same SQL serves SQLite and PostgreSQL; a subclass supplies what differs."""

    is_durable = True
    placeholder: ClassVar[str]
    column_types: ClassVar[dict[str, str]]
    begin_writing: ClassVar[str]
    begin_upgrading: ClassVar[str]
    add_keys: ClassVar[list[str]]

    def __init__(self, name: str, failure: type[Exception], suffix: str = "") -> None:
        self.name, self._failure = name, failure
        words = {each: f'"manyarms_{each}{suffix}"' for each in RELATIONS} | self.column_types
        placeholder = self.placeholder
        self._spelled: Callable[[str], str] = lru_cache(
            lambda sql: sql.format(**words).replace("?", placeholder)
        )
        self._connection: Any = None
        self._plan: str | None = None
        self._is_writing = False
        self._gave_up = -RECONNECT_SECONDS

    @abstractmethod
    def connect(self) -> Any: ...

    @abstractmethod
    def execute(self, sql: str, values: Any, many: bool) -> list[Any]: ...

    @abstractmethod
    def require_study(self) -> None: ...

    @abstractmethod
    def explain(self, error: Exception) -> InputError | StorageError:
        """`Interrupted` if connecting afresh may help."""

    @abstractmethod
    def create(self, plan: str, events: Sequence[Event]) -> None: ...

    def prepare(self) -> None:
        """Set up a connection, now that it is known to lead to a study of this format."""

    def disconnect(self) -> Callable[[], None]:
        """What closes the connection. It must not refer to this store."""
        return self._connection.close  # type: ignore[no-any-return]

    def say_waiting(self, cause: str) -> None:
        logging.getLogger("manyarms").warning("Waiting for %s: %s.", self.name, cause)

    def _reconnect(self) -> None:
        self._connection = self.connect()
        self._finalizer = weakref.finalize(self, self.disconnect())
        if self._plan:
            found = self.execute(self._spelled("SELECT plan FROM {study}"), (), False)
            if found != [(self._plan,)]:
                self.close()
                raise InputError(f"{self.name} now holds another study; open it again")
            self.prepare()

    def run(self, sql: str, values: Any = (), many: bool = False) -> list[Any]:
        """Outside a write, a lost connection is made again for as long as a restart may take."""
        deadline, pause = 0.0, 0.0
        while True:
            try:
                if self._connection is None:
                    self._reconnect()
                return self.execute(self._spelled(sql), values, many)
            except self._failure as cause:
                error = self.explain(cause)
            except KeyboardInterrupt:
                self.close()
                raise
            # Raised out here, the error keeps no link to the driver's, which may show a password.
            was_writing, now = self._is_writing, time.monotonic()
            self.close()
            if was_writing or not isinstance(error, Interrupted):
                raise error
            # Those who queued behind a caller that has just given up do not each wait again.
            deadline = deadline or now + RECONNECT_SECONDS * (now > self._gave_up + 1)
            if self._plan is None or (pause and now >= deadline):
                self._gave_up = now
                raise StorageError(str(error))
            time.sleep(pause)
            pause = min(2 * pause + 0.02, 0.5)

    def initialize(self, plan: str, events: Sequence[Event]) -> None:
        self.run("BEGIN")
        self._is_writing = True
        for statement in FORMAT_1 + upgrade(1, self.add_keys):
            self.run(statement)
        self.run("INSERT INTO {study} VALUES (?, ?)", (FORMAT, plan))
        self.commit(events, 0)

    def _format(self) -> int:
        rows = self.run("SELECT format FROM {study}")
        if len(rows) != 1:
            raise InputError(f"{self.name} does not hold a manyarms study")
        if rows[0][0] not in range(1, FORMAT + 1):
            raise InputError(
                f"{self.name} is a study in format {rows[0][0]}, and this manyarms reads up to "
                f"format {FORMAT}; upgrade manyarms"
            )
        return int(rows[0][0])

    def migrate(self) -> None:
        """From an earlier format, in one transaction. No event changes."""
        self.run(self.begin_upgrading)
        self._is_writing = True
        for statement in upgrade(self._format(), self.add_keys):
            self.run(statement)
        self._end("COMMIT")

    def plan(self) -> str:
        self.require_study()
        if self._format() < FORMAT:
            self.migrate()
        self._plan = str(self.run("SELECT plan FROM {study}")[0][0])
        self.prepare()
        return self._plan

    def _select(self, names: Sequence[str], condition: str, *values: Any) -> list[Sequence[Any]]:
        stored = [*names, "vectors"] if "context" in names else names
        wanted = ", ".join([_EXPRESSIONS.get(name, name) for name in stored])
        rows = self.run(f"SELECT {wanted} FROM {{events}} AS e WHERE {condition}", values)
        if not rows:
            return [rows] * len(names)
        columns = {name: list(map(itemgetter(place), rows)) for place, name in enumerate(stored)}
        try:
            for name in columns.keys() & _JSON:
                columns[name] = _from_json(columns[name])
            if any(vectors := columns.get("vectors", ())):
                columns["context"] = list(map(with_vectors, columns["context"], vectors))
        except (ValueError, TypeError):
            raise InputError(f"{self.name} is damaged: its log holds invalid JSON") from None
        return [columns[name] for name in names]

    def _events(self, condition: str, *values: Any) -> list[Event]:
        return list(map(Event, *self._select(Event._fields, condition, *values)))

    def last_number(self) -> int:
        return int(self.run("SELECT max(number) FROM {events}")[0][0] or 0)

    def events_after(self, number: int, limit: int | None = None) -> Sequence[Event]:
        last = self.last_number()
        if last == number:
            return ()
        if last < number:
            raise InputError(f"{self.name} was replaced by an older copy; open it again")
        last = min(last, number + (limit or last))
        events = self._events("number > ? AND number <= ? ORDER BY number", number, last)
        self._require_whole(len(events), last - number)
        return events

    def _require_whole(self, found: int, expected: int) -> None:
        if found != expected:
            raise InputError(f"{self.name} is damaged: events are missing from its log")

    def find(self, key: Key, value: Any) -> Sequence[Event]:
        return sorted(
            self._events(f"{key} = ?" + f" AND kind <> '{ASK}'" * (key == "ticket"), value)
        )

    def columns(
        self, kinds: Sequence[str], names: Sequence[str], after: int, upto: int
    ) -> list[Sequence[Any]]:
        wanted = f"kind IN ({', '.join(map(repr, kinds))})"
        if kinds == CORRECTIONS and not self.run(
            "SELECT 1 FROM {events} WHERE target IS NOT NULL LIMIT 1"
        ):
            upto = after  # its index saves a pass over the whole log
        condition = f"number > ? AND number <= ? AND {wanted} ORDER BY number"
        return self._select(names, condition, after, upto)

    def outline(self, upto: int) -> Outline:
        members = f"kind IN ('{ADD}', '{RETIRE}')"
        ((count, tickets, mentions, totals, changes),) = self.run(
            "SELECT count(*), COALESCE(max(ticket), 0), count(ticket), "
            "count(e.count) + count(sem), "
            f"count(*) FILTER (WHERE {members}) FROM {{events}} AS e WHERE number <= ?",
            (upto,),
        )
        self._require_whole(count, upto)
        closed = f"SELECT 1 FROM {{events}} WHERE ticket = e.ticket AND kind <> '{ASK}'"
        is_open = f"kind = '{ASK}' AND NOT EXISTS ({closed} AND number <= ?)"
        # Knowing how many there are, a search from the end usually stops at once.
        latest = "AND number <= ? ORDER BY number DESC LIMIT ?"
        asks = self._events(f"{is_open} {latest}", upto, upto, 2 * tickets - mentions)
        lasting = sorted(asks + self._events(f"{members} {latest}", upto, changes))
        return Outline(tickets, totals > 0, lasting)

    def ask_of(self, ticket: int) -> Event:
        """Asks have no index, but they are in the order of their tickets."""
        condition = f"number <= ? AND kind = '{ASK}' ORDER BY number DESC LIMIT 1"

        def issued_by(number: int) -> int:
            return max(self._select(["ticket"], condition, number)[0], default=0)

        number = bisect_left(range(self.last_number() + 1), ticket, key=issued_by)
        return self._events("number = ?", number)[0]

    def begin(self) -> None:
        self.run(self.begin_writing)
        self._is_writing = True

    def _end(self, statement: str) -> None:
        self.run(statement)
        self._is_writing = False

    def commit(self, events: Sequence[Event], token: int) -> None:
        if events:
            columns = _filled_columns(events, token)
            marks = ", ".join("?" * len(columns))
            insert = f"INSERT INTO {{events}} ({', '.join(columns)}) VALUES ({marks})"
            self.run(insert, list(zip(*columns.values(), strict=True)), many=True)
        self._end("COMMIT")

    def has_committed(self, number: int, token: int) -> bool:
        return self.run("SELECT token FROM {events} WHERE number = ?", (number,)) == [(token,)]

    def rollback(self) -> None:
        if self._is_writing:
            with suppress(InputError, StorageError):
                self._end("ROLLBACK")

    def snapshot(self, code: str) -> Snapshot | None:
        rows = self.run(
            "SELECT number, code, data FROM {snapshot} WHERE code = ? "
            "AND number <= (SELECT max(number) FROM {events})",
            (code,),
        )
        return Snapshot._make(rows[0]) if rows else None

    def keep(self, snapshot: Snapshot) -> None:
        # It is only a cache: failing to keep it must not fail what was already committed.
        try:
            with suppress(InputError, StorageError):
                self.begin()
                self.run("DELETE FROM {snapshot}")
                self.run("INSERT INTO {snapshot} VALUES (?, ?, ?)", snapshot)
                self._end("COMMIT")
        finally:
            self.rollback()

    def close(self) -> None:
        """This undoes any open transaction, and the next call connects afresh."""
        self._is_writing = False
        if self._connection is not None:
            self._connection = None
            self._finalizer()
