"""The K-armed policies against SMPyBandits."""

import contextlib
import io
import warnings

import numpy as np

import manyarms as ma
from benchmarks.timing import our_rate, print_comparison, print_comparison_header, seconds
from manyarms import finite

HORIZON = 10_000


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


def their_rate(make, problem, rounds):
    """After each arm's first play, which some policies make at almost no cost."""
    policy, means = make(len(problem.space)), problem.means.tolist()
    policy.startGame()
    rng = np.random.default_rng(0)
    for arm in range(len(means)):
        policy.getReward(arm, float(rng.random() < means[arm]))

    def play():
        for draw in rng.random(rounds).tolist():
            arm = policy.choice()
            policy.getReward(arm, float(draw < means[arm]))

    return rounds / seconds(play)


def main():
    warnings.simplefilter("ignore")
    peer = smpybandits()
    print_comparison_header("SMPyBandits")
    for policy, make, few, many in [
        (finite.UCB(2), peer.UCB, 3_000, 3_000),
        (finite.Thompson(), peer.Thompson, 3_000, 100),
        (finite.KLUCB(), peer.klUCB, 1_000, 20),
        (finite.Exp3(), peer.Exp3Decreasing, 3_000, 3_000),
        (finite.TsallisINF(), peer.TsallisInf, 1_000, 50),
    ]:
        for arms, rounds in ((10, few), (1000, many)):
            problem = finite.Bandit(np.random.default_rng(0).random(arms), ma.Bernoulli())
            ours, theirs = (
                our_rate(problem, policy, HORIZON, 0.1),
                their_rate(make, problem, rounds),
            )
            print_comparison(type(policy).__name__, f"K={arms}", HORIZON, ours, theirs, 20)
