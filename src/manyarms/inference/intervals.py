"""Intervals for the means of groups from their own results, and an order among the groups."""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.data.tally import GroupTally

QUARTILE = 0.6745


class Estimates(NamedTuple):
    """Of some options' means, with both ends of their intervals."""

    means: Floats
    lows: Floats
    highs: Floats


class Support(NamedTuple):
    """Where results can lie."""

    low: float
    high: float
    is_binary: bool  # every result is at one of the ends
    may_surprise: bool = False  # a result at either end may yet come, though none like it has

    def clip(self, values: Floats) -> Floats:
        return np.clip(values, self.low, self.high)


def support_of(values: Floats, bounds: tuple[float, float] | None, sign: float) -> Support:
    """That of `sign * values`. Bounds that a result has broken are no bounds."""
    least, most = values.min(initial=np.inf), values.max(initial=-np.inf)
    if bounds is not None and not bounds[0] <= least <= most <= bounds[1]:
        bounds = None
    low, high = bounds or (0.0, 1.0)
    is_binary = bool(((values == low) | (values == high)).all())
    if not (is_bounded := is_binary or bounds is not None):
        low, high = -np.inf, np.inf
    low, high = sorted([sign * low, sign * high])
    return Support(low, high, is_binary, may_surprise=is_bounded)


def span_of(values: Floats, support: Support) -> float:
    """How far two results may differ. Any that never did may yet, by as much as they are large."""
    if support.is_binary:
        return support.high - support.low
    return float(np.ptp(values)) or min(abs(float(values[0])) or 1.0, support.high - support.low)


def _or_ones(weights: Floats | None, values: Floats) -> Floats:
    return np.ones(len(values)) if weights is None else weights


def merits(means: Floats, variances: Floats) -> Floats:
    """The posterior's lower quartile, so that a guess does not beat a result that is as good."""
    return means - QUARTILE * np.sqrt(variances)


def _gaffke(results: GroupTally, reach: Floats, back: Floats, alpha: float) -> Floats:
    """How far above its mean the Bayesian bootstrap reaches, with one more result `reach` above.

    The quantile is that of the beta law with the same moments, which begins `back` below the mean.
    """
    from scipy.special import betaincinv

    size, span = results.counts + 1.0, np.maximum(reach + back, 1e-300)
    mean = ((back + reach / size) / span).clip(1e-12, 1 - 1e-12)
    spread = (results.rss / span / span + (reach / span) ** 2 * (1 - 1 / size)) / size
    strength = (mean * (1 - mean) * (size + 1) / np.maximum(spread, 1e-100) - 1).clip(1, 1e12)
    found: Floats = span * betaincinv(mean * strength, (1 - mean) * strength, 1 - alpha) - back
    return found.clip(0)


def bounded_margins(results: GroupTally, support: Support, alpha: float) -> Floats:
    """How far below and above each group's mean the truth may lie, each but for this `alpha`.

    It is Gaffke's bound, which for results of 0 and 1 is Clopper and Pearson's.
    """
    down, up = results.means - support.low, support.high - results.means
    if support.is_binary:
        results = results._replace(rss=results.counts * down * up)
    return np.array([_gaffke(results, down, up, alpha), _gaffke(results, up, down, alpha)])


def margins(
    results: GroupTally, groups: Integers, values: Floats, support: Support, alpha: float
) -> Floats:
    """As `bounded_margins`, for any support. Every group needs a result.

    Without bounds, the one further result is as far out as any has been, which allows for a long
    tail, and the margin is at least Student's.
    """
    from scipy.special import stdtrit

    if support.is_binary or support.may_surprise:
        return bounded_margins(results, support, alpha)
    if results.dof < 2:
        return np.full((2, len(results.counts)), np.inf)
    # Results that never differed may yet do so, by as much as they are large.
    unseen = 0.0 if results.rss.any() else max(float(np.abs(results.means).max()), 1.0)
    residuals = values - results.means[groups]
    down = np.full(len(results.counts), max(-residuals.min(), unseen))
    up = np.full(len(results.counts), max(residuals.max(), unseen))
    below = np.minimum(down, results.means - values.min()).clip(0)
    above = np.minimum(up, values.max() - results.means).clip(0)
    variances, dof = results.variances()
    least = -stdtrit(dof, alpha) * np.sqrt(variances / results.counts)
    found: Floats = np.maximum(
        [_gaffke(results, down, above, alpha), _gaffke(results, up, below, alpha)], least
    )
    return found


def binary_noise(
    values: Floats, support: Support, means: Floats, weights: Floats | None = None
) -> Floats:
    low, high, weights = support.low, support.high, _or_ones(weights, values)
    overall = (weights @ values + (low + high) / 2) / (weights.sum() + 1)
    # A fitted chance of nil is no proof of no noise.
    means = 0.75 * means.clip(low, high) + 0.25 * overall
    noise: Floats = (means - low) * (high - means)
    return noise


def model_intervals(
    values: Floats,
    support: Support,
    means: Floats,
    variances: Floats,
    alpha: float,
    weights: Floats | None = None,
) -> tuple[Floats, Floats]:
    """For the means of a model of these values. Each end is wrong but for this `alpha`.

    Within bounds it is also Gaffke's interval, for as many results as would give this variance.
    """
    from scipy.special import stdtrit

    weights = _or_ones(weights, values)
    count, inside = float(weights.sum()), support.clip(means)
    is_bounded = count > 3 and (support.is_binary or np.ptp(values) > 0)
    down = up = -stdtrit(count - 2, alpha) * np.sqrt(variances) if is_bounded else np.inf
    if support.is_binary or support.may_surprise:
        if support.is_binary:
            noise = binary_noise(values, support, means, weights)
        else:
            noise = weights @ (values - weights @ values / count) ** 2 / count
        sizes = np.minimum(noise / variances.clip(1e-200), count)
        rss = sizes * np.minimum(noise, count * variances)
        own = bounded_margins(GroupTally(sizes, inside, rss), support, alpha)
        down, up = (
            np.maximum(down, means - inside + own[0]),
            np.maximum(up, inside - means + own[1]),
        )
    return support.clip(means - down), support.clip(means + up)


def without_dominated(scores: Floats, wins: Integers, counts: Floats) -> Floats:
    """Each score, raised to that of any group with no more wins in no fewer trials."""
    sizes, places = np.unique(-counts, return_inverse=True)
    order, raised, best = (
        np.argsort(wins, kind="stable"),
        scores.copy(),
        np.full(len(sizes), -np.inf),
    )
    for groups in np.split(order, np.flatnonzero(np.diff(wins[order])) + 1):
        np.maximum.at(best, places[groups], scores[groups])
        raised[groups] = np.maximum.accumulate(best)[places[groups]]
    return raised


def shrunk_means(means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The true means' posterior means and variances, if they come from one normal law."""
    spread = float(np.ptp(means)) + float(np.sqrt(variances.min()))
    if len(means) < 3 or not variances.any():
        return means, variances
    # The prior on the law's standard deviation is flat (Gelman, 2006), up to the means' range.
    sds = spread * np.geomspace(1e-3, 1, 16)[:, None]
    precisions = 1 / (variances + sds**2)
    total = precisions.sum(axis=1, keepdims=True)
    centres = (precisions * means).sum(axis=1, keepdims=True) / total
    fits = (np.log(precisions) - precisions * (means - centres) ** 2).sum(axis=1, keepdims=True)
    evidence = ((fits - np.log(total)) / 2 + np.log(sds)).ravel()
    chances = np.exp(evidence - evidence.max())
    chances /= chances.sum()
    shrinkage = variances * precisions
    shrunk = means + shrinkage * (centres - means)
    mean = chances @ shrunk
    spreads = variances * (1 - shrinkage) + shrinkage**2 / total + (shrunk - mean) ** 2
    return mean, chances @ spreads


def tail_factors(residuals: Floats, weights: Floats, counts: Integers, alpha: float) -> Floats:
    """What long tails multiply the variance of a mean of so many results by, at this `alpha`.

    The mean is taken to follow the Student's t that has its kurtosis.
    """
    from scipy.special import ndtri, stdtrit

    squares = residuals**2
    if not squares.any():
        return np.ones(len(counts))
    squares /= np.average(squares, weights=weights)
    excess = max(float(np.average(squares**2, weights=weights)) - 3, 1e-6)
    dof = 4 + 6 * counts.clip(1) / excess
    factors: Floats = (stdtrit(dof, alpha) / ndtri(alpha)) ** 2 * (1 - 2 / dof)
    return factors.clip(1)
