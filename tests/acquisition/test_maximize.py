"""The one search, and the domains that it keeps to."""

import numpy as np
import pytest

from manyarms import continuous
from manyarms.acquisition.maximize import maximize
from manyarms.spaces.domain import Domain

MIXED = continuous.Box(
    {"x": (0, 1), "n": continuous.Integer(1, 200), "kind": list("abcde"), "held": (3, 3)}
).domain


def cube(axes, is_ball=False):
    return Domain(np.zeros(axes), np.zeros(axes, bool), is_ball)


def closeness(peak):
    return lambda points: -((points - peak) ** 2).sum(axis=1)


@pytest.mark.parametrize(("axes", "within"), [(1, 1e-4), (5, 0.004), (20, 0.12)])
@pytest.mark.parametrize("seed", range(3))
def test_it_closes_in_on_a_peak(axes, within, seed):
    rng = np.random.default_rng(seed)
    peak = rng.random(axes)
    found = maximize(closeness(peak), cube(axes), rng, generations=12 + axes)
    assert np.abs(found.points[0] - peak).max() < within
    assert list(found.scores) == sorted(closeness(peak)(found.points), reverse=True)


@pytest.mark.parametrize("domain", [MIXED, cube(3, is_ball=True)])
def test_it_scores_only_points_of_the_domain_and_finds_the_nearest(domain):
    peak, rng = np.array([1.4, 0.613, 0.27, 0.9])[: len(domain.levels)], np.random.default_rng(0)
    if domain.is_ball:
        peak = peak.clip(0, 1)

    def score(points):
        assert domain.contains(points).all()
        return closeness(peak)(points)

    assert not domain.contains(peak)
    found = maximize(score, domain, rng, starts=peak[None] - 0.5).points[0]
    assert found == pytest.approx(domain.project(peak), abs=0.003)


def test_a_start_is_kept_if_nothing_beats_it_and_barred_points_are_not_returned():
    def score(points):
        return np.where((points == 0.123).all(axis=1), 1.0, -np.inf)

    found = maximize(score, cube(2), np.random.default_rng(0), np.full((1, 2), 0.123))
    assert found.scores[0] == 1 and (found.points[0] == 0.123).all()


def test_without_everywhere_it_sets_out_from_the_starts_alone():
    def first_pool(**options):
        pools = []
        score = lambda points: pools.append(points) or points[:, 0]  # noqa: E731
        maximize(score, cube(2), np.random.default_rng(0), np.zeros((1, 2)), **options)
        return len(pools[0])

    assert first_pool(everywhere=False) == 1 < first_pool()


def test_a_small_domain_is_searched_whole():
    domain = continuous.Box({"a": continuous.Integer(1, 40), "b": continuous.Integer(1, 40)}).domain
    needle = domain.project(np.array([0.3, 0.8]))
    found = maximize(lambda p: 1.0 * (p == needle).all(axis=1), domain, np.random.default_rng(0))
    assert (found.points[0] == needle).all()
