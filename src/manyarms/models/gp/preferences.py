"""A Gaussian process for a utility that is seen only through duels (Chu and Ghahramani, 2005).

The first of two points wins with chance `logistic(u(first) - u(second))`, and a tie is half a win.
The posterior is Laplace's approximation, worked out on the duels' differences in utility
(Rasmussen and Williams, 2006, algorithm 3.1).
"""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats
from manyarms.data.pooling import sites_of
from manyarms.models.gp.covariance import ADDITIVE, LENGTHS, SMOOTH, kernel_at
from manyarms.models.gp.process import Hyperprior, OptimiserState, hyperprior

MOST_PAIRS = 400
_NEWTON_STEPS = 30
# Settings are seldom best at their extremes, so the prior mean is a dome: an ideal-point model.
# Its curvature is this many of the process's standard deviations, over the root of the dimension.
_DOME = 2.0
# A utility varies by a few units of log-odds, and more smoothly than a measured function.
_LOG_VARIANCE, _LONGER = 2.7, 1.7


class Duels(NamedTuple):
    """Points lie in the unit cube."""

    pairs: Floats  # (N, 2, D)
    counts: Floats  # (N,)
    wins: Floats  # (N,) of the first


def pooled(duels: Duels, unordered: Flags) -> Duels:
    """Beyond `MOST_PAIRS`, duels between like pairs of points become one, at their mean."""
    if len(duels.counts) <= MOST_PAIRS:
        return duels
    flat = duels.pairs.reshape(len(duels.counts), -1)
    sites = sites_of(flat, duels.counts, np.tile(unordered, 2), MOST_PAIRS)
    counts, wins = (np.bincount(sites.places, each).astype(float) for each in duels[1:])
    return Duels(sites.points.reshape(len(counts), 2, -1), counts, wins)


def preference_hyperprior(unordered: Flags) -> Hyperprior:
    mean, precision = hyperprior(unordered)
    mean[[SMOOTH, ADDITIVE]] = _LOG_VARIANCE
    mean[LENGTHS:] += math.log(_LONGER)
    return Hyperprior(mean, precision)


class PreferenceProcess:
    """The posterior of the utility, in log-odds. Only differences between points mean anything."""

    def __init__(self, duels: Duels, unordered: Flags, hyperparameters: Floats) -> None:
        from scipy.linalg import lapack
        from scipy.special import expit

        self.kernel, self._ordered = kernel_at(hyperparameters, unordered), ~unordered
        variance = self.kernel.smooth + self.kernel.additive
        self._curvature = _DOME * math.sqrt(variance / len(unordered))
        self.points = duels.pairs.reshape(-1, len(unordered))
        cross = self._differences(self.points)
        prior, self._offsets = (
            cross[:, ::2] - cross[:, 1::2],
            -np.diff(self._dome(duels.pairs))[:, 0],
        )

        def log_posterior(weights: Floats, differences: Floats) -> float:
            fit = duels.wins @ differences - duels.counts @ np.logaddexp(0, differences)
            return float(fit - weights @ (differences - self._offsets) / 2)

        weights, differences = np.zeros(len(prior)), self._offsets
        height = log_posterior(weights, differences)
        for _ in range(_NEWTON_STEPS):
            chances = expit(differences)
            roots = np.sqrt(duels.counts * chances * (1 - chances))
            matrix = roots[:, None] * prior * roots
            matrix.ravel()[:: len(matrix) + 1] += 1
            factor = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1)[0]
            pull = duels.wins - duels.counts * chances - weights
            step = pull - roots * lapack.dpotrs(factor, roots * (prior @ pull), lower=1)[0]
            move = prior @ step
            if step @ move + (roots * move) @ (roots * move) < 1e-3:
                break
            while (higher := log_posterior(weights + step, differences + move)) < height - 1e-9:
                step, move = step / 2, move / 2
            weights, differences, height = weights + step, differences + move, higher
        self._weights = weights
        self._whitener: Floats = lapack.dtrtri(factor, lower=1)[0] * roots
        self.log_evidence = height - float(np.log(factor.diagonal()).sum())
        """Laplace's approximation to the log marginal likelihood (their equation 3.32)."""

    def _dome(self, points: Floats) -> Floats:
        heights: Floats = -self._curvature * ((points - 0.5) ** 2 @ self._ordered)
        return heights

    def _differences(self, points: Floats) -> Floats:
        """The covariance of each duel's difference with the utility at each point."""
        cross = self.kernel.between(self.points, points)
        return cross[::2] - cross[1::2]

    def predict(self, points: Floats) -> Floats:
        return self._dome(points) + self._weights @ self._differences(points)

    def gradient(self) -> Floats:
        """Of the log marginal likelihood in the hyperparameters, with the curvature held fixed."""
        factors = self._weights[:, None] * self._weights - self._whitener.T @ self._whitener
        signed = np.kron(factors, [[1.0, -1.0], [-1.0, 1.0]]).astype(float, copy=False)
        gradient = self.kernel.gradient(self.points, signed)
        parts = np.array([self.kernel.smooth, self.kernel.additive])
        gradient[[SMOOTH, ADDITIVE]] += (self._weights @ self._offsets) * parts / parts.sum()
        return gradient / 2

    def joint(self, points: Floats) -> tuple[Floats, Floats]:
        """The posterior means of these points, and their covariance matrix."""
        cross = self._differences(points)
        whitened = self._whitener @ cross
        covariance = self.kernel.between(points, points) - whitened.T @ whitened
        return self._dome(points) + self._weights @ cross, covariance


def fit_preferences(
    duels: Duels, unordered: Flags, optimiser: OptimiserState, steps: int
) -> PreferenceProcess:
    """After so many steps towards the hyperparameters' mode. `optimiser` is moved on in place."""
    prior, duels = preference_hyperprior(unordered), pooled(duels, unordered)
    for _ in range(steps):
        process = PreferenceProcess(duels, unordered, optimiser.hyperparameters.copy())
        optimiser.step(process.gradient() + prior.gradient(optimiser.hyperparameters))
    return process
