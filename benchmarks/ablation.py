"""What each constant of the defaults is worth: the regret with another value, over the usual.

PARTS is `box`, `arms` or both. Each figure is a geometric mean over problems, and is measured only
where the constant can act. The seeds are those that the defaults were tuned on.
"""

import math
import os
from unittest import mock

import numpy as np

import manyarms as ma
from benchmarks import arms_problems, bbob, linear_regret, pricing, small_budget
from benchmarks.continuous_problems import NOISES, further_functions, spike_beside_a_hill
from benchmarks.small_budget_problems import BOXES, TABLE_FOLDER, TABLES
from benchmarks.timing import print_header, print_row
from manyarms import continuous, linear
from manyarms.acquisition import surrogate, trust_region
from manyarms.defaults.arms import fitting, levels, monitor
from manyarms.defaults.arms import state as arms
from manyarms.defaults.box import planning
from manyarms.defaults.box import state as box
from manyarms.linear.policies import self_tuning
from manyarms.models import quadratic
from manyarms.models.gp import process

SEEDS = range(3000, 3016)
Hyperprior, hyperprior = process.Hyperprior, process.hyperprior
with_pending, settings_for = planning.with_pending, self_tuning.settings_for


def short_studies(ours, random, problems, variant, floor):
    means = [np.mean([ours(p, variant, seed)[0] for seed in SEEDS], axis=0) for p in problems]
    return np.maximum(np.array(means) / [random(p, variant) for p in problems], floor)


def on_boxes(noise):
    tools = small_budget.ours_on_box, small_budget.random_on_box
    return short_studies(*tools, BOXES.values(), noise, small_budget.BOX_FLOOR)


def on_tables():
    tools = small_budget.ours_on_table, small_budget.random_on_table
    found = TABLE_FOLDER.exists()
    return short_studies(*tools, TABLES, 1, small_budget.TABLE_FLOOR) if found else 1.0


def regret(problem, policy, horizon, runs, kind="cumulative", seed=SEEDS[0], **options):
    result = ma.simulate(
        problem, {"it": policy}, horizon, runs, seed, jobs=1, progress=False, **options
    )
    return result.regret("it", kind)[:, -1].mean()


def on_functions(noises, *arguments, **options):
    problems = [each for sd in noises for each in further_functions(sd).values()]
    return [regret(each, continuous.recommended(), *arguments, **options) for each in problems]


def on_rare_sales():
    demand, ways = pricing.DEMANDS["3% buy"], pricing.ARRIVALS.values()
    return [np.mean([pricing.loss(False, demand, *way, s) for s in SEEDS[:8]]) for way in ways]


def on_spheres():
    def mean(make):
        instances = ((make(np.random.default_rng(seed)), seed) for seed in SEEDS)
        return np.mean([regret(p, linear.recommended(), 10**5, 1, seed=s) for p, s in instances])

    return [mean(linear_regret.on_sphere(*size)) for size in [(3, 200), (5, 10), (20, 100)]]


def live(problems):
    return [np.mean([arms_problems.play(p, s)[0] for s in SEEDS[:6]]) for p in problems.values()]


# Compiled code keeps the constants that it was compiled with, so some columns go without.
BOX_COLUMNS = {
    "BBOB": lambda: np.exp(bbob.log_scores(bbob.ours, 5, 0.0, range(11, 14))[0]),
    "exact": lambda: on_boxes(0.0),
    "noisy": lambda: on_boxes(0.1),
    "long": lambda: on_functions(NOISES, 10**5, 6),
    "long, exact": lambda: on_functions([1e-9], 3000, 4, compiled=False),
    "advice": lambda: on_functions(NOISES[:1], 1000, 6, "simple", compiled=False),
    "spike": lambda: regret(spike_beside_a_hill(0.1), continuous.recommended(), 10**6, 10),
    "sales": on_rare_sales,
}
ARMS_COLUMNS = {
    "tables": on_tables,
    "spheres": on_spheres,
    "prices": lambda: live(arms_problems.PRICING),
    "steady": lambda: live(arms_problems.STEADY),
    "moving": lambda: live(arms_problems.MOVING),
}


def without_additive_part(mean, precision):
    mean[1] = -15.0
    return Hyperprior(mean, precision)


def without_forced_exploration(task, optimism, _, *others):
    return settings_for(task, optimism, 0.0, *others)


SHORT = "BBOB", "exact", "noisy"
# What is replaced, by what, and the columns that show it.
BOX = {
    "No local step": (planning, "_LEAST_GAIN", math.inf, *SHORT),
    "_BETA, 3": (planning, "_BETA", 3.0, "BBOB", "exact"),
    "_BETA_IN_NOISE, 2": (planning, "_BETA_IN_NOISE", 2.0, "noisy", "long"),
    "_SWAMPED, 0": (planning, "_SWAMPED", 0.0, "long", "sales"),
    "_AIM_EVERY, never": (planning, "_AIM_EVERY", math.inf, *SHORT),
    "_CLIMB, 0": (planning, "_CLIMB", 0, "BBOB"),
    "_FORCED, 0": (planning, "_FORCED", 0.0, "long", "spike"),
    "FIRST_FIT, 12": (planning, "FIRST_FIT", 12, "BBOB"),
    "_PROBE, 60": (planning, "_PROBE", 60, "noisy"),
    "_ABOVE_NOISE, 0": (planning, "_ABOVE_NOISE", 0.0, "noisy"),
    "_LEAST_GAIN, 0": (planning, "_LEAST_GAIN", 0.0, "BBOB", "exact"),
    "_FIRST_RADIUS, 0.05": (trust_region, "_FIRST_RADIUS", 0.05, "BBOB"),
    "_WAIT, 0": (trust_region, "_WAIT", 0, "BBOB", "exact"),
    "_SLOPE, 3": (quadratic, "_SLOPE", 3.0, "BBOB"),
    "_KNEE, none": (surrogate, "_KNEE", 1e6, "BBOB", "exact"),
    "_VOTES, 1000": (surrogate, "_VOTES", 1000.0, "long", "sales"),
    "_LENGTH, 0.5": (process, "_LENGTH", 0.5, "noisy", "long"),
    "_CATEGORY_LENGTH, 1": (process, "_CATEGORY_LENGTH", 1.0, "noisy"),
    "No additive part": (process, "Hyperprior", without_additive_part, "BBOB", "noisy"),
    "No cautious prior": (
        planning,
        "hyperprior",
        lambda axes, caution: hyperprior(axes),
        *("long", "spike", "sales"),
    ),
    "Open asks at their means": (
        planning,
        "with_pending",
        lambda *a: with_pending(*a[:3]),
        "sales",
    ),
    "CAUTION, 0": (box, "CAUTION", 0.0, "advice"),
    "_NUDGE, 0": (box, "_NUDGE", 0.0, "long, exact"),
}
ARMS = {
    "_SHORT_SIGHT, 1000": (fitting, "_SHORT_SIGHT", 1000, "tables", "prices"),
    "_LONG_SIGHT, 100": (fitting, "_LONG_SIGHT", 100, "spheres", "steady"),
    "_DAMPING, 2": (fitting, "_DAMPING", 2.0, "tables", "spheres", "prices"),
    "_LATE, none": (fitting, "_LATE", math.inf, "spheres"),
    "_YOUNG, 0": (arms, "_YOUNG", 0.0, "tables", "spheres"),
    "_MISFIT, never": (arms, "_MISFIT", 2.0, "spheres"),
    "_FEW_AXES, 100": (arms, "_FEW_AXES", 100, "spheres"),
    "No forced exploration": (self_tuning, "settings_for", without_forced_exploration, "spheres"),
    "_ALARM, never": (monitor, "_ALARM", math.inf, "steady", "moving"),
    "KNOWN, 0": (monitor, "KNOWN", 0.0, "steady", "moving"),
    "_SIGNIFICANT, 0": (levels, "_SIGNIFICANT", 1e-9, "steady", "moving"),
    "_KNEE, none": (surrogate, "_KNEE", 1e6, "tables"),
    "_CATEGORY_LENGTH, 1": (process, "_CATEGORY_LENGTH", 1.0, "tables"),
    "No additive part": (process, "Hyperprior", without_additive_part, "tables"),
}


def ablate(columns, rows):
    print_header("instead", *columns)
    usual = {column: np.log(measure()).mean() for column, measure in columns.items()}
    for name, (module, constant, value, *shown) in rows.items():
        with mock.patch.object(module, constant, value):
            logs = {column: np.log(columns[column]()).mean() - usual[column] for column in shown}
        print_row(name, *(f"{np.exp(logs[each]):.2f}" if each in logs else "" for each in columns))
    print()


def main():
    parts = {"box": (BOX_COLUMNS, BOX), "arms": (ARMS_COLUMNS, ARMS)}
    for part in os.environ.get("PARTS", "box,arms").split(","):
        ablate(*parts[part])
