"""What late results and recording cost. ROUNDS in the environment sets the horizon."""

import os

import numpy as np

import manyarms as ma
from benchmarks.timing import ROOT, print_header, print_row, seconds
from manyarms import continuous, dueling, finite, linear

HORIZON = int(os.environ.get("ROUNDS", 10**6))
WAYS = {
    "delay=50": {"delay": 50},
    "batch=100": {"batch": 100},
    "geometric delay": {"delay": lambda rng, size: rng.geometric(1 / 50, size)},
    "record": {"record": {"fields": len}},
}


def cost(problem, policy, **options):
    def simulate():
        ma.simulate(problem, policy, HORIZON, max(1, 10**6 // HORIZON), jobs=1, **options)

    simulate()
    return seconds(simulate)


def main():
    coins = finite.Bandit(np.linspace(0.1, 0.6, 10), ma.Bernoulli())
    print_header("policy", "ns a round", *WAYS)
    for problem, policy in [
        (coins, finite.UCB()),
        (coins, finite.Thompson()),
        (linear.RandomStochastic(10, 5)(np.random.default_rng(0)), linear.LinUCB()),
        (continuous.Garland(), continuous.HOO()),
        (dueling.PreferenceMatrix(ROOT / "examples" / "arxiv_rankers.csv"), dueling.RUCB()),
    ]:
        plain = cost(problem, policy)
        shares = (f"{plain / cost(problem, policy, **way):.2f}" for way in WAYS.values())
        print_row(type(policy).__name__, f"{1e9 * plain / max(HORIZON, 10**6):.0f}", *shares)
