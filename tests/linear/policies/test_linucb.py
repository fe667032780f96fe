import numpy as np
import pytest
from support import Driver, assert_same_mean, final_regret, reference_instance, unit_rows

import manyarms as ma
from manyarms.linear import Arms, Ball, ChangingArms, Cube, LinTS, LinUCB, Stochastic


def test_matches_a_plain_transcription():
    rng = np.random.default_rng(0)
    features, theta = rng.normal(size=(12, 5)), rng.normal(size=5)
    policy = LinUCB(regularization=2, theta_bound=1.5, noise_sd=0.7, delta=0.01)
    driver = Driver(policy, Arms(features), 400)
    gram, moment = 2 * np.eye(5), np.zeros(5)
    for _ in range(400):
        inverse = np.linalg.inv(gram)
        radius = 2**0.5 * 1.5 + 0.7 * np.sqrt(2 * np.log(100) + np.log(np.linalg.det(gram) / 2**5))
        widths = np.sqrt(np.einsum("ij,jk,ik->i", features, inverse, features))
        arm = np.argmax(features @ inverse @ moment + radius * widths)
        assert driver.select()[0] == arm
        reward = features[arm] @ theta + 0.7 * rng.normal()
        driver.update(arm, reward)
        gram += np.outer(features[arm], features[arm])
        moment += reward * features[arm]


@pytest.mark.parametrize(("horizon", "mean", "sd"), [(10**4, 90.7, 19), (10**5, 158.8, 37)])
def test_reference_regret(horizon, mean, sd):
    assert_same_mean(final_regret(reference_instance(), LinUCB(), horizon, 200), mean, sd, 100)


class PlainIndex:
    """The index with all of LinUCB's settings at 1, and delta = 0.01."""

    def __init__(self, dimension, intercept):
        self.intercept, size = intercept, dimension + intercept
        self.gram, self.moment = np.eye(size), np.zeros(size)

    def padded(self, actions):
        return np.column_stack([actions, np.ones((len(actions), self.intercept))])

    def __call__(self, actions):
        rows, inverse = self.padded(actions), np.linalg.inv(self.gram)
        radius = 1 + np.sqrt(2 * np.log(100) + np.log(np.linalg.det(self.gram)))
        return rows @ inverse @ self.moment + radius * np.sqrt((rows @ inverse * rows).sum(axis=1))

    def add(self, action, reward):
        row = self.padded([action])[0]
        self.gram += np.outer(row, row)
        self.moment += reward * row


@pytest.mark.parametrize(
    ("space", "intercept"),
    [(Ball(1), 0), (Ball(2), 0), (Ball(4), 0), (Cube(3), 0), (Cube(3), 1), (ChangingArms(3), 1)],
    ids=str,
)
def test_no_action_has_a_higher_index(space, intercept):
    rng, d = np.random.default_rng(0), space.dimension
    driver = Driver(LinUCB(noise_sd=1, delta=0.01, intercept=bool(intercept)), space, 100)
    index, theta = PlainIndex(d, intercept), rng.normal(size=d)
    for step in range(80):
        if isinstance(space, ChangingArms):
            rivals = rng.normal(size=(2 + step % 5, d))
            action, note = driver.select(space.context(rivals))
            chosen = rivals[action]
        else:
            action, note = driver.select()
            assert space.guard().allows(action)
            chosen, rivals = action, unit_rows(rng, 2000, d)
            rivals = np.vstack([rivals, chosen + 1e-3 * rivals[:50]])
            norms = np.linalg.norm(rivals, 2 if space.is_round else np.inf, axis=1, keepdims=True)
            rivals = np.vstack([rivals / norms, np.sign(rivals) * (not space.is_round)])
        assert index([chosen])[0] >= index(rivals).max() - 1e-8
        reward = chosen @ theta + rng.normal()
        driver.update(action, reward, note)
        index.add(chosen, reward)


@pytest.mark.parametrize(("noise", "regularization"), [(1, 1), (0, 1), (0.1, 1e-30)])
def test_finds_the_highest_index_on_a_ball_with_many_axes_unexplored(noise, regularization):
    rng, d = np.random.default_rng(0), 10
    driver = Driver(LinUCB(regularization, noise_sd=noise), Ball(d), 100)
    state, theta = driver.state, unit_rows(rng, 1, d)[0]
    for _ in range(3 * d):
        point, fit = driver.select()[0], state.search.ridge
        root = fit.root * (state.bias_radius + noise * np.sqrt(state.confidence[0]))
        # Each step turns the rivals towards the index's gradient, and so raises their indices.
        rivals = unit_rows(rng, 30, d)
        for _ in range(100):
            spread = rivals @ root
            rivals = fit.theta + spread @ root.T / np.linalg.norm(spread, axis=1, keepdims=True)
            rivals /= np.linalg.norm(rivals, axis=1, keepdims=True)
        points = np.vstack([point, rivals])
        indices = points @ fit.theta + np.linalg.norm(points @ root, axis=1)
        assert indices[0] >= indices.max() * (1 - 1e-8)
        driver.update(point, point @ theta + noise * rng.normal())


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (Stochastic(Ball(2), [1, 0], offset=1), "on the ball with an intercept; use LinTS"),
        (Stochastic(Cube(17), np.ones(17)), "limit is 16 dimensions, not 17; use LinTS"),
    ],
)
def test_says_where_the_maximum_is_out_of_reach(problem, message):
    with pytest.raises(ma.InputError, match=message):
        ma.simulate(problem, LinUCB(), 10)
    assert Driver(LinTS(), problem.space, 10, **problem.facts(10)).select()[0].any()


def test_takes_an_intercept_when_the_environment_has_an_offset():
    problem = reference_instance(scale=0.5, offset=0.5)
    assert final_regret(problem, LinUCB(), 10**4, 20).mean() < 200
    assert final_regret(problem, LinUCB(intercept=False), 10**4, 20).mean() > 1000


def test_records_what_it_took_from_the_environment():
    problem = Stochastic(Arms(np.eye(2)), [3, 4], ma.Gaussian(0.2))
    used = ma.simulate(problem, [LinUCB()], 50, runs=1).policies["LinUCB"]
    assert used == LinUCB(theta_bound=5, noise_sd=0.2, delta=0.02, intercept=False)


@pytest.mark.parametrize("in_a_row", [1, 50])
@pytest.mark.parametrize("scale", [1, 1e6, 1e9])
def test_estimates_stay_accurate_at_any_scale(scale, in_a_row):
    rng = np.random.default_rng(1)
    features = rng.normal(size=(8, 4)) * scale
    driver = Driver(LinUCB(noise_sd=1), Arms(features), 1000)
    arms, rewards = rng.integers(8, size=1000 // in_a_row).repeat(in_a_row), rng.normal(size=1000)
    for arm, reward in zip(arms, rewards, strict=True):
        driver.update(arm, reward)
    inverse = np.linalg.inv(np.eye(4) + features[arms].T @ features[arms])
    fit = driver.state.search.estimates
    widths = np.einsum("ij,jk,ik->i", features, inverse, features)
    np.testing.assert_allclose(fit.squared_widths, widths, rtol=1e-10 + 1e-13 * scale)
    np.testing.assert_allclose(
        fit.means, features @ inverse @ features[arms].T @ rewards, atol=1e-6
    )
