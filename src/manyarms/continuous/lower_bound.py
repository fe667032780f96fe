"""How fast results tell two means apart, and the least regret that this allows."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.continuous.metric import MetricSpace
from manyarms.core.arrays import Flags, Floats, Numbers, as_finite, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.jit.native import NativeCall
from manyarms.core.noise import AnyNoise, Bernoulli, Gaussian, require_possible_mean
from manyarms.core.protocol import sign_of
from manyarms.core.settings import Goal, NonNegative, checked
from manyarms.finite.divergence import divergence

_EDGE = 1e-12
# The solver takes far larger costs for infinite.
_DEAREST = 1e12
_BERNOULLI = Bernoulli()


@compiled
class Divergence(NamedTuple):
    """The Kullback-Leibler divergence of Bernoulli laws, or of normal ones of one variance."""

    bernoulli: bool
    variance: float
    floor: float  # the lowest Bernoulli reward: 0, or -1 where rewards are negated losses

    def chance(self, mean: float) -> float:
        return min(max(mean - self.floor, _EDGE), 1.0 - _EDGE)

    def ceiling(self) -> float:
        """The highest mean that there can be."""
        return self.floor + 1.0 if self.bernoulli else math.inf

    def below(self, mean: float, other: float) -> float:
        """The divergence from `mean` to `other`, or 0 unless `mean` is the lower."""
        if mean >= other:
            return 0.0
        if not self.bernoulli:
            return (other - mean) * (other - mean) / (2.0 * self.variance)
        return divergence(self.chance(mean), self.chance(other))

    def plays_to_tell(self, mean: float, other: float) -> float:
        """For each unit of ln n, to show that an arm's mean lies below `other`."""
        return 1.0 / max(self.below(mean, other), 1e-200)

    def slope(self, mean: float, other: float) -> float:
        """The derivative of `below` in `other`."""
        q = self.chance(other)
        return max(other - mean, 0.0) / (q * (1.0 - q) if self.bernoulli else self.variance)


def divergence_of(bernoulli: bool, noise_sd: float, goal: Goal) -> Divergence:
    # Without noise any difference is certain, and the floor keeps that finite.
    return Divergence(bernoulli, max(noise_sd**2, 1e-100), 0.0 if goal == "maximize" else -1.0)


def _shares(
    law: Divergence, means: Floats, best: float, reach: Floats, alone: Floats, shares: Floats
) -> None:
    """Counting in the plays that would rule an arm out `alone` puts each share from 0 to 1."""
    for arm in range(len(means)):
        alone[arm] = law.plays_to_tell(means[arm], best)
        for other in range(len(means)):
            shares[other, arm] = alone[arm] * law.below(means[arm], best - reach[arm, other])
        shares[arm, arm] = 1.0


_native_shares = NativeCall(_shares)


def exploration_rates(means: Floats, allowed: Flags, reach: Floats, law: Divergence) -> Floats:
    """The plays of each arm, for each unit of ln n, that rule out at least cost that it is best.

    No two means differ by more than their `reach`. Only `allowed` arms count, and the best of
    them need no plays.
    """
    from scipy.optimize import linprog

    best = float(means[allowed].max())
    rates, (worse,) = np.zeros(len(means)), np.nonzero(allowed & (means < best))
    if size := len(worse):
        alone, shares = np.empty(size), np.empty((size, size))
        _native_shares(law, means[worse], best, reach[np.ix_(worse, worse)], alone, shares)
        costs = alone * (best - means[worse])
        costs = np.minimum(costs / costs.min(), _DEAREST)
        plan = linprog(costs, -shares, -np.ones(size), options={"presolve": False})
        # Ruling out each arm by its own plays is always feasible.
        rates[worse] = alone * (1.0 if plan.x is None else plan.x)
    return rates


@checked
def lipschitz_lower_bound(
    means: Numbers,
    space: MetricSpace,
    lipschitz: NonNegative,
    noise: AnyNoise = _BERNOULLI,
    goal: Goal = "maximize",
) -> float:
    """The C for which a policy that is good on every Lipschitz function has regret C ln n or more.

    It holds as n grows, for Bernoulli or Gaussian noise (Magureanu, Combes and Proutiere, 2014).
    """
    values = as_finite(means, "means", 1)
    if len(values) != len(space):
        raise InputError(f"there are {len(values)} means for {len(space)} arms")
    if not isinstance(noise, Bernoulli | Gaussian):
        raise InputError(f"the bound is for Bernoulli or Gaussian noise, not {noise}")
    for arm, value in enumerate(values):
        require_possible_mean(noise, value, f"of arm {space.name(arm)!r}")
    if (slope := steepest_slope(values, space.distances)) > lipschitz * (1 + 1e-9):
        raise InputError(f"the means have a slope of {slope:g}, above lipschitz = {lipschitz:g}")
    rewards = sign_of(goal) * values
    law = divergence_of(isinstance(noise, Bernoulli), noise.noise_sd, goal)
    reach = read_only(lipschitz * space.distances)
    rates = exploration_rates(rewards, np.ones(len(space), bool), reach, law)
    return float(rates @ (rewards.max() - rewards))


def steepest_slope(values: Floats, distances: Floats) -> float:
    apart = np.where(distances > 0, distances, np.inf)
    return float((np.abs(values[:, None] - values) / apart).max())
