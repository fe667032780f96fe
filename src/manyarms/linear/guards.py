"""Tell a point of a body, or a row of this round's arms, from anything else."""

from typing import NamedTuple

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.models.algebra import dot

_ROUNDING = 1e-9


@compiled
class PointGuard(NamedTuple):
    dimension: int
    is_round: bool

    def allows(self, point: Floats) -> bool:
        if len(point) != self.dimension:
            return False
        inside = not self.is_round or dot(point, point) <= 1.0 + _ROUNDING
        for axis in range(len(point)):
            inside &= abs(point[axis]) <= 1.0 + _ROUNDING
        return inside


@compiled
class RowGuard(NamedTuple):
    dimension: int
    most: int
    rows: Integers  # (1,) of this round's context

    def admits(self, context: Floats | None) -> bool:
        if context is None:
            return False
        self.rows[0] = len(context)
        return 0 < len(context) <= self.most and context.shape[1] == self.dimension

    def allows(self, arm: int) -> bool:
        return bool(0 <= arm < self.rows[0])
