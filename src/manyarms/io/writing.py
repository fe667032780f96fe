"""Writing a set of output files without harming what is already there."""

import csv
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from manyarms.core.errors import InputError
from manyarms.core.text import spreadsheet_safe
from manyarms.io.files import WORKBOOKS, format_of, through_library

if TYPE_CHECKING:
    import pandas as pd

_PLAIN_NAME = re.compile(r"([\w-]+/)?[\w-]+\.\w+")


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
def draft_beside(folder: Path) -> Iterator[Path]:
    """A temporary folder on the same disk, so that files can move from it in one step."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        with tempfile.TemporaryDirectory(prefix=".manyarms-", dir=nearest) as draft:
            yield Path(draft)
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
            return column.map({cell: safe(cell) for cell in column.unique()})
        # Unlike `map`, this leaves whole numbers beside None as they are.
        return np.array([safe(cell) for cell in column], dtype=object)

    texts = table.select_dtypes(exclude=["number", "bool", "datetimetz"])
    table = table.assign(**{str(column): safe_column(texts[column]) for column in texts})
    return table.rename(columns=safe)


def csv_text(table: "pd.DataFrame") -> str:
    return _made_safe(table).to_csv(index=False, lineterminator="\n")


def write_csv(table: "pd.DataFrame", path: Path, separator: str = ",", bom: bool = False) -> None:
    # A heading with another separator in it would make the true one uncertain.
    quote_all = any(set(str(name)) & set(";|\t") for name in table.columns)
    _made_safe(table).to_csv(
        path,
        sep=separator,
        index=False,
        lineterminator="\n",
        encoding="utf-8-sig" if bom else "utf-8",
        errors="backslashreplace",
        quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL,
    )


def replace_table(table: "pd.DataFrame", path: str | os.PathLike[str], bom: bool = False) -> None:
    """Write the file whole, in the format that its name ends in. Excel needs a `bom` for UTF-8."""
    path = Path(path)
    kind = format_of(path)
    if kind in WORKBOOKS[1:]:
        raise InputError(f"cannot write {path}: a workbook's name must end in .xlsx")
    times = table.select_dtypes("datetimetz")
    if kind in (".xlsx", ".json", ".jsonl", ".ndjson"):
        table = table.assign(**{str(name): times[name].astype(str) for name in times})
    with (
        through_library(path, verb=f"write {path}"),
        tempfile.TemporaryDirectory(prefix=".manyarms-", dir=path.parent) as folder,
    ):
        draft = Path(folder, path.name).absolute()
        if kind == ".xlsx":
            _made_safe(table).to_excel(draft, index=False, engine="openpyxl")
        elif kind == ".parquet":
            # A column of Parquet has one type.
            table.astype(
                dict.fromkeys(table.columns[table.dtypes == "object"], "string")
            ).to_parquet(draft)
        elif kind in (".json", ".jsonl", ".ndjson"):
            if path.suffix.lower() != kind:
                raise InputError(f"cannot write {path}: only CSV and TSV are compressed")
            # pandas' own JSON rounds numbers.
            rows = table.astype(object).where(table.notna(), None).to_dict("records")
            draft.write_text(
                json.dumps(rows) if kind == ".json" else "\n".join(map(json.dumps, rows))
            )
        else:
            write_csv(
                table, draft, "\t" if kind == ".tsv" else ",", bom and not csv_text(table).isascii()
            )
        draft.replace(path)
