"""Results summed up by group."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Floats, Integers

Number = TypeVar("Number", np.int64, np.float64)

# A group's variance leans on the pooled one as if that came from so many further results.
PRIOR_DOF = 4.0


class GroupTally(NamedTuple):
    counts: Floats  # the sum of the results' weights
    means: Floats  # 0 for a group without results
    rss: Floats  # the residual sum of squares about the mean

    @property
    def dof(self) -> float:
        return float(self.dofs.sum())

    @property
    def dofs(self) -> Floats:
        """The degrees of freedom of each `rss`."""
        return (self.counts - 1.0).clip(0)

    def variances(self) -> tuple[Floats, Floats]:
        """Each group's moderated variance (Smyth, 2004), and its degrees of freedom."""
        own, pooled = self.dofs, self.rss.sum() / max(self.dof, 1)
        variances = (self.rss + PRIOR_DOF * pooled) / (own + PRIOR_DOF)
        # Satterthwaite's, with all groups' degrees behind the pooled share.
        spread = own + PRIOR_DOF * (PRIOR_DOF + 2 * own) / max(self.dof, 1)
        return variances, np.minimum((own + PRIOR_DOF) ** 2 / spread, self.dof)


def tally(groups: Integers, values: Floats, size: int, weights: Floats | None = None) -> GroupTally:
    counts = np.bincount(groups, weights, size).astype(float)
    # About one of its own results, a group of equal results has exactly no spread.
    origins = np.zeros(size)
    origins[groups] = values
    shifted = values - origins[groups]
    weighted = shifted if weights is None else weights * shifted
    shifts = np.bincount(groups, weighted, size) / np.where(counts > 0, counts, 1.0)
    rss = np.bincount(groups, weighted * shifted, size) - counts * shifts**2
    return GroupTally(counts, origins + shifts, np.maximum(rss, 0.0))


def spread(values: NDArray[Number], keys: Integers, size: int, default: float) -> NDArray[Number]:
    """An entry for each of `size` keys, from those of the keys that `renumbered` found."""
    found = np.full_like(values, default, shape=size)
    found[keys] = values
    return found


def renumbered(keys: Integers) -> tuple[Integers, Integers]:
    """The distinct keys in order, and each key's place among them."""
    if not len(keys) or keys.max() > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.bincount(keys) > 0
    places = keys.copy() if present.all() else (np.cumsum(present) - 1)[keys]
    return np.flatnonzero(present), places
