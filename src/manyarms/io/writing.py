"""Writing output files without harming what is already there."""

import csv
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from manyarms.core.errors import InputError
from manyarms.core.text import shortened, spreadsheet_safe
from manyarms.io.files import WORKBOOKS, format_of, through_library

if TYPE_CHECKING:
    import pandas as pd

_PLAIN_NAME = re.compile(r"([\w-]+/)?[\w-]+\.\w+")
_JSON = (".json", ".jsonl", ".ndjson")
# What XML 1.0 forbids, and what a workbook's readers take for an escape.
_NOT_IN_A_WORKBOOK = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_x[0-9A-Fa-f]{4}_|x005F_")
_NOT_IN_TEXT = re.compile(r"\0")
_LONGEST_WORKBOOK_CELL, _LONG_NUMBER = 32_767, 10**15


def _written_before(folder: Path, marker: str) -> set[str]:
    """The files that the JSON file `marker` lists as ours."""
    try:
        names = {marker, *json.loads((folder / marker).read_bytes())["files"]}
    except (OSError, ValueError, TypeError, KeyError):
        return set()
    return {name for name in names if _PLAIN_NAME.fullmatch(str(name))}


def require_room(folder: Path, names: Iterable[str], marker: str) -> None:
    for name in sorted(set(names) - _written_before(folder, marker)):
        if (folder / name).exists():
            raise InputError(
                f"{folder / name} exists and is not part of a manyarms result; choose another"
            )


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A temporary folder. On Windows, what is moved out of one from `tempfile` stays private."""
    (folder := parent / f".manyarms-{secrets.token_hex(8)}").mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def draft_beside(folder: Path) -> Iterator[Path]:
    """A temporary folder on the same disk, so that files can move from it in one step."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        with draft_folder(nearest) as draft:
            yield draft
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None


def move_in(draft: Path, folder: Path, marker: str, about: dict[str, Any]) -> None:
    """Replace our earlier files with the draft's, and list them in `marker` after `about`."""
    names = sorted(p.relative_to(draft).as_posix() for p in draft.rglob("*") if p.is_file())
    require_room(folder, [marker, *names], marker)
    # What an older result had and this one lacks would now be wrong.
    for name in _written_before(folder, marker) - {marker, *names}:
        (folder / name).unlink(missing_ok=True)
    (draft / marker).write_text(json.dumps(about | {"files": names}, indent=2) + "\n")
    for name in (marker, *names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)


def _made_safe(table: "pd.DataFrame") -> "pd.DataFrame":
    def safe(cell: object) -> object:
        return spreadsheet_safe(cell) if isinstance(cell, str) else cell

    def safe_column(column: "pd.Series[Any]") -> Any:
        if column.dtype != object:
            return column.map({cell: safe(cell) for cell in column.unique().tolist()})
        # Unlike `map`, this leaves whole numbers beside None as they are.
        return np.array([safe(cell) for cell in column], dtype=object)

    texts = table.select_dtypes(exclude=["number", "bool", "datetimetz"])
    table = table.assign(**{str(column): safe_column(texts[column]) for column in texts})
    return table.rename(columns=safe)


def _texts(table: "pd.DataFrame") -> Iterator[tuple[Any, str]]:
    """Each heading and each distinct text, with the heading of its column."""
    for heading, column in table.items():
        yield heading, str(heading)
        if column.dtype.kind == "O":
            cells = column.unique().tolist()  # far quicker to go through than an Arrow array
            yield from ((heading, cell) for cell in cells if isinstance(cell, str))


def _require_fit(
    table: "pd.DataFrame", kind: str, forbidden: re.Pattern[str], longest: float = np.inf
) -> None:
    for heading, text in _texts(table):
        if (found := forbidden.search(text)) or len(text) > longest:
            column = table[heading]
            rows = column.notna() if text == heading else column.isin([text])
            what = repr(found[0]) if found else f"over {longest:,} characters"
            raise InputError(
                f"row {rows.to_numpy().argmax() + 1} has {what} under {shortened(heading)!r}, "
                f"which {kind} cannot hold; choose the format .jsonl"
            )


def _quoting(table: "pd.DataFrame") -> Literal[0, 1]:
    # A heading with another separator in it would make the true one uncertain.
    is_unclear = any(set(str(name)) & set(";|\t") for name in table.columns)
    # Before Python 3.13, a lone carriage return is left bare, where it would end the row.
    has_return = any("\r" in text for _, text in _texts(table))
    return csv.QUOTE_ALL if is_unclear or has_return else csv.QUOTE_MINIMAL


def csv_text(table: "pd.DataFrame") -> str:
    _require_fit(table, "CSV", _NOT_IN_TEXT)
    return _made_safe(table).to_csv(index=False, lineterminator="\n", quoting=_quoting(table))


def _with_times_as_text(table: "pd.DataFrame") -> "pd.DataFrame":
    """As pandas spells times in UTC, which would take it half the time of writing an export."""
    texts = {}
    for name, times in table.select_dtypes("datetimetz").items():
        if str(times.dt.tz) == "UTC" and times.notna().all():
            bare = times.dt.tz_localize(None).to_numpy()
            rounded = (bare.astype(f"datetime64[{unit}]") for unit in ("s", "ms", "us", "ns"))
            stamps = np.datetime_as_string(next(each for each in rounded if (each == bare).all()))
            texts[str(name)] = [each.replace("T", " ") + "+00:00" for each in stamps.tolist()]
    return table.assign(**texts)


def write_csv(table: "pd.DataFrame", path: Path, separator: str = ",", bom: bool = False) -> None:
    _with_times_as_text(_made_safe(table)).to_csv(
        path,
        sep=separator,
        index=False,
        lineterminator="\n",
        encoding="utf-8-sig" if bom else "utf-8",
        errors="backslashreplace",
        quoting=_quoting(table),
    )


def _write_workbook(table: "pd.DataFrame", path: Path) -> None:
    import pandas as pd

    def kept(cell: object) -> object:
        """A spreadsheet keeps fifteen digits of a number."""
        return str(cell) if type(cell) is int and abs(cell) >= _LONG_NUMBER else cell

    whole = [name for name, column in table.items() if column.dtype.kind in "iuO"]
    cells = {name: pd.Series(map(kept, table[name].tolist()), dtype=object) for name in whole}
    table = _made_safe(pd.DataFrame({name: cells.get(name, table[name]) for name in table}))
    _require_fit(table, "a workbook", _NOT_IN_A_WORKBOOK, _LONGEST_WORKBOOK_CELL)
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        table.to_excel(book, index=False)
        # openpyxl takes a text such as #N/A for an error.
        for cell in chain.from_iterable(book.book.active):
            if cell.data_type == "e":
                cell.data_type = "s"


def write_table(table: "pd.DataFrame", path: Path, bom: bool = False) -> None:
    """In the format that the name ends in. Excel needs a `bom` to read CSV as UTF-8."""
    kind = format_of(path)
    if kind in WORKBOOKS[1:]:
        raise InputError(f"cannot write {path.name}: a workbook's name must end in .xlsx")
    if kind in (".xlsx", ".parquet", *_JSON) and path.suffix.lower() != kind:
        raise InputError(f"cannot write {path.name}: only CSV and TSV are compressed")
    if kind in (".xlsx", *_JSON):
        times = table.select_dtypes("datetimetz")
        table = table.assign(**{str(name): times[name].astype(str) for name in times})
    with through_library(path, faults=()):
        if kind == ".xlsx":
            _write_workbook(table, path)
        elif kind == ".parquet":
            # A column of Parquet has one type.
            mixed = table.columns[table.dtypes == "object"]
            table.astype(dict.fromkeys(mixed, "string")).to_parquet(path)
        elif kind in _JSON:
            # pandas' own JSON rounds numbers.
            rows = table.astype(object).where(table.notna(), None).to_dict("records")
            path.write_text(
                json.dumps(rows) if kind == ".json" else "\n".join(map(json.dumps, rows))
            )
        else:
            _require_fit(table, "CSV", _NOT_IN_TEXT)
            is_ascii = not bom or all(text.isascii() for _, text in _texts(table))
            write_csv(table, path, "\t" if kind == ".tsv" else ",", bom=not is_ascii)
    # Some file systems report a full disk only now.
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft to write, which then takes the file's place whole, with its owner and its mode.

    Behind a link, it is the target that is replaced.
    """
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {path}: it is not an ordinary file")
        with draft_folder(target.parent) as folder:
            (draft := folder / Path(path).name).touch()
            if target.exists():
                _copy_access(target, draft)
            yield draft
            draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _copy_access(old: Path, new: Path) -> None:
    facts = old.stat()
    if os.name == "posix":
        # Only root may give a file away, and others only to their own groups.
        for owner, group in ((-1, facts.st_gid), (facts.st_uid, -1)):
            with suppress(PermissionError):
                os.chown(new, owner, group)
    shutil.copymode(old, new)
