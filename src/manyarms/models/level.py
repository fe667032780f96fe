"""What all options share: a level that may wander with time, and differ with the set on offer.

A result is y = option + level(t) + jump(epoch) + offer + noise. The level is a local level (Harvey,
1989): a random walk with a trend, over a few dozen periods. It may jump where options were added.
The options' own effects are free, or follow a Gaussian process, to which the rest is then added as
explicit basis functions (Rasmussen and Williams, 2006, section 2.7).

The walk's speed is unknown, so the fits for all speeds are averaged under a half-Cauchy prior
(Gelman, 2006). No weight is kept for a level that is quite steady, since a drift too slight to show
would then spoil the intervals.
"""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.data.results import Results
from manyarms.data.tally import GroupTally, renumbered, tally
from manyarms.models.gp.process import GaussianProcess

_BINS = 24
_OFFERS, _RARE = 32, 10
# In standard deviations of all results: so vague that only shared options tie two offers together.
_OFFER_SD = 3.0
# Drifts of more than so many standard deviations of a result grow rarer still.
_LARGE = 2.0
_SPEEDS, _SLOWEST, _FASTEST = 10, 1.5, 60.0
# From this chance on, a drift moves the estimates. Users check an estimate against the plain mean,
# so a mere doubt only widens its interval.
_LIKELY, _SURE = 0.9, 0.99


class DriftPrior(NamedTuple):
    scale: float
    """In standard errors of the mean of all results. Whatever their number, a drift of about 7 of
    those just begins to show, and is what an interval must allow for."""
    trend: float
    """The trend's share of the variance. With a small one, estimates lag behind a climb."""


_FREE_OPTIONS = DriftPrior(scale=12.0, trend=0.9)
# This is narrower, since the allowances for a fitted peak already cover some drift.
_UNDER_A_PROCESS = DriftPrior(scale=6.0, trend=0.995)


def time_bins(positions: Integers, length: int, even: int) -> tuple[Integers, Integers]:
    """Where each bin starts, and each position's bin: `even` bins, and finer ones at both ends."""
    ends = length / even / 2.0 ** np.arange(1, 4)
    edges = np.concatenate([np.arange(even) * length / even, ends, length - ends]).astype(np.int64)
    _, bins = renumbered(np.searchsorted(np.sort(edges.clip(0, length - 1)), positions, "right"))
    starts = np.full(bins.max() + 1, length)
    np.minimum.at(starts, bins, positions)
    return starts, bins


def _latest(weights: Floats, share: float) -> Floats:
    """The weights of about this share of the results, and 0 for those before."""
    ends = np.cumsum(weights)
    latest: Floats = (ends - ends[-1] + 1 + int(share * ends[-1])).clip(0, weights)
    return latest


def _present(periods: Integers, weights: Floats) -> Floats:
    """Weights on the periods and one to come, which make the level of now.

    It is the next period's, unless the last holds too few of the latest results to count as one.
    """
    latest = np.bincount(periods, _latest(weights, 1 / (8 * _BINS)))
    return np.insert(latest / latest.sum(), -1, 0.0)


def _walk_covariance(counts: Floats | Integers, trend: float) -> Floats:
    """Of periods with so many results and one to come, for a level that wanders by about 1."""
    shares = counts / counts.sum()
    times = np.cumsum(shares) - shares / 2
    ahead = min(shares[-1], 1 / _BINS) if len(times) > 1 else 0.0
    times = np.append(times, times[-1] + ahead)
    found: Floats = (1 - trend) * np.minimum.outer(times, times) + trend * np.outer(times, times)
    return found


class Effects(NamedTuple):
    means: Floats
    covariance: Floats
    moved: float  # the chance that the level has not been steady, from even odds

    def variances(self, weights: Floats) -> Floats:
        """Of each row's weighted sum of the effects."""
        found: Floats = ((weights @ self.covariance) * weights).sum(axis=1).clip(0)
        return found


class NormalEquations(NamedTuple):
    """Of the effects, with whatever else explains the results taken out."""

    information: Floats  # X'WX
    score: Floats  # X'Wy
    rss: float  # left without the effects
    dof: float


def _averaged_effects(
    found: NormalEquations, walk: Floats, others: Floats, count: int, scale: float
) -> Effects:
    """From `count` results. `others` are equally likely further covariances, the first steady."""
    information, score, rss, dof = found
    speeds = np.geomspace(_SLOWEST / count**0.5, _FASTEST, _SPEEDS)
    prior = speeds / (1 + count * (speeds / scale) ** 2) / (1 + (speeds / _LARGE) ** 2)
    prior = np.repeat(prior / prior.sum() / len(others), len(others))
    covariances = (speeds[:, None, None, None] ** 2 * walk + others).reshape(-1, *walk.shape)
    covariances = np.vstack([others[:1], covariances])
    systems = np.eye(len(walk)) + covariances @ information
    spreads = np.linalg.solve(systems, covariances)
    fits = spreads @ score
    left = np.maximum(rss - fits @ score, 1e-12 * rss)
    evidence = -(np.linalg.slogdet(systems)[1] + dof * np.log(left)) / 2
    chances = prior * np.exp(evidence[1:] - evidence[1:].max())
    moved = 1 / (1 + np.exp(min(evidence[0] - evidence[1:].max(), 50)) / chances.sum())
    chances /= chances.sum()
    means = chances @ fits[1:]
    covariance = np.tensordot(chances * left[1:] / dof, spreads[1:], 1)
    covariance += (fits[1:] - means).T @ (chances[:, None] * (fits[1:] - means))
    return Effects(means, covariance, float(moved))


def _commonest(offers: Integers, weights: Floats) -> Integers:
    """The offers, renumbered so that all but the commonest share one number."""
    if not offers.any():
        return offers
    offers = renumbered(offers)[1]
    counts = np.bincount(offers, weights)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return np.minimum(ranks, min(_OFFERS, (counts >= _RARE).sum()))[offers]


class _Design:
    """The effects are those of each period, of one period to come, and of each offer.

    Its rows are cells, each with an option's results in one period under one offer.
    """

    def __init__(self, results: Results, options: int) -> None:
        epochs = renumbered(results.epochs)[1]
        # Very many additions fall into a few groups.
        epochs //= 1 + epochs[-1] // _BINS
        periods = renumbered(time_bins(results.positions, results.size, _BINS)[1] + epochs)[1]
        offers = _commonest(results.offer_codes, results.weights)
        self.times, self.kinds = int(periods[-1]) + 2, int(offers.max()) + 1
        self.size = self.times + self.kinds
        keys, self.cells = renumbered((periods * self.kinds + offers) * options + results.actions)
        self.periods, self.offers, self.options = np.unravel_index(
            keys, (self.times, self.kinds, options)
        )
        self.epochs = epochs[np.searchsorted(periods, self.periods)]
        self.weights, self.means, self.rss = tally(
            self.cells, results.values, len(keys), results.weights
        )

    def crossed(self, rows: Integers, count: int, weights: Floats) -> Floats:
        """The weights of the results, summed for each row and effect."""
        parts = [
            np.bincount(rows * width + columns, weights, count * width).reshape(count, width)
            for columns, width in [(self.periods, self.times), (self.offers, self.kinds)]
        ]
        return np.hstack(parts, dtype=float)

    def information(self, weights: Floats) -> Floats:
        by_period = self.crossed(self.periods, self.times, weights)
        return np.vstack([by_period, self.crossed(self.offers, self.kinds, weights)])

    def summed(self, weights: Floats) -> Floats:
        by_period = np.bincount(self.periods, weights, self.times)
        return np.append(by_period, np.bincount(self.offers, weights)).astype(float)

    def of_cells(self, effects: Floats) -> Floats:
        totals: Floats = effects[self.periods] + effects[self.times :][self.offers]
        return totals

    def now(self) -> Floats:
        """The weights that make the present level, over the usual mix of offers."""
        mix = np.bincount(self.offers, self.weights) / self.weights.sum()
        return np.append(_present(self.periods, self.weights), mix)

    def priors(self, trend: float) -> tuple[Floats, Floats]:
        """The walk's covariance, and that of the offers without and with jumps."""
        times, (walk, jump, offer) = self.times, np.zeros((3, self.size, self.size))
        firsts = np.searchsorted(self.periods, np.arange(times)).clip(0, len(self.periods) - 1)
        walk[:times, :times] = _walk_covariance(np.bincount(self.periods, self.weights), trend)
        jump[:times, :times] = np.minimum.outer(self.epochs[firsts], self.epochs[firsts])
        if self.kinds > 1:
            offer[times:, times:] = _OFFER_SD**2 * np.eye(self.kinds)
        return walk, np.array([offer, offer + jump] if self.epochs[-1] else [offer])


class Level:
    """The adjustment for time, of results or of any model's residuals.

    The table is by time, and its actions number the options, each of which has a result. With a
    `process`, they are its points, and `noise` is the variance of a result at each.
    """

    shifts: Floats
    """For each result: its level, less that of now."""

    def __init__(
        self, results: Results, process: GaussianProcess | None = None, noise: Floats | None = None
    ) -> None:
        options, values = results.actions, results.values
        self._design = design = _Design(results, int(options.max()) + 1)
        self._process = process
        own = tally(design.options, design.means, options.max() + 1, design.weights)
        own = own._replace(rss=own.rss + np.bincount(design.options, design.rss))
        noise = own.variances()[0] if noise is None else noise
        # Without a process, only an option that is tried again shows that the level has moved.
        can_tell = noise.all() and np.ptp(values) > 0 and (process or 2 * own.dof >= results.size)
        self._inflation, self._mix = 1.0, 0.0
        if design.size > 3 and can_tell:
            self._fit(results, own, noise)
        else:
            self._shares = self._solved = np.zeros((len(own.counts), 1))
            self._effects, self._now = Effects(np.zeros(1), np.zeros((1, 1)), 0.0), np.zeros(1)
            self.shifts, self.travel = np.zeros(len(values)), 0.0

    def _fit(self, results: Results, own: GroupTally, noise: Floats) -> None:
        design, process = self._design, self._process
        options, values, count = design.options, design.means, results.size
        shares = design.crossed(options, len(own.counts), design.weights) / own.counts[:, None]
        self._shares = shares
        # A noisy option says less about the level.
        unit = float(own.counts @ noise) / count
        precisions = unit / np.maximum(noise, unit / 4)
        weights, residuals = design.weights * precisions[options], values - own.means[options]
        equations = NormalEquations(
            design.information(weights) - shares.T @ ((precisions * own.counts)[:, None] * shares),
            design.summed(weights * residuals),
            float(precisions @ own.rss),
            own.dof,
        )
        if process:
            equations = self._between_points(equations, process, own.means, unit)
        prior = _UNDER_A_PROCESS if process else _FREE_OPTIONS
        walk, others = design.priors(prior.trend)
        others *= (own.rss.sum() + own.counts @ (own.means - results.mean()) ** 2) / count / unit
        self._effects = _averaged_effects(equations, walk, others, count, prior.scale)
        fitted, self._now = self._effects.means, design.now()
        self.shifts = (design.of_cells(fitted) - self._now @ fitted)[design.cells]
        self.travel = float(fitted[design.times - 1] - fitted[0])
        """The level now, less the level at the start."""
        # The mix of offers is itself a sample.
        mix, offers = self._now[design.times :], fitted[design.times :]
        self._mix = float(mix @ (offers - mix @ offers) ** 2) / count
        if process:
            residuals = values - process.fitted()[options]
        else:
            residuals = residuals - design.of_cells(fitted) + (shares @ fitted)[options]
        self._inflate(precisions[options] * (design.rss + design.weights * residuals**2))

    def _between_points(
        self, within: NormalEquations, process: GaussianProcess, means: Floats, unit: float
    ) -> NormalEquations:
        """Adds what the points' means tell, when the process compares them with each other."""
        self._solved, gaps = process.solve(self._shares), means - process.data.centre
        return NormalEquations(
            within.information + unit * self._shares.T @ self._solved,
            within.score + unit * gaps @ self._solved,
            within.rss + unit * float(gaps @ process.solve(gaps)),
            within.dof + len(means),
        )

    def _inflate(self, squares: Floats) -> None:
        """The latest results give the level, and may be noisier, as when a rate has climbed."""
        design = self._design
        counts = np.bincount(design.periods, design.weights).astype(float)
        squares = np.bincount(design.periods, squares) / counts
        usual = np.average(squares, weights=counts) or 1.0
        ratio = np.average(squares, weights=_latest(counts, 1 / 5)) / usual
        self._inflation = 1 + self.moved * max(float(ratio) - 1, 0.0)

    @property
    def moved(self) -> float:
        """The chance that the level has not been steady."""
        return self._effects.moved

    @property
    def has_drifted(self) -> bool:
        """Surely enough to tell the user."""
        return self.moved > _SURE

    @property
    def matters(self) -> bool:
        """Whether it should move the estimates, and not only widen their intervals."""
        design = self._design
        return self.moved >= _LIKELY or design.kinds > 1 or bool(design.epochs[-1])

    def weights_at(self, points: Floats) -> Floats:
        """For each point, the mix of effects that the process's mean there stands for."""
        assert self._process
        data = self._process.data
        weights: Floats = self._process.kernel.between(points, data.points) @ self._solved
        return data.scale**2 * weights

    def lags(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """How far each option's mean is now above its fitted one, and the variance of that.

        `weights`, from `weights_at`, stand for other points in place of the options.
        """
        contrasts = self._now - (self._shares if weights is None else weights)
        variances = self._inflation * self._effects.variances(contrasts) + self._mix
        return contrasts @ self._effects.means, variances

    def relative_variances(self) -> Floats:
        """Of each option's lag, less that of the most played of the first options."""
        design = self._design
        reference = np.bincount(design.options, design.weights * (design.epochs == 0)).argmax()
        return self._effects.variances(self._shares - self._shares[reference])
