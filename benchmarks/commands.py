"""Every command as a whole process, on usual input and on ten times that."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import print_header, print_row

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
# {n} counts a command's two calls from 1, so that each has something new to do.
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
    "study ask": "study ask new1.db -n 12",
    "study tell": "study tell new1.db {n} --tie",
    "study cancel": "study cancel new1.db 1{n}",
    "study judge": "study judge new1.db --keep-going",
    "study add": "study add new1.db item{n}",
    "study retire": "study retire new1.db item{n}",
    "study status": "study status new1.db",
    "study export": "study export new1.db out{n}.csv",
    "study observe": "study observe new{n}.db out1.csv",
    "study amend": "study amend new1.db {n} 1",
    "study retract": "study retract new1.db {n}",
    "study expire": "study expire new1.db --older-than 0s",
    "study ask --sheet": "study ask arms{n}.db -n 24 --sheet sheet{n}.csv",
    "study tell --sheet": "study tell arms{n}.db --sheet sheet{n}.csv",
    "study new --outputs": "study new outputs{n}.db --outputs outputs.csv",
    "study new, contexts": "study new offers{n}.db --variants A,B --number age --category country",
    "study observe, contexts": "study observe offers{n}.db offers.csv",
    "study ask --context": 'study ask offers1.db --context {{"age":40,"country":"jp"}}',
    "study status, contexts": "study status offers1.db",
    "evaluate": "evaluate offers.csv --target A --context age --context country",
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
    offers = {"arm": rng.choice(list("AB"), votes), "value": 1 * won, "probability": 0.5}
    offers |= {"age": 18 + first, "country": rng.choice(["de", "jp", "br"], votes)}
    pd.DataFrame(offers).to_csv(folder / "offers.csv", index=False)
    outputs = [
        (i, f"question {k}", f"answer {k} " * 40) for i in "ABCDEF" for k in range(200 * scale)
    ]
    pd.DataFrame(outputs, columns=["item", "input", "output"]).to_csv(
        folder / "outputs.csv", index=False
    )
    (folder / "plan.toml").write_text(EXPERIMENT.format(runs=100 * scale))
    alphas = np.linspace(0.6, 2, 5 * scale).tolist()
    (folder / "sweep.toml").write_text(SWEEP.format(alphas=alphas))


def fill_in_sheets(folder):
    for sheet in folder.glob("sheet*.csv"):
        table = pd.read_csv(sheet, dtype=str)
        table.assign(value=np.sin(np.arange(len(table)))).to_csv(sheet, index=False)


def timings(scale, cache):
    """For each command, the seconds of its first call and of its second."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    options = {"check": True, "capture_output": True, "text": True, "input": JUDGES_KEYS}
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), scale)
        for words in COMMANDS.values():
            if "tell" in words:
                fill_in_sheets(Path(folder))
            times = []
            for call in (1, 2):
                command = [sys.executable, "-m", "manyarms", *words.format(n=call).split()]
                began = time.perf_counter()
                subprocess.run(command, cwd=folder, env=environment, **options)
                times.append(time.perf_counter() - began)
            yield times


def main():
    print_header("command", "usual input, first use, s", "again, s", "ten times, s")
    with tempfile.TemporaryDirectory() as cache:
        usual = list(timings(1, cache))
        for name, times, large in zip(COMMANDS, usual, timings(10, cache), strict=True):
            print_row(f"`{name}`", *(f"{each:.2f}" for each in (*times, min(large))))
