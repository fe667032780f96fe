"""Gaussian process regression, with hyperparameters fitted by their posterior density.

    data = observations(points, means, counts, unordered=box.unordered)
    process = fit(data, hyperprior(box.unordered))
    means, variances = process.predict(new_points)

Points lie in about the unit cube. Values and predictions are in the caller's own units.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.models.gp.covariance import CONSTANT, LENGTHS, NOISE, NUGGET, kernel_at

# This share of the prior variance is always noise, which keeps the algebra sound.
_JITTER = 1e-10
_BLOCK_ENTRIES = 2**17
_SMALLEST_STEP, _FIRST_STEP, _LARGEST_STEP = 0.03, 0.3, 1.0
_LEAST, _MOST = -20.0, 7.0
_LENGTH, _CATEGORY_LENGTH, _OWN_LENGTH_SD, _SHARED_LENGTH_SD = 0.15, 3.0, 1.0, 0.5


class Observations(NamedTuple):
    """Made by `observations`. The model sees `(mean - centre) / scale`."""

    points: Floats  # (N, D)
    unordered: Flags  # (D,)
    means: Floats  # (N,)
    shares: Floats  # (N,) the variance of each mean, over that of the noise
    errors: Floats  # (N,) further variance of each mean, which is known
    rss: float
    dof: float
    centre: float
    scale: float


def observations(
    points: Floats,
    means: Floats,
    counts: Floats | float = 1.0,
    *,
    unordered: Flags | None = None,
    noise: Floats | float = 1.0,
    errors: Floats | float = 0.0,
    rss: float = 0.0,
    dof: float = 0.0,
) -> Observations:
    """The mean of `counts` results at each point. Its variance is `s2 * noise / counts + errors`.

    The noise variance s2 is a hyperparameter. So `noise` says how it varies between points, and
    with `noise=0` all of it is known: that is `errors`, or nil. `rss` is the sum of squares
    about the means, each over its `noise`, with `dof` degrees of freedom; it tells of s2.
    `unordered` marks the axes on which values are only equal or not.
    """
    ones, centre = np.ones(len(means)), float(means.mean())
    spread = float(((means - centre) ** 2).mean()) + (rss / dof if dof else 0.0)
    unordered = np.zeros(points.shape[1], bool) if unordered is None else unordered
    shares, scale = ones * noise / counts, math.sqrt(spread) or 1.0
    return Observations(points, unordered, means, shares, ones * errors, rss, dof, centre, scale)


class Hyperprior(NamedTuple):
    """A normal prior on the hyperparameters' logarithms, in the order of `covariance.SMOOTH`...

    Variances are in units of the data's own.
    """

    mean: Floats  # (H,)
    precision: Floats  # (H, H)

    def log_density(self, hyperparameters: Floats) -> float:
        """Up to a constant."""
        return float((hyperparameters - self.mean) @ self.gradient(hyperparameters) / 2)

    def gradient(self, hyperparameters: Floats) -> Floats:
        return self.precision @ (self.mean - hyperparameters)


def hyperprior(unordered: Flags, nugget: bool = False, caution: float = 0.0) -> Hyperprior:
    """With `nugget`, each observed point has an effect of its own, as an arm has.

    `caution`, from 0 to 1, holds the length scales shorter and closer together, and the additive
    part lower. A policy that has settled on one peak gathers little evidence against a model that
    reaches far, and would stay there.
    """
    means, sds = zip(
        (0.0, 1.0),  # the smooth part's variance
        (-3.0 * caution, 1.5),  # the additive part's
        (-3.0, 3.0),  # the noise's
        (-3.0, 2.0) if nugget else (_LEAST, 0.1),
        (4.0, 2.0),  # the odds of a smooth function to a rough one
        (0.0, 1.0),  # the additive part's sharpness
        strict=True,
    )
    # Length scales grow with the root of the dimension (Hvarfner, Hellsten and Nardi, 2024).
    length, narrowing = _LENGTH * (1 - 0.6 * caution), 1 - 0.55 * caution
    lengths = length * math.sqrt(len(unordered)) * np.where(unordered, _CATEGORY_LENGTH, 1.0)
    covariance = np.diag(np.square([*sds, *np.full(len(unordered), _OWN_LENGTH_SD)]))
    covariance[LENGTHS:, LENGTHS:] += _SHARED_LENGTH_SD**2
    covariance[LENGTHS:, LENGTHS:] *= narrowing**2
    return Hyperprior(np.array([*means, *np.log(lengths)]), np.linalg.inv(covariance))


class GaussianProcess:
    """The posterior of the mean function, given the data and these hyperparameters.

    With a nugget, a point's own effect is known only where it was observed. So `rows` says, for
    each point to predict, which row of the data it is, or -1.
    """

    def __init__(self, data: Observations, hyperparameters: Floats) -> None:
        from scipy.linalg import lapack

        self.data, self.hyperparameters = data, hyperparameters
        self.kernel = kernel_at(hyperparameters, data.unordered)
        self._noise, self._nugget = np.exp(hyperparameters[[NOISE, NUGGET]]).tolist()
        self._values = (data.means - data.centre) / data.scale
        self._errors = self._noise * data.shares + data.errors / data.scale**2
        self._errors += _JITTER * self.kernel.variance()
        covariance = self.kernel.between(data.points, data.points)
        covariance.ravel()[:: len(covariance) + 1] += self._errors + self._nugget
        factor = lapack.dpotrf(covariance.T, lower=1, overwrite_a=1)[0]
        self._whitener: Floats = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
        self.whitened_values = self._whitener @ self._values
        self._weights = self.whitened_values @ self._whitener

    @property
    def noise_variance(self) -> float:
        """Of one result at a point whose `noise` is 1."""
        return float((self._noise + _JITTER * self.kernel.variance()) * self.data.scale**2)

    @property
    def signal_variance(self) -> float:
        """Of the mean function about its constant, under the prior."""
        return float(self.kernel.smooth + self.kernel.additive + self._nugget) * self.data.scale**2

    @functools.cached_property
    def _precision(self) -> Floats:
        return self._whitener.T @ self._whitener

    @property
    def log_marginal_likelihood(self) -> float:
        """Of the means, and of the rss, in the caller's units and without powers of 2 pi."""
        data = self.data
        means = np.log(self._whitener.diagonal() / data.scale).sum()
        within = data.rss / self.noise_variance + data.dof * math.log(self.noise_variance)
        return float(means - (self.whitened_values @ self.whitened_values + within) / 2)

    def gradient(self) -> Floats:
        """Of the log marginal likelihood, in the hyperparameters."""
        data = self.data
        factors = self._weights[:, None] * self._weights - self._precision
        gradient = self.kernel.gradient(data.points, factors)
        gradient[NUGGET] = self._nugget * factors.trace()
        gradient[NOISE] = self._noise * (factors.diagonal() @ data.shares)
        gradient[NOISE] += data.rss / self.noise_variance - data.dof
        return gradient / 2

    def solve(self, columns: Floats) -> Floats:
        """The inverse of the covariance of the data's means, times these."""
        return self._precision @ columns / self.data.scale**2

    def fitted(self) -> Floats:
        """The posterior means of the data's own points."""
        residuals: Floats = self.data.scale * self._errors * self._weights
        return self.data.means - residuals

    def mean_function(self) -> tuple[float, Floats]:
        """The posterior mean is c + sum_j w_j (k(x, x_j) - CONSTANT). This gives c and w."""
        weights = self.data.scale * self._weights
        return self.data.centre + CONSTANT * float(weights.sum()), weights

    def leave_one_out(self) -> tuple[Floats, Floats]:
        """How far each of the data's means lies above what the others predict, and its variance."""
        variances = 1 / self._precision.diagonal()
        return self.data.scale * self._weights * variances, self.data.scale**2 * variances

    def _cross(self, points: Floats, rows: Integers | None) -> Floats:
        cross = self.kernel.between(self.data.points, points)
        if rows is not None:
            (observed,) = np.nonzero(rows >= 0)
            cross[rows[observed], observed] += self._nugget
        return cross

    def forecast(self, points: Floats, rows: Integers | None = None) -> "Forecast":
        from scipy.linalg import blas

        cross = self._cross(points, rows)
        means = self.data.centre + self.data.scale * (self._weights @ cross)
        whitened = blas.dtrmm(1.0, self._whitener, cross.T, 1, 1, 1, overwrite_b=1)
        prior = self.kernel.variance() + self._nugget
        variances = np.maximum(prior - np.einsum("ij,ij->i", whitened, whitened), 1e-15 * prior)
        return Forecast(self, points, means, self.data.scale**2 * variances, whitened)

    def predict(self, points: Floats, rows: Integers | None = None) -> tuple[Floats, Floats]:
        """The posterior mean and variance at each point, however many they are."""
        means, variances = np.empty((2, len(points)))
        step = _BLOCK_ENTRIES // len(self._values) + 1
        for block in (slice(first, first + step) for first in range(0, len(points), step)):
            part = self.forecast(points[block], None if rows is None else rows[block])
            means[block], variances[block] = part.means, part.variances
        return means, variances

    def whiten(self, columns: Floats) -> Floats:
        """L^-1 times these, where L L' is the covariance of the data's scaled means."""
        return self._whitener @ columns

    def joint(self, points: Floats, rows: Integers | None = None) -> tuple[Floats, Floats]:
        """The posterior means of these points, and their covariance matrix."""
        found = self.forecast(points, rows)
        covariance = found.covariances(slice(None))
        covariance.ravel()[:: len(points) + 1] += self._nugget * self.data.scale**2
        return found.means, covariance


class Forecast(NamedTuple):
    """The posterior at some points, from which their covariances follow at little cost."""

    process: GaussianProcess
    points: Floats  # (P, D)
    means: Floats  # (P,)
    variances: Floats  # (P,)
    whitened: Floats  # (P, N)

    def covariances(self, which: slice) -> Floats:
        """Of these points with all, leaving out the points' own effects."""
        prior = self.process.kernel.between(self.points[which], self.points)
        return self.process.data.scale**2 * (prior - self.whitened[which] @ self.whitened.T)


class OptimiserState(NamedTuple):
    """Rprop (Riedmiller and Braun, 1993): a step grows while its gradient keeps its sign.

    It needs no line search, and a few more steps follow a posterior that moves with each result.
    """

    hyperparameters: Floats  # (H,)
    steps: Floats  # (H,) the last move of each

    def step(self, gradient: Floats) -> None:
        sizes = np.abs(self.steps) * np.where(gradient * self.steps > 0, 1.3, 0.5)
        self.steps[:] = np.copysign(sizes.clip(_SMALLEST_STEP, _LARGEST_STEP), gradient)
        self.hyperparameters[:] = (self.hyperparameters + self.steps).clip(_LEAST, _MOST)


def new_optimiser(prior: Hyperprior) -> OptimiserState:
    return OptimiserState(prior.mean.copy(), np.full(len(prior.mean), _FIRST_STEP))


def fit(
    data: Observations, prior: Hyperprior, optimiser: OptimiserState | None = None, steps: int = 30
) -> GaussianProcess:
    """The process near the mode of the hyperparameters' posterior, after at most so many steps.

    An `optimiser` state is a warm start, and is moved on in place.
    """
    optimiser = optimiser or new_optimiser(prior)
    for _ in range(steps):
        process = GaussianProcess(data, optimiser.hyperparameters.copy())
        optimiser.step(process.gradient() + prior.gradient(optimiser.hyperparameters))
        if np.abs(optimiser.steps).max() < 3 * _SMALLEST_STEP:
            break
    return process
