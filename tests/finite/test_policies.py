"""The K-armed policies on a plain bandit."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import rel_entr
from support import Always, Driver, arxiv, final_regret, reference_instance

import manyarms as ma
from manyarms import dueling, finite, linear
from manyarms.finite import KLUCB, UCB, Bandit, Exp3, Thompson, TsallisINF

COINS = Bandit([0.3, 0.5, 0.6, 0.1], ma.Bernoulli())


def kl_index(mean, allowed):
    def excess(level):
        return rel_entr(mean, level) + rel_entr(1 - mean, 1 - level) - allowed

    return 1.0 if excess(1 - 1e-15) <= 0 else brentq(excess, mean, 1 - 1e-15, xtol=1e-14)


@pytest.mark.parametrize(
    ("policy", "problem", "index"),
    [
        (KLUCB(), Bandit([0.02, 0.5, 0.97, 0.9, 0.0], ma.Bernoulli()), None),
        (KLUCB(loglog=3), Bandit([0.02, 0.05, 0.01, 0.04], ma.Bernoulli()), None),
        (KLUCB(), Bandit([1, 2, 4], ma.Gaussian(3)), lambda m, a: m + 3 * np.sqrt(2 * a)),
        (UCB(2), Bandit([1, 2, 4], ma.Gaussian(3)), lambda m, a: m + 6 * np.sqrt(2 * a)),
    ],
)
def test_plays_the_highest_index(policy, problem, index):
    driver, world = Driver(policy, problem.space, 500, **problem.facts(500)), problem.start(500)
    rng, (counts, sums) = np.random.default_rng(0), np.zeros((2, len(problem.space)))
    for results in range(500):
        arm, note = driver.select()
        if results < len(counts):
            assert arm == results
        else:
            level = np.log(results) + getattr(policy, "loglog", 0) * np.log(np.log(results))
            indices = np.array(list(map(index or kl_index, sums / counts, level / counts)))
            assert indices[arm] > indices.max() - 1e-9
            assert arm == np.argmax((counts == counts[arm]) & (sums == sums[arm]))
        reward = world.respond(rng, arm, np.zeros(2))
        driver.update(arm, reward, note)
        counts[arm] += 1
        sums[arm] += reward


@pytest.mark.parametrize(
    ("facts", "rewards", "posterior"),
    [
        ({"bounds": (0, 1)}, [0, 0], stats.betaprime(1, 3)),
        ({"bounds": (0, 1)}, [1, 0.5, 1, 0] * 9, stats.betaprime(23.5, 14.5)),
        ({"noise_sd": 3}, [1, 2, 4, 5], stats.norm(3, 1.5)),
    ],
)
def test_thompson_draws_from_the_posterior(facts, rewards, posterior):
    driver = Driver(Thompson(), finite.PlainArms(2), 100, **facts)
    for reward in rewards:
        driver.update(1, reward)
    draws = [driver.state.draw(driver.rng, 1) for _ in range(5000)]
    assert stats.kstest(draws, posterior.cdf).pvalue > 0.01


@pytest.mark.slow
def test_thompson_has_the_regret_of_a_plain_transcription():
    rng, runs = np.random.default_rng(0), np.arange(400)
    wins, losses = np.ones((2, len(runs), 4))
    for _ in range(500):
        arms = rng.beta(wins, losses).argmax(axis=1)
        won = rng.random(len(runs)) < COINS.means[arms]
        wins[runs, arms] += won
        losses[runs, arms] += ~won
    plain = (wins + losses - 2) @ COINS.gaps
    assert stats.ttest_ind(plain, final_regret(COINS, Thompson(), 500, 400)).pvalue > 0.01


@pytest.mark.slow
def test_regret_is_under_the_bounds():
    result = ma.simulate(COINS, [UCB(), Exp3(), TsallisINF(), Thompson(), KLUCB()], 50_000, 10)
    for label in ("UCB", "Exp3", "TsallisINF"):
        assert (result.regret(label).mean(axis=0) <= result.bounds[label]).all()
    constant = sum(g / stats.entropy([0.6 - g, 0.4 + g], [0.6, 0.4]) for g in (0.3, 0.1, 0.5))
    assert result.bounds[None][-1] == pytest.approx(constant * np.log(50_000))
    for label in ("Thompson", "KLUCB"):
        assert result.regret(label)[:, -1].mean() < 1.2 * result.bounds[None][-1]


@pytest.mark.parametrize("policy", [UCB(), Exp3(), TsallisINF(), Thompson(), KLUCB()])
@pytest.mark.slow
def test_losses_and_other_units_are_learnt_alike(policy):
    plain = Bandit([0.25, 0.5, 0.75], ma.Gaussian(0.25))
    scaled = Bandit(1024 * plain.means + 4096, ma.Gaussian(256))
    expected = final_regret(plain, policy, 2000, 3)
    np.testing.assert_allclose(final_regret(scaled, policy, 2000, 3), 1024 * expected)
    losses = Bandit([0.25, 0.5, 0.75], ma.Gaussian(0.25), goal="minimize")
    assert ma.simulate(losses, {"it": policy}, 2000, 3).counts("it")[:, 0].min() > 1400


def test_a_learner_runs_on_any_arms_and_nothing_else():
    assert final_regret(reference_instance(), dueling.UCB(), 500, 1, compiled=False) < 100
    for problem in (arxiv(), linear.Stochastic(linear.Ball(2), [1, 0])):
        with pytest.raises(ma.InputError, match="UCB is a finite policy"):
            ma.simulate(problem, dueling.UCB(), 100)


@pytest.mark.parametrize("policy", [Thompson(), KLUCB()])
def test_learning_in_bulk_is_learning_one_by_one(policy):
    rng = np.random.default_rng(0)
    arms, rewards = rng.integers(4, size=50), rng.random(50)
    one, other = (Driver(policy, COINS.space, 99, **COINS.facts(99)) for _ in range(2))
    for arm, reward in zip(arms, rewards, strict=True):
        one.update(arm, reward)
    other.state = other.state.learn(arms, rewards, None)
    assert [one.select() for _ in range(20)] == [other.select() for _ in range(20)]


class Listening(Always):
    def start(self, task):
        self.facts, self.heard = task.facts, []
        return self

    def update(self, arm, reward, note):
        self.heard.append(reward)


@pytest.mark.parametrize(
    "make", [Bandit, lambda means, noise: linear.Stochastic(linear.Arms(np.eye(3)), means, noise)]
)
def test_each_arm_has_its_own_noise(make):
    problem = make([0.2, 0.5, 1], [ma.Bernoulli(), ma.Rademacher(2), ma.Gaussian(0)])
    for arm, values in enumerate([{0, 1}, {-1.5, 2.5}, {1}]):
        ma.simulate(problem, policy := Listening(arm), 50, 1)
        assert set(policy.heard) == values
    assert (policy.facts["noise_sd"], policy.facts["bounds"]) == (2, (-1.5, 2.5))
    with pytest.raises(ma.InputError, match="a list of 2, but there are 3 arms"):
        make([0, 0, 0], [ma.Gaussian(1)] * 2)
    with pytest.raises(ma.InputError, match="the mean of arm 1 is 2"):
        make([0, 2, 0], [ma.Gaussian(1), ma.Bernoulli(), ma.Gaussian(1)])


def test_no_bound_is_drawn_under_heavy_tails():
    noise = ma.StudentT(3, 0.1)
    assert not ma.simulate(Bandit([0, 1], noise), [UCB(), Exp3()], 10, 1).bounds
    problem = linear.Stochastic(linear.Arms(np.eye(2)), [0, 0.5], noise)
    policies = [linear.LinUCB(), linear.Reduction()]
    assert not ma.simulate(problem, policies, 10, 1, compiled=False).bounds


@pytest.mark.parametrize("policy", [Exp3(), TsallisINF(), KLUCB(likelihood="bernoulli")])
@pytest.mark.parametrize(
    "make", [Bandit, lambda means, noise: linear.Stochastic(linear.Arms(np.eye(3)), means, noise)]
)
def test_clipping_keeps_the_order_of_arms_whose_noises_differ(make, policy):
    problem = make([1.0, 0.9, -5.0], [ma.Gaussian(3), ma.Gaussian(0.1), ma.Gaussian(0.1)])
    low, high = Driver(policy, problem.space, 10, **problem.facts(10)).policy.bounds
    assert stats.norm(1.0, 3).expect(lambda x: np.clip(x, low, high)) == pytest.approx(1, abs=1e-3)
