"""Linear policies against a careful NumPy loop, which outruns every library tried."""

import functools
import math
import tracemalloc

import numpy as np

import manyarms as ma
from benchmarks import linear_peers
from benchmarks.timing import (
    our_rate,
    print_comparison,
    print_comparison_header,
    print_header,
    print_row,
    seconds,
)
from manyarms import linear
from manyarms.core.arrays import transposed

HORIZON = 10_000
SIZES = [(5, 10, 50), (20, 100, 15), (50, 1000, 3)]


def random_problem(dimension, arms, seed=0):
    rows = np.random.default_rng(seed).normal(size=(arms + 1, dimension))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return linear.Stochastic(linear.Arms(rows[1:]), rows[0])


def numpy_linucb(problem):
    """Rank-one updates of the inverse, the means and the widths."""
    features, truth = problem.space.features, problem.means
    inverse, means = np.eye(features.shape[1]), np.zeros(len(features))
    squared_widths, log_term = (features**2).sum(axis=1), 2 * math.log(HORIZON)
    for noise in np.random.default_rng(0).normal(size=HORIZON).tolist():
        arm = (means + (1 + math.sqrt(log_term)) * np.sqrt(squared_widths)).argmax()
        gain = inverse @ features[arm]
        overlap = features @ gain
        growth = 1 + overlap[arm]
        means += overlap * ((truth[arm] + noise - means[arm]) / growth)
        squared_widths -= overlap * overlap / growth
        inverse -= gain[:, None] * (gain / growth)
        log_term += math.log(growth)


def numpy_reduction(problem):
    """Exp2 on the augmented arms, with the design and all random numbers made beforehand."""
    arms = problem.space.augmented
    features, columns, truth = arms.features, transposed(arms.features), problem.means
    rate = math.sqrt(math.log(len(arms)) / (3 * arms.dimension * HORIZON))
    exploration, totals = rate * arms.dimension, np.zeros(len(arms))
    floor, rng = exploration * arms.design.weights, np.random.default_rng(0)
    draws = zip(rng.random(HORIZON).tolist(), rng.normal(size=HORIZON).tolist(), strict=True)
    for draw, noise in draws:
        weights = np.exp(totals - totals.max())
        chances = weights * ((1 - exploration) / weights.sum()) + floor
        arm = min(chances.cumsum().searchsorted(draw), len(arms) - 1)
        direction = np.linalg.solve(columns * chances @ features, features[arm])
        totals += features @ direction * (rate * (truth[arm] + noise) / 2)


def cvxpy_design(features):
    import cvxpy

    weights = cvxpy.Variable(len(features), nonneg=True)
    volume = cvxpy.log_det(features.T @ cvxpy.multiply(weights[:, None], features))
    cvxpy.Problem(cvxpy.Maximize(volume), [cvxpy.sum(weights) == 1]).solve()
    return weights.value.clip(0) / weights.value.clip(0).sum()


def policies():
    print_comparison_header("NumPy")
    for dimension, arms, target in SIZES:
        problem, size = random_problem(dimension, arms), f"d={dimension}, K={arms}"
        theirs = HORIZON / seconds(functools.partial(numpy_linucb, problem))
        for policy in (linear.LinUCB(), linear.LinTS()):
            ours = our_rate(problem, policy, HORIZON)
            print_comparison(type(policy).__name__, size, HORIZON, ours, theirs, target)
    problem = random_problem(5, 10)
    theirs = HORIZON / seconds(functools.partial(numpy_reduction, problem))
    ours = our_rate(problem, linear.Reduction(), HORIZON)
    print_comparison("Reduction(Exp2)", "d=5, K=10", HORIZON, ours, theirs, 20)


def design():
    features = random_problem(20, 1000).space.features
    print_header("design at d=20, K=1000", "seconds", "g / d - 1", "ratio", "target")
    times = {}
    for name, solve in [("cvxpy", cvxpy_design), ("ours", linear.g_optimal_design)]:
        inverse = np.linalg.inv(features.T * solve(features) @ features)
        excess = (features @ inverse * features).sum(axis=1).max() / 20 - 1
        times[name] = seconds(functools.partial(solve, features))
        ratio = times["cvxpy"] / times[name]
        target = "" if name == "cvxpy" else "50" if ratio >= 50 and excess <= 1e-6 else "50 MISSED"
        print_row(name, f"{times[name]:.4f}", f"{excess:.1e}", f"{ratio:.0f}", target)


def many_arms():
    print_header("d=10, K=100,000", "seconds for set-up and 200 rounds", "peak memory / features")
    for make in (
        linear.LinUCB,
        linear.LinTS,
        linear.SelfTuning,
        linear.PhasedElimination,
        linear.Reduction,
    ):
        ma.simulate(random_problem(2, 3), make(), 200, 1, jobs=1)
        problem = random_problem(10, 100_000)
        tracemalloc.start()
        time = seconds(functools.partial(ma.simulate, problem, make(), 200, 1, jobs=1), repeats=1)
        peak = tracemalloc.get_traced_memory()[1] / problem.space.features.nbytes
        tracemalloc.stop()
        print_row(make.__name__, f"{time:.2f}", f"{peak:.1f}")


def main():
    for part in (policies, linear_peers.main, design, many_arms):
        part()
        print()
