"""Regret when trees cut a random axis, over that when they cut each in turn.

RUNS in the environment sets the runs of each cell.
"""

import os

import numpy as np

import manyarms as ma
from benchmarks.timing import print_header, print_row
from manyarms import continuous

RUNS = int(os.environ.get("RUNS", 60))
HORIZON = 10_000
TREES = {
    "HOO": continuous.HOO,
    "HCT": continuous.HCT,
    "HCT, c=0.1": lambda split: continuous.HCT(c=0.1, split=split),
    "HCT, as PyXAB": lambda split: continuous.HCT(1, 0.5, 0.5, 0.1, 0.01, split=split),
    "POO": continuous.POO,
    "StoSOO": continuous.StoSOO,
}


def shifted(make, dimension):
    return lambda rng: make(shift=rng.uniform(-0.3, 0.3, dimension))


def rastrigin(dimension):
    return lambda shift: continuous.Rastrigin(shift=shift, dimension=dimension)


def regrets(problem, make):
    policies = {split: make(split=split) for split in ("cyclic", "random")}
    result = ma.simulate(problem, policies, HORIZON, RUNS, jobs=1, checkpoints=[HORIZON])
    return [result.regret(split, policies[split].aims_at).mean() for split in policies]


def main():
    problems = {
        "Himmelblau, 2": shifted(continuous.Himmelblau, 2),
        "Ackley, 2": shifted(continuous.Ackley, 2),
        **{f"Rastrigin, {axes}": shifted(rastrigin(axes), axes) for axes in (2, 5, 10)},
    }
    print_header("function, axes", *TREES)
    ratios = []
    for name, problem in problems.items():
        pairs = [regrets(problem, make) for make in TREES.values()]
        ratios.append([random / cyclic for cyclic, random in pairs])
        print_row(name, *(f"{each:.2f}" for each in ratios[-1]))
    print_row("Geometric mean", *(f"{each:.2f}" for each in np.exp(np.log(ratios).mean(axis=0))))
    pairs = [regrets(continuous.Rastrigin(dimension=5), make) for make in TREES.values()]
    print_row("Rastrigin, 5, unshifted", *(f"{random / cyclic:.2f}" for cyclic, random in pairs))
