"""What real results do, on every kind of space. A line in `KINDS` enrols a kind here."""

import dataclasses

import numpy as np
import pytest
from problems.worlds import WORLDS, Bounded, Rows, falling, rising

from manyarms.study.kinds import KINDS

pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.fixture(params=KINDS, ids=lambda kind: kind.__name__)
def world(request):
    if isinstance(world := WORLDS[request.param], str):
        pytest.skip(world)
    return world


@pytest.fixture
def valued(world):
    if world.is_duel:
        pytest.skip("a duel gives only a winner, which has no size, level or noise to get wrong")
    return world


@pytest.fixture
def unbounded(valued):
    if isinstance(valued, Bounded):
        pytest.skip("the default on plain arms needs bounds, within which any result is expected")
    return valued


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def said(verdict, words):
    return any(words in note for note in verdict.notes)


def covers(world, verdict, mean=rising, width=1.0):
    (low, high), truth = verdict.interval, mean(world.answer(verdict))
    return low < truth < high < low + width


def test_clean_results(world, rng):
    study = world.study()
    asked, verdict = world.play(study, rng, 120), study.recommend()
    assert asked[60:].max(axis=1).mean() > 0.7 and world.answer(verdict) > 0.8
    assert not any(said(verdict, each) for each in ("fail", "outlier", "changed", "no preference"))


@pytest.mark.parametrize("fails", [lambda x: x > 0.8, lambda x: x < 0.2], ids=["best", "worst"])
def test_an_option_or_region_that_always_fails(world, rng, fails):
    study = world.study()
    asked, verdict = world.play(study, rng, 200, fails=fails), study.recommend()
    failed = fails(asked).any(axis=1)
    # The edge of a region must be found by trial, and the best point that works lies on it.
    assert failed.mean() <= (0.1 if world.options == "members" else 0.2)
    assert world.answer(verdict) >= 0.5 and not fails(world.answer(verdict))
    assert said(verdict, "of 200 failed") == failed.any()


def test_failures_that_strike_anywhere_single_out_nothing(world, rng):
    study = world.study()
    asked = world.play(study, rng, 200, fails=lambda x: rng.random() < 0.2)
    assert asked[100:].max(axis=1).mean() > 0.7 and world.answer(study.recommend()) > 0.8


def test_an_outage_counts_against_nothing(world, rng):
    study = world.study()
    world.play(study, rng, 30, fails=lambda x: True)
    asked = world.play(study, rng, 120)
    assert asked[60:].max(axis=1).mean() > 0.7 and world.answer(study.recommend()) > 0.8


def test_an_option_that_stops_working_and_comes_back(world, rng):
    if world.options == "points" or isinstance(world, Rows):
        pytest.skip("where points fail is learnt from all trials alike, whenever they came")
    study = world.study()
    world.play(study, rng, 150)
    assert (world.play(study, rng, 100, fails=lambda x: x > 0.8) > 0.8).any(axis=1).mean() <= 0.2
    assert world.answer(study.recommend()) < 0.8 and said(study.recommend(), "have been failing")
    world.play(study, rng, 200)
    assert world.answer(study.recommend()) > 0.8


@pytest.mark.parametrize(
    "typos", [[9000], [-9000], [900, 90_000], [900, 1100], [900, -900]], ids=str
)
def test_typos(unbounded, rng, typos):
    world, study, clean = unbounded, unbounded.study(), unbounded.study()
    world.play(study, rng, 60)
    for typo in typos:
        action = world.action(abs((typo < 0) - rng.random() / 10), rng)
        study.observe(action, typo, context=world.context(rng))
    asked, verdict = world.play(study, rng, 100), study.recommend()
    assert (asked > 0.75).mean() > (world.play(clean, rng, 160)[60:] > 0.75).mean() - 0.15
    assert world.answer(verdict) > 0.75
    assert sum("outlier" in note for note in verdict.notes) == len(typos) and not verdict.decided


def test_a_typo_in_the_first_result(unbounded, rng):
    world, study = unbounded, unbounded.study()
    study.observe(world.action(0.0, rng), 9000, context=world.context(rng))
    asked, verdict = world.play(study, rng, 160), study.recommend()
    assert (asked[60:] > 0.75).mean() > 0.8 and world.answer(verdict) > 0.75


def test_large_results_that_recur_count(unbounded, rng):
    world, study = unbounded, unbounded.study()
    past = world.past(rng, 200)
    for row, (action, value, context) in enumerate(past):
        if world.position(action, context) < 0.3 and row % 3 == 0:
            past[row] = action, value + 100, context
    study.observe_many(past)
    assert world.answer(study.recommend()) < 0.3 and not said(study.recommend(), "outlier")
    assert world.play(study, rng, 1, lambda x: 42 - 30 * x).mean() < 0.5


@pytest.mark.parametrize("copies", [1, 100], ids=["a row", "the table"])
def test_copied_rows(valued, rng, copies):
    world, past = valued, valued.past(rng, 100)
    study = world.study(results=past + sorted(past, key=lambda row: -row[1])[:copies])
    verdict, plain = study.recommend(), world.study(results=past).recommend()
    # Twice the results halve the allowance for one that has not come, which bounds add.
    share = 0.5 if "bounds" in world.create_with else 0.6
    assert not said(verdict, "exact") and np.ptp(verdict.interval) > share * np.ptp(plain.interval)
    assert verdict.estimate == pytest.approx(plain.estimate, abs=0.05)
    assert (world.play(study, rng, 40) > 0.75).mean() > 0.6


def test_a_huge_offset(valued, rng):
    def mean(position):
        return 1e9 + rising(position)

    world, bounds = valued, valued.create_with.get("bounds")
    study = world.study(bounds=bounds and tuple(np.add(bounds, 1e9)))
    asked, verdict = world.play(study, rng, 120, mean), study.recommend()
    assert asked[60:].mean() > 0.7 and world.answer(verdict) > 0.8
    assert covers(world, verdict, mean) and not said(verdict, "exact")


def test_a_huge_penalty(unbounded, rng):
    world = unbounded
    if world.options == "members":
        pytest.skip("of three options, one that is far worse is no different from a poor one")
    past = world.past(rng, 100)
    past = [
        (at, -1e9 if world.position(at, None) < 0.15 else y, context) for at, y, context in past
    ]
    verdict = world.study(results=past).recommend()
    assert world.answer(verdict) > 0.8 and covers(world, verdict) and said(verdict, "penalties")


@pytest.mark.parametrize("declared", [False, True], ids=["found", "declared"])
def test_exact_results(valued, rng, monkeypatch, declared):
    world, study = valued, valued.study(exact=declared)
    monkeypatch.setattr(world, "value", lambda rng, means: means[0])
    asked, verdict = world.play(study, rng, 100), study.recommend()
    assert asked[50:].mean() > 0.7 and world.answer(verdict) > 0.95
    low, high = verdict.interval
    assert low - 1e-9 <= rising(world.answer(verdict)) <= high + 1e-9
    # Three values that never vary may yet have a rare exception.
    assert high < low + (0.3 if declared or world.options == "points" else 2)


def test_options_that_change_places(world, rng):
    study = world.study()
    for day in range(12):
        study.observe_many(world.past(rng, 50, rising if day < 9 else falling))
        assert day != 8 or not said(study.recommend(), "changed")
    verdict = study.recommend()
    assert world.answer(verdict) < 0.2 and said(verdict, "results changed")
    assert world.leader(study.status()) < 0.2


def test_a_half_life_follows_options_that_change_places(world, rng):
    usual = world.study().policy
    if not hasattr(usual, "half_life"):
        pytest.skip(f"{type(usual).__name__} cannot forget, so only the verdict follows a change")
    study = world.study(dataclasses.replace(usual, half_life=20))
    world.play(study, rng, 100)
    asked = world.play(study, rng, 160, falling)
    assert asked[-50:].mean() < 0.3 and world.answer(study.recommend()) < 0.3


def test_a_drifting_level(valued, rng):
    """Poor options come late, when all results are high."""
    world, study = valued, valued.study()
    for day in range(20):
        past = world.past(rng, 60, lambda x, day=day: rising(x) + day / 6)
        lateness = [abs(world.position(at, context) - 1 + day / 19) for at, _, context in past]
        study.observe_many(
            [row for row, late in zip(past, lateness, strict=True) if rng.random() > 0.9 * late]
        )
    verdict = study.recommend()
    assert world.answer(verdict) > 0.8 and covers(world, verdict, lambda x: rising(x) + 19 / 6, 1.5)
    assert said(verdict, "drifted") or said(verdict, "changed")


def test_the_default_keeps_to_the_best_as_the_level_drifts(valued, rng):
    study = valued.study()
    days = [
        valued.play(study, rng, 10, lambda x, day=day: rising(x) - day / 20) for day in range(20)
    ]
    assert np.mean(days[10:]) > 0.7 and valued.answer(study.recommend()) > 0.75


def test_groups_by_a_tag(world, rng):
    """Each has its own results, and its own failures."""
    study = world.study()
    for north, south in zip(world.past(rng, 60, falling), world.past(rng, 60), strict=True):
        for site, (action, value, context) in ("north", north), ("south", south):
            study.observe(action, value, context=context, tags={"site": site})
    for _ in range(60):
        best = world.action(1.0, rng)
        action = (best, world.action(0.5, rng)) if world.is_duel else best
        study.fail(study.observe(action, 1.0, context=world.context(rng), tags={"site": "north"}))
    groups = dict(list(study.status(by="site").groupby("site")))
    assert world.leader(groups["north"]) < 0.3 and world.leader(groups["south"]) > 0.7
    assert "failures" not in groups["south"] or not groups["south"]["failures"].any()
