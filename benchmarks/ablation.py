"""What each part of the default on boxes is worth: the regret without it, over that with it.

PARTS is `short`, `long` or both. Each figure is a geometric mean over problems.
"""

import math
import os
from contextlib import nullcontext
from unittest import mock

import numpy as np

import manyarms as ma
from benchmarks import small_budget
from benchmarks.continuous_problems import (
    BEST_PEER,
    NOISES,
    further_functions,
    shifted,
    spike_beside_a_hill,
)
from benchmarks.small_budget_problems import BOXES, TABLE_FOLDER, TABLES
from benchmarks.timing import print_header, print_row
from manyarms import continuous
from manyarms.acquisition import surrogate
from manyarms.defaults.box import planning
from manyarms.models.gp import process

SEEDS = range(3000, 3020)
Hyperprior, hyperprior = process.Hyperprior, process.hyperprior


def without_additive_part(mean, precision):
    mean[1] = -15.0
    return Hyperprior(mean, precision)


SHORT = {
    "Aiming above the best so far": (planning, "_CLIMB", math.inf),
    "Drawing in very bad results": (surrogate, "_KNEE", 1e6),
    "The additive part": (process, "Hyperprior", without_additive_part),
    "Longer scales for categories": (process, "_CATEGORY_LENGTH", 1.0),
    "Less optimism under noise": (planning, "_FEWER_IN_NOISE", 0.0),
}
LONG = {
    "Less optimism under noise": SHORT["Less optimism under noise"],
    "A cautious prior": (planning, "hyperprior", lambda axes, caution: hyperprior(axes)),
    "More variance beside a surprising result": (planning, "_SURPRISING", math.inf),
    "Wide bounds": (planning, "_ALLOWANCE", 0.0),
    "Early forced exploration": (planning, "_EARLY_FORCED", 0.0),
    "Lasting forced exploration": (planning, "_LASTING_FORCED", 0.0),
    "Late forced exploration": (planning, "_LATE_FORCED", 0.0),
    "The error of pooling": (surrogate, "_POOLING_ERROR", 0.0),
}


def short_studies():
    def scores(ours, random, problems, variant, floor):
        means = [np.mean([ours(p, variant, seed)[0] for seed in SEEDS], axis=0) for p in problems]
        return np.maximum(np.array(means) / [random(p, variant) for p in problems], floor)

    on_box = small_budget.ours_on_box, small_budget.random_on_box, BOXES.values()
    found = [scores(*on_box, noise, small_budget.BOX_FLOOR) for noise in small_budget.NOISES]
    if TABLE_FOLDER.exists():
        on_table = small_budget.ours_on_table, small_budget.random_on_table, TABLES
        found.append(scores(*on_table, 1, small_budget.TABLE_FLOOR))
    return found


def long_runs():
    def regret(problem, horizon, runs, seed=SEEDS[0]):
        policy = {"it": continuous.recommended()}
        result = ma.simulate(problem, policy, horizon, runs, seed, jobs=1, progress=False)
        return result.regret("it")[:, -1].mean()

    cells = [(name, sd) for name in BEST_PEER for sd in NOISES]
    return [
        [np.mean([regret(shifted(*cell, s), 10**5, 1, s) for s in SEEDS[:10]]) for cell in cells],
        [regret(each, 10**5, 10) for sd in NOISES for each in further_functions(sd).values()],
        [regret(each, 10**5, 10) for each in further_functions(1e-9).values()],
        [regret(spike_beside_a_hill(sd), 10**6, 20) for sd in NOISES],
    ]


def ablate(measure, parts, *columns):
    print_header("without", *columns)
    for name, patch in {None: None, **parts}.items():
        with mock.patch.object(*patch) if patch else nullcontext():
            logs = np.array([np.log(each).mean() for each in measure()])
        if name is None:
            whole = logs
        else:
            print_row(name, *(f"{ratio:.2f}" for ratio in np.exp(logs - whole)))
    print()


def main():
    parts = os.environ.get("PARTS", "short,long")
    if "short" in parts:
        ablate(short_studies, SHORT, "exact boxes", "noisy boxes", "tables")
    if "long" in parts:
        ablate(long_runs, LONG, "1 or 2 axes", "up to 6 axes", "the same, exact", "a spike at 10^6")
