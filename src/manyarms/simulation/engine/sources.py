"""The data behind a simulation, which its settings and code only name."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from manyarms.core.jit.fingerprint import reachable
from manyarms.core.protocol import Environment

# Code is known by its bytecode, so that a script may be edited elsewhere.
_DATA_FILE = re.compile(r"\.(?!py$)[a-z]\w*$", re.IGNORECASE)


def data_behind(whole: object) -> Iterator[object]:
    """What each environment within took from its table, and a digest of each file that is named."""
    for value, _ in reachable(whole):
        if isinstance(value, Environment):
            yield value.table_contents()
        elif isinstance(value, str | Path) and _DATA_FILE.search(str(value)):
            # Most such texts are no file's name.
            with suppress(OSError, ValueError):
                if Path(value).is_file():
                    with Path(value).open("rb") as file:
                        yield hashlib.file_digest(file, "sha256").digest()
