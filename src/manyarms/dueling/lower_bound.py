"""The confidence limit and the lower bound on regret that the divergence of coins implies."""

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.core.jit.compilation import kernel
from manyarms.finite.divergence import divergence


@kernel
def lower_confidence_limit(mean: float, radius: float) -> float:
    """The least chance whose divergence from `mean` is within `radius`, from just below."""
    low, high = 0.0, mean
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if divergence(mean, middle) > radius else (low, middle)
    return low


def lower_bound_constant(matrix: Floats, winner: int) -> float:
    """Each other arm must be seen to lose to some arm; this sums the cheapest ways to see it."""
    from scipy.special import xlog1py

    gaps, total = matrix[winner] - 0.5, 0.0
    for arm in np.flatnonzero(gaps):
        rivals = matrix[arm] < 0.5
        # In this form the divergence from a fair coin keeps its digits near 1/2.
        lead = 1 - 2 * matrix[arm, rivals]
        twice_divergence = xlog1py(1 + lead, lead) + xlog1py(1 - lead, -lead)
        total += float(((gaps[arm] + gaps[rivals]) / twice_divergence).min())
    return total
