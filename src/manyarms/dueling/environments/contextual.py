"""Duels whose preferences depend on a context."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.annotations import UNCHECKED
from manyarms.core.arrays import (
    Floats,
    Integers,
    Names,
    Numbers,
    as_finite,
    as_names,
    read_only,
)
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Environment
from manyarms.core.sampling import weighted_index
from manyarms.core.settings import checked
from manyarms.dueling.contexts import (
    Advice,
    ContextualItems,
)
from manyarms.dueling.environments.matrix import PreferenceMatrix, stacked
from manyarms.dueling.spaces import Duel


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
        matrices: Annotated[Iterable[Numbers | PreferenceMatrix], UNCHECKED],
        chances: Numbers | None = None,
        names: Names | None = None,
        contexts: Names | None = None,
        experts: Names | None = None,
    ) -> None:
        self.matrices, found_names = stacked(matrices)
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
