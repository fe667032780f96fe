import math

import numba
import numpy as np
import pytest
from support import Driver, final_regret

from manyarms.continuous import HOO, Box, Objective, Rastrigin
from manyarms.continuous.policies import cells


class PlainHOO:
    """Truncated HOO for rewards in [0, 1]. A cell is the tuple of turns that leads to it."""

    def __init__(self, nu, rho, horizon, dimension):
        self.nu, self.rho, self.horizon, self.dimension = nu, rho, horizon, dimension
        self.cap = math.ceil((math.log(horizon) / 2 - math.log(1 / nu)) / math.log(1 / rho))
        self.rewards = {}

    def bound(self, cell):
        if cell not in self.rewards:
            return math.inf
        rewards = self.rewards[cell]
        width = math.sqrt(2 * math.log(self.horizon) / len(rewards))
        upper = sum(rewards) / len(rewards) + width + self.nu * self.rho ** len(cell)
        return min(upper, max(self.bound((*cell, 0)), self.bound((*cell, 1))))

    def follow(self, point, reward):
        """Check that the point lies down a path of highest bounds, and record its reward."""
        cell, path, point = (), [()], list(point)
        while cell in self.rewards and len(cell) < self.cap:
            axis = len(cell) % self.dimension
            turn, point[axis] = divmod(2 * point[axis], 1)
            assert self.bound((*cell, turn)) >= self.bound((*cell, 1 - turn)) - 1e-12
            cell = (*cell, turn)
            path.append(cell)
        for each in path:
            self.rewards.setdefault(each, []).append(reward)


@pytest.mark.parametrize(("dimension", "rho"), [(1, 0.5), (2, 0.7)])
def test_matches_a_plain_transcription_while_the_tree_grows(dimension, rho, monkeypatch):
    monkeypatch.setattr(cells, "FIRST_CAPACITY", 4)
    box, rng = Box(dict.fromkeys("xy"[:dimension], (0, 1))), np.random.default_rng(0)
    driver = Driver(HOO(nu=1.5, rho=rho, noise_sd=0.5), box, 300)
    plain = PlainHOO(1.5, rho, 300, dimension)
    for _ in range(300):
        point, _ = driver.select()
        reward = rng.random() * (1 - np.abs(point - 0.3).max())
        plain.follow(point, reward)
        driver.update(point, reward)
        assert driver.state.tree.bounds[0] == pytest.approx(plain.bound(()))
    assert np.count_nonzero(driver.state.tree.counts) == len(plain.rewards)


def test_compiled_growth_matches_the_interpreter():
    problem = Rastrigin(dimension=4)
    fast, slow = (final_regret(problem, HOO(), 2500, 2, compiled=way) for way in (True, False))
    np.testing.assert_array_equal(fast, slow)


def test_regret_grows_like_a_square_root_on_a_sharp_peak():
    problem = Objective(numba.njit(lambda x: 1 - abs(x[0] - 0.3)), Box({"x": (0, 1)}), best=1)
    short, long = (final_regret(problem, HOO(), n, 4).mean() for n in (10**4, 10**6))
    assert long / short < 1.3 * math.sqrt(100 * 6 / 4)
