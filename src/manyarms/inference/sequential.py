"""Confidence sequences for the difference between two arms, which hold at every look.

The statistic is Cochran, Mantel and Haenszel's: the differences within stretches, each weighed by
its precision, so whatever the arms of a stretch share cancels. Its variance is the larger of the
permutation variance and the sandwich estimate, both under the difference being tested. The
boundary is Robbins's mixture of likelihood ratios. That makes it an asymptotic confidence sequence
(Waudby-Smith et al., 2024), which needs no bounds on the results.

With bounds, each end is also that of a mixture of empirical Bernstein bets (Howard et al., 2021),
none of which stakes more than one result at a bound could take. So a difference is not proved while
such results, though none has come, could still undo it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.inference.intervals import QUARTILE
from manyarms.inference.stretches import Cells

# The mixture is over differences in standard deviations: half-Cauchy, centred on those that A/B
# tests look for. Any mixture is valid; this one only sets where the test is quickest.
_EFFECTS = np.geomspace(1e-4, 4.0, 36)
_WEIGHTS = _EFFECTS / (1 + (_EFFECTS / 0.15) ** 2)
_LOG_WEIGHTS = np.log(_WEIGHTS / _WEIGHTS.sum())
# The share of its wealth that a bet may lose on one result (Waudby-Smith and Ramdas, 2024).
_STAKED = 0.75
# The ends of a forecast, as z-scores. The first is further out, since a test stops at its luckiest.
_LUCKY, _UNLUCKY = 2.2, -1.645
# Three replicates of each arm pass this, and two do not.
_FEWEST_NORMAL = 4.5


def _crossing(bets: Floats, costs: Floats, alpha: float) -> Floats:
    """For each row, the x at which the mixture of exp(bets * x - costs) reaches 1 / alpha."""
    offsets = _LOG_WEIGHTS - costs + math.log(alpha)
    # The log e-value is convex in x, so Newton's method descends from where one term suffices.
    found: Floats = (-offsets / bets).min(axis=1)
    for _ in range(6):
        terms = np.exp(offsets + bets * found[:, None])
        total = terms.sum(axis=1)
        found -= np.log(total) * total / (terms * bets).sum(axis=1)
    return found


def _drifts(information: Floats) -> Floats:
    return np.sqrt(np.maximum(information, 1e-9))[:, None] * _EFFECTS


def boundary(information: Floats, alpha: float) -> Floats:
    """The z-score that, with no true difference, is ever passed with a chance of `alpha`."""
    drifts = _drifts(information)
    return _crossing(drifts, drifts**2 / 2, alpha)


def _bernstein_margins(information: Floats, errors: Floats, stakes: Floats, alpha: float) -> Floats:
    """`stakes` are how far one result could move each estimate: at a bound, and as far as seen.

    A bet b costs (b * error)^2 psi(u) / u^2, where psi(u) = -log(1 - u) - u and u = b * seen.
    """
    possible, seen = np.maximum(stakes, 1e-9 * errors + 1e-150)[:, :, None]
    errors = errors[:, None]
    bets = np.minimum(_drifts(information) / errors.clip(1e-150), _STAKED / possible)
    losses = (bets * seen).clip(1e-4, _STAKED)
    costs = (bets * errors / losses) ** 2 * (-np.log1p(-losses) - losses)
    return _crossing(bets, costs, alpha)


class Pairs(NamedTuple):
    """An entry for each stretch in which a rival was tried beside one arm."""

    rivals: Integers
    starts: Integers
    weights: Floats  # the precision of the gap, for results of unit variance
    gaps: Floats  # the arm's mean less the rival's
    # If the true gap is g, weight * gap has the variance variance + leverage * (gap - g)^2.
    variances: Floats  # (2, N) by permutation, and by the sandwich
    leverages: Floats  # (2, N)
    counts: Floats  # (2, N) the arm's and the rival's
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
        np.array([counts[own], counts[other]]),
        cells.unseen,
    )


class Unknowns(NamedTuple):
    """What the arms' results leave out. Row 0 is downward and row 1 upward."""

    awaited: Floats  # (K,) open tickets
    totals: Floats  # (2, K) what those and any outliers could add to the deviations from the mean
    squares: Floats  # (K,) and what the open tickets could add to their squares
    reaches: Floats  # (2, 2, K) from each mean to the bound, and to the furthest result; or 0


class Contrasts(NamedTuple):
    """How far one arm is ahead of each arm. The information is 0 where they never met."""

    information: Floats
    gaps: Floats
    # If the true gap is gap + x, the estimate's variance is the largest of a + 2 b x + c x^2.
    variances: Floats  # (3, estimates, K) a, b and c
    sizes: Floats  # (2, K) the effective number of the arm's results in the gap, and of the rival's
    slack: Floats  # (2, K) how far below and above it may be for other reasons than chance
    stakes: Floats  # (2, 2, K) below and above, as for `_bernstein_margins`
    is_normal: bool = False
    """Whether the results are declared to be."""

    def take(self, arms: Integers) -> Self:
        return self._replace(**{name: getattr(self, name)[..., arms] for name in self._fields[:-1]})

    def allowing(self, arm: int, unknowns: Unknowns) -> Self:
        """The gap falls if the arm's mean does, or if the rival's rises."""
        awaited, totals, squares, reaches = unknowns
        own, other = self.sizes.clip(1e-9)
        stakes = np.maximum(reaches[..., [arm]] / own, reaches[::-1] / other)
        own, other = (own + awaited[arm]).clip(1), (other + awaited).clip(1)
        slack, variances = totals[:, [arm]] / own + totals[::-1] / other, self.variances.copy()
        variances[0] += squares[arm] / own**2 + squares / other**2
        return self._replace(variances=variances, slack=slack, stakes=stakes)

    def errors(self, shifts: Floats | float = 0.0) -> Floats:
        a, b, c = self.variances
        errors: Floats = np.sqrt((a + shifts * (2 * b + c * shifts)).max(axis=0).clip(0))
        return errors

    def _least_margins(self, alpha: float) -> Floats:
        """Below and above, for results within the bounds that have not come."""
        if not self.stakes.any():
            return np.zeros_like(self.slack)
        errors = self.errors()
        return np.array(
            [_bernstein_margins(self.information, errors, s, alpha) for s in self.stakes]
        )

    def _squared_boundaries(self, alpha: float) -> Floats:
        """For each estimate of the variance.

        The variance is taken under the gap being tested, so z^2 cannot pass N = 1 / c, about the
        number of results. If those are normal, the likelihood ratio -N log(1 - z^2 / N) serves in
        its place, which a few can pass.
        """
        squares, c = boundary(self.information, alpha) ** 2, self.variances[2]
        is_replaced = self.is_normal & (c > 0) & (c < 1 / _FEWEST_NORMAL)
        return np.where(is_replaced, -np.expm1(-c * squares) / c.clip(1e-300), squares)

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        """Each end is ever wrong with a chance of at most `alpha`."""
        a, b, c = self.variances * self._squared_boundaries(alpha)
        is_bounded = (self.information > 0) & (c < 1).all(axis=0)
        room = np.where(is_bounded, 1 - c, 1.0)
        reach = np.sqrt((b**2 + a * room).clip(0))
        margins = np.array([(reach - b) / room, (reach + b) / room]).max(axis=1)
        margins = np.maximum(margins, self._least_margins(alpha)) + self.slack
        down, up = np.where(is_bounded, margins, np.inf)
        return self.gaps - down, self.gaps + up

    def rules_out(self, tolerance: float, alpha: float) -> Flags:
        """Whether the arm is shown not to be behind by `tolerance` (row 0), or ahead (row 1)."""
        lows, highs = self.intervals(alpha)
        return np.array([lows > -tolerance, highs < tolerance])

    def growths(self, tolerance: float, alpha: float) -> Floats:
        """How many times the information must grow to rule out a deficit of `tolerance`.

        The rows are the likely, the least and the most. It is 1 where that is done, and NaN where
        nothing tells. After r times the information, a z-score s is about N(s sqrt(r), r - 1).
        """
        leads = self.gaps + tolerance - self.slack[0]
        errors, least = self.errors(-leads), self._least_margins(alpha)[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = np.where(errors > 0, leads / errors, np.nan).clip(0)
            # The true margin is as likely to be larger than this as smaller.
            usual = np.hypot(scores, QUARTILE)
            scores, lucks = np.array([usual, scores, scores]), np.array([[0, _LUCKY, _UNLUCKY]]).T
            # Whichever arm is better, it is ahead by the tolerance.
            unluckiest = np.maximum(scores[2] + _UNLUCKY, tolerance / errors)
            scores[2] = unluckiest - _UNLUCKY
            growths = np.ones_like(scores)
            for _ in range(3):
                grown = np.nan_to_num(growths * self.information, posinf=1.0).ravel()
                needed = np.maximum(boundary(grown, alpha).reshape(3, -1), scores)
                roots = (needed + np.sqrt(needed**2 - scores**2 + lucks**2)) / (scores + lucks)
                growths = ((roots + 1 / roots) / 2) ** 2
            # The margin for unseen results falls as 1 / r at first, and at worst as its root.
            shortfalls = least / np.maximum(leads, QUARTILE * errors)
            growths = np.fmax(growths, shortfalls ** np.array([[1], [1 / 2], [2]]))
        growths[:, (self.information == 0) | ((errors == 0) & (least == 0))] = np.nan
        # More results bring more tickets that are lost, and so need not help.
        growths[:, (leads <= 0) & (self.slack[0] > errors / 2)] = np.nan
        is_proved = self.rules_out(tolerance, alpha)[0]
        return np.where(is_proved, 1.0, np.maximum(growths, 1 + 1 / self.information.clip(1)))


def _plain(information: Floats, gaps: Floats, variances: Floats, sizes: Floats) -> Contrasts:
    nil = np.zeros((2, 2, len(gaps)))
    return Contrasts(information, gaps, variances, sizes, nil[0], nil)


def normal_contrasts(means: Floats, variances: Floats, noise: float, arm: int) -> Contrasts:
    """From a model's independent estimates of the means, and its variance of one result."""
    variances, nil = variances.clip(1e-300), np.zeros(len(means))
    both = np.array([variances[arm] + nil, variances])
    terms = np.array([[both.sum(axis=0)], [nil], [nil]])
    return _plain(noise / both.sum(axis=0), means[arm] - means, terms, noise / both)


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
    # Kish's, from the weight that each result has in the gap.
    squares = np.array([summed(met.weights**2 / counts) for counts in met.counts])
    return _plain(information, gaps, variances / divisors**2, information**2 / squares.clip(1e-300))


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
    results: float,
) -> Floats:
    """How many more results will show that no rival beats a leader by over `tolerance`.

    They are the likely, the fewest and the most; 0 once that is shown, and NaN if the `results` so
    far give no idea. The first two are if results go where they are needed.
    """
    alpha = pair_alpha(alpha, len(leaders), len(rivals))
    worst, growth = np.zeros((3, len(rivals))), 1.0
    for leader in leaders[::-1].tolist():
        found = contrasts_of(leader).take(rivals)
        growths = found.growths(tolerance, alpha)
        if np.isnan(growths).any():
            return np.full(3, math.nan)
        worst = np.maximum(worst, (growths - 1) * found.information)
        growth = growths[2].max(initial=growth)
    # Two arms with n results each give n / 2 of information, and a leader's serve every rival.
    needed: Floats = 2 * (worst.sum(axis=1) + len(leaders) * worst.max(axis=1, initial=0.0))
    needed[2] = max(needed[2], (growth - 1) * results)
    return needed
