"""The default on BBOB after 30, 60 and 100 trials, through a study with no options.

A run's score is its gap to the optimum over random search's, floored at 0.01, and every mean is a
geometric one. CASES lists the axes and the noise, as in `5:0,10:0,5:0.1`. The peers' runs come from
`benchmarks.bbob_peers`; without them, only ours are shown.
"""

import functools
import os
import time

import numpy as np

import manyarms as ma
from benchmarks.bbob_peers import FUNCTIONS, INSTANCES, SIDE, TOOLS, Problem, key_of
from benchmarks.small_budget import triple
from benchmarks.small_budget_peers import BUDGETS, kept_runs
from benchmarks.timing import print_header, print_row
from manyarms import continuous

FLOOR = 0.01
GROUPS = {
    "separable": range(1, 6),
    "mild valleys": range(6, 10),
    "narrow valleys": range(10, 15),
    "rugged": range(15, 20),
    "deceptive": range(20, 25),
}


@functools.cache
def uniform_gaps(function, instance, axes):
    points = np.random.default_rng(0).uniform(-SIDE, SIDE, (4000, axes))
    return Problem(function, instance, axes).gap(points.tolist())


@functools.cache
def random_search(function, instance, axes, noise):
    """The gap of the point whose result was best, in 200 searches."""
    gaps, rng = uniform_gaps(function, instance, axes), np.random.default_rng(1)
    tried = rng.choice(gaps, (200, BUDGETS[-1]))
    seen = rng.normal(tried, noise * gaps.std())
    chosen = [tried[np.arange(len(tried)), seen[:, :budget].argmin(axis=1)] for budget in BUDGETS]
    return np.exp(np.log(chosen).mean(axis=1))


def ours(function, instance, axes, noise):
    """The best trial's gap or, under noise, the recommended point's; and CPU seconds a trial."""
    problem, advised = Problem(function, instance, axes), []
    rng = np.random.default_rng(problem.seed)
    sd = noise * uniform_gaps(function, instance, axes).std()
    box = continuous.Box({f"x{axis}": (-SIDE, SIDE) for axis in range(axes)})
    study, seconds = ma.Study.create(None, box, goal="minimize", seed=problem.seed), 0.0
    for trial in range(1, BUDGETS[-1] + 1):
        began = time.process_time()
        ticket = study.ask()
        study.tell(ticket.id, rng.normal(problem(list(ticket.action.values())), sd))
        seconds += time.process_time() - began
        if noise and trial in BUDGETS:
            advised.append(problem.gap(list(study.recommend().action.values())))
    return advised or problem.best_gaps(), seconds / BUDGETS[-1]


def log_scores(run, axes, noise, instances=INSTANCES):
    """By function, instance and budget; and the median seconds of a trial."""
    cells = [(function, instance, axes, noise) for function in FUNCTIONS for instance in instances]
    gaps, seconds = zip(*(run(*cell) for cell in cells), strict=True)
    scores = np.maximum(np.array(gaps) / [random_search(*cell) for cell in cells], FLOOR)
    return np.log(scores).reshape(len(FUNCTIONS), len(instances), -1), np.median(seconds)


def compare(axes, noise):
    kept, tools = kept_runs(), {"ours": ours}
    for tool in () if noise else TOOLS:
        if all(key_of(tool, f, i, axes) in kept for f in FUNCTIONS for i in INSTANCES):
            tools[tool] = lambda f, i, *_, tool=tool: kept[key_of(tool, f, i, axes)]
    print_header(f"{axes} axes, noise {noise}", "score", "ms a trial", *GROUPS)
    for tool, run in tools.items():
        logs, seconds = log_scores(run, axes, noise)
        groups = (np.exp(logs[np.array(each) - 1, :, -1].mean()) for each in GROUPS.values())
        score = triple(np.exp(logs.mean(axis=(0, 1))))
        print_row(tool, score, f"{1000 * seconds:.1f}", *(f"{each:.3f}" for each in groups))
    print()


def main():
    for case in os.environ.get("CASES", "5:0,10:0,5:0.1").split(","):
        axes, noise = case.split(":")
        compare(int(axes), float(noise))
