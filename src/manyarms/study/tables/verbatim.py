"""A column of an export for what its other cells cannot carry exactly.

Reading a table trims its cells and takes digits for numbers. A row whose text or whole number
would change in that way has it again as JSON, by its heading.
"""

import functools
import json
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from manyarms.core.errors import InputError
from manyarms.io.cells import as_text, plain_value

if TYPE_CHECKING:
    import pandas as pd

VERBATIM = "verbatim"
# A spreadsheet keeps fifteen digits.
_LONG_NUMBER = 10**15


def loosely(value: Any) -> str:
    """The same before and after a trip through any format."""
    return " ".join(as_text(value).split())


@functools.lru_cache(4096)
def _keeps_text(text: str, is_tag: bool) -> bool:
    if is_tag and not (text and isinstance(plain_value(text), str)):
        return False
    return as_text(text) == text and "\r" not in text


def _keeps(value: Any, is_tag: bool) -> bool:
    if isinstance(value, str):
        return _keeps_text(value, is_tag)
    return not is_tag or (not isinstance(value, bool) and abs(value) < _LONG_NUMBER)


def verbatim_cells(table: "pd.DataFrame", tags: Collection[str]) -> list[str | None]:
    exact: dict[int, dict[str, Any]] = {}
    for heading, column in table.reset_index(drop=True).items():
        is_tag, keeps_heading = heading in tags, _keeps(str(heading), False)
        if is_tag or column.dtype.kind == "O":
            filled = column.dropna()
            for row, value in zip(filled.index, filled.tolist(), strict=True):
                is_single = isinstance(value, str | int | float)
                if is_single and not (keeps_heading and _keeps(value, is_tag)):
                    exact.setdefault(row, {})[str(heading)] = value
    return [json.dumps(exact[row]) if row in exact else None for row in range(len(table))]


def exact_values(cell: str) -> dict[str, Any]:
    try:
        values = json.loads(cell)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise InputError(f"the cell under {VERBATIM} is damaged; empty it")
    return values
