"""Preferences that change with time."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.annotations import UNCHECKED
from manyarms.core.arrays import Fields, Floats, Names, Numbers, as_names, fields, read_only
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Environment
from manyarms.core.settings import Horizon, checked
from manyarms.dueling.environments.matrix import MatrixState, PreferenceMatrix, stacked
from manyarms.dueling.spaces import Duel, Items


@compiled
class SwitchingState(NamedTuple):
    matrices: Floats  # (m, K, K)
    shortfalls: Floats  # (m, K, kinds)
    weak_kind: int
    period: int
    position: Fields  # the matrix, and the rounds spent on it

    def respond(self, rng: Generator, duel: Duel, regret: Floats) -> float:
        position = self.position[0]
        now = position["matrix"]
        position["spent"] += 1
        if position["spent"] == self.period:
            position["matrix"], position["spent"] = (now + 1) % len(self.matrices), 0
        judge = MatrixState(self.matrices[now], self.shortfalls[now], self.weak_kind, 0.0, 0.5)
        return judge.respond(rng, duel, regret)


class Switching(Environment):
    """Each of `matrices` decides the duels for `period` rounds, and then they start again.

    A matrix has any form that `PreferenceMatrix` takes. Regret is dynamic: a duel adds what it
    would under that round's matrix, so it is measured from that round's winner. Strong and weak
    regret need a Condorcet winner in every matrix.
    """

    @checked
    def __init__(
        self,
        matrices: Annotated[Iterable[Numbers | PreferenceMatrix], UNCHECKED],
        period: Horizon = 1_000,
        names: Names | None = None,
    ) -> None:
        self.matrices, found_names = stacked(matrices)
        self.names = as_names(found_names if names is None else names, len(found_names))
        self.period, self.space = period, Items(self.names)
        self._judges = [PreferenceMatrix(matrix) for matrix in self.matrices]
        poorest = min(self._judges, key=lambda judge: len(judge.regret_kinds))
        self.regret_kinds, self.undefined_kinds = poorest.regret_kinds, poorest.undefined_kinds

    def __str__(self) -> str:
        return (
            f"Switching among {len(self.matrices)} matrices of {len(self.names)} arms, "
            f"every {self.period:,} rounds"
        )

    def start(self, horizon: int) -> SwitchingState:
        states = [judge.state_for(self.regret_kinds) for judge in self._judges]
        shortfalls = read_only(np.array([state.shortfall for state in states]))
        position = fields(matrix=0, spent=0)
        return SwitchingState(self.matrices, shortfalls, states[0].weak_kind, self.period, position)
