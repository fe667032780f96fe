"""Whether verdicts hold their confidence, over whole adaptive studies.

    python -m benchmarks.calibration [--runs 400] [--only WORD] [--keep FOLDER] [--jobs 2]

It prints the tables of docs/measurements/verdicts.md. `--jobs` shares the cells among processes.
With `--keep`, the studies' results are saved, and are scored again without being gathered.
"""

import argparse
import functools
import logging
import pickle
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import manyarms as ma
from benchmarks.calibration_business import STORIES, outcomes
from benchmarks.calibration_cells import CELLS
from benchmarks.timing import print_header, print_row
from manyarms.analysis.verdict import Question, Setup
from manyarms.data.results import Results
from manyarms.study.kinds import codec_of, kind_of

QUESTION = Question(0.95, 0.0, 1)
KEPT = (
    "actions",
    "values",
    "contexts",
    "times",
    "offers",
    "epochs",
    "ids",
    "names",
    "given_contexts",
)


def gathered(cell, problem, rng, seed):
    """A whole study's space, and the columns of its results."""
    study = ma.Study.create(None, problem.space, cell.classic, seed=seed)
    for done in range(0, cell.results, cell.batch):
        if problem.adds and done == cell.results // 2:
            study.add(str(len(problem.space)))
        is_big = rng.random() < problem.big_spenders
        offer = problem.space.names[:-1] if problem.big_spenders and not is_big else None
        if problem.person:
            tickets = [study.ask(problem.person(rng)) for _ in range(cell.batch)]
        else:
            tickets = study.ask_many(cell.batch, available=offer)
        for ticket in tickets:
            mean = problem.mean_in(ticket.action, done / cell.results, ticket.context) + 2 * is_big
            study.tell(ticket.id, problem.noise.draw(rng, mean, ticket.action))
    trials = study._assessment.current().trials
    return study.space, {name: getattr(trials, name) for name in KEPT}


class Score(NamedTuple):
    covers: float
    width: float
    """Over that of the 95% interval if every result had been of the recommended action."""
    together: float = np.nan
    wrong: float = np.nan
    """It was decided, at some look, for an arm that is not the one best."""
    gain: float = np.nan
    """Over the arm with the highest plain mean, in standard deviations of a result."""


def scored(cell, problem, space, columns):
    def analysed(trials):
        return kind.question(kind.model, trials, Setup(space))

    kind, trials, context = kind_of(space), Results(**columns), problem.asked_about
    question = QUESTION._replace(context=context and codec_of(space).context(context))
    verdict = (analysis := analysed(trials)).verdict(question)
    (low, high), truth = verdict.interval, problem.truth(verdict.action)
    sd = problem.noise.sd(truth, verdict.action)
    score = Score(low <= truth <= high, (high - low) * cell.results**0.5 / (2 * 1.96 * sd))
    if context or not kind.model.has_members:
        return score
    table = analysis.standings()
    truths = table["name"].map(problem.truth)
    counts = np.bincount(trials.actions)
    means = np.bincount(trials.actions, trials.values) / np.where(counts, counts, np.nan)
    plain = problem.truth(space.name(int(np.nanargmax(means))))
    wrong, step = False, cell.batch * max(1, 10 // cell.batch)
    for count in range(step, cell.results + 1, step):
        if (so_far := analysed(trials.take(slice(count)))).is_decided(QUESTION):
            wrong = (truths >= problem.truth(so_far.verdict(QUESTION).action)).sum() > 1
            break
    together = ((table["low"] <= truths) & (truths <= table["high"])).all()
    return score._replace(together=together, wrong=wrong, gain=(truth - plain) / sd)


def scores(cell, runs, folder=None):
    path = folder and folder / f"{cell.name}, {policy_of(cell)}.pickle"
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


def policy_of(cell):
    return type(cell.classic).__name__ if cell.classic else "default"


def timed_scores(place, runs, folder):
    began = time.process_time()
    return scores(CELLS[place], runs, folder), time.process_time() - began


def share(flags):
    return "" if np.isnan(flags).any() else f"{flags.mean():.1%}"


def figures(score):
    covers, width, together, wrong, gain = score
    error = gain.std() / len(gain) ** 0.5
    gains = f"{gain.mean():z.3f} ± {error:.3f}" if np.nan_to_num(gain).any() else ""
    return share(covers), f"{np.median(width):.2f}", share(together), share(wrong), gains


def is_wanted(name, only):
    return any(word in name for word in only.split("|"))


def story_figures(place, runs):
    logging.getLogger("manyarms").setLevel(logging.ERROR)
    both = [outcomes(STORIES[place], has_contexts, runs) for has_contexts in (False, True)]
    if not STORIES[place].has_true_rows:
        both = [each._replace(covers=each.covers * np.nan) for each in both]
    return [" / ".join(filter(None, map(share, column))) for column in zip(*both, strict=True)]


def print_stories(runs, only, jobs):
    places = [k for k, story in enumerate(STORIES) if is_wanted(f"story: {story.name}", only)]
    print_header("Results", "Wrong", "Decided", "Covers", "Says")
    with ProcessPoolExecutor(jobs) as pool:
        rows = pool.map(functools.partial(story_figures, runs=runs), places)
        for place, row in zip(places, rows, strict=True):
            print_row(STORIES[place].name, *row)


def print_cells(runs, only, keep, jobs):
    names = (f"cell: {cell.name} {policy_of(cell)}" for cell in CELLS)
    if not (places := [place for place, name in enumerate(names) if is_wanted(name, only)]):
        return
    headings = "Covers", "Width", "Status", "Wrong", "Gain", "CPU s"
    print_header("Problem", "Results", "Policy", *headings)
    covered, cost, work = [], 0.0, functools.partial(timed_scores, runs=runs, folder=keep)
    with ProcessPoolExecutor(jobs) as pool:
        for place, (score, seconds) in zip(places, pool.map(work, places), strict=True):
            cell, cost = CELLS[place], cost + seconds
            covered.append(score.covers.mean())
            print_row(
                cell.name, f"{cell.results:,}", policy_of(cell), *figures(score), round(seconds)
            )
    print(
        f"\nAt {runs} runs a cell the interval covers {np.mean(covered):.1%} over all cells, and "
        f"at least {min(covered):.1%} in each. The table took {cost / 60:.0f} CPU-minutes."
    )


def main(runs=400, only="", keep=None, jobs=1):
    print_cells(runs, only, keep, jobs)
    print()
    print_stories(runs, only, jobs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument(
        "--only", default="", help="words in a name or policy, 'cell:' or 'story:': a|b"
    )
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    main(**vars(parser.parse_args()))
