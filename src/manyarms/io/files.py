"""Users' files, opened by their extension."""

import bz2
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO
from zipfile import BadZipFile, ZipFile

from manyarms.core.errors import InputError, missing_extra
from manyarms.io.foreign import HEAD_BYTES, refuse_foreign

DEFAULT_ENCODING = "utf-8-sig"
COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PACKAGES = {".xls": "xlrd", ".ods": "odfpy"}
_ENCODING_HINT = "or name its encoding, such as cp1252 or utf-16, with encoding= or --encoding"
_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def format_of(path: Path) -> str:
    """The extension, beneath any for compression."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def require_size(size: int, limit: float) -> None:
    if size > limit:
        raise InputError(f"the file holds {size:,} bytes; the limit is {limit:,}")


@contextmanager
def through_library(
    path: Path, faults: tuple[type[Exception], ...] = (Exception,), verb: str = "read the file"
) -> Iterator[None]:
    """Each library has errors of its own for a damaged file, and may not be installed."""
    try:
        yield
    except ImportError:
        if path.suffix.lower() == ".parquet":
            raise missing_extra("a .parquet file", "parquet") from None
        package = _PACKAGES.get(path.suffix.lower(), "openpyxl")
        raise InputError(f"a {path.suffix} file needs {package}: pip install {package}") from None
    except (InputError, MemoryError):
        raise
    except faults as error:
        why = getattr(error, "strerror", None) or f"it is not valid as {path.suffix} ({error})"
        raise InputError(f"cannot {verb}: {why}") from None


def _unpacked(file: Any, suffix: str, stack: ExitStack) -> Any:
    if suffix != ".zip":
        return stack.enter_context(_UNPACKERS[suffix](file)) if suffix in _UNPACKERS else file
    archive = stack.enter_context(ZipFile(file))
    # Finder adds hidden files of its own.
    names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)(__MACOSX/|\.[^/]*$)", n)]
    if len(names) != 1:
        raise InputError(f"the archive holds {len(names)} files, and must hold just one")
    return stack.enter_context(archive.open(names[0]))


@contextmanager
def open_text(
    path: str | os.PathLike[str], encoding: str, hint: str = _ENCODING_HINT
) -> Iterator[TextIO]:
    """An open file, unpacked. A failure to read or decode it becomes an InputError."""
    path = Path(path)
    with ExitStack() as stack:
        with through_library(path):
            raw = stack.enter_context(path.open("rb"))
            raw = _unpacked(raw, path.suffix.lower(), stack)
            refuse_foreign(raw.peek(HEAD_BYTES), format_of(path))
        try:
            file = stack.enter_context(io.TextIOWrapper(raw, encoding))
        except LookupError:
            raise InputError(f"unknown encoding {encoding!r}") from None
        try:
            with through_library(path, (OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile)):
                yield file
        except UnicodeError:
            name = encoding.removesuffix("-sig")
            raise InputError(f"the file is not {name} text. Save it as UTF-8, {hint}") from None
