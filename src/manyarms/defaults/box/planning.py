"""From AdaptiveGP's history on a box to its plan for the rounds until the next fit."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.acquisition.candidates import Candidates
from manyarms.acquisition.shortlist import CAUTION, Beta, shortlist, width
from manyarms.acquisition.surrogate import fence_around, fit_rewards, kriging_believer
from manyarms.core.arrays import Flags, Floats, Integers, read_only
from manyarms.core.jit.compilation import compiled
from manyarms.data.exactness import Exactness, exactness
from manyarms.data.outliers import Fence
from manyarms.data.pooling import Pooled, point_codes
from manyarms.defaults.box.history import TrialHistory
from manyarms.defaults.settings import FIRST_FIT, Settings
from manyarms.models.feasibility import fit_feasibility
from manyarms.models.gp.posterior import Posterior, prior_process
from manyarms.models.gp.process import Forecast, GaussianProcess, hyperprior

_MOST_CANDIDATES, _LEADERS = 22, 8
# The plays between two fits are expected to fall on about so many candidates.
_BUSY = 16
# The beta of the upper bounds at its height: without noise, and how much less when noise swamps the
# function, where telling each rival apart would cost more than it gains.
_BETA, _FEWER_IN_NOISE = 3.05, 1.85
# It peaks at this ln t, since what is found early pays longest, and levels off at the second.
_MOST_CURIOUS, _SETTLED = 5.5, 11.0
# Wide bounds have this many times the beta, and may cost so many t^(2/3) noise deviations.
_WIDER, _ALLOWANCE = 1.4, 0.12
_EARLY_FORCED, _LASTING_FORCED = 4.5, 0.04
# A long run can afford the forced exploration that it takes to see a narrow peak through noise.
_LATE_FORCED, _LONG_RUN = 0.5, 10_000
# A squared leave-one-out residual is a surprise as far as it exceeds this many times its mean.
_SURPRISING = 4.5
# After a first climb, one trial in a few has a target so many prior deviations above the best.
_CLIMB, _TARGET_EVERY, _MARGIN = 30, 4, 1.0
# At this trial the leader is repeated once, which shows whether results are exact.
_PROBE = 20


@compiled
class TrialPlan(NamedTuple):
    """Forced exploration, then candidates under the posterior of `(reward - centre) / scale`."""

    number: int
    interval: int  # the asks or results for which it holds
    forced: Floats  # (Q, D)
    points: Floats  # (S, D) the candidates; none while there is no model
    posterior: Posterior
    playable: Flags  # (S,)
    advisable: Flags  # (S,) may be recommended
    tried: Flags  # (S,)
    awaited: Integers  # (S,)
    links: Floats  # (S,) scratch
    centre: float = 0.0
    scale: float = 1.0
    noise_variance: float = 0.0  # in the rewards' units
    fence: Fence = Fence()
    beta: float = 0.0
    wide_beta: float = 0.0
    allowance: float = 0.0
    caution: float = CAUTION
    exact: bool = False
    probes: bool = False  # whether the forced point is a repeat, to show if results are exact
    untested: bool = False  # whether a repeat may show that results are exact

    def most_promising(self, beta: float, unawaited: bool) -> tuple[int, float]:
        """The candidate with the highest upper bound, and its expected regret."""
        posterior = self.posterior
        leader = posterior.highest(0.0, self.advisable)
        posterior.covariances(leader, self.links)
        best, highest, leaders = leader, -math.inf, posterior.variance(leader)
        for place in range(len(self.links)):
            reach = width(posterior.variance(place), self.links[place], leaders)
            bound = posterior.mean(place) + beta * reach
            if bound > highest and self.playable[place] and not (unawaited and self.awaited[place]):
                best, highest = place, bound
        return best, posterior.mean(leader) - posterior.mean(best)


def _plan_with(
    number: int, interval: int, forced: Floats, points: Floats, at: Posterior
) -> TrialPlan:
    playable, advisable, tried = np.ones((3, len(points)), bool)
    awaited, links = np.zeros(len(points), np.int64), np.zeros(len(points))
    return TrialPlan(
        number, interval, forced, points, at, playable, advisable, tried, awaited, links
    )


def plan_without_model(number: int, forced: Floats) -> TrialPlan:
    nothing = prior_process(read_only(np.ones((1, 1))), 1.0)
    return _plan_with(number, max(len(forced), 1), forced, forced[:0].copy(), nothing)


def _distinct(points: Floats) -> Floats:
    """In their order."""
    return points[np.sort(np.unique(point_codes(points), return_index=True)[1])]


class _Search:
    """One plan's draws, and which points they may not hit."""

    def __init__(self, history: TrialHistory, number: int) -> None:
        self.history, self.totals, self.rows = history, history.totals[0], history.rows()
        rng = np.random.default_rng([self.totals["seed"], number, self.totals["results"]])
        self.candidates = Candidates(history.levels, self.rows.unordered, rng)
        self.failures, self.pending = history.failures.occupied(), history.pending[history.awaited]
        self.feasibility = fit_feasibility(self.rows, self.failures)
        self.avoids_tried = self.avoids_pending = False
        self._used = np.concatenate(
            [history.vertices, point_codes(np.vstack([self.rows.points, self.pending]))]
        )

    def is_new(self, points: Floats) -> Flags:
        return np.isin(point_codes(points), self._used, invert=True)

    def allows(self, points: Floats) -> Flags:
        allowed = self.feasibility.allows(points)
        if self.avoids_tried:
            allowed &= self.is_new(points)
        elif self.avoids_pending:
            allowed &= np.isin(point_codes(points), point_codes(self.pending), invert=True)
        return allowed

    def forced(self, count: int) -> Floats:
        """The next terms of one quasi-random sequence, if they are new and likely to work."""
        history, totals = self.history, self.totals
        if not count:
            return np.zeros((0, len(history.levels)))
        origin = np.random.default_rng(totals["seed"]).random(len(history.levels))
        points = self.candidates.quasi_random(origin, int(totals["terms"]), count)
        totals["terms"] += count
        points = _distinct(np.vstack([points, self.candidates.uniform()]))
        order = np.lexsort((~self.feasibility.allows(points), ~self.is_new(points)))
        chosen: Floats = points[order[:count]]
        return chosen


def _forced_wanted(results: float, axes: int, noisiness: float) -> float:
    """Noise hides peaks from the model, so it calls for more forced exploration, and early."""
    early = _EARLY_FORCED * min(axes, 3) * noisiness * results**0.25
    late = _LATE_FORCED * noisiness * max(results ** (2 / 3) - _LONG_RUN ** (2 / 3), 0.0)
    return float(min(early, results / 4) + _LASTING_FORCED * results ** (2 / 3) + late)


def _surprises(process: GaussianProcess) -> Floats:
    """A point far above what the others predict for it may be the foot of a narrow peak."""
    residuals, variances = process.leave_one_out()
    excess: Floats = np.maximum(residuals, 0.0) ** 2 - _SURPRISING * variances
    return excess.clip(0)


def _are_sales(rows: Pooled) -> bool:
    """Whether noisy results are nil or some amount, so that a lone large one is no surprise."""
    lone = rows.means[rows.dof == 0]
    return bool(rows.rss.any() and (lone == 0).sum() > 1 and len(np.unique(lone)) > 2)


def _beta(setting: float, noisiness: float, results: float, maturity: float) -> Beta:
    height = setting * (_BETA - _FEWER_IN_NOISE * noisiness)
    age = math.log(results + 1) / _MOST_CURIOUS
    usual = height * math.sqrt(min(age, max(1 / age, _MOST_CURIOUS / _SETTLED)))
    return Beta(usual, usual + maturity * (_WIDER * height * math.sqrt(age) - usual))


class _Acquisition:
    """The search for the points with the highest upper bounds (GP-UCB; Srinivas et al., 2010)."""

    def __init__(self, search: _Search, fitted: GaussianProcess, maturity: float) -> None:
        self._search, self.fitted, points = search, fitted, search.rows.points
        self.process = kriging_believer(
            fitted, search.pending, np.ones(len(search.pending), np.int64)
        )
        self.leaders = points[np.argsort(-fitted.fitted(), kind="stable")[:_LEADERS]]
        self._surprises = _surprises(fitted) * (0.0 if _are_sales(search.rows) else maturity)
        surprising = min(np.count_nonzero(self._surprises), 4)
        self._odd = points[np.argsort(-self._surprises, kind="stable")[:surprising]]

    def extra_variances(self, points: Floats) -> Floats:
        """The surprise of the nearest result."""
        if not len(self._odd):
            return np.zeros(len(points))
        nearness = self.fitted.kernel.between(self._search.rows.points, points)
        variances: Floats = self._surprises[nearness.argmax(axis=0)]
        return variances

    def _pool(self, earlier: Floats, finest: float, interval: int) -> Forecast:
        candidates = self._search.candidates
        near = [candidates.near(self.leaders, finest)]
        if interval > 1 and len(others := np.vstack([self._odd.repeat(4, axis=0), earlier])):
            near.append(candidates.near(others, finest, evenly=True))
        points = _distinct(np.vstack([self.leaders, *near, candidates.uniform()]))
        return self.process.forecast(points)

    def best(
        self, earlier: Floats, finest: float, interval: int, beta: Beta, has_target: bool
    ) -> tuple[Floats, Beta]:
        """The leaders and the most promising points, and the beta that found them."""
        search, fitted, pool = self._search, self.fitted, self._pool(earlier, finest, interval)
        allowed, extra = search.allows(pool.points), self.extra_variances(pool.points)
        means, sds = np.where(allowed, pool.means, -math.inf), np.sqrt(pool.variances + extra)
        if has_target and allowed.any():
            # By the usual bounds, a peak once climbed may never be left. This beta picks the point
            # that is likeliest to reach the target (Kushner, 1964).
            target = fitted.fitted().max() + _MARGIN * math.sqrt(fitted.signal_variance)
            needed = max(beta.usual, float(((target - means) / sds).min()))
            beta = Beta(needed, needed)

        def bounds(points: Floats) -> Floats:
            means, variances = self.process.predict(points)
            upper = means + beta.usual * np.sqrt(variances)
            return np.where(search.allows(points), upper, -math.inf)

        if interval == 1:
            climbed = search.candidates.climbed(
                pool.points, means + beta.usual * sds, bounds, finest
            )
            pool = pool.joined(self.process.forecast(climbed))
            allowed = np.append(allowed, search.allows(climbed))
            extra = np.append(extra, self.extra_variances(climbed))
        room = min(2 * interval - 1, _MOST_CANDIDATES)
        noise = fitted.noise_variance / max(1.0, interval / _BUSY)
        chosen = pool.points[shortlist(pool, extra, allowed, beta, room, noise)]
        return _distinct(np.vstack([self.leaders[:3], chosen])), beta


class _Planner:
    """Makes one plan."""

    def __init__(self, history: TrialHistory, settings: Settings, last: TrialPlan) -> None:
        self._history, self._settings, self._last = history, settings, last
        self._number, self._totals = last.number + 1, history.totals[0]
        self._search = _Search(history, self._number)
        self._trials = float(self._totals["results"] + self._totals["failures"])
        self._maturity = settings.schedule.maturity(self._trials)
        self._results = settings.forgetting.memory(self._trials)
        self._interval = settings.schedule.interval(self._results, self._maturity)

    def plan(self) -> TrialPlan:
        search, rows, interval = self._search, self._search.rows, self._interval
        flat = not len(rows.means) or not (np.ptp(rows.means) or rows.rss.any())
        if flat or self._totals["results"] < FIRST_FIT / 2 or self._trials < FIRST_FIT:
            return plan_without_model(self._number, search.forced(interval))
        exact, untested = self._judge_exactness()
        prior = hyperprior(rows.unordered, caution=self._maturity)
        optimiser, last_noise = self._history.optimiser, self._last.noise_variance
        fitted = fit_rewards(rows, prior, optimiser, last_noise, self._maturity)
        noisiness = fitted.noise_variance / (fitted.noise_variance + fitted.signal_variance)
        acquisition = _Acquisition(search, fitted, self._maturity)
        points, beta = acquisition.best(
            earlier=self._last.points[self._last.tried][::-1],
            finest=min(0.3 / self._results, math.sqrt(noisiness)),
            interval=interval,
            beta=_beta(self._settings.optimism, noisiness, self._results, self._maturity),
            has_target=self._has_target(),
        )
        plan = self._with_posterior(acquisition, points, self._forced(noisiness))
        if untested and self._should_probe():
            plan = plan._replace(forced=acquisition.leaders[:1].copy(), probes=True)
        allowance = self._settings.forced_exploration * _ALLOWANCE * self._results ** (2 / 3)
        return self._restricted(plan, acquisition.leaders, exact)._replace(
            beta=beta.usual,
            wide_beta=beta.wide,
            allowance=math.inf if self._settings.identify else allowance,
            untested=untested,
        )

    def _judge_exactness(self) -> tuple[bool, bool]:
        """Whether results count as exact, and whether a repeat may yet show that."""
        search, rows, repeats = self._search, self._search.rows, self._totals["asked_repeats"]
        found = exactness(rows.means, rows.rss, rows.dof, repeats, self._settings.exact)
        exact, untested = found >= Exactness.PRESUMED, found.wants_repeats
        # While trials are few, one beside an old point tells as much as a repeat, and of a slope.
        search.avoids_pending = search.avoids_tried = self._interval == 1
        if self._history.discrete:
            search.avoids_tried = exact or (untested and len(search.pending) > 0)
        return exact, untested

    def _has_target(self) -> bool:
        asks = self._trials + len(self._search.pending)
        return self._interval == 1 and self._trials >= _CLIMB and asks % _TARGET_EVERY == 0

    def _should_probe(self) -> bool:
        has_repeated = self._totals["asked_repeats"] and self._search.rows.dof.any()
        is_alone = self._interval == 1 and not len(self._search.pending)
        return self._trials >= _PROBE and is_alone and not has_repeated

    def _forced(self, noisiness: float) -> Floats:
        """The forced exploration that is owed, up to half of the plan's rounds."""
        wanted = self._settings.forced_exploration * self._maturity
        wanted *= _forced_wanted(self._results, len(self._history.levels), noisiness)
        if math.isinf(self._totals["forced"]):
            self._totals["forced"] = wanted
        owed = max(wanted - self._totals["forced"], 0)
        return self._search.forced(int(min(owed, self._interval // 2)))

    def _with_posterior(
        self, acquisition: _Acquisition, points: Floats, forced: Floats
    ) -> TrialPlan:
        fitted = acquisition.fitted
        noise, signal = fitted.noise_variance, fitted.signal_variance
        means, covariance = acquisition.process.joint(points)
        covariance += np.diag(acquisition.extra_variances(points))
        posterior = prior_process(read_only(covariance / signal), noise / signal)
        posterior.means[:] = (means - fitted.data.centre) / math.sqrt(signal)
        return _plan_with(self._number, self._interval, forced, points, posterior)._replace(
            centre=fitted.data.centre,
            scale=math.sqrt(signal),
            noise_variance=noise,
            fence=fence_around(fitted),
        )

    def _restricted(self, plan: TrialPlan, leaders: Floats, exact: bool) -> TrialPlan:
        """With the candidates marked that may be played, and those that may be recommended."""
        search, codes, discrete = self._search, point_codes(plan.points), self._history.discrete
        plan.tried[:], plan.playable[:] = ~search.is_new(plan.points), search.allows(plan.points)
        plan.awaited[:] = np.isin(codes, point_codes(search.pending))
        if exact or len(search.failures.counts):
            plan.advisable[:] = np.isin(codes, point_codes(leaders))
        if not plan.playable.any():
            # All has been tried, or nothing is likely to work.
            plan.playable[0] = True
            return plan._replace(exact=exact and not discrete)
        if exact and discrete:
            plan = plan._replace(interval=min(plan.interval, int(plan.playable.sum())))
        return plan._replace(exact=exact)


def next_plan(history: TrialHistory, settings: Settings, last: TrialPlan) -> TrialPlan:
    return _Planner(history, settings, last).plan()
