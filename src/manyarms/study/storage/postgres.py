"""A study in a PostgreSQL database, for workers on many machines.

Nothing is kept in the session, so a pooler may give each transaction another server process.
"""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

from manyarms.core.errors import InputError, StorageError, missing_extra, unknown
from manyarms.study.log.events import Event
from manyarms.study.storage.schema import FORMAT, POSTGRES_KEYS
from manyarms.study.storage.sql import NOTICE_SECONDS, SqlStore
from manyarms.study.storage.store import Interrupted

try:
    import psycopg
except ImportError:
    raise missing_extra("PostgreSQL", "postgres") from None

_BAD_URL = "the database URL is not valid; write postgresql://user:password@host:port/name"
# It becomes part of the tables' names, which have at most 63 bytes.
_NAME, _NAME_BYTES = re.compile(r"\w[\w .-]*"), 40
_DEFAULTS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
_LOST = psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout
# A worker whose machine vanishes in mid-write must not hold up the others for long.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; "
    "SET LOCAL idle_in_transaction_session_timeout = '10min'"
)
_BRIEFLY = f"SET LOCAL lock_timeout = '{NOTICE_SECONDS}s'; "
_PATIENTLY = "SET LOCAL lock_timeout TO DEFAULT"


class PostgresStore(SqlStore):
    placeholder = "%s"
    column_types: ClassVar = {"key": "BIGINT", "bytes": "BYTEA"}
    begin_writing = f"{_BEGIN}; {_BRIEFLY}SELECT 1 FROM {{study}} FOR UPDATE; {_PATIENTLY}"
    # Two that upgrade at once would deadlock, if each first took a weaker lock.
    begin_upgrading = f"{_BEGIN}; {_BRIEFLY}LOCK {{study}}, {{events}}, {{snapshot}}; {_PATIENTLY}"
    add_keys = POSTGRES_KEYS

    def __init__(self, address: str, study: str | None) -> None:
        """`address` is a URL, or libpq's `key=value` words."""
        try:
            parts = psycopg.conninfo.conninfo_to_dict(address)
        except psycopg.Error:
            parts = None
        # An unescaped @ or / in a password would put part of it where messages show it.
        if parts is None or any("@" in str(parts.get(key)) for key in ("host", "port", "dbname")):
            raise InputError(f"{_BAD_URL}, with any @ or / in the password percent-encoded")
        if study is not None and not (
            _NAME.fullmatch(study) and len(study.encode()) <= _NAME_BYTES
        ):
            raise InputError(
                f"a study's name has up to {_NAME_BYTES} letters, digits, spaces, dots, dashes and "
                "underscores"
            )
        self._parts: dict[str, Any] = {**_DEFAULTS, **parts, "client_encoding": "utf8"}
        self._study, self.short_name = study or "", study or str(parts.get("dbname", "study"))
        host = parts.get("host", "this machine")
        self._database = f"PostgreSQL database {parts.get('dbname', '')} at {host}"
        name = f"study {study!r} of {self._database}" if study else self._database
        super().__init__(name, psycopg.Error, f":{study}" if study else "")

    def connect(self) -> psycopg.Connection:
        return psycopg.connect(autocommit=True, prepare_threshold=None, **self._parts)

    def execute(self, sql: str, values: Any, many: bool) -> list[Any]:
        # As text, a server may round floats.
        cursor = self._connection.cursor(binary=sql.startswith("SELECT"))
        try:
            (cursor.executemany if many else cursor.execute)(sql, values)
        except psycopg.errors.LockNotAvailable:
            if _BRIEFLY not in sql:
                raise
            self.say_waiting("another program has an unfinished transaction on its tables")
            cursor.execute("ROLLBACK; " + sql.replace(_BRIEFLY, ""))
        return cursor.fetchall() if cursor.description else []

    def require_study(self) -> None:
        tables = self.run(
            "SELECT relname::text FROM pg_class WHERE relkind = 'r' AND pg_table_is_visible(oid) "
            "AND relname ~ '^manyarms_study(:|$)'"
        )
        names = sorted(table.partition(":")[2] for (table,) in tables)
        if self._study in names:
            return
        if self._study:
            raise InputError(
                f"{self._database}: {unknown('study', self._study, filter(None, names))}"
            )
        if names:
            raise InputError(f"{self.name} holds {', '.join(names)}; add ?study=NAME to its URL")
        raise InputError(f"{self.name} does not hold a manyarms study")

    def explain(self, error: Exception) -> InputError | StorageError:
        # Of two that create at once, the later fails on the catalogue's unique index.
        clashes = psycopg.errors.DuplicateTable, psycopg.errors.UniqueViolation
        if isinstance(error, clashes) and self._plan is None:
            taken = "already exists" if self._study else "already holds a study"
            return InputError(f"{self.name} {taken}; open it, or name another with ?study=NAME")
        reason = " ".join(str(error).split())
        if password := self._parts.get("password"):
            reason = reason.replace(password, "***")
        return (Interrupted if isinstance(error, _LOST) else StorageError)(f"{self.name}: {reason}")

    def migrate(self) -> None:
        try:
            super().migrate()
        except StorageError as error:
            raise StorageError(
                f"{error}. The study must be upgraded to format {FORMAT}, which happens when the "
                "role that owns its tables opens it"
            ) from None

    def create(self, plan: str, events: Sequence[Event]) -> None:
        self.initialize(plan, events)
