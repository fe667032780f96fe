"""From AdaptiveGP's history on a box to its plan for the rounds until the next fit."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.acquisition.candidates import Candidates
from manyarms.acquisition.schedule import FIRST_FIT, Preferences
from manyarms.acquisition.shortlist import CAUTION, Optimism, shortlist, width
from manyarms.acquisition.surrogate import Feasibility, believing, exactness, fit_rewards
from manyarms.core.arrays import Flags, Floats, Integers, read_only
from manyarms.core.jit.compilation import compiled
from manyarms.defaults.box.history import TrialHistory
from manyarms.models.gp.aggregation import Aggregates, point_codes
from manyarms.models.gp.posterior import Posterior, prior_process
from manyarms.models.gp.process import GaussianProcess, hyperprior

_MOST_CANDIDATES, _LEADERS = 22, 8
# The plays between two fits are expected to fall on about so many candidates.
_BUSY = 16
# Standard deviations of optimism at their height: without noise, and how many fewer when noise
# swamps the function, where resolving each doubt would cost more than it gains.
_DEVIATIONS, _FEWER_IN_NOISE = 3.05, 1.85
# They peak at this ln t, since what is found early pays longest, and level off at the second.
_MOST_CURIOUS, _SETTLED = 5.5, 11.0
# Bold plays go by this many times the optimism, and may cost so many t^(2/3) noise deviations.
_BOLDNESS, _ALLOWANCE = 1.4, 0.12
_EARLY_SCOUTS, _LASTING_SCOUTS = 4.5, 0.04
# A long run can afford the many scouts that it takes to see a narrow peak through noise.
_LATE_SCOUTS, _LONG_RUN = 0.5, 10_000
# A squared leave-one-out residual is a surprise as far as it exceeds this many times its mean.
_SURPRISING = 4.5
# After a first climb, one trial in a few aims so many prior deviations above the best so far.
_CLIMB, _AIM_EVERY, _MARGIN = 30, 4, 1.0
# At this trial the leader is repeated once, which shows whether results are exact.
_PROBE = 20


@compiled
class TrialPlan(NamedTuple):
    """Scouts, and then candidates under the posterior of `(reward - centre) / scale`."""

    number: int
    stretch: int  # the asks or results for which it holds
    scouts: Floats  # (Q, D)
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
    deviations: float = 0.0
    bold: float = 0.0
    allowance: float = 0.0
    caution: float = CAUTION
    exact: bool = False
    watchful: bool = False  # whether a repeat may show that results are exact

    def most_promising(self, deviations: float, unawaited: bool) -> tuple[int, float]:
        """The candidate with the highest upper bound, and its expected regret."""
        posterior = self.posterior
        leader = posterior.highest(0.0, self.advisable)
        posterior.covariances(leader, self.links)
        best, highest, leaders = leader, -math.inf, posterior.variance(leader)
        for place in range(len(self.links)):
            reach = width(posterior.variance(place), self.links[place], leaders)
            bound = posterior.mean(place) + deviations * reach
            if bound > highest and self.playable[place] and not (unawaited and self.awaited[place]):
                best, highest = place, bound
        return best, posterior.mean(leader) - posterior.mean(best)


def _plan_with(
    number: int, stretch: int, scouts: Floats, points: Floats, at: Posterior
) -> TrialPlan:
    playable, advisable, tried = np.ones((3, len(points)), bool)
    awaited, links = np.zeros(len(points), np.int64), np.zeros(len(points))
    return TrialPlan(
        number, stretch, scouts, points, at, playable, advisable, tried, awaited, links
    )


def scouting_plan(number: int, scouts: Floats) -> TrialPlan:
    nothing = prior_process(read_only(np.ones((1, 1))), 1.0)
    return _plan_with(number, max(len(scouts), 1), scouts, scouts[:0].copy(), nothing)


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
        self.feasibility = Feasibility(self.rows, self.failures)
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

    def scouts(self, count: int) -> Floats:
        """The next terms of one quasi-random sequence, if they are new and likely to work."""
        history, totals = self.history, self.totals
        if not count:
            return np.zeros((0, len(history.levels)))
        origin = np.random.default_rng(totals["seed"]).random(len(history.levels))
        points = self.candidates.quasi_random(origin, int(totals["terms"]), count)
        totals["terms"] += count
        points = _distinct(np.vstack([points, self.candidates.uniform()]))
        faults = ~self.is_new(points) * 2 + ~self.feasibility.allows(points)
        chosen: Floats = points[np.argsort(faults, kind="stable")[:count]]
        return chosen


def _scouts_wanted(results: float, axes: int, noisiness: float) -> float:
    """Noise hides peaks from the model, so it calls for more scouts, and early."""
    early = _EARLY_SCOUTS * min(axes, 3) * noisiness * results**0.25
    late = _LATE_SCOUTS * noisiness * max(results ** (2 / 3) - _LONG_RUN ** (2 / 3), 0.0)
    return float(min(early, results / 4) + _LASTING_SCOUTS * results ** (2 / 3) + late)


def _doubts(process: GaussianProcess) -> Floats:
    """A point far above what the others predict for it may be the foot of a narrow peak."""
    residuals, variances = process.leave_one_out()
    excess: Floats = np.maximum(residuals, 0.0) ** 2 - _SURPRISING * variances
    return excess.clip(0)


def _are_sales(rows: Aggregates) -> bool:
    """Whether noisy results are nil or some amount, so that a lone large one is no surprise."""
    lone = rows.means[rows.repeats == 0]
    return bool(rows.scatters.any() and (lone == 0).sum() > 1 and len(np.unique(lone)) > 2)


def _optimism(setting: float, noisiness: float, results: float, maturity: float) -> Optimism:
    height = setting * (_DEVIATIONS - _FEWER_IN_NOISE * noisiness)
    age = math.log(results + 1) / _MOST_CURIOUS
    usual = height * math.sqrt(min(age, max(1 / age, _MOST_CURIOUS / _SETTLED)))
    return Optimism(usual, usual + maturity * (_BOLDNESS * height * math.sqrt(age) - usual))


class _Acquisition:
    """The search for the points with the highest upper bounds."""

    def __init__(self, search: _Search, fitted: GaussianProcess, maturity: float) -> None:
        self._search, self._fitted, points = search, fitted, search.rows.points
        self.process = believing(fitted, search.pending, np.ones(len(search.pending), np.int64))
        self.leaders = points[np.argsort(-fitted.fitted(), kind="stable")[:_LEADERS]]
        self._doubts = doubts = _doubts(fitted) * maturity * (not _are_sales(search.rows))
        self._odd = points[np.argsort(-doubts, kind="stable")[: min(np.count_nonzero(doubts), 4)]]

    def doubts(self, points: Floats) -> Floats:
        """Further variance: that of the nearest result."""
        if not len(self._odd):
            return np.zeros(len(points))
        nearness = self._fitted.kernel.between(self._search.rows.points, points)
        doubts: Floats = self._doubts[nearness.argmax(axis=0)]
        return doubts

    def best(
        self, earlier: Floats, finest: float, stretch: int, optimism: Optimism, aims_high: bool
    ) -> tuple[Floats, Optimism]:
        """The leaders and the most promising points, and the optimism that found them."""
        search, fitted, candidates = self._search, self._fitted, self._search.candidates
        near = [candidates.near(self.leaders, finest)]
        if stretch > 1 and len(others := np.vstack([self._odd.repeat(4, axis=0), earlier])):
            near.append(candidates.near(others, finest, evenly=True))
        pool = self.process.forecast(
            _distinct(np.vstack([self.leaders, *near, candidates.uniform()]))
        )
        allowed, doubts = search.allows(pool.points), self.doubts(pool.points)
        means, sds = np.where(allowed, pool.means, -math.inf), np.sqrt(pool.variances + doubts)
        if aims_high and allowed.any():
            # By the usual bounds, a peak once climbed may never be left.
            target = fitted.fitted().max() + _MARGIN * math.sqrt(fitted.signal_variance)
            needed = max(optimism.deviations, float(((target - means) / sds).min()))
            optimism = Optimism(needed, needed)

        def bounds(points: Floats) -> Floats:
            means, variances = self.process.predict(points)
            upper = means + optimism.deviations * np.sqrt(variances)
            return np.where(search.allows(points), upper, -math.inf)

        if stretch == 1:
            climbed = candidates.climbed(
                pool.points, means + optimism.deviations * sds, bounds, finest
            )
            pool = pool.joined(self.process.forecast(climbed))
            allowed = np.append(allowed, search.allows(climbed))
            doubts = np.append(doubts, self.doubts(climbed))
        room = min(2 * stretch - 1, _MOST_CANDIDATES)
        noise = fitted.noise_variance / max(1.0, stretch / _BUSY)
        chosen = pool.points[shortlist(pool, doubts, allowed, optimism, room, noise)]
        return _distinct(np.vstack([self.leaders[:3], chosen])), optimism


def next_plan(history: TrialHistory, preferences: Preferences, last: TrialPlan) -> TrialPlan:
    number, schedule, totals = last.number + 1, preferences.schedule, history.totals[0]
    search, trials = _Search(history, number), float(totals["results"] + totals["failures"])
    rows, maturity, results = search.rows, schedule.maturity(trials), schedule.memory(trials)
    stretch = schedule.stretch(results, maturity)
    flat = not len(rows.means) or not (np.ptp(rows.means) or rows.scatters.any())
    if flat or totals["results"] < FIRST_FIT / 2 or trials < FIRST_FIT:
        return scouting_plan(number, search.scouts(stretch))

    repeats, scatter = float(rows.repeats.sum()), float(rows.scatters.sum())
    exact, watchful = exactness(rows.means, repeats, scatter, preferences.exact)
    if last.exact and not history.discrete:
        # Nudged points are pooled as if they were repeats, and so would pass for noise.
        exact, watchful = True, False
    # While trials are few, one beside an old point tells as much as a repeat, and of a slope too.
    search.avoids_pending = stretch == 1
    search.avoids_tried = (
        (exact or (watchful and len(search.pending) > 0)) if history.discrete else stretch == 1
    )

    prior = hyperprior(rows.unordered, caution=maturity)
    fitted = fit_rewards(rows, prior, history.ascent, last.noise_variance, maturity)
    noise, signal = fitted.noise_variance, fitted.signal_variance
    noisiness, acquisition = noise / (noise + signal), _Acquisition(search, fitted, maturity)
    points, optimism = acquisition.best(
        earlier=last.points[last.tried][::-1],
        finest=min(0.3 / results, math.sqrt(noisiness)),
        stretch=stretch,
        optimism=_optimism(preferences.optimism, noisiness, results, maturity),
        aims_high=stretch == 1
        and trials >= _CLIMB
        and not (trials + len(search.pending)) % _AIM_EVERY,
    )
    wanted = preferences.scouting * maturity * _scouts_wanted(results, points.shape[1], noisiness)
    if math.isinf(totals["scouts"]):
        totals["scouts"] = wanted
    scouts = search.scouts(int(min(max(wanted - totals["scouts"], 0), stretch // 2)))
    if watchful and not repeats and trials >= _PROBE and stretch == 1 and not len(search.pending):
        scouts = acquisition.leaders[:1].copy()

    means, covariance = acquisition.process.joint(points)
    covariance += np.diag(acquisition.doubts(points))
    posterior = prior_process(read_only(covariance / signal), noise / signal)
    posterior.means[:] = (means - fitted.data.centre) / math.sqrt(signal)
    plan = _plan_with(number, stretch, scouts, points, posterior)
    plan.tried[:], plan.playable[:] = ~search.is_new(points), search.allows(points)
    plan.awaited[:] = np.isin(point_codes(points), point_codes(search.pending))
    if exact or len(search.failures.counts):
        plan.advisable[:] = np.isin(point_codes(points), point_codes(acquisition.leaders))
    if not plan.playable.any():
        # All has been tried, or nothing is likely to work.
        plan.playable[0], exact = True, exact and not history.discrete
    elif exact and history.discrete:
        stretch = min(stretch, int(plan.playable.sum()))
    allowance = preferences.scouting * _ALLOWANCE * results ** (2 / 3)
    return plan._replace(
        stretch=stretch,
        centre=fitted.data.centre,
        scale=math.sqrt(signal),
        noise_variance=noise,
        deviations=optimism.deviations,
        bold=optimism.bold,
        allowance=math.inf if preferences.identify else allowance,
        exact=bool(exact),
        watchful=bool(watchful),
    )
