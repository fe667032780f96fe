"""Upper confidence bounds from a Gaussian process that fits itself."""

from manyarms.continuous.metric import MetricSpace
from manyarms.core.protocol import Policy, Task
from manyarms.core.settings import HalfLife, NonNegative, Positive, settings
from manyarms.defaults.arms.state import ArmsState, arms_state
from manyarms.defaults.box.state import BoxState, box_state
from manyarms.defaults.context_box import ContextBoxState, context_box_state
from manyarms.defaults.settings import settings_for
from manyarms.models.coordinates import metric_coordinates
from manyarms.spaces.box import Box, ContextBox


@settings
class AdaptiveGP(Policy):
    """Play the point with the highest upper bound under a Gaussian process that fits itself.

    The process has a smooth and an additive part. It learns their heights, a length scale for each
    axis, the smoothness and the noise. So the policy needs none of these and no horizon, and plays
    the same under any shift or scale of the rewards. It is refitted after every result while they
    are few, and later each time they have grown by a fifth; a long horizon, if known, brings that
    forward. Between fits the policy keeps the exact posterior of some candidates, in which each
    open ask has a result drawn from the model. It recommends the one with the highest mean less
    half a standard deviation.

    Local steps climb from the best result to the peak of a quadratic model within a trust region.
    They go on while they gain, and are taken only where the gain would stand out from the noise. Of
    t plays, a tenth of t^(2/3) are forced exploration: half at quasi-random points, and half beside
    the result that the model least expected. `optimism` scales the bounds, and `scouting` the
    forced exploration. With `identify` the bounds of a long run are twice as wide. A result's
    weight halves with each `half_life` results. On a MetricSpace it plays as `linear.SelfTuning`
    does on arms, with no linear model.

    On a ContextBox it is Thompson sampling from one process on actions and contexts, with draws
    that are `0.7 * optimism` times as wide as the posterior, and twice that with `identify`.

    Paper: none; it builds on GP-UCB (Srinivas, Krause, Kakade and Seeger, 2010) and TREGO (Diouane,
    Picheny, Le Riche and Scotto Di Perrotolo, 2023).
    Assumes: noise of finite variance, and that nearby points tend to have similar means.
    Guarantee: none proven.
    Cost: O(D) a round, and O(log n) fits, each to at most 320 pooled points. On K arms, O(K) a
    round.
    Departures: it follows no paper.
    """

    spaces = (Box, MetricSpace)

    optimism: Positive = 1.0
    scouting: NonNegative = 1.0
    identify: bool = False
    half_life: HalfLife | None = None

    def start(self, task: Task) -> BoxState | ArmsState | ContextBoxState:
        space = task.space
        given = settings_for(task, self.optimism, self.scouting, self.identify, self.half_life)
        if isinstance(space, ContextBox):
            return context_box_state(space, given)
        if isinstance(space, MetricSpace):
            return arms_state(metric_coordinates(space.distances), given)
        return box_state(space, given)
