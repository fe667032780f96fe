"""The BBOB suite through `ioh`, and other optimisers on it. Their runs are kept in a file.

Run it as `python -m benchmarks.bbob_peers AXES TOOL...`, with COBYQA, PyBADS or GPSampler. The
last needs torch and optuna. The environment need not hold manyarms.
"""

import contextlib
import json
import logging
import os
import sys
import time
import warnings

import ioh
import numpy as np

from benchmarks.small_budget_peers import BUDGETS, RUNS, gp_sampler, kept_runs

FUNCTIONS = range(1, 25)
# The default was tuned on instances from 11 up.
INSTANCES = [int(each) for each in os.environ.get("INSTANCES", "1,2,3").split(",")]
SIDE = 5.0


class OutOfTrialsError(Exception):
    pass


class Problem:
    """One instance on [-5, 5]^axes. It keeps each trial's gap to the optimum."""

    def __init__(self, function, instance, axes):
        self._f, self.gaps = ioh.get_problem(function, instance, axes), []
        self.axes, self.seed = axes, 100 * instance + function

    def gap(self, points):
        return np.array(self._f(points)) - self._f.optimum.y

    def __call__(self, point):
        if len(self.gaps) == BUDGETS[-1]:
            raise OutOfTrialsError
        value = self._f(np.ravel(point).tolist())
        self.gaps.append(value - self._f.optimum.y)
        return value

    def best_gaps(self):
        return [min(self.gaps[:budget]) for budget in BUDGETS]


def restarted(problem, search):
    """The first search starts within 1 of the centre, and later ones anywhere within 4."""
    rng, reach = np.random.default_rng(problem.seed), 1.0
    with contextlib.suppress(OutOfTrialsError):
        while True:
            search(rng.uniform(-reach, reach, problem.axes))
            reach = 4.0


def cobyqa(problem):
    from scipy.optimize import minimize

    given = {"bounds": [(-SIDE, SIDE)] * problem.axes, "options": {"initial_tr_radius": 2.5}}
    restarted(problem, lambda start: minimize(problem, start, method="COBYQA", **given))


def pybads(problem):
    from pybads import BADS

    logging.disable()
    bounds = [np.full(problem.axes, each) for each in (-SIDE, SIDE, -4.0, 4.0)]
    options = {"display": "off", "uncertainty_handling": False, "random_seed": problem.seed}
    restarted(problem, lambda start: BADS(problem, start, *bounds, options=options).optimize())


def optuna_gp(problem):
    gp_sampler([("real", -SIDE, SIDE)] * problem.axes, problem.seed, problem)


TOOLS = {"COBYQA": cobyqa, "PyBADS": pybads, "GPSampler": optuna_gp}


def key_of(tool, function, instance, axes):
    return tool, f"BBOB {function}", axes, instance


def main(axes, tools):
    warnings.simplefilter("ignore")
    RUNS.parent.mkdir(exist_ok=True)
    kept = kept_runs()
    for tool in tools:
        for instance in INSTANCES:
            for function in FUNCTIONS:
                if (key := key_of(tool, function, instance, axes)) in kept:
                    continue
                problem, began = Problem(function, instance, axes), time.process_time()
                TOOLS[tool](problem)
                seconds = (time.process_time() - began) / BUDGETS[-1]
                with RUNS.open("a") as file:
                    print(json.dumps([key, problem.best_gaps(), seconds]), file=file)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
