import numpy as np
import pytest
from support import Driver, final_regret, unit_rows

from manyarms.linear import Arms, Ball, ChangingArms, Cube, LinTS, Stochastic
from manyarms.linear.oracles import ScreenedOracle, oracle_of, screened


def test_draws_from_the_exact_posterior():
    rng = np.random.default_rng(0)
    features, rewards = rng.normal(size=(4, 3)), rng.normal(size=4)
    driver = Driver(LinTS(prior_sd=2, noise_sd=0.5, inflation=1.5), Arms(features), 100)
    for arm in range(4):
        driver.update(arm, rewards[arm])
    covariance = np.linalg.inv(np.eye(3) / 4 + features.T @ features / 0.25)
    mean = covariance @ features.T @ rewards / 0.25
    draws = rng.multivariate_normal(mean, 1.5**2 * covariance, 100_000)
    expected = np.bincount((draws @ features.T).argmax(axis=1), minlength=4) / 100_000
    found = np.bincount([driver.select()[0] for _ in range(5_000)], minlength=4) / 5_000
    assert np.sort(expected)[-2] > 0.1
    np.testing.assert_allclose(found, expected, atol=0.025)


def test_bayesian_regret_is_under_the_information_ratios_bound():
    rng, (arms, d, n) = np.random.default_rng(0), (12, 3, 10_000)
    space = Arms(unit_rows(rng, arms, d))
    problems = [Stochastic(space, theta) for theta in rng.normal(size=(30, d))]
    regret = [final_regret(each, LinTS(prior_sd=1), n, 1) for each in problems]
    # Russo and Van Roy (2016). Uniform play loses thirty times as much.
    assert np.mean(regret) < np.sqrt(2 * d * n * np.log(arms))


@pytest.mark.parametrize(("space", "best"), [(Ball(2), [0.6, -0.8]), (Cube(2), [1, -1])])
def test_plays_the_best_point_once_theta_is_known(space, best):
    driver = Driver(LinTS(noise_sd=0, intercept=True), space, 10)
    for point in np.array([[1.0, 0], [0, 1], [0, 0]]):
        driver.update(point, point @ [3, -4] + 7, driver.state.annotate(point, None))
    np.testing.assert_allclose(driver.select()[0], best, atol=1e-5)


def test_late_feedback_goes_to_the_row_that_was_played():
    driver = Driver(LinTS(noise_sd=0), ChangingArms(2), 10)
    first, second = driver.select(np.array([[1.0, 0]])), driver.select(np.array([[0, 1.0]]))
    driver.update(second[0], 5.0, second[1])
    driver.update(first[0], 2.0, first[1])
    np.testing.assert_allclose(driver.state.ridge.theta, [2, 5])


@pytest.mark.parametrize(("spread", "scale"), [(1, 1), (1e-7, 1), (1, 1e60)])
def test_screening_in_single_precision_changes_no_choice(spread, scale):
    rng = np.random.default_rng(0)
    arms = Arms(scale * (1 + spread * unit_rows(rng, 1100, 8)))
    oracle, available = screened(oracle_of(arms)), rng.random(1100) < 0.7
    assert isinstance(oracle, ScreenedOracle)
    for theta in rng.normal(size=(10, 8)):
        scores = np.where(available, arms.features @ theta, -np.inf)
        assert oracle.best(theta, None, available) == scores.argmax()


def test_duplicate_columns_of_very_different_scales_match_a_direct_solve():
    rng = np.random.default_rng(0)
    small, large = rng.normal(size=(2, 6))
    features = np.column_stack([small, small, 1e6 * large, 1e6 * large])
    driver = Driver(LinTS(noise_sd=1), Arms(features), 10)
    arms = rng.integers(6, size=100_000)
    rewards = small[arms] + large[arms] + rng.normal(size=len(arms))
    for arm, reward in zip(arms.tolist(), rewards.tolist(), strict=True):
        driver.state.update(arm, reward, None)
    direct = np.linalg.lstsq(np.vstack([features[arms], np.eye(4)]), np.append(rewards, [0] * 4))[0]
    np.testing.assert_allclose(features @ driver.state.ridge.theta, features @ direct, atol=1e-7)
