"""Linear policies against the libraries that have them."""

import functools
import warnings

import numpy as np

from benchmarks.timing import our_rate, print_comparison, print_comparison_header, seconds
from manyarms import linear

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


def main():
    with warnings.catch_warnings(action="ignore"):
        linear_policies()
