"""Duels whose preferences depend on a context."""

import math
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload
from numpy.random import Generator

from manyarms.core.arrays import (
    MAX_ENTRIES,
    Floats,
    Integers,
    Names,
    Numbers,
    as_finite,
    as_names,
    read_only,
)
from manyarms.core.compilation import compiled
from manyarms.core.errors import InputError, located, unknown
from manyarms.core.protocol import Environment
from manyarms.core.sampling import weighted_index
from manyarms.core.settings import checked
from manyarms.dueling.matrix import PreferenceMatrix
from manyarms.dueling.spaces import Duel, DuelGuard, Items

MAX_EXPERTS = 1_000_000


def _index(value: Any, positions: dict[str, int], what: str) -> int:
    """The position of a name. A whole number that is no name is a position itself."""
    if str(value) in positions:
        return positions[str(value)]
    if np.issubdtype(type(value), np.integer) and 0 <= value < len(positions):
        return int(value)
    raise unknown(what, value, positions)


def _is_index(value: Any, count: int) -> bool:
    return isinstance(value, int | np.integer) and bool(0 <= value < count)


def _is_index_natively(value: Any, count: Any) -> Any:
    if isinstance(value, types.Integer):
        return lambda value, count: 0 <= value < count
    return lambda value, count: False


overload(_is_index, strict=False)(_is_index_natively)


def _positions(names: tuple[str, ...]) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}


@compiled
class ContextGuard(NamedTuple):
    duels: DuelGuard
    contexts: int

    def admits(self, context: Any) -> bool:
        return _is_index(context, self.contexts)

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
        self.contexts = as_names(contexts)
        if not self.contexts:
            raise InputError("contexts is empty; give at least one")
        self._context_positions = _positions(self.contexts)
        self.experts = None if experts is None else self._spelled_out(experts)
        if len(self) * len(self.contexts) > MAX_ENTRIES:
            raise InputError(
                f"{len(self):,} items in {len(self.contexts):,} contexts exceed the limit of "
                f"{MAX_ENTRIES:,} entries"
            )

    def _spelled_out(self, experts: Any) -> list[list[str]]:
        rows, positions, count = list(experts), _positions(self.names), len(self.contexts)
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
            positions = _positions(self.names)
            rows = [[positions[item] for item in row] for row in zip(*self.experts, strict=True)]
            items, panels = np.array(rows, np.int64), np.zeros_like(panels)
        return Advice(read_only(items), read_only(panels))

    def guard(self) -> ContextGuard:  # type: ignore[override]
        return ContextGuard(super().guard(), len(self.contexts))

    def context(self, value: Any) -> int:
        """What `select` takes for a context given by its name or its index."""
        return _index(value, self._context_positions, "context")


@compiled
class ContextualState(NamedTuple):
    matrices: Floats  # (C, K, K)
    chances: Floats  # (C,)
    advice: Advice
    margins: Floats  # (C, K) what each item would have gained on the two that were played
    present: Integers  # (1,) context
    totals: Floats  # (panels, advisers) scratch

    def context(self, rng: Generator) -> int:
        self.present[0] = drawn = weighted_index(rng, self.chances)
        return drawn

    def respond(self, rng: Generator, duel: Duel, regret: Floats) -> float:
        first, second = duel
        matrix, margins = self.matrices[self.present[0]], self.margins[self.present[0]]
        for item in range(len(margins)):
            margins[item] += 1.0 - matrix[first, item] - matrix[second, item]
        return 1.0 if rng.random() < matrix[first, second] else 0.0

    def review(self, policy: Any, regret: Floats) -> None:
        for context in range(len(self.margins)):
            totals, items = self.totals[self.advice.panels[context]], self.advice.items[context]
            for adviser in range(len(items)):
                totals[adviser] += self.margins[context, items[adviser]]
        regret[0] = 0.0
        for totals in self.totals:
            most = -math.inf
            for adviser in range(len(totals)):
                most, totals[adviser] = max(most, totals[adviser]), 0.0
            regret[0] += most


class ContextualPreferences(Environment):
    """Each round draws a context, and that context's preference matrix decides the duel.

    `matrices` has one for each context, in any form that `PreferenceMatrix` takes, and `chances`
    says how often each comes up; by default all do equally. `names`, `contexts` and `experts` are
    those of `ContextualItems`.

    The "von_neumann" regret is the most that any one expert e would have gained: the sum over the
    rounds of `P[e, a] + P[e, b] - 1`. It is strong regret if one expert always advises a Condorcet
    winner, and it can be negative if every expert is poor.
    """

    regret_kinds = ("von_neumann",)

    @checked
    def __init__(
        self,
        matrices: Names,
        chances: Numbers | None = None,
        names: Names | None = None,
        contexts: Names | None = None,
        experts: Names | None = None,
    ) -> None:
        if isinstance(matrices, str) or not isinstance(matrices, Sequence | np.ndarray):
            raise InputError("matrices must be a list, with a matrix for each context")
        if not len(matrices):
            raise InputError("matrices is empty; give one for each context")
        self.matrices, found_names = _stacked(matrices)
        count = len(self.matrices)
        self.names = as_names(found_names if names is None else names, len(found_names))
        self.contexts = as_names(range(count) if contexts is None else contexts)
        weights = np.full(count, 1 / count) if chances is None else as_finite(chances, "chances", 1)
        for what, given in (("contexts", self.contexts), ("chances", weights)):
            if len(given) != count:
                raise InputError(f"there are {len(given)} {what} for {count} matrices")
        if weights.min() < 0 or abs(weights.sum() - 1) > 0.011:
            raise InputError(f"chances = {weights.tolist()}: they must be at least 0 and sum to 1")
        self.chances = read_only(weights / weights.sum())
        self.space = ContextualItems(self.names, self.contexts, experts)
        self.experts = self.space.experts

    def __str__(self) -> str:
        return f"ContextualPreferences of {len(self.names)} arms in {len(self.contexts)} contexts"

    def start(self, horizon: int) -> ContextualState:
        margins, present = np.zeros(self.matrices.shape[:2]), np.zeros(1, np.int64)
        advice = self.space.advice()
        totals = np.zeros((advice.panel_count, advice.items.shape[1]))
        return ContextualState(self.matrices, self.chances, advice, margins, present, totals)


def _stacked(matrices: Any) -> tuple[Floats, tuple[str, ...]]:
    """The checked matrices, each in the first one's order of names, and those names."""
    layers: list[Floats] = []
    for number, given in enumerate(matrices):
        with located(f"matrices[{number}]"):
            each = given if isinstance(given, PreferenceMatrix) else PreferenceMatrix(given)
            if each.ties or each.first_seat != 0.5:
                raise InputError("a judge who ties or favours a seat cannot be given a context")
            if not layers:
                names = each.names
                if len(matrices) * each.matrix.size > MAX_ENTRIES:
                    raise InputError(f"the matrices exceed the limit of {MAX_ENTRIES:,} entries")
            if set(each.names) != set(names):
                raise InputError(
                    f"its arms are {reprlib.repr(each.names)}, "
                    f"but those of the first are {reprlib.repr(names)}"
                )
            positions = _positions(each.names)
            order = [positions[name] for name in names]
            layers.append(each.matrix[np.ix_(order, order)])
    return read_only(np.array(layers)), names
