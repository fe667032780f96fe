"""The stochastic linear bandit whose arms change each round."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.annotations import UNCHECKED
from manyarms.core.arrays import Floats, Integers, Numbers, as_finite
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.noise import AnyNoise, NoiseState
from manyarms.core.protocol import Environment, sign_of
from manyarms.core.sampling import uniform_index
from manyarms.core.settings import Count, Goal, Real, checked
from manyarms.finite.bandit import UNIT_NOISE
from manyarms.linear.environments.stochastic import require_possible_means
from manyarms.linear.facts import facts_from, stochastic_truth
from manyarms.linear.limits import require_size
from manyarms.linear.spaces import Arms, Body, ChangingArms, FixedSet, require_length
from manyarms.models.algebra import dot, draw_direction

_DEFAULT_ARMS = 10


@compiled
class BodyDraws(NamedTuple):
    is_round: bool

    def fill(self, rng: Generator, offered: Floats) -> None:
        for row in range(len(offered)):
            if self.is_round:
                draw_direction(rng, offered[row])
            else:
                for axis in range(offered.shape[1]):
                    offered[row, axis] = 2.0 * rng.random() - 1.0


@compiled
class RowDraws(NamedTuple):
    """Rows of a pool: at random without replacement, or else in their order."""

    pool: Floats  # (rows, d)
    order: Integers  # (rows,) a permutation; empty for the pool's own order
    used: Integers  # (1,) rows

    def fill(self, rng: Generator, offered: Floats) -> None:
        for row in range(len(offered)):
            taken = self.used[0]
            self.used[0] += 1
            if len(self.order):
                other = row + uniform_index(rng, len(self.order) - row)
                taken = self.order[other]
                self.order[other], self.order[row] = self.order[row], taken
            for axis in range(offered.shape[1]):
                offered[row, axis] = self.pool[taken, axis]


@compiled
class OfferedArmsState(NamedTuple):
    draws: Any
    offered: Floats  # (K, d)
    theta: Floats  # (d,)
    offset: float
    sign: float
    noise: NoiseState

    def context(self, rng: Generator) -> Floats:
        self.draws.fill(rng, self.offered)
        return self.offered

    def respond(self, rng: Generator, row: int, regret: Floats) -> float:
        least = math.inf
        for other in range(len(self.offered)):
            least = min(least, self.sign * dot(self.offered[other], self.theta))
        value = dot(self.offered[row], self.theta)
        regret[0] += self.sign * value - least
        return self.noise.around(rng, value + self.offset)


def _recorded_sets(source: Any) -> Floats:
    try:
        dimensions = np.ndim(source)
    except ValueError:
        dimensions = 0
    if dimensions != 3:
        raise InputError(
            "source must be Arms, Ball, Cube, or an array of shape (rounds, arms, features)"
        )
    return as_finite(source, "source", 3)


class Contextual(Environment):
    """Each round offers new arms. The feedback for arm a is `<a, theta> + offset`, with noise.

    A round's `arms` (10 by default) are drawn from `source`: rows of `Arms` without replacement,
    points on the surface of a `Ball`, or points in a `Cube`. `source` may also be every round's
    arms, as an array of shape (rounds, arms, features). Regret is against each round's best arm.
    """

    @checked
    def __init__(
        self,
        source: Annotated[FixedSet | Numbers, UNCHECKED],
        theta: Numbers,
        arms: Count | None = None,
        noise: AnyNoise = UNIT_NOISE,
        offset: Real = 0.0,
        goal: Goal = "maximize",
    ) -> None:
        self.noise, self.offset, self.goal = noise, offset, goal
        self.theta = as_finite(theta, "theta", 1)
        self.source: Any = source
        if isinstance(source, FixedSet):
            source.require_length(len(self.theta), "theta")
            most = len(source) if isinstance(source, Arms) else math.inf
            self.arms = arms or int(min(_DEFAULT_ARMS, most))
            if self.arms > most:
                raise InputError(f"arms = {arms}, but source has only {most}")
            (low, high), radius = source.extremes(self.theta[None]), source.radius
        else:
            self.source = _recorded_sets(source)
            _, self.arms, dimension = self.source.shape
            require_length(len(self.theta), dimension, "theta")
            if arms not in (None, self.arms):
                raise InputError(f"arms = {arms}, but each round of source has {self.arms}")
            values = self.source @ self.theta
            low, high = float(values.min()), float(values.max())
            radius = float(np.linalg.norm(self.source, axis=2).max())
        require_size(self.arms, len(self.theta))
        self.space = ChangingArms(len(self.theta), self.arms)
        means, norm = (low + offset, high + offset), float(np.linalg.norm(self.theta))
        require_possible_means(noise, means)
        self._truth = stochastic_truth(means, noise, norm, offset, radius)

    def facts(self, horizon: int) -> dict[str, Any]:
        if isinstance(self.source, np.ndarray) and horizon > len(self.source):
            raise InputError(
                f"horizon = {horizon:,}, but source has only {len(self.source):,} rounds"
            )
        return facts_from(self._truth)

    def start(self, horizon: int) -> OfferedArmsState:
        dimension, used = len(self.theta), np.zeros(1, np.int64)
        draws: BodyDraws | RowDraws
        if isinstance(self.source, Body):
            draws = BodyDraws(self.source.is_round)
        elif isinstance(self.source, Arms):
            draws = RowDraws(self.source.features, np.arange(len(self.source)), used)
        else:
            draws = RowDraws(self.source.reshape(-1, dimension), np.arange(0), used)
        offered, sign = np.zeros((self.arms, dimension)), -sign_of(self.goal)
        return OfferedArmsState(draws, offered, self.theta, self.offset, sign, self.noise.start())
