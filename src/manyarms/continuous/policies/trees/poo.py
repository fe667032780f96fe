"""Parallel Optimistic Optimization."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.continuous.policies.cells import ROOT, Split
from manyarms.continuous.policies.trees.hoo import BoundedTree, bounded_tree
from manyarms.core.arrays import Fields, Floats, Integers, fields, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.settings import Fraction, Horizon, NonNegative, Positive, settings
from manyarms.spaces.box import Box

MAX_COPIES = 4_096


@compiled
class POOState(NamedTuple):
    greatest_dimension: float  # the paper's Dmax
    variations: Floats  # (most copies, greatest depth + 1)
    forest: BoundedTree
    roots: Integers  # (most copies,)
    counters: Fields  # sweeps over the copies from `first` on, of which `sweeps` are left
    point: Floats  # (D,)

    def select(self, rng: Generator, context: Any) -> tuple[Floats, int]:
        counters = self.counters[0]
        if counters["next"] == counters["copies"]:
            if counters["sweeps"] == 0:
                self.schedule()
            counters["sweeps"] -= 1
            counters["next"] = counters["first"]
        copy = counters["next"]
        counters["next"] += 1
        counters["rounds"] += 1
        if copy and self.roots[copy] == ROOT:
            self.roots[copy] = self.forest.cells.plant()
        self.forest.cells.seed(rng)
        self.forest.cells.sample(rng, self.forest.most_promising(rng, self.roots[copy]), self.point)
        return self.point, copy

    def update(self, point: Floats, reward: float, copy: int) -> None:
        self.forest.credit(self.roots[copy], self.variations[copy], point, reward)

    def recommend(self) -> Floats:
        counts, sums, best = self.forest.counts, self.forest.sums, ROOT
        # Copies that are still catching up have too few plays to be compared.
        for copy in range(
            self.counters[0]["first"] if self.counters[0]["sweeps"] else self.counters[0]["copies"]
        ):
            root = self.roots[copy]
            if sums[root] * counts[best] > sums[best] * counts[root]:
                best = root
        return self.forest.cells.new_centre(self.forest.most_played(best))

    def needs_service(self) -> bool:
        return self.forest.cells.lacks_room(2)

    def service(self) -> "POOState":
        return self._replace(forest=self.forest.grown())

    def schedule(self) -> None:
        """Double the copies and let the new ones catch up, or else step them all once."""
        rounds, copies = self.counters[0]["rounds"], self.counters[0]["copies"]
        self.counters[0]["first"], self.counters[0]["sweeps"] = 0, 1
        if rounds < 3 or copies == len(self.roots):
            return
        if copies <= 0.5 * self.greatest_dimension * math.log(rounds / math.log(rounds)):
            self.counters[0]["first"], self.counters[0]["sweeps"] = copies, rounds // copies
            self.counters[0]["copies"] *= 2


@settings
class POO(Policy):
    """Run copies of HOO with different `rho` in turn, and recommend as the best of them does.

    With M copies, they have `rho = rho_max^(M / j)` for j from 1 to M, and all have `nu_max`. M
    doubles while it is at most `Dmax ln(t / ln t) / 2`, for `Dmax = ln 2 / ln(1 / rho_max)`; new
    copies first catch up with the old. The best copy is the one with the highest mean reward.

    `nu_max` and `noise_sd` come from the environment unless given. `split` is as in HOO.

    Paper: Grill, Valko and Munos (2015), "Black-box Optimization of Noisy Functions with Unknown
    Smoothness".
    Assumes: HOO's assumption holds for some `nu <= nu_max` and `rho <= rho_max`.
    Guarantee: expected simple regret O((ln^2 n / n)^(1/(z+2))), z being the near-optimality
    dimension, for the paper's recommendation. None on cumulative regret.
    Cost: O(D log n) a round.
    Departures: the copies are truncated HOO, and share no results. The paper recommends a random
    past play of the best copy; this takes its most played cell, which needs no randomness.
    """

    spaces = (Box,)
    aims_at = "simple"

    nu_max: Positive | None = None
    rho_max: Fraction = 0.9
    noise_sd: NonNegative | None = None
    horizon: Horizon | None = None
    split: Split = "cyclic"

    def defaults(self, task: Task) -> dict[str, Any]:
        return {"nu_max": task.facts.get("nu", 1.0)}

    def start(self, task: Task) -> POOState:
        horizon, dimension = known(self.horizon, "horizon"), task.space.dimension
        forest = bounded_tree(dimension, known(self.noise_sd, "noise_sd"), horizon, self.split)
        greatest, powers = math.log(2) / -math.log(self.rho_max), [1.0]
        while horizon > 2 and len(powers) <= greatest / 2 * math.log(horizon / math.log(horizon)):
            if len(powers) >= MAX_COPIES:
                raise InputError(
                    f"rho_max = {self.rho_max} needs over {MAX_COPIES:,} copies of HOO"
                )
            powers += [2 * len(powers) / (2 * step + 1) for step in range(len(powers))]
        exponents = np.outer(powers, np.arange(len(forest.cells.widths)))
        return POOState(
            greatest_dimension=greatest,
            variations=read_only(known(self.nu_max, "nu_max") * self.rho_max**exponents),
            forest=forest,
            roots=np.zeros(len(powers), np.int64),
            counters=fields(rounds=0, copies=1, next=0, first=0, sweeps=0),
            point=np.zeros(dimension),
        )
