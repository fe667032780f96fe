"""A study in a PostgreSQL database, for workers on many machines."""

import functools
from collections.abc import Sequence
from typing import ClassVar

from manyarms.core.errors import InputError
from manyarms.study.events import Event
from manyarms.study.storage.store import SqlStore

try:
    import psycopg
except ImportError:
    raise InputError('PostgreSQL needs the postgres extra: pip install ".[postgres]"') from None

_BAD_URL = "the database URL is not valid; write postgresql://user:password@host:port/name"
# A worker whose machine vanishes in mid-write must not hold up the others for long.
_SESSION = "SET synchronous_commit = on; SET idle_in_transaction_session_timeout = '10min'"


def _connect(url: str) -> psycopg.Connection:
    connection = psycopg.connect(url, autocommit=True)
    connection.execute(_SESSION)
    return connection


class PostgresStore(SqlStore):
    placeholder = "%s"
    column_types: ClassVar = {"key": "BIGINT", "bytes": "BYTEA"}
    begin_writing = "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT 1 FROM manyarms_study FOR UPDATE"

    def __init__(self, address: str) -> None:
        """`address` is the URL after its `://`."""
        url = "postgresql://" + address
        try:
            parts = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:
            parts = None
        # An unescaped @ or / in a password would put part of it where messages show it.
        if parts is None or any("@" in str(parts.get(key)) for key in ("host", "port", "dbname")):
            raise InputError(f"{_BAD_URL}, with any @ or / in the password percent-encoded")
        self._password = str(parts.get("password") or "")
        name = (
            f"PostgreSQL database {parts.get('dbname', '')} at {parts.get('host', 'this machine')}"
        )
        super().__init__(name, functools.partial(_connect, url), psycopg.Error)

    def holds_study(self) -> bool:
        return self.run("SELECT to_regclass('manyarms_study')")[0][0] is not None

    def explain(self, error: Exception) -> str:
        if isinstance(error, psycopg.errors.DuplicateTable):
            return "it already holds a study; open it, or use another database or schema"
        reason = super().explain(error)
        return reason.replace(self._password, "***") if self._password else reason

    def create(self, plan: str, events: Sequence[Event]) -> None:
        self.initialize(plan, events)
