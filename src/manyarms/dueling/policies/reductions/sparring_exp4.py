"""Sparring Exp4.P, for duels with contexts."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.sampling import weighted_index
from manyarms.core.settings import Fraction, Horizon, settings
from manyarms.dueling.contexts import Advice, ContextualItems
from manyarms.dueling.spaces import Duel

Note = tuple[int, Floats]


@compiled
class SparringExp4State(NamedTuple):
    """An expert's weight is the product of its advisers', so only the context's panel matters."""

    floor: float  # the paper's p_min
    optimism: float
    advice: Advice
    log_weights: Floats  # (panels, 2, advisers)
    chances: Floats  # (2, K) of each seat's items in the last round
    gains: Floats  # (K,) scratch

    def select(self, rng: Generator, context: int) -> tuple[Duel, Note]:
        for seat in range(2):
            self.weigh(context, seat)
        first = weighted_index(rng, self.chances[0])
        return (first, weighted_index(rng, self.chances[1])), (context, self.chances)

    def update(self, duel: Duel, score: float, note: Note) -> None:
        context, chances = note
        if self.floor == 0.0:
            return
        log_weights = self.log_weights[self.advice.panels[context]]
        advised = self.advice.items[context]
        for seat in range(2):
            reward = 1.0 - score if seat else score
            for item in range(len(self.gains)):
                earned = reward if item == duel[seat] else 0.0
                self.gains[item] = self.floor / 2.0 * (earned + self.optimism) / chances[seat, item]
            for adviser in range(len(advised)):
                log_weights[seat, adviser] += self.gains[advised[adviser]]

    def weigh(self, context: int, seat: int) -> None:
        log_weights = self.log_weights[self.advice.panels[context], seat]
        advised, chances = self.advice.items[context], self.chances[seat]
        highest, total = -math.inf, 0.0
        for log_weight in log_weights:
            highest = max(highest, log_weight)
        for item in range(len(chances)):
            chances[item] = 0.0
        for adviser in range(len(advised)):
            weight = math.exp(log_weights[adviser] - highest)
            chances[advised[adviser]] += weight
            total += weight
        for item in range(len(chances)):
            chances[item] = (1.0 - len(chances) * self.floor) * chances[item] / total + self.floor


@settings
class SparringExp4(Policy):
    """For duels with contexts: two copies of Exp4.P each choose one side from the experts' advice.

    With M experts, K items and horizon n, each copy gives every item a chance of at least
    `p = min(sqrt(ln M / (K n)), 1 / K)`, and shares the rest by the experts' weights. An expert's
    log weight grows by `p / 2` times its item's estimated reward, to which is added
    `sqrt(ln(M / delta) / (K n))` over that item's chance.

    Paper: Dudik, Hofmann, Schapire, Slivkins and Zoghi (2015), "Contextual Dueling Bandits".
    Assumes: nothing about the preferences. The play, averaged over time, approaches a von Neumann
    winner among the experts.
    Guarantee: von Neumann regret O(sqrt(K n ln(M / delta))), with probability `1 - 2 delta`.
    Cost: with the default experts, O(K) a round and O(K) memory for each context. With M listed
    ones, O(M + K) a round and O(M) memory beside their advice.
    Departures: none.
    """

    spaces = (ContextualItems,)

    delta: Fraction = 0.05
    horizon: Horizon | None = None

    def start(self, task: Task) -> SparringExp4State:
        advice, items = task.space.advice(), len(task.space)
        plays = items * known(self.horizon, "horizon")
        return SparringExp4State(
            floor=min(math.sqrt(advice.log_experts / plays), 1 / items),
            optimism=math.sqrt((advice.log_experts - math.log(self.delta)) / plays),
            advice=advice,
            log_weights=np.zeros((advice.panel_count, 2, advice.items.shape[1])),
            chances=np.zeros((2, items)),
            gains=np.zeros(items),
        )
