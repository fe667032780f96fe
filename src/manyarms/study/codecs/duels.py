"""Duels between named items."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from manyarms.analysis.groups import ContextPart
from manyarms.core.arrays import as_names
from manyarms.core.errors import InputError
from manyarms.core.settings import settings_of
from manyarms.dueling.contents import content_rows
from manyarms.study.codecs.base import Codec, as_value


def duel_score(pair: Sequence[Any], value: Any, winner: Any) -> float:
    """The first one's score, from a score or from the winner."""
    if (value is None) == (winner is None):
        raise InputError("give either the first item's score from 0 to 1, or winner=")
    if winner is not None:
        won = [str(winner) == str(each) for each in pair]
        if not any(won):
            raise InputError(f"the winner {winner!r} is neither {pair[0]!r} nor {pair[1]!r}")
        return won[0] / sum(won)
    score = as_value(value)
    if not 0 <= score <= 1:
        raise InputError(f"the first item's score must be from 0 to 1, not {score}")
    return score


def require_pair(name: Any) -> None:
    if not isinstance(name, tuple | list | np.ndarray) or len(name) != 2:
        raise InputError(f"a duel is a pair, not {name!r}")


class ItemDuels(Codec):
    is_duel = has_members = True

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.columns = ["first", "second"]

    def action(self, name: Any) -> tuple[int, int]:
        require_pair(name)
        return self.member(name[0]), self.member(name[1])

    def from_json(self, name: Any) -> tuple[str, ...]:
        return tuple(name)

    def cells(self, name: Any) -> Sequence[Any]:
        return tuple(name)

    def from_cells(self, cells: list[Any]) -> Any:
        return list(map(self.from_cell, cells))

    def feedback(self, name: Any, value: Any, winner: Any) -> float:
        return duel_score(name, value, winner)

    def require_enough(self, count: int, words: str) -> None:
        if count < 2:
            raise InputError(f"a duel needs two items, and {count} {words}")

    def additions(self, name: Any, features: Any, retired: set[int]) -> list[list[Any]]:
        if features is not None:
            raise InputError("items have no features")
        names = as_names(
            name if isinstance(name, Iterable) and not isinstance(name, str) else [name]
        )
        if name is None or not names or not all(names):
            raise InputError(f"expected the name of an item, or a list of names, not {name!r}")
        rows: dict[str, list[Any]] = {each: [] for each in names}
        for row in content_rows(name) if isinstance(name, Mapping) else ():
            rows[row[0]].append(list(row))
        for each in names:
            # An item that is already here may bring outputs for more inputs.
            if not rows[each]:
                self.require_new(each, retired)
        return [[each, rows[each] or None] for each in names]

    def extended(self, additions: list[list[Any]]) -> "ItemDuels":
        names = [*self.space.names, *(name for name, _ in additions if name not in self._members)]
        given = settings_of(self.space) | {"names": names}
        if rows := [row for _, rows in additions for row in rows or ()]:
            given["contents"] = list(dict.fromkeys([*self.space.contents, *map(tuple, rows)]))
        return type(self)(type(self.space)(**given))


class ContextDuels(ItemDuels):
    has_context = True

    def some_context(self, rng: np.random.Generator) -> int:
        return 0

    def context_parts(self) -> dict[str, ContextPart]:
        names = self.space.contexts
        return {"context": ContextPart(lambda trials: [names[k] for k in trials.contexts], True)}
