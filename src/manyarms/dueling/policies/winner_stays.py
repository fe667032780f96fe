"""Winner Stays."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import Fields, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import Real, settings
from manyarms.dueling.policies.assumptions import ItemPolicy
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure

_NOBODY = -1


@compiled
class WinnerStaysState(NamedTuple):
    """A stage is the paper's round. In stage l the arms that are still to play have the score
    1 - l, and a duel is repeated until one side has fallen to -l, so no round seeks a maximum.
    """

    beta: float  # 0 in the weak form
    scores: Integers  # (K,) wins less losses
    waiting: Integers  # (K,) starts with the arms that have not played in this stage
    counters: Fields
    self_duels: Floats  # (1,) still owed to the last stage's winner

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        counters = self.counters[0]
        if counters["first"] == _NOBODY:
            counters["first"] = self.call_up(rng)
        if self.self_duels[0] >= 1.0 or len(self.scores) == 1:
            self.self_duels[0] -= 1.0
            return (counters["first"], counters["first"]), None
        if counters["second"] == _NOBODY:
            counters["second"] = self.call_up(rng)
        return (counters["first"], counters["second"]), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, second = duel
        if first == second or score == 0.5:
            return
        self.scores[first] += 1 if score > 0.5 else -1
        self.scores[second] -= 1 if score > 0.5 else -1
        if self.scores[second] > self.scores[first]:
            first, second = second, first
        self.counters[0]["first"], self.counters[0]["second"] = first, second
        if self.scores[second] == -self.counters[0]["stage"]:
            if self.counters[0]["waiting"] > 0:
                self.counters[0]["second"] = _NOBODY
            else:
                self.next_stage(first, second)

    def call_up(self, rng: Generator) -> int:
        place = uniform_index(rng, self.counters[0]["waiting"])
        arm: int = self.waiting[place]
        self.counters[0]["waiting"] -= 1
        self.waiting[place] = self.waiting[self.counters[0]["waiting"]]
        return arm

    def next_stage(self, first: int, second: int) -> None:
        self.self_duels[0] = math.pow(self.beta, float(self.counters[0]["stage"]))
        self.counters[0]["stage"] += 1
        for arm in range(len(self.scores)):
            if arm != first and arm != second:
                self.waiting[self.counters[0]["waiting"]] = arm
                self.counters[0]["waiting"] += 1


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
            counters=fields(first=_NOBODY, second=_NOBODY, stage=1, waiting=arms),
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
