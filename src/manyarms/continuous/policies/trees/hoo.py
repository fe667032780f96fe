"""Hierarchical Optimistic Optimization."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.continuous.policies.cells import ROOT, CellTree, Split, higher_child, whole_cube
from manyarms.core.arrays import Floats, Integers, doubled, read_only
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.settings import Fraction, Horizon, NonNegative, Positive, settings
from manyarms.spaces.box import Box


@compiled
class BoundedTree(NamedTuple):
    """HOO's figures for each cell. POO keeps several roots in one of these."""

    width: float  # the confidence width after one play
    finest: float  # a cell that varies no more than this is not cut
    cells: CellTree
    counts: Integers  # (capacity,) plays in the whole subtree
    sums: Floats  # (capacity,)
    bounds: Floats  # (capacity,) the paper's B

    def most_promising(self, rng: Generator, cell: int) -> int:
        while self.cells.children[cell]:
            cell = higher_child(rng, self.bounds, self.cells.children[cell])
        return cell

    def most_played(self, cell: int) -> int:
        while self.cells.children[cell]:
            left = self.cells.children[cell]
            if self.counts[left] == self.counts[left + 1] == 0:
                break
            more = self.counts[left + 1] - self.counts[left]
            cell = left + int(more > 0 or (more == 0 and self.sums[left + 1] > self.sums[left]))
        return cell

    def credit(self, root: int, variations: Floats, point: Floats, reward: float) -> None:
        # Going by the point credits a late result to the cells that hold it now.
        cells = self.cells
        cell = cells.leaf_holding(root, point)
        if cells.can_split(cell) and (cell == root or variations[cells.depths[cell]] > self.finest):
            left = cells.split(cell)
            self.bounds[left] = self.bounds[left + 1] = math.inf
        while True:
            self.counts[cell] += 1
            self.sums[cell] += reward
            count, left = self.counts[cell], cells.children[cell]
            bound = self.sums[cell] / count + self.width / math.sqrt(count)
            bound += variations[cells.depths[cell]]
            if left:
                bound = min(bound, max(self.bounds[left], self.bounds[left + 1]))
            self.bounds[cell] = bound
            if cell == root:
                break
            cell = cells.parents[cell]

    def grown(self) -> "BoundedTree":
        return self._replace(
            cells=self.cells.grown(),
            counts=doubled(self.counts),
            sums=doubled(self.sums),
            bounds=doubled(self.bounds),
        )


def bounded_tree(dimension: int, noise_sd: float, horizon: int, split: Split) -> BoundedTree:
    cells = whole_cube(dimension, 2, split)
    width = 2 * noise_sd * math.sqrt(2 * math.log(horizon))
    finest = 2 * noise_sd / math.sqrt(horizon)
    return BoundedTree(width, finest, cells, cells.zeros(int), cells.zeros(), cells.zeros())


@compiled
class HOOState(NamedTuple):
    variations: Floats  # (greatest depth + 1,) nu rho^h
    tree: BoundedTree
    point: Floats  # (D,)

    def select(self, rng: Generator, context: Any) -> tuple[Floats, None]:
        self.tree.cells.seed(rng)
        self.tree.cells.sample(rng, self.tree.most_promising(rng, ROOT), self.point)
        return self.point, None

    def update(self, point: Floats, reward: float, note: None) -> None:
        self.tree.credit(ROOT, self.variations, point, reward)

    def annotate(self, point: Floats, context: Any) -> None:
        return None

    def recommend(self) -> Floats:
        return self.tree.cells.new_centre(self.tree.most_played(ROOT))

    def needs_service(self) -> bool:
        return self.tree.cells.lacks_room(1)

    def service(self) -> "HOOState":
        return self._replace(tree=self.tree.grown())


@settings
class HOO(Policy):
    """Grow a binary tree of cells, always descending to the child with the higher bound.

    A cell at depth h with N plays of mean m has `U = m + 2 noise_sd sqrt(2 ln(horizon) / N) +
    nu rho^h`, and `B = min(U, the larger B of its children)`. The first unplayed cell on the way
    down is played at a uniform point. Depth stops where `nu rho^h <= 2 noise_sd / sqrt(horizon)`.
    It recommends the centre of the cell reached by always taking the more played child.

    `noise_sd` and `nu` come from the environment unless given. `rho` is `2^(-1 / D)`, which
    suits a Lipschitz function of D parameters; a rougher one needs it nearer to 1. `split` is
    "cyclic", to cut each axis in turn, or "random", which keeps 2D more numbers for each cell and
    has no guarantee: a cell can stay long on one axis.

    Paper: Bubeck, Munos, Stoltz and Szepesvari (2011), "X-Armed Bandits": truncated HOO.
    Assumes: near its optimum, f varies by at most `nu rho^h` within a cell of depth h.
    Guarantee: expected regret O(n^((z+1)/(z+2)) (ln n)^(1/(z+2))), for any z above the
    near-optimality dimension.
    Cost: O(D log n) a round; at most two new cells a round.
    Departures: the paper's rewards lie in [0, 1], which is `noise_sd = 1/2`.
    """

    spaces = (Box,)

    nu: Positive | None = None
    rho: Fraction | None = None
    noise_sd: NonNegative | None = None
    horizon: Horizon | None = None
    split: Split = "cyclic"

    def defaults(self, task: Task) -> dict[str, Any]:
        return {"nu": 1.0, "rho": 2 ** (-1 / task.space.dimension)}

    def start(self, task: Task) -> HOOState:
        nu, rho, dimension = known(self.nu, "nu"), known(self.rho, "rho"), task.space.dimension
        noise_sd, horizon = known(self.noise_sd, "noise_sd"), known(self.horizon, "horizon")
        tree = bounded_tree(dimension, noise_sd, horizon, self.split)
        variations = read_only(nu * rho ** np.arange(len(tree.cells.widths)))
        return HOOState(variations, tree, np.zeros(dimension))
