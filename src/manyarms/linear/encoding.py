"""From a table's columns to the names, features and past results of arms."""

import logging
import math
import re
from collections.abc import Sequence
from itertools import chain
from typing import Annotated, NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError
from manyarms.io.cells import Column, is_number, parse_number
from manyarms.io.table import TOTALS, Table, find_column, words
from manyarms.linear.limits import MAX_ARMS, require_size

Headings = Annotated[
    Sequence[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
_ADVICE = "; correct it, or name the column under categorical, ignore or outcome"
_LABEL_HEADING = re.compile(
    r"|#|n[or]\.?|unnamed: \d+|(.*[ _.-])?(id|index|idx|entry|row|round|run|trial|arm|sku|"
    r"experiment|sample)([ _.-]?(no\.?|nr|number|#))?|number",
    re.IGNORECASE,
)
_REMARKS = re.compile("(note|comment|remark|rep|replicate|repeat)s?", re.IGNORECASE)
_QUANTITY = re.compile(r"([$€£¥]?)\s*[-+]?\d[\d.,\s]*(\D*)")
_OUTCOMES = {"yield", "outcome", "result", "reward"}
_PERHAPS_OUTCOMES = {"response", "score", "loss", "accuracy", "conversion", "revenue", "value"}


class Encoded(NamedTuple):
    features: Floats
    names: list[str] | None
    feature_names: tuple[str, ...]
    conditions: NDArray[np.object_] | None
    results: list[tuple[str, float]] | None = None


def _is_empty(column: Column) -> bool:
    return all(value is not None and math.isnan(value) for value in map(parse_number, column.used))


def _wordiness(cell: str) -> int:
    return (parse_number(cell) is None) - is_number(cell)


def _is_text(column: Column) -> bool:
    """Whether most cells are words. One word among numbers, or `5 kg` throughout, is not."""
    if column.is_categorical or not isinstance(column.levels, list):
        return column.is_categorical
    if not column.has_words or column.each(_wordiness).sum() <= 0:
        return False
    units = {_QUANTITY.fullmatch(value) for value in column.used if value}
    return None in units or len({found.groups() for found in units if found}) > 1


def _is_distinct(column: Column) -> bool:
    return all(used := column.used) and len(used) == len(column.codes)


def _numbers_the_rows(column: Column) -> bool:
    """The heading decides: doses of 1, 2, 3 count up too."""
    is_label = bool(_LABEL_HEADING.fullmatch(column.heading)) and _is_distinct(column)
    return is_label and bool((column.each(parse_number) % 1 == 0).all())


def all_columns(table: Table, most: int = 2 * MAX_ARMS, outcome: str | None = None) -> list[Column]:
    """Of a table that is mostly numbers. Without a header they are headed 1, 2, 3."""
    if table.line:
        top, below = table.headings, next(iter(table.sample), table.headings)
        if len(top) > 2 and top == list(map(str, range(len(top)))):
            raise InputError(
                f"{table.unit} {table.line} counts 0, 1, 2, and could be a header or data; "
                "head the columns with words"
            )
        above = [head for head, cell in zip(top, below, strict=False) if is_number(cell)]
        if above and all(map(is_number, above)):
            table = table.without_header([str(number + 1) for number in range(len(top))])
    # A name alone is a row where nothing but its outcome is missing.
    sizes = [sum(map(bool, row)) for row in table.sample]
    lone = outcome is not None and sum(size < 3 for size in sizes) > len(sizes) / 2
    columns = list(table.columns(most, lone=lone).values())
    if not columns or not len(columns[0].codes):
        raise InputError("the table has a header and no rows")
    last = (each.values[each.codes[-1]] for each in columns)
    if next(filter(None, last), "").casefold() in TOTALS[:-1]:
        raise InputError(f"{columns[0].place(-1)} is a row of totals; remove it")
    return columns


def only_numbers(table: Table) -> Floats:
    """A table of numbers alone, apart from a header and row numbers."""
    columns = [each for each in all_columns(table, 10**8) if any(each.values)]
    numbers = [each.finite() for each in columns if not _numbers_the_rows(each)]
    if not numbers:
        raise InputError("the file has no column of numbers besides the row numbers")
    return np.column_stack(numbers)


def _categories(column: Column, as_written: bool) -> list[str]:
    """Each row's category. 1 and 1.0 are the same, and so are texts that look the same."""
    plain = {cell: " ".join(normalize("NFKC", cell).split()) for cell in column.used}
    if all(map(is_number, filter(None, plain))):
        plain = {cell: cell and f"{parse_number(cell):.15g}" for cell in plain}
    spellings: dict[str, str] = {}
    # `Red` may be a slip for `red`, but `CO` is not `Co`.
    for level in () if as_written else plain.values():
        other = spellings.setdefault(level.casefold().rstrip("."), level)
        if other != level:
            raise InputError(
                f"column {column.heading!r} has both {other!r} and {level!r}; spell them alike, "
                "or list the column under categorical to keep them apart"
            )
    return [plain[cell] for cell in column.cells]


def _describes(column: Column) -> bool:
    """Text that differs in every row, such as a description, says nothing about other arms."""
    return _is_distinct(column) and _is_text(column)


def _default_names(columns: list[Column]) -> Column | None:
    headed = (each for each in columns if each.heading.casefold() == "name" and any(each.used))
    texts = filter(_describes, columns)
    return next(chain(headed, texts, filter(_numbers_the_rows, columns)), None)


def _is_feature(column: Column) -> bool:
    remarks = _REMARKS.fullmatch(column.heading) and not all(column.used)
    return not (_is_empty(column) or _numbers_the_rows(column) or _describes(column) or remarks)


def _question(column: Column) -> None:
    """A result among the features would be fitted to itself, and never learnt from."""
    heading, found = column.heading, set(words(column.heading))
    if not found & (_OUTCOMES | _PERHAPS_OUTCOMES) or _is_text(column):
        return
    text = (
        f"column {heading!r} looks like an outcome. Take it as past results with --outcome "
        f"{heading}, leave it out with --ignore, or list it with --feature (in Python, outcome=, "
        "ignore= or features=)"
    )
    if found & _OUTCOMES:
        raise InputError(text)
    logging.getLogger("manyarms").warning("It is used as a feature, but %s.", text)


def _conditions(columns: list[Column]) -> NDArray[np.object_] | None:
    """The headings and the cells in the user's words, with plain numbers as numbers."""
    if not columns:
        return None
    headings = np.array([each.heading for each in columns], object)
    return np.vstack([headings, np.column_stack([each.plain_cells() for each in columns])])


def encode(
    columns: list[Column],
    names: str | None,
    features: Sequence[str] | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
    outcome: str | None = None,
    question: bool = True,
) -> Encoded:
    """The arguments are those of `Arms.read`."""
    headings = [each.heading for each in columns]

    def among(names: Sequence[str]) -> list[Column]:
        return [columns[find_column(headings, name)] for name in names]

    if outcome is not None:
        (measured,) = among([outcome])
        said = among([*(features or ()), *categorical, *([names] if names else [])])
        if measured in said:
            raise InputError(f"column {outcome!r} is the outcome, and cannot be anything else")
        remarks = [c for c in columns if _REMARKS.fullmatch(c.heading) and c not in said]
        left_out = [measured, *among(ignore), *remarks]
        rest = [each for each in columns if each not in left_out]
        telling = [c for c in rest if c in said or not (features or _numbers_the_rows(c))]
        firsts, arm_of = _same_rows(telling or rest or [measured])
        arms = encode([c.take(firsts) for c in rest], names, features, (), categorical)
        return arms._replace(results=_results(measured, arm_of, arms.names))

    ignored, forced = among(ignore), among(categorical)
    kept = [each for each in columns if each not in ignored]
    naming = _default_names(kept) if names is None else among([names])[0]
    if features is not None:
        used = [kept[find_column([each.heading for each in kept], name)] for name in features]
    else:
        used = [c for c in kept if c in forced or (c is not naming and _is_feature(c))]
        for column in used if question else ():
            if column not in forced:
                _question(column)
    if not used:
        if naming is None:
            raise InputError("no column is left to serve as a feature")
        # Arms known only by name share nothing: each is a category of its own.
        used, forced = [naming], [naming]

    labels = [_categories(c, c in forced) if c in forced or _is_text(c) else None for c in used]
    count = len(used[0].codes)
    require_size(count, sum(1 if each is None else len(set(each)) for each in labels))
    blocks, feature_names = [], []
    for column, categories in zip(used, labels, strict=True):
        if categories is None:
            blocks.append(column.finite(_ADVICE))
            feature_names.append(column.heading)
        else:
            levels = {level: code for code, level in enumerate(sorted(set(categories)))}
            blocks.append(np.eye(len(levels))[[levels[each] for each in categories]])
            feature_names += [f"{column.heading}={level or '(blank)'}" for level in levels]
    if naming is not None:
        naming.refuse(naming.each(len) == 0, "not a name")
    numbered = naming is None or naming.cells == list(map(str, range(count)))
    shown = [c for c in kept if c is not naming and c.heading and any(c.used)]
    return Encoded(
        np.column_stack(blocks),
        None if numbered or naming is None else naming.cells,
        tuple(feature_names),
        _conditions(shown),
    )


def _same_rows(columns: list[Column]) -> tuple[Integers, list[int]]:
    """The first row of each kind, and each row's kind."""
    kinds: dict[tuple[str, ...], int] = {}
    rows = zip(*(_categories(each, as_written=True) for each in columns), strict=True)
    kind_of = [kinds.setdefault(row, len(kinds)) for row in rows]
    return np.unique(kind_of, return_index=True)[1], kind_of


def _results(column: Column, arm_of: list[int], names: list[str] | None) -> list[tuple[str, float]]:
    rows = np.flatnonzero(
        column.each(lambda value: is_number(value) or parse_number(value) is None)
    )
    values = column.take(rows).finite("; correct it, or leave it empty").tolist()
    arms = (arm_of[row] for row in rows)
    return [(names[a] if names else str(a), v) for a, v in zip(arms, values, strict=True)]
