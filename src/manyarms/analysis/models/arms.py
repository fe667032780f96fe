"""Arms, compared over the same stretches of time, and linked by their features if they have any."""

import functools

import numpy as np

from manyarms.analysis import notes
from manyarms.analysis.clusters import Pairing
from manyarms.analysis.models.base import MemberModel, result_counts
from manyarms.analysis.screening import Screening
from manyarms.analysis.verdict import Setup
from manyarms.core.arrays import Floats
from manyarms.data.exactness import is_zero_inflated
from manyarms.data.failures import reliability_of
from manyarms.data.results import Results
from manyarms.data.tally import GroupTally, renumbered, spread
from manyarms.inference.changes import Residuals, paired
from manyarms.inference.intervals import (
    Estimates,
    Support,
    margins,
    merits,
    shrunk_means,
    span_of,
    without_dominated,
)
from manyarms.inference.sequential import Contrasts, contrasts, pairs
from manyarms.inference.stretches import cells, with_imports_joined
from manyarms.inference.surfaces.regression import Regression
from manyarms.models.coordinates import feature_coordinates
from manyarms.models.level import Level

# An arm with so many times fewer results than another ranks by the low end of its posterior.
_BARELY = 20
# So many equal results of an arm might pass for no noise.
_STEADY = 5


class _Comparison:
    """Of arms that share nothing but their times and offers. Arrays are over those `tried`."""

    def __init__(self, results: Results, support: Support, unseen: float) -> None:
        self.results, (self.tried, places) = results, renumbered(results.actions)
        self._results, self._support = results.replace(actions=places), support
        self.cells = cells(self._results, len(self.tried), unseen)

    def residuals(self) -> list[Residuals]:
        return [paired(self.cells, len(self.tried))]

    @functools.cached_property
    def level(self) -> Level:
        return Level(self._results)

    @functools.cached_property
    def now(self) -> Results:
        """The results as if all had come now, and under the usual mix of offers."""
        return self._results.replace(values=self._results.values - self.level.shifts)

    @functools.cached_property
    def _tally_now(self) -> GroupTally:
        found = self.now.tally(len(self.tried))
        return found._replace(means=self._support.clip(found.means))

    @functools.cached_property
    def means(self) -> Floats:
        if self.level.matters:
            return self._tally_now.means
        return self._results.tally(len(self.tried)).means

    def estimates(self, alpha: float) -> Estimates:
        """They hold together, and so also for whichever arm looks best."""
        from scipy.special import ndtri

        alpha, found, support = alpha / 2 / len(self.tried), self._tally_now, self._support
        own = margins(found, self.now.actions, self.now.values, support, alpha)
        down, up = np.hypot(own, ndtri(alpha) * np.sqrt(self.level.lags()[1]))
        lows = np.minimum(found.means - down, self.means)
        highs = np.maximum(found.means + up, self.means)
        return Estimates(self.means, support.clip(lows), support.clip(highs))

    @functools.cached_property
    def ranks(self) -> Floats:
        """Higher for a higher posterior mean, which is the best choice on average."""
        found, means, support = self._tally_now, self.means, self._support
        counts, relative = found.counts, self.level.relative_variances()
        # A few results far from the rest may owe that to luck, as far as any result has.
        reach = np.abs(self.now.values - found.means[self.now.actions]).max()
        luck = np.minimum(np.abs(means - counts @ means / counts.sum()), reach)
        noises = found.variances()[0]
        # Results that the level may explain count for fewer.
        sizes = 1 / (1 / counts + relative / (noises.mean() or 1.0))
        is_barely_tried = _BARELY * sizes < sizes.max()
        variances = (noises + luck**2 / (counts + 1)) / counts
        if support.is_binary:
            # An arm's own variance grows with its clicks, and would hold them against it.
            variances = np.where(
                is_barely_tried, variances, counts @ noises / counts.sum() / counts
            )
        scores, variances = shrunk_means(means, variances + relative)
        scores = np.where(is_barely_tried, scores - 2 * np.sqrt(variances), scores)
        if support.is_binary and not self.level.matters:
            wins = np.rint(counts * (means - support.low) / (support.high - support.low))
            scores = without_dominated(scores, wins.astype(np.int64), np.rint(counts))
        # Of arms without a click, the one with fewer trials is the likelier to be good.
        return np.argsort(
            np.lexsort((-counts if support.is_binary else counts, means, scores))
        ).astype(float)


class ArmsModel(MemberModel):
    """Each arm is judged by its own results."""

    has_members = True
    links_options = False
    permutes = True

    def __init__(self, trials: Results, setup: Setup) -> None:
        super().__init__(trials, setup)
        self._size = len(self.space)
        self.screening = screening = Screening(trials.worked(), setup)
        self.counts = result_counts(trials, self._size)
        self.reliability = reliability_of(trials.actions, trials.failed, self._size)
        recent = screening.results.values[screening.window_start :]
        is_tied = is_zero_inflated(recent, screening.tally)
        self._unseen = span_of(recent, screening.support) if is_tied else 0.0
        self._comparison, self._start = screening.fitted(self._compare)
        self.compared, results = self._comparison.tried, self._comparison.results
        self.counted = results.tally(self._size).counts
        if screening.is_paired:
            self.pairing = Pairing(results, self._size)

    def _compare(self, results: Results) -> _Comparison:
        return _Comparison(with_imports_joined(results), self.screening.support, self._unseen)

    def _spread(self, values: Floats, default: float) -> Floats:
        return spread(values, self.compared, self._size, default)

    def notes(self) -> list[str]:
        results = self.screening.results
        found = notes.on_change(results, self._start, self.screening.window_start)
        for drifted in notes.on_drift(self._comparison.level, self.setup.sign):
            found.append(f"{drifted} Arms are compared over the same stretches of time.")
        if np.ptp(results.offer_codes):
            found.append(
                "The arms on offer varied. Arms are compared under the same offers, and the "
                "estimates are for the whole mix of offers."
            )
        return found

    def merits(self) -> Floats:
        return self.own_merits()

    def own_merits(self) -> Floats:
        return self._spread(self._comparison.ranks, -np.inf)

    def estimates(self, alpha: float, chosen: int | None) -> Estimates:
        support = self.screening.support
        found = zip(
            self._comparison.estimates(alpha), (np.nan, support.low, support.high), strict=True
        )
        return Estimates(*(self._spread(*each) for each in found))

    def overall(self) -> Floats | None:
        if not (self._start or self._comparison.level.has_drifted):
            return None
        whole = self._compare(self.screening.independent) if self._start else self._comparison
        mean_shift = whole.results.mean() - whole.now.mean() if whole.level.matters else 0.0
        means = self.screening.support.clip(whole.means + mean_shift)
        return spread(means, whole.tried, self._size, np.nan)

    def contrasts(self, place: int) -> Contrasts:
        return contrasts(pairs(self._comparison.cells, place), len(self.compared))


class FeatureArmsModel(ArmsModel):
    """A Gaussian process recommends and estimates. A decision still rests on arms' own results."""

    def __init__(self, trials: Results, setup: Setup) -> None:
        super().__init__(trials, setup)
        self._coordinates = None
        if not self.space.unrelated:
            # Where the default policy too takes the arms to lie.
            self._coordinates = feature_coordinates(self.space.features, False, self.space.one_hot)
        self.links_options = self._coordinates is not None and self._coordinates.points.size > 0

    @functools.cached_property
    def _regression(self) -> Regression:
        assert self._coordinates
        comparison, screening = self._comparison, self.screening
        return Regression(
            comparison.now,
            self._coordinates.points[self.compared],
            self._coordinates.unordered,
            screening.support,
            screening.is_exact,
            comparison.level.relative_variances(),
        )

    @functools.cached_property
    def _posterior(self) -> tuple[Floats, Floats]:
        assert self._coordinates
        return self._regression.predict_arms(self._coordinates.points, self.compared)

    def merits(self) -> Floats:
        if not self.links_options:
            return self.own_merits()
        found = merits(*self._posterior)
        # Where trials have failed, only a trial shows that an arm works.
        return np.where(self.counts > 0, found, -np.inf) if self.trials.failed.any() else found

    def estimates(self, alpha: float, chosen: int | None) -> Estimates:
        if not self.links_options:
            return super().estimates(alpha, chosen)
        model, (means, variances) = self._regression, self._posterior
        each = alpha / 2 / (self._size if chosen is None else 1)
        variances = self._widened(variances * model.tail_factors(self.counts, each))
        found = Estimates(
            self.screening.support.clip(means), *model.intervals(means, variances, each)
        )
        if chosen is not None:
            assert self._coordinates
            rows = model.rows(self._size, self.compared)[[chosen]]
            if rows[0] >= 0 or chosen not in self.compared:
                least = model.least(self._coordinates.points[chosen], rows, each)
                found.lows[chosen] = min(found.lows[chosen], least)
        if len(penalised := self.compared[model.is_penalised]):
            for column, own in zip(found, super().estimates(alpha, None), strict=True):
                column[penalised] = own[penalised]
        return found

    def _widened(self, variances: Floats) -> Floats:
        """For a drift, and since an arm that always gave one result may yet give another."""
        drift, (counts, _, rss) = self._comparison.level.lags()[1], self.screening.tally
        steady = np.where((counts >= _STEADY) & (rss == 0), counts, np.inf)
        unseen = self._regression.unseen(spread(steady, self.screening.tried, self._size, np.inf))
        return np.maximum(variances + self._spread(drift, drift.max()), unseen)
