"""Keeps users' text as text wherever it is shown."""

import hashlib
import json
import math
import re
import unicodedata
from typing import Any

from manyarms.core.errors import InputError

_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}
# With apostrophes too, so that taking one off again always gives the text back.
FORMULA = re.compile(r"'*\s*[-+=@]")
_LONGEST_LABEL = 200


def printable(text: object) -> str:
    """With control characters spelled out, so that a terminal or a plot does not act on them."""
    return "".join(
        repr(character)[1:-1] if unicodedata.category(character) in _UNPRINTABLE else character
        for character in str(text)
    )


def spreadsheet_safe(text: str) -> str:
    """With an apostrophe before anything that a spreadsheet would run as a formula."""
    return "'" + text if FORMULA.match(text) else text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def cell_text(value: object) -> str:
    """A table's cell for people to read: three or more figures, and a dash for no value."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float):
        return f"{value:,.1f}" if 10 <= abs(value) < 1e12 else f"{value:.3g}"
    return f"{value:,}" if type(value) is int else printable(value)


def rounded(value: float, width: float) -> str:
    """With the decimals that an interval this wide deserves; if it is nil, with seven figures."""
    if width == 0 and math.isfinite(value):
        return f"{value:,.7g}"
    if not (1e-9 < width < 1e12 and abs(value) < 1e12):
        return cell_text(value)
    return f"{value:z,.{max(1 - math.floor(math.log10(width / 3)), 0)}f}"


def percent(share: float, width: float) -> str:
    return f"{rounded(100 * share, 100 * width)}%"


def shortened(value: object, longest: int = 30) -> str:
    text = printable(value)
    return text if len(text) <= longest else text[: longest - 3] + "..."


def records(table: Any) -> list[dict[str, Any]]:
    """A data frame's rows for JSON, which has no NaN or infinity."""
    rows = table.to_dict("records")
    return [{column: finite_or_none(value) for column, value in row.items()} for row in rows]


def finite_or_none(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def require_unicode(data: Any, what: str) -> None:
    """Half of a surrogate pair could be stored, and then no table could hold it."""
    try:
        json.dumps(data, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise InputError(f"{what} is not valid Unicode text") from None


def short_label(text: str) -> str:
    """The text if it is one short line; otherwise its start, and a digest that tells it apart."""
    label = " ".join(text.split())
    if label == text and len(label) <= _LONGEST_LABEL:
        return label
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
    return f"{label[: _LONGEST_LABEL - 20]} #{digest}"
