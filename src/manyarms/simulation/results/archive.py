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
from manyarms.core.settings import describe
from manyarms.simulation.engine.loop import PLAY_WIDTH
from manyarms.simulation.engine.match import Outcome

FORMAT = 1
ARCHIVE_FILE = "runs.sqlite"

_APPLICATION = int.from_bytes(b"marm")
_LOCK_WAIT_SECONDS = 60
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS series (key TEXT PRIMARY KEY, about TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS runs (
        key TEXT, run INTEGER, seconds REAL NOT NULL, regret BLOB NOT NULL, plays BLOB,
        PRIMARY KEY (key, run));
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


def _to_bytes(array: Floats | None) -> bytes | None:
    return None if array is None else array.astype("<f8", copy=False).tobytes()


class Archive:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def transaction(self) -> AbstractContextManager[object]:
        """Every write belongs within one."""
        return self._connection

    def holds(self, key: str, runs: int) -> bool:
        query = "SELECT count(*) FROM runs WHERE key = ? AND run < ?"
        return bool(self._connection.execute(query, (key, runs)).fetchone()[0] == runs)

    def describe(
        self,
        key: str,
        environment: Any,
        policy: Any,
        seed: int,
        rounds: Integers,
        kinds: tuple[str, ...],
    ) -> None:
        """Record what made a series, unless that is already known."""
        about = {"environment": describe(environment), "policy": describe(policy), "seed": seed}
        text = json.dumps(
            about | {"rounds": rounds.tolist(), "kinds": kinds, "versions": versions()}
        )
        self._connection.execute("INSERT OR IGNORE INTO series VALUES (?, ?)", (key, text))

    def add(self, outcomes: Iterable[tuple[str | None, Outcome]]) -> None:
        rows = (
            (key, run, seconds, _to_bytes(curve), _to_bytes(plays))
            for key, (run, curve, seconds, plays) in outcomes
        )
        self._connection.executemany("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?)", rows)

    def outcomes(self, key: str | None, runs: int, shape: tuple[int, ...]) -> Iterator[Outcome]:
        query = (
            "SELECT run, seconds, regret, plays FROM runs WHERE key = ? AND run < ? ORDER BY run"
        )
        for run, seconds, regret, plays in self._connection.execute(query, (key, runs)):
            try:
                curve = np.frombuffer(regret, "<f8").reshape(shape)
                sample = plays and np.frombuffer(plays, "<f8").reshape(-1, 1 + PLAY_WIDTH)
            except (ValueError, TypeError):
                raise sqlite3.DatabaseError(f"run {run} has the wrong size") from None
            yield Outcome(run, curve, seconds, sample)

    def set_latest(self, result: dict[str, Any]) -> None:
        query = "INSERT OR REPLACE INTO latest VALUES (1, ?)"
        self._connection.execute(query, (json.dumps(result),))

    def latest(self) -> Any:
        row = self._connection.execute("SELECT result FROM latest").fetchone()
        return row and json.loads(row[0])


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
        if found != FORMAT:
            raise InputError(
                f"{path} is in format {found}, and this manyarms reads format {FORMAT}; upgrade it"
            )
        yield Archive(connection)
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"cannot use {path}: {getattr(error, 'strerror', error)}") from None
    finally:
        if connection is not None:
            connection.close()
