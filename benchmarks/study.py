"""Ask and tell, against Optuna's random sampler. These rates are by the wall clock."""

import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import optuna

import manyarms as ma
from benchmarks.linear import random_problem
from benchmarks.timing import print_header, print_row, seconds, settle
from manyarms import continuous, dueling, linear

ARMS = random_problem(5, 10).space
ITEMS = dueling.Items([f"item {number}" for number in range(10)])
BOX = continuous.Box({"x": (0, 1), "y": (0, 1)})
CLASSICS = {
    "LinTS": (ARMS, linear.LinTS()),
    "D-TS": (ITEMS, dueling.DoubleThompson()),
    "HOO": (BOX, continuous.HOO(horizon=200_000)),
}
RECOMMENDED = {f"recommended, {space.family}": (space, None) for space in (ARMS, ITEMS, BOX)}
BIN = Path(sys.executable).parent


def feedback(action, draw):
    if isinstance(action, dict):
        return draw - abs(action["x"] - 0.3) - abs(action["y"] - 0.6)
    if isinstance(action, tuple):
        return float(draw < 0.5 + 0.03 * (int(action[0][-1]) - int(action[1][-1])))
    return draw + 0.05 * action


def ours(study, pairs):
    draws = np.random.default_rng(len(study.pending())).random(pairs).tolist()
    settle()
    began = time.perf_counter()
    for draw in draws:
        ticket = study.ask()
        study.tell(ticket.id, feedback(ticket.action, draw))
    return pairs / (time.perf_counter() - began)


def theirs(study, pairs):
    settle()
    began = time.perf_counter()
    for _ in range(pairs):
        trial = study.ask()
        study.tell(trial, trial.suggest_float("x", 0, 1) + trial.suggest_float("y", 0, 1))
    return pairs / (time.perf_counter() - began)


def optuna_study(storage):
    return optuna.create_study(
        storage=storage, study_name="s", sampler=optuna.samplers.RandomSampler()
    )


def wall(work, repeats=3):
    return seconds(work, time.perf_counter, repeats)


def rates(new_file):
    journal = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(new_file()))
    memory, on_journal = theirs(optuna_study(None), 2000), theirs(optuna_study(journal), 500)
    on_sqlite = theirs(optuna_study(f"sqlite:///{new_file()}"), 100)
    print_header(
        "pairs /s", "memory", "over Optuna", "SQLite", "over its SQLite", "over its journal"
    )
    print_row("Optuna", f"{memory:,.0f}", "", f"{on_sqlite:,.0f}", "", f"({on_journal:,.0f})")
    for name, (space, policy) in (CLASSICS | RECOMMENDED).items():
        ours(ma.Study.create(None, space, policy), 1000)
        fast = ours(ma.Study.create(None, space, policy), 2000)
        safe = ours(ma.Study.create(new_file(), space, policy), 1000)
        ratios = f"{safe / on_sqlite:.0f}", f"{safe / on_journal:.1f}"
        print_row(name, f"{fast:,.0f}", f"{fast / memory:.1f}", f"{safe:,.0f}", *ratios)
    print_row("target", "", "2 (classics)", "", "20; recommended 10", "2 (classics)")


def ageing(new_file):
    print_header("after 1,000 / 100,000 results", "pairs /s", "ratio", "reopening, ms", "ratio")
    for name, (space, policy) in (CLASSICS | RECOMMENDED).items():
        # It grows in memory, since a commit for each pair would take most of the time.
        grown, measured = ma.Study.create(None, space, policy), []
        for target in (1_000, 100_000):
            ours(grown, target - grown.result_count)
            grown.backup(path := new_file())
            reopening = wall(lambda path=path: ma.Study.open(path).close(), repeats=9)
            with ma.Study.open(path) as study:
                measured.append((ours(study, 500), 1000 * reopening))
        (young, quick), (old, slow) = measured
        print_row(
            name,
            f"{young:,.0f} / {old:,.0f}",
            f"{young / old:.2f}",
            f"{quick:.1f} / {slow:.1f}",
            f"{slow / quick:.2f}",
        )
    print_row("target", "", "1.5", "", "1.5")


def commands(new_file):
    print_header(
        "whole process, s", "results", "`manyarms study ask`", "`optuna ask`", "ratio", "target"
    )
    url = f"sqlite:///{new_file()}"
    peer, filled = optuna_study(url), optuna_study(None)
    distribution = optuna.distributions.distribution_to_json(
        optuna.distributions.FloatDistribution(0, 1)
    )
    search = f'{{"x": {distribution}, "y": {distribution}}}'
    ask = [BIN / "optuna", "ask", "--storage", url, "--study-name", "s", "--search-space", search]
    for results, target in ((1_000, 1), (5_000, 2)):
        known = len(filled.trials)
        theirs(filled, results - known)
        peer.add_trials(filled.trials[known:])
        slow = wall(lambda: subprocess.run(ask, check=True, capture_output=True))
        for name, (space, policy) in RECOMMENDED.items():
            ours(study := ma.Study.create(None, space, policy), results)
            study.backup(path := new_file())
            words = [BIN / "manyarms", "study", "ask", path]
            quick = wall(lambda words=words: subprocess.run(words, check=True, capture_output=True))
            print_row(
                name, f"{results:,}", f"{quick:.2f}", f"{slow:.2f}", f"{slow / quick:.1f}", target
            )


def million(new_file):
    features = np.random.default_rng(0).normal(size=(10**6, 5))
    ma.Study.create(path := new_file(), linear.Arms(features)).close()
    words = [BIN / "manyarms", "study", "ask", path]
    taken = wall(lambda: subprocess.run(words, check=True, capture_output=True))
    print_header("whole process", "s")
    print_row("`manyarms study ask` on a million arms with 5 features", f"{taken:.2f}")


def main():
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # Beside the checkout's own disk, since a temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=".") as folder:
        numbers = count()
        for section in (rates, ageing, commands, million):
            section(lambda: str(Path(folder, f"{next(numbers)}.db")))
            print()
