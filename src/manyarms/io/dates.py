"""Dates in a table's cells, in ISO form or as a spreadsheet saves them."""

import re
from collections.abc import Iterable

import numpy as np

from manyarms.core.arrays import Floats

_YEAR_FIRST = re.compile(r"\d{4}[-/]\d")
_YEAR_LAST = re.compile(
    r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(?:,? (\d\d?)(:\d\d(?::\d\d)?) ?([ap]m)?)?", re.IGNORECASE
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MONTH_NAMED = re.compile(rf"(?:\d\d?[ -]{_MONTH}|{_MONTH}\.? \d\d?),?[ -]\d\d", re.IGNORECASE)
# A spreadsheet counts days from 1899-12-30, and these are those of the years 1982 to 2091.
_FIRST_SERIAL, _LAST_SERIAL, _SERIAL_OF_1970, _DAY = 30_000, 70_000, 25_569, 86_400


def _in_iso_form(cell: str, day_first: bool) -> str:
    if not (parts := _YEAR_LAST.fullmatch(cell)):
        return cell if _YEAR_FIRST.match(cell) else ""
    month, day, year, hour, minutes, half = parts.groups()
    month, day = (day, month) if day_first else (month, day)
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour or 0)
    return f"{('20' + year)[-4:]}-{month:0>2}-{day:0>2} {hours:02}{minutes or ':00'}"


def _seconds(texts: list[str], day_first: bool) -> Floats:
    import pandas as pd

    def read(cells: list[str], form: str) -> Floats:
        dates = pd.to_datetime(cells, format=form, utc=True, errors="coerce")
        return np.array((dates - pd.Timestamp(0, tz="UTC")).total_seconds(), float)

    seconds = read([_in_iso_form(each, day_first) for each in texts], "ISO8601")
    if named := [place for place, each in enumerate(texts) if _MONTH_NAMED.match(each)]:
        seconds[named] = read([texts[place] for place in named], "mixed")
    return seconds


def _misfit(seconds: Floats) -> tuple[int, float]:
    """Read the wrong way round, some dates are impossible, or else days pass for months."""
    known = seconds[~np.isnan(seconds)]
    return -len(known), float(np.ptp(known)) if len(known) else 0.0


def parse_dates(cells: Iterable[object]) -> Floats:
    """Seconds since 1970, or NaN for a cell that is no date. A number may be a duration."""
    places: dict[str, int] = {}
    codes = [places.setdefault(c if isinstance(c, str) else "", len(places)) for c in cells]
    orders = (False, True) if any(map(_YEAR_LAST.match, places)) else (False,)
    return min((_seconds(list(places), each) for each in orders), key=_misfit).take(codes)


def parse_serial_dates(cells: Iterable[object]) -> Floats:
    """The same for dates that a spreadsheet has saved as its numbers of days."""
    import pandas as pd

    days = np.array(pd.to_numeric(pd.Series(list(cells), dtype=object), errors="coerce"), float)
    is_date = (days >= _FIRST_SERIAL) & (days <= _LAST_SERIAL)
    return np.where(is_date, (days - _SERIAL_OF_1970) * _DAY, np.nan)
