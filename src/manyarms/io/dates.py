"""Dates in a table's cells. pandas reads them, with one order of day and month for a column."""

import re
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Floats
from manyarms.core.errors import InputError
from manyarms.io.cells import as_text, parse_number

Texts = NDArray[np.object_]

_DAY = 86_400
_YEAR = 365.25 * _DAY
_EARLIEST, _LATEST = -70 * _YEAR, 230 * _YEAR  # 1900 and 2200
_FIRST_UNIX, _LAST_UNIX = 30 * _YEAR, 130 * _YEAR  # 2000 and 2100
# A spreadsheet counts days from 1899-12-30, and these are those of the years 1982 to 2091.
_FIRST_SERIAL, _LAST_SERIAL, _SERIAL_OF_1970 = 30_000, 70_000, 25_569
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# One format may leave out what is zero, such as the seconds, so a column may need a few spellings.
_MOST_SPELLINGS = 12
_SAMPLED = 1_000
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_HALF_DAY = re.compile(r"\d\d?((?::\d\d)[:.\d]*\s?)[ap]m\b", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])\d\d?([-/. ])\d\d?(?=\1\d\d)")
_SHORT_YEAR = re.compile(r"^(\w\w?(?:[-/.]\d\d?|[- ][a-zA-Z]+)[-/. ])(\d\d)\b(?!:)")
_MONTH_NAME = re.compile("[a-zA-Z]{3}")
_LIKE_A_DATE = re.compile(
    r"\d+([-/.])\w+\1\d+|(?<![\d.,])(19|20)\d\d[^\d.,]+\d|\d\.?[^\d.,].*(?<![\d.,])(19|20)\d\d(?!\d)"
)
_DD, _MM, _YYYY = r"(0[1-9]|[12]\d|3[01])", "(0[1-9]|1[0-2])", r"(19|20)\d\d"
_EITHER_ORDER = f"({_DD}{_MM}|{_MM}{_DD})"
# These are compiled when first needed, since most commands read no dates.
_MONTH = (
    r"(jan(uary?|vier)?|feb(ruary?)?|mar(ch|s|zo)?|apr(il)?|ma(y|yo|i)|jun[ei]?|jul[yi]?|aug(ust)?"
    r"|sept?(ember)?|o[ck]t(ober)?|nov(ember)?|de[cz](ember)?|märz?|ene|abr|ago|dic|févr?|avr(il)?"
    r"|juin|juil(let)?|août|déc)"
)
_PART_OF_A_DATE = (
    rf"(?i)^(?=.*\d).*(?<![^\W\d_]){_MONTH}(?![^\W\d_])|\d[月월]"
    r"|^([^\W\d]+[.,]* )?([0-3]?\d[-/][0-3]?\d|[0-3]?\d\.[01]?\d\.)($|,? \d\d?:)"
    rf"|^{_EITHER_ORDER}{_YYYY}(\d{{4}}|\d{{6}})?$"
)
_LIKE_A_NUMBER_TOO = (
    rf"(\d\d{_MM}{_DD}|{_EITHER_ORDER}\d\d)([ T_-]?[\d:]{{4,8}})?|{_YYYY}{_MM}"
    rf"|{_DD}\.{_MM}( [\d:]+)?|{_MM}\.{_DD}"
)
_UNCLEAR_FORMS = (
    *(mark.join(order) for mark in "/-." for order in (("%d", "%m"), ("%m", "%d"))),
    *("%d.%m.", "%b %d", "%d %b", "%d-%b", "%B %d", "%d %B", "%b %Y", "%B %Y"),
    *("%y%m%d", "%d%m%y", "%m%d%y", "%d%m%Y", "%m%d%Y", "%Y%m"),
)
_YEARS_BETWEEN_LEAPS = 4


def looks_like_date(cell: str) -> bool:
    """Whether it has a year and another number, or three parts as in 1/2/3."""
    return len(cell) < 100 and bool(_LIKE_A_DATE.search(cell))


def may_be_date(cell: str, is_expected: bool) -> bool:
    """It may also lack a year or separators. Only where dates are expected is 240531 one."""
    if len(cell) >= 100:
        return False
    # A spreadsheet drops the first zero of 01062024.
    cell = f"0{cell}" if re.fullmatch(r"\d{5}|\d{7}|\d\.\d\d", cell) else cell
    if is_expected and re.fullmatch(f"(?i){_LIKE_A_NUMBER_TOO}|{_MONTH}", cell):
        return True
    return looks_like_date(cell) or bool(re.search(_PART_OF_A_DATE, cell))


def _read(texts: Any, form: str) -> Floats:
    import pandas as pd

    dates = pd.to_datetime(texts, format=form, utc=True, errors="coerce")
    seconds = (dates.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return np.where((seconds > _EARLIEST) & (seconds < _LATEST), seconds, np.nan)


def _format_of(example: str, day_first: bool) -> str | None:
    from pandas.tseries.api import guess_datetime_format

    # pandas guesses no format for an afternoon or a year of two digits, and takes `dayfirst` only
    # as a hint. So it is shown a date of the same form that has neither, and fits both orders.
    plain, has_order = _DAY_AND_MONTH.subn(r"01\g<1>02", _HALF_DAY.sub(r"01\1AM", example), 1)
    whole = _SHORT_YEAR.sub(r"\g<1>20\2", plain)
    form = guess_datetime_format(whole, dayfirst=day_first and bool(has_order))
    if form is None or "%Y" not in form or re.search("%Y.?%d", form):
        return None
    return form if whole == plain else form.replace("%Y", "%y")


def _written_dates(texts: Texts, day_first: bool) -> Floats:
    seconds, tried = np.full(len(texts), np.nan), np.zeros(len(texts), bool)
    forms = set[str]()
    for _ in range(_MOST_SPELLINGS):
        if not len(unread := np.flatnonzero(np.isnan(seconds) & ~tried)):
            break
        example, tried[unread[0]] = texts[unread[0]], True
        if example[:4].isdigit() and not np.isnan(_read([example], "ISO8601")[0]):
            unread, form = unread[[each[:4].isdigit() for each in texts[unread]]], "ISO8601"
        elif guessed := _format_of(example, day_first):
            form = guessed
        elif _MONTH_NAME.search(example) and not np.isnan(_read([example], "mixed")[0]):
            # Cell by cell is slow, but safe where the month is a word.
            unread, form = unread[[bool(_MONTH_NAME.search(t)) for t in texts[unread]]], "mixed"
        else:
            continue
        if form not in forms:
            seconds[unread] = _read(texts[unread], form)
        forms.add(form)
    return seconds


def _possible_orders(texts: Texts) -> list[bool]:
    """Whether the day comes first. In a long column a sample mostly rules one order out."""
    sample = texts[:: len(texts) // _SAMPLED + 1]
    fitting = [each for each in (False, True) if not np.isnan(_written_dates(sample, each)).any()]
    return fitting or [False, True]


def _misfit(seconds: Floats) -> tuple[int, float]:
    """Read the wrong way round, some dates are impossible, or else days pass for months."""
    known = seconds[~np.isnan(seconds)]
    return -len(known), float(np.ptp(known)) if len(known) else 0.0


def _numbered_dates(texts: Texts, may_be_durations: bool) -> Floats:
    """In the one way that reads most of them: as 20240531, in Unix time, or as serial numbers."""
    numbers = np.array(list(map(parse_number, texts)), float)
    ways = []
    for seconds in (numbers / 10**digits for digits in (0, 3, 6, 9)):
        ways.append(np.where((seconds >= _FIRST_UNIX) & (seconds <= _LAST_UNIX), seconds, np.nan))
    if form := _COMPACT.get(len(texts[0])):
        ways.append(_read([each if len(each) == len(texts[0]) else "" for each in texts], form))
    if not may_be_durations:
        is_serial = (numbers >= _FIRST_SERIAL) & (numbers <= _LAST_SERIAL)
        ways.append(np.where(is_serial, (numbers - _SERIAL_OF_1970) * _DAY, np.nan))
    best = min(ways, key=_misfit)
    # Durations that are as large as dates still differ by far more.
    fits = np.ptp(best) < 5 * _YEAR if may_be_durations else np.isnan(best).mean() <= 0.5
    return best if fits else np.full(len(texts), np.nan)


def parse_dates(cells: Iterable[object], may_be_durations: bool = False) -> Floats:
    """Seconds since 1970, or NaN for a cell that is no date."""
    places: dict[object, int] = {}
    codes = [places.setdefault(cell, len(places)) for cell in cells]
    texts = np.array([_without_utc(c if type(c) is str else as_text(c)) for c in places], object)
    is_number = np.array([_NUMBER.fullmatch(each) is not None for each in texts], bool)
    seconds = np.full(len(texts), np.nan)
    if is_number.any():
        seconds[is_number] = _numbered_dates(texts[is_number], may_be_durations)
    # Without this, pandas would take "now" and "today" for dates.
    is_written = ~is_number & np.array([len(each) > 5 for each in texts], bool)
    if is_written.any():
        written = texts[is_written]
        has_order = any(not t[:4].isdigit() and _DAY_AND_MONTH.search(t) for t in written)
        orders = _possible_orders(written) if has_order else [False]
        seconds[is_written] = min((_written_dates(written, each) for each in orders), key=_misfit)
    return seconds.take(codes) if codes else seconds


def _without_utc(cell: str) -> str:
    """It is the default, and without it a date may be in ISO form, which is far quicker to read."""
    return cell.removesuffix(" UTC").replace("\N{NARROW NO-BREAK SPACE}", " ")


def _latest_dates(cells: list[str], form: str) -> Floats:
    """Each in the last year that has had such a day, so that January can follow December."""
    tomorrow = time.time() + _DAY  # which is today in some zones
    seconds, last = np.full(len(cells), np.nan), time.gmtime(tomorrow).tm_year
    for year in range(last - _YEARS_BETWEEN_LEAPS, last + 1):
        dates = _read([f"{year} {each}" for each in cells], f"%Y {form}")
        seconds = np.where(dates <= tomorrow, dates, seconds)
    return seconds


def likely_form(cells: list[str]) -> str | None:
    """A format to suggest for dates that are too unclear to be read without the user's word."""
    readings = {form: parse_dates_as(cells, form) for form in _UNCLEAR_FORMS}
    fitting = [form for form, seconds in readings.items() if not np.isnan(seconds).any()]
    return min(fitting, key=lambda form: _misfit(readings[form]), default=None)


def parse_dates_as(cells: list[str], form: str) -> Floats:
    """The same in the user's format, which has the codes of `strptime`."""
    if "%" not in form:
        raise InputError(f"the date format {form!r} has no code, such as %d, %m or %Y")
    if re.fullmatch("(%[YymdHMS])+", form):
        # Without its first zero, 1062024 would pass for the 10th of June.
        width = len(form) + 2 * form.count("%Y")
        cells = [each.zfill(width) if len(each) == width - 1 else each for each in cells]
    lacks_year = re.search("%[mbBj]", form) and not re.search("%[YyG]", form)
    try:
        return _latest_dates(cells, form) if lacks_year else _read(cells, form)
    except (ValueError, re.error) as error:
        raise InputError(f"the date format {form!r} cannot be used: {error}") from None
