"""Every pair in turn."""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import settings
from manyarms.dueling.spaces import Duel, Items
from manyarms.inference.duels.betting import HeadToHead, head_to_head, tallied


@compiled
class RoundRobinState(NamedTuple):
    available: Flags  # (K,)
    results: HeadToHead
    circle: Integers  # (K,) each item meets its next neighbour, then the one after, and so on
    turn: Integers  # (1,) within the K (K - 1) duels of a cycle
    margins: Floats  # (K,) points above half
    games: Floats  # (K,)
    strengths: Floats  # (K,) scratch
    left: Flags  # (K,) scratch

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        circle, items = self.circle, len(self.circle)
        while items > 1:
            turn = self.turn[0]
            self.turn[0] = (turn + 1) % (items * (items - 1))
            if turn == 0:
                for place in range(items - 1, 0, -1):
                    other = uniform_index(rng, place + 1)
                    circle[place], circle[other] = circle[other], circle[place]
            first, second = circle[turn % items], circle[(turn + turn // items + 1) % items]
            if self.available[first] and self.available[second]:
                return (first, second), None
        return (0, 0), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, second = duel
        if first != second:
            self.results.add(first, second, score)
            self.margins[first] += score - 0.5
            self.margins[second] -= score - 0.5
            self.games[first] += 1.0
            self.games[second] += 1.0

    def annotate(self, duel: Duel, context: None) -> None:
        return None

    def recommend(self) -> int:
        return self.results.leader(self.rated(), self.available)

    def learn(self, duels: Integers, scores: Floats, contexts: None) -> Self:
        first, second = np.reshape(duels, (-1, 2)).astype(np.int64).T
        self.results.counts[:] = tallied(first, second, scores, len(self.games)).counts
        games, margins = self.results.counts @ np.ones(3), self.results.counts @ [-0.5, 0.0, 0.5]
        self.games[:], self.margins[:] = (games + games.T).sum(1), (margins - margins.T).sum(1)
        return self

    def shortlist(self, named: Integers) -> None:
        for item in range(len(self.left)):
            self.left[item] = self.available[item]
        self.results.leaders(self.rated(), self.left, named)

    def rated(self) -> Floats:
        """By mean score, allowing for the opponents that an unfinished cycle happened to bring."""
        for item in range(len(self.games)):
            total = self.margins[item]
            for rival in range(len(self.games)):
                met = self.results.games(item, rival) + self.results.games(rival, item)
                total += met * self.margins[rival] / (self.games[rival] + 4.0)
            self.strengths[item] = total / (self.games[item] + 4.0)
        return self.strengths


@settings
class RoundRobin(Policy):
    """The baseline: every pair meets once in each order of seats, and then again.

    Items get their games and seats evenly within a cycle, and each cycle is shuffled. It names
    the item with the best score among those that no other surely beats.

    Paper: none.
    Assumes: nothing.
    Guarantee: it names a Condorcet winner in the end. Its cumulative regret is linear.
    Cost: O(1) a round, and as much for each unavailable pair passed; O(K^2) to name an item.
    Departures: none.
    """

    spaces = (Items,)
    aims_at = "simple"

    def start(self, task: Task) -> RoundRobinState:
        items = len(task.space)
        return RoundRobinState(
            available=np.ones(items, bool),
            results=head_to_head(items),
            circle=np.arange(items, dtype=np.int64),
            turn=np.zeros(1, np.int64),
            margins=np.zeros(items),
            games=np.zeros(items),
            strengths=np.zeros(items),
            left=np.ones(items, bool),
        )
