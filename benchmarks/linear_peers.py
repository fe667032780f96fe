"""Linear policies and the K-armed learners against the libraries that have them."""

import contextlib
import functools
import io
import warnings
from typing import Any, NamedTuple

import numpy as np

import manyarms as ma
from benchmarks.timing import our_rate, print_comparison, print_comparison_header, seconds
from manyarms import finite, linear

HORIZON = 10_000


def coba_linucb(problem, rounds):
    import coba

    learner, rng = coba.LinUCBLearner(features=["a"]), np.random.default_rng(0)
    means = dict(zip(map(tuple, problem.space.features.tolist()), problem.means, strict=True))
    actions = list(means)
    for _ in range(rounds):
        action, chance = learner.predict(None, actions)[:2]
        learner.learn(None, action, means[action] + rng.normal(), chance)


def bayesianbandits_lints(problem, rounds):
    import bayesianbandits as peer

    columns, rng, context = (
        problem.space.features.T[None],
        np.random.default_rng(0),
        np.ones((1, 1)),
    )
    agent = peer.LipschitzContextualAgent(
        [peer.Arm(arm) for arm in range(len(problem.space))],
        peer.ThompsonSampling(),
        peer.FunctionArmFeaturizer(lambda _, arms: columns[:, :, arms]),
        peer.NormalRegressor(alpha=1.0, beta=1.0),
        random_seed=0,
    )
    for _ in range(rounds):
        (arm,) = agent.pull(context)
        agent.update(context, np.array([problem.means[arm] + rng.normal()]))


def smpybandits():
    import scipy.special

    # It imports a function under a name that SciPy has dropped.
    scipy.special.btdtri = scipy.special.betaincinv
    with contextlib.redirect_stdout(io.StringIO()):
        from SMPyBandits import Policies
    return Policies


def play_theirs(make, problem, rounds):
    policy, means = make(len(problem.space)), problem.means.tolist()
    policy.startGame()
    for draw in np.random.default_rng(0).random(rounds).tolist():
        arm = policy.choice()
        policy.getReward(arm, float(draw < means[arm]))


@ma.compiled
class Alone(NamedTuple):
    learners: Any

    def select(self, rng, context):
        return self.learners.select(rng, 0)

    def update(self, arm, reward, chance):
        self.learners.update(0, arm, reward, chance)


class AsPolicy:
    def __init__(self, learner):
        self.learner = learner

    def start(self, task):
        return Alone(self.learner.start(len(task.space)))


def compare(name, policy, play, problem, words, rounds):
    play(problem, 2)
    theirs = rounds / seconds(functools.partial(play, problem, rounds), repeats=1)
    print_comparison(name, words, HORIZON, our_rate(problem, policy, HORIZON, 0.1), theirs, 2)


def linear_policies():
    for peer, policy, play in [
        ("coba", linear.LinUCB(), coba_linucb),
        ("bayesianbandits", linear.LinTS(), bayesianbandits_lints),
    ]:
        print_comparison_header(peer)
        for dimension, arms, rounds in [(5, 10, 2_000), (20, 100, 500), (50, 1000, 100)]:
            problem = linear.RandomStochastic(arms, dimension)(np.random.default_rng(0))
            words = f"d={dimension}, K={arms}"
            compare(type(policy).__name__, policy, play, problem, words, rounds)
        print()


def learners():
    peer = smpybandits()
    print_comparison_header("SMPyBandits")
    for learner, make, rounds in [
        (finite.UCB(2), peer.UCB, HORIZON),
        (finite.Exp3(), peer.Exp3Decreasing, HORIZON),
        (finite.TsallisINF(), peer.TsallisInf, 1_000),
    ]:
        for arms in (10, 1000):
            means = linear.Arms(np.random.default_rng(0).random((arms, 1)))
            problem = linear.Stochastic(means, [1], ma.Bernoulli())
            play = functools.partial(play_theirs, make)
            compare(type(learner).__name__, AsPolicy(learner), play, problem, f"K={arms}", rounds)


def main():
    with warnings.catch_warnings(action="ignore"):
        linear_policies()
        learners()
