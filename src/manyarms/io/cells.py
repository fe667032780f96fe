"""What a table's cells mean, and columns that hold each value once."""

import dataclasses
import functools
import math
import re
import reprlib
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import MAX_MAGNITUDE, Flags, Floats, Integers
from manyarms.core.errors import InputError
from manyarms.core.text import FORMULA

_BLANKS = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "nan", "null", "none"}
_CODE = re.compile(r"0\d|\d{16}")
_UNCLEAR = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_PENDING = {
    "pending",
    "planned",
    "queued",
    "running",
    "tbd",
    "tba",
    "todo",
    "to do",
    "not run",
    "?",
}
_SHEET_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"}
_UNCLEAR_MARK = (
    "where the mark could be for decimals or thousands. Say which is the decimal mark, with "
    "--decimal . or --decimal , (in Python, decimal=)"
)
NOT_WITHIN_LIMIT = f"not a finite number within the limit of {MAX_MAGNITUDE:g}"
ANSWERS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
TRUTHS = ANSWERS | {"y": 1.0, "x": 1.0, "n": 0.0}


def as_text(value: object) -> str:
    """Texts that look the same are the same, and a spreadsheet's apostrophe is no part of one."""
    if type(value) is not str:
        if isinstance(value, float | np.floating):
            return "" if value != value else str(value).removesuffix(".0")
        # By their names, since pandas is slow to import.
        if value is None or type(value).__name__ in ("NAType", "NaTType"):
            return ""
    if not (text := str(value).strip()).isascii():
        # JSON may hold half of an emoji, which no encoding can.
        text = text.encode(errors="backslashreplace").decode().replace("\N{NO-BREAK SPACE}", " ")
        text = unicodedata.normalize("NFC", text)
    return text[1:].strip() if text[:1] == "'" and FORMULA.match(text) else text


def parse_number(cell: str) -> float | None:
    """The cell's value, NaN if it is blank, or None if it is text. A lone comma is decimal."""
    try:
        return None if "_" in cell else float(cell)
    except ValueError:
        pass
    if cell.casefold() in _BLANKS:
        return math.nan
    cell = cell.replace("\N{MINUS SIGN}", "-").replace("\N{FULLWIDTH FULL STOP}", ".")
    if (grouped := _GROUPED.fullmatch(cell)) and not _UNCLEAR.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    try:
        number = float(cell.replace(",", ".").removesuffix("%"))
    except ValueError:
        return None
    return number / 100 if cell.endswith("%") else number


def is_number(cell: str) -> bool:
    return (value := parse_number(cell)) is not None and not math.isnan(value)


def is_grouped_once(cell: str) -> bool:
    """Whether it is like 1.200 or 1,200, whose mark could be for decimals or for thousands."""
    return _UNCLEAR.fullmatch(cell) is not None


def is_blank(cell: str) -> bool:
    return cell.casefold() in _BLANKS


def is_pending(cell: str) -> bool:
    """Whether it says that there is no result yet."""
    return cell.casefold() in _PENDING


def lookalikes(names: Iterable[str]) -> tuple[str, str] | None:
    """Two names that differ only in letter case, in spacing, or by a full stop."""
    spellings: dict[str, str] = {}
    for name in names:
        spelling = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        if (other := spellings.setdefault(spelling, name)) != name:
            return other, name
    return None


def plain_value(cell: str) -> str | float:
    """The number that the cell spells, or else the cell: 007, 5% and long codes stay as written."""
    return _as_meant(cell, parse_number(cell))


def _as_meant(cell: str, number: float | None) -> str | float:
    if number is None or not math.isfinite(number) or _CODE.match(cell) or "%" in cell:
        return cell
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    heading: str
    levels: list[str] | NDArray[Any]  # a frame's numbers become text only on demand
    codes: NDArray[np.integer[Any]]  # for each row, an index into `values`
    place: Callable[[int], str]  # of a row, in words
    unclear_marks: str = ","  # those that the table does not show to be for decimals
    is_categorical: bool = False  # by a data frame's own word
    decimal: str | None = None  # the mark, by the user's own word

    @functools.cached_property
    def values(self) -> list[str]:
        return self.levels if isinstance(self.levels, list) else list(map(as_text, self.levels))

    @functools.cached_property
    def cells(self) -> list[str]:
        return [self.values[code] for code in self.codes.tolist()]

    @functools.cached_property
    def used(self) -> list[str]:
        """The values that are left after a `take`."""
        return [self.values[code] for code in np.flatnonzero(np.bincount(self.codes)).tolist()]

    @functools.cached_property
    def _parsed(self) -> list[float | None]:
        return list(map(parse_number, self.values))

    @functools.cached_property
    def has_words(self) -> bool:
        return None in self._parsed

    def plain_cells(self) -> NDArray[np.object_]:
        """The `plain_value` of each."""
        return np.array(list(map(_as_meant, self.values, self._parsed)), object).take(self.codes)

    def each(self, convert: Callable[[str], float | None]) -> Floats:
        """None becomes NaN."""
        return np.array([convert(value) for value in self.values], float).take(self.codes)

    def take(self, rows: Integers) -> Self:
        return dataclasses.replace(
            self, codes=self.codes[rows], place=lambda k: self.place(rows[k])
        )

    def refuse(self, faulty: Flags, why: str) -> None:
        """Raise an error about the first faulty row, if there is one."""
        if faulty.any():
            value = self.values[self.codes[row := int(faulty.argmax())]]
            found = reprlib.repr(value) if value else "empty"
            raise InputError(f"{self.place(row)}: {self.heading} is {found}, {why}")

    def numbers(self) -> Floats:
        """NaN for a cell that is blank or is not a number."""
        if not isinstance(self.levels, list):
            return self.levels.astype(float).take(self.codes)
        for mark in self.unclear_marks:
            if mark in "".join(self.values):
                is_unclear = [mark in value and is_grouped_once(value) for value in self.values]
                self.refuse_unclear(np.take(is_unclear, self.codes))
        return np.array(self._parsed, float).take(self.codes)

    def refuse_unclear(self, faulty: Flags) -> None:
        self.refuse(faulty, _UNCLEAR_MARK)

    def refuse_errors(self) -> None:
        """A formula that failed is neither a blank nor a name."""
        if isinstance(self.levels, list) and not _SHEET_ERRORS.isdisjoint(self.levels):
            self.refuse(self.each(_SHEET_ERRORS.__contains__) > 0, "a spreadsheet's error")

    def refuse_huge(self, numbers: Floats) -> None:
        self.refuse(np.abs(numbers) > MAX_MAGNITUDE, NOT_WITHIN_LIMIT)

    def finite(self, advice: str = "") -> Floats:
        numbers = self.numbers()
        if not (np.abs(numbers) <= MAX_MAGNITUDE).all():
            self.refuse_errors()
            self.refuse_huge(numbers)
            self.refuse(np.isnan(numbers), "not a finite number" + advice)
        return numbers
