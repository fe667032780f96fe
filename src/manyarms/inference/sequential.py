"""Confidence sequences for the difference between two arms, which hold at every look.

The statistic is Cochran, Mantel and Haenszel's: the differences within stretches, each weighed by
its precision, so whatever the arms of a stretch share cancels. Its variance is the larger of the
permutation variance and the sandwich estimate, both under the difference being tested. The
boundary is Robbins's mixture of likelihood ratios. That makes it an asymptotic confidence sequence
(Waudby-Smith et al., 2024), which needs no bounds on the results.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.inference.intervals import QUARTILE
from manyarms.inference.stretches import Cells

# The mixture is over differences in standard deviations: half-Cauchy, centred on those that A/B
# tests look for. Any mixture is valid; this one only sets where the test is quickest.
_EFFECTS = np.geomspace(1e-4, 4.0, 36)
_WEIGHTS = _EFFECTS / (1 + (_EFFECTS / 0.15) ** 2)
_LOG_WEIGHTS = np.log(_WEIGHTS / _WEIGHTS.sum())


def boundary(information: Floats, alpha: float) -> Floats:
    """The z-score that, with no true difference, is ever passed with a chance of `alpha`."""
    drifts = np.sqrt(np.maximum(information, 1e-9))[:, None] * _EFFECTS
    offsets = _LOG_WEIGHTS - drifts**2 / 2 + math.log(alpha)
    # The log e-value is convex in z, so Newton's method descends from where one term suffices.
    scores: Floats = (-offsets / drifts).min(axis=1)
    for _ in range(6):
        terms = np.exp(offsets + drifts * scores[:, None])
        total = terms.sum(axis=1)
        scores -= np.log(total) * total / (terms * drifts).sum(axis=1)
    return scores


class Pairs(NamedTuple):
    """An entry for each stretch in which a rival was tried beside one arm."""

    rivals: Integers
    starts: Integers
    weights: Floats  # the precision of the gap, for results of unit variance
    gaps: Floats  # the arm's mean less the rival's
    # If the true gap is g, weight * gap has the variance variance + leverage * (gap - g)^2.
    variances: Floats  # (2, N) by permutation, and by the sandwich
    leverages: Floats  # (2, N)
    unseen: float


def pairs(cells: Cells, arm: int) -> Pairs:
    counts, means, rss = cells.results
    beside = np.full(cells.stretches.max() + 1, -1)
    beside[cells.stretches[cells.arms == arm]] = np.flatnonzero(cells.arms == arm)
    (other,) = np.nonzero((cells.arms != arm) & (beside[cells.stretches] >= 0))
    own = beside[cells.stretches[other]]
    total = counts[own] + counts[other]
    share = counts[own] / total
    weights: Floats = share * counts[other]
    # A row may count for less than one result.
    rest, dof = 1 - share, np.maximum(total - 1, total / 2)
    variances = [
        weights * (rss[own] + rss[other]),
        total * (rest**2 * rss[own] + share**2 * rss[other]),
    ]
    leverages = [weights**2, total * weights * (rest**3 + share**3)]
    return Pairs(
        cells.arms[other],
        cells.starts[other],
        weights,
        means[own] - means[other],
        variances / dof,
        leverages / dof,
        cells.unseen,
    )


class Contrasts(NamedTuple):
    """How far one arm is ahead of each arm. The information is 0 where they never met."""

    information: Floats
    gaps: Floats
    # If the true gap is gap + x, the estimate's variance is the largest of a + 2 b x + c x^2.
    variances: Floats  # (3, estimates, K) a, b and c

    def errors(self, shifts: Floats | float = 0.0) -> Floats:
        a, b, c = self.variances
        errors: Floats = np.sqrt((a + shifts * (2 * b + c * shifts)).max(axis=0).clip(0))
        return errors

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        """Each end is ever wrong with a chance of at most `alpha`."""
        a, b, c = self.variances * boundary(self.information, alpha) ** 2
        is_bounded = (self.information > 0) & (c < 1).all(axis=0)
        room = np.where(is_bounded, 1 - c, 1.0)
        reach = np.sqrt((b**2 + a * room).clip(0))
        lows, highs = ((b - reach) / room).min(axis=0), ((b + reach) / room).max(axis=0)
        return (
            np.where(is_bounded, self.gaps + lows, -np.inf),
            np.where(is_bounded, self.gaps + highs, np.inf),
        )

    def rules_out(self, tolerance: float, alpha: float) -> Flags:
        """Whether the arm is shown not to be behind by `tolerance` (row 0), or ahead (row 1)."""
        needed = boundary(self.information, alpha)
        shifts = -tolerance - self.gaps, tolerance - self.gaps
        limits = needed * [self.errors(each) for each in shifts]
        found: Flags = (limits > 0) & (np.array([-shifts[0], shifts[1]]) >= limits)
        return found

    def shortfalls(self, tolerance: float, alpha: float) -> Floats:
        """The information still likely to be needed to rule out a deficit of `tolerance`.

        It is 0 where that is done, and NaN where nothing tells.
        """
        margins = self.gaps + tolerance
        errors = self.errors(-margins)
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = np.where(errors > 0, margins / errors, np.nan)
            # The true margin is as likely to be larger than this as smaller.
            rates = (scores.clip(0) ** 2 + QUARTILE**2) / self.information
        needed = self.information
        for _ in range(3):
            needed = boundary(needed, alpha) ** 2 / rates
        is_proved = self.rules_out(tolerance, alpha)[0]
        return np.where(is_proved, 0.0, np.maximum(needed - self.information, 1.0))


def normal_contrasts(gaps: Floats, variances: Floats, noise: float) -> Contrasts:
    """From a model's estimates of the gaps, and its variance of one result."""
    variances, nil = variances.clip(1e-300), np.zeros(len(gaps))
    return Contrasts(noise / variances, gaps, np.array([[variances], [nil], [nil]]))


def contrasts(met: Pairs, arms: int) -> Contrasts:
    def summed(terms: Floats) -> Floats:
        return np.bincount(met.rivals, terms, arms).astype(float)

    information = summed(met.weights)
    divisors = np.where(information > 0, information, 1.0)
    gaps = summed(met.weights * met.gaps) / divisors
    misses = gaps[met.rivals] - met.gaps
    terms = met.variances + met.leverages * misses**2, met.leverages * misses, met.leverages
    variances = np.array([[summed(kind) for kind in term] for term in terms])
    # Arms with hardly a click between them vary at least as one click would make them.
    least = np.outer([met.unseen**2, 0.0, 0.0], np.ones(arms))
    variances = np.concatenate([variances, least[:, None]], axis=1)
    return Contrasts(information, gaps, variances / divisors**2)


def pair_alpha(alpha: float, leaders: int, rivals: int) -> float:
    """A wrong set has its worst member pass the best arm outside it. Two that tie can both err."""
    return alpha / max(leaders * rivals, 2)


def may_decide(
    pivot: Contrasts, contenders: Integers, top: int, tolerance: float, alpha: float
) -> bool:
    """What any decision needs of any contender: it passes all rivals, or all leaders pass it."""
    if (rivals := len(contenders) - top) <= 0:
        return True
    passes = pivot.rules_out(tolerance, pair_alpha(alpha, top, rivals))[:, contenders]
    return bool((passes.sum(axis=1) >= [rivals, top]).any())


def results_to_decide(
    contrasts_of: Callable[[int], Contrasts],
    leaders: Integers,
    rivals: Integers,
    tolerance: float,
    alpha: float,
) -> float:
    """About how many more results will show that no rival beats a leader by over `tolerance`.

    It is 0 once that is shown, and NaN if the results give no idea.
    """
    alpha = pair_alpha(alpha, len(leaders), len(rivals))
    worst = np.zeros(len(rivals))
    for leader in leaders[::-1].tolist():
        found = Contrasts(*(each[..., rivals] for each in contrasts_of(leader)))
        worst = np.maximum(worst, found.shortfalls(tolerance, alpha))
        if np.isnan(worst).any():
            return math.nan
    # Two arms with n results each give n / 2 of information, and a leader's serve every rival.
    return float(2 * (worst.sum() + len(leaders) * worst.max(initial=0.0)))
