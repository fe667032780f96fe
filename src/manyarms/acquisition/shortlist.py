"""The few points of a pool that are worth playing until the next fit."""

import math
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import kernel
from manyarms.models.gp.process import Forecast

# Standard deviations by which a recommendation is marked down.
CAUTION = 0.5


class Beta(NamedTuple):
    """The beta of an upper bound `mean + beta * sd`: the usual one, and a wider one."""

    usual: float
    wide: float


@kernel
def width(variance: Any, covariance: Any, leaders_variance: float) -> Any:
    """The mean of a point's standard deviation, and of that given the leader's true mean.

    The second grows in proportion to the distance from the leader. So the leader's neighbours get
    played, which shows the slope; by the first alone, play can rest halfway up a peak.
    """
    apart = variance - covariance * covariance / (leaders_variance + 1e-300)
    return (np.sqrt(variance) + np.sqrt(np.maximum(apart, 0.0))) / 2


def shortlist(
    pool: Forecast, extra_variances: Floats, allowed: Flags, beta: Beta, room: int, noise: float
) -> list[int]:
    """The leader, and then in turn the highest bound once those before it have been played.

    That spreads the list, as in GP-BUCB (Desautels, Krause and Burdick, 2014). `extra_variances`
    are each point's own, and `noise` is what its plays will leave. Every third bound is wide.
    """
    variances, means = pool.variances + extra_variances, np.where(allowed, pool.means, -math.inf)
    leader = int((pool.means - CAUTION * np.sqrt(variances)).argmax())
    chosen, factors = [leader], np.zeros((room, len(means)))
    for place in range(room):
        last = chosen[-1]
        row = pool.covariances(slice(last, last + 1))[0] - factors[:place, last] @ factors[:place]
        row[last] += extra_variances[last]
        if not place:
            links = row
        # With room for one more point, the leader is not played first.
        if room > 1:
            factors[place] = factor = row / math.sqrt(variances[last] + noise)
            variances = np.maximum(variances - factor**2, 0.0)
            links = links - factor[leader] * factor
        means[last] = -math.inf
        deviations = beta.wide if place % 3 == 2 else beta.usual
        bounds = means + deviations * width(variances, links, variances[leader])
        if bounds[best := int(bounds.argmax())] == -math.inf:
            break
        chosen.append(best)
    return chosen
