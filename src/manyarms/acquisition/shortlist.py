"""The few points of a pool that are worth playing until the next fit."""

import math

import numpy as np

from manyarms.core.arrays import Flags
from manyarms.models.gp.process import Forecast

# Standard deviations by which a recommendation is marked down.
CAUTION = 0.5


def shortlist(pool: Forecast, allowed: Flags, beta: float, room: int, noise: float) -> list[int]:
    """The leader, and then in turn the highest bound once those before it have been played.

    That spreads the list, as in GP-BUCB (Desautels, Krause and Burdick, 2014). `noise` is the
    variance that a point's plays will leave.
    """
    variances, means = pool.variances, np.where(allowed, pool.means, -math.inf)
    leader = int((pool.means - CAUTION * np.sqrt(variances)).argmax())
    chosen, factors = [leader], np.zeros((room, len(means)))
    for place in range(room):
        last = chosen[-1]
        row = pool.covariances(slice(last, last + 1))[0] - factors[:place, last] @ factors[:place]
        factors[place] = factor = row / math.sqrt(variances[last] + noise)
        variances = np.maximum(variances - factor**2, 0.0)
        means[last] = -math.inf
        bounds = means + beta * np.sqrt(variances)
        if bounds[best := int(bounds.argmax())] == -math.inf:
            break
        chosen.append(best)
    return chosen
