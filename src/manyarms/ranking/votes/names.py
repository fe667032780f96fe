"""From the cells that name two items to the items' numbers."""

import dataclasses
from collections import Counter

import numpy as np

from manyarms.core.arrays import Integers
from manyarms.io.cells import Column
from manyarms.models.bradley_terry import require_item_count
from manyarms.ranking.votes.layout import VERSUS


def joined(columns: list[Column]) -> Column:
    """A name that is made of several cells, with spaces between."""
    whole = columns[0]
    for part in columns[1:]:
        size = len(part.values)
        pairs, codes = np.unique(whole.codes * np.int64(size) + part.codes, return_inverse=True)
        names = [f"{whole.values[k // size]} {part.values[k % size]}".strip() for k in pairs]
        whole = dataclasses.replace(whole, levels=names, codes=codes)
    return whole


def split_in_two(pair: Column, mark: str | None) -> tuple[Column, Column]:
    parts = [value.split(mark) if mark else VERSUS.split(value) for value in pair.values]
    pair.refuse(
        np.array([len(each) != 2 for each in parts])[pair.codes],
        f"which is not two names with {mark or 'vs'!r} between them. Say what stands there with "
        "--split TEXT (in Python, split=)",
    )
    one, other = ([each[end].strip() for each in parts] for end in (0, -1))
    return dataclasses.replace(pair, levels=one), dataclasses.replace(pair, levels=other)


def items(one: Column, other: Column) -> tuple[list[str], Integers, Integers]:
    """The names in order, and each row's two places among them."""
    names = sorted({*one.used, *other.used} - {""})
    require_item_count(len(names))
    index = {name: item for item, name in enumerate(names)}
    first, second = (np.take([index.get(v, -1) for v in c.values], c.codes) for c in (one, other))
    one.refuse(first < 0, "but must be a name")
    other.refuse(second < 0, "but must be a name")
    return names, first, second


def by_id(ids: list[str], *sides: tuple[Integers, Column]) -> list[str]:
    """Each item's text, with its id if another has the same; the ids alone if texts vary."""
    texts = [set[str]() for _ in ids]
    for item, column in sides:
        size = len(column.values)
        for pair in np.unique(item * size + column.codes).tolist():
            texts[pair // size].update(filter(None, [column.values[pair % size]]))
    if any(len(each) > 1 for each in texts):
        return ids
    names = [min(each, default=own) for each, own in zip(texts, ids, strict=True)]
    times = Counter(names)
    return [n if times[n] == 1 else f"{n} ({own})" for n, own in zip(names, ids, strict=True)]
