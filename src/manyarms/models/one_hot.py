"""Which two-valued columns of a matrix encode one category."""

from collections.abc import Sequence

import numpy as np

from manyarms.core.arrays import Flags

# These keep the search linear in the size of the matrix.
_STEPS, _STEPS_PER_COLUMN, _GROUPS_TRIED = 50_000, 100, 64


def one_hot_groups(
    marks: Flags, columns: list[int], known: Sequence[Sequence[int]] | None
) -> list[list[int]]:
    """A partition of `columns` into groups, within which no row is marked twice.

    The `known` groups stand as far as that holds for them. Other columns are then numbers, unless
    they make up a whole category. No group depends on the order of the columns.
    """
    usable = set(columns)
    groups = [[place for place in group if place in usable] for group in known or ()]
    groups = [group for group in groups if group and marks[:, group].sum(axis=1).max() == 1]
    search = _Search(marks, sorted(usable.difference(*groups)))
    found = search.whole_categories()
    found += search.partial_categories() if known is None else [[each] for each in search.free]
    groups += [[search.order[rank] for rank in group] for group in found]
    return [sorted(group) for group in groups]


class _Search:
    """A whole category marks each row just once, so it is an exact cover of the rows.

    A set of rows is the bits of an integer. Columns are known by their rank in `order`.
    """

    def __init__(self, marks: Flags, columns: list[int]) -> None:
        packed = np.packbits(marks[:, columns].T, axis=1, bitorder="little")
        rows = dict(
            zip(columns, (int.from_bytes(c.tobytes(), "little") for c in packed), strict=True)
        )
        self.order = sorted(columns, key=lambda place: (-rows[place].bit_count(), rows[place]))
        self.rows, self.marks = [rows[place] for place in self.order], marks[:, self.order]
        self.all_rows, self.is_free = (1 << len(marks)) - 1, np.ones(len(columns), bool)
        self.steps = _STEPS + _STEPS_PER_COLUMN * len(columns)

    @property
    def free(self) -> list[int]:
        return [rank for rank, is_free in enumerate(self.is_free) if is_free]

    def whole_categories(self) -> list[list[int]]:
        groups = self._complements()
        for seed in self._marking(1):
            if cover := self._cover_with(seed):
                groups.append(cover)
                self.is_free[cover] = False
        return groups

    def _complements(self) -> list[list[int]]:
        """Categories of two levels, which need no search."""
        waiting: dict[int, list[int]] = {}
        pairs = []
        for rank, rows in enumerate(self.rows):
            if partners := waiting.get(self.all_rows ^ rows):
                pairs.append([partners.pop(), rank])
                self.is_free[pairs[-1]] = False
            else:
                waiting.setdefault(rows, []).append(rank)
        return pairs

    def _marking(self, rows: int) -> list[int]:
        """The free columns that mark the first of these rows."""
        first = (rows & -rows).bit_length() - 1
        ranks: list[int] = np.flatnonzero(self.marks[first] & self.is_free).tolist()
        return ranks

    def _cover_with(self, seed: int) -> list[int]:
        """Depth first, as in Knuth's Algorithm X. It is empty if none is found."""
        cover: list[int] = []
        stack = [(seed, 0, self.all_rows)]
        while stack and self.steps > 0:
            rank, depth, left = stack.pop()
            cover[depth:] = [rank]
            if not (left := left ^ self.rows[rank]):
                return cover
            candidates = self._marking(left)
            self.steps -= 1 + len(candidates)
            fitting = (each for each in reversed(candidates) if not self.rows[each] & ~left)
            stack += [(each, depth + 1, left) for each in fitting]
        return []

    def partial_categories(self) -> list[list[int]]:
        """The rest, such as dummies with a level left out. Each joins the first group it fits."""
        groups: list[list[int]] = []
        covered: list[int] = []
        for rank in self.free:
            recent = range(max(len(groups) - _GROUPS_TRIED, 0), len(groups))
            place = next((k for k in recent if not covered[k] & self.rows[rank]), len(groups))
            if place == len(groups):
                groups.append([])
                covered.append(0)
            groups[place].append(rank)
            covered[place] |= self.rows[rank]
        return groups
