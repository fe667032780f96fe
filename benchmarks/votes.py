"""Leaderboards against evalica, and the memory that ten million rows take."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import manyarms as ma
from benchmarks.timing import SHARED_DATA, print_header, print_row, seconds
from manyarms.models.bradley_terry import MAX_ITEMS
from manyarms.ranking.votes.reading import read_votes

LARGE = 10_000_000


def arena_rows():
    """The Arena's counts as one row a vote, shuffled."""
    votes = read_votes(SHARED_DATA / "votes" / "arena_counts.csv")
    first, second, scores = votes.one_by_one()
    names, winners = np.array(votes.names, object), np.array(["right", "tie", "left"], object)
    columns = {"left": names[first], "right": names[second]}
    frame = pd.DataFrame(columns | {"winner": winners[(2 * scores).astype(int)]})
    return frame.sample(frac=1, random_state=0, ignore_index=True)


def print_race(job, frame, peer, target, repeats):
    import evalica

    sides = {"left": evalica.Winner.X, "right": evalica.Winner.Y, "tie": evalica.Winner.Draw}
    arguments = frame["left"], frame["right"], frame["winner"].map(sides)
    ma.rank(frame.head(100))
    ours = seconds(lambda: ma.rank(frame))
    theirs = seconds(lambda: peer(evalica, *arguments), repeats=repeats)
    goal = f"{target}" + (" MISSED" if theirs < target * ours else "")
    print_row(job, f"{ours:.3f}", f"{theirs:.2f}", f"{theirs / ours:.1f}", goal)


def print_large_file(frame):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "votes.csv"
        body = frame[: LARGE // 10].to_csv(index=False, header=False)
        with path.open("w") as file:
            file.writelines(["left,right,winner\n", *[body] * 10])
        # A small go-between, since a child's peak starts from that of the process that forks it.
        command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "manyarms", "rank", path]
        print(f"\n`manyarms rank` on {LARGE:,} rows of CSV (target 2 GB):", end=" ", flush=True)
        subprocess.run(command, check=True)


def print_most_items():
    rng, names = np.random.default_rng(0), np.arange(MAX_ITEMS).astype(str)
    strengths, pairs = rng.normal(size=MAX_ITEMS), rng.integers(MAX_ITEMS, size=(200_000, 2))
    scores = 1.0 * (rng.logistic(size=len(pairs)) < strengths[pairs] @ [1, -1])
    results = list(zip(map(tuple, names[pairs]), scores, strict=True))
    study = ma.Study.create(None, ma.dueling.Items(names), ma.dueling.RoundRobin(), results=results)
    jobs = partial(ma.rank, study.history()), study.status, study.recommend
    print()
    print_header("seconds", "`rank`", "`status()`", "`recommend()`")
    timings = (f"{seconds(job, repeats=1):.0f}" for job in jobs)
    print_row(f"{MAX_ITEMS:,} items, {len(pairs):,} votes", *timings)


_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{used.ru_utime + used.ru_stime:.0f} s, {used.ru_maxrss / 2**20:.2f} GB")
"""


def main():
    if not SHARED_DATA.exists():
        print("Skipped: the votes in ../shared/data are absent.")
        return
    crowd, arena = pd.read_csv(SHARED_DATA / "votes" / "llmfao_crowd.csv"), arena_rows()
    print_header("job, from a data frame", "ours s", "evalica s", "ratio", "target")

    def bootstrap(evalica, *votes):
        return evalica.bootstrap(evalica.bradley_terry, *votes, bootstrap_method="percentile")

    print_race("llmfao_crowd, against its bootstrap", crowd, bootstrap, 50, 1)

    def fit(evalica, *votes):
        return evalica.bradley_terry(*votes)

    print_race(f"{len(arena):,} rows, against its bare fit", arena, fit, 2, 3)
    print_large_file(arena)
    print_most_items()
