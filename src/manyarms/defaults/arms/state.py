"""The default policy's rounds on arms."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.acquisition.surrogate import fit_rewards
from manyarms.core.arrays import Fields, Flags, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled
from manyarms.core.sampling import uniform_index
from manyarms.data.exactness import Exactness, exactness
from manyarms.data.tally import GroupTally
from manyarms.defaults.arms import fitting
from manyarms.defaults.arms.model import TIE_BREAK, ArmsModel
from manyarms.defaults.arms.monitor import KNOWN
from manyarms.defaults.arms.roster import Roster, new_roster
from manyarms.defaults.arms.tally import OfferTally, fade, new_tally, offer_key
from manyarms.defaults.settings import FIRST_FIT, Settings
from manyarms.models.bayesian_linear import fit_arms
from manyarms.models.coordinates import Coordinates
from manyarms.models.feasibility import retry_at
from manyarms.models.gp.process import Hyperprior, OptimiserState, hyperprior, new_optimiser

NO_MODEL, LINEAR, PROCESS = range(3)
# Below this maturity each trial counts, and the process is used wherever it can be.
_YOUNG = 0.1
# Later it takes over from the linear model once a misfit is this likely. On more axes than this,
# it does so only while it can hold every tried arm.
_MISFIT, _FEW_AXES = 0.95, 10
# Every so many times sqrt(t) rounds, a neglected arm may be played.
_LOOK_SPACING = 12.0

Note = tuple[int, int]  # the key of the set on offer, and the number of the ask


@compiled
class ArmsState(NamedTuple):
    settings: Settings
    coordinates: Coordinates
    prior: Hyperprior
    optimiser: OptimiserState
    tally: OfferTally
    model: ArmsModel
    mode: Fields  # what the last fit found, and the `asks` and `results` since
    available: Flags  # (K,)
    roster: Roster

    def select(self, rng: Generator, context: None) -> tuple[int, Note]:
        mode, roster, available = self.mode[0], self.roster, self.available
        if roster.jitters[0] == 0.0:
            for arm in range(len(available)):
                roster.jitters[arm] = TIE_BREAK * (1.0 - rng.random())
        key = offer_key(available)
        row, eligible, untried = self.tally.visit(key), available, False
        if mode["fresh"] or mode["barred"]:
            eligible, untried = roster.eligible, roster.narrow(available, mode["fresh"] != 0)
        self.model.predict(eligible, roster.jitters)
        if mode["kind"] == NO_MODEL and (untried or self.settings.identify or not mode["exact"]):
            arm = roster.least_tried(eligible, roster.jitters)
        elif mode["compares"] and not untried:
            arm = self._contender(rng, eligible)
        elif mode["exact"] and not untried:
            arm = roster.best_seen(eligible)
        else:
            arm = self._most_promising(rng, row)
        if roster.attempts[arm] > 0.0:
            mode["asked_repeats"] += 1
            mode["due"] |= mode["untested"]
        return arm, (key, self.annotate(arm, None)[1])

    def update(self, arm: int, reward: float, note: Note) -> None:
        mode, tally = self.mode[0], self.tally
        self._close(arm)
        self.roster.latest[arm], row = reward, tally.row_of(note[0])
        tally.monitor.arrive(note[1])
        mode["results"] += 1
        value = tally.record(row, arm, reward)
        self.model.add(arm, value)
        mode["due"] |= mode["flat"] and value != self.model.centre
        mode["due"] |= tally.monitor.state[0]["changed"]
        # An offer's level is measured again whenever its results have doubled.
        count = tally.arrivals[row]
        mode["due"] |= tally.has_offers() and count >= KNOWN and count & (count - 1) == 0

    def annotate(self, arm: int, context: None) -> Note:
        self.mode[0]["asks"] += 1
        self.mode[0]["all_asks"] += 1
        self.mode[0]["open"] += 1
        self.roster.awaited[arm] += 1
        self.roster.attempts[arm] += 1.0
        return 0, int(self.mode[0]["all_asks"])

    def recommend(self) -> int:
        mode, roster = self.mode[0], self.roster
        if mode["exact"] or mode["kind"] == NO_MODEL:
            return roster.best_seen(roster.workable)
        return self.model.surest(roster.workable)

    def needs_service(self) -> bool:
        mode = self.mode[0]
        asks = mode["asks"] if mode["kind"] == PROCESS else 0
        return bool(mode["due"] or max(asks, mode["results"]) >= mode["interval"])

    def service(self) -> "ArmsState":
        mode, tally = self.mode[0], self.tally
        if (decay := self.settings.forgetting.decay(mode["results"])) < 1:
            fade(tally, decay)
            self.roster.failures[:] *= decay
        summary, clock = tally.summary(), int(tally.sums[0]["results"])
        self.roster.attempts[:] = summary.counts + self.roster.awaited + self.roster.failures
        self._judge_exactness(summary)
        if mode["barred"] or self.roster.failures.any():
            self._bar_failing(summary, clock)
        model = self._fitted(summary, clock)
        if changed_at := tally.sums[0]["changed_at"]:
            # The new level is measured again whenever its results have doubled.
            mode["interval"] = min(mode["interval"], max(clock - changed_at, 1))
        # While most arms are untried, the search for a good one comes before any comparison.
        is_searching = mode["young"] and clock < len(self.available)
        mode["compares"] = self.settings.identify and not is_searching
        mode["asks"] = mode["results"] = mode["due"] = 0
        return self._replace(model=model)

    def learn(self, arms: Integers, rewards: Floats, contexts: None) -> "ArmsState":
        return self.learn_within(arms, rewards, [], np.full(len(arms), -1))

    def learn_within(
        self, arms: Integers, rewards: Floats, offers: list[Flags], places: Integers
    ) -> "ArmsState":
        tally, forgetting = self.tally, self.settings.forgetting
        recent = forgetting.remembered(len(arms))
        arms, rewards = np.array(arms[recent], np.int64), np.array(rewards[recent], float)
        self.roster.latest[arms] = rewards
        # An arm without a result may have been added since, and so starts another set on offer.
        keys = [offer_key(each) for each in (*offers, self.roster.latest > -math.inf)]
        rows = tally.make_rows(keys, places[recent] % len(keys), forgetting.memory(len(arms)))
        interval = max(int(min(self.settings.schedule.longest, len(arms) + 1)), 1)
        tally.record_all(rows, arms, rewards, interval, forgetting.decay(interval))
        tally.sums["results"] += recent.start
        self.mode["due"] = 1
        return self

    def cancel(self, arm: int, note: Note) -> None:
        self._close(arm)
        self.roster.attempts[arm] -= 1.0
        self.mode[0]["due"] |= self.mode[0]["kind"] == PROCESS

    def fail(self, arm: int, note: Note) -> None:
        self._close(arm)
        self.roster.failures[arm] += 1.0
        self.mode[0]["retry"] = retry_at(self.tally.sums[0]["results"])
        # Among many results of an arm, one failure changes nothing.
        self.mode[0]["due"] |= self.roster.failures[arm] > self.tally.totals[arm]

    def _close(self, arm: int) -> None:
        if self.roster.awaited[arm] > 0:
            self.roster.awaited[arm] -= 1
            self.mode[0]["open"] -= 1

    def _most_promising(self, rng: Generator, row: int) -> int:
        """The highest upper bound, once the open asks have been given results at random."""
        mode, awaited = self.mode[0], self.roster.awaited
        arm = self._neglected()
        if arm >= 0:
            return arm
        if mode["open"]:
            self.model.fantasise(rng, awaited, 0.0)
        arm = self.model.highest_bound(awaited, self.settings.optimism)
        return self.tally.control(row, arm, self.available, awaited)

    def _neglected(self) -> int:
        """Forced exploration: now and then the least tried arm, and otherwise -1."""
        mode, clock = self.mode[0], self.tally.sums[0]["results"]
        if mode["fresh"] or clock < mode["look_at"]:
            return -1
        rate = self.settings.forced_exploration + 1e-12
        mode["look_at"] = clock + _LOOK_SPACING * math.sqrt(clock) / rate
        arm = self.roster.least_tried(self.available, self.model.means)
        # Each arm gets a result, and one more whenever the rounds have grown a hundredfold.
        due = max(math.log(clock / len(self.available)) / math.log(100), 0.5)
        return arm if self.roster.attempts[arm] < due else -1

    def _contender(self, rng: Generator, eligible: Flags) -> int:
        """With equal chances, either of the top two in a draw from the posterior, or a challenger.

        An arm with under (sqrt(t) - K) / 2 results is the challenger however bad it looks, as in
        the tracking rule of Garivier and Kaufmann (2016).
        """
        model, roster, arms = self.model, self.roster, len(eligible)
        model.fantasise(rng, roster.awaited, math.inf)
        leader, second = model.top_two()
        model.predict(eligible, roster.jitters)
        third = roster.least_tried(eligible, model.means)
        if 2.0 * roster.attempts[third] >= math.sqrt(self.tally.sums[0]["results"]) - arms:
            borrowed = float(arms if len(self.coordinates.unordered) else 0)
            third = model.challenger(leader, roster.attempts, borrowed)
        place = uniform_index(rng, 2 if third in (leader, second) else 3)
        return (leader, second, third)[place]

    def _judge_exactness(self, summary: GroupTally) -> None:
        mode, roster, tried = self.mode[0], self.roster, summary.counts > 0
        counts, means, rss = (column[tried] for column in summary)
        found = exactness(
            means, rss, (counts - 1).clip(0), mode["asked_repeats"], self.settings.exact
        )
        mode["flat"] = not (len(means) and (rss.any() or np.ptp(means)))
        mode["exact"], mode["untested"] = found >= Exactness.PRESUMED, found.wants_repeats
        # One open repeat is enough to find out.
        awaits_repeat = ((roster.awaited > 0) & (roster.attempts > 1)).any()
        mode["fresh"] = mode["exact"] or (mode["untested"] and awaits_repeat)

    def _bar_failing(self, summary: GroupTally, clock: int) -> None:
        """Arms like those that have failed. The study itself withholds an arm that mostly fails."""
        roster = self.roster
        failures = roster.failures * (clock < self.mode[0]["retry"])
        roster.workable[:] = fitting.likely_to_work(self.coordinates, summary, failures)
        self.mode[0]["barred"] = not roster.workable.all()

    def _fitted(self, summary: GroupTally, clock: int) -> ArmsModel:
        (tried,) = np.nonzero(summary.counts)
        mode, schedule, coordinates = self.mode[0], self.settings.schedule, self.coordinates
        axes, results = len(coordinates.unordered), float(summary.counts.sum())
        maturity, was_process = schedule.maturity(clock), mode["kind"] == PROCESS
        mode["young"] = axes > 0 and maturity < _YOUNG
        centre = float(summary.means[tried[0]]) if len(tried) else 0.0
        if not (mode["young"] or coordinates.curved):
            means = summary.means - centre
            fit = fit_arms(coordinates.features[:, :-1], summary.counts, means, summary.rss.sum())
            fits = axes > _FEW_AXES and len(tried) > fitting.MOST_ROWS
            if not axes or fits or fit.misfit_chance < _MISFIT:
                mode["kind"], mode["interval"] = LINEAR, schedule.interval(results)
                return fitting.linear_model(coordinates, summary, centre, fit)
        mode["interval"] = interval = schedule.interval(results, maturity)
        if mode["flat"] or clock < FIRST_FIT / 2 or clock + self.roster.failures.sum() < FIRST_FIT:
            mode["kind"] = NO_MODEL
            return fitting.blank_model(len(self.roster.latest))._replace(centre=centre)
        mode["kind"], arms = PROCESS, fitting.most_telling(summary)
        rows = fitting.arm_rows(coordinates, summary, arms)
        last_noise = self.model.noise_sd**2 if was_process else 0.0
        process = fit_rewards(rows, self.prior, self.optimiser, last_noise, maturity)
        return fitting.process_model(
            coordinates, summary, (process, arms), self.roster.awaited, interval
        )


def arms_state(coordinates: Coordinates, settings: Settings) -> ArmsState:
    arms, prior = len(coordinates.points), hyperprior(coordinates.unordered, nugget=True)
    flags = ("due", "flat", "exact", "untested", "fresh", "barred", "young", "compares")
    counters = dict.fromkeys(
        ("kind", "interval", "asks", "all_asks", "asked_repeats", "results", "open", *flags), 0
    )
    return ArmsState(
        settings=settings,
        coordinates=coordinates,
        prior=prior,
        optimiser=new_optimiser(prior),
        tally=new_tally(arms),
        model=fitting.blank_model(arms),
        mode=fields(**counters, retry=0, look_at=_LOOK_SPACING**2),
        available=np.ones(arms, bool),
        roster=new_roster(arms),
    ).service()
