import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from manyarms.data.exactness import Exactness, exactness
from manyarms.data.failures import reliability_of
from manyarms.data.forgetting import Forgetting
from manyarms.data.outliers import empty_quarantine, fence_of, penalty_floor
from manyarms.data.pooling import distinct, sites_of
from manyarms.data.results import Results
from manyarms.data.tally import tally


def outliers(values):
    return np.flatnonzero(values != values.clip(*fence_of(values))).tolist()


def test_long_tails_are_seldom_taken_for_outliers():
    rng = np.random.default_rng(0)
    for draw in (lambda: rng.standard_t(2, 200), lambda: rng.lognormal(0, 1.5, 200)):
        assert sum(len(outliers(draw())) for _ in range(500)) <= 5
    assert outliers(np.r_[-1e9, rng.normal(size=20), 1e3]) == [0, 21]
    assert not outliers(np.r_[np.zeros(100), 50.0])


def test_far_results_count_once_they_recur():
    usual = np.random.default_rng(0).normal(size=100)
    assert len(outliers(np.r_[usual, 900, 1100])) == 2 == len(outliers(np.r_[usual[:20], 900, 9e4]))
    assert not outliers(np.r_[usual, 900, 1000, 1100]) + outliers(np.r_[usual[:20], 900, 1100])


@given(
    st.integers(0, 60),
    st.lists(st.sampled_from([900, 1100, -900, 9e4]), max_size=5),
    st.integers(0, 99),
)
def test_the_stream_has_the_fence_of_the_array_and_loses_no_result(count, far, seed):
    rng = np.random.default_rng(seed)
    values, stream, rows = (
        rng.permutation(np.r_[rng.normal(size=count), far]),
        empty_quarantine(1),
        [],
    )
    for row, value in enumerate(values):
        stream.add(np.array([row]), value, 1.0)
        for _ in range(stream.ready()):
            slot = stream.release()
            rows.append(stream.places[slot, 0])
            assert stream.values[slot] == values[int(rows[-1])]
    assert stream.fence() == fence_of(values)
    assert sorted([*rows, *stream.held()[0][:, 0]]) == list(range(len(values)))


def test_penalties_count_as_merely_the_worst():
    means = np.r_[np.linspace(0, 1, 20), [-1e9] * 30]
    assert penalty_floor(means, 0 * means, 0 * means) == -1
    assert penalty_floor(means.clip(-50), 0 * means, 0 * means) == -np.inf


def test_only_repeats_that_were_asked_for_show_exactness():
    means, rss, dof = np.random.default_rng(0).normal(size=20), np.zeros(20), np.ones(20)
    assert exactness(means, rss, dof, 0, False) == Exactness.UNTESTED
    assert exactness(means, rss, dof, 3, False) == Exactness.SHOWN
    for shifted in means + 1e9, np.r_[means[1:], 1e9]:
        assert exactness(shifted, rss + 0.01, dof, 3, False) == Exactness.NOISY


def test_a_failed_duel_is_blamed_on_the_item_that_has_not_worked():
    duels, failed = np.array([[0, 1], [0, 2], [2, 1]]), np.array([False, True, True])
    assert reliability_of(duels, failed, 3).failed.tolist() == [0, 0, 2]


def test_the_window_has_the_mean_age_of_the_weights():
    forgetting = Forgetting(100.0)
    age = np.average(np.arange(5000)[::-1], weights=forgetting.weights(5000))
    assert (5000 - forgetting.window_start(5000)) / 2 == pytest.approx(age, abs=1)


def test_a_column_is_read_only_when_it_is_used_and_then_once():
    reads = []
    table = Results(lambda name: reads.append(name) or np.arange(5), values=np.arange(5.0))
    part = table.take(slice(1, None)).replace(values=np.ones(4)).take(np.array([0, 3]))
    assert part.values.tolist() == [1, 1] and not reads
    assert part.ids.tolist() == [1, 4] and len(table.ids) == 5 and reads == ["ids"]


@pytest.mark.parametrize("count", [500, 10_000])
def test_sites_keep_the_mean_of_their_points_and_part_the_categories(count):
    rng = np.random.default_rng(0)
    points, places = distinct(
        np.c_[rng.random(count), rng.integers(3, size=count) / 2].repeat(2, 0)
    )
    sites = sites_of(points, np.bincount(places), np.array([False, True]), 30)
    assert len(points) == count and len(sites.points) == 30
    assert (sites.points[sites.places, 1] == points[:, 1]).all()
    assert sites.points[:, 0] == pytest.approx(tally(sites.places, points[:, 0], 30).means)
