"""The comparisons that it takes to name the best item, or the best few.

RoundRobin is cheap to simulate, and gets four times the runs.
"""

import numpy as np

import manyarms as ma
from benchmarks.judges import ABSENT, RUNS, SEED, Held, chosen, fitted_judge, scaled
from benchmarks.timing import SHARED_DATA, print_header, print_row
from manyarms import dueling

RISK, LOOKS, RESAMPLES = 0.05, 60, 200


def crossing(rounds, wrong):
    """Where the share of wrong runs falls through 5%.

    One look's share is noisy, so its logarithm is fitted by a line, between twice and half that.
    """
    falling = np.maximum.accumulate(wrong[::-1])[::-1]
    near = (falling < 2 * RISK) & (falling > RISK / 2) & (wrong > 0)
    if near.sum() < 3:
        return rounds[np.argmax(falling <= RISK)] if falling[-1] <= RISK else np.nan
    slope, level = np.polyfit(rounds[near], np.log(wrong[near]), 1)
    return (np.log(RISK) - level) / slope


def first_right(problem, policy, horizon, runs):
    """The comparisons after which 95% of runs are right, and that figure's standard error."""
    rounds = np.linspace(0, horizon, LOOKS + 1)[1:].astype(int)
    options = {"seed": SEED, "checkpoints": rounds.tolist(), "jobs": 1, "progress": False}
    wrong = ma.simulate(problem, {"it": Held(policy)}, horizon, runs, **options).regret("it")
    weights = np.random.default_rng(SEED).multinomial(runs, np.full(runs, 1 / runs), RESAMPLES)
    again = [crossing(rounds, shares) for shares in weights @ wrong / runs]
    low, high = np.nanpercentile(again, [16, 84])
    return crossing(rounds, wrong.mean(axis=0)), (high - low) / 2


def with_cycles():
    """Three leaders beat the other nine. Each two of those nine are at 70%, against the scale."""
    strengths = np.r_[0.5, 0.4, 0.3, np.linspace(0.1, -0.4, 9)]
    matrix = scaled(strengths).matrix.copy()
    steps = np.subtract.outer(range(9), range(9)) % 9
    matrix[3:, 3:] = np.where(steps == 0, 0.5, np.where(steps <= 4, 0.7, 0.3))
    return dueling.PreferenceMatrix(matrix)


def rows():
    """The name, the judge, the number to name, both horizons, the runs and the target."""
    arena, crowd = fitted_judge("arena_counts.csv", 20), fitted_judge("llmfao_crowd.csv")
    hundred, gpt4 = fitted_judge("arena_counts.csv", 100), fitted_judge("llmfao_gpt4.csv", 30)
    normal = scaled(np.random.default_rng(SEED).normal(0, 0.5, 40), ties=0.2)
    few = RUNS // 2
    return [
        ("Arena, top 20", arena, 3, (7_000, 26_000), 5 * RUNS, 3),
        ("LLMFAO crowd", crowd, 10, (16_000, 100_000), few, 3),
        ("Arena, top 20", arena, 1, (3_600, 20_000), 2 * RUNS, 4),
        ("LLMFAO crowd", crowd, 1, (1_600, 10_000), RUNS, 5),
        ("Arena, top 100", hundred, 1, (6_000, 140_000), few, 10),
        # No constant or rule was chosen on these.
        ("LLMFAO GPT-4, top 30", gpt4, 5, (1_500, 7_000), RUNS, None),
        ("40 normal strengths", normal, 5, (3_000, 10_000), RUNS, None),
        ("12 evenly spaced", scaled(np.linspace(0, 2.2, 12)), 6, (1_500, 6_000), RUNS, None),
        ("12 with cycles", with_cycles(), 3, (2_000, 3_000), RUNS, None),
    ]


def main():
    if not SHARED_DATA.exists():
        print(ABSENT)
        return
    print_header("judge", "best", "runs", "Identify", "RoundRobin", "ratio", "target")
    for name, judge, top, horizons, runs, target in chosen(rows()):
        problem = dueling.Identification(judge, top, tolerance=0.02 * (top > 1))
        ours = first_right(problem, dueling.Identify(top=top), horizons[0], runs)
        theirs = first_right(problem, dueling.RoundRobin(), horizons[1], 4 * runs)
        ratio = theirs[0] / ours[0]
        error = ratio * np.hypot(ours[1] / ours[0], theirs[1] / theirs[0])
        goal = f"{target}" + (" MISSED" if not ratio >= target else "") if target else ""
        costs = (f"{cost:,.0f} ± {spread:,.0f}" for cost, spread in (ours, theirs))
        print_row(name, top, runs, *costs, f"{ratio:.2f} ± {error:.2f}", goal)
