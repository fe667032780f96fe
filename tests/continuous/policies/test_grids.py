import itertools
import math

import numba
import numpy as np
import pytest
from support import Driver, final_regret

import manyarms as ma
from manyarms import finite
from manyarms.continuous import CAB1, HOO, UCBC, Box, Objective, Zooming

LINE = Box({"x": (0, 1)})


def ucb1(rewards):
    """The next arm, from each arm's list of rewards."""
    plays = sum(map(len, rewards))
    bounds = [
        np.mean(own) + math.sqrt(2 * math.log(plays) / len(own)) if own else math.inf
        for own in rewards
    ]
    return int(np.argmax(bounds))


@pytest.mark.parametrize("alpha", [1.0, 0.5])
def test_cab1_matches_a_plain_transcription(alpha):
    driver, rng = Driver(CAB1(alpha, noise_sd=0.5), LINE, 511), np.random.default_rng(0)
    for length in 2 ** np.arange(9):
        k = math.ceil((length / math.log(length)) ** (1 / (2 * alpha + 1))) if length > 1 else 1
        rewards = [[] for _ in range(k)]
        for _ in range(length):
            arm, (point, note) = ucb1(rewards), driver.select()
            assert point[0] == pytest.approx((arm + 1) / k)
            rewards[arm].append(rng.random() * (1 - abs(point[0] - 0.3)))
            driver.update(point, rewards[arm][-1], note)


def test_ucbc_matches_a_plain_transcription():
    driver, rng = Driver(UCBC(noise_sd=0.5), LINE, 600), np.random.default_rng(0)
    rewards, offsets = [[] for _ in range(math.ceil((600 / math.log(600)) ** (1 / 3)))], []
    for _ in range(600):
        arm, (point, note) = ucb1(rewards), driver.select()
        offsets.append(point[0] * len(rewards) - arm)
        assert driver.state.annotate(point, None) == note
        rewards[arm].append(rng.random() * (1 - abs(point[0] - 0.3)))
        driver.update(point, rewards[arm][-1], note)
    assert 0 <= min(offsets) < 0.02 and 0.98 < max(offsets) <= 1


@pytest.mark.parametrize("horizon", [10**4, 10**6])
@pytest.mark.slow
def test_ucbc_regret_is_within_that_of_its_bins_and_of_ucb1(horizon):
    chances = Objective(numba.njit(lambda x: 1 - abs(x[0] - 0.3)), LINE, 1, ma.Bernoulli())
    bins = math.ceil((horizon / math.log(horizon)) ** (1 / 3))
    means = (1 - abs((np.arange(bins * 100) + 0.5) / bins / 100 - 0.3)).reshape(bins, -1).mean(1)
    gaps = means.max() - means[means < means.max()]
    exploring = np.minimum(
        8 * math.log(horizon) / gaps + (1 + math.pi**2 / 3) * gaps, horizon * gaps
    )
    bound = horizon * (1 - means.max()) + exploring.sum()
    assert final_regret(chances, UCBC(), horizon, 3).mean() < bound
    assert bound < 4 * horizon ** (2 / 3) * math.log(horizon) ** (1 / 3)


def test_ucbc_finds_the_bin_of_a_result_on_several_axes():
    driver = Driver(UCBC(bins=3, noise_sd=0.1), Box({"x": (0, 1), "y": (0, 1)}), 100)
    for point in map(np.array, itertools.product([0.0, 0.5, 1.0], repeat=2)):
        reward = float(point.tolist() == [1.0, 0.5])
        driver.update(point, reward, driver.state.annotate(point, None))
    assert driver.state.recommend() == pytest.approx([5 / 6, 1 / 2])


def test_cab1_takes_an_adversarial_learner_and_losses():
    problem = Objective(lambda x: 50 + 20 * abs(x[0] - 0.3), LINE, 50, ma.Uniform(1), "minimize")
    policy = CAB1(learner=finite.TsallisINF())
    assert final_regret(problem, policy, 3000, 1, compiled=False)[0] < 0.5 * 3000 * 20 * 0.29


def exponent(problem, policy):
    short, long = (final_regret(problem, policy, 2**k - 2, 2).mean() for k in (13, 19))
    return math.log2(long / short) / 6


@pytest.mark.slow
def test_only_adaptive_policies_gain_from_a_single_sharp_peak():
    peak = Objective(numba.njit(lambda x: 1 - abs(x[0] - 0.3)), LINE, best=1)
    comb = Objective(numba.njit(lambda x: -abs((x[0] + 0.03) % 0.1414 - 0.0707)), LINE, best=0)
    assert exponent(comb, CAB1()) == pytest.approx(2 / 3, abs=0.12)
    assert exponent(peak, HOO()) < 0.62 and exponent(peak, Zooming()) < 0.65


@pytest.mark.parametrize("policy", [CAB1(), UCBC(), UCBC(bins=3)])
def test_a_grid_too_large_is_refused(policy):
    with pytest.raises(ma.InputError, match="262,144"):
        Driver(policy, Box({f"x{axis}": (0, 1) for axis in range(30)}), 100, noise_sd=1.0)
