"""A growing tree of cells that partition the unit cube."""

import functools
import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from manyarms.core.arrays import Floats, Integers, doubled, read_only
from manyarms.core.jit.compilation import compiled, kernel

ROOT = 0
FIRST_CAPACITY = 1024
# Narrower cells could not be told apart in floating point.
_FINEST_WIDTH = 2.0**-44
# Park and Miller's generator: `update` cuts cells, and is given no `rng`.
_MODULUS, _MULTIPLIER = 2**31 - 1, 48_271

Split = Literal["cyclic", "random"]


@compiled
class CellTree(NamedTuple):
    """A cell at depth h is cut into `arity` equal parts along axis `h % D`, or a random one.

    Cells are numbered as they are made, so a policy keeps its own figures in parallel arrays.
    """

    arity: int
    widths: Floats  # (greatest depth + 1, D) of the cells at each depth
    size: Integers  # (1,)
    starts: Floats  # (capacity,) where each cell begins on the axis along which its parent was cut
    depths: Integers  # (capacity,)
    parents: Integers  # (capacity,) ROOT for a root, which starts at 0
    children: Integers  # (capacity,) the first of `arity` in a row, or 0 for a leaf
    # The rest serves random axes, where depth does not tell a cell's shape. Otherwise it is empty.
    axes: Integers  # (capacity,) along which each cell was cut
    corners: Floats  # (capacity, D)
    sides: Floats  # (capacity, D)
    dice: Integers  # (2,) the generator's state, and whether the run has seeded it

    def is_random(self) -> bool:
        return len(self.axes) > 0

    def seed(self, rng: Generator) -> bool:
        """True the first time, if axes are random."""
        if not self.is_random() or self.dice[1]:
            return False
        self.dice[0], self.dice[1] = 1 + int(rng.random() * (_MODULUS - 1)), 1
        return True

    def clear(self) -> None:
        self.size[0] = 1
        self.children[ROOT] = 0

    def plant(self) -> int:
        """Add the root of another tree over the whole cube."""
        self.size[0] += 1
        return int(self.size[0] - 1)

    def can_split(self, cell: int) -> bool:
        return bool(self.depths[cell] + 1 < len(self.widths))

    def cut_axis(self, cell: int) -> int:
        axis: int = self.depths[cell] % self.widths.shape[1]
        return axis

    def split(self, cell: int) -> int:
        """Cut a leaf, and return its first child."""
        first: int = self.size[0]
        depth, dimension, start = self.depths[cell] + 1, self.widths.shape[1], 0.0
        width = self.widths[depth, self.cut_axis(cell)]
        if self.is_random():
            start, width = self._cut_at_random(cell, first)
        elif depth > dimension:
            last_cut = cell
            for _ in range(dimension - 1):
                last_cut = self.parents[last_cut]
            start = self.starts[last_cut]
        for part in range(self.arity):
            child = first + part
            self.starts[child] = start + part * width
            self.depths[child], self.parents[child], self.children[child] = depth, cell, 0
        self.children[cell] = first
        self.size[0] += self.arity
        return first

    def _cut_at_random(self, cell: int, first: int) -> tuple[float, float]:
        """Shape the children. Returns where the cut axis starts, and their width on it."""
        dimension = self.widths.shape[1]
        self.dice[0] = self.dice[0] * _MULTIPLIER % _MODULUS
        cut = self.dice[0] * dimension // _MODULUS
        while self.sides[cell, cut] < 1.5 * self.widths[-1, 0]:
            cut = (cut + 1) % dimension
        self.axes[cell], width = cut, self.sides[cell, cut] / self.arity
        for child in range(first, first + self.arity):
            for axis in range(dimension):
                self.corners[child, axis] = self.corners[cell, axis]
                self.sides[child, axis] = self.sides[cell, axis]
            self.corners[child, cut] += (child - first) * width
            self.sides[child, cut] = width
        return self.corners[cell, cut], width

    def child_holding(self, cell: int, coordinate: float) -> int:
        """`coordinate` is on the axis along which the cell is cut."""
        child: int = self.children[cell]
        for part in range(1, self.arity):
            child += 1 if coordinate >= self.starts[self.children[cell] + part] else 0
        return child

    def leaf_holding(self, root: int, point: Floats) -> int:
        cell, axis = root, 0
        while self.children[cell]:
            cell = self.child_holding(cell, point[self.axes[cell] if self.is_random() else axis])
            axis = axis + 1 if axis + 1 < len(point) else 0
        return cell

    def diameter(self, cell: int) -> float:
        """The cell's longest side, which is the one to be cut next if axes are cyclic."""
        width: float = self.widths[self.depths[cell], self.cut_axis(cell)]
        return width

    def corner(self, cell: int, point: Floats) -> None:
        """The cell's lowest corner, on the first axes. Its last D cuts hold one axis each."""
        if self.is_random():
            for axis in range(len(point)):
                point[axis] = self.corners[cell, axis]
            return
        dimension, axis = self.widths.shape[1], self.cut_axis(cell)
        for _ in range(dimension):
            axis = (axis if axis else dimension) - 1
            if axis < len(point):
                point[axis] = self.starts[cell]
            cell = self.parents[cell]

    def side(self, cell: int, axis: int) -> float:
        if self.is_random():
            return float(self.sides[cell, axis])
        return float(self.widths[self.depths[cell], axis])

    def centre(self, cell: int, point: Floats) -> None:
        self.corner(cell, point)
        for axis in range(len(point)):
            point[axis] += 0.5 * self.side(cell, axis)

    def new_centre(self, cell: int) -> Floats:
        point = np.empty(self.widths.shape[1])
        self.centre(cell, point)
        return point

    def sample(self, rng: Generator, cell: int, point: Floats) -> None:
        self.corner(cell, point)
        for axis in range(len(point)):
            point[axis] += rng.random() * self.side(cell, axis)

    def zeros(self, kind: type = float) -> NDArray[Any]:
        """An array with an entry for each cell."""
        return np.zeros(len(self.depths), kind)

    def lacks_room(self, splits: int) -> bool:
        return bool(self.size[0] + splits * self.arity > len(self.depths))

    def grown(self) -> "CellTree":
        return self._replace(
            starts=doubled(self.starts),
            depths=doubled(self.depths),
            parents=doubled(self.parents),
            children=doubled(self.children),
            axes=doubled(self.axes),
            corners=doubled(self.corners),
            sides=np.concatenate([self.sides, np.ones_like(self.sides)]),
        )


@kernel
def higher_child(rng: Generator, bounds: Floats, left: int) -> int:
    """Of two cells in a row, the one with the higher bound. A coin breaks a tie."""
    if bounds[left] == bounds[left + 1]:
        return left + (1 if rng.random() < 0.5 else 0)
    return left + (1 if bounds[left + 1] > bounds[left] else 0)


@functools.lru_cache(maxsize=4)
def _widths(dimension: int, arity: int) -> Floats:
    deepest = dimension * int(-math.log(_FINEST_WIDTH, arity))
    cuts = (np.arange(deepest + 1)[:, None] - np.arange(dimension) + dimension - 1) // dimension
    widths: Floats = read_only(1.0 / arity**cuts)
    return widths


def whole_cube(dimension: int, arity: int, split: Split = "cyclic") -> CellTree:
    """A tree of one cell, which can be split as far as floats allow."""
    capacity = FIRST_CAPACITY
    shaped = capacity if split == "random" and dimension > 1 else 0
    return CellTree(
        arity=arity,
        widths=_widths(dimension, arity),
        size=np.ones(1, np.int64),
        starts=np.zeros(capacity),
        depths=np.zeros(capacity, np.int64),
        parents=np.zeros(capacity, np.int64),
        children=np.zeros(capacity, np.int64),
        axes=np.zeros(shaped, np.int64),
        corners=np.zeros((shaped, dimension)),
        sides=np.ones((shaped, dimension)),
        dice=np.array([_MULTIPLIER, 0]),
    )
