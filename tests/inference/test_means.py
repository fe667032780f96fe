import numpy as np
import pytest
from scipy import stats

from manyarms.data.results import Results
from manyarms.data.tally import tally
from manyarms.inference.intervals import margins, support_of
from manyarms.inference.sequential import boundary, contrasts, pairs
from manyarms.inference.stretches import cells


def timeline(arms, values, times=None, offers=None):
    return Results({"times": times, "offer_codes": offers}.get, actions=arms, values=values)


@pytest.mark.parametrize(("wins", "count"), [(0, 5), (1, 1), (3, 40), (30, 1000), (12, 12)])
def test_the_interval_for_clicks_is_clopper_and_pearsons(wins, count):
    groups, values = np.zeros(count, np.int64), 1.0 * (np.arange(count) < wins)
    support = support_of(values, None, 1)
    down, up = margins(tally(groups, values, 1), groups, values, support, 0.025)[:, 0]
    exact = stats.binomtest(wins, count).proportion_ci()
    assert (wins / count - down, wins / count + up) == pytest.approx(tuple(exact), abs=1e-6)


def test_the_interval_for_one_group_is_at_least_students():
    groups, values = np.zeros(12, np.int64), np.random.default_rng(0).normal(size=12)
    found = margins(tally(groups, values, 1), groups, values, support_of(values, None, 1), 0.025)
    student = stats.t.ppf(0.975, 11) * stats.sem(values)
    assert (student * 0.999 < found).all() and (found < 1.4 * student).all()


def test_a_random_walk_passes_the_boundary_no_more_often_than_the_risk():
    steps = np.arange(1.0, 2001.0)
    walks = np.random.default_rng(0).standard_normal((1000, 2000)).cumsum(axis=1)
    assert 0.04 < (walks > boundary(steps, 0.1) * np.sqrt(steps)).any(axis=1).mean() < 0.1


def test_the_statistic_is_mantel_and_haenszels():
    rng = np.random.default_rng(0)
    days = np.repeat(np.arange(6), 100)
    arms = 1 * (rng.random(600) < 0.2 + 0.1 * days)
    values = 1.0 * (rng.random(600) < 0.1 + 0.1 * days)
    excess = variance = 0.0
    for day in range(6):
        first, wins = arms[days == day] == 0, values[days == day]
        law = stats.hypergeom(100, int(wins.sum()), first.sum())
        excess, variance = excess + wins[first].sum() - law.mean(), variance + law.var()
    found = contrasts(pairs(cells(timeline(arms, values, 100 * days), 2), 0), 2)
    gap, (a, b, c) = found.gaps[1], found.variances[:, 0, 1]
    assert gap / np.sqrt(a - 2 * b * gap + c * gap**2) == pytest.approx(excess / variance**0.5)


def test_the_ends_of_a_confidence_sequence_are_where_the_test_just_passes():
    rng = np.random.default_rng(0)
    arms = 1 * (rng.random(500) < 0.2)
    found = contrasts(pairs(cells(timeline(arms, rng.lognormal(arms)), 2), 0), 2)
    low = found.intervals(0.05)[0][1]
    assert found.growths(-low + 1e-6, 0.05)[0, 1] == 1 < found.growths(-low - 1e-6, 0.05)[0, 1]


def test_a_stretch_holds_one_offer_and_never_splits_a_batch():
    rng = np.random.default_rng(0)
    offers, batches = rng.integers(3, size=40).repeat(25), np.arange(1000) // 25
    arms = np.arange(1000) % 2
    for values in (offers, batches):
        found = cells(timeline(arms, 1.0 * values, 25 * batches, offers), 2)
        assert (np.bincount(found.stretches, found.results.counts) % 25 == 0).all()
        assert found.results.rss.any() == (values is batches)
