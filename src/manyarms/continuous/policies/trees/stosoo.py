"""Stochastic Simultaneous Optimistic Optimization."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.continuous.policies.cells import ROOT, CellTree, Split, whole_cube
from manyarms.core.arrays import Floats, Integers, doubled
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.settings import Count, Fraction, Horizon, NonNegative, settings
from manyarms.spaces.box import Box

_NONE = -1


@compiled
class StoSOOState(NamedTuple):
    width: float  # the confidence width after one play
    samples: int  # the paper's k
    tree: CellTree
    counts: Integers  # (capacity,) plays of the cell's centre
    sums: Floats  # (capacity,)
    scores: Floats  # (capacity,) the paper's b; minus infinity once the cell is cut
    latest: Integers  # (h_max + 1,) the newest cell at each depth
    previous: Integers  # (capacity,) the cell before it at the same depth
    depth: Integers  # (1,) how far the sweep has come
    bar: Floats  # (1,) the score of the last leaf that this sweep has cut
    point: Floats  # (D,)

    def select(self, rng: Generator, context: Any) -> tuple[Floats, int]:
        self.tree.seed(rng)
        while True:
            depth = self.depth[0]
            if depth == len(self.latest) or self.latest[depth] == _NONE:
                depth, self.bar[0] = 0, -math.inf
            self.depth[0] = depth + 1
            leaf = self.best_leaf(depth)
            if leaf == _NONE or self.scores[leaf] < self.bar[0]:
                continue
            if self.counts[leaf] < self.samples or depth + 1 == len(self.latest):
                self.tree.centre(leaf, self.point)
                return self.point, leaf
            self.bar[0] = self.scores[leaf]
            self.expand(leaf, depth)

    def update(self, point: Floats, reward: float, cell: int) -> None:
        while self.tree.children[cell]:
            cell = self.tree.children[cell] + 1
        self.counts[cell] += 1
        self.sums[cell] += reward
        count = self.counts[cell]
        self.scores[cell] = self.sums[cell] / count + self.width / math.sqrt(count)

    def recommend(self) -> Floats:
        depths, best = self.tree.depths, ROOT
        for cell in range(self.tree.size[0]):
            if self.tree.children[cell] and depths[cell] >= depths[best]:
                higher = self.sums[cell] / self.counts[cell] > self.sums[best] / self.counts[best]
                best = cell if higher or depths[cell] > depths[best] else best
        return self.tree.new_centre(best)

    def needs_service(self) -> bool:
        return self.tree.lacks_room(1)

    def service(self) -> "StoSOOState":
        columns = "counts", "sums", "scores", "previous"
        grown = {name: doubled(getattr(self, name)) for name in columns}
        return self._replace(tree=self.tree.grown(), **grown)

    def best_leaf(self, depth: int) -> int:
        best, highest, cell = _NONE, -math.inf, self.latest[depth]
        while cell != _NONE:
            if self.scores[cell] > highest:
                best, highest = cell, self.scores[cell]
            cell = self.previous[cell]
        return best

    def expand(self, leaf: int, depth: int) -> None:
        left = self.tree.split(leaf)
        for child in range(left, left + 3):
            self.previous[child], self.latest[depth + 1] = self.latest[depth + 1], child
            self.scores[child] = math.inf
        # The middle child has its parent's centre, and so its plays.
        self.counts[left + 1], self.sums[left + 1] = self.counts[leaf], self.sums[leaf]
        self.scores[left + 1], self.scores[leaf] = self.scores[leaf], -math.inf


@settings
class StoSOO(Policy):
    """Sweep down a tree of cells, sampling or cutting the most promising leaf at every depth.

    A leaf whose centre has N plays of mean m scores `m + 2 noise_sd sqrt(ln(n k / delta) / (2N))`.
    If the best leaf at a depth scores at least as much as those that this sweep has cut, it is
    played while N is under k, and else cut in three. It recommends the best mean among the deepest
    cells that have been cut. By default k, which is `samples`, is `n / ln^3 n`, `delta` is
    `1 / sqrt(n)`, and `depth` is `sqrt(n / k)`. `split` is as in HOO.

    Paper: Valko, Carpentier and Munos (2013), "Stochastic Simultaneous Optimistic Optimization".
    Assumes: f is smooth near its optimum in some way that need not be known.
    Guarantee: expected simple regret O(ln^2 n / sqrt(n)) if the near-optimality dimension is 0.
    Its cumulative regret grows almost linearly, by design.
    Cost: O(D + cells at one depth) a round; there are O(ln^3 n) cells.
    Departures: the paper's rewards lie in [0, 1], which is `noise_sd = 1/2`. A leaf at the greatest
    depth goes on being played instead of being cut.
    """

    spaces = (Box,)
    aims_at = "simple"

    samples: Count | None = None
    depth: Count | None = None
    delta: Fraction | None = None
    noise_sd: NonNegative | None = None
    horizon: Horizon | None = None
    split: Split = "cyclic"

    def start(self, task: Task) -> StoSOOState:
        horizon = max(known(self.horizon, "horizon"), 3)
        tree = whole_cube(task.space.dimension, 3, self.split)
        samples = self.samples or math.ceil(horizon / math.log(horizon) ** 3)
        depth = min(self.depth or int(math.sqrt(horizon / samples)), len(tree.widths) - 1)
        level = math.log(horizon * samples / (self.delta or horizon**-0.5))
        return StoSOOState(
            width=2 * known(self.noise_sd, "noise_sd") * math.sqrt(level / 2),
            samples=samples,
            tree=tree,
            counts=tree.zeros(int),
            sums=tree.zeros(),
            scores=tree.zeros() + math.inf,
            latest=np.array([ROOT] + [_NONE] * depth),
            previous=tree.zeros(int) + _NONE,
            depth=np.zeros(1, np.int64),
            bar=np.array([-math.inf]),
            point=np.zeros(task.space.dimension),
        )
