"""From the results on arms to their model: linear, unless there is reason to doubt that."""

import math

import numpy as np

from manyarms.acquisition.surrogate import fence_around, with_pending
from manyarms.core.arrays import Flags, Floats, Integers, read_only, transposed
from manyarms.data.outliers import Fence
from manyarms.data.pooling import Pooled, single_results
from manyarms.data.tally import GroupTally
from manyarms.defaults.arms.model import ArmsModel
from manyarms.models.bayesian_linear import LinearFit
from manyarms.models.coordinates import Coordinates
from manyarms.models.feasibility import FEASIBLE, MOST_WORKED, fit_feasibility
from manyarms.models.gp.process import GaussianProcess
from manyarms.models.ridge import ArmEstimates, arm_estimates, empty_ridge

# The process is fitted to at most so many arms. The others' results count only for themselves.
MOST_ROWS = 256
# Between fits, the most promising arms share so many factors.
_MOST_SHARING, _MOST_FACTORS = 96, 24
# Knowledge pays for about as many rounds as have passed, and these more: under the process, where
# it concerns only an arm's neighbours, and under the linear model, where it concerns all.
_SHORT_SIGHT, _LONG_SIGHT, _DAMPING = 100, 10_000, 16.0
_LATE = 1e5
_FEW_FAILURES = 0.2  # for each result


def arm_rows(coordinates: Coordinates, summary: GroupTally, arms: Integers) -> Pooled:
    counts, means, rss = (column[arms] for column in summary)
    rows = single_results(np.array(coordinates.unordered), coordinates.points[arms], means, counts)
    return rows._replace(rss=rss, dof=np.maximum(counts - 1, 0.0))


def most_telling(summary: GroupTally, limit: int = MOST_ROWS) -> Integers:
    """The tried arms: if there are too many, the most played and then the best."""
    (tried,) = np.nonzero(summary.counts)
    return np.sort(tried[np.lexsort((summary.means[tried], summary.counts[tried]))[-limit:]])


def likely_to_work(coordinates: Coordinates, summary: GroupTally, failures: Floats) -> Flags:
    if not (coordinates.points.size and failures.any()):
        return np.ones(len(failures), bool)
    failed = GroupTally(failures, *np.zeros((2, len(failures))))
    worked, others = (
        arm_rows(coordinates, each, most_telling(each, MOST_WORKED)) for each in (summary, failed)
    )
    # The best arm often borders on those that fail, so while failures are rare a fair chance does.
    least = FEASIBLE / 2 if failures.sum() < _FEW_FAILURES * summary.counts.sum() else FEASIBLE
    return fit_feasibility(worked, others).allows(coordinates.points, least) | (
        summary.counts > failures
    )


def _reach(results: float, sight: float) -> float:
    # It grows faster than the results, since in a long run a best arm that is missed costs most.
    return (results * (1 + results / _LATE) + sight) / _DAMPING


def _model(estimates: ArmEstimates, effects: Floats, counts: Floats, averages: Floats) -> ArmsModel:
    scratch = np.zeros((2, len(counts)))
    arrays = np.zeros(len(counts)), effects, counts, averages, 1 / (1 + effects * counts)
    return ArmsModel(0.0, 1.0, Fence(), 0.0, 0.0, estimates, *arrays, *scratch)


def _factored(factors: Floats) -> ArmEstimates:
    factors = read_only(np.array(factors, order="C"))
    return arm_estimates(empty_ridge(factors.shape[1], 1.0), factors, transposed(factors))


def blank_model(arms: int) -> ArmsModel:
    return _model(_factored(np.zeros((arms, 1))), np.ones(arms), *np.zeros((2, arms)))


def linear_model(
    coordinates: Coordinates, summary: GroupTally, centre: float, fit: LinearFit
) -> ArmsModel:
    """`fit` is of the means less `centre`."""
    counts, results = summary.counts.copy(), float(summary.counts.sum())
    estimates = arm_estimates(fit.ridge, coordinates.features, coordinates.columns)
    averages = np.where(counts > 0, summary.means - centre, 0.0)
    return _model(estimates, np.full(len(counts), fit.misfit), counts, averages)._replace(
        centre=centre,
        noise_sd=fit.noise_sd or 1.0,
        reach=_reach(results, _LONG_SIGHT),
        own_reach=results / float(np.count_nonzero(counts) + _DAMPING),
    )


def process_model(
    coordinates: Coordinates,
    summary: GroupTally,
    fitted: tuple[GaussianProcess, Integers],
    awaited: Integers,
    interval: int,
) -> ArmsModel:
    """`fitted` is the process, and the arms that are its rows."""
    (process, arms), points, size = fitted, coordinates.points, len(awaited)
    rows, noise = np.full(size, -1), process.noise_variance
    rows[arms] = np.arange(len(arms))
    (pending,) = np.nonzero(awaited)
    process = with_pending(process, points[pending], awaited[pending])
    means, variances = process.predict(points, rows)
    counts, variances = np.where(rows < 0, summary.counts, 0.0), variances / noise
    factors = np.zeros((size, 1))
    if interval > 1:
        bounds = np.where(counts > 0, -math.inf, means + 3 * np.sqrt(variances * noise))
        sharing = np.argsort(-bounds, kind="stable")[: min(_MOST_SHARING, (counts == 0).sum())]
        sds = np.sqrt(variances[sharing])
        covariance = process.joint(points[sharing], rows[sharing])[1] / noise
        sizes, directions = np.linalg.eigh(covariance / sds / sds[:, None])
        loadings = (directions * np.sqrt(sizes.clip(0)))[:, -_MOST_FACTORS:]
        factors = np.zeros((size, loadings.shape[1]))
        factors[sharing] = sds[:, None] * loadings
    effects = np.maximum(variances - (factors**2).sum(axis=1), 0.0)
    results, centre = float(summary.counts.sum()), process.data.centre
    early = _reach(min(results, _SHORT_SIGHT), _SHORT_SIGHT)
    model = _model(_factored(factors), effects, counts, (summary.means - means) * (counts > 0))
    return model._replace(
        centre=centre,
        noise_sd=math.sqrt(noise),
        fence=fence_around(fitted[0]),
        reach=_reach(results, _SHORT_SIGHT),
        own_reach=max(early, results / (len(arms) + _DAMPING)),
        bases=means - centre,
    )
