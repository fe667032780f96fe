"""runs.sqlite: every finished run, kept as it ends. docs/experiments.md describes the format."""

import functools
import importlib.metadata
import json
import platform
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import manyarms
from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError
from manyarms.core.jit.fingerprint import SOURCE_DIGEST
from manyarms.simulation.engine.loop import PLAY_WIDTH
from manyarms.simulation.engine.outcomes import Outcome, Runs

FORMAT = 2
ARCHIVE_FILE = "runs.sqlite"

_APPLICATION = int.from_bytes(b"marm")
_LOCK_WAIT_SECONDS = 60
_NEW_IN_FORMAT_2 = {"counts": "BLOB", "recorded": "BLOB", "stopping_time": "REAL"}
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS series (key TEXT PRIMARY KEY, about TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS runs (
        key TEXT, run INTEGER, seconds REAL NOT NULL, regret BLOB NOT NULL, plays BLOB,
        counts BLOB, recorded BLOB, stopping_time REAL, PRIMARY KEY (key, run));
    CREATE TABLE IF NOT EXISTS latest (id INTEGER PRIMARY KEY, result TEXT NOT NULL);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


@functools.cache
def versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in ("numpy", "numba", "scipy")}
    own = {"manyarms": manyarms.__version__, "sources": SOURCE_DIGEST[:16]}
    return own | {"python": platform.python_version()} | libraries


def _to_bytes(array: Floats | Integers | None, kind: str = "<f8") -> bytes | None:
    return None if array is None else array.astype(kind, copy=False).tobytes()


def _from_bytes(data: bytes | None, *shape: int, kind: str = "<f8") -> Any:
    return None if data is None else np.frombuffer(data, kind).reshape(shape)


class Archive:
    def __init__(self, connection: sqlite3.Connection, format_: int) -> None:
        self._connection, self._format = connection, format_

    def transaction(self) -> AbstractContextManager[object]:
        """Every write belongs within one."""
        return self._connection

    def holds(self, key: str, runs: int) -> bool:
        query = "SELECT count(*) FROM runs WHERE key = ? AND run < ?"
        return bool(self._connection.execute(query, (key, runs)).fetchone()[0] == runs)

    def describe(
        self,
        key: str,
        settings: dict[str, Any],
        rounds: Integers,
        kinds: tuple[str, ...],
        quantities: tuple[str, ...],
    ) -> None:
        """Record what made a series, unless that is already known."""
        shape = {"rounds": rounds.tolist(), "kinds": kinds, "quantities": quantities}
        text = json.dumps(settings | shape | {"versions": versions()})
        self._connection.execute("INSERT OR IGNORE INTO series VALUES (?, ?)", (key, text))

    def add(self, outcomes: Iterable[tuple[str | None, Outcome]]) -> None:
        rows = (
            (
                *(key, each.run, each.seconds, _to_bytes(each.curve), _to_bytes(each.plays)),
                *(_to_bytes(each.counts, "<i8"), _to_bytes(each.recorded), each.stopping_time),
            )
            for key, each in outcomes
        )
        query = "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._connection.executemany(query, rows)

    def fill(self, key: str | None, runs: Runs, counted_only: bool = False) -> None:
        """Add the saved runs of this series."""
        count, checkpoints, kinds = runs.regret.shape
        newer = ", ".join(name if self._format > 1 else "NULL" for name in _NEW_IN_FORMAT_2)
        query = f"SELECT run, seconds, regret, plays, {newer} FROM runs WHERE key = ? AND run < ?"
        for run, seconds, *blobs, stopping_time in self._connection.execute(query, (key, count)):
            regret, plays, counts, recorded = blobs
            if counted_only and counts is None:
                continue
            try:
                outcome = Outcome(
                    run,
                    np.frombuffer(regret, "<f8").reshape(checkpoints, kinds),
                    seconds,
                    _from_bytes(plays, -1, 1 + PLAY_WIDTH),
                    _from_bytes(counts, -1, kind="<i8"),
                    _from_bytes(recorded or b"", checkpoints, len(runs.quantities)),
                    stopping_time,
                )
            except (ValueError, TypeError):
                raise sqlite3.DatabaseError(f"run {run} has the wrong size") from None
            runs.add(outcome)

    def set_latest(self, result: dict[str, Any]) -> None:
        query = "INSERT OR REPLACE INTO latest VALUES (1, ?)"
        self._connection.execute(query, (json.dumps(result),))

    def latest(self) -> Any:
        row = self._connection.execute("SELECT result FROM latest").fetchone()
        return row and json.loads(row[0])


def _migrate(connection: sqlite3.Connection) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Another process may have done it while this one waited for the lock.
        if connection.execute("PRAGMA user_version").fetchone() == (1,):
            for name, kind in _NEW_IN_FORMAT_2.items():
                connection.execute(f"ALTER TABLE runs ADD COLUMN {name} {kind}")
            connection.execute("PRAGMA user_version = 2")


@contextmanager
def opened_archive(folder: Path, create: bool) -> Iterator[Archive]:
    path = folder / ARCHIVE_FILE
    if not (create or path.is_file()):
        raise InputError(f"{folder} holds no saved result: there is no {ARCHIVE_FILE}")
    connection = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS)
        if create and not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            connection.executescript(_SCHEMA)
        if connection.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
            raise InputError(f"{path} is not a manyarms result")
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if not 1 <= found <= FORMAT:
            raise InputError(
                f"{path} is in format {found}, and this manyarms reads up to {FORMAT}; upgrade it"
            )
        # Reading changes nothing, so a read-only folder opens.
        if create and found < FORMAT:
            _migrate(connection)
        yield Archive(connection, FORMAT if create else found)
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"cannot use {path}: {getattr(error, 'strerror', error)}") from None
    finally:
        if connection is not None:
            connection.close()
