"""Zooming over contexts and actions together."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.continuous.policies.cells import ROOT, CellTree, whole_cube
from manyarms.core.arrays import Floats, Integers, doubled
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.settings import Horizon, NonNegative, Positive, settings
from manyarms.spaces.box import ContextBox


@compiled
class ContextualZoomingState(NamedTuple):
    """The tree's axes are the action's and then the context's. Its leaves are the active balls."""

    width: float  # the confidence radius before any play
    lipschitz: float
    tree: CellTree
    counts: Integers  # (capacity,) plays while the cell was a leaf
    sums: Floats  # (capacity,)
    inherited: Floats  # (capacity,) the lowest pre-index of the cells around it
    indices: Floats  # (capacity,) minus infinity once the cell is cut
    peaks: Floats  # (capacity,) the highest index in the subtree
    lower_bounds: Floats  # (capacity,)
    stack: Integers  # (greatest depth + 2,)
    joint: Floats  # (D + C,) scratch
    point: Floats  # (D,)
    context: Floats  # (C,) the latest

    def select(self, rng: Generator, context: Floats) -> tuple[Floats, Floats]:
        for axis in range(len(context)):
            self.context[axis] = context[axis]
        self.tree.sample(rng, self.highest(self.indices, context, self.peaks), self.point)
        return self.point, self.context

    def update(self, point: Floats, reward: float, context: Floats) -> None:
        for axis in range(len(self.joint)):
            self.joint[axis] = point[axis] if axis < len(point) else context[axis - len(point)]
        tree, cell = self.tree, self.tree.leaf_holding(ROOT, self.joint)
        self.counts[cell] += 1
        self.sums[cell] += reward
        mean = self.sums[cell] / self.counts[cell]
        confidence = self.width / math.sqrt(1.0 + self.counts[cell])
        radius = self.lipschitz * tree.diameter(cell)
        ceiling = min(mean + radius + confidence, self.inherited[cell])
        self.indices[cell], self.lower_bounds[cell] = radius + ceiling, mean - confidence
        if confidence <= radius and tree.can_split(cell):
            self.indices[cell], left = -math.inf, tree.split(cell)
            for child in range(left, left + 2):
                self.inherited[child], self.lower_bounds[child] = ceiling, -math.inf
                index = self.lipschitz * tree.diameter(child) + ceiling
                self.indices[child] = self.peaks[child] = index
        while True:
            left = tree.children[cell]
            peak = max(self.peaks[left], self.peaks[left + 1]) if left else self.indices[cell]
            unchanged, self.peaks[cell] = peak == self.peaks[cell], peak
            if unchanged or cell == ROOT:
                break
            cell = tree.parents[cell]

    def annotate(self, point: Floats, context: Floats) -> Floats:
        return context

    def recommend(self) -> Floats:
        surest = self.highest(self.lower_bounds, self.context, None)
        return self.tree.new_centre(surest)[: len(self.point)]

    def needs_service(self) -> bool:
        return self.tree.lacks_room(1)

    def service(self) -> "ContextualZoomingState":
        columns = "counts", "sums", "inherited", "indices", "peaks", "lower_bounds"
        grown = {name: doubled(getattr(self, name)) for name in columns}
        return self._replace(tree=self.tree.grown(), **grown)

    def highest(self, scores: Floats, context: Floats, peaks: Floats | None) -> int:
        """Of the cells that hold this context, the first with the highest score.

        Subtrees are passed over by their `peaks`, if there are any.
        """
        tree, actions = self.tree, len(self.point)
        best = self.stack[0] = ROOT
        waiting, highest = 1, -math.inf
        while waiting:
            waiting -= 1
            cell = self.stack[waiting]
            if peaks is not None and peaks[cell] <= highest:
                continue
            if scores[cell] > highest:
                best, highest = cell, scores[cell]
            left, cut = tree.children[cell], tree.cut_axis(cell)
            if left and cut < actions:
                self.stack[waiting], self.stack[waiting + 1] = left + 1, left
                waiting += 2
            elif left:
                self.stack[waiting] = tree.child_holding(cell, context[cut - actions])
                waiting += 1
        return best


@settings
class ContextualZooming(Policy):
    """Of the balls over contexts and actions that hold this context, play in the most promising.

    A ball of radius r with N plays of mean m has the confidence radius `conf = 8 noise_sd
    sqrt(ln n / (1 + N))` and the pre-index `m + r + conf`. Its index is r plus the lowest pre-index
    of itself and the balls around it. Once `conf <= r`, smaller balls take over. Distance is
    `lipschitz` times the largest difference on any axis of the unit cube. For the latest context it
    recommends the middle of the ball with the highest `m - conf`.

    Paper: Slivkins (2014), "Contextual Bandits with Similarity Information".
    Assumes: f changes by no more than that distance, in the context and the action together.
    Guarantee: regret O(n^((z+1)/(z+2)) ln n), z being the contextual zooming dimension.
    Cost: O(D + balls that hold the context) a round at worst.
    Departures: the balls are nested cells, halved one axis at a time, whose radius is their longest
    side; the paper's are centred on past plays, and every one of them can cap an index. The paper's
    rewards lie in [0, 1], which is `noise_sd = 1/2`.
    """

    spaces = (ContextBox,)

    lipschitz: Positive | None = None
    noise_sd: NonNegative | None = None
    horizon: Horizon | None = None

    def defaults(self, task: Task) -> dict[str, Any]:
        return {"lipschitz": 1.0}

    def start(self, task: Task) -> ContextualZoomingState:
        actions, contexts = task.space.dimension, task.space.context_box.dimension
        tree, level = whole_cube(actions + contexts, 2), math.log(known(self.horizon, "horizon"))
        return ContextualZoomingState(
            width=8 * known(self.noise_sd, "noise_sd") * math.sqrt(level),
            lipschitz=known(self.lipschitz, "lipschitz"),
            tree=tree,
            counts=tree.zeros(int),
            sums=tree.zeros(),
            inherited=tree.zeros() + math.inf,
            indices=tree.zeros() + math.inf,
            peaks=tree.zeros() + math.inf,
            lower_bounds=tree.zeros(),
            stack=np.zeros(len(tree.widths) + 1, np.int64),
            joint=np.zeros(actions + contexts),
            point=np.zeros(actions),
            context=np.full(contexts, 0.5),
        )
