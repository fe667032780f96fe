"""The few candidates that are worth playing until the next fit."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.jit.native import NativeCall
from manyarms.models.gp.belief import Belief, new_belief
from manyarms.models.gp.kernels import Kernel
from manyarms.models.gp.regression import Prediction

# Standard deviations by which a recommendation is marked down.
CAUTION = 0.5


@kernel
def _width(variance: float, link: float, leaders: float) -> float:
    """The mean of a candidate's standard deviation, and of that given the leader's true mean.

    The second grows in proportion to the distance from the leader. So the leader's neighbours get
    played, which shows the slope; by the first alone, play can rest halfway up a peak.
    """
    apart = variance - link * link / (leaders + 1e-300)
    return 0.5 * (math.sqrt(variance) + math.sqrt(max(apart, 0.0)))


@compiled
class Shortlist(NamedTuple):
    belief: Belief
    candidates: Integers  # (S,) where each was in the pool
    listed: Flags  # (S,) the places in use

    def most_promising(self, deviations: float, allowed: Flags) -> tuple[int, float, float]:
        """The allowed place with the highest upper bound, that bound, and its expected regret."""
        belief = self.belief
        leader = belief.highest(0.0, allowed)
        best, highest = 0, -math.inf
        for place in range(len(allowed)):
            link = belief.covariance[leader, place]
            width = _width(belief.variance(place), link, belief.variance(leader))
            if belief.means[place] + deviations * width > highest and allowed[place]:
                best, highest = place, belief.means[place] + deviations * width
        return best, highest, belief.means[leader] - belief.means[best]

    def surest(self) -> int:
        return self.belief.highest(-CAUTION, self.listed)


def empty_shortlist(room: int) -> Shortlist:
    belief = new_belief(np.zeros((room, room)))
    return Shortlist(belief, np.zeros(room, np.int64), np.zeros(room, bool))


@kernel
def _subtract_rows(row: Floats, matrix: Floats, column: int) -> None:
    for term in range(len(matrix)):
        factor, values = matrix[term, column], matrix[term]
        for entry in range(len(row)):
            row[entry] -= factor * values[entry]


def _draw_up(
    shortlist: Shortlist,
    prior: Kernel,
    pool: tuple[Floats, Floats],
    guess: Prediction,
    scratch: Floats,
    leader: int,
    optimisms: tuple[float, float],
    noise: float,
) -> None:
    """List the leader, then in turn the most promising point once those before it were played.

    Every third place goes by the second of the `optimisms`. `pool` has the points by row and by
    column. `noise` is the variance left by such plays, and `scratch` has three rows more than the
    list is to have places.
    """
    variances, links, taken, factors = scratch[0], scratch[1], scratch[2], scratch[3:]
    for point in range(len(variances)):
        variances[point] = guess.variances[point]
    chosen, belief = leader, shortlist.belief
    for place in range(len(factors)):
        shortlist.candidates[place], belief.means[place] = chosen, guess.means[chosen]
        row = scratch[3 + place]
        prior.fill_row(pool[0][chosen], pool[1], row)
        row[chosen] += guess.doubts[chosen]
        _subtract_rows(row, guess.explained, chosen)
        for other in range(place + 1):
            shared = row[shortlist.candidates[other]]
            belief.covariance[place, other] = belief.covariance[other, place] = shared
        _subtract_rows(row, scratch[3 : 3 + place], chosen)
        scale = 1.0 / math.sqrt(variances[chosen] + noise)
        for point in range(len(row)):
            links[point] = row[point] if place == 0 else links[point]
            row[point] *= scale
            variances[point] = max(variances[point] - row[point] * row[point], 0.0)
        _subtract_rows(links, scratch[3 + place : 4 + place], leader)
        taken[chosen], highest = 1.0, -math.inf
        deviations = optimisms[1] if place % 3 == 2 else optimisms[0]
        for point in range(len(row)):
            width = _width(variances[point], links[point], variances[leader])
            if guess.means[point] + deviations * width > highest and not taken[point]:
                chosen, highest = point, guess.means[point] + deviations * width


draw_up = NativeCall(_draw_up)
