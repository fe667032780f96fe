"""A K-armed learner on ever finer grids."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.continuous.policies.grids import balanced_side, place_in_bin, reward_unit
from manyarms.continuous.policies.tally import Tally, empty_tally
from manyarms.core.arrays import Fields, Floats, Integers, fields, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.settings import Horizon, NonNegative, Positive, Real, settings
from manyarms.finite import UCB
from manyarms.finite.learner import AnyLearner
from manyarms.finite.scale import Scale, unclipped, unit_scale
from manyarms.spaces.box import Box

_UCB1 = UCB(exploration=2.0)

Note = tuple[int, int, float]  # the epoch, the arm, and its chance


@compiled
class CAB1State(NamedTuple):
    learner: Any
    scale: Scale
    sides: Integers  # (epochs,) points on each axis; the last serves from then on
    tally: Tally
    counters: Fields
    champion: Floats  # (D,) the surest point of any finished epoch
    champions_bound: Floats  # (1,)
    point: Floats  # (D,)

    def select(self, rng: Generator, context: Any) -> tuple[Floats, Note]:
        counters = self.counters[0]
        if counters["rounds_left"] == 0:
            self.champions_bound[0] = self.challenge(self.champion)
            counters["epoch"] += 1
            counters["rounds_left"] = 1 << counters["epoch"]
            counters["side"] = self.sides[min(counters["epoch"], len(self.sides) - 1)]
            counters["arms"] = counters["side"] ** len(self.point)
            self.tally.clear(counters["arms"])
            self.learner.reset(0, counters["arms"])
        counters["rounds_left"] -= 1
        arm, chance = self.learner.select(rng, 0)
        place_in_bin(arm, counters["side"], 1.0, self.point)
        return self.point, (counters["epoch"], arm, chance)

    def update(self, point: Floats, reward: float, note: Note) -> None:
        epoch, arm, chance = note
        if epoch == self.counters[0]["epoch"]:
            seen = self.scale.seen(reward)
            self.learner.update(0, arm, seen, chance)
            self.tally.add(arm, seen)

    def recommend(self) -> Floats:
        point = self.champion.copy()
        self.challenge(point)
        return point

    def challenge(self, point: Floats) -> float:
        """Put this epoch's surest point in `point` if it beats the champion. Returns the bound."""
        arm, bound = self.tally.surest(self.counters[0]["arms"], 0.5)
        if bound > self.champions_bound[0]:
            place_in_bin(arm, self.counters[0]["side"], 1.0, point)
        return max(bound, float(self.champions_bound[0]))


@settings
class CAB1(Policy):
    """In epochs of T = 1, 2, 4, ... rounds, run a fresh K-armed `learner` on an even grid.

    Each axis has the points 1/k, 2/k, ..., 1, for `k = ceil((T / ln T)^(1 / (2 alpha + D)))`. UCB
    sees rewards divided by `2 noise_sd`. An adversarial learner such as `finite.Exp3()` sees the
    feedback clipped to `bounds` and scaled from 0 to 1. Both come from the environment unless
    given. It recommends the grid point with the highest lower bound in any epoch.

    Paper: Kleinberg (2004), "Nearly Tight Bounds for the Continuum-Armed Bandit Problem".
    Assumes: f is Hoelder continuous with the exponent `alpha`.
    Guarantee: on a line, regret O(n^((alpha+1)/(2 alpha+1)) (ln n)^(alpha/(2 alpha+1))).
    Cost: O(D) a round, and the learner's.
    Departures: the paper has one axis, and rewards in [0, 1]. The grid stops growing at `horizon`,
    or at 262,144 points. A result that comes after its epoch has ended is not used.
    """

    spaces = (Box,)

    alpha: Annotated[Positive, Field(le=1)] = 1.0
    learner: AnyLearner = _UCB1
    noise_sd: NonNegative | None = None
    bounds: tuple[Real, Real] | None = None
    horizon: Horizon | None = None

    def __post_init__(self) -> None:
        if self.bounds is not None and not self.bounds[0] < self.bounds[1]:
            raise InputError(f"CAB1: bounds = {self.bounds}: the lower must be below the higher")

    def start(self, task: Task) -> CAB1State:
        dimension, epochs = task.space.dimension, known(self.horizon, "horizon").bit_length()
        sides = [balanced_side(2**epoch, dimension, self.alpha) for epoch in range(epochs)]
        if isinstance(self.learner, UCB):
            scale = unclipped(reward_unit(self.noise_sd))
        else:
            scale = unit_scale(self.bounds, task.goal)
        arms = max(sides) ** dimension
        return CAB1State(
            learner=self.learner.learners(arms),
            scale=scale,
            sides=read_only(np.array(sides, np.int64)),
            tally=empty_tally(arms),
            counters=fields(epoch=-1, rounds_left=0, side=1, arms=1),
            champion=np.full(dimension, 0.5),
            champions_bound=np.array([-math.inf]),
            point=np.zeros(dimension),
        )
