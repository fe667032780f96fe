"""Continuous-armed policies against the libraries that have them, and against Optuna."""

import functools
import warnings

import numpy as np
import optuna
from bayes_opt import BayesianOptimization
from bayes_opt.acquisition import UpperConfidenceBound
from PyXAB.algos.HCT import HCT
from PyXAB.algos.HOO import T_HOO
from PyXAB.algos.POO import POO
from PyXAB.algos.StoSOO import StoSOO
from PyXAB.algos.VHCT import VHCT
from PyXAB.algos.Zooming import Zooming

import manyarms as ma
from benchmarks.finite import play_theirs, smpybandits
from benchmarks.timing import (
    our_rate,
    print_comparison,
    print_comparison_header,
    print_header,
    print_row,
    seconds,
)
from manyarms import continuous

GARLAND = continuous.Garland()
CASES = [
    (continuous.HOO(), functools.partial(T_HOO, rounds=3_000), 3_000, 1000),
    (continuous.Zooming(), Zooming, 10_000, 20),
    (continuous.HCT(), HCT, 10_000, 300),
    (continuous.HCT(variance_aware=True), VHCT, 3_000, 2),
    (continuous.POO(), functools.partial(POO, rounds=3_000, algo=T_HOO), 3_000, 2),
    (continuous.StoSOO(), functools.partial(StoSOO, n=3_000), 3_000, 2),
]


def run_peer(make, horizon):
    peer = make(domain=[[0, 1]])
    noises = np.random.default_rng(0).normal(0, 0.1, horizon).tolist()
    for round_, noise in enumerate(noises, start=1):
        peer.receive_reward(round_, GARLAND.f(peer.pull(round_)) + noise)


def run_optuna(problem, horizon, seed=0):
    """The point that TPE names as its best."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    rng, axes = np.random.default_rng(seed), problem.space.axes

    def feedback(trial):
        point = [trial.suggest_float(name, axis.low, axis.high) for name, axis in axes.items()]
        return rng.normal(problem.f(np.array(point)), problem.noise.noise_sd)

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(feedback, horizon)
    return np.array([study.best_params[name] for name in axes])


def run_gp_ucb(problem, horizon):
    bounds = {name: (axis.low, axis.high) for name, axis in problem.space.axes.items()}
    peer = BayesianOptimization(
        None, bounds, UpperConfidenceBound(), random_state=0, verbose=0, allow_duplicate_points=True
    )
    # Like GPUCB it is then told its kernel and the noise, and fits neither.
    peer.set_gp_params(optimizer=None, alpha=problem.noise.noise_sd**2)
    for noise in np.random.default_rng(0).normal(0, problem.noise.noise_sd, horizon):
        point = peer.suggest()
        peer.register(point, problem.f(np.array([point[name] for name in bounds])) + noise)


def against_pyxab():
    print_comparison_header("PyXAB")
    in_python = continuous.Objective(lambda x: GARLAND.f(x), GARLAND.space, GARLAND.best)
    for policy, make, horizon, target in CASES:
        theirs = horizon / seconds(functools.partial(run_peer, make, horizon), repeats=1)
        name = "VHCT" if make is VHCT else type(policy).__name__
        ours = our_rate(GARLAND, policy, horizon)
        print_comparison(name, "Garland", horizon, ours, theirs, target)
        if target > 2:
            ours = our_rate(in_python, policy, horizon)
            print_comparison(name, "Garland in plain Python", horizon, ours, theirs, 2)


def against_smpybandits():
    """Its OSSB knows no Lipschitz structure, so ours is timed both with that and without."""
    print_comparison_header("SMPyBandits")
    for arms in 10, 100:
        places = np.random.default_rng(arms).random(arms)
        space = continuous.MetricSpace(points=places)
        problem = continuous.Objective(0.8 - abs(places - 0.3), space, noise=ma.Bernoulli())
        play = functools.partial(play_theirs, smpybandits().OSSB, problem, 10_000)
        theirs = 10_000 / seconds(play, repeats=1)
        for structure in "unstructured", "lipschitz":
            ours = our_rate(problem, continuous.OSSB(structure=structure), 10_000)
            print_comparison(f"OSSB, {structure}", f"K={arms}", 10_000, ours, theirs, 2)


def against_tuner(peer, run, name, policy, horizon, target):
    print_comparison_header(peer)
    for problem in GARLAND, continuous.Himmelblau():
        theirs = horizon / seconds(functools.partial(run, problem, horizon), repeats=1)
        ours = our_rate(problem, policy, horizon)
        print_comparison(name, type(problem).__name__, horizon, ours, theirs, target)


def against_bayesian_optimization():
    against_tuner("bayesian-optimization", run_gp_ucb, "GPUCB", continuous.GPUCB(), 50, 2)


def against_optuna():
    against_tuner("Optuna TPE", run_optuna, "recommended()", continuous.recommended(), 1000, 100)


def long_runs():
    print_header("policy", "ns a round at 10^4", "at 10^6", "ratio", "target")
    for policy in continuous.HOO(), continuous.HCT(), continuous.Zooming(), continuous.AdaptiveGP():
        short, long = (1e9 / our_rate(GARLAND, policy, horizon) for horizon in (10**4, 10**6))
        target = "at most 3" + (" MISSED" if long > 3 * short else "")
        name = type(policy).__name__
        print_row(name, f"{short:,.0f}", f"{long:,.0f}", f"{long / short:.2f}", target)


def main():
    peers = against_pyxab, against_smpybandits, against_bayesian_optimization, against_optuna
    for table in *peers, long_runs:
        with warnings.catch_warnings(action="ignore"):
            table()
        print()
