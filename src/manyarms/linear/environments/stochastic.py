"""Stochastic linear bandits on a fixed action set."""

import os
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Numbers, NumbersOrFile, as_finite, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.noise import (
    AnyNoise,
    Bernoulli,
    Gaussian,
    Noise,
    NoiseState,
    require_possible_mean,
)
from manyarms.core.protocol import Environment, sign_of
from manyarms.core.settings import Goal, Real, checked
from manyarms.finite.arm_noise import ArmNoise, NoisePerArm, clipping_facts, noise_of_arms
from manyarms.finite.bandit import UNIT_NOISE, ArmMeansState
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.io.headings import find_column
from manyarms.io.table import open_table
from manyarms.linear.arm_roles import ArmColumns
from manyarms.linear.encoding import Headings, all_columns, encode
from manyarms.linear.facts import facts_from, stochastic_truth
from manyarms.linear.oracles import oracle_of
from manyarms.linear.spaces import AnyFixedSet, Arms
from manyarms.models.algebra import dot, dot_rows


def require_possible_means(noise: Noise, means: tuple[float, float]) -> None:
    for mean, place in zip(as_finite(means, "mean", 1), ("lowest", "highest"), strict=True):
        require_possible_mean(noise, mean, f"of the {place} action")


def _arms_state(means: Floats, losses: Floats, noise: Noise | NoisePerArm) -> ArmMeansState:
    return ArmMeansState(means, read_only(losses - losses.min()), noise.start())


@compiled
class PointsState(NamedTuple):
    theta: Floats  # (d,)
    offset: float
    sign: float
    reach: float  # the best action's <a, theta>, as a reward
    noise: Any

    def respond(self, rng: Generator, point: Floats, regret: Floats) -> float:
        value = dot(self.theta, point)
        regret[0] += max(self.reach + self.sign * value, 0.0)
        feedback: float = self.noise.around(rng, value + self.offset)
        return feedback


class Stochastic(Environment):
    """The feedback for action a is `<a, theta> + offset`, with noise.

    For losses (`goal="minimize"`) the regret is `sum <A_t, theta> - n min <a, theta>`, and for
    rewards its mirror image. On `Arms`, `noise` may be a list with a law for each.
    """

    @checked
    def __init__(
        self,
        space: AnyFixedSet,
        theta: Numbers,
        noise: ArmNoise = UNIT_NOISE,
        offset: Real = 0.0,
        goal: Goal = "maximize",
    ) -> None:
        self.space, self.noise, self.offset, self.goal = space, noise, offset, goal
        self.theta = as_finite(theta, "theta", 1)
        space.require_length(len(self.theta), "theta")
        low, high = space.extremes(self.theta[None])
        self._range = low + offset, high + offset
        self._reach = high if goal == "maximize" else -low
        if isinstance(space, Arms):
            self.means = as_finite(space.features @ self.theta + offset, "mean", 1)
            self._noise = noise_of_arms(noise, space, self.means)
        elif isinstance(noise, Noise):
            require_possible_means(noise, self._range)
            self._noise = noise
        else:
            raise InputError(f"a list of noises needs Arms, one for each, and this is {space}")

    def facts(self, horizon: int) -> dict[str, Any]:
        norm, radius = float(np.linalg.norm(self.theta)), self.space.radius
        truth = stochastic_truth(self._range, self._noise, norm, self.offset, radius)
        return facts_from(truth) | clipping_facts(self._noise)

    def start(self, horizon: int) -> ArmMeansState | PointsState:
        sign = -sign_of(self.goal)
        if isinstance(self.space, Arms):
            return _arms_state(self.means, sign * (self.space.features @ self.theta), self._noise)
        return PointsState(self.theta, self.offset, sign, self._reach, self._noise.start())


class Measured(Environment):
    """Arms from a table, whose means are a measured `column` and need not be linear.

    `table` is a path or a data frame, and the last six settings are those of `Arms.read`. Regret
    is against the best row. Policies are told a noise level that includes the linear fit's error.
    """

    @checked
    def __init__(
        self,
        table: NumbersOrFile,
        column: str,
        noise: AnyNoise = UNIT_NOISE,
        goal: Goal = "maximize",
        names: str | None = None,
        features: Headings | None = None,
        ignore: Headings = (),
        categorical: Headings = (),
        encoding: str = DEFAULT_ENCODING,
        separator: str | None = None,
        decimal: str | None = None,
    ) -> None:
        self.column, self.noise, self.goal = column, noise, goal
        self.names, self.features = names, features
        self.ignore, self.categorical = ignore, categorical
        if isinstance(table, str | os.PathLike):
            self.table = os.fspath(table)
        with open_table(table, encoding, separator, decimal=decimal) as found:
            columns = all_columns(found)
            self.means = read_only(
                columns[find_column([c.heading for c in columns], column)].finite()
            )
            given = ArmColumns(names, features, [*ignore, column], categorical)
            self.space = Arms.from_encoded(encode(columns, given, has_known_means=True))
        noise_of_arms(noise, self.space, self.means)

    def table_contents(self) -> object:
        return self.space, self.means

    def facts(self, horizon: int) -> dict[str, Any]:
        features = self.space.augmented.features
        fit = np.linalg.lstsq(features, self.means)[0]
        means = float(self.means.min()), float(self.means.max())
        truth = stochastic_truth(means, self.noise, float(np.linalg.norm(fit)), 0.0, np.inf)
        noise_sd = float(np.hypot(truth.noise_sd, np.std(features @ fit - self.means)))
        facts = facts_from(truth._replace(offset=True, noisy=True, noise_sd=noise_sd))
        # No theorem covers means that are not linear.
        del facts["truth"]
        return facts

    def start(self, horizon: int) -> ArmMeansState:
        return _arms_state(self.means, -sign_of(self.goal) * self.means, self.noise)


@compiled
class ParameterNoiseState(NamedTuple):
    oracle: Any
    theta: Floats  # (d,)
    root: Floats  # (d, d) the covariance's square root
    sign: float
    least_loss: float
    noise: NoiseState
    loadings: Floats  # (d,) scratch

    def respond(self, rng: Generator, action: Any, regret: Floats) -> float:
        features = self.oracle.features(action, None)
        value = dot(features, self.theta)
        regret[0] += max(self.sign * value - self.least_loss, 0.0)
        dot_rows(self.root, features, self.loadings)
        for axis in range(len(self.loadings)):
            value += self.loadings[axis] * self.noise.around(rng, 0.0)
        return value


def _square_root(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    slack = 1e-9 * np.abs(covariance).max()
    if np.abs(covariance - covariance.T).max() > slack or values.min() < -slack:
        raise InputError("covariance must be symmetric, with no negative eigenvalue")
    root: Floats = vectors * np.sqrt(values.clip(0)) @ vectors.T
    return root


class ParameterNoise(Environment):
    """The feedback for action a is `<a, theta_t>`, with theta_t drawn anew around `theta`.

    `theta_t = theta + covariance^(1/2) z`, where each entry of z is a draw of `noise`, and
    `covariance` is the identity unless given. The noise so shrinks with the action, and
    adversarial policies need no reduction. Regret is that of the means, as in `Stochastic`.
    """

    @checked
    def __init__(
        self,
        space: AnyFixedSet,
        theta: Numbers,
        noise: AnyNoise = UNIT_NOISE,
        covariance: Numbers | None = None,
        goal: Goal = "maximize",
    ) -> None:
        if isinstance(noise, Bernoulli):
            raise InputError(
                "ParameterNoise needs noise that is added to a mean, and Bernoulli is not"
            )
        self._mean = Stochastic(space, theta, Gaussian(0), goal=goal)
        self.space, self.theta, self.noise, self.goal = space, self._mean.theta, noise, goal
        self.covariance, root = None, np.eye(space.dimension)
        if covariance is not None:
            self.covariance = as_finite(covariance, "covariance", 2)
            space.require_length(self.covariance.shape[0], "each column of covariance")
            space.require_length(self.covariance.shape[1], "each row of covariance")
            root = _square_root(self.covariance)
        self._root = read_only(root)

    def _largest_loading(self, order: int) -> float:
        """The most that this norm of `root @ a` can be."""
        if isinstance(self.space, Arms):
            return float(np.linalg.norm(self.space.features @ self._root, order, axis=1).max())
        euclidean = self.space.radius * float(np.linalg.norm(self._root, 2))
        return float(euclidean * self.space.dimension ** (1 / order - 1 / 2))

    def facts(self, horizon: int) -> dict[str, Any]:
        truth = self._mean.facts(horizon)["truth"]
        noise_sd = self.noise.noise_sd * self._largest_loading(2)
        bounded = self.noise.is_bounded or noise_sd == 0
        margin = self.noise.feedback_range(0, 0)[1] * self._largest_loading(1 if bounded else 2)
        low, high = truth.low - margin, truth.high + margin
        truth = truth._replace(low=low, high=high, bounded=bounded, noise_sd=noise_sd)
        return facts_from(truth._replace(subgaussian=self.noise.is_subgaussian))

    def start(self, horizon: int) -> ParameterNoiseState:
        sign = -sign_of(self.goal)
        return ParameterNoiseState(
            oracle=oracle_of(self.space),
            theta=self.theta,
            root=self._root,
            sign=sign,
            least_loss=self.space.extremes(sign * self.theta[None])[0],
            noise=self.noise.start(),
            loadings=np.zeros(self.space.dimension),
        )
