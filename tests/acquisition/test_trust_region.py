import numpy as np
import pytest

from manyarms.acquisition.trust_region import TrustRegion
from manyarms.continuous import Box, Categorical, Integer

SQUARE = Box({"x": (0, 1), "y": (0, 1)})


def proposal(f, box=SQUARE, least_gain=0.0, allows=lambda p: np.ones(len(p), bool), **fields):
    rng, ones = np.random.default_rng(0), np.ones(box.dimension)
    points = box.domain.project(rng.uniform(0.2, 0.8, (40, box.dimension)))
    region, means = TrustRegion(points[:0], **fields), f(points)
    region = region.proposing(points, means, least_gain, allows, ones, box.domain, rng)
    return region, points[means.argmax()]


def valley(points, peak=(0.52, 0.47)):
    x, y = (points[:, :2] - peak).T
    return -100 * (x - y) ** 2 - (x + y) ** 2


def test_it_steps_to_the_floor_of_a_turned_valley():
    region, centre = proposal(valley, radius=0.5)
    assert region.step[0] == pytest.approx([0.52, 0.47], abs=0.003)
    assert region.predicted == pytest.approx(-valley(centre[None])[0], rel=0.05)


def test_it_keeps_within_its_radius():
    region, centre = proposal(lambda points: points.sum(axis=1), radius=0.01, failures=1)
    assert 0.008 < np.linalg.norm(region.step - centre) <= 0.01


def test_it_slides_along_an_edge():
    region, _ = proposal(lambda p: 3 * p[:, 0] - 10 * (p[:, 1] - 0.5 * p[:, 0]) ** 2, radius=1.0)
    assert region.step[0] == pytest.approx([1.0, 0.5], abs=0.02)


def test_it_keeps_the_category_and_moves_by_whole_numbers():
    box = Box({"x": (0, 1), "n": Integer(1, 50), "kind": Categorical(["a", "b"])})
    region, centre = proposal(lambda points: valley(points) + points[:, 2], box)
    assert region.step[0, 2] == centre[2] and box.domain.contains(region.step).all()


def test_it_takes_no_step_that_gains_too_little_or_is_barred():
    assert not len(proposal(valley, least_gain=10.0)[0].step)
    assert not len(proposal(valley, allows=lambda points: np.zeros(len(points), bool))[0].step)


@pytest.mark.parametrize(
    ("gain", "radius", "failures"), [(1.0, 0.2, 0), (0.5, 0.1, 0), (0.1, 0.05, 3), (0.0, 0.05, 3)]
)
def test_the_radius_follows_the_gain(gain, radius, failures):
    region = TrustRegion(np.zeros((1, 2)), 0.1, 1.0, best=5.0, radius=0.1, failures=2)
    region = region.judged(5.0 + gain, 30, has_stepped=True)
    assert (region.radius, region.failures, len(region.step)) == (radius, failures, 0)
    assert (region.resumes > 30) == bool(failures)


def test_a_better_point_from_elsewhere_ends_the_wait():
    region = TrustRegion(np.zeros((0, 2)), best=5.0, failures=4, resumes=90.0)
    assert region.judged(5.0, 80, has_stepped=False).resumes == 90
    assert region.judged(6.0, 80, has_stepped=False).resumes == 0
