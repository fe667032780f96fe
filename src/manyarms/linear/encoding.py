"""From a table's columns to the names and features of arms."""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated, NamedTuple
from unicodedata import normalize

import numpy as np
from pydantic import BeforeValidator

from manyarms.core.arrays import Floats
from manyarms.core.errors import InputError
from manyarms.io.columns import Column, find_column
from manyarms.linear.limits import require_size

Headings = Annotated[
    Sequence[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
_ADVICE = "; correct it, or list the column under categorical or ignore"


class Encoded(NamedTuple):
    features: Floats
    names: list[str] | None
    feature_names: tuple[str, ...]


def _labels(column: Column) -> list[str]:
    if not all(column.cells):
        raise column.fault(column.cells.index(""), "a name or a category")
    return column.cells


def _categories(column: Column, as_written: bool) -> list[str]:
    """Each row's category. 1 and 1.0 are the same, and so are texts that look the same."""
    if np.isfinite(np.array(column.values, dtype=float)).all():
        return [f"{value:.15g}" for value in column.values]
    plain = {cell: " ".join(normalize("NFKC", cell).split()) for cell in _labels(column)}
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


def _default_names(columns: list[Column]) -> Column | None:
    headed = (each for each in columns if each.heading.casefold() == "name" and any(each.cells))
    texts = (each for each in columns if each.is_distinct and each.is_text)
    return next(chain(headed, texts, (each for each in columns if each.numbers_the_rows)), None)


def _is_feature(column: Column) -> bool:
    # Text that differs in every row, such as a description, says nothing about other arms.
    return not (
        column.is_empty or column.numbers_the_rows or (column.is_text and column.is_distinct)
    )


def encode(
    columns: list[Column],
    names: str | None,
    features: Sequence[str] | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
) -> Encoded:
    """The arguments are those of `Arms.read`."""

    def among(headings: Sequence[str]) -> set[int]:
        return {id(find_column(columns, heading)) for heading in headings}

    ignored, forced = among(ignore), among(categorical)
    kept = [each for each in columns if id(each) not in ignored]
    naming = _default_names(kept) if names is None else find_column(columns, names)
    if features is not None:
        used = [find_column(kept, heading) for heading in features]
    else:
        used = [c for c in kept if id(c) in forced or (c is not naming and _is_feature(c))]
    if not used:
        if naming is None:
            raise InputError("no column is left to serve as a feature")
        # Arms known only by name share nothing: each is a category of its own.
        used, forced = [naming], {id(naming)}

    labels = [
        _categories(c, id(c) in forced) if id(c) in forced or c.is_text else None for c in used
    ]
    arms = len(used[0].cells)
    require_size(arms, sum(1 if each is None else len(set(each)) for each in labels))
    blocks, feature_names = [], []
    for column, categories in zip(used, labels, strict=True):
        if categories is None:
            blocks.append(column.numbers(_ADVICE))
            feature_names.append(column.heading)
        else:
            levels = {level: code for code, level in enumerate(sorted(set(categories)))}
            blocks.append(np.eye(len(levels))[[levels[each] for each in categories]])
            feature_names += [f"{column.heading}={level}" for level in levels]
    arm_names = None if naming is None else _labels(naming)
    if arm_names == list(map(str, range(arms))):
        arm_names = None
    return Encoded(np.column_stack(blocks), arm_names, tuple(feature_names))
