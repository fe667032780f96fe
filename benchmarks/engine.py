"""What the simulator itself costs: threads, memory, start-up and users' own policies."""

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
    return seconds(work, time.perf_counter, repeats=5)


def two_threads(problem, policy, horizon):
    def simulate(jobs):
        ma.simulate(problem, policy, horizon, runs=100, jobs=jobs, progress=False)

    simulate(2)
    return wall_seconds(lambda: simulate(1)) / wall_seconds(lambda: simulate(2))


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
    for problem, policy, horizon in [
        (arxiv, rucb, 10**6),
        (arxiv, dueling.DoubleThompson(), 2 * 10**5),
        (random_problem(20, 100), linear.LinUCB(), 3 * 10**4),
        (continuous.Garland(), continuous.HOO(), 3 * 10**4),
    ]:
        gain = two_threads(problem, policy, horizon)
        print_row(f"two threads over one, {type(policy).__name__}", f"{gain:.2f}", "1.8")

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
