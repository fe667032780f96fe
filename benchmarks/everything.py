"""Every policy, small and large, through `simulate` and through a study in memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings

import numba
import numpy as np

import manyarms as ma
from benchmarks.timing import ROOT, our_rate, print_header, print_row, settle
from manyarms import continuous, dueling, finite, linear
from manyarms.catalogue import catalogue, find
from manyarms.core.protocol import next_context
from manyarms.study.codecs import codec_of

HORIZON = 10_000
PAIRS = 1_000


@numba.njit
def ridge(x):
    return -np.abs(x[: len(x) // 2] - x[len(x) // 2 :]).max()


@numba.njit
def zero(context):
    return 0.0


def problems(size, arms, dimension, axes):
    """One of each kind of space, with the words for its size."""
    rng = np.random.default_rng(size)
    places, names = np.linspace(0, 1, arms), [f"x{axis}" for axis in range(axes)]
    tents = continuous.FunctionClass(lambda x, peak: 1 - abs(x - peak), places, places)
    shown = continuous.ContextBox(dict.fromkeys(names, (0, 1)), {n + "c": (0, 1) for n in names})
    matrices = [dueling.RandomMatrix(arms)(rng).matrix for _ in range(2)]
    theta = rng.normal(size=dimension) / (2 * dimension**0.5)
    return [
        (f"K={10 * arms}", finite.Bandit(np.linspace(0.1, 0.9, 10 * arms), ma.Bernoulli())),
        (f"K={10 * arms}, d={dimension}", linear.RandomStochastic(10 * arms, dimension)(rng)),
        (f"ball, d={dimension}", linear.Stochastic(linear.Ball(dimension), theta)),
        (f"D={axes}", continuous.Rastrigin(dimension=axes, shift=0.17)),
        (f"{arms} functions", continuous.ClassMember(tents, places[arms // 3])),
        (f"D={axes}+{axes}", continuous.ContextualObjective(ridge, shown, zero)),
        (f"K={arms}", dueling.PreferenceMatrix(matrices[0])),
        (f"d={dimension}", dueling.PointPreferences(dueling.Points(dimension), theta)),
        (f"K={arms}", dueling.ContextualPreferences(matrices)),
    ]


def simulate_microseconds(problem, policy):
    return 1e6 / our_rate(problem, policy, HORIZON, budget=0.05)


def study_microseconds(problem, policy):
    """The environment's own time is left out."""
    task = ma.Task(problem.space, HORIZON, problem.goal, problem.facts(HORIZON))
    settled = policy.settle(task)
    codec, rng = codec_of(problem.space), np.random.default_rng(0)
    box = getattr(problem.space, "context_box", None)
    for _ in range(2):  # the first compiles
        settle()
        study = ma.Study.create(None, problem.space, settled, horizon=HORIZON)
        world, regret, spent = problem.start(HORIZON), np.zeros(len(problem.regret_kinds)), 0.0
        for _ in range(PAIRS):
            context = next_context(world, rng)
            context = box.name(context) if box else context
            began = time.perf_counter()
            ticket = study.ask(context)
            spent += time.perf_counter() - began
            feedback = world.respond(rng, codec.action(ticket.action), regret)
            began = time.perf_counter()
            study.tell(ticket.id, feedback)
            spent += time.perf_counter() - began
    return 1e6 * spent / PAIRS


def measure(kind, through):
    """In a process of its own with an empty cache, so that it shares no compiled code."""
    warnings.simplefilter("ignore")
    policy = find(kind).make()
    sizes = [problems(3, 9, 6, 1), problems(4, 150, 27, 5)]
    cases = [next(c for c in size if isinstance(c[1].space, policy.spaces)) for size in sizes]
    cost = {"simulate": simulate_microseconds, "study": study_microseconds}[through]
    with numba.core.event.install_timer("numba:compile", (compiling := []).append):
        costs = [cost(problem, policy) for _, problem in cases]
    return [words for words, _ in cases], costs, sum(compiling)


def alone(kind, through):
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "benchmarks.everything", kind, through]
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        return json.loads(subprocess.check_output(command, env=environment, cwd=ROOT))


def main():
    print_header(
        "policy",
        "small / large",
        "simulate, µs a round",
        "study, µs a pair",
        "compiling for simulate / a study, s",
    )
    for entry in catalogue():
        if entry.role == "policy" and isinstance(entry.make, type):
            words, rounds, for_simulate = alone(entry.kind, "simulate")
            _, pairs, for_study = alone(entry.kind, "study")
            print_row(
                entry.kind,
                " / ".join(words),
                " / ".join(f"{each:.3g}" for each in rounds),
                " / ".join(f"{each:.0f}" for each in pairs),
                f"{for_simulate:.1f} / {for_study:.1f}",
            )


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
