"""Every command as a whole process, on usual input and on ten times that."""

import os
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import print_header, print_row, seconds

EXPERIMENT = """
horizon = 10_000
runs = {runs}
environment = {{ kind = "from_utilities", utilities = [0, 0.2, 0.5, 0.6, 0.9, 1] }}
policies = [{{ kind = "RUCB" }}, {{ kind = "DoubleThompson" }}]
"""
SWEEP = """
horizon = 1_000
environment = {{ kind = "RandomMatrix" }}
policies = [{{ kind = "RUCB" }}]
sweep = {{ arms = [4, 8], alpha = {alphas} }}
"""
# {n} counts a command's four calls from 1, so that each has something new to do.
COMMANDS = {
    "--help": "--help",
    "list": "list",
    "example": "example dueling",
    "run": "run plan.toml --out run{n}",
    "run --report": "run plan.toml --out report{n} --report",
    "run (a sweep)": "run sweep.toml --out sweep{n}",
    "rank": "rank votes.csv",
    "study new --param": "study new box{n}.db --param x=0:1 --param y=1:100:log",
    "study new --arms": "study new arms{n}.db --arms arms.csv",
    "study new --votes": "study new new{n}.db --votes votes.csv",
    "study ask": "study ask new1.db -n 4",
    "study tell": "study tell new1.db {n} --tie",
    "study cancel": "study cancel new1.db 1{n}",
    "study judge": "study judge new1.db --keep-going",
    "study add": "study add new1.db item{n}",
    "study retire": "study retire new1.db item{n}",
    "study status": "study status new1.db",
    "study export": "study export new1.db out{n}.csv",
    "study observe": "study observe new{n}.db out1.csv",
}
JUDGES_KEYS = "12" * 10


def write_inputs(folder, scale):
    rng, votes = np.random.default_rng(0), 5_000 * scale
    first = rng.integers(40, size=votes)
    second = (first + rng.integers(1, 40, size=votes)) % 40
    won = rng.logistic(size=votes) < (first - second) / 20
    table = {"left": first, "right": second, "winner": np.where(won, "left", "right")}
    pd.DataFrame(table).to_csv(folder / "votes.csv", index=False)
    arms = pd.DataFrame(rng.normal(size=(500 * scale, 10))).add_prefix("x")
    arms.to_csv(folder / "arms.csv", index=False)
    (folder / "plan.toml").write_text(EXPERIMENT.format(runs=100 * scale))
    alphas = np.linspace(0.6, 2, 5 * scale).tolist()
    (folder / "sweep.toml").write_text(SWEEP.format(alphas=alphas))


def timings(scale):
    """For each command, its seconds with an empty cache and then with a warm one."""
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), scale)
        for number, words in enumerate(COMMANDS.values()):
            environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache{number}"}

            def call(words=words, calls=count(1), environment=environment):  # noqa: B008
                command = [sys.executable, "-m", "manyarms", *words.format(n=next(calls)).split()]
                options = {"check": True, "capture_output": True, "text": True}
                subprocess.run(command, input=JUDGES_KEYS, cwd=folder, env=environment, **options)

            yield [seconds(call, time.perf_counter, repeats) for repeats in (1, 3)]


def main():
    print_header("command", "usual input: cold / warm, s", "ten times: cold / warm, s")
    for name, *sizes in zip(COMMANDS, timings(1), timings(10), strict=True):
        print_row(f"`{name}`", *(f"{cold:.2f} / {warm:.2f}" for cold, warm in sizes))
