"""Large experiments: memory, and what a cluster adds."""

import time

from distributed import Client, LocalCluster

import manyarms as ma
from benchmarks.engine import ARXIV, peak_megabytes
from benchmarks.timing import print_header, print_row, seconds
from manyarms import dueling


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
    print_row(
        "peak memory of 1,000 runs of 10^6 rounds",
        f"{peak_megabytes(10**6, 1000):.0f} MB",
        "500 MB",
    )
    threads, dask = dask_over_threads(arxiv, dueling.DoubleThompson())
    print_row("two Dask workers / two threads", f"{dask:.1f} / {threads:.1f} s", "15% more")
