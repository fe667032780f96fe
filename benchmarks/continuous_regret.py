"""The regret of continuous-armed policies, on seeds that were not used for tuning."""

import functools
import runpy

import numpy as np

import manyarms as ma
from benchmarks.continuous import run_optuna
from benchmarks.continuous_problems import (
    BEST_PEER,
    NOISES,
    SHARP_PEAK,
    further_functions,
    hidden_bump,
    shifted,
    spike_beside_a_hill,
)
from benchmarks.timing import ROOT, print_header, print_row
from manyarms import continuous

SEEDS = range(1000, 1020)
OPTUNA_SEEDS = SEEDS[:10]
CELLS = [(name, sd) for name in BEST_PEER for sd in NOISES]


def simulate(problem, policy, horizon, runs=1, seed=SEEDS[0]):
    checkpoints = [round_ for round_ in (10**3, 10**4) if round_ < horizon] or None
    return ma.simulate(
        problem,
        {"it": policy},
        horizon,
        runs,
        seed,
        jobs=1,
        checkpoints=checkpoints,
        progress=False,
    )


def final(*arguments, **keywords):
    return simulate(*arguments, **keywords).regret("it")[:, -1].mean()


@functools.cache
def recommended_on(name, sd):
    """Means of the regret at 1,000, 10,000 and 100,000 rounds, and of the simple regret."""
    policy = continuous.recommended()
    results = [simulate(shifted(name, sd, seed), policy, 10**5, seed=seed) for seed in SEEDS]
    kinds = "cumulative", "simple"
    return [np.mean([each.regret("it", kind)[0] for each in results], axis=0) for kind in kinds]


def against_peers():
    print_header("function", "noise", "regret at 10^4", "best peer", "ratio", "growth to 10^5")
    ratios, growths = [], []
    for name, sd in CELLS:
        regret, peer = recommended_on(name, sd)[0], BEST_PEER[name][NOISES.index(sd)]
        ratios.append(regret[1] / peer)
        growths.append(regret[2] / regret[1])
        print_row(name, sd, f"{regret[1]:.0f}", peer, f"{ratios[-1]:.2f}", f"{growths[-1]:.1f}")
    ratio = np.exp(np.log(ratios).mean())
    print_row("Geometric mean, and mean", "", "", "", f"{ratio:.3f}", f"{np.mean(growths):.1f}")
    for sd in NOISES:
        problem = continuous.DoubleSine(ma.Gaussian(sd))
        regret = simulate(problem, continuous.recommended(), 10**5, 40).regret("it").mean(axis=0)
        growth = f"{regret[2] / regret[1]:.1f}"
        print_row("DoubleSine, unshifted", sd, f"{regret[1]:.0f}", "", "", growth)


def optuna_on(name, sd):
    problems = ((shifted(name, sd, seed), seed) for seed in OPTUNA_SEEDS)
    return np.mean([each.best - each.f(run_optuna(each, 1000, seed)) for each, seed in problems])


def against_optuna():
    print_header("function", "noise", "simple regret at 1,000", "Optuna TPE", "ratio")
    for name, sd in CELLS:
        ours, theirs = recommended_on(name, sd)[1][0], optuna_on(name, sd)
        print_row(name, sd, f"{ours:.4f}", f"{theirs:.4f}", f"{ours / theirs:.2f}")


def on_more_axes():
    others = [continuous.HOO(), continuous.HCT(c=0.1, variance_aware=True), continuous.Zooming()]
    print_header(
        "function, axes", "noise", "recommended", "growth", "HOO", "VHCT, c = 0.1", "Zooming"
    )
    for sd in NOISES:
        for name, problem in further_functions(sd).items():
            ours = simulate(problem, continuous.recommended(), 10**5, 12).regret("it").mean(axis=0)
            rest = (f"{final(problem, policy, 10**4, 12):.0f}" for policy in others)
            print_row(name, sd, f"{ours[1]:.0f}", f"{ours[2] / ours[1]:.1f}", *rest)


def on_a_spike():
    print_header("noise", "runs of 20 on the wrong peak at 10^4", "at 10^5", "at 10^6")
    for sd in NOISES:
        problem, policy = spike_beside_a_hill(sd), {"it": continuous.recommended()}
        result = ma.simulate(problem, policy, 10**6, 20, jobs=1, checkpoints=[10**4, 10**5])
        print_row(sd, *(result.regret("it", "simple") > 0.1).sum(axis=0))


def exponents():
    horizons = 2 ** np.arange(13, 23, 3) - 1

    def on_bumps(horizon):
        bumps = [hidden_bump(horizon, seed) for seed in SEEDS[:8]]
        return np.mean([height * final(each, continuous.CAB1(), horizon) for each, height in bumps])

    cases = {("CAB1", "a hidden bump of height n^(-1/3)"): on_bumps}
    for policy in continuous.CAB1(), continuous.Zooming(), continuous.HOO():
        measure = functools.partial(final, SHARP_PEAK, policy, runs=3)
        cases[type(policy).__name__, "one sharp peak"] = measure
    print_header("policy", "function", "fitted exponent")
    for case, measure in cases.items():
        regrets = [measure(int(horizon)) for horizon in horizons]
        print_row(*case, f"{np.polyfit(np.log(horizons), np.log(regrets), 1)[0]:.2f}")


def price():
    example = runpy.run_path(str(ROOT / "examples" / "price.py"))
    shares = [example["share_of_best_revenue"](example["tune"](seed=seed)) for seed in SEEDS[:20]]
    print(f"Share of the best revenue: median {np.median(shares):.1%}, worst {min(shares):.1%}")


def main():
    for table in against_peers, against_optuna, on_more_axes, on_a_spike, exponents, price:
        table()
        print()
