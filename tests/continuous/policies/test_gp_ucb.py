import math

import numpy as np
import pytest
from support import Driver

import manyarms as ma
from manyarms.continuous import GPUCB, Box, MetricSpace, Objective

PLACES = (np.arange(12) + 0.5) / 12


def posterior(arms, rewards):
    """Under a prior of mean 3 and variance 4, with noise of variance 1/4."""
    prior = 4 * np.exp(-((PLACES[:, None] - PLACES) ** 2) / (2 * 0.2**2))
    gain = np.linalg.solve(prior[np.ix_(arms, arms)] + np.eye(len(arms)) / 4, prior[arms]).T
    return 3 + gain @ (np.array(rewards) - 3), np.diag(prior - gain @ prior[arms])


def test_matches_a_plain_transcription():
    policy = GPUCB("rbf", 0.2, 3, 2, 0.5, beta_scale=1, repeats=0, grid_points=12)
    driver, rng = Driver(policy, Box({"x": (0, 1)}), 80), np.random.default_rng(0)
    arms, rewards = [], []
    for t in range(1, 81):
        point, note = driver.select()
        arm = int(point[0] * 12)
        if arms:
            means, variances = posterior(arms, rewards)
            bounds = means + np.sqrt(2 * math.log(12 * t**2 * math.pi**2 / 0.6) * variances)
            assert bounds[arm] == pytest.approx(bounds.max())
        arms.append(arm)
        rewards.append(rng.normal(3 + math.sin(6 * point[0]), 0.5))
        driver.update(point, rewards[-1], note)


@pytest.mark.parametrize("shifting", [False, True], ids=["one arm out", "other arms each time"])
def test_repeats_late_results_and_unasked_ones_give_the_exact_posterior(shifting):
    policy = GPUCB("rbf", 0.2 / np.ptp(PLACES), 3, 2, 0.5)
    driver, rng = Driver(policy, MetricSpace(points=PLACES), 300), np.random.default_rng(0)
    first, arms, rewards = driver.state.posterior.covariance, [], []
    for _ in range(100):
        available = rng.permutation(12) < 6 if shifting else np.arange(12) != 3
        driver.state.available[:] = available
        asked = [driver.select() for _ in range(3)]
        assert all(available[arm] for arm, _ in asked)
        for arm, note in [(3, driver.state.annotate(3, None)), *reversed(asked)]:
            arms.append(arm)
            rewards.append(rng.normal(3 + math.sin(6 * PLACES[arm]), 0.5))
            driver.update(arm, rewards[-1], note)
    (means, variances), belief = posterior(arms, rewards), driver.state.posterior
    assert belief.covariance is not first
    assert [3 + 2 * belief.mean(arm) for arm in range(12)] == pytest.approx(means)
    assert [4 * belief.variance(arm) for arm in range(12)] == pytest.approx(variances)
    assert driver.state.recommend() == (means - np.sqrt(variances)).argmax()


@pytest.mark.slow
def test_regret_on_draws_from_the_prior_is_within_the_papers_bound():
    """Its Theorem 1, with the information gained from the plays in place of the most possible."""
    prior, n, sd = np.exp(-((PLACES[:, None] - PLACES) ** 2) / (2 * 0.1**2)), 2_000, 0.1
    policy = GPUCB("rbf", 0.1 / np.ptp(PLACES), 0, 1, sd, beta_scale=1, repeats=0)
    beta, rng = 2 * math.log(12 * n**2 * math.pi**2 / 0.6), np.random.default_rng(0)
    for f in rng.multivariate_normal(np.zeros(12), prior, 10):
        problem = Objective(f, MetricSpace(points=PLACES), noise=ma.Gaussian(sd))
        result = ma.simulate(problem, {"it": policy}, n, 1)
        counts = np.bincount(result.actions("it")[1][:, 0].astype(int), minlength=12)
        gained = np.linalg.slogdet(np.eye(12) + prior * counts / sd**2)[1] / 2
        squares = counts @ (f.max() - f) ** 2
        assert counts.sum() == n and squares < 8 / math.log(1 + sd**-2) * beta * gained


def test_distances_that_give_no_covariance_are_given_the_nearest():
    sides = np.arange(12) < 6
    distances = np.where(sides[:, None] == sides, 2.0, 1.0) * (1 - np.eye(12))
    belief = Driver(GPUCB("rbf", 1, 0, 1, 0.1), MetricSpace(distances), 9).state.posterior
    assert np.linalg.eigvalsh(np.exp(-(distances**2) / 8)).min() < -0.1
    assert np.linalg.eigvalsh(belief.covariance).min() > -1e-9
