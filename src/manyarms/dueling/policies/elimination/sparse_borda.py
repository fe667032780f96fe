"""Successive Elimination with Comparison Sparsity."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import Fields, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.protocol import Task
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import MAX_HORIZON, Count, Fraction, Positive, Whole, settings
from manyarms.dueling.policies.assumptions import ItemPolicy
from manyarms.dueling.spaces import Duel
from manyarms.dueling.structure import Structure
from manyarms.dueling.winners import ROUNDING


@kernel
def _sparse_lead(wins: Floats, arm: int, rival: int, largest: Floats) -> float:
    """The rows' difference, summed over the `len(largest)` columns where it is largest."""
    largest[:] = 0.0
    for other in range(len(wins)):
        if other != arm and other != rival:
            difference = wins[arm, other] - wins[rival, other]
            if abs(difference) > abs(largest[-1]):
                for place in range(len(largest)):
                    if abs(difference) > abs(largest[place]):
                        difference, largest[place] = largest[place], difference
    total = 0.0
    for difference in largest:
        total += difference
    return total


@compiled
class SparseBordaState(NamedTuple):
    delta: float
    sparse_factor: float  # margin * (sparsity + 1)
    wins: Floats  # (K, K) of the row, when the column was the reference
    totals: Floats  # (K,)
    most_wins: Floats  # (1,) in any one pair
    live: Integers  # (K,) starts with the live arms
    survives: Integers  # (K,) scratch, by place
    largest: Floats  # (sparsity,) scratch
    counters: Fields

    def select(self, rng: Generator, context: None) -> tuple[Duel, None]:
        counters = self.counters[0]
        while counters["live"] > 1:
            if counters["place"] < counters["live"]:
                arm = self.live[counters["place"]]
                counters["place"] += 1
                if arm != counters["reference"]:
                    return (arm, counters["reference"]), None
            else:
                if counters["sweeps"] > 0:
                    self.eliminate()
                counters["sweeps"] += 1
                counters["place"], counters["reference"] = 0, uniform_index(rng, len(self.live))
        return (self.live[0], self.live[0]), None

    def update(self, duel: Duel, score: float, note: None) -> None:
        arm, reference = duel
        if arm != reference:
            self.wins[arm, reference] += score
            self.totals[arm] += score
            self.most_wins[0] = max(self.most_wins[0], self.wins[arm, reference])

    def has_stopped(self) -> bool:
        return bool(self.counters[0]["live"] == 1)

    def eliminate(self) -> None:
        counters, arms, sweeps = self.counters[0], len(self.live), float(self.counters[0]["sweeps"])
        live, level = (
            self.live[: counters["live"]],
            math.log(4.0 * arms * sweeps * sweeps / self.delta),
        )
        highest = 0.0
        for arm in live:
            highest = max(highest, self.totals[arm])
        for place, arm in enumerate(live):
            self.survives[place] = highest - self.totals[arm] <= math.sqrt(2.0 * level * sweeps)
        if counters["sweeps"] >= counters["next_sparse_test"]:
            counters["next_sparse_test"] = counters["sweeps"] + 1 + counters["sweeps"] // 32
            self.test_sparsely(live, (level + math.log(arms)) * arms / sweeps, sweeps / arms)
        kept = 0
        for place, arm in enumerate(live):
            if self.survives[place]:
                self.live[kept] = arm
                kept += 1
        # Without sparsity the arms can rule each other out in a cycle; then all stay.
        counters["live"] = kept if kept > 0 else len(live)

    def test_sparsely(self, live: Integers, level: float, visits: float) -> None:
        """`visits` is how often an arm has been the reference, on average."""
        needed = self.sparse_factor * (math.sqrt(2.0 * level) + 2.0 * level / 3.0) * visits
        if (len(self.largest) + 2) * self.most_wins[0] - visits <= needed:
            return
        for place, rival in enumerate(live):
            for arm in live:
                if arm != rival and self.survives[place]:
                    lead = _sparse_lead(self.wins, arm, rival, self.largest)
                    self.survives[place] = 2.0 * self.wins[arm, rival] - visits + lead <= needed


@settings
class SparseBorda(ItemPolicy):
    """Seek the Borda winner by elimination, faster when close arms differ in only a few pairs.

    In each sweep every live arm duels one reference, drawn from all the arms. An arm is dropped if
    its Borda score is clearly behind another's. After `burn_in` sweeps it is also dropped if it is
    behind by `margin * (sparsity + 1)` confidence radii against just the `sparsity` opponents on
    which the two differ most. The last arm duels itself. `margin=6` is the theorem's; at 0.5 this
    test acts far sooner, with no guarantee.

    Paper: Jamieson, Katariya, Deshpande and Nowak (2015), "Sparse Dueling Bandits"; this is SECS.
    Assumes: one Borda winner, and sparse differences. Against each other arm, the winner's lead on
    the `sparsity` opponents where the two differ most is at least three times the sum of the next
    `sparsity` differences' sizes.
    Guarantee: it keeps the Borda winner with probability at least `1 - 3 delta`.
    Cost: O(1) a round, amortised, and up to O(K^3) for each sparse test; O(K^2) memory.
    Departures: the sparse test runs whenever the sweeps have grown by 1/32, not after each one.
    """

    aims_at = "borda"
    sequential = True

    sparsity: Count = 5
    delta: Fraction = 0.01
    margin: Positive = 6.0
    burn_in: Annotated[Whole, Field(ge=0, le=MAX_HORIZON)] = 0

    def start(self, task: Task) -> SparseBordaState:
        arms = len(task.space)
        sparsity = min(self.sparsity, arms)
        return SparseBordaState(
            delta=self.delta,
            sparse_factor=self.margin * (sparsity + 1),
            wins=np.zeros((arms, arms)),
            totals=np.zeros(arms),
            most_wins=np.zeros(1),
            live=np.arange(arms, dtype=np.int64),
            survives=np.zeros(arms, np.int64),
            largest=np.zeros(sparsity),
            counters=fields(
                live=arms, place=arms, reference=0, sweeps=0, next_sparse_test=self.burn_in + 1
            ),
        )

    def unmet_assumption(self, structure: Structure) -> str | None:
        best, *equals = structure.borda_winners
        if equals:
            return "a single Borda winner"
        matrix = structure.matrix
        differences = matrix - matrix[best]
        differences[:, best] = 0.0
        np.fill_diagonal(differences, 0.0)
        k, ranked = self.sparsity, np.take_along_axis(differences, np.argsort(-abs(differences)), 1)
        leads = 2 * matrix[best] - 1 - ranked[:, :k].sum(axis=1)
        if (3 * abs(ranked[:, k : 2 * k]).sum(axis=1) > leads + ROUNDING).any():
            return f"sparsity: a Borda winner whose lead over each arm comes from {k} opponents"
        return None
