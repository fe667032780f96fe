"""The defaults after 30, 60 and 100 trials, through a study with no options, beside the peers.

A score is the mean regret over that of random search, and a row's score the geometric mean over
its problems. SEEDS sets the number of runs, and PARTS any of boxes, tables and unseen. The peers'
runs come from `benchmarks.small_budget_peers`; without them, only ours are shown.
"""

import functools
import os
import time
import warnings

import numpy as np

import manyarms as ma
from benchmarks.small_budget_peers import BATCH, BUDGETS, NOISES, kept_runs
from benchmarks.small_budget_problems import BOXES, TABLE_FOLDER, TABLES, Function, Table, decode
from benchmarks.timing import print_header, print_row
from manyarms import continuous, linear

SEEDS = range(int(os.environ.get("SEEDS", "20")))
BOX_FLOOR, TABLE_FLOOR = 0.01, 0.05
AXES = {
    "real": lambda low, high: (low, high),
    "log": continuous.Log,
    "int": continuous.Integer,
    "cat": continuous.Categorical,
}


def ours_on_box(make, noise, seed):
    """The regret of the recommended point at each budget, and the CPU seconds of a trial."""
    problem, regrets, seconds = Function(make, seed, noise), [], 0.0
    box = continuous.Box({f"x{i}": AXES[a[0]](*a[1:]) for i, a in enumerate(problem.axes)})
    study = ma.Study.create(None, box, goal="minimize", seed=seed)
    for trial in range(1, BUDGETS[-1] + 1):
        began = time.process_time()
        ticket = study.ask()
        seconds += time.process_time() - began
        value, began = problem.measure(list(ticket.action.values())), time.process_time()
        study.tell(ticket.id, value)
        seconds += time.process_time() - began
        if trial in BUDGETS:
            regrets.append(problem.regret(list(study.recommend().action.values())))
    return regrets, seconds / BUDGETS[-1]


def ours_on_table(name, batch, seed):
    """The regret of the best row tried. Like the peers' runs, it ends on the best of all."""
    table, tried = Table(name, seed), []
    study = ma.Study.create(None, linear.Arms(table.features), goal="minimize", seed=seed)
    began = time.process_time()
    while len(tried) < BUDGETS[-1] and not (tried and table.regrets[tried].min() == 0):
        for ticket in study.ask_many(batch, distinct=True):
            tried.append(ticket.action)
            study.tell(ticket.id, table.loss[ticket.action])
    seconds = (time.process_time() - began) / len(tried)
    return [table.regrets[tried[:budget]].min() for budget in BUDGETS], seconds


@functools.cache
def random_on_box(make, noise):
    """Each instance's 500 points are searched in many orders."""
    regrets, rng = [], np.random.default_rng(0)
    for seed in SEEDS:
        problem = Function(make, seed)
        points = rng.random((500, len(problem.axes)))
        truths = np.array([problem.regret(decode(problem.axes, point)) for point in points])
        for _ in range(20):
            order = rng.permutation(truths)
            seen = order + noise * rng.normal(size=len(order))
            regrets.append([order[seen[:budget].argmin()] for budget in BUDGETS])
    return np.mean(regrets, axis=0)


@functools.cache
def random_on_table(name, batch):
    regrets, rng = Table(name, 0).regrets, np.random.default_rng(0)
    bests = [np.minimum.accumulate(rng.permutation(regrets)) for _ in range(2000)]
    return np.mean(bests, axis=0)[np.array(BUDGETS) - 1]


def triple(scores):
    return " / ".join(f"{score:.3f}" for score in scores)


def compare(title, cells, ours, random, floor):
    """`cells` has a name, a problem and a variant for each. Returns each tool's scores."""
    peers, means = kept_runs(), {}
    print_header(title, "runs", "score", "ms a trial", *(name for name, *_ in cells))
    for tool in "ours", "GPSampler", "BoTorch":
        runs = [
            [ours(problem, variant, seed) for seed in SEEDS]
            if tool == "ours"
            else [peers[key] for seed in SEEDS if (key := (tool, name, variant, seed)) in peers]
            for name, problem, variant in cells
        ]
        if all(runs):
            regrets = [np.mean([regret for regret, _ in each], axis=0) for each in runs]
            scores = np.maximum(np.array(regrets) / [random(*cell[1:]) for cell in cells], floor)
            means[tool] = np.exp(np.log(scores).mean(axis=0))
            seconds = np.mean([np.median([seconds for _, seconds in each]) for each in runs])
            summary = min(map(len, runs)), triple(means[tool]), f"{1000 * seconds:.1f}"
            print_row(tool, *summary, *map(triple, scores))
    if len(means) > 1:
        ratios = means.pop("ours") / np.min(list(means.values()), axis=0)
        mean = np.exp(np.log(ratios).mean())
        print(f"\nOurs over the best peer: {triple(ratios)}; geometric mean {mean:.2f}")
    print()


def boxes():
    for noise in NOISES:
        cells = [(name, make, noise) for name, make in BOXES.items()]
        compare(f"boxes, noise {noise}", cells, ours_on_box, random_on_box, BOX_FLOOR)


def tables():
    for batch in (1, BATCH) if TABLE_FOLDER.exists() else ():
        cells = [(name, name, batch) for name in TABLES]
        compare(f"tables, {batch} at a time", cells, ours_on_table, random_on_table, TABLE_FLOOR)


def unseen():
    from benchmarks.small_budget_unseen import CELLS

    warnings.filterwarnings("ignore", module="sklearn")
    cells = [(make.__name__, make, noise) for make, noise in CELLS]
    compare("never tuned on", cells, ours_on_box, random_on_box, BOX_FLOOR)


def main():
    for part in os.environ.get("PARTS", "boxes,tables,unseen").split(","):
        {"boxes": boxes, "tables": tables, "unseen": unseen}[part]()
