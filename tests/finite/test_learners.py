"""The K-armed learners against plain transcriptions and their bounds."""

import numpy as np
import pytest
from scipy.optimize import brentq

from manyarms.core.jit.native import machine_code
from manyarms.finite import UCB, Exp3, TsallisINF

LEARNERS = [UCB(), Exp3(), TsallisINF()]


def play(state, rng, learner, means, rounds):
    regret = 0.0
    for _ in range(rounds):
        arm, chance = state.select(rng, learner)
        state.update(learner, arm, 1.0 if rng.random() < means[arm] else 0.0, chance)
        regret += means.max() - means[arm]
    return regret


@pytest.mark.parametrize("arms", [1, 2, 7, 100])
def test_ucb_plays_the_highest_index(arms):
    rng = np.random.default_rng(0)
    state, means = UCB(exploration=0.7).learners(arms), rng.random(arms)
    counts, sums = np.zeros(arms), np.zeros(arms)
    for results in range(2000):
        arm, chance = state.select(rng, 0)
        if results < arms:
            assert arm == results
        else:
            index = sums / counts + np.sqrt(0.7 * np.log(results) / counts)
            assert arm == np.argmax(index > index.max() - 1e-13)
        reward = float(rng.random() < means[arm])
        state.update(0, arm, reward, chance)
        counts[arm] += 1
        sums[arm] += reward


def exp3_chances(losses, round_):
    weights = np.exp(-np.sqrt(np.log(len(losses)) / (len(losses) * round_)) * losses)
    return weights / weights.sum()


def tsallis_chances(losses, round_):
    def chances(x):
        return 4 / (2 / np.sqrt(round_) * (losses - x)) ** 2

    return chances(brentq(lambda x: chances(x).sum() - 1, -1e6, losses.min() - 1e-3))


@pytest.mark.parametrize(
    ("learner", "plain"), [(Exp3(), exp3_chances), (TsallisINF(), tsallis_chances)]
)
def test_chances_are_the_papers(learner, plain):
    rng, state, losses = np.random.default_rng(0), learner.learners(6), np.zeros(6)
    for round_ in range(1, 500):
        arm, chance = state.select(rng, 0)
        np.testing.assert_allclose(state.chances, plain(losses, round_), rtol=1e-7)
        reward = rng.random() * (arm + 1) / 6
        state.update(0, arm, reward, chance)
        losses[arm] += (1 - reward) / state.chances[arm]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("arms", [1, 3])
def test_a_reset_learner_is_a_new_one_and_copies_are_independent(learner, arms):
    means, used = np.array([0.2, 0.7, 0.4, 0.9, 0.1]), learner.learners(5, copies=2)
    for copy in (0, 1):
        play(used, np.random.default_rng(1), copy, means, 50)
    used.reset(1, arms)
    fresh = learner.learners(arms)
    regrets = [
        play(state, np.random.default_rng(2), copy, means, 300)
        for state, copy in ((used, 1), (fresh, 0))
    ]
    assert regrets[0] == regrets[1]


@pytest.mark.parametrize(
    ("learner", "bound"),
    [
        (UCB(2), 8 * np.log(1e5) * (1 / 0.1 + 1 / 0.3 + 1 / 0.5) + 4.3 * 0.9),
        (Exp3(), 2 * np.sqrt(1e5 * 4 * np.log(4))),
        (TsallisINF(), 4 * np.log(1e5) * (1 / 0.1 + 1 / 0.3 + 1 / 0.5)),
    ],
)
@pytest.mark.slow
def test_compiled_regret_is_under_the_bound(learner, bound):
    arguments = np.random.default_rng(0), 0, np.array([0.3, 0.5, 0.6, 0.1]), 100_000
    compiled_play = machine_code(play, learner.learners(4), *arguments)
    assert 0 < np.mean([compiled_play(learner.learners(4), *arguments) for _ in range(5)]) < bound
