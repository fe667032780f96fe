"""Winner Stays."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import Real, settings
from manyarms.dueling.policies.assumptions import ItemPolicy
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure

_FIRST, _SECOND, _STAGE, _WAITING = range(4)
_NOBODY = -1


@compiled
class WinnerStaysState(NamedTuple):
    """A stage is the paper's round. In stage l the arms that are still to play have the score
    1 - l, and a duel is repeated until one side has fallen to -l, so no round seeks a maximum.
    """

    beta: float  # 0 in the weak form
    scores: Integers  # (K,) wins less losses
    waiting: Integers  # (K,) starts with the arms that have not played in this stage
    counters: Integers  # (4,)
    self_duels: Floats  # (1,) still owed to the last stage's winner

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        counters = self.counters
        if counters[_FIRST] == _NOBODY:
            counters[_FIRST] = self.call_up(rng)
        if self.self_duels[0] >= 1.0 or len(self.scores) == 1:
            self.self_duels[0] -= 1.0
            return (counters[_FIRST], counters[_FIRST]), None
        if counters[_SECOND] == _NOBODY:
            counters[_SECOND] = self.call_up(rng)
        return (counters[_FIRST], counters[_SECOND]), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, second = duel
        if first == second or score == 0.5:
            return
        self.scores[first] += 1 if score > 0.5 else -1
        self.scores[second] -= 1 if score > 0.5 else -1
        if self.scores[second] > self.scores[first]:
            first, second = second, first
        self.counters[_FIRST], self.counters[_SECOND] = first, second
        if self.scores[second] == -self.counters[_STAGE]:
            if self.counters[_WAITING] > 0:
                self.counters[_SECOND] = _NOBODY
            else:
                self.next_stage(first, second)

    def call_up(self, rng: Generator) -> int:
        place = uniform_index(rng, self.counters[_WAITING])
        arm: int = self.waiting[place]
        self.counters[_WAITING] -= 1
        self.waiting[place] = self.waiting[self.counters[_WAITING]]
        return arm

    def next_stage(self, first: int, second: int) -> None:
        self.self_duels[0] = math.pow(self.beta, float(self.counters[_STAGE]))
        self.counters[_STAGE] += 1
        for arm in range(len(self.scores)):
            if arm != first and arm != second:
                self.waiting[self.counters[_WAITING]] = arm
                self.counters[_WAITING] += 1


@settings
class WinnerStays(ItemPolicy):
    """Duel the two arms with the most wins less losses; a tie in that favours the last pair.

    The "weak" `form`, WS-W, does only that, so its strong regret is linear. In the "strong" form,
    WS-S, each time that all other arms have fallen to a new low of -l, the leader duels itself
    `floor(beta^l)` times.

    Paper: Chen and Frazier (2017), "Dueling Bandits with Weak Regret".
    Assumes: a Condorcet winner. The strong form also needs `beta` to be at most the odds with
    which that arm wins its closest pair.
    Guarantee: the weak form has expected weak regret O(K^2), whatever n. The strong form has
    expected strong regret O(K^2 + K log n) when no two arms tie.
    Cost: O(1) a round, amortised; O(K) memory.
    Departures: a score above 1/2 counts as a win, and a tie changes nothing.
    """

    sequential = True

    form: Literal["weak", "strong"] = "weak"
    beta: Annotated[Real, Field(gt=1, le=1e6)] = 1.1

    def start(self, task: Task) -> WinnerStaysState:
        arms = len(task.space)
        return WinnerStaysState(
            beta=self.beta if self.form == "strong" else 0.0,
            scores=np.zeros(arms, np.int64),
            waiting=np.arange(arms, dtype=np.int64),
            counters=np.array([_NOBODY, _NOBODY, 1, arms], np.int64),
            self_duels=np.zeros(1),
        )

    @property
    def aims_at(self) -> str | None:  # type: ignore[override]
        return "weak" if self.form == "weak" else None

    def unmet_assumption(self, structure: Structure) -> str | None:
        best = structure.condorcet_winner
        if best is not None and self.form == "strong":
            closest = np.delete(structure.matrix[best], best).min(initial=1)
            if self.beta * (1 - closest) > closest:
                return f"a winner whose odds against every arm are at least beta = {self.beta:g}"
        return super().unmet_assumption(structure)
