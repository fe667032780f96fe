"""`ManyarmsSampler` in Optuna beside a study of ours, on the five boxes with exact results."""

import numpy as np
import optuna

from benchmarks.small_budget import BOX_FLOOR, SEEDS, ours_on_box, random_on_box, triple
from benchmarks.small_budget_peers import BUDGETS
from benchmarks.small_budget_problems import BOXES, Function
from benchmarks.timing import print_header, print_row
from manyarms.integrations.optuna import ManyarmsSampler


def in_optuna(make, noise, seed):
    problem = Function(make, seed, noise)

    def suggest(trial, name, kind, *sides):
        method = {"cat": trial.suggest_categorical, "int": trial.suggest_int}.get(kind)
        return (
            method(name, *sides) if method else trial.suggest_float(name, *sides, log=kind == "log")
        )

    def objective(trial):
        return problem.regret(
            [suggest(trial, f"x{i}", *axis) for i, axis in enumerate(problem.axes)]
        )

    study = optuna.create_study(sampler=ManyarmsSampler(seed))
    study.optimize(objective, BUDGETS[-1])
    return [min(trial.value for trial in study.trials[:budget]) for budget in BUDGETS], None


def main():
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print_header("through", "score after 30 / 60 / 100 trials")
    for name, run in (("Optuna", in_optuna), ("a study", ours_on_box)):
        scores = [
            np.mean([run(make, 0.0, seed)[0] for seed in SEEDS], axis=0) / random_on_box(make, 0.0)
            for make in BOXES.values()
        ]
        print_row(name, triple(np.exp(np.log(np.maximum(scores, BOX_FLOOR)).mean(axis=0))))
