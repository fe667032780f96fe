"""Users' files as text."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from manyarms.core.errors import InputError

MAX_FILE_BYTES = 512 * 2**20
DEFAULT_ENCODING = "utf-8-sig"
_ENCODING_HINT = "or name its encoding, such as cp1252 or utf-16, with encoding= or --encoding"


@contextmanager
def open_text(
    path: str | os.PathLike[str], encoding: str, encoding_hint: str = _ENCODING_HINT
) -> Iterator[TextIO]:
    """An open file. A failure to read or decode it becomes an InputError."""
    try:
        try:
            file = Path(path).open(encoding=encoding)  # noqa: SIM115
        except LookupError:
            raise InputError(f"unknown encoding {encoding!r}") from None
        with file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from None
    except UnicodeError:
        raise InputError(
            f"the file is not {encoding.removesuffix('-sig')} text. "
            f"Save it as UTF-8, {encoding_hint}"
        ) from None


def read_text(
    path: str | os.PathLike[str],
    encoding: str,
    limit: int = MAX_FILE_BYTES,
    encoding_hint: str = _ENCODING_HINT,
) -> str:
    with open_text(path, encoding, encoding_hint) as file:
        if (size := Path(path).stat().st_size) > limit:
            raise InputError(f"the file has {size:,} bytes; the limit is {limit:,}")
        text = file.read()
        if "\0" in text:
            raise UnicodeError
    return text
