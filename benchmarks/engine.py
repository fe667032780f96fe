"""What the simulator itself costs: threads, short runs, memory, start-up and users' policies."""

import functools
import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import manyarms as ma
from benchmarks.linear import random_problem
from benchmarks.timing import ROOT, our_rate, print_header, print_row, seconds
from manyarms import continuous, dueling, linear
from manyarms.dueling.policies.confidence.rucb import RUCBState

ARXIV = ROOT / "examples" / "arxiv_rankers.csv"
MEMORY_SCRIPT = """
import pathlib, re, sys, manyarms as ma
ma.simulate(ma.dueling.PreferenceMatrix(sys.argv[1]), ma.dueling.RUCB(), *map(int, sys.argv[2:]))
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


@ma.compiled
class Foreign(NamedTuple):
    """RUCB behind a user's own compiled state."""

    inner: RUCBState

    def start(self, task):
        return self

    def select(self, rng, context):
        return self.inner.select(rng, context)

    def update(self, duel, score, note):
        self.inner.update(duel, score, note)


def wall_seconds(work):
    return seconds(work, time.perf_counter, repeats=3)


def two_threads(problem, policy, horizon, runs):
    def simulate(jobs, runs=runs):
        ma.simulate(problem, policy, horizon, runs, jobs=jobs, progress=False)

    simulate(2, runs=2)
    return wall_seconds(lambda: simulate(1)) / wall_seconds(lambda: simulate(2))


def short_over_long(problem, policy):
    def cost(horizon, runs):
        return seconds(
            lambda: ma.simulate(problem, policy, horizon, runs, jobs=1, progress=False), repeats=1
        )

    cost(10, 1)
    return cost(10**7, 1) / cost(1_000, 10_000)


def command(*words, **environment):
    subprocess.run(
        [sys.executable, "-m", "manyarms", *words],
        check=True,
        capture_output=True,
        env=os.environ | environment,
    )


def run_example(name, **environment):
    # A new folder each time, or the runs would be resumed rather than computed.
    with tempfile.TemporaryDirectory() as out:
        command("run", ROOT / f"examples/{name}.toml", "--out", out, **environment)


def peak_megabytes(horizon, runs=2):
    output = subprocess.check_output(
        [sys.executable, "-c", MEMORY_SCRIPT, ARXIV, str(horizon), str(runs)]
    )
    return int(output) / 1024


def main():
    arxiv, rucb = dueling.PreferenceMatrix(ARXIV), dueling.RUCB()
    print_header("measure", "value", "target")
    arms, garland = random_problem(20, 100), continuous.Garland()
    for problem, policy, horizon, runs, target in [
        (arxiv, rucb, 10**6, 40, 1.8),
        (arxiv, dueling.DoubleThompson(), 2 * 10**5, 20, 1.8),
        (arms, linear.LinUCB(), 3 * 10**4, 40, 1.8),
        (garland, continuous.HOO(), 3 * 10**4, 60, 1.8),
        (arxiv, rucb, 1_000, 10_000, 1),
        (arxiv, dueling.recommended(), 1_000, 5_000, 1),
        (arms, linear.recommended(), 1_000, 10, 1),
        (garland, continuous.recommended(), 1_000, 6, 1),
    ]:
        gain, name = two_threads(problem, policy, horizon, runs), type(policy).__name__
        print_row(f"two threads over one, {name}, {horizon:,} rounds", f"{gain:.2f}", target)

    for problem, policy in [
        (arxiv, rucb),
        (arxiv, dueling.DoubleThompson()),
        (random_problem(5, 10), linear.LinUCB()),
        (random_problem(5, 10), linear.Reduction()),
        (garland, continuous.HOO()),
        (garland, continuous.Zooming()),
    ]:
        name, ratio = type(policy).__name__, short_over_long(problem, policy)
        print_row(f"rate of 10,000 x 1,000 rounds over 1 x 10^7, {name}", f"{ratio:.2f}", "0.5")
    fixed = seconds(lambda: ma.simulate(arxiv, rucb, 1, 10_000, jobs=1, progress=False))
    print_row("a run's cost beyond its rounds", f"{fixed * 100:.1f} µs", "")
    drawn = dueling.RandomMatrix()
    fresh = seconds(lambda: ma.simulate(drawn, rucb, 1, 1_000, jobs=1, progress=False))
    print_row("the same with a fresh instance for each run", f"{fresh * 1000:.0f} µs", "")

    ours = our_rate(arxiv, rucb, 10**5)
    foreign = Foreign(rucb.start(ma.Task(arxiv.space, 10**5)))
    ratio = our_rate(arxiv, {"it": foreign}, 10**5) / ours
    print_row("rate of RUCB within a user's compiled state, over ours", f"{ratio:.2f}", "1")

    if sys.platform == "linux":
        short, long = peak_megabytes(10**4), peak_megabytes(10**8)
        print_row("peak memory at 10^4 / 10^8 rounds", f"{short:.0f} / {long:.0f} MB", "equal")

    for name in ("linear", "continuous", "dueling"):
        run = functools.partial(run_example, name)
        with tempfile.TemporaryDirectory() as cache:
            fresh = functools.partial(run, NUMBA_CACHE_DIR=cache)
            cold, warm = seconds(fresh, time.perf_counter, repeats=1), wall_seconds(fresh)
        times = f"{cold:.1f} / {warm:.2f} s"
        print_row(f"`manyarms run examples/{name}.toml`, cold / warm", times, "warm under 2 s")
