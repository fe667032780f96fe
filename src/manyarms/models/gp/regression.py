"""A Gaussian process through the sites, which learns its own scales, smoothness and noise."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, read_only
from manyarms.core.jit.compilation import compiled
from manyarms.models.gp.aggregation import Sites
from manyarms.models.gp.kernels import (
    AMPLITUDE,
    LENGTHS,
    LEVEL,
    NOISE,
    SMOOTHNESS,
    Kernel,
    add_slopes,
    fill_matrix,
)

# The prior on the logs of amplitude, noise variance and the two odds: means and variances.
_USUAL, _LEEWAY = (0.3, -1.5, 4.0, 3.0), (1.0, 9.0, 4.0, 9.0)
# The same for a length scale on a line. Each axis departs from their common value by as much.
_USUAL_LENGTH, _LENGTH_LEEWAY = 0.1, 0.25
# The share of the variation among a site's pooled points that counts as error in its mean.
_BLUR = 0.12
# The logarithm that draws in the gaps below the best bends at this many times their upper quartile.
_KNEE = 4.0
# A squared residual is a surprise as far as it exceeds this many times its expected value.
_SURPRISING = 4.5
# While any step of the fit is this large, it takes more of them at once.
_RESTLESS = 0.35
# Repeats count this much at most towards the noise, since the most played site may be the calmest.
_MOST_VOTES = 10.0
_SMALLEST_STEP, _LARGEST_STEP = 0.08, 1.0


@compiled
class Fit(NamedTuple):
    """The logs of amplitude, noise variance, the odds of s and of q, and the length scales."""

    usual: Floats  # (4 + D,) the centre of their prior
    values: Floats  # (4 + D,)
    steps: Floats  # (4 + D,) the last move of each
    noise_variance: Floats  # (1,) in the rewards' own units

    def weights(self) -> Floats:
        return np.exp(-2 * self.values[LENGTHS:])

    def prior_slopes(self) -> Floats:
        unusual = self.values - self.usual
        lengths = unusual[LENGTHS:]
        common = lengths.sum() / len(lengths)
        unusual[:LENGTHS] /= _LEEWAY
        unusual[LENGTHS:] = (lengths - common + common / len(lengths)) / _LENGTH_LEEWAY
        return -2 * unusual

    def climb(self, slopes: Floats) -> None:
        """Rprop: a parameter's step grows while its slope keeps its sign."""
        sizes = np.abs(self.steps) * np.where(slopes * self.steps > 0, 1.3, 0.5)
        sizes = np.minimum(np.maximum(sizes, _SMALLEST_STEP), _LARGEST_STEP)
        self.steps[:] = np.copysign(sizes, slopes)
        self.values[:] = np.minimum(np.maximum(self.values + self.steps, -20.0), 7.0)


def first_fit(stretches: Floats) -> Fit:
    """`stretches` says how many times the usual length scale each axis is expected to have."""
    lengths = _USUAL_LENGTH * math.sqrt(len(stretches)) * stretches
    usual = read_only(np.array([*_USUAL, *np.log(lengths)]))
    return Fit(usual, usual.copy(), np.full(len(usual), 0.3), np.zeros(1))


class Prediction(NamedTuple):
    means: Floats  # (P,)
    variances: Floats  # (P,) with the doubts
    doubts: Floats  # (P,) variance of a point's own, where the model has been surprised
    explained: Floats  # (M, P) the covariance is the prior's less `explained.T @ explained`


class Surface:
    """The posterior given `sites`. Making one moves `fit` towards the likeliest kernel.

    It works in standard units: a reward near the best is `centre + scale * value`.
    """

    def __init__(self, sites: Sites, fit: Fit) -> None:
        self.sites, self._columns = sites, sites.points.T.copy()
        self._standardize(float(fit.noise_variance[0]))
        for _ in range(3):
            self._condition(fit)
            fit.climb(self._slopes() + fit.prior_slopes())
            if np.abs(fit.steps).max() < _RESTLESS:
                break
        fit.noise_variance[0] = self.noise * self.scale**2
        self.site_means = self._values - self._variances * self._pull
        # A site far above what the others predict for it may be the foot of a narrow peak.
        precisions = self._precision.diagonal()
        excess = np.maximum(self._pull / precisions, 0.0) ** 2 - _SURPRISING / precisions
        self.surprises = np.maximum(excess, 0.0)

    def _standardize(self, last_noise: float) -> None:
        sites = self.sites
        votes = np.minimum(sites.repeats, _MOST_VOTES)
        self._votes = votes.sum()
        voted = votes @ (sites.scatters / np.maximum(sites.repeats, 1.0)) / max(self._votes, 1.0)
        # Where rewards are rare, only the much played sites have seen any, so they too must count.
        pooled = max(float(voted), float(sites.scatters.sum() / max(sites.repeats.sum(), 1.0)))
        noise = max(pooled, last_noise)
        # A logarithm draws in the very bad sites, which would make the whole function look wild.
        gaps = sites.gaps(noise)
        knee = _KNEE * np.sort(gaps)[len(gaps) * 3 // 4] + 2 * math.sqrt(noise) or 1.0
        means = np.where(gaps > 0, (sites.means + gaps) - knee * np.log1p(gaps / knee), sites.means)
        self.centre = means.sum() / len(means)
        means -= self.centre
        self.scale = math.sqrt(means @ means / len(means) + pooled) or 1.0
        self._values = means / self.scale
        self._pooled, self._scatters = pooled / self.scale**2, sites.scatters / self.scale**2

    def _condition(self, fit: Fit) -> None:
        from scipy.linalg import lapack

        sites, amplitude = self.sites, math.exp(fit.values[AMPLITUDE])
        smoothness, roundness = 1 / (1 + np.exp(-fit.values[SMOOTHNESS:LENGTHS]))
        self.kernel = Kernel(amplitude, smoothness, roundness, fit.weights(), sites.unordered)
        # The floor keeps the algebra sound when there is no noise at all.
        self.noise = math.exp(fit.values[NOISE]) + 1e-10 * (amplitude + LEVEL)
        # A site may be noisier than the rest, but a calm stretch is not taken on trust.
        own = (self._scatters + 8 * self.noise) / (sites.repeats + 8)
        self._errors = np.maximum(own, self.noise) / sites.counts
        blurs = np.minimum(2 * (1 - smoothness) * np.sqrt(sites.blurs) + 3 * sites.blurs, 1.0)
        self._variances = self._errors + _BLUR * amplitude * blurs
        covariance = self._prior(sites.points, self._columns)
        covariance.ravel()[:: len(covariance) + 1] += self._variances + 1e-12 * amplitude
        factor = lapack.dpotrf(covariance.T, lower=1, overwrite_a=1)[0]
        self._whitener = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
        self._precision = self._whitener.T @ self._whitener
        self._pull = self._whitener.T @ (self._whitener @ self._values)

    def _prior(self, points: Floats, columns: Floats) -> Floats:
        matrix = np.empty((len(points), columns.shape[1]))
        fill_matrix(self.kernel, points, columns, matrix)
        return matrix

    def _slopes(self) -> Floats:
        """Of twice the log likelihood."""
        misfit = self._pull[:, None] * self._pull - self._precision
        slopes = np.zeros(LENGTHS + len(self._columns))
        add_slopes(self.kernel, self.sites.points, misfit, slopes)
        repeats = self._votes * (self._pooled / self.noise - 1)
        slopes[NOISE] = misfit.diagonal() @ self._errors + repeats
        return slopes

    def at(self, columns: Floats) -> Prediction:
        """For points given one a column."""
        cross = self._prior(self.sites.points, columns)
        explained = self._whitener @ cross
        variances = self.kernel.amplitude + LEVEL - np.einsum("ij,ij->j", explained, explained)
        doubts = np.zeros(len(variances))
        if self.surprises.any():
            doubts = self.surprises[cross.argmax(axis=0)]
        return Prediction(self._pull @ cross, np.maximum(variances, 0) + doubts, doubts, explained)
