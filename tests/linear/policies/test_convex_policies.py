"""BallFTRL and SCRiBLe."""

import numpy as np
import pytest
from support import Driver, final_regret

import manyarms as ma
from manyarms.linear import Ball, BallFTRL, Cube, Reduction, SCRiBLe, Stochastic


def test_ball_ftrl_matches_a_plain_transcription():
    rate, summed = 0.1, np.zeros(3)
    driver, twin = Driver(BallFTRL(rate), Ball(3), 100), np.random.default_rng(0)
    for _ in range(300):
        mean = -rate * summed / (1 + rate * np.linalg.norm(summed))
        norm = min(np.linalg.norm(mean), 1 - 2 * rate * 3)
        point, note = driver.select()
        loss = point @ [0.6, -0.3, 0.1]
        if twin.random() < norm:
            np.testing.assert_allclose(point, mean / np.linalg.norm(mean))
        else:
            axis, negative = divmod(int(6 * twin.random()), 2)
            np.testing.assert_array_equal(point, (-1) ** negative * np.eye(3)[axis])
            summed += 3 * point * loss / (1 - norm)
        driver.update(point, loss, note)
    assert norm == 1 - 2 * rate * 3


def barrier(space, x):
    """Its gradient and Hessian."""
    if not space.is_round:
        return 2 * x / (1 - x**2), np.diag((2 + 2 * x**2) / (1 - x**2) ** 2)
    slack = 1 - x @ x
    return 2 * x / slack, 2 * np.eye(len(x)) / slack + 4 * np.outer(x, x) / slack**2


@pytest.mark.parametrize("space", [Ball(3), Cube(3)], ids=str)
def test_scrible_matches_a_plain_transcription(space):
    rate, summed, leader = 0.03, np.zeros(3), np.zeros(3)
    driver, twin = Driver(SCRiBLe(rate), space, 100), np.random.default_rng(0)
    for _ in range(300):
        for _ in range(8):
            gradient, hessian = barrier(space, leader)
            leader = leader - np.linalg.solve(hessian, rate * summed + gradient)
        values, vectors = np.linalg.eigh(hessian)
        root, draw = vectors * np.sqrt(values) @ vectors.T, twin.normal(size=3)
        draw /= np.linalg.norm(draw)
        point, note = driver.select()
        np.testing.assert_allclose(point, leader + np.linalg.solve(root, draw), atol=1e-9)
        loss = point @ [0.6, -0.3, 0.1]
        summed += 3 * loss * root @ draw
        driver.update(point, loss, note)
    assert np.linalg.norm(leader) > 0.8


@pytest.mark.parametrize(
    ("policy", "noise", "expected"),
    [
        (BallFTRL(), 0, 742),
        (BallFTRL(noisy=False), 0.5, 881),
        (BallFTRL(), 0.5, 951),
        (SCRiBLe(), 0.5, 1250),
    ],
)
def test_reference_regret(policy, noise, expected):
    problem = Stochastic(Ball(8), np.full(8, 0.5 / 8**0.5), ma.Rademacher(noise))
    assert final_regret(problem, policy, 10**4, 100).mean() == pytest.approx(expected, rel=0.1)


def test_scrible_stays_inside_when_the_bounds_are_far_too_narrow():
    problem = Stochastic(Cube(2), [1e6, 0], ma.Gaussian(1e6))
    assert np.isfinite(final_regret(problem, Reduction(bounds=(0, 1)), 2000, 2)).all()


def test_ball_ftrl_refuses_a_rate_that_leaves_no_room():
    with pytest.raises(ma.InputError, match=r"must be below 1 / \(2d\) = 0.1"):
        Driver(BallFTRL(0.1), Ball(5), 100)
