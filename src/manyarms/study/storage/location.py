"""From a path or a URL to its store. No message here repeats what may hold a password."""

import os
import re
from pathlib import Path
from urllib.parse import unquote_plus

from manyarms.core.errors import InputError
from manyarms.study.storage.sql import SqlStore
from manyarms.study.storage.sqlite import SqliteStore

Location = str | os.PathLike[str]

# A URL that went through pathlib has lost one of its slashes.
_URL = re.compile(r"(jdbc:)?(?P<scheme>[a-z]\w+)(\+\w+)?://?(?P<rest>.*)", re.S | re.I)
_LIBPQ_WORDS = re.compile(r"(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=")
_NOT_A_PATH = re.compile(r"^(jdbc|odbc|file|sqlite):|://|\b(password|pwd)\s*=|\w:[^/\\]*@", re.I)
_STUDY = re.compile(r"(?<=[?&\s])study=([^&\s]*(?: [^&=\s]+(?=[&\s]|$))*)&?")


def _postgres(address: str) -> SqlStore:
    from manyarms.study.storage.postgres import PostgresStore

    named = _STUDY.search(address)
    return PostgresStore(_STUDY.sub("", address, 1).rstrip("?&"), named and unquote_plus(named[1]))


def store_at(location: Location) -> SqlStore:
    if not isinstance(location, str | os.PathLike):
        raise InputError(f"a study's location is a path or a URL, not a {type(location).__name__}")
    path = os.fspath(location)
    if _LIBPQ_WORDS.match(path.strip()):
        return _postgres(path.strip())
    if url := _URL.fullmatch(path.strip()):
        scheme = url["scheme"].lower()
        if scheme in ("postgresql", "postgres"):
            return _postgres("postgresql://" + url["rest"])
        if scheme != "sqlite":
            raise InputError(f"a study is in a file or at a postgresql:// URL, not at {scheme}://")
        path = url["rest"].removeprefix("/")
        if "?" in path:
            raise InputError("a sqlite:// URL takes no options; give the file's path alone")
    if not path.strip() or ":memory:" in path:
        raise InputError("the location names no file; for a study in memory, give None")
    if _NOT_A_PATH.search(path):
        raise InputError(
            "the location is neither a file's path nor of the form "
            "postgresql://user:password@host:port/name"
        )
    return SqliteStore(Path(path))
