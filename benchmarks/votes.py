"""Leaderboards against evalica and arena-rank, and the memory that ten million rows take.

LIMITS=0 in the environment leaves out the largest file and the most items.
"""

import os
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
    first, second, scores, _ = votes.one_by_one()
    names, winners = np.array(votes.names, object), np.array(["right", "tie", "left"], object)
    columns = {"left": names[first], "right": names[second]}
    # Python's strings are evalica's best case: it is several times slower on Arrow's.
    frame = pd.DataFrame(columns | {"winner": winners[(2 * scores).astype(int)]}, dtype=object)
    return frame.sample(frac=1, random_state=0, ignore_index=True)


def print_result(job, ours, theirs, target):
    goal = f"{target}" + (" MISSED" if theirs < target * ours else "")
    print_row(job, f"{ours:.3f}", f"{theirs:.2f}", f"{theirs / ours:.2f}", goal)


def bare_fit(evalica, *votes):
    return evalica.bradley_terry(*votes)


def print_race(job, frame, peer, target, repeats, **options):
    import evalica

    sides = {"left": evalica.Winner.X, "right": evalica.Winner.Y, "tie": evalica.Winner.Draw}
    arguments = frame["left"], frame["right"], frame["winner"].map(sides)
    ma.rank(frame.head(1_000), **options)
    ours = seconds(lambda: ma.rank(frame, **options))
    theirs = seconds(lambda: peer(evalica, *arguments), repeats=repeats)
    print_result(job, ours, theirs, target)


def print_controlled_race(frame):
    """With 108,000 voters, of whom a few cast most of the votes, and made-up lengths."""
    from arena_rank.models.contextual_bradley_terry import ContextualBradleyTerry
    from arena_rank.utils.data_utils import ContextualPairDataset

    rng = np.random.default_rng(0)
    voters = (3_000 * rng.pareto(1.0, len(frame))).astype(int) % 200_000
    one, other = rng.lognormal(6, 0.7, (2, len(frame))).astype(int)
    frame = frame.assign(voter=voters, length_a=one, length_b=other)
    options = {"controls": {"length": ("length_a", "length_b")}}
    print_race("with voters and a control, against its bare fit", frame, bare_fit, 1, 3, **options)

    sides = {"left": "model_a", "right": "model_b"}
    theirs = frame.replace({"winner": sides}).rename(columns=sides)
    theirs["length"] = (one - other) / (one + other)

    def fit():
        data = ContextualPairDataset.from_pandas(theirs, ["length"], reweighted=False)
        found = ContextualBradleyTerry(len(data.competitors), 1).compute_ratings_and_cis(data)
        return np.asarray(found["rating_upper"])

    # The first call compiles.
    peer = min(seconds(fit, repeats=1) for _ in range(2))
    ours = seconds(lambda: ma.rank(frame, **options))
    print_result("the same, against arena-rank with its control", ours, peer, 2)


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
    print_header("seconds", "`rank`", "`status()`", "`recommend()` after it")
    timings = (f"{seconds(job, repeats=1):.1f}" for job in jobs)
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
    print_header("job, from a data frame", "ours s", "peer s", "ratio", "target")

    def bootstrap(evalica, *votes):
        return evalica.bootstrap(evalica.bradley_terry, *votes, bootstrap_method="percentile")

    print_race("llmfao_crowd, against evalica's bootstrap", crowd, bootstrap, 50, 1)

    print_race(f"{len(arena):,} rows, against its bare fit", arena, bare_fit, 2, 3)
    print_controlled_race(arena)
    if os.environ.get("LIMITS") == "0":
        return
    print_large_file(arena)
    print_most_items()
