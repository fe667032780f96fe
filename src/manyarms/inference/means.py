"""Estimates and intervals from the results alone, whatever policy gathered them."""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.models.algebra import span_coordinates

_LACK_OF_FIT = 0.01
# The standard errors of disagreement that end a neighbourhood. Thrice that can hide as bias.
_DISAGREEMENT = 1.0


class Estimates(NamedTuple):
    means: Floats  # NaN where the results say nothing
    half_widths: Floats


def _student(freedom: Floats | Integers | int, confidence: float, choices: int = 1) -> Floats:
    """The quantile that covers all of `choices` at once; infinite with under two degrees."""
    from scipy.special import stdtrit

    tail = (1 - confidence) / (2 * choices)
    return np.where(np.less(freedom, 2), np.inf, -stdtrit(np.maximum(freedom, 1), tail))


def _surprise(values: Floats) -> float:
    """The square of one result at the far end of the range.

    Added to a sum of squares, it keeps a few equal results from passing for certainty.
    """
    return float(np.ptp(values) or max(abs(values[0]), 1.0)) ** 2


def _tally(groups: Integers, values: Floats, count: int) -> tuple[Integers, Floats, Floats]:
    """Each group's number of results, mean (0 if none) and sum of squared deviations."""
    results = np.bincount(groups, minlength=count)
    means = np.bincount(groups, values, count) / np.maximum(results, 1)
    return results, means, np.bincount(groups, (values - means[groups]) ** 2, count).astype(float)


def group_means(groups: Integers, values: Floats, count: int, confidence: float) -> Estimates:
    """Each group by its own results. The intervals hold together, so also for the best."""
    if not len(values):
        return Estimates(np.full(count, np.nan), np.full(count, np.inf))
    results, means, squares = _tally(groups, values, count)
    # Student's degrees of freedom already allow for a small spread, if not for none at all.
    squares += _surprise(values) / np.where(squares > 0, 16, 1)
    errors = np.sqrt(squares / np.maximum(results * (results - 1), 1))
    quantiles = _student(results - 1, confidence, int(np.count_nonzero(results)))
    return Estimates(np.where(results > 0, means, np.nan), quantiles * errors)


def linear_means(features: Floats, arms: Integers, values: Floats, confidence: float) -> Estimates:
    """By least squares with an intercept, unless the results contradict a linear model.

    The intervals hold together, so also for the best.
    """
    from scipy.special import fdtrc, fdtri

    own = group_means(arms, values, len(features), confidence)
    if not len(values):
        return own
    results, means, squares = _tally(arms, values, len(features))
    coordinates = span_coordinates(np.column_stack([features, np.ones(len(features))]))
    tried, centre = results > 0, values.mean()
    weights = np.sqrt(results[tried])
    left, sizes, right = np.linalg.svd(coordinates[tried] * weights[:, None], full_matrices=False)
    rank = int((sizes > 1e-9 * sizes[0]).sum())
    along = coordinates @ right[:rank].T
    whitened = along / sizes[:rank]
    fitted = centre + whitened @ (left[:, :rank].T @ (weights * (means[tried] - centre)))

    misfit, scatter = float(results @ (means - fitted) ** 2), float(squares.sum())
    spare_arms, repeats = int(tried.sum()) - rank, len(values) - int(tried.sum())
    floor = _surprise(values) / (16 if misfit + scatter > 1e-20 * _surprise(values) else 1)
    if spare_arms and repeats:
        ratio = misfit / spare_arms / ((scatter + floor) / repeats)
        if fdtrc(spare_arms, repeats, ratio) < _LACK_OF_FIT:
            return own

    freedom = len(values) - rank
    bonferroni = _student(freedom, confidence, len(features))
    quantile = min(float(bonferroni), np.sqrt(rank * fdtri(rank, max(freedom, 1), confidence)))
    pooled = (misfit + scatter + floor) / max(freedom, 1)
    # An arm that is noisier than the rest answers for its own noise.
    variances = np.maximum(pooled, squares / (results + 1))
    half_widths = quantile * np.sqrt(variances * (whitened**2).sum(axis=1))
    in_span = (along**2).sum(axis=1) >= (1 - 1e-9) * (coordinates**2).sum(axis=1)
    bounded = in_span & (freedom >= 2)
    return Estimates(np.where(in_span, fitted, np.nan), np.where(bounded, half_widths, np.inf))


def surest_best(estimates: Estimates, sign: float, excluded: list[int]) -> Integers:
    """The arms, best first: by the worse end of the interval, and then by the estimate."""
    means = np.nan_to_num(sign * estimates.means, nan=-np.inf)
    allowed = np.ones(len(means), bool)
    allowed[excluded] = False
    return np.lexsort((-means, estimates.half_widths - means, ~allowed))


def mean_nearby(distances: Floats, values: Floats, confidence: float) -> tuple[float, float, int]:
    """The mean of the results nearest to a point, a half-width, and their number.

    Lepski's rule widens the neighbourhood for as long as its mean agrees with all narrower ones.
    """
    order = np.argsort(distances, kind="stable")
    near, distances, surprise = values[order], distances[order], _surprise(values)
    floor, ceiling, size = -np.inf, np.inf, 4
    mean, half_width, used = float(near[0]), np.inf, 1
    while True:
        # Results at the same distance come in together.
        size = int(np.searchsorted(distances, distances[min(size, len(near)) - 1], side="right"))
        if size < 3:
            return mean, half_width, used
        sample = near[:size]
        squares = float(((sample - sample.mean()) ** 2).sum())
        error = np.sqrt((squares + surprise / (16 if squares else 1)) / (size * (size - 1)))
        # A few results can look steadier than they are, so they are given more room.
        room = _DISAGREEMENT * error * float(_student(size - 1, 0.95)) / 2
        floor, ceiling = max(floor, sample.mean() - room), min(ceiling, sample.mean() + room)
        if floor > ceiling:
            return mean, half_width, used
        bias = 3 * _DISAGREEMENT if distances[size - 1] > 1e-9 else 0.0
        widened = float((_student(size - 1, confidence) + bias) * error)
        if widened < half_width:
            mean, half_width, used = float(sample.mean()), widened, size
        if size == len(near):
            return mean, half_width, used
        size *= 2


def mean_at(
    offsets: Floats, values: Floats, confidence: float
) -> tuple[float, tuple[float, float]]:
    """The mean at a point and its interval, from results at these offsets from it.

    With several axes even the nearest results are far, and all fall short of a peak alike. So the
    interval also holds that of a local fit: a plane, with a cone and a bowl around the point.
    """
    distances = np.linalg.norm(offsets, axis=1)
    mean, half_width, used = mean_nearby(distances, values, confidence)
    low, high = mean - half_width, mean + half_width
    nearest = np.argsort(distances, kind="stable")
    if distances[nearest[used - 1]] <= 1e-9:
        return mean, (low, high)
    near = nearest[: max(used, 4 * (offsets.shape[1] + 3))]
    terms = np.column_stack([offsets[near], distances[near], distances[near] ** 2])
    centre = terms.mean(axis=0)
    inverse = np.linalg.pinv(terms - centre, rcond=1e-8)
    weights = 1 / len(near) - centre @ inverse
    deviations = values[near] - values[near].mean()
    residuals = deviations - (terms - centre) @ (inverse @ deviations)
    freedom = len(near) - 1 - round(float(((terms - centre) * inverse.T).sum()))
    if freedom < 2:
        return mean, (-np.inf, np.inf)
    error = np.sqrt(residuals @ residuals / freedom * (weights @ weights))
    fitted, margin = float(weights @ values[near]), float(_student(freedom, confidence) * error)
    return mean, (min(low, fitted - margin), max(high, fitted + margin))
