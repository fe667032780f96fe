"""Optuna's GPSampler and BoTorch on the small-budget problems. Their runs are kept in a file.

Run it as `python -m benchmarks.small_budget_peers SEEDS [boxes] [tables] [botorch] [unseen]` in an
environment with torch, optuna, botorch and scikit-learn. It need not hold manyarms.
"""

import json
import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks.small_budget_problems import BOXES, TABLES, Function, Table

RUNS = Path(os.environ.get("PEER_RUNS", Path(__file__).parent.parent / "peer-results/runs.jsonl"))
BUDGETS, NOISES, BATCH = (30, 60, 100), (0.0, 0.1), 5
# Both peers start from this many random trials.
STARTUP = 10


def kept_runs():
    """By tool, problem, variant and seed: the regrets at the budgets, and CPU seconds a trial."""
    rows = map(json.loads, RUNS.read_text().splitlines()) if RUNS.exists() else ()
    return {tuple(key): (regrets, seconds) for key, regrets, seconds in rows}


def gp_sampler(axes, seed, loss, least=None):
    """The points tried and their losses, with the sampler's default settings.

    A run that has found the `least` loss cannot improve, and ends.
    """
    import optuna

    def suggest(trial, name, kind, *sides):
        if kind == "cat":
            return trial.suggest_categorical(name, *sides)
        if kind == "int":
            return trial.suggest_int(name, *sides)
        return trial.suggest_float(name, *sides, log=kind == "log")

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, points, losses = (
        optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed)),
        [],
        [],
    )
    while len(losses) < BUDGETS[-1] and least not in losses:
        trial = study.ask()
        points.append([suggest(trial, f"x{i}", *axis) for i, axis in enumerate(axes)])
        losses.append(loss(points[-1]))
        study.tell(trial, losses[-1])
    return points, losses


def gp_sampler_on_box(make, noise, seed):
    problem = Function(make, seed, noise)
    points, losses = gp_sampler(problem.axes, seed, problem.measure)
    return [problem.regret(points[np.argmin(losses[:budget])]) for budget in BUDGETS], len(points)


def gp_sampler_on_table(name, batch, seed):
    table, tried = Table(name, seed), []

    def loss(point):
        tried.append(table.row_at(point, tried))
        return table.loss[tried[-1]]

    gp_sampler(table.axes, seed, loss, table.loss.min())
    return [table.regrets[tried[:budget]].min() for budget in BUDGETS], len(tried)


def botorch_on_table(name, batch, seed):
    """Log expected improvement over the untried rows. A batch conditions on its own means."""
    import torch
    from botorch.acquisition.analytic import _log_ei_helper
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    table = Table(name, seed)
    rows, gains = torch.tensor(table.features), -torch.tensor(table.loss)[:, None]
    tried, last = list(range(STARTUP)), {}
    while len(tried) < BUDGETS[-1] and table.regrets[tried].min() > 0:
        model, best = SingleTaskGP(rows[tried], gains[tried]), gains[tried].max()
        # A fit from scratch to convergence takes over a second, so it goes on from the last.
        for key, parameter in model.named_parameters():
            parameter.data = last.get(key, parameter).data.clone()
        options = {"options": {"maxiter": 20 if last else 200}}
        likelihood = ExactMarginalLogLikelihood(model.likelihood, model)
        fit_gpytorch_mll(likelihood, optimizer_kwargs=options)
        last = dict(model.named_parameters())
        for left in reversed(range(batch)):
            with torch.no_grad():
                # LogExpectedImprovement's own formula; its batch of one-point models is far slower.
                blocks = [model.posterior(block) for block in rows.split(300)]
                means = torch.cat([block.mean[:, 0] for block in blocks])
                sds = torch.cat([block.variance[:, 0] for block in blocks]).clamp(1e-12).sqrt()
                scores = _log_ei_helper((means - best) / sds) + sds.log()
                scores[tried] = -np.inf
                tried.append(int(scores.argmax()))
                if left:
                    mean = model.posterior(rows[tried[-1:]]).mean
                    model = model.condition_on_observations(rows[tried[-1:]], mean)
                    best = max(best, mean.max())
    return [table.regrets[tried[:budget]].min() for budget in BUDGETS], len(tried)


def jobs(part):
    """Each is a key without its seed, the function to run, and that function's problem."""
    if part == "tables":
        return [(("GPSampler", name, 1), gp_sampler_on_table, name) for name in TABLES]
    if part == "botorch":
        return [
            (("BoTorch", name, n), botorch_on_table, name) for name in TABLES for n in (1, BATCH)
        ]
    if part == "unseen":
        from benchmarks.small_budget_unseen import CELLS

        return [(("GPSampler", f.__name__, noise), gp_sampler_on_box, f) for f, noise in CELLS]
    cells = [(name, make, noise) for name, make in BOXES.items() for noise in NOISES]
    return [(("GPSampler", name, noise), gp_sampler_on_box, make) for name, make, noise in cells]


def main(seeds, *parts):
    import torch

    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    RUNS.parent.mkdir(exist_ok=True)
    done = kept_runs()
    for seed in range(int(seeds)):
        for key, run, problem in (job for part in parts for job in jobs(part)):
            if (*key, seed) not in done:
                began = time.process_time()
                regrets, trials = run(problem, key[2], seed)
                seconds = (time.process_time() - began) / trials
                with RUNS.open("a") as file:
                    print(json.dumps([[*key, seed], regrets, seconds]), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
