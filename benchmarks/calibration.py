"""Whether verdicts hold their confidence, over whole adaptive studies.

    python -m benchmarks.calibration [--runs 400] [--only WORD] [--keep FOLDER]

With `--keep`, the studies' results are saved, and are scored again without being gathered again.
"""

import argparse
import pickle
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import manyarms as ma
from benchmarks.calibration_cells import CELLS
from benchmarks.timing import print_header, print_row
from manyarms.study.codecs import codec_of
from manyarms.study.verdicts import assessor_of
from manyarms.study.verdicts.base import Question

QUESTION = Question(0.95, 0.0, 1)
PER_RESULT = "actions", "values", "times", "asked", "offers", "tags", "ids", "names"


def gathered(cell, problem, rng, seed):
    """A whole study's space and evidence."""
    study = ma.Study.create(None, problem.space, cell.classic, seed=seed)
    for done in range(0, cell.results, cell.batch):
        if problem.adds and done == cell.results // 2:
            study.add(str(len(problem.space)))
        is_big = rng.random() < problem.big_spenders
        offer = problem.space.names[:-1] if problem.big_spenders and not is_big else None
        for ticket in study.ask_many(cell.batch, available=offer):
            mean = problem.mean(ticket.action, done / cell.results) + 2 * is_big
            study.tell(ticket.id, problem.noise.draw(rng, mean, ticket.action))
    return study.space, study._evidence()[-1]


def first(evidence, count):
    return evidence._replace(**{name: getattr(evidence, name)[:count] for name in PER_RESULT})


class Score(NamedTuple):
    covers: float
    width: float
    """Over that of the 95% interval if every result had been of the recommended action."""
    together: float = np.nan
    wrong: float = np.nan
    """It was decided, at some look, for an arm that is not the one best."""
    gain: float = np.nan
    """Over the arm with the highest plain mean, in standard deviations of a result."""


def scored(cell, problem, space, evidence):
    assessor = assessor_of(codec_of(space))
    verdict = assessor.verdict(evidence, None, QUESTION)
    (low, high), truth = verdict.interval, problem.truth(verdict.action)
    sd = problem.noise.sd(truth, verdict.action)
    score = Score(low <= truth <= high, (high - low) * cell.results**0.5 / (2 * 1.96 * sd))
    if space.family != "linear":
        return score
    table = assessor.standings(evidence)
    truths = table["name"].map(problem.truth)
    counts = np.bincount(evidence.actions)
    means = np.bincount(evidence.actions, evidence.values) / np.where(counts, counts, np.nan)
    plain = problem.truth(space.name(int(np.nanargmax(means))))
    wrong, step = False, cell.batch * max(1, 10 // cell.batch)
    for count in range(step, cell.results + 1, step):
        if assessor.is_decided(so_far := first(evidence, count), None, QUESTION):
            winner = problem.truth(assessor.verdict(so_far, None, QUESTION).action)
            wrong = (truths >= winner).sum() > 1
            break
    together = ((table["low"] <= truths) & (truths <= table["high"])).all()
    return score._replace(together=together, wrong=wrong, gain=(truth - plain) / sd)


def scores(cell, runs, folder=None):
    path = folder and folder / f"{cell.name}, {type(cell.classic).__name__}.pickle"
    kept = pickle.loads(path.read_bytes()) if path and path.exists() else []
    found, held = [], len(kept)
    for seed in range(runs):
        rng = np.random.default_rng([seed, CELLS.index(cell)])
        problem = cell.problem(rng)
        if seed == len(kept):
            kept.append(gathered(cell, problem, rng, seed))
        found.append(scored(cell, problem, *kept[seed]))
    if path and runs > held:
        folder.mkdir(exist_ok=True)
        path.write_bytes(pickle.dumps(kept))
    return Score(*np.array(found, float).T)


def main(runs=400, only="", keep=None):
    def share(flags):
        return "" if np.isnan(flags).any() else f"{flags.mean():.1%}"

    headings = "covers", "width", "status covers", "wrongly decided", "gain", "CPU s"
    print_header("problem", "results", "policy", *headings)
    covered = []
    for cell in CELLS:
        policy = type(cell.classic).__name__ if cell.classic else "default"
        if not any(word in f"{cell.name} {policy}" for word in only.split("|")):
            continue
        began = time.process_time()
        covers, width, together, wrong, gain = scores(cell, runs, keep)
        covered.append(covers.mean())
        gains = f"{gain.mean():z.4f} ± {gain.std() / runs**0.5:.4f}" * (not np.isnan(gain).any())
        figures = share(covers), f"{np.median(width):.1f}", share(together), share(wrong), gains
        print_row(
            cell.name, f"{cell.results:,}", policy, *figures, round(time.process_time() - began)
        )
    print(f"\nIn all, at {runs} runs a cell: {np.mean(covered):.1%}. Least: {min(covered):.1%}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--only", default="", help="words in a cell's name or policy: a|b")
    parser.add_argument("--keep", type=Path)
    main(**vars(parser.parse_args()))
