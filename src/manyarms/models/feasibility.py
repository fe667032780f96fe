"""Where trials work: a Gaussian process through their outcomes, 1 or 0.

It is the constraint model of Gelbart, Snoek and Adams (2014), fitted by regression. A region that
always fails gets a low chance, and failures that strike anywhere count as noise.
"""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.data.failures import shortfalls
from manyarms.data.pooling import Pooled, distinct, single_results
from manyarms.models.gp.covariance import Kernel
from manyarms.models.gp.paths import Paths, paths_through
from manyarms.models.gp.process import GaussianProcess, fit, hyperprior, observations

# A point to try must be this likely to work, as a share of the likeliest's chance.
FEASIBLE = 0.7
# And this likely, where the best would otherwise be sought on the very edge again and again.
SAFE = 0.92
MOST_WORKED, MOST_FAILED = 128, 64
_FIRST_RETRY = 10
_STEPS = 15
# From so many failures on, they must show a pattern by this log Bayes factor. A region that was
# barred by chance would otherwise never be tried again.
_FEWEST_TO_JUDGE, _EVIDENT = 4, 1.0
_LEAST_RISK, _LEAST_BLAME = 0.01, 0.1


@compiled
class Feasibility(NamedTuple):
    """The chance of working, as a share of the likeliest's, is `constant` plus the path."""

    constant: float
    path: Paths

    def allows_one(self, point: Floats) -> bool:
        return not self.path.knots.shape[1] or self.constant + self.path.at(0, point) >= FEASIBLE

    @property
    def has_pattern(self) -> bool:
        return bool(self.path.knots.size)

    def chances(self, points: Floats) -> Floats:
        return self.constant + self.path.means(points)

    def allows(self, points: Floats, least: float = FEASIBLE) -> Flags:
        return self.chances(points) >= least


@kernel
def retry_at(results: float) -> int:
    """When the bar lifts after a failure at so many results, since it may have been chance."""
    return int(2 * results + _FIRST_RETRY)


def feasible_everywhere(unordered: Flags) -> Feasibility:
    flat = Kernel(1.0, 1.0, 1.0, 1.0, np.ones(len(unordered)), np.array(unordered))
    return Feasibility(1.0, paths_through(flat, np.zeros((0, len(unordered))), np.zeros((1, 0))))


def _shows_a_pattern(process: GaussianProcess) -> bool:
    """Whether some one point surely fails, or else the fit beats one chance for everywhere."""
    outcomes, counts = process.data.means, 1 / process.data.shares
    places = distinct(process.data.points).places
    by_point = (
        np.bincount(places, counts * each).astype(float) for each in (outcomes, 1 - outcomes)
    )
    variance = counts @ (outcomes - np.average(outcomes, weights=counts)) ** 2 / len(counts)
    constant = -float(np.log(variance / counts).sum() + len(counts)) / 2
    is_evident = process.log_marginal_likelihood - constant >= _EVIDENT
    return is_evident or bool(shortfalls(*by_point).max() > 1)


def fit_feasibility(worked: Pooled, failed: Pooled, spans: Floats | float = 1.0) -> Feasibility:
    """`spans` are the lengths of the axes, if the points are not in the unit cube."""
    if not (len(worked.counts) and len(failed.counts)):
        return feasible_everywhere(worked.unordered)
    both = worked.joined(failed)
    outcomes = np.repeat([1.0, 0.0], [len(worked.counts), len(failed.counts)])
    data = observations(both.points / spans, outcomes, both.counts, unordered=both.unordered)
    process = fit(data, hyperprior(both.unordered), steps=_STEPS)
    if failed.counts.sum() >= _FEWEST_TO_JUDGE and not _shows_a_pattern(process):
        return feasible_everywhere(worked.unordered)
    likeliest = min(float(process.fitted().max()), 1.0)
    constant, weights = process.mean_function()
    in_units = process.kernel._replace(weights=process.kernel.weights / spans**2)
    path = paths_through(in_units, both.points, weights[None] / likeliest)
    return Feasibility(constant / likeliest, path)


class Outcomes(NamedTuple):
    """Where trials have worked and failed, in any units."""

    worked: Pooled
    failed: Pooled

    def spans(self) -> Floats:
        spans = np.ptp(np.vstack([self.worked.points, self.failed.points]), axis=0)
        return np.where(self.worked.unordered | (spans == 0), 1.0, spans)

    def pooled(self) -> "Outcomes":
        weights = self.spans() ** -2.0
        return Outcomes(
            self.worked.gathered(MOST_WORKED, weights), self.failed.gathered(MOST_FAILED, weights)
        )

    def joined(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(self.worked.joined(other.worked), self.failed.joined(other.failed))

    def feasibility(self) -> Feasibility:
        if not (len(self.worked.counts) and len(self.failed.counts)):
            return feasible_everywhere(self.worked.unordered)
        return fit_feasibility(*self.pooled(), self.spans())


def outcomes_of(
    points: Floats, unordered: Flags, failed: Flags, weights: Floats | None = None
) -> Outcomes:
    counts = np.ones(len(points)) if weights is None else weights
    parts = (
        single_results(unordered, points[rows], np.zeros(rows.sum()), counts[rows])
        for rows in (~failed, failed)
    )
    return Outcomes(*parts)


def duel_outcomes(pairs: Floats, unordered: Flags, worked: Floats, failed: Floats) -> Outcomes:
    """From each pair's counts. A failure is shared by its points, as in a step of EM."""

    def outcomes(blame: Floats) -> Outcomes:
        counts = np.append(worked.repeat(2), failed[:, None] * blame)
        points = np.tile(pairs.reshape(-1, len(unordered)), (2, 1))
        has_failed, kept = np.arange(len(counts)) >= 2 * len(pairs), counts > 0
        return outcomes_of(points[kept], unordered, has_failed[kept], counts[kept])

    evenly = outcomes(np.full((len(pairs), 2), 0.5)).feasibility()
    risks = (1 - evenly.chances(pairs.reshape(-1, len(unordered)))).clip(_LEAST_RISK).reshape(-1, 2)
    blame = risks / risks.sum(axis=1, keepdims=True)
    return outcomes(np.where(blame > _LEAST_BLAME, blame, 0.0))
