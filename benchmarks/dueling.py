"""Dueling policies against duelpy, on the MSLR ranker matrices."""

import warnings
from functools import partial

import numpy as np

import manyarms as ma
from benchmarks.timing import (
    SHARED_DATA,
    our_rate,
    print_comparison,
    print_comparison_header,
    print_header,
    print_row,
    seconds,
)
from manyarms import dueling

HORIZON = 100_000
# duelpy would take minutes over the whole horizon, so it is timed over the first rounds.
PEER_ROUNDS = {"mslr5_condorcet": 10_000, "mslr16": 5_000, "mslr100": 500}
CASES = [
    (dueling.RUCB(), "RelativeUCB", (1800, 900, 1500)),
    (dueling.DoubleThompson(), "DoubleThompsonSampling", (900, 250, 200)),
    (dueling.RMED1(), "Rmed1", (500, 300, 200)),
]
OTHER_ROUNDS = 1_000
OTHERS = [
    (dueling.InterleavedFilter(), "InterleavedFiltering"),
    (dueling.BeatTheMean(), "BeatTheMeanBandit"),
    (dueling.CCB(), "CopelandConfidenceBound"),
    (dueling.SCB(), "ScalableCopelandBandits"),
    (dueling.RMED2(), "Rmed2"),
    (dueling.RMED2FH(), "Rmed2FH"),
    (dueling.DoubleThompsonPlus(), "DoubleThompsonSamplingPlus"),
    (dueling.WinnerStays(), "WinnerStaysWeakRegret"),
    (dueling.WinnerStays("strong"), "WinnerStaysStrongRegret"),
    (dueling.MergeDTS(), "MergeRUCB"),
    (dueling.SparseBorda(), "SuccessiveElimination"),
]


def real_matrix(name):
    return dueling.PreferenceMatrix.read(SHARED_DATA / "matrices" / f"{name}.csv")


def peer_rate(name, problem, rounds):
    # duelpy predates NumPy 2.
    vars(np).update(float=float, infty=np.inf)
    from duelpy import algorithms
    from duelpy.feedback import MatrixFeedback

    peer = getattr(algorithms, name)(MatrixFeedback(problem.matrix.copy()), time_horizon=rounds)
    return rounds / seconds(peer.run, repeats=1)


def rate(problem, policy, horizon):
    return our_rate(problem, policy, horizon, budget=0.15)


def main():
    if not SHARED_DATA.exists():
        print("Skipped: the matrices in ../shared/data are absent.")
        return
    warnings.simplefilter("ignore", dueling.AssumptionWarning)
    print_comparison_header("duelpy")
    for policy, peer, targets in CASES:
        for (name, rounds), target in zip(PEER_ROUNDS.items(), targets, strict=True):
            problem = real_matrix(name)
            if isinstance(policy, dueling.RMED1):
                # RMED starts with a duel of every pair, in which no rule is at work.
                rounds = max(rounds, len(problem.matrix) ** 2)
            theirs = peer_rate(peer, problem, rounds)
            for horizon in (HORIZON, rounds):
                ours = rate(problem, policy, horizon)
                print_comparison(type(policy).__name__, name, horizon, ours, theirs, target)
    problem = real_matrix("mslr16")
    for policy, peer in OTHERS:
        ours, theirs = rate(problem, policy, OTHER_ROUNDS), peer_rate(peer, problem, OTHER_ROUNDS)
        name = type(policy).__name__ + (f", {policy.form}" if hasattr(policy, "form") else "")
        print_comparison(name, "mslr16", OTHER_ROUNDS, ours, theirs, 2)

    print()
    print_comparison_header("our D-TS")
    problem = real_matrix("mslr100")
    ours, theirs = (
        rate(problem, each, HORIZON) for each in (dueling.recommended(), dueling.DoubleThompson())
    )
    print_comparison("recommended", "mslr100", HORIZON, ours, theirs, 1)

    print()
    policies = dueling.RUCB(), dueling.RMED1(), dueling.MergeDTS(), dueling.recommended()
    print_header("ns a round, over 10^6 rounds", *(type(each).__name__ for each in policies))
    for arms in (20, 200, 2_000):
        problem = dueling.from_utilities(np.random.default_rng(0).normal(size=arms))
        runs = (partial(ma.simulate, problem, each, 10**6, 1, jobs=1) for each in policies)
        print_row(f"K = {arms:,}", *(f"{1e3 * seconds(run, repeats=1):,.0f}" for run in runs))
