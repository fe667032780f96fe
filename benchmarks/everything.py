"""Every policy, small and large, through `simulate` and through a study in memory."""

import multiprocessing
import os
import sys
import tempfile
import time
import warnings

import numba
import numpy as np
import pandas as pd

import manyarms as ma
from benchmarks.timing import our_rate, print_header, print_row, settle
from manyarms import continuous, dueling, finite, linear
from manyarms.catalogue import catalogue, find
from manyarms.core.protocol import next_context, suited
from manyarms.simulation.engine.threads import usable_cores
from manyarms.study.kinds import codec_of

HORIZON = 10_000
PAIRS = 500
# These are also timed where each round has a context, which is other code.
IN_CONTEXT = [
    *(
        (f"linear.{name}", space)
        for name in ("LinTS", "LinUCB", "SelfTuning")
        for space in (linear.ChangingArms, linear.ContextArms)
    ),
    ("continuous.recommended", continuous.ContextBox),
]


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
    people = pd.DataFrame(rng.normal(size=(2_000, axes + 3))).add_prefix("x")
    people["label"] = (people.to_numpy() @ rng.normal(size=(axes + 3, 2 * size))).argmax(axis=1)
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
        (f"{arms} new arms, d={dimension}", linear.Contextual(linear.Ball(dimension), theta, arms)),
        (f"K={2 * size}, {axes + 3} numbers", linear.Labelled(people)),
    ]


def sizes():
    return problems(3, 9, 6, 1), problems(4, 150, 27, 5)


def simulate_microseconds(problem, policy):
    return 1e6 / our_rate(problem, policy, HORIZON, budget=0.03)


def as_given(space, context):
    """An environment's context, as a user would give it."""
    if isinstance(space, linear.ContextArms):
        return dict(zip(space.numbers, context.tolist(), strict=True))
    return space.context_box.name(context) if hasattr(space, "context_box") else context


def study_microseconds(problem, policy):
    """The environment's own time is left out."""
    task = ma.Task(problem.space, HORIZON, problem.goal, problem.facts(HORIZON))
    settled = suited(policy, problem.space).settle(task)
    codec, rng = codec_of(problem.space), np.random.default_rng(0)
    for _ in range(2):  # the first compiles
        settle()
        study = ma.Study.create(None, problem.space, settled, horizon=HORIZON)
        world, regret, spent = problem.start(HORIZON), np.zeros(len(problem.regret_kinds)), 0.0
        for _ in range(PAIRS):
            context = as_given(problem.space, next_context(world, rng))
            began = time.perf_counter()
            ticket = study.ask(context)
            spent += time.perf_counter() - began
            feedback = world.respond(rng, codec.action(ticket.action), regret)
            began = time.perf_counter()
            study.tell(ticket.id, feedback)
            spent += time.perf_counter() - began
    return 1e6 * spent / PAIRS


def row(case):
    """In a process of its own with an empty cache, so that it shares no compiled code."""
    kind, space = case
    policy = find(kind).make()
    cases = [
        next(c for c in size if isinstance(c[1].space, space or policy.spaces)) for size in sizes()
    ]
    cells, compiling = [], []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR = cache
        for cost, form in ((simulate_microseconds, ".3g"), (study_microseconds, ".0f")):
            with numba.core.event.install_timer("numba:compile", (seconds := []).append):
                cells.append(" / ".join(format(cost(each, policy), form) for _, each in cases))
            compiling.append(f"{sum(seconds):.1f}")
    return kind, " / ".join(words for words, _ in cases), *cells, " / ".join(compiling)


def main(*only):
    """`only` are parts of the names of the policies to time."""
    warnings.simplefilter("ignore")
    print_header(
        "policy",
        "small / large",
        "simulate, µs a round",
        "study, µs a pair",
        "compiling for simulate / then for a study, s",
    )
    policies = [e for e in catalogue() if e.role == "policy" and isinstance(e.make, type)]
    cases = [(entry.kind, None) for entry in policies] + IN_CONTEXT
    cases = [case for case in cases if any(part in case[0] for part in only or [""])]
    # Numba starts up once, here, and each policy has a fork of this process.
    zero(np.zeros(1))
    with multiprocessing.get_context("fork").Pool(usable_cores(), maxtasksperchild=1) as pool:
        for cells in pool.imap(row, cases):
            print_row(*cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
