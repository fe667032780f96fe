"""A study in one SQLite file, which is whole whenever no write is under way."""

import os
import random
import re
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path, PurePath
from typing import Any, ClassVar
from urllib.parse import urlsplit

from manyarms.core.errors import InputError, StorageError
from manyarms.io.writing import draft_folder
from manyarms.study.log.events import Event
from manyarms.study.storage.schema import SQLITE_KEYS
from manyarms.study.storage.sql import NOTICE_SECONDS, SqlStore
from manyarms.study.storage.store import Interrupted

_LOCK_WAIT_SECONDS = 600
_MIGRATION_WAIT_SECONDS = 5
_PAGE_BYTES = 4096
_SYNCED = "PRAGMA synchronous = FULL", "PRAGMA fullfsync = ON"
# Reusing the rollback journal is several times as fast as making and deleting it for each commit.
_JOURNAL = "PRAGMA journal_mode = PERSIST", "PRAGMA journal_size_limit = 1000000"
# While a reader holds the file, each page that a large write tried to spill would wait in silence.
_NO_SPILL = "PRAGMA cache_spill = OFF"
_READER = (
    "another program is reading it, perhaps with an unfinished SELECT in a database browser or a "
    "notebook. Finish that query or close the program"
)
_WRITER = "another program is writing to it, or is itself held up by an unfinished SELECT"


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _close(connection: sqlite3.Connection) -> None:
    """Leaving the mode deletes the spent journal, unless another process is writing."""
    with suppress(sqlite3.Error):
        connection.rollback()
        if connection.execute("PRAGMA journal_mode").fetchone() == ("persist",):
            connection.execute("PRAGMA journal_mode = DELETE")
    connection.close()


def _holds_data(sidecar: Path) -> bool:
    if not sidecar.exists():
        return False
    with sidecar.open("rb") as file:
        return any(file.read(8))


def file_url(path: PurePath) -> str:
    """SQLite takes no URL with a host, which is what Windows makes of a network share."""
    is_long_form = re.match(r"\\\\\?\\[A-Za-z]:", path.drive)
    url = (type(path)(str(path)[4:]) if is_long_form else path).as_uri()
    if urlsplit(url).netloc:
        raise InputError(
            f"{path} is on a network share, whose locks cannot keep a study safe. Keep the file on "
            "a local disk, or share the study through PostgreSQL"
        )
    return url


class SqliteStore(SqlStore):
    placeholder = "?"
    column_types: ClassVar = {"key": "INTEGER", "bytes": "BLOB"}
    begin_writing = begin_upgrading = "BEGIN IMMEDIATE"
    add_keys = SQLITE_KEYS

    def __init__(self, path: Path, name: str | None = None) -> None:
        super().__init__(name or str(path), sqlite3.Error)
        self._path, self.short_name = Path(os.path.realpath(path)), path.stem
        file_url(self._path)
        self._copy: tempfile.TemporaryDirectory[str] | None = None

    def connect(self) -> sqlite3.Connection:
        # SQLite's own wait for a lock is deaf to Ctrl-C, so it is short, and `execute` repeats it.
        url = file_url(self._path) + "?mode=rw"  # never creates a file
        return sqlite3.connect(
            url, uri=True, timeout=0.05, isolation_level=None, check_same_thread=False
        )

    def disconnect(self) -> Callable[[], None]:
        return partial(_close, self._connection)

    def prepare(self) -> None:
        read_only = f"PRAGMA query_only = {self._copy is not None}"
        for pragma in (*_SYNCED, *_JOURNAL, _NO_SPILL, read_only):
            self.execute(pragma, (), False)

    def execute(self, sql: str, values: Any, many: bool) -> list[Any]:
        began, has_said = time.monotonic(), False
        call = self._connection.executemany if many else self._connection.execute
        while True:
            try:
                rows: list[Any] = call(sql, values).fetchall()
                return rows
            except sqlite3.OperationalError as error:
                waited = time.monotonic() - began
                if _code(error) != sqlite3.SQLITE_BUSY or many or waited > _LOCK_WAIT_SECONDS:
                    raise
            if waited > NOTICE_SECONDS and not has_said:
                # A writer that has begun waits only for readers.
                self.say_waiting(_READER if sql == "COMMIT" else _WRITER)
                has_said = True

    def require_study(self) -> None:
        if not self._path.is_file():
            raise InputError(f"{self.name}: there is no such file")
        if not self.run("SELECT 1 FROM sqlite_master WHERE name = 'manyarms_study'"):
            raise InputError(f"{self.name} does not hold a manyarms study")
        # SQLite notices a missing page, but reads the lost end of one as zeros.
        if self._path.stat().st_size % _PAGE_BYTES:
            raise InputError(f"{self.name} is damaged: the file was cut short")

    def explain(self, error: Exception) -> InputError | StorageError:
        if _code(error) in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
            return InputError(f"{self.name} is not a manyarms study, or it is damaged ({error})")
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_READONLY_DBMOVED:
            if self._path.exists():
                return Interrupted(f"{self.name} was replaced")
            return StorageError(f"{self.name} was moved or deleted")
        if _code(error) == sqlite3.SQLITE_BUSY:
            return StorageError(
                f"{self.name} is locked by another program's unfinished SELECT or transaction"
            )
        return StorageError(f"{self.name}: {error}")

    def plan(self) -> str:
        """A file that cannot be opened or migrated where it is, is read from a copy."""
        try:
            return super().plan()
        except StorageError:
            if all(os.access(each, os.W_OK) for each in (self._path, self._path.parent)):
                raise
        self._copy = tempfile.TemporaryDirectory(prefix="manyarms-")
        original, self._path = self._path, Path(self._copy.name, "copy")
        try:
            for suffix in ("", "-wal", "-journal"):
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{original}{suffix}", f"{self._path}{suffix}")
        except OSError as error:
            raise StorageError(f"{self.name}: {error.strerror}") from None
        return super().plan()

    def migrate(self) -> None:
        """Format 1 had a write-ahead log. SQLite folds it in if nobody else has the file open."""
        deadline = time.monotonic() + _MIGRATION_WAIT_SECONDS
        while self.run("PRAGMA journal_mode") == [("wal",)]:
            self.close()
            try:
                with closing(self.connect()) as connection:
                    connection.execute("PRAGMA journal_mode = DELETE")
            except sqlite3.Error as error:
                if _code(error) != sqlite3.SQLITE_BUSY:
                    raise self.explain(error) from None
                if time.monotonic() > deadline:
                    raise StorageError(
                        f"{self.name} must be upgraded; close the programs that have it open"
                    ) from None
                time.sleep(random.uniform(0, 0.1))
        self.prepare()
        if self._copy:
            self.run("PRAGMA query_only = OFF")
        super().migrate()

    def create(self, plan: str, events: Sequence[Event]) -> None:
        """The file appears whole or not at all, and never in place of another."""
        try:
            if self._path.exists():
                raise FileExistsError
            # SQLite would apply one of these to the new file.
            for suffix in ("-wal", "-journal"):
                if _holds_data(Path(f"{self._path}{suffix}")):
                    raise InputError(
                        f"{self.name}{suffix} is part of a study that was moved or deleted after "
                        "a crash; move it along with that study, or delete it"
                    )
            with draft_folder(self._path.parent) as folder:
                path = folder / "draft"
                path.touch()
                with closing(SqliteStore(path, self.name)) as draft:
                    for pragma in (f"PRAGMA page_size = {_PAGE_BYTES}", *_SYNCED):
                        draft.run(pragma)
                    draft.initialize(plan, events)
                self._path.touch(exist_ok=False)
                path.replace(self._path)
        except FileExistsError:
            raise InputError(
                f"{self.name} already exists; open it, or choose another name"
            ) from None
        except OSError as error:
            raise InputError(f"cannot create {self.name}: {error.strerror}") from None
        # Not every system can sync a folder.
        with suppress(OSError):
            descriptor = os.open(self._path.parent, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
