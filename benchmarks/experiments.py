"""Large experiments: many short runs, memory, and what a cluster adds."""

import time

from distributed import Client, LocalCluster

import manyarms as ma
from benchmarks.engine import ARXIV, peak_megabytes
from benchmarks.linear import random_problem
from benchmarks.timing import print_header, print_row, seconds
from manyarms import continuous, dueling, linear


def short_over_long(problem, policy):
    def cost(horizon, runs):
        return seconds(lambda: ma.simulate(problem, policy, horizon, runs, jobs=1, progress=False))

    cost(10, 1)
    return cost(10**7, 1) / cost(1_000, 10_000)


def dask_over_threads(problem, policy):
    def cost(runs, **options):
        def simulate():
            ma.simulate(problem, policy, 10**6, runs, progress=False, **options)

        return seconds(simulate, time.perf_counter, repeats=1)

    runs = round(60 * 20 / cost(20, jobs=2))
    threads = cost(runs, jobs=2)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        return threads, cost(runs, executor=client)


def main():
    arxiv = dueling.PreferenceMatrix(ARXIV)
    print_header("measure", "value", "target")
    for problem, policy in [
        (arxiv, dueling.RUCB()),
        (arxiv, dueling.DoubleThompson()),
        (random_problem(5, 10), linear.LinUCB()),
        (random_problem(5, 10), linear.Reduction()),
        (continuous.Garland(), continuous.HOO()),
        (continuous.Garland(), continuous.Zooming()),
    ]:
        name, ratio = type(policy).__name__, short_over_long(problem, policy)
        print_row(f"rate of 10,000 x 1,000 rounds over 1 x 10^7, {name}", f"{ratio:.2f}", "0.5")
    fixed = seconds(lambda: ma.simulate(arxiv, dueling.RUCB(), 1, 10_000, jobs=1, progress=False))
    print_row("a run's cost beyond its rounds", f"{fixed * 100:.0f} µs", "")
    drawn = dueling.RandomMatrix()
    fresh = seconds(lambda: ma.simulate(drawn, dueling.RUCB(), 1, 1_000, jobs=1, progress=False))
    print_row("the same with a fresh instance for each run", f"{fresh * 1000:.0f} µs", "")
    print_row(
        "peak memory of 1,000 runs of 10^6 rounds",
        f"{peak_megabytes(10**6, 1000):.0f} MB",
        "500 MB",
    )
    threads, dask = dask_over_threads(arxiv, dueling.DoubleThompson())
    print_row("two Dask workers / two threads", f"{dask:.1f} / {threads:.1f} s", "15% more")
