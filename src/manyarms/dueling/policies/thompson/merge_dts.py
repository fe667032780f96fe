"""Merge Double Thompson Sampling."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import Fields, Floats, Integers, fields
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Task, known
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import Fraction, NonNegative, Positive, Whole, settings
from manyarms.dueling.policies.assumptions import ItemPolicy
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure
from manyarms.models.bradley_terry import MAX_ITEMS


@compiled
class MergeDTSState(NamedTuple):
    alpha: float
    offset: float
    batch_size: int
    wins: Floats  # (K, K) of the row over the column
    arms: Integers  # (K,) starts with the survivors, batch after batch
    starts: Integers  # (K + 1,) where each batch begins, and where the last one ends
    drawn_wins: Integers  # (K,) scratch, by place in the batch
    counters: Fields

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        counters = self.counters[0]
        if not counters["is_shuffled"]:
            counters["is_shuffled"] = 1
            for place in range(1, len(self.arms)):
                other = uniform_index(rng, place + 1)
                self.arms[place], self.arms[other] = self.arms[other], self.arms[place]
        counters["round"] += 1
        if self.survivors() == 1:
            return (self.arms[0], self.arms[0]), None
        batch = counters["turn"] if counters["turn"] < counters["batches"] else 0
        self.purge(batch, self.alpha * math.log(counters["round"] + self.offset))
        if self.starts[batch + 1] - self.starts[batch] == 1 and counters["batches"] > 1:
            batch = min(batch, counters["batches"] - 2)
            for later in range(batch + 1, counters["batches"]):
                self.starts[later] = self.starts[later + 1]
            counters["batches"] -= 1
        counters["turn"] = batch + 1
        members = self.arms[self.starts[batch] : self.starts[batch + 1]]
        champion = self.champion(rng, members)
        return (champion, self.weakest(rng, members, champion)), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        first, second = duel
        if first != second:
            self.wins[first, second] += score
            self.wins[second, first] += 1.0 - score

    def annotate(self, duel: Duel, context: None) -> None:
        self.counters[0]["round"] += 1

    def needs_service(self) -> bool:
        return bool(
            self.counters[0]["batches"] > 1 and self.survivors() <= self.counters[0]["next_stage"]
        )

    def service(self) -> "MergeDTSState":
        """Begin a stage: join the smallest batches to the largest that have room for them."""
        ends = self.starts[1 : self.counters[0]["batches"] + 1]
        waiting = sorted((batch.tolist() for batch in np.split(self.arms, ends)[:-1]), key=len)
        batches = []
        while waiting:
            batches.append(waiting.pop())
            while waiting and len(batches[-1]) + len(waiting[0]) <= 1.5 * self.batch_size:
                batches[-1] += waiting.pop(0)
                if len(batches[-1]) >= 0.5 * self.batch_size:
                    break
        self.arms[: self.survivors()] = np.concatenate(batches)
        self.starts[1 : len(batches) + 1] = np.cumsum([len(batch) for batch in batches])
        self.counters[0]["batches"] = len(batches)
        while self.survivors() <= self.counters[0]["next_stage"]:
            self.counters[0]["next_stage"] //= 2
        return self

    def survivors(self) -> int:
        count: int = self.starts[self.counters[0]["batches"]]
        return count

    def purge(self, batch: int, level: float) -> None:
        """Remove the arms that surely lose to a batch-mate, one at a time so that one is left."""
        place = self.starts[batch]
        while place < self.starts[batch + 1]:
            arm, beaten = self.arms[place], False
            for rival in self.arms[self.starts[batch] : self.starts[batch + 1]]:
                won, lost = self.wins[arm, rival], self.wins[rival, arm]
                beaten |= (lost - won) * abs(lost - won) > 4.0 * level * (won + lost)
            if beaten:
                for later in range(place + 1, self.survivors()):
                    self.arms[later - 1] = self.arms[later]
                for later in range(batch + 1, self.counters[0]["batches"] + 1):
                    self.starts[later] -= 1
            else:
                place += 1

    def draw(self, rng: Generator, arm: int, rival: int) -> float:
        return rng.beta(float(self.wins[arm, rival]) + 1.0, float(self.wins[rival, arm]) + 1.0)

    def champion(self, rng: Generator, members: Integers) -> int:
        for place in range(len(members)):
            self.drawn_wins[place] = 0
            for other in range(place):
                won = self.draw(rng, members[place], members[other]) > 0.5
                self.drawn_wins[place if won else other] += 1
        champion, most, ties = 0, 0, 0
        for place in range(len(members)):
            if self.drawn_wins[place] > most:
                most, ties = self.drawn_wins[place], 0
            if self.drawn_wins[place] == most:
                ties += 1
                if uniform_index(rng, ties) == 0:
                    champion = members[place]
        return champion

    def weakest(self, rng: Generator, members: Integers, champion: int) -> int:
        weakest, lowest = champion, math.inf
        for rival in members:
            if rival != champion:
                drawn = self.draw(rng, rival, champion) if len(members) > 2 else 0.0
                if drawn < lowest:
                    weakest, lowest = rival, drawn
        return weakest


@settings
class MergeDTS(ItemPolicy):
    """For thousands of arms: duel only within small batches, which merge as their arms drop out.

    The batches take turns. An arm is removed for good once its win rate against a batch-mate is
    below 1/2 by `sqrt(alpha ln(t + offset) / duels)`. The first arm has the most wins in a draw
    from the batch's Beta posteriors, and the second has the lowest fresh draw against it. Each time
    that the survivors halve, small batches join large ones.

    `offset` defaults to `((4 alpha - 1) K^2 / ((2 alpha - 1) delta))^(1 / (2 alpha - 1))`. The
    authors' tuned settings, which have no guarantee, are `alpha=0.262, batch_size=16, offset=4e5`.

    Paper: Li, Markov, de Rijke and Zoghi (2020), "MergeDTS: A Method for Effective Large-Scale
    Online Ranker Evaluation".
    Assumes: a Condorcet winner, and that at most a third of the arms tie exactly with another.
    Guarantee: strong regret O(K log n / the smallest gap^2), with probability `1 - delta`.
    Cost: O(batch_size^2) a round, amortised; O(K^2) memory.
    Departures: the last batch, when down to one arm, joins the one before it.
    """

    alpha: Positive = 1.01
    batch_size: Annotated[Whole, Field(ge=2, le=MAX_ITEMS)] = 4
    delta: Fraction = 0.01
    offset: NonNegative | None = None

    def defaults(self, task: Task) -> dict[str, float]:
        if self.offset is not None:
            return {}
        if self.alpha < 0.55:
            raise InputError(
                f"alpha = {self.alpha:g}: theory gives a usable offset only from 0.55; set offset="
            )
        power = 2 * self.alpha - 1
        return {"offset": ((2 + 1 / power) * len(task.space) ** 2 / self.delta) ** (1 / power)}

    def start(self, task: Task) -> MergeDTSState:
        arms = len(task.space)
        return MergeDTSState(
            alpha=self.alpha,
            offset=known(self.offset, "offset"),
            batch_size=self.batch_size,
            wins=np.zeros((arms, arms)),
            arms=np.arange(arms, dtype=np.int64),
            starts=np.minimum(np.arange(arms + 1, dtype=np.int64) * self.batch_size, arms),
            drawn_wins=np.zeros(arms, np.int64),
            counters=fields(
                round=0,
                is_shuffled=0,
                batches=-(-arms // self.batch_size),
                turn=0,
                next_stage=arms // 2,
            ),
        )

    def unmet_assumption(self, structure: Structure) -> str | None:
        if 3 * len(structure.tied_arms) > len(structure.matrix):
            return "exact ties among no more than a third of the arms"
        return super().unmet_assumption(structure)
