"""From AdaptiveGP's history on a box to its plan for the rounds until the next fit.

Three things choose points: the upper bound mean + beta * sd (GP-UCB; Srinivas et al., 2010), a
local step in a trust region, and forced exploration.
"""

import math

import numpy as np

from manyarms.acquisition.maximize import maximize, near, sample
from manyarms.acquisition.shortlist import shortlist
from manyarms.acquisition.surrogate import MOST_PENDING, fence_around, fit_rewards, with_pending
from manyarms.acquisition.trust_region import TrustRegion
from manyarms.core.arrays import Flags, Floats, read_only
from manyarms.data.exactness import Exactness, exactness
from manyarms.data.pooling import is_among, point_codes, single_results
from manyarms.defaults.box.history import TrialHistory
from manyarms.defaults.box.plan import TrialPlan, plan_with, plan_without_model
from manyarms.defaults.settings import FIRST_FIT, Settings
from manyarms.models.feasibility import FEASIBLE, SAFE, fit_feasibility
from manyarms.models.gp.posterior import prior_process
from manyarms.models.gp.process import GaussianProcess, hyperprior

# docs/measurements/defaults.md says what each of these is worth.
_BETA, _BETA_IN_NOISE = 2.0, 2.6
# Where noise swamps the function, beta falls by this share: rivals cost too much to tell apart.
_SWAMPED = 0.5
# After a first climb, one trial in a few aims a prior deviation above the best, to leave its peak.
_CLIMB, _AIM_EVERY = 30, 4
# Of t trials, this many times t^(2/3) are forced exploration.
_FORCED = 0.1
# A local step must promise so many deviations of the noise, and this share of those of the results.
_ABOVE_NOISE, _LEAST_GAIN = 4.0, 1e-4
# By this trial the leader is repeated once, which shows whether results are exact.
_PROBE = 20
# These set the effort of a plan.
_CANDIDATES, _LEADERS, _NEAR, _GENERATIONS = 22, 8, 256, 4


def _distinct(points: Floats) -> Floats:
    """In their order."""
    return points[np.sort(np.unique(point_codes(points), return_index=True)[1])]


class _Planner:
    """Makes one plan."""

    def __init__(self, history: TrialHistory, settings: Settings, last: TrialPlan) -> None:
        self._history, self._settings, self._last = history, settings, last
        self._number, self._totals, self._domain = (
            last.number + 1,
            history.totals[0],
            history.domain,
        )
        totals, self._rows = self._totals, history.rows()
        self._rng = np.random.default_rng([totals["seed"], self._number, totals["results"]])
        self._failures, self._pending = (
            history.failures.occupied(),
            history.pending[history.awaited],
        )
        self._feasibility = fit_feasibility(self._rows, self._failures)
        self._awaited = np.sort(point_codes(self._pending))
        tried = history.vertices, point_codes(self._rows.points), self._awaited
        self._asked = np.sort(np.concatenate(tried))
        self._barred = np.zeros(0)
        self._trials = float(totals["results"] + totals["failures"])
        self._maturity = settings.schedule.maturity(self._trials)
        self._results = settings.forgetting.memory(self._trials)
        self._interval = settings.schedule.interval(self._results, self._maturity)

    def plan(self) -> TrialPlan:
        rows = self._rows
        flat = not len(rows.means) or not (np.ptp(rows.means) or rows.rss.any())
        if flat or self._totals["results"] < FIRST_FIT / 2 or self._trials < FIRST_FIT:
            return plan_without_model(self._number, self._spread_out(self._interval))
        found = exactness(
            rows.means, rows.rss, rows.dof, self._totals["asked_repeats"], self._settings.exact
        )
        exact, untested = found >= Exactness.PRESUMED, found.wants_repeats
        self._bar_repeats(exact, untested)
        optimiser, last_noise = self._history.optimiser, self._last.noise_variance
        prior = hyperprior(rows.unordered, caution=self._maturity)
        fitted = fit_rewards(rows, prior, optimiser, last_noise, self._maturity)
        leaders = rows.points[np.argsort(-fitted.fitted(), kind="stable")[:_LEADERS]]
        probes = untested and self._should_probe()
        region, queued = self._last.region, leaders[:1]
        if not probes:
            region, queued = self._local_step(fitted)
        forced = self._forced(fitted, self._interval - len(queued))
        queued = np.vstack([queued, forced])
        process, beta, points = self._with_pending(fitted), self._beta(fitted, leaders), leaders[:3]
        if len(queued) < self._interval:
            points = _distinct(np.vstack([points, self._candidates(process, leaders, beta)]))
        plan = self._with_posterior(fitted, process, points, queued, region)
        plan = plan._replace(forced=len(forced), beta=beta, probes=probes, untested=untested)
        return self._restricted(plan, leaders, exact)

    def _is_new(self, points: Floats) -> Flags:
        return ~is_among(points, self._asked)

    def _allows(self, points: Floats) -> Flags:
        # The best often lies on the edge of what works; about 2 sqrt(t) failures in t go to that.
        least = FEASIBLE if self._totals["failures"] ** 2 < 4 * self._trials else SAFE
        return self._feasibility.allows(points, least) & ~is_among(points, self._barred)

    def _bar_repeats(self, exact: bool, untested: bool) -> None:
        if not self._history.discrete:
            # While trials are few, one beside an old point tells as much, and of a slope too.
            self._barred = self._asked if self._interval == 1 else self._barred
        elif exact or (untested and len(self._pending)):
            self._barred = self._asked
        elif self._interval == 1:
            self._barred = self._awaited

    def _should_probe(self) -> bool:
        has_repeated = self._totals["asked_repeats"] and self._rows.dof.any()
        is_alone = self._interval == 1 and not len(self._pending)
        is_time = self._trials >= _PROBE or self._last.region.failures > 0
        return is_time and is_alone and not has_repeated

    def _spread_out(self, count: int) -> Floats:
        """The next terms of one quasi-random sequence, if they are new and likely to work."""
        domain, totals = self._domain, self._totals
        if not count:
            return np.zeros((0, len(domain.levels)))
        origin = np.random.default_rng(totals["seed"]).random(len(domain.levels))
        points = domain.quasi_random(origin, int(totals["terms"]), count)
        totals["terms"] += count
        points = _distinct(np.vstack([points, sample(domain, self._rng)]))
        order = np.lexsort((~self._feasibility.allows(points), ~self._is_new(points)))
        chosen: Floats = points[order[:count]]
        return chosen

    def _forced(self, fitted: GaussianProcess, room: int) -> Floats:
        """The forced exploration that is owed, in up to half of so many rounds."""
        wanted = self._settings.forced_exploration * _FORCED * self._results ** (2 / 3)
        if math.isinf(self._totals["forced"]):
            self._totals["forced"] = wanted
        count = int(min(max(wanted - self._totals["forced"], 0), room // 2))
        if count < 2:
            return self._spread_out(count)
        # The result furthest above what the others predict may be the foot of a narrow peak.
        residuals, variances = fitted.leave_one_out()
        surprise = self._rows.points[[(residuals / np.sqrt(variances)).argmax()]]
        return np.vstack([self._spread_out(count - count // 2), self._near(surprise, count // 2)])

    def _near(self, points: Floats, count: int) -> Floats:
        return near(self._domain, self._rng, points, 1 / (3 * self._results), count)

    def _local_step(self, fitted: GaussianProcess) -> tuple[TrustRegion, Floats]:
        """The region now, and its new step if it has one. One step is open at a time."""
        region, rows = self._last.region, self._rows
        if is_among(region.step, self._awaited).any():
            return region, region.step[:0]
        has_failed = is_among(region.step, np.sort(point_codes(self._failures.points))).any()
        has_stepped = bool(has_failed or not self._is_new(region.step).all())
        region = region.judged(float(rows.means.max()), self._trials, has_stepped)
        if self._trials >= region.resumes and not self._aims_higher():
            # Until repeats differ, what the process calls noise may be detail that it cannot fit.
            noise = math.sqrt(fitted.noise_variance) if rows.rss.any() else 0.0
            region = region.proposing(
                rows.points,
                rows.means,
                max(_ABOVE_NOISE * noise, _LEAST_GAIN * fitted.data.scale),
                lambda points: self._is_new(points) & self._allows(points),
                np.sqrt(fitted.kernel.weights / fitted.kernel.weights.max()),
                self._domain,
                self._rng,
            )
        return region, region.step

    def _with_pending(self, fitted: GaussianProcess) -> GaussianProcess:
        if not (count := len(self._pending)):
            return fitted
        asks = single_results(self._rows.unordered, self._pending, np.zeros(count), np.ones(count))
        asks = asks.gathered(MOST_PENDING, fitted.kernel.weights)
        return with_pending(fitted, asks.points, asks.counts, self._rng)

    def _beta(self, fitted: GaussianProcess, leaders: Floats) -> float:
        noisiness = fitted.noise_variance / (fitted.noise_variance + fitted.signal_variance)
        beta = (_BETA_IN_NOISE if self._rows.rss.any() else _BETA) * (1 - _SWAMPED * noisiness)
        if self._aims_higher():
            # This beta picks the point that is likeliest to reach the target (Kushner, 1964).
            target = fitted.fitted().max() + math.sqrt(fitted.signal_variance)
            pool = np.vstack([sample(self._domain, self._rng), self._near(leaders, _NEAR)])
            means, variances = fitted.predict(pool)
            beta = max(beta, float(((target - means) / np.sqrt(variances + 1e-300)).min()))
        usual = self._settings.optimism
        return beta * (usual + self._maturity * (self._settings.widths() - usual))

    def _aims_higher(self) -> bool:
        asks = self._trials + len(self._pending)
        return self._interval == 1 and self._trials >= _CLIMB and asks % _AIM_EVERY == 0

    def _candidates(self, process: GaussianProcess, leaders: Floats, beta: float) -> Floats:
        """The points with the highest upper bounds, as many as the plan may need."""
        domain, rng = self._domain, self._rng

        def bounds(points: Floats) -> Floats:
            means, variances = process.predict(points)
            return np.where(self._allows(points), means + beta * np.sqrt(variances), -math.inf)

        if self._interval == 1:
            starts = np.vstack([leaders, self._near(leaders, _NEAR)])
            return maximize(bounds, domain, rng, starts, generations=_GENERATIONS).points[:1]
        parents = [leaders, rng.permutation(self._last.points[self._last.tried])]
        nearby = [self._near(each, _NEAR // 2) for each in parents if len(each)]
        pool = process.forecast(_distinct(np.vstack([leaders, *nearby, sample(domain, rng)])))
        room = min(2 * self._interval - 1, _CANDIDATES)
        noise = process.noise_variance / max(1.0, self._interval / room)
        return pool.points[shortlist(pool, self._allows(pool.points), beta, room, noise)]

    def _with_posterior(
        self,
        fitted: GaussianProcess,
        process: GaussianProcess,
        points: Floats,
        queued: Floats,
        region: TrustRegion,
    ) -> TrialPlan:
        noise, signal = fitted.noise_variance, fitted.signal_variance
        means, covariance = process.joint(points)
        posterior = prior_process(read_only(covariance / signal), noise / signal)
        posterior.means[:] = (means - fitted.data.centre) / math.sqrt(signal)
        return plan_with(self._number, self._interval, queued, region, points, posterior)._replace(
            centre=fitted.data.centre,
            scale=math.sqrt(signal),
            noise_variance=noise,
            fence=fence_around(fitted),
        )

    def _restricted(self, plan: TrialPlan, leaders: Floats, exact: bool) -> TrialPlan:
        """With the candidates marked that may be played, and those that may be recommended."""
        discrete = self._history.discrete
        plan.tried[:], plan.playable[:] = ~self._is_new(plan.points), self._allows(plan.points)
        plan.awaited[:] = is_among(plan.points, self._awaited)
        if exact or len(self._failures.counts):
            plan.advisable[:] = is_among(plan.points, np.sort(point_codes(leaders)))
        if not plan.playable.any():
            # All has been tried, or nothing is likely to work.
            plan.playable[0] = True
            return plan._replace(exact=exact and not discrete)
        if exact and discrete:
            plan = plan._replace(interval=min(plan.interval, int(plan.playable.sum())))
        return plan._replace(exact=exact)


def next_plan(history: TrialHistory, settings: Settings, last: TrialPlan) -> TrialPlan:
    return _Planner(history, settings, last).plan()
