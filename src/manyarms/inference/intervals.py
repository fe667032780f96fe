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

    def clip(self, values: Floats) -> Floats:
        return np.clip(values, self.low, self.high)


def support_of(values: Floats, bounds: tuple[float, float] | None, sign: float) -> Support:
    """That of `sign * values`. Bounds that a result has broken are no bounds."""
    least, most = values.min(initial=np.inf), values.max(initial=-np.inf)
    if bounds is not None and not bounds[0] <= least <= most <= bounds[1]:
        bounds = None
    for low, high in [bounds or (0.0, 1.0), (0.0, 1.0)]:
        if is_binary := bool(((values == low) | (values == high)).all()):
            break
    else:
        low, high = bounds or (-np.inf, np.inf)
    return Support(min(sign * low, sign * high), max(sign * low, sign * high), is_binary)


def span_of(values: Floats, support: Support) -> float:
    """How far two results may differ. Any that never did may yet, by as much as they are large."""
    if support.is_binary:
        return support.high - support.low
    return float(np.ptp(values)) or min(abs(float(values[0])) or 1.0, support.high - support.low)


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


def margins(
    results: GroupTally, groups: Integers, values: Floats, support: Support, alpha: float
) -> Floats:
    """How far below and above each group's mean the truth may lie, each but for this `alpha`.

    It is Gaffke's bound, which for results of 0 and 1 is Clopper and Pearson's. For others the one
    further result is as far out as any has been, which allows for a long tail, and the margin is
    at least Student's. Every group needs a result.
    """
    from scipy.special import stdtrit

    least: Floats
    if support.is_binary:
        down, up = results.means - support.low, support.high - results.means
        results, least = results._replace(rss=results.counts * down * up), np.zeros(len(up))
        below, above = down, up
    elif results.dof < 2:
        return np.full((2, len(results.counts)), np.inf)
    else:
        # Results that never differed may yet do so, by as much as they are large.
        unseen = 0.0 if results.rss.any() else max(float(np.abs(results.means).max()), 1.0)
        residuals = values - results.means[groups]
        down = np.full(len(results.counts), max(-residuals.min(), unseen))
        up = np.full(len(results.counts), max(residuals.max(), unseen))
        below = np.minimum(down, results.means - values.min()).clip(0)
        above = np.minimum(up, values.max() - results.means).clip(0)
        variances, dof = results.variances()
        least = np.sqrt(variances / results.counts)
        least *= -stdtrit(dof, alpha)
    return np.maximum(
        [_gaffke(results, down, above, alpha), _gaffke(results, up, below, alpha)], least
    )


def binary_noise(values: Floats, support: Support, means: Floats) -> Floats:
    low, high, _ = support
    overall = (values.sum() + (low + high) / 2) / (len(values) + 1)
    # A fitted chance of nil is no proof of no noise.
    means = 0.75 * means.clip(low, high) + 0.25 * overall
    noise: Floats = (means - low) * (high - means)
    return noise


def model_intervals(
    values: Floats, support: Support, means: Floats, variances: Floats, alpha: float
) -> tuple[Floats, Floats]:
    """For the means of a model of these values. Each end is wrong but for this `alpha`."""
    from scipy.special import betaincinv, stdtrit

    dof = len(values) - 2
    is_bounded = dof > 1 and (support.is_binary or np.ptp(values) > 0)
    margin = -stdtrit(dof, alpha) * np.sqrt(variances) if is_bounded else np.inf
    lows, highs = means - margin, means + margin
    if support.is_binary:
        # Also Clopper and Pearson's, for as many results as would give this variance.
        size = np.minimum(
            binary_noise(values, support, means) / variances.clip(1e-200), len(values)
        )
        span = support.high - support.low
        wins = size * (support.clip(means) - support.low) / span
        losses = (size - wins).clip(0)
        lows = np.minimum(lows, support.low + span * betaincinv(wins + 1e-9, losses + 1, alpha))
        highs = np.maximum(highs, support.high - span * betaincinv(losses + 1e-9, wins + 1, alpha))
    return support.clip(lows), support.clip(highs)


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


def tail_factors(residuals: Floats, counts: Integers, alpha: float) -> Floats:
    """What long tails multiply the variance of a mean of so many results by, at this `alpha`.

    The mean is taken to follow the Student's t that has its kurtosis.
    """
    from scipy.special import ndtri, stdtrit

    squares = residuals**2
    if not squares.any():
        return np.ones(len(counts))
    excess = max(float(((squares / squares.mean()) ** 2).mean()) - 3, 1e-6)
    dof = 4 + 6 * counts.clip(1) / excess
    factors: Floats = (stdtrit(dof, alpha) / ndtri(alpha)) ** 2 * (1 - 2 / dof)
    return factors.clip(1)
