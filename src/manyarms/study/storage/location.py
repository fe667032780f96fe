"""From a path or a URL to its store."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from manyarms.core.errors import InputError
from manyarms.study.storage.sqlite import SqliteStore

if TYPE_CHECKING:
    from manyarms.study.storage.postgres import PostgresStore

Location = str | os.PathLike[str]

# A URL that went through pathlib has lost one of its slashes.
_URL = re.compile(r"(?P<scheme>[A-Za-z]{2,})(\+\w+)?:/(?P<rest>.*)", re.DOTALL)


def store_at(location: Location) -> "SqliteStore | PostgresStore":
    if not isinstance(location, str | os.PathLike):
        raise InputError(f"a study's location is a path or a URL, not a {type(location).__name__}")
    url = _URL.fullmatch(os.fspath(location).strip())
    if url is None:
        return SqliteStore(Path(location))
    scheme, address = url["scheme"].lower(), url["rest"].removeprefix("/")
    if scheme == "sqlite":
        return SqliteStore(Path(address.removeprefix("/")))
    if scheme not in ("postgresql", "postgres"):
        raise InputError(f"a study is kept in a file or at a postgresql:// URL, not at {scheme}://")
    from manyarms.study.storage.postgres import PostgresStore

    return PostgresStore(address)
