"""A Bayesian linear model whose noise level and prior are learned from the results.

A reward is `intercept + <a, theta> + misfit(a) + noise`. In units of the noise's variance, each
entry of theta has the prior variance `signal`, and each arm's own departure from the linear model
has the variance `misfit`. The intercept and the logarithm of the noise level have flat priors, so
a shift or a change of scale of the rewards leaves the two ratios as they are.
"""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.models.ridge import Ridge, ridge_at

# Features are scaled to a mean squared norm of 1, so `signal` is the variance of the arms' means.
_LOG_SIGNALS = np.arange(-9.0, 19.0, 0.5)
_USUAL_LOG_SIGNAL, _LOG_SIGNAL_SD = -1.0, 2.5
_MISFITS = np.array([0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100, 1e4, 1e6])
_MISFIT_ODDS, _USUAL_LOG_SHARE, _LOG_SHARE_SD = 0.25, -1.5, 2.0
_BLOCK_ENTRIES = 2**15


def _log_normal(value: Floats, mean: float, sd: float) -> Floats:
    density: Floats = -0.5 * ((value - mean) / sd) ** 2 - math.log(sd * math.sqrt(2 * math.pi))
    return density


def _log_prior() -> Floats:
    """Of each misfit and signal."""
    shares = _log_normal(np.log(_MISFITS[1:, None]) - _LOG_SIGNALS, _USUAL_LOG_SHARE, _LOG_SHARE_SD)
    given_signal: Floats = np.vstack([np.zeros_like(_LOG_SIGNALS), shares + math.log(_MISFIT_ODDS)])
    return given_signal + _log_normal(_LOG_SIGNALS, _USUAL_LOG_SIGNAL, _LOG_SIGNAL_SD)


_SIGNALS, _LOG_PRIOR = np.exp(_LOG_SIGNALS), _log_prior()


class Summaries(NamedTuple):
    """The results under each of the first m misfits. The reward is the last of n + 1 variables."""

    weights: Floats  # (m,) of all the results together
    centres: Floats  # (m, n + 1) weighted means
    scatters: Floats  # (m, n + 1, n + 1) weighted sums of products about the centre
    log_penalties: Floats  # (m,) the evidence that the misfit costs


class LinearFit(NamedTuple):
    ridge: Ridge  # of theta and, last, the intercept
    noise_sd: float  # 0 if all the rewards so far are equal
    misfit: float
    misfit_chance: float  # the posterior chance that there is any misfit


class _MarginalLikelihood:
    """The marginal likelihood, for any signal. NumPy takes all the misfits in each call."""

    def __init__(self, summaries: Summaries, results: float) -> None:
        self.summaries, self.dof = summaries, max(results - 1, 0)
        values, self.vectors = np.linalg.eigh(summaries.scatters[:, :-1, :-1])
        seen = values > 1e-13 * values[:, -1:]
        self.values = values * seen
        self.xty = (summaries.scatters[:, -1:, :-1] @ self.vectors)[:, 0] * seen
        self.totals = summaries.scatters[:, -1, -1:]

    def unexplained(self, variances: Floats) -> Floats:
        """(m, signals), from theta's posterior variances along the vectors, (m, n, signals)."""
        explained: Floats = (self.xty[:, None] ** 2 @ variances)[:, 0]
        return np.maximum(self.totals - explained, 1e-12 * self.totals)

    def log_posterior(self) -> Floats:
        """(m, signals), up to a constant."""
        log_prior = _LOG_PRIOR[: len(self.totals)]
        if not self.totals.all():
            return log_prior
        growths = 1 + self.values[..., None] * _SIGNALS
        errors = self.dof * np.log(self.unexplained(_SIGNALS / growths))
        costs = self.summaries.log_penalties + np.log(self.summaries.weights) / 2
        logs: Floats = log_prior - costs[:, None] - (np.log(growths).sum(axis=1) + errors) / 2
        return logs

    def ratios(self) -> tuple[float, int, float]:
        """A likely signal, the place of the likeliest misfit, and the chance of any."""
        logs = self.log_posterior()
        chances = np.exp(logs - logs.max())
        masses = chances.sum(axis=1)
        best = int(masses.argmax())
        shares = chances[best] / masses[best]
        mean = shares @ _LOG_SIGNALS
        # One sd high: too narrow a prior stops the exploration that would correct it.
        signal = math.exp(mean + math.sqrt(shares @ (_LOG_SIGNALS - mean) ** 2))
        return signal, best, float(1 - masses[0] / masses.sum())


def fit_summaries(summaries: Summaries, results: float, basis: Floats | None = None) -> LinearFit:
    """If the results are in n of the d dimensions, `basis` has those as orthonormal columns."""
    evidence = _MarginalLikelihood(summaries, results)
    signal, best, misfit_chance = evidence.ratios()
    variances = 1 / (1 / signal + evidence.values)
    vectors, centre = evidence.vectors[best], summaries.centres[best, :-1]
    if basis is not None:
        vectors, centre = basis @ vectors, basis @ centre
    theta = vectors @ (variances[best] * evidence.xty[best])
    # The symmetric root, since rounding decides the eigenvectors of equal eigenvalues.
    root = math.sqrt(signal) * np.eye(len(centre) + 1)
    root[:-1, :-1] += vectors * (np.sqrt(variances[best]) - math.sqrt(signal)) @ vectors.T
    root[-1] = -centre @ root[:-1]
    root[-1, -1] = 1 / math.sqrt(summaries.weights[best] or 1.0)
    ridge = ridge_at(root, np.append(theta, summaries.centres[best, -1] - centre @ theta))
    # Student's tails, at about 2.5 standard deviations, in a Gaussian's terms.
    widening = math.expm1(6 / max(evidence.dof, 1)) / 6
    variance = evidence.unexplained(variances[..., None])[best, 0] * widening
    return LinearFit(ridge, math.sqrt(variance), float(_MISFITS[best]), misfit_chance)


def fit_arms(features: Floats, counts: Floats, means: Floats, within: float) -> LinearFit:
    """From each arm's count and mean reward, and the sum of squares about those means."""
    (tried,) = np.nonzero(counts)
    features, counts, basis = features[tried], counts[tried], None
    if len(tried) < features.shape[1]:
        basis = np.linalg.qr(features.T).Q
        features = features @ basis
    rows, dilutions = np.column_stack([features, means[tried]]), 1 + _MISFITS[:, None] * counts
    weights = counts / dilutions
    totals = weights.sum(axis=1)
    centres = weights @ rows / (totals[:, None] if len(tried) else 1.0)
    scatters = np.empty((*centres.shape, rows.shape[1]))
    step = _BLOCK_ENTRIES // (rows.size + 1) or 1
    for block in (slice(first, first + step) for first in range(0, len(_MISFITS), step)):
        spread = rows - centres[block, None]
        scatters[block] = spread.transpose(0, 2, 1) * weights[block, None] @ spread
    scatters[:, -1, -1] += within
    summaries = Summaries(totals, centres, scatters, np.log(dilutions).sum(axis=1) / 2)
    return fit_summaries(summaries, float(counts.sum()), basis)
