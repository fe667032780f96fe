"""Items that duel in named contexts, and the experts who advise on them."""

import math
import reprlib
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.annotations import GivenContext
from manyarms.core.arrays import (
    MAX_ENTRIES,
    Integers,
    Names,
    as_names,
    read_only,
)
from manyarms.core.errors import InputError, located, unknown
from manyarms.core.jit.compilation import compiled
from manyarms.core.jit.overloads import is_index
from manyarms.core.settings import checked
from manyarms.dueling.spaces import Duel, DuelGuard, Items

MAX_EXPERTS = 1_000_000


def _index(value: Any, positions: dict[str, int], what: str) -> int:
    """The position of a name. A whole number that is no name is a position itself."""
    if str(value) in positions:
        return positions[str(value)]
    if np.issubdtype(type(value), np.integer) and 0 <= value < len(positions):
        return int(value)
    raise unknown(what, value, positions)


def positions_of(names: tuple[str, ...]) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}


@compiled
class ContextualDuelGuard(NamedTuple):
    duels: DuelGuard
    contexts: int

    def admits(self, context: Any) -> bool:
        return is_index(context, self.contexts)

    def allows(self, duel: Duel) -> bool:
        return self.duels.allows(duel)


class Advice(NamedTuple):
    """Each context is put to a panel, and an expert is one adviser from every panel.

    Listed experts are a single panel. The K^C ways of choosing are a panel of K for each context.
    """

    items: Integers  # (C, advisers) what each of the context's panel advises
    panels: Integers  # (C,) numbered from 0, in order

    @property
    def panel_count(self) -> int:
        return int(self.panels[-1]) + 1

    @property
    def log_experts(self) -> float:
        return self.panel_count * math.log(self.items.shape[1])


class ContextualItems(Items):
    """Named items, named contexts, and experts who each advise one item for each context.

    `experts` has a row for each expert, with an item's name or index for each context. By default
    there is an expert for every way of choosing. A policy that knows no contexts ignores them.
    """

    @checked
    def __init__(self, names: Names, contexts: Names, experts: Names | None = None) -> None:
        super().__init__(names)
        if self.contents:
            raise InputError("items in contexts have no content; give their names alone")
        self.contexts = as_names(contexts)
        if not self.contexts:
            raise InputError("contexts is empty; give at least one")
        self.context_count = len(self.contexts)
        self._context_positions = positions_of(self.contexts)
        self.experts = None if experts is None else self._spelled_out(experts)
        if len(self) * len(self.contexts) > MAX_ENTRIES:
            raise InputError(
                f"{len(self):,} items in {len(self.contexts):,} contexts exceed the limit of "
                f"{MAX_ENTRIES:,} entries"
            )

    def _spelled_out(self, experts: Any) -> list[list[str]]:
        rows, positions, count = list(experts), positions_of(self.names), len(self.contexts)
        if not 1 <= len(rows) <= (most := min(MAX_EXPERTS, MAX_ENTRIES // count)):
            raise InputError(f"there are {len(rows):,} experts; there must be from 1 to {most:,}")
        for number, row in enumerate(rows):
            with located(f"experts[{number}]"):
                if np.shape(np.asarray(row, dtype=object)) != (count,):
                    raise InputError(f"{reprlib.repr(row)} is not a list of {count} items")
                rows[number] = [self.names[_index(item, positions, "item")] for item in row]
        return rows

    def advice(self) -> Advice:
        panels = np.arange(len(self.contexts), dtype=np.int64)
        if self.experts is None:
            items = np.tile(np.arange(len(self), dtype=np.int64), (len(panels), 1))
        else:
            positions = positions_of(self.names)
            rows = [[positions[item] for item in row] for row in zip(*self.experts, strict=True)]
            items, panels = np.array(rows, np.int64), np.zeros_like(panels)
        return Advice(read_only(items), read_only(panels))

    def guard(self) -> ContextualDuelGuard:  # type: ignore[override]
        return ContextualDuelGuard(super().guard(), len(self.contexts))

    def context(self, value: GivenContext | None) -> int:
        """What `select` takes for a context given by its name or its index."""
        return _index(value, self._context_positions, "context")
