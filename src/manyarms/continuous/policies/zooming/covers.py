"""Zooming's covering rule: which arms are active, on a box and on a finite metric space.

Both covers number their active arms from 0 to `size`. `shrink` activates arms for whatever a
smaller ball leaves bare, and returns how far their first index lies above that ball's mean.
"""

import math
from typing import NamedTuple

import numpy as np

from manyarms.continuous.metric import MetricSpace
from manyarms.continuous.policies.cells import ROOT, CellTree, whole_cube
from manyarms.core.arrays import Floats, Integers, doubled
from manyarms.core.jit.compilation import compiled
from manyarms.spaces.box import Box


@compiled
class CellCover(NamedTuple):
    """Each active arm is the centre of one leaf of the tree, and its ball holds that leaf."""

    lipschitz: float
    tree: CellTree
    size: Integers  # (1,)
    places: Integers  # (capacity,) each active arm's leaf
    point: Floats  # (D,)
    remembered: Floats  # (D,)

    def restart(self, radius: float) -> None:
        self.tree.clear()
        self.size[0], self.places[0] = 1, ROOT

    def action(self, arm: int) -> Floats:
        self.tree.centre(self.places[arm], self.point)
        return self.point

    def reach(self, arm: int) -> float:
        """The radius that the arm's ball needs in order to hold its leaf."""
        return 0.5 * self.lipschitz * self.tree.diameter(self.places[arm])

    def shrink(self, arm: int, radius: float) -> float:
        head_start = 2.0 * self.reach(arm)
        for _ in range(len(self.point)):
            if radius >= self.reach(arm) or not self.tree.can_split(self.places[arm]):
                break
            left, size = self.tree.split(self.places[arm]), self.size[0]
            self.places[arm], self.places[size], self.places[size + 1] = left + 1, left, left + 2
            self.size[0] += 2
        return head_start

    def remember(self, arm: int) -> None:
        self.tree.centre(self.places[arm], self.remembered)

    def recall(self, arm: int) -> Floats:
        """An active arm's action, or for -1 the remembered one."""
        return self.tree.new_centre(self.places[arm]) if arm >= 0 else self.remembered.copy()

    def lacks_room(self) -> bool:
        return self.tree.lacks_room(len(self.point))

    def grown(self) -> "CellCover":
        return self._replace(tree=self.tree.grown(), places=doubled(self.places))


def cell_cover(box: Box, lipschitz: float) -> CellCover:
    tree, centre = whole_cube(box.dimension, 3), np.full(box.dimension, 0.5)
    return CellCover(lipschitz, tree, np.zeros(1, np.int64), tree.zeros(int), centre, centre.copy())


@compiled
class ExactCover(NamedTuple):
    """The paper's rule: the first point that lies outside every ball becomes active."""

    lipschitz: float
    distances: Floats  # (K, K)
    size: Integers  # (1,)
    places: Integers  # (K,) each active arm's point
    extents: Floats  # (K,) the distance to the farthest point in each active arm's ball
    balls: Integers  # (K,) how many balls hold each point
    first_radius: Floats  # (1,)
    remembered: Integers  # (1,)

    def restart(self, radius: float) -> None:
        self.size[0], self.first_radius[0] = 0, radius
        self.balls[:] = 0
        self.fill()

    def fill(self) -> None:
        for point in range(len(self.balls)):
            if self.balls[point] == 0:
                arm = self.size[0]
                self.size[0] += 1
                self.places[arm], self.extents[arm] = point, -1.0
                self.resize(arm, self.first_radius[0])

    def resize(self, arm: int, radius: float) -> None:
        extent = 0.0
        for point in range(len(self.balls)):
            distance = self.lipschitz * self.distances[self.places[arm], point]
            self.balls[point] += int(distance <= radius) - int(distance <= self.extents[arm])
            if extent < distance <= radius:
                extent = distance
        self.extents[arm] = extent

    def action(self, arm: int) -> int:
        return int(self.places[arm])

    def reach(self, arm: int) -> float:
        return 0.0

    def shrink(self, arm: int, radius: float) -> float:
        if radius < self.extents[arm]:
            self.resize(arm, radius)
            self.fill()
        return math.inf

    def remember(self, arm: int) -> None:
        self.remembered[0] = self.places[arm]

    def recall(self, arm: int) -> int:
        return int(self.places[arm] if arm >= 0 else self.remembered[0])

    def lacks_room(self) -> bool:
        return False


def exact_cover(space: MetricSpace, lipschitz: float) -> ExactCover:
    arms = len(space)
    return ExactCover(
        lipschitz=lipschitz,
        distances=space.distances,
        size=np.zeros(1, np.int64),
        places=np.zeros(arms, np.int64),
        extents=np.zeros(arms),
        balls=np.zeros(arms, np.int64),
        first_radius=np.zeros(1),
        remembered=np.zeros(1, np.int64),
    )
