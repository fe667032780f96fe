"""Positive definite matrices, eight columns at a time: building one, and solving with it."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, aligned_empty, read_only
from manyarms.core.compilation import compiled
from manyarms.linear.lanes import LANES, keep_rolled, load, plus, store, times, zeros


def _panels(columns: int) -> int:
    return -(-columns // LANES)


def in_panels(rows: Floats) -> Floats:
    """Columns 8p to 8p + 7 of the rows, for each p. The last panel is filled out with zeros."""
    count, size = rows.shape
    panels = aligned_empty(_panels(size) * count * LANES * rows.itemsize).view(np.float64)
    panels = panels.reshape(_panels(size), count, LANES)
    for panel, first in zip(panels, range(0, size, LANES), strict=True):
        panel[...] = 0.0
        panel[:, : size - first] = rows[:, first : first + LANES]
    return read_only(panels)


@compiled
class PositiveMatrix(NamedTuple):
    """A symmetric matrix, of which only the upper triangle counts."""

    entries: Floats  # (size, size), filled out to whole panels
    reciprocals: Floats  # (size,) of the pivots, once it is factorised

    def set_moments(self, panels: Floats, weights: Floats) -> None:
        """`sum weights[k] * outer(rows[k], rows[k])`, for rows `in_panels`."""
        out, stride, count = self.entries, len(self.entries), len(weights)
        for down in range(len(panels)):
            for across in range(down, len(panels)):
                a = b = c = d = e = f = g = h = zeros(out)
                for row in range(count):
                    right = times(weights[row], load(panels, (across * count + row) * LANES))
                    left = panels[down, row]
                    a, b = plus(a, left[0], right), plus(b, left[1], right)
                    c, d = plus(c, left[2], right), plus(d, left[3], right)
                    e, f = plus(e, left[4], right), plus(f, left[5], right)
                    g, h = plus(g, left[6], right), plus(h, left[7], right)
                at = (down * stride + across) * LANES
                for sums in (a, b, c, d, e, f, g, h):
                    store(out, at, sums)
                    at += stride

    def set_difference(self, shift: float, matrix: Floats) -> None:
        """`shift * I - matrix`."""
        for row in range(len(matrix)):
            for column in range(len(matrix)):
                self.entries[row, column] = -matrix[row, column]
            self.entries[row, row] += shift

    def factorise(self) -> bool:
        """Gaussian elimination, in place. It gives up if the matrix is not positive definite."""
        upper, stride, size = self.entries, len(self.entries), len(self.reciprocals)
        for pivot in range(size):
            if not 0.0 < upper[pivot, pivot] < math.inf:
                return False
            reciprocal = self.reciprocals[pivot] = 1.0 / upper[pivot, pivot]
            for panel in range((pivot + 1) // LANES, stride // LANES):
                first = panel * LANES
                taken = times(-reciprocal, load(upper, pivot * stride + first))
                for row in range(pivot + 1, min(first + LANES, size)):
                    at = row * stride + first
                    store(upper, at, plus(load(upper, at), upper[pivot, row], taken))
        return True

    def solve(self, vector: Floats, out: Floats) -> None:
        """`out = inv(matrix) @ vector`, once it is factorised. The two may be one array."""
        size = len(self.reciprocals)
        for row in range(size):
            rest = vector[row]
            for before in range(row):
                keep_rolled()
                rest -= self.entries[before, row] * out[before]
            out[row] = rest * self.reciprocals[row]
        for row in range(size - 1, -1, -1):
            rest = 0.0
            for after in range(size - 1, row, -1):
                keep_rolled()
                rest += self.entries[row, after] * out[after]
            out[row] -= rest * self.reciprocals[row]


def blank_matrix(size: int) -> PositiveMatrix:
    return PositiveMatrix(np.zeros((_panels(size) * LANES,) * 2), np.zeros(size))
