"""One posterior for a function of a point, as a weighted sample of Gaussian processes.

    f(x) = g(x) + b peak(x)

Each draw fixes the hyperparameters of the process g, and a peak or none. A peak has a centre c, and
is round, exp(-|x - c|^2 / width^2); or a cone, -|x - c|; or has a ridge on each axis, -sum |x - c|.
Given a draw, g and b are integrated out, with the peak as an explicit basis function (Rasmussen and
Williams, 2006, section 2.7), and the draw is weighted by its evidence.

A stationary process cuts the tip off a kink, however many results there are. The round peaks are
there so that a kink gets no credit for merely being a peak.
"""

import copy
import math
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.models.gp.covariance import CONSTANT
from manyarms.models.gp.process import GaussianProcess

# The peaks that are drawn of each shape, and the prior odds of any peak to none.
_ROUND, _CONES, _RIDGES, _PEAK_ODDS = 48, 24, 24, 0.5
# In units of the results' usual distance from the best point: how far off the centre may lie, and
# the width. Both are log-uniform.
_OFFSETS, _WIDTHS = (0.01, 0.3), (0.7, 4.0)
# The prior on how far a peak rises over the results, in their standard deviations. It is vague.
_HEIGHT_SD = 3.0
_NEGLIGIBLE, _HALVINGS, _BLOCK_ENTRIES = 3e-4, 12, 2**18


class Mixture(NamedTuple):
    """Of normal laws, for each of some points."""

    weights: Floats  # (K,)
    means: Floats  # (K, P)
    variances: Floats  # (K, P)

    def moments(self) -> tuple[Floats, Floats]:
        mean = self.weights @ self.means
        return mean, self.weights @ (self.variances + (self.means - mean) ** 2)

    def plus(self, means: Floats, variances: Floats) -> "Mixture":
        """With an independent normal term."""
        return Mixture(self.weights, self.means + means, self.variances + variances)

    def chances_below(self, bounds: Floats) -> Floats:
        from scipy.special import ndtr

        found: Floats = self.weights @ ndtr((bounds - self.means) / np.sqrt(self.variances))
        return found

    def quantiles(self, chance: float) -> Floats:
        """By bisection, between the least and the greatest of the components' own."""
        from scipy.special import ndtri

        own = self.means + ndtri(chance) * np.sqrt(self.variances)
        found, step = own.min(axis=0), np.ptp(own, axis=0)
        for _ in range(_HALVINGS if step.any() else 0):
            step = step / 2
            found = np.where(self.chances_below(found + step) < chance, found + step, found)
        middle: Floats = found + step / 2
        return middle


class Contexts(NamedTuple):
    """The further axes of a process, over which its function is averaged."""

    points: Floats = np.empty((1, 0))
    shares: Floats = np.ones(1)
    size: float = math.inf  # of the sample that they stand for

    def paired(self, points: Floats) -> Floats:
        if not self.points.size:
            return points
        contexts = np.tile(self.points, (len(points), 1))
        return np.hstack([points.repeat(len(self.shares), axis=0), contexts])

    def averaged(self, values: Floats) -> Floats:
        """Of rows that stand as those of `paired` do."""
        if len(self.shares) == 1:
            return values
        return np.tensordot(
            self.shares, values.reshape(-1, len(self.shares), *values.shape[1:]), (0, 1)
        )


class _Peaks(NamedTuple):
    """Each is `gain * shape - level`: first the round ones, then the cones, then the ridges."""

    scales: Floats  # (D,)
    centres: Floats  # (J, D) times the scales
    widths: Floats  # of the round ones
    gains: Floats | float = 1.0
    levels: Floats | float = 0.0

    def at(self, points: Floats) -> Floats:
        """A column for each."""
        from scipy.spatial.distance import cdist

        scaled, centres, radial = points * self.scales, self.centres, _ROUND + _CONES
        shapes = -np.hstack(
            [cdist(scaled, centres[:radial]), cdist(scaled, centres[radial:], "cityblock")]
        )
        shapes[:, :_ROUND] = np.expm1(-((shapes[:, :_ROUND] / self.widths) ** 2))
        found: Floats = self.gains * shapes - self.levels
        return found


def _log_uniform(rng: Generator, ends: tuple[float, float], size: int) -> Floats:
    return np.exp(rng.uniform(math.log(ends[0]), math.log(ends[1]), size))


def _drawn_peaks(process: GaussianProcess, near: Floats, rng: Generator) -> _Peaks:
    """Distances are in the process's length scales, along the axes that have an order."""
    points, is_ordered = process.data.points, ~process.data.unordered
    scales, size = np.sqrt(process.kernel.weights) * is_ordered, _ROUND + _CONES + _RIDGES
    scales /= math.sqrt((((points - near) * scales) ** 2).sum(axis=1).mean())
    offsets = _log_uniform(rng, _OFFSETS, size)[:, None] / math.sqrt(is_ordered.sum())
    centres = near * scales + offsets * is_ordered * rng.standard_normal((size, len(near)))
    peaks = _Peaks(scales, centres, _log_uniform(rng, _WIDTHS, _ROUND))
    shapes = peaks.at(points)
    gains = -1 / shapes.min(axis=0)
    return peaks._replace(gains=gains, levels=gains * shapes.mean(axis=0))


class _Draw(NamedTuple):
    """A process, with some of the peaks. The last of those that are drawn is no peak at all."""

    process: GaussianProcess
    weights: Floats  # (J,)
    peaks: Integers  # (J,)
    whitened: Floats  # (N, J) the peaks at the data's points
    heights: Floats  # (2, J) the posterior mean and variance of each b

    def take(self, kept: Flags) -> "_Draw":
        whitened, heights = self.whitened[:, kept], self.heights[:, kept]
        return _Draw(self.process, self.weights[kept], self.peaks[kept], whitened, heights)


class Posterior:
    def __init__(
        self, processes: list[GaussianProcess], weights: Floats, contexts: Contexts | None = None
    ) -> None:
        """With no peak. The first process is the likeliest."""
        nothing = np.zeros((len(processes[0].data.means), 1))
        self._draws = [
            _Draw(process, weight, np.zeros(1, np.int64), nothing, np.zeros((2, 1)))
            for process, weight in zip(processes, weights[:, None], strict=True)
        ]
        self._contexts = contexts or Contexts()
        self._peaks: _Peaks | None = None

    def _peaks_at(self, points: Floats) -> Floats:
        none = np.zeros((len(points), 1))
        return np.hstack([self._peaks.at(points), none]) if self._peaks else none

    def with_peak(self, near: Floats) -> Self:
        """With the chance of a peak whose centre is about here."""
        mode, found = self._draws[0].process, copy.copy(self)
        if not (np.abs(mode.data.points - near)[:, ~mode.data.unordered] > 1e-9).any():
            return self
        found._peaks = _drawn_peaks(mode, near, np.random.default_rng(0))
        peaks = found._peaks_at(mode.data.points)
        whitened = np.array([each.process.whiten(peaks) for each in self._draws])
        values = np.array([each.process.whitened_values for each in self._draws])
        variances = 1 / (np.einsum("knj,knj->kj", whitened, whitened) + _HEIGHT_SD**-2)
        means = variances * (values[:, None] @ whitened)[:, 0]
        # Each draw's log Bayes factor, and then its log weight.
        logs = (means**2 / variances + np.log(variances / _HEIGHT_SD**2)) / 2
        logs[:, :-1] += math.log(_PEAK_ODDS / len(found._peaks.centres))
        logs += np.log([each.weights for each in self._draws])
        weights, numbers = np.exp(logs - logs.max()), np.arange(peaks.shape[1])
        kept, heights = weights > _NEGLIGIBLE * weights.sum(), np.stack([means, variances], axis=1)
        found._draws = [
            _Draw(draw.process, weights[k], numbers, whitened[k], heights[k]).take(kept[k])
            for k, draw in enumerate(self._draws)
            if kept[k].any()
        ]
        return found

    def likeliest(self) -> Self:
        """Of one process alone, for a search."""
        found = copy.copy(self)
        found._draws = [max(self._draws, key=lambda draw: draw.weights.sum())]
        return found

    def at(self, points: Floats, less: Floats | None = None) -> Mixture:
        """Of the function at each point, or of its excess there over that at the point `less`."""
        weights, blocks = np.concatenate([each.weights for each in self._draws]), []
        step = 1 + _BLOCK_ENTRIES // len(self._contexts.shares) // len(self._draws[0].whitened)
        for first in range(0, len(points), step):
            block = points[first : first + step]
            pairs = self._contexts.paired(block if less is None else np.vstack([block, less]))
            peaks = self._contexts.averaged(self._peaks_at(pairs)).T
            blocks.append(
                np.hstack(
                    [
                        self._given(each, pairs, peaks[each.peaks], less is not None)
                        for each in self._draws
                    ]
                )
            )
        return Mixture(weights / weights.sum(), *np.concatenate(blocks, axis=2))

    def _given(self, draw: _Draw, pairs: Floats, peaks: Floats, less_last: bool) -> Floats:
        """The means and the variances: (2, J, P)."""
        process, contexts, data = draw.process, self._contexts, draw.process.data
        cross = process.kernel.between(pairs, data.points)
        whitened = process.whiten(contexts.averaged(cross).T)
        # Prior covariances with the last point. All points have the same prior variance.
        last = pairs[-len(contexts.shares) :]
        shared = process.kernel.between(last, pairs if less_last else last)
        shared = contexts.averaged(contexts.shares @ shared)
        variances, centre = shared[-1:], data.centre
        if less_last:
            whitened, peaks = whitened[:, :-1] - whitened[:, -1:], peaks[:, :-1] - peaks[:, -1:]
            variances, centre = 2 * (variances - shared[:-1]), 0.0
        elif contexts.size < math.inf:
            # The contexts are themselves a sample.
            means = ((cross - CONSTANT) @ process.mean_function()[1]).reshape(-1, len(last))
            spreads = (means - (means @ contexts.shares)[:, None]) ** 2 @ contexts.shares
            variances = variances + spreads / contexts.size / data.scale**2
        variances = np.maximum(variances - (whitened**2).sum(axis=0), 1e-15 * shared[-1])
        # What the process leaves unexplained of each peak.
        left = peaks - draw.whitened.T @ whitened
        means = process.whitened_values @ whitened + draw.heights[0, :, None] * left
        variances = variances + draw.heights[1, :, None] * left**2
        return np.array([centre + data.scale * means, data.scale**2 * variances])
