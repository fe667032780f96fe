"""From the cells that name two items to the items' numbers."""

import dataclasses
import shlex
from collections import Counter

import numpy as np

from manyarms.core.arrays import Integers
from manyarms.core.errors import InputError
from manyarms.io.cells import Column
from manyarms.io.headings import mentions, squeezed
from manyarms.io.roles import how_to_name
from manyarms.models.bradley_terry import require_item_count
from manyarms.ranking.votes.layout import VERSUS

_SAMPLED = 100_000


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
    if (faulty := np.array([len(each) != 2 for each in parts])[pair.codes]).any():
        fitting = [m for m in "_-/|:;,+" if all(value.count(m) == 1 for value in pair.used)]
        option = shlex.quote(fitting[0]) if len(fitting) == 1 else "TEXT"
        pair.refuse(
            faulty,
            f"which is not two names with {mark or 'vs'!r} between them. Say what stands there "
            f"with --split {option} (in Python, split=)",
        )
    one, other = ([each[end].strip() for each in parts] for end in (0, -1))
    return dataclasses.replace(pair, levels=one), dataclasses.replace(pair, levels=other)


def items(one: Column, other: Column) -> tuple[list[str], Integers, Integers]:
    """The names in order, and each row's two places among them."""
    names = sorted({*one.used, *other.used} - {""})
    one.refuse_errors()
    other.refuse_errors()
    require_item_count(len(names))
    index = {name: item for item, name in enumerate(names)}
    first, second = (np.take([index.get(v, -1) for v in c.values], c.codes) for c in (one, other))
    one.refuse(first < 0, "but must be a name")
    other.refuse(second < 0, "but must be a name")
    return names, first, second


def require_items(one: Column, other: Column) -> None:
    """Items meet many others. The two answers to one prompt meet only each other."""
    if not mentions("output", one.heading) and squeezed(one.heading) != "chosen":
        return
    sides = [np.array(column.values, object)[column.codes[:_SAMPLED]] for column in (one, other)]
    meetings = set(map(frozenset, zip(*sides, strict=True)))
    rivals = Counter(name for pair in meetings for name in pair)
    is_prose = mentions("output", one.heading) or sum(" " in n for n in rivals) > len(rivals) / 2
    if is_prose and len(meetings) > 1 and sum(n == 1 for n in rivals.values()) > 0.8 * len(rivals):
        raise InputError(
            f"{one.heading!r} and {other.heading!r} hold the texts that were judged, and not the "
            "names of what is being ranked. Name the columns that say who wrote them, with "
            f"{how_to_name('first', 'second')}, or name a pair"
        )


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
