"""Results summed up by group."""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers

# A group's variance leans on the pooled one as if that came from so many further results.
PRIOR_FREEDOM = 4.0


class GroupTally(NamedTuple):
    counts: Integers
    means: Floats  # 0 for a group without results
    squares: Floats  # summed about the mean

    @property
    def freedom(self) -> int:
        return int(self.counts.sum() - np.count_nonzero(self.counts))

    def variances(self) -> tuple[Floats, Floats]:
        """Each group's moderated variance (Smyth, 2004), and its degrees of freedom."""
        own, pooled = np.maximum(self.counts - 1, 0), self.squares.sum() / max(self.freedom, 1)
        variances = (self.squares + PRIOR_FREEDOM * pooled) / (own + PRIOR_FREEDOM)
        # Satterthwaite's, with all groups' degrees behind the pooled share.
        spread = own + PRIOR_FREEDOM * (PRIOR_FREEDOM + 2 * own) / max(self.freedom, 1)
        return variances, np.minimum((own + PRIOR_FREEDOM) ** 2 / spread, self.freedom)


def tally(groups: Integers, values: Floats, size: int) -> GroupTally:
    counts = np.bincount(groups, minlength=size)
    # About one of its own results, a group of equal results has exactly no spread.
    origins = np.zeros(size)
    origins[groups] = values
    shifted = values - origins[groups]
    shifts = np.bincount(groups, shifted, size) / np.maximum(counts, 1)
    squares = np.bincount(groups, shifted * shifted, size) - counts * shifts**2
    return GroupTally(counts, origins + shifts, np.maximum(squares, 0.0))


def renumbered(keys: Integers) -> tuple[Integers, Integers]:
    """The distinct keys in order, and each key's place among them."""
    if not len(keys) or keys.max() > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.bincount(keys) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]
