"""What AdaptiveGP plays on a box until its next fit."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.acquisition.trust_region import TrustRegion
from manyarms.core.arrays import Flags, Floats, Integers, read_only
from manyarms.core.jit.compilation import compiled
from manyarms.data.outliers import Fence
from manyarms.models.gp.posterior import Posterior, prior_process


@compiled
class TrialPlan(NamedTuple):
    """Some points in turn, then candidates under the posterior of `(reward - centre) / scale`."""

    number: int
    interval: int  # the asks or results for which it holds
    queued: Floats  # (Q, D) a probe or a local step, if any, and then forced exploration
    region: TrustRegion
    points: Floats  # (S, D) the candidates; none while there is no model
    posterior: Posterior
    playable: Flags  # (S,)
    advisable: Flags  # (S,) may be recommended
    tried: Flags  # (S,)
    awaited: Integers  # (S,)
    centre: float = 0.0
    scale: float = 1.0
    noise_variance: float = 0.0  # in the rewards' units
    fence: Fence = Fence()
    forced: int = 0  # how many of the last queued points are
    beta: float = 0.0
    exact: bool = False
    probes: bool = False  # whether the queued point is a repeat, to show if results are exact
    untested: bool = False  # whether a repeat may show that results are exact

    def most_promising(self, unawaited: bool) -> int:
        """The candidate with the highest upper bound."""
        posterior, highest = self.posterior, -math.inf
        best = posterior.highest(0.0, self.advisable)
        for place in range(len(self.playable)):
            bound = posterior.mean(place) + self.beta * math.sqrt(posterior.variance(place))
            if bound > highest and self.playable[place] and not (unawaited and self.awaited[place]):
                best, highest = place, bound
        return best


def plan_with(
    number: int, interval: int, queued: Floats, region: TrustRegion, points: Floats, at: Posterior
) -> TrialPlan:
    playable, advisable, tried = np.ones((3, len(points)), bool)
    awaited = np.zeros(len(points), np.int64)
    return TrialPlan(
        number, interval, queued, region, points, at, playable, advisable, tried, awaited
    )


def plan_without_model(number: int, queued: Floats) -> TrialPlan:
    none, nothing = queued[:0].copy(), prior_process(read_only(np.ones((1, 1))), 1.0)
    return plan_with(number, max(len(queued), 1), queued, TrustRegion(none), none, nothing)
