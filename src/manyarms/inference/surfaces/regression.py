"""The mean as a function of a point: Gaussian processes, averaged over their hyperparameters.

The noise may vary from place to place, and is estimated as in Kersting et al. (2007): fit, smooth
the squared residuals, fit again. The hyperparameters are drawn from Laplace's approximation to
their posterior, with truncated importance weights.
"""

import functools

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.data.exactness import is_zero_inflated
from manyarms.data.outliers import penalty_floor
from manyarms.data.pooling import sites_of
from manyarms.data.results import Results
from manyarms.data.tally import PRIOR_DOF, tally
from manyarms.inference.changes import Residuals, centred, is_gradual
from manyarms.inference.intervals import Support, binary_noise, model_intervals, tail_factors
from manyarms.inference.surfaces.posterior import Contexts, Mixture, Posterior
from manyarms.models.gp.covariance import ADDITIVE, LENGTHS, NUGGET, SMOOTH, SMOOTHNESS
from manyarms.models.gp.process import (
    GaussianProcess,
    Observations,
    fit,
    hyperprior,
    new_optimiser,
    observations,
)

# The hyperparameters drawn and the steps of a fit, for points and for arms.
_EFFORT, _EFFORT_ON_ARMS, _REFIT_STEPS = (6, 20), (12, 30), 12
# Beyond so many axes, the length scales are drawn only along their common factor.
_AXES_DRAWN = 12
# Of more points than this, the least promising are predicted by the likeliest process alone.
_AVERAGED = 2048
_SCANNED, _REGIONS = 4096, 6
_BANDWIDTHS = np.array([0.02, 0.05, 0.12, 0.3])
# Noise is taken to vary only if that makes the residuals this much likelier, in nats.
_EVIDENCE = 2.0
# The chance that any point is taken to have a noise of its own, where none has.
_OWN_NOISE_ALPHA = 0.001
# The prior log odds of a smooth process to a rough one, where a kink is modelled apart from it.
_SMOOTH = 6.5
# The flat process weighs as its likelihood does against the likeliest's, up to this many nats.
_FLATTEST = 3.0


def _local_noise(points: Floats, unordered: Flags, rss: Floats, dof: Floats) -> Floats:
    """Each site's noise over the pooled one: a kernel smooth, with a cross-validated bandwidth."""
    from scipy.spatial.distance import cdist

    if not rss.any() or not dof.sum() > 0:
        return np.ones(len(points))
    rss = rss * (dof.sum() / rss.sum())
    distances = cdist(points * ~unordered, points * ~unordered, "sqeuclidean")
    if unordered.any():
        distances += cdist(points * unordered, points * unordered, "hamming") * len(unordered) / 4
    weights = np.exp(-distances / (2 * len(unordered) * _BANDWIDTHS[:, None, None] ** 2))
    sums, degrees = weights @ rss + PRIOR_DOF, weights @ dof + PRIOR_DOF
    others = (sums - rss) / (degrees - dof)
    gains = (rss.sum() - np.log(others) @ dof - (rss / others).sum(axis=1)) / 2
    best = gains.argmax()
    found: Floats = sums[best] / degrees[best]
    return found if gains[best] > _EVIDENCE else np.ones(len(points))


class Regression:
    mode: GaussianProcess
    """The process with the likeliest hyperparameters."""
    noise: Floats
    """The variance of one result at each site."""

    def __init__(
        self,
        results: Results,
        points: Floats,
        unordered: Flags,
        support: Support,
        exact: bool = False,
        errors: Floats | None = None,
        is_smooth: bool = False,
    ) -> None:
        """The table's actions number the `points`, which lie in about the unit cube.

        With `errors` the points are arms, which also have effects of their own. Each is further
        variance in an arm's mean. `is_smooth` says that the caller allows for a kink itself.
        """
        self.points, self._places = points, results.actions
        self._positions, self._weights = results.positions, results.weights
        self._unordered, self._support, self._exact = unordered, support, exact
        self._are_arms = errors is not None
        self._draws, self._steps = _EFFORT_ON_ARMS if self._are_arms else _EFFORT
        self._draw_in_penalties(results)
        self._prior, counts = hyperprior(unordered, nugget=self._are_arms), self._own.counts
        if is_smooth:
            self._prior.mean[SMOOTHNESS] = _SMOOTH
        # A fit costs the cube of the sites, and few axes need few.
        limit = 256 if self._are_arms else min(32 + 32 * len(unordered), 192)
        self.sites = sites_of(points, counts, unordered, limit)
        self.site_of = self.sites.places[self._places]
        """Each result's site."""
        self.results = tally(self.site_of, self.values, len(self.sites.points), self._weights)
        errors = np.zeros(len(counts)) if errors is None else errors
        self._errors = np.bincount(self.sites.places, errors * counts) / self.results.counts
        self._optimiser = new_optimiser(self._prior)
        if exact:
            self._fit_with_known(self.results.rss / self.results.counts, _EFFORT_ON_ARMS[1])
        elif support.is_binary:
            overall = np.full_like(self._errors, results.mean())
            self._fit_with_known(
                binary_noise(self.values, support, overall, self._weights), self._steps
            )
            noise = binary_noise(self.values, support, self.mode.fitted(), self._weights)
            self._fit_with_known(noise, _REFIT_STEPS)
        else:
            self._fit_with_noise()

    def _draw_in_penalties(self, results: Results) -> None:
        own = results.tally(len(self.points))
        floor = -np.inf if self._support.is_binary else penalty_floor(own.means, own.rss, own.dofs)
        self.is_penalised = own.means < floor
        """For each point."""
        self.values = np.where(self.is_penalised[self._places], floor, results.values)
        self._own = own
        if floor > -np.inf:
            self._own = results.replace(values=self.values).tally(len(self.points))

    def _data(self, noise: Floats) -> Observations:
        counts, means, rss = self.results
        data = observations(
            self.sites.points,
            means,
            counts.astype(float),
            unordered=self._unordered,
            noise=noise,
            errors=self._errors,
            rss=float(rss.sum()),
            dof=self.results.dof,
        )
        return data._replace(rss=float((rss / np.where(noise, noise, np.inf)).sum()))

    def _fit_with_known(self, noise: Floats, steps: int) -> None:
        errors = self._errors + noise / self.results.counts
        data = self._data(0 * noise)._replace(errors=errors, dof=0.0)
        self.mode, self.noise = fit(data, self._prior, self._optimiser, steps), noise

    def _fit_with_noise(self) -> None:
        counts, means, rss = self.results
        self.mode = fit(self._data(np.ones(len(means))), self._prior, self._optimiser, self._steps)
        # What the fit leaves of a site's mean counts for the share of a degree that it leaves.
        left = self.mode.noise_variance / counts / self.mode.leave_one_out()[1]
        rss = rss + counts * (means - self.mode.fitted()) ** 2
        noise = _local_noise(self.sites.points, self._unordered, rss, self.results.dofs + left)
        if self._are_arms:
            # An arm may be noisier than its neighbours, and answers for that itself.
            own = self.results.rss / self.mode.noise_variance + PRIOR_DOF * noise
            noise = np.maximum(noise, own / (self.results.dofs + PRIOR_DOF))
        noise = self._with_own_noise(noise)
        if np.ptp(noise):
            self.mode = fit(self._data(noise), self._prior, self._optimiser, _REFIT_STEPS)
        self.noise = noise * self.mode.noise_variance

    def _with_own_noise(self, noise: Floats) -> Floats:
        """A point whose repeats spread far more than this noise allows is given their variance."""
        from scipy.special import chdtrc

        dofs, rss = self.results.dofs, self.results.rss / self.mode.noise_variance
        chances = chdtrc(dofs.clip(1), rss / noise)
        is_noisier = self.sites.is_single & (chances < _OWN_NOISE_ALPHA / len(noise))
        return np.where(is_noisier, rss / dofs.clip(1), noise)

    @functools.cached_property
    def _laplace(self) -> Floats:
        """Rows which, summed with standard normal weights, move the hyperparameters to a draw."""
        data, prior, mode = self.mode.data, self._prior, self.mode.hyperparameters
        directions = np.eye(len(mode))
        if len(mode) > LENGTHS + _AXES_DRAWN:
            common = directions[LENGTHS:].sum(axis=0)
            directions = np.vstack([directions[:LENGTHS], common / np.linalg.norm(common)])
        if not self._are_arms:
            directions = np.delete(directions, NUGGET, axis=0)
        slope, step = self.mode.gradient(), 0.05
        slopes = [GaussianProcess(data, mode + step * each).gradient() for each in directions]
        curvature = np.nan_to_num(slope - np.array(slopes)) @ directions.T / step
        sizes, axes = np.linalg.eigh((curvature + curvature.T) / 2)
        precision = (axes * sizes.clip(0, 1e6)) @ axes.T
        precision += directions @ prior.precision @ directions.T
        return np.linalg.solve(np.linalg.cholesky(precision), directions).astype(float)

    def _flat(self) -> GaussianProcess:
        """No point is better than another. Without it, the luckiest would pass for a peak."""
        hyperparameters = self.mode.hyperparameters.copy()
        hyperparameters[[SMOOTH, ADDITIVE]] = hyperparameters[NUGGET]
        return GaussianProcess(self.mode.data, hyperparameters)

    @functools.cached_property
    def _ensemble(self) -> tuple[list[GaussianProcess], Floats]:
        data, prior, root = self.mode.data, self._prior, self._laplace
        normal = np.random.default_rng(0).standard_normal((self._draws // 2, len(root)))
        normal = np.vstack([np.zeros(len(root)), normal, -normal])
        draws = self.mode.hyperparameters + normal @ root
        processes = [self.mode, *(GaussianProcess(data, draw) for draw in draws[1:])]
        densities = [
            each.log_marginal_likelihood + prior.log_density(each.hyperparameters)
            for each in processes
        ]
        ratios = np.nan_to_num(densities + (normal**2).sum(axis=1) / 2, nan=-np.inf)
        weights = np.exp(np.minimum(ratios - ratios[0], 0.0))
        weights /= weights.sum()
        if not self._are_arms:
            processes.append(flat := self._flat())
            gain = flat.log_marginal_likelihood - self.mode.log_marginal_likelihood
            weights = np.append(weights, np.exp(min(gain, _FLATTEST)))
        kept = np.flatnonzero(weights > 0.02 * weights[0])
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
        processes, weights = self._ensemble
        found = np.stack([each.predict(points, rows) for each in processes], axis=1)
        return Mixture(weights, *found).moments()

    def posterior(self, contexts: Contexts | None = None) -> Posterior:
        return Posterior(*self._ensemble, contexts)

    def rows(self, arms: int, tried: Integers) -> Integers:
        """For each arm, the site that is its alone, or -1. `tried` are the results' points."""
        rows, sites = np.full(arms, -1), self.sites.places
        rows[tried] = np.where(self.sites.is_single[sites], sites, -1)
        return rows

    def predict_arms(self, arms: Floats, tried: Integers) -> tuple[Floats, Floats]:
        sites, rows = self.sites.places, self.rows(len(arms), tried)
        means, variances = self.predict(arms, rows)
        is_alone = rows[tried] >= 0
        # An arm that shares a site is judged by its own results too.
        own, shared = self._own, tried[~is_alone]
        pooled = own.rss.sum() / own.dof if own.dof else np.inf
        errors = (np.minimum(self.noise[sites], pooled) / own.counts)[~is_alone]
        gains = variances[shared] / (variances[shared] + errors)
        means[shared] += gains * (own.means[~is_alone] - means[shared])
        variances[shared] *= (1 - gains).clip(1e-12)
        return means, variances

    def tail_factors(self, counts: Integers, alpha: float) -> Floats:
        """What long tails multiply the variance of an arm with so many results by."""
        sites = self.site_of
        if self._support.is_binary or not self.noise.all():
            return np.ones(len(counts))
        residuals = (self.values - self.results.means[sites]) / np.sqrt(self.noise[sites])
        sizes = self.results.counts[sites]
        residuals = residuals[sizes > 1] / np.sqrt(1 - 1 / sizes[sizes > 1])
        return tail_factors(residuals, self._weights[sizes > 1], counts, alpha)

    def unseen(self, counts: Floats | float) -> Floats:
        """The variance that allows for a result which so many did not show: the rule of three."""
        return np.square(np.divide(0.0 if self._exact else 2 * np.ptp(self.values), counts))

    @functools.cached_property
    def _is_zero_inflated(self) -> bool:
        return is_zero_inflated(self.values, self._own)

    def intervals(self, means: Floats, variances: Floats, alpha: float) -> tuple[Floats, Floats]:
        """Each end is wrong but for this `alpha`."""
        values, support = self.values, self._support
        if self._is_zero_inflated and not support.is_binary:
            variances = np.maximum(variances, self.unseen(self._own.counts.sum()))
            if not support.may_surprise and np.ptp(values):
                # Where sales were few, so was the noise, and a normal interval stops too low.
                support = Support(values.min(), values.max(), False, may_surprise=True)
        return model_intervals(values, support, means, variances, alpha, self._weights)

    def least(self, point: Floats, rows: Integers | None, alpha: float) -> float:
        """The lowest lower end by any plausible process.

        The point was chosen where their average is highest, which flatters that average.
        """
        found = np.hstack([each.predict(point[None], rows) for each in self._ensemble[0]])
        return float(self.intervals(found[0], found[1], alpha)[0].min())

    def known_as_if_tried(self, variances: Floats) -> Flags:
        """Whether a mean is as well known as one result would make it."""
        return variances <= np.average(self.noise, weights=self.results.counts)

    def residuals(self, shifts: Floats) -> list[Residuals]:
        """Of all results together, and by region. A gradual drift, by `shifts`, is no change."""
        if self._exact or not self.noise.all():
            return []
        # A long study is scanned in a sample of its results, with all the latest.
        size = len(self.values)
        spread = np.linspace(0, size - 1, min(size, _SCANNED), dtype=np.int64)
        rows = np.union1d(spread, np.arange(max(size - _SCANNED // 4, 0), size))
        tried, places = np.unique(self._places[rows], return_inverse=True)
        errors = self.values[rows] - self.mode.predict(self.points[tried])[0][places]
        sites = self.site_of[rows]
        regions = sites_of(
            self.sites.points, self.results.counts, self._unordered, _REGIONS
        ).places[sites]

        def grouped(errors: Floats) -> list[Residuals]:
            positions, weights = self._positions[rows], self._weights[rows]
            by_region = centred(positions, errors, self.noise[sites], regions, regions, weights)
            return [by_region._replace(groups=0 * regions), by_region]

        plain = grouped(errors)
        count = round(self._own.counts.sum())
        return grouped(errors - shifts[rows]) if is_gradual(count, plain[0]) else plain
