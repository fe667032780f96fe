"""How a sheet shows a ticket, and whether the cells that come back still show it."""

import json
import math
import re
from collections.abc import Iterable
from itertools import cycle, islice
from typing import Any

import numpy as np

from manyarms.core.errors import InputError
from manyarms.io.cells import as_text, parse_number
from manyarms.spaces.axes import LOGARITHMIC, Axis, Categorical, Interval
from manyarms.study.codecs.base import Codec
from manyarms.study.log.events import Cells, Ticket

_DIGITS_OF_A_RANGE = 4
# A rounding that moves a parameter by more than this share of its range is another setting.
_SLIGHT = 0.001
_DIGITS_OF_A_VALUE = 3
_DIGITS = re.compile(r"[^\d]*([\d\s']*)[.,]?(\d*)(?:e([-+]?\d{1,2}))?\s*(%?)", re.I)
# In much of the world, 1.234 is over a thousand.
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def _spells(cell: str, value: Any) -> bool:
    """Whether a spreadsheet could have saved `value` as this cell, without rounding it."""
    text = as_text(value)
    if cell.casefold().split() == text.casefold().split() or (value is None and cell == "None"):
        return True
    shown, true = parse_number(cell), parse_number(text)
    return shown is not None and true is not None and math.isclose(shown, true, rel_tol=1e-9)


def _rounds(cell: str, value: Any, least_digits: int = 0) -> bool:
    """Whether the cell is the number `value`, to as many digits as it has."""
    shown, digits = parse_number(cell), _DIGITS.fullmatch(cell)
    if shown is None or digits is None or not isinstance(value, int | float):
        return False
    if len((digits[1] + digits[2]).lstrip("0")) < least_digits:
        return False
    last_place = 10.0 ** (int(digits[3] or 0) - len(digits[2]) - 2 * len(digits[4]))
    return abs(shown - value) <= last_place * 0.500001 + 1e-9 * abs(value)


def shows_value(cell: str, read: float, held: float) -> bool:
    """A spreadsheet keeps fifteen digits, and saves a number as it shows it."""
    return math.isclose(read, held, rel_tol=1e-9) or _rounds(cell, held, _DIGITS_OF_A_VALUE)


def _rounded(axis: Axis | None, value: Any) -> Any:
    if not isinstance(axis, Interval) or type(value) is not float or axis.low == axis.high:
        return value
    is_log = axis.scale == LOGARITHMIC
    width = value * min(math.log(axis.high / axis.low), 1) if is_log else axis.high - axis.low
    decimals = max(_DIGITS_OF_A_RANGE - 1 - math.floor(math.log10(width)), 0)
    for places in range(decimals, decimals + 17):
        short = round(value, places)
        if axis.low <= short <= axis.high and not _LIKE_THOUSANDS.fullmatch(str(short)):
            return short
    return value


def _shows_setting(cell: str, value: float, axis: Interval) -> bool:
    if _spells(cell, value) or _spells(cell, short := _rounded(axis, value)):
        return True
    if not (_rounds(cell, value) or _rounds(cell, short)):
        return False
    number = parse_number(cell) or 0.0
    # Nobody ran what lies outside the range, as the 0.00 that a spreadsheet makes of 0.0003.
    is_outside = not axis.low <= number <= axis.high
    return is_outside or bool(np.abs(axis.units(number) - axis.units(value)) <= _SLIGHT)


def _shows_choice(cell: str, value: Any, choices: Iterable[Any]) -> bool:
    if cell == value or cell == as_text(value):
        return True
    if _spells(cell, value):
        return not any(cell == as_text(each) for each in choices)
    return _rounds(cell, value) and not any(_spells(cell, each) for each in choices)


def _is_json_of(cell: str, value: Any) -> bool:
    try:
        return bool(json.loads(cell) == value)
    except (ValueError, RecursionError):
        return False


class Shown:
    def __init__(self, codec: Codec) -> None:
        self._codec, space = codec, codec.space
        # A duel has each axis twice.
        self._axes: list[Axis | None] = list(
            islice(cycle(codec.axes or [None]), len(codec.columns))
        )
        self._names = space.names or ()
        self._table = space.conditions

    def cells(self, action: Any) -> list[Any]:
        """With about four digits of each parameter's range, which a person can set."""
        return list(map(_rounded, self._axes, self._codec.cells(action)))

    def action(self, action: Any) -> Any:
        if not any(self._axes):
            return action
        return self._codec.from_cells(list(map(str, self.cells(action))))

    def _shows(self, cell: str, value: Any, axis: Axis | None) -> bool:
        if isinstance(axis, Interval):
            return _shows_setting(cell, value, axis)
        if self._codec.has_members:
            return _shows_choice(cell, value, self._names)
        return _shows_choice(cell, value, axis.choices if isinstance(axis, Categorical) else ())

    def _changed_cells(self, action: Any, written: Cells) -> list[int]:
        cells = zip(written.action, self._codec.cells(action), self._axes, strict=False)
        return [place for place, each in enumerate(cells) if not self._shows(*each)]

    def _changed_conditions(self, action: Any, written: Cells) -> list[str]:
        if not written.conditions or (table := self._table) is None:
            return []
        own = table[self._codec.member(action) + 1]
        return [
            f"{table[0, column]} {own[column]!r}, not {cell!r}"
            for column, cell in written.conditions
            if not _shows_choice(cell, own[column], table[1:, column])
        ]

    def _changed_context(self, context: Any, written: Cells) -> list[str]:
        """An empty cell says nothing against it."""
        if written.context_json and not _is_json_of(written.context_json, context):
            return [f"the context {context!r}, not {written.context_json}"]
        return [
            f"{name} {context.get(name)!r}, not {cell!r}"
            for name, cell in zip(self._codec.context_columns, written.context, strict=False)
            if cell and not _shows_choice(cell, context.get(name), ())
        ]

    def differences(self, ticket: Ticket, written: Cells) -> str:
        """In words, what the ticket has and the row does not show."""
        action, columns = ticket.action, self._codec.columns
        cells = [
            f"{columns[place]} {self.cells(action)[place]!r}, not {written.action[place]!r}"
            for place in self._changed_cells(action, written)
        ]
        conditions = self._changed_conditions(action, written)
        return "; ".join(cells + conditions + self._changed_context(ticket.context, written))

    def really_run(self, ticket: Ticket, written: Cells) -> Any:
        """The action that the row shows. Cells that still show the ticket's keep all its digits."""
        codec, action = self._codec, ticket.action
        if self._changed_context(ticket.context, written):
            raise InputError("a ticket keeps its context")
        if changed := self._changed_cells(action, written):
            cells = list(map(str, codec.cells(action)))
            for place in changed:
                cells[place] = written.action[place]
            action = codec.result(codec.from_cells(cells), 0.0, None, ticket.context)[0]
        if not self._changed_conditions(ticket.action, written):
            return action
        arms = [action] if changed else map(codec.name, range(len(codec.space)))
        fitting = [arm for arm in arms if not self._changed_conditions(arm, written)]
        if len(fitting) != 1:
            raise InputError(
                f"the arm {action!r} has other conditions"
                if changed
                else f"{len(fitting)} arms have those conditions"
            )
        return fitting[0]
