"""A study in one SQLite file."""

import functools
import os
import sqlite3
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from manyarms.core.errors import InputError
from manyarms.study.events import Event
from manyarms.study.storage.store import SqlStore

_LOCK_WAIT_SECONDS = 600
_PAGE_BYTES = 4096


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(
        path.as_uri() + "?mode=rw",  # never creates a file
        uri=True,
        timeout=_LOCK_WAIT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _identity(path: str) -> int:
    try:
        return os.stat(path).st_ino  # noqa: PTH116
    except OSError:
        return 0


class SqliteStore(SqlStore):
    placeholder = "?"
    column_types: ClassVar = {"key": "INTEGER", "bytes": "BLOB"}
    begin_writing = "BEGIN IMMEDIATE"

    def __init__(self, path: Path, name: str | None = None) -> None:
        self._path = path.absolute()
        super().__init__(name or str(path), functools.partial(_connect, self._path), sqlite3.Error)
        self._log_path, self._log_identity = f"{self._path}-wal", 0

    def run(self, sql: str, values: Any = (), many: bool = False) -> list[Any]:
        # Merely reading the file elsewhere in this process drops our POSIX locks. Another process
        # may then delete the write-ahead log, and what we went on writing to it would be lost.
        was_open = self._connection is not None
        if was_open and not self._connection.in_transaction:
            identity = _identity(self._log_path)
            if self._log_identity not in (0, identity):
                self.close()
                identity = 0
            self._log_identity = identity
        rows = super().run(sql, values, many)
        if not (was_open and self._log_identity):
            self._log_identity = _identity(self._log_path)
        return rows

    def holds_study(self) -> bool:
        if not self._path.is_file():
            raise InputError(f"{self.name}: there is no such file")
        found = self.run("SELECT 1 FROM sqlite_master WHERE name = 'manyarms_study'")
        # SQLite notices a missing page, but reads the lost end of one as zeros.
        if found and self._path.stat().st_size % _PAGE_BYTES:
            raise InputError(f"{self.name} is damaged: the file was cut short")
        return bool(found)

    def explain(self, error: Exception) -> str:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            return f"this is not a manyarms study, or it is damaged ({error})"
        return str(error)

    def create(self, plan: str, events: Sequence[Event]) -> None:
        """The file appears whole or not at all, and never in place of another."""
        try:
            if _identity(self._log_path) and not self._path.exists():
                raise InputError(
                    f"{self.name}-wal holds the last results of a study that was moved or "
                    "deleted; move it along with that study, or delete it"
                )
            with tempfile.TemporaryDirectory(prefix=".manyarms-", dir=self._path.parent) as folder:
                path = Path(folder, "draft")
                path.touch()
                draft = SqliteStore(path, self.name)
                try:
                    draft.run(f"PRAGMA page_size = {_PAGE_BYTES}")
                    draft.initialize(plan, events)
                    draft.run("PRAGMA journal_mode = WAL")
                finally:
                    draft.close()
                os.link(path, self._path)
        except FileExistsError:
            raise InputError(
                f"{self.name} already exists; open it, or choose another name"
            ) from None
        except OSError as error:
            raise InputError(f"cannot create {self.name}: {error.strerror}") from None
