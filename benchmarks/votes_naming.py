"""The comparisons that it takes to name the best item, or the best few.

RoundRobin is cheap to simulate, and gets four times the runs.
"""

import numpy as np

import manyarms as ma
from benchmarks.judges import ABSENT, RUNS, SEED, Held, fitted_judge
from benchmarks.timing import SHARED_DATA, print_header, print_row
from manyarms import dueling


def first_right(problem, policy, horizon, runs):
    """The comparisons after which 95% of runs are right, and go on being so."""
    rounds = np.linspace(0, horizon, 41)[1:].astype(int).tolist()
    options = {"seed": SEED, "checkpoints": rounds, "jobs": 1, "progress": False}
    result = ma.simulate(problem, {"it": Held(policy)}, horizon, runs, **options)
    last = np.flatnonzero(result.regret("it").mean(axis=0) > 0.05)[-1]
    return result.rounds[last + 1] if last + 1 < len(result.rounds) else np.inf


def main():
    if not SHARED_DATA.exists():
        print(ABSENT)
        return
    arena, crowd = fitted_judge("arena_counts.csv", 20), fitted_judge("llmfao_crowd.csv")
    print_header("judge", "best", "runs", "Identify", "RoundRobin", "ratio", "target")
    for name, judge, top, horizons, runs, target in [
        ("Arena, top 20", arena, 3, (7_200, 28_000), 2 * RUNS, 3),
        ("LLMFAO crowd", crowd, 10, (16_000, 100_000), RUNS // 2, 3),
        ("Arena, top 20", arena, 1, (4_000, 24_000), 2 * RUNS, 4),
        ("LLMFAO crowd", crowd, 1, (1_600, 10_000), 2 * RUNS, 5),
        (
            "Arena, top 100",
            fitted_judge("arena_counts.csv", 100),
            1,
            (8_000, 140_000),
            RUNS // 2,
            10,
        ),
    ]:
        problem = dueling.Identification(judge, top, tolerance=0.02 * (top > 1))
        ours = first_right(problem, dueling.Identify(top=top), horizons[0], runs)
        theirs = first_right(problem, dueling.RoundRobin(), horizons[1], 4 * runs)
        goal = f"{target}" + (" MISSED" if theirs < target * ours else "")
        print_row(name, top, runs, f"{ours:,}", f"{theirs:,}", f"{theirs / ours:.1f}", goal)
