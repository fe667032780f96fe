"""The cost of durability, against bare SQLite, and of a rebuild. These are by the wall clock."""

import sqlite3
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np

import manyarms as ma
from benchmarks.timing import print_header, print_row
from manyarms import continuous, dueling, linear

ARMS = linear.Arms(np.random.default_rng(0).normal(size=(10, 5)))
ITEMS = dueling.Items([f"item {number}" for number in range(10)])
BOX = continuous.Box({"x": (0, 1), "y": (0, 1)})
PAIRS, ROUNDS = 400, 7


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def bare(path, mode):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(
            f"PRAGMA journal_mode = {mode}; PRAGMA synchronous = FULL; "
            "CREATE TABLE log (number INTEGER PRIMARY KEY, text)"
        )
        insert = "INSERT INTO log (text) VALUES ('an event')"
        return PAIRS / timed(lambda: [connection.execute(insert) for _ in range(2 * PAIRS)])


def ours(path, threads):
    def work(_):
        for step in range(PAIRS):
            study.tell(study.ask().id, step % 2)

    with ma.Study.create(path, ARMS, linear.LinTS()) as study, ThreadPoolExecutor(threads) as pool:
        return threads * PAIRS / timed(lambda: list(pool.map(work, range(threads))))


def commits(new_file):
    """The four take turns, since a disk's speed wanders."""
    ours(new_file(), 1)
    rates = [
        [
            bare(new_file(), "DELETE"),
            bare(new_file(), "PERSIST"),
            *(ours(new_file(), n) for n in (1, 8)),
        ]
        for _ in range(ROUNDS)
    ]
    default, same, one, eight = map(statistics.median, zip(*rates, strict=True))
    print_header("synced pairs of commits", "/s", "ratio", "target")
    print_row("bare SQLite, default journal", f"{default:,.0f}", "", "")
    print_row("bare SQLite, reused journal", f"{same:,.0f}", "", "")
    ratios = f"{one / default:.2f} and {one / same:.2f} of those"
    print_row("one caller", f"{one:,.0f}", ratios, "0.7")
    print_row("8 threads", f"{eight:,.0f}", f"{eight / one:.1f} times one", "3")


def past(space, results):
    rng = np.random.default_rng(0)
    values = rng.integers(2, size=results).tolist()
    if space is ARMS:
        return list(zip(rng.integers(10, size=results).tolist(), values, strict=True))
    if space is BOX:
        points = rng.random((results, 2)).tolist()
        return [({"x": x, "y": y}, value) for (x, y), value in zip(points, values, strict=True)]
    first = rng.integers(10, size=results)
    names = np.array(space.names)[[first, (first + rng.integers(1, 10, results)) % 10]]
    return list(zip(map(tuple, names.T.tolist()), values, strict=True))


def after_upgrade(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("DELETE FROM manyarms_snapshot")
    return first_ask(path)


def first_ask(path):
    began = time.perf_counter()
    with ma.Study.open(path) as study:
        study.cancel(study.ask())
    return time.perf_counter() - began


def rebuilds(new_file, results):
    print_header(f"{results:,} results: open and ask, s", "after an upgrade", "from then on")
    for name, space, policy in (
        ("LinTS", ARMS, linear.LinTS()),
        ("PooledUCB", ITEMS, dueling.PooledUCB()),
        *((f"recommended, {space.family}", space, None) for space in (ARMS, ITEMS, BOX)),
    ):
        for size in (5_000, results):  # the first compiles
            ma.Study.create(path := new_file(), space, policy, results=past(space, size)).close()
            first, later = after_upgrade(path), first_ask(path)
        print_row(name, f"{first:.2f}", f"{later:.3f}")
    with ma.Study.create(new_file(), ITEMS, results=past(ITEMS, 30_000)) as study:
        spent = timed(lambda: ([study.add(f"new {number}") for number in range(12)], study.ask()))
    print(f"\n12 additions and an ask, after 30,000 votes: {spent:.2f} s")


def main(results=10**6):
    # Beside the checkout's own disk, since a temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=".") as folder:
        names = (str(Path(folder, f"{number}.db")) for number in count())
        commits(names.__next__)
        print()
        rebuilds(names.__next__, results)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
