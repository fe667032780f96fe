"""Studies with results as businesses have them: late, skewed, repeated and summed.

Each story plays one study through the public interface, and yields after every batch. It is played
on `Arms`, and on `ContextArms` whose visitors come from three groups that respond alike.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import manyarms as ma
from manyarms import linear

GROUPS = ["north", "south", "west"]


class Stage:
    """A study, and the means of its arms."""

    def __init__(self, rng, has_contexts):
        self.rng, self.has_contexts = rng, has_contexts
        self.shows: Callable[[Any], bool] | None = None
        """Whether the last verdict says what the story is about."""

    def create(self, means, identify=False, **options):
        self.means, names = means, list(means)
        space = linear.Arms(names=names)
        if self.has_contexts:
            space = linear.ContextArms(names, categories=["group"])
        policy, seed = linear.recommended(identify=identify), int(self.rng.integers(2**31))
        self.study = ma.Study.create(None, space, policy, seed=seed, **options)

    def ask(self, count):
        if not self.has_contexts:
            return self.study.ask_many(count)
        sizes = self.rng.multinomial(count, [1 / 3] * 3).tolist()
        asks = [(size, {"group": group}) for size, group in zip(sizes, GROUPS, strict=True) if size]
        return [ticket for ask in asks for ticket in self.study.ask_many(*ask)]

    def observe(self, table, group=None):
        table = pd.DataFrame(table)
        if self.has_contexts:
            table["group"] = self.rng.choice(GROUPS, len(table)) if group is None else group
        self.study.observe_many(table)

    def split(self, count):
        return self.rng.choice(list(self.means), count)

    def of(self, arms):
        return pd.Series(arms).map(self.means).to_numpy()


def growing(first, total):
    """Batches that each add half again, since a rare outcome misleads most at the start."""
    done = 0
    while done < total:
        yield (size := min(max(first, done // 2), total - done))
        done += size


def skewed(draws, means, total, **options):
    def story(stage):
        stage.create(means, identify=True, **options)
        for size in growing(30, total):
            for ticket in stage.ask(size):
                stage.study.tell(ticket.id, draws[ticket.action](stage.rng))
            yield

    return story


ORDERS = {"A": lambda rng: 10 * (rng.random() < 0.2), "B": lambda rng: 300 * (rng.random() < 0.01)}
TIMEOUTS = {
    "A": lambda rng: 1000 if rng.random() < 0.03 else rng.normal(95, 5),
    "B": lambda rng: rng.normal(100, 5),
}
SCORES = {
    "A": lambda rng: 0 if rng.random() < 0.1 else rng.normal(0.85, 0.02),
    "B": lambda rng: rng.normal(0.78, 0.02),
}
LOGNORMALS = {
    "A": lambda rng: rng.lognormal(-(0.25**2) / 2, 0.25),
    "B": lambda rng: min(1.1 * rng.lognormal(-(1.5**2) / 2, 1.5), 1000),
}


def fifteen_scores(stage):
    stage.create({"A": 0.765, "B": 0.5}, bounds=(0, 1))
    values = [SCORES["A"](stage.rng) for _ in range(15)] + [0.5] * 3
    stage.observe({"arm": ["A"] * 15 + ["B"] * 3, "value": values})
    yield


def replicates(stage):
    """One arm is three times as noisy as the other."""
    stage.create({"A": 0.0, "B": 0.0}, gaussian=True)
    for size in growing(1, 40):
        stage.observe({"arm": ["A", "B"] * size, "value": stage.rng.normal(0, [1, 3] * size)})
        yield


def late_clicks(rates, delays, silence, batch):
    """A click comes after its arm's delay, in batches. After `silence`, a ticket is told 0."""

    def story(stage):
        stage.create(rates, identify=True)
        due = {}
        for now in range(10):
            for ticket in stage.ask(batch):
                clicks = stage.rng.random() < rates[ticket.action]
                wait = delays[ticket.action] if clicks else silence
                due.setdefault(now + wait, []).append((ticket.id, float(clicks)))
            for result in due.pop(now, []):
                stage.study.tell(*result)
            yield

    return story


def days(stage, rates, visitors, first="2025-03-03"):
    """Daily totals. `rates` and `visitors` give each arm's, from the number of the day."""
    groups = GROUPS if stage.has_contexts else [None]
    for day, date in enumerate(pd.date_range(first, periods=28)):
        rows = [(arm, group) for arm in stage.means for group in groups]
        counts = [stage.rng.poisson(visitors(arm, day) / len(groups)) for arm, _ in rows]
        wins = stage.rng.binomial(counts, [rates(arm, day) for arm, _ in rows])
        table = pd.DataFrame(rows, columns=["variant", "group"])
        yield table.assign(date=date, visitors=counts, conversions=wins).dropna(axis=1)


def _load(stage, tables):
    stage.study.observe_many(pd.concat(tables))


def _weekly(stage, tables):
    for first in range(0, len(tables), 7):
        _load(stage, tables[first : first + 7])
        yield


def ramped_totals(stage):
    """B's share rises from a tenth to nine tenths while all rates fall, so plain means favour A."""
    stage.create({"A": 0.05, "B": 0.055})

    def visitors(arm, day):
        share = 0.1 + 0.8 * day / 27
        return 6000 * (share if arm == "B" else 1 - share)

    tables = days(stage, lambda arm, day: stage.means[arm] + 0.001 * (27 - day), visitors)
    yield from _weekly(stage, list(tables))


def summaries(stage):
    stage.create({"A": 10.0, "B": 10.0})
    for week in range(6):
        values = stage.rng.lognormal(math.log(10) - 1.125, 1.5, (6, 1500))
        table = {"arm": ["A", "B"] * 3, "week": week, "region": np.repeat(GROUPS, 2), "users": 1500}
        table |= {"mean": values.mean(axis=1), "sd": values.std(axis=1, ddof=1)}
        stage.observe(table, table["region"])
        yield


def nightly_reloads(stage):
    stage.create({"A": 0.05, "B": 0.05})
    tables = list(days(stage, lambda *_: 0.05, lambda *_: 2000))
    for night in range(1, 9):
        _load(stage, tables[:night])
        yield


def weekly_rhythm(stage):
    """The look is on a Sunday."""
    stage.create({"A": 0.03, "B": 0.036})
    tables = days(stage, lambda arm, day: stage.means[arm] + 0.02 * (day % 7 < 5), lambda *_: 8000)
    _load(stage, tables)
    whole = stage.means["B"] + 0.02 * 5 / 7
    stage.shows = lambda verdict: abs((verdict.overall or verdict.estimate) - whole) < 0.002
    yield


def repeat_visits(stage):
    """Some users come dozens of times, and each has a rate of their own."""
    stage.create({"A": 0.2, "B": 0.2})
    for batch in range(6):
        visits = np.minimum(stage.rng.zipf(2, 60), 60)
        users = np.repeat(np.arange(60), visits)
        clicks = stage.rng.random(len(users)) < stage.rng.beta(0.2, 0.8, 60)[users]
        table = {
            "user_id": users + 60 * batch,
            "arm": stage.split(60)[users],
            "value": 1.0 * clicks,
        }
        stage.observe(table, stage.rng.choice(GROUPS, 60)[users])
        yield


def ten_inputs(stage):
    """Each prompt suits some inputs, and neither is better on inputs in general."""
    stage.create({"A": 0.0, "B": 0.0}, gaussian=True)
    means = (stage.rng.normal(0, 1, (10, 1)) + stage.rng.normal(0, 0.5, (10, 2))).ravel()
    table = {"input": np.repeat(np.arange(10), 2), "arm": ["A", "B"] * 10}
    for _ in range(6):
        repeats = pd.concat([pd.DataFrame(table)] * 5)
        stage.observe(repeats.assign(value=np.tile(means, 5) + stage.rng.normal(0, 0.5, 100)))
        yield


def shared_inputs(stage):
    stage.create({"A": 0.0, "B": 0.0, "C": 0.3, "D": 0.0, "E": 0.0})
    for batch in range(6):
        arms, inputs = np.tile(list(stage.means), 50), np.repeat(np.arange(50), 5)
        values = stage.of(arms) + stage.rng.normal(0, 2, 50)[inputs] + stage.rng.normal(0, 0.5, 250)
        stage.observe({"input": inputs + 50 * batch, "arm": arms, "value": values})
        yield


def lost_rows(stage):
    stage.create({"A": 0.1, "B": 0.1}, shares={"A": 0.5, "B": 0.5})
    stage.shows = lambda verdict: any("split" in note for note in verdict.notes)
    for size in growing(400, 4000):
        arms, buys = stage.split(size), stage.rng.random(size) < 0.1
        is_kept = buys | (arms == "A") | (stage.rng.random(size) < 0.75)
        stage.observe({"arm": arms[is_kept], "value": 1.0 * buys[is_kept]})
        yield


def two_winners(stage):
    stage.create({"A": 0.05, "B": 0.065, "C": 0.065}, control="A")
    stage.shows = lambda verdict: sum("beats the control" in note for note in verdict.notes) == 2
    yield from _weekly(stage, list(days(stage, lambda arm, _: stage.means[arm], lambda *_: 1000)))


def one_large_order(stage):
    stage.create({"A": 5.0, "B": 10.0})
    for batch in range(3):
        arms = stage.split(1200)
        values = (stage.rng.random(1200) < stage.of(arms) / 50) * stage.rng.gamma(9, 50 / 9, 1200)
        if not batch:
            values[(arms == "B").argmax()] = 5000
        stage.observe({"arm": arms, "value": values})
        yield


def forecast(stage):
    """A quarter of the way through a test that usually takes 450 results."""
    stage.create({"A": 0.0, "B": 0.3})
    arms = stage.split(4000)
    table = pd.DataFrame({"arm": arms, "value": stage.of(arms) + stage.rng.normal(size=4000)})
    stage.observe(table[: (done := 110)])
    fewest, most = stage.study.recommend().remaining_range or (0, 0)
    # Two looks settle it: whether it is decided just before the range begins, and by its end.
    stage.observe(table[done : (early := done + max(fewest - 1, 1))])
    is_early = fewest > 2 and stage.study.recommend().decided
    stage.shows = lambda verdict: not is_early and (verdict.decided or not most)
    if most and early < done + most:
        stage.observe(table[early : done + most])
    yield


class Story(NamedTuple):
    name: str
    play: Callable[[Stage], Iterator[None]]
    has_true_rows: bool = True
    """Whether the study is given all that happened, so that its interval can hold."""


_ORDERS, _TIMEOUTS = {"A": 2.0, "B": 3.0}, {"A": 122.15, "B": 100.0}
_SCORES, _LOGNORMALS = {"A": 0.765, "B": 0.78}, {"A": 1.0, "B": 1.1}
STORIES = [
    Story("Rare large orders, bounds", skewed(ORDERS, _ORDERS, 1500, bounds=(0, 300))),
    Story("Timeouts, bounds", skewed(TIMEOUTS, _TIMEOUTS, 1500, bounds=(0, 1000), goal="minimize")),
    Story("Timeouts", skewed(TIMEOUTS, _TIMEOUTS, 700, goal="minimize")),
    Story("Scores with zeros, bounds", skewed(SCORES, _SCORES, 450, bounds=(0, 1))),
    Story("Scores with zeros", skewed(SCORES, _SCORES, 450)),
    Story("Lognormal spreads, bounds", skewed(LOGNORMALS, _LOGNORMALS, 450, bounds=(0, 1000))),
    Story("Lognormal spreads", skewed(LOGNORMALS, _LOGNORMALS, 450)),
    Story("Fifteen scores, bounds", fifteen_scores),
    Story(
        "Clicks told as they come", late_clicks({"A": 0.03, "B": 0.03}, {"A": 0, "B": 0}, 3, 200)
    ),
    Story("The better arm is slower", late_clicks({"A": 0.2, "B": 0.3}, {"A": 0, "B": 3}, 0, 200)),
    Story("Daily totals, with a ramp", ramped_totals),
    Story("Equal means, with deviations", summaries),
    Story("Equal totals, loaded nightly", nightly_reloads),
    Story("A weekly rhythm", weekly_rhythm),
    Story("Equal arms, repeat visits", repeat_visits),
    Story("Equal prompts on ten inputs", ten_inputs),
    Story("Five prompts on 300 inputs", shared_inputs),
    Story("Equal arms, lost non-buyers", lost_rows, has_true_rows=False),
    Story("Two variants above the control", two_winners),
    Story("One order of 5,000", one_large_order),
    Story("The forecast", forecast),
    Story("Equal arms, a few replicates, gaussian", replicates),
]


class Outcome(NamedTuple):
    wrong: float
    """It was decided, at some look, for an arm that is not the one best."""
    decided: float
    """Rightly."""
    covers: float
    shows: float


def outcome(story, has_contexts, seed):
    stage, winner = Stage(np.random.default_rng([seed, STORIES.index(story)]), has_contexts), None
    for _ in story.play(stage):
        if (
            winner is None
            and stage.study.result_count
            and (found := stage.study.recommend()).decided
        ):
            winner = found.action
    verdict, sign = stage.study.recommend(), -1 if stage.study.goal == "minimize" else 1
    rewards = {arm: sign * mean for arm, mean in stage.means.items()}
    is_right = winner is not None and sum(each >= rewards[winner] for each in rewards.values()) == 1
    low, high = verdict.interval
    return Outcome(
        winner is not None and not is_right,
        is_right,
        low <= stage.means[verdict.action] <= high,
        stage.shows(verdict) if stage.shows else np.nan,
    )


def outcomes(story, has_contexts, runs):
    found = [outcome(story, has_contexts, seed) for seed in range(runs)]
    return Outcome(*np.array(found, float).T)
