"""The mean as a function of a point: Gaussian processes, averaged over their hyperparameters.

The noise may vary from place to place, and is estimated as in Kersting et al. (2007): fit, smooth
the squared residuals, fit again. The hyperparameters are drawn from Laplace's approximation to
their posterior, with truncated importance weights.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.inference.changes import change_in_residuals
from manyarms.inference.intervals import Support, binary_noise, model_intervals, tail_factors
from manyarms.inference.screening import is_lumpy
from manyarms.inference.surfaces.sites import gathered
from manyarms.inference.tally import PRIOR_FREEDOM, tally
from manyarms.models.gp.covariance import LENGTHS
from manyarms.models.gp.process import (
    GaussianProcess,
    Observations,
    fit,
    hyperprior,
    new_ascent,
    observations,
)

_DRAWS, _REFIT_STEPS = 12, 12
# Beyond so many axes, the length scales are drawn only along their common factor.
_AXES_DRAWN = 12
# Of more points than this, the least promising are predicted by the likeliest process alone.
_AVERAGED = 2048
_SCANNED, _REGIONS = 4096, 6
_BANDWIDTHS = np.array([0.02, 0.05, 0.12, 0.3])
# Noise is taken to vary only if that makes the residuals this much likelier, in nats.
_EVIDENCE = 2.0
# The prior on a kink's slope, in the results' standard deviations across the box. It is vague.
_KINK_SD = 4.0
_KINK_ODDS = 0.25


class Sample(NamedTuple):
    """Results at `points[places]`, oldest first. The points lie in about the unit cube."""

    points: Floats
    places: Integers
    values: Floats
    unordered: Flags
    support: Support
    exact: bool = False
    errors: Floats | None = None
    """For arms, which also have effects of their own: further variance in the mean of each."""


def _local_noise(points: Floats, unordered: Flags, squares: Floats, freedom: Floats) -> Floats:
    """Each site's noise over the pooled one: a kernel smooth, with a cross-validated bandwidth."""
    from scipy.spatial.distance import cdist

    if not squares.any() or not freedom.sum() > 0:
        return np.ones(len(points))
    squares = squares * (freedom.sum() / squares.sum())
    distances = cdist(points * ~unordered, points * ~unordered, "sqeuclidean")
    distances += cdist(points * unordered, points * unordered, "hamming") * len(unordered) / 4
    weights = np.exp(-distances / (2 * len(unordered) * _BANDWIDTHS[:, None, None] ** 2))
    sums, degrees = weights @ squares + PRIOR_FREEDOM, weights @ freedom + PRIOR_FREEDOM
    others = (sums - squares) / (degrees - freedom)
    gains = (squares.sum() - np.log(others) @ freedom - (squares / others).sum(axis=1)) / 2
    best = gains.argmax()
    found: Floats = sums[best] / degrees[best]
    return found if gains[best] > _EVIDENCE else np.ones(len(points))


class Regression:
    mode: GaussianProcess
    """The process with the likeliest hyperparameters."""
    noise: Floats
    """The variance of one result at each site."""

    def __init__(self, sample: Sample) -> None:
        self.sample, are_arms = sample, sample.errors is not None
        self._prior = hyperprior(sample.unordered, nugget=are_arms)
        counts = np.bincount(sample.places)
        # A fit costs the cube of the sites, and few axes need few.
        limit = 256 if are_arms else min(32 + 32 * len(sample.unordered), 192)
        self.sites = gathered(sample.points, counts, sample.unordered, limit)
        self.results = tally(
            self.sites.places[sample.places], sample.values, len(self.sites.points)
        )
        errors = 0.0 if sample.errors is None else sample.errors
        self._errors = np.bincount(self.sites.places, errors * counts) / self.results.counts
        self._ascent = new_ascent(self._prior)
        if sample.exact:
            self._fit_with_known(self.results.squares / self.results.counts)
        elif sample.support.is_binary:
            self._fit_with_known(
                binary_noise(
                    sample.values, sample.support, np.full_like(self._errors, sample.values.mean())
                )
            )
            self._fit_with_known(
                binary_noise(sample.values, sample.support, self.mode.fitted()), steps=_REFIT_STEPS
            )
        else:
            self._fit_with_noise()

    def _data(self, noise: Floats) -> Observations:
        counts, means, squares = self.results
        data = observations(
            self.sites.points,
            means,
            counts.astype(float),
            unordered=self.sample.unordered,
            noise=noise,
            errors=self._errors,
            scatter=float(squares.sum()),
            freedom=self.results.freedom,
        )
        return data._replace(scatter=float((squares / np.where(noise, noise, np.inf)).sum()))

    def _fit_with_known(self, noise: Floats, **options: int) -> None:
        errors = self._errors + noise / self.results.counts
        data = self._data(0 * noise)._replace(errors=errors, freedom=0.0)
        self.mode, self.noise = fit(data, self._prior, self._ascent, **options), noise

    def _fit_with_noise(self) -> None:
        counts, means, squares = self.results
        self.mode = fit(self._data(np.ones(len(means))), self._prior, self._ascent)
        # What the fit leaves of a site's mean counts for the share of a degree that it leaves.
        left = self.mode.noise_variance / counts / self.mode.leave_one_out()[1]
        squares = squares + counts * (means - self.mode.fitted()) ** 2
        noise = _local_noise(self.sites.points, self.sample.unordered, squares, counts - 1 + left)
        if self.sample.errors is not None:
            # An arm may be noisier than its neighbours, and answers for that itself.
            own = self.results.squares / self.mode.noise_variance + PRIOR_FREEDOM * noise
            noise = np.maximum(noise, own / (counts - 1 + PRIOR_FREEDOM))
        if np.ptp(noise):
            self.mode = fit(self._data(noise), self._prior, self._ascent, _REFIT_STEPS)
        self.noise = noise * self.mode.noise_variance

    @functools.cached_property
    def _laplace(self) -> Floats:
        """Rows which, summed with standard normal weights, move the hyperparameters to a draw."""
        data, prior, mode = self.mode.data, self._prior, self.mode.hyperparameters
        directions = np.eye(len(mode))
        if len(mode) > LENGTHS + _AXES_DRAWN:
            common = directions[LENGTHS:].sum(axis=0)
            directions = np.vstack([directions[:LENGTHS], common / np.linalg.norm(common)])
        slope, step = self.mode.gradient(), 0.05
        slopes = [GaussianProcess(data, mode + step * each).gradient() for each in directions]
        curvature = np.nan_to_num(slope - np.array(slopes)) @ directions.T / step
        sizes, axes = np.linalg.eigh((curvature + curvature.T) / 2)
        precision = (axes * sizes.clip(0, 1e6)) @ axes.T
        precision += directions @ prior.precision @ directions.T
        return np.linalg.solve(np.linalg.cholesky(precision), directions).astype(float)

    @functools.cached_property
    def _ensemble(self) -> tuple[list[GaussianProcess], Floats]:
        data, prior, root = self.mode.data, self._prior, self._laplace
        normal = np.random.default_rng(0).standard_normal((_DRAWS // 2, len(root)))
        normal = np.vstack([np.zeros(len(root)), normal, -normal])
        draws = self.mode.hyperparameters + normal @ root
        processes = [self.mode, *(GaussianProcess(data, draw) for draw in draws[1:])]
        densities = [
            each.log_marginal_likelihood + prior.log_density(each.hyperparameters)
            for each in processes
        ]
        ratios = np.nan_to_num(densities + (normal**2).sum(axis=1) / 2, nan=-np.inf)
        weights = np.exp(np.minimum(ratios - ratios[0], 0.0))
        kept = np.flatnonzero(weights > 0.02)
        return [processes[each] for each in kept], weights[kept] / weights[kept].sum()

    def predict(self, points: Floats, rows: Integers | None = None) -> tuple[Floats, Floats]:
        """The posterior mean and variance at each point. `rows` is as for `GaussianProcess`."""
        if len(points) > _AVERAGED:
            mean, variance = self.mode.predict(points, rows)
            best = np.argsort(-mean)[:_AVERAGED]
            mean[best], variance[best] = self.predict(
                points[best], None if rows is None else rows[best]
            )
            return mean, variance
        return self.mixed(lambda process: process.predict(points, rows))

    def mixed(
        self, predict: Callable[[GaussianProcess], tuple[Floats, Floats]]
    ) -> tuple[Floats, Floats]:
        """Means and variances, averaged over the hyperparameters."""
        processes, weights = self._ensemble
        means, variances = np.stack([predict(each) for each in processes], axis=1)
        mean = weights @ means
        return mean, weights @ (variances + (means - mean) ** 2)

    def rows(self, arms: int, tried: Integers) -> Integers:
        """For each arm, the site that is its alone, or -1. `tried` are the sample's points."""
        rows, sites = np.full(arms, -1), self.sites.places
        rows[tried] = np.where(self.sites.is_single[sites], sites, -1)
        return rows

    def predict_arms(self, arms: Floats, tried: Integers) -> tuple[Floats, Floats]:
        sites, rows = self.sites.places, self.rows(len(arms), tried)
        means, variances = self.predict(arms, rows)
        is_alone = rows[tried] >= 0
        # An arm that shares a site is judged by its own results too.
        own, shared = tally(self.sample.places, self.sample.values, len(tried)), tried[~is_alone]
        pooled = own.squares.sum() / own.freedom if own.freedom else np.inf
        errors = (np.minimum(self.noise[sites], pooled) / own.counts)[~is_alone]
        gains = variances[shared] / (variances[shared] + errors)
        means[shared] += gains * (own.means[~is_alone] - means[shared])
        variances[shared] *= (1 - gains).clip(1e-12)
        return means, variances

    def tail_factors(self, counts: Integers, risk: float) -> Floats:
        """What long tails multiply the variance of an arm with so many results by."""
        sites = self.sites.places[self.sample.places]
        if self.sample.support.is_binary or not self.noise.all():
            return np.ones(len(counts))
        residuals = (self.sample.values - self.results.means[sites]) / np.sqrt(self.noise[sites])
        sizes = self.results.counts[sites]
        residuals = residuals[sizes > 1] / np.sqrt(1 - 1 / sizes[sizes > 1])
        return tail_factors(residuals, counts, risk)

    def unseen(self, counts: Floats | int) -> Floats:
        """The variance that allows for a result which so many did not show: the rule of three."""
        found: Floats = np.square(2 * np.ptp(self.sample.values) / counts) * (not self.sample.exact)
        return found

    @functools.cached_property
    def _is_lumpy(self) -> bool:
        return is_lumpy(self.sample.values)

    def intervals(self, means: Floats, variances: Floats, risk: float) -> tuple[Floats, Floats]:
        """Each end is wrong but for this `risk`."""
        values, support = self.sample.values, self.sample.support
        if self._is_lumpy and not support.is_binary:
            variances = np.maximum(variances, self.unseen(len(values)))
        return model_intervals(values, support, means, variances, risk)

    def least(self, point: Floats, rows: Integers | None, risk: float) -> float:
        """The lowest lower end by any plausible process.

        The point was chosen where their average is highest, which flatters that average.
        """
        found = np.hstack([each.predict(point[None], rows) for each in self._ensemble[0]])
        return float(self.intervals(found[0], found[1], risk)[0].min())

    def known_as_if_tried(self, variances: Floats) -> Flags:
        """Whether a mean is as well known as one result would make it."""
        return variances <= self.results.counts @ self.noise / len(self.sample.values)

    def at_peak(self, point: Floats, risk: float) -> tuple[Floats, Floats]:
        """The interval at a point that was chosen as the best.

        A smooth fit cuts the tip off a kinked peak. So the upper end also allows for a model with
        a cone at the point, whose slope is left to the results, as far as that model is likely.
        """
        from scipy.special import expit

        mean, variance = self.predict(point[None])
        low, high = self.intervals(mean, variance, risk)
        gaps, weights = self.sites.points - point, self.mode.kernel.weights
        cone = np.sqrt(gaps**2 @ (weights * ~self.sample.unordered / weights.mean()))
        kinked = self.mode.predict_with_term(point, cone, _KINK_SD)
        if (chance := expit(kinked[2] + np.log(_KINK_ODDS))) > risk:
            high = np.maximum(high, self.intervals(kinked[:1], kinked[1:2], risk / chance)[1])
        return np.minimum(low, self.least(point, None, risk)), high

    def change(self, moments: Integers) -> int:
        """The place of the first result after a change in the function; 0 if none shows."""
        sample, size = self.sample, len(self.sample.values)
        if sample.exact or not moments[-1] or not self.noise.all():
            return 0
        # A long study is scanned in a sample of its results, with all the latest.
        spread = np.linspace(0, size - 1, min(size, _SCANNED), dtype=np.int64)
        rows = np.union1d(spread, np.arange(max(size - _SCANNED // 4, 0), size))
        tried, places = np.unique(sample.places[rows], return_inverse=True)
        residuals = sample.values[rows] - self.mode.predict(sample.points[tried])[0][places]
        sites = self.sites.places[sample.places[rows]]
        regions = gathered(self.sites.points, self.results.counts, sample.unordered, _REGIONS)
        return change_in_residuals(
            residuals, self.noise[sites], regions.places[sites], moments[rows]
        )
