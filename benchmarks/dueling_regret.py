"""The regret of the recommended dueling policy against that of D-TS."""

import numpy as np

import manyarms as ma
from benchmarks.dueling import HORIZON, real_matrix
from benchmarks.timing import SHARED_DATA, print_header, print_row
from manyarms import dueling

SEED = 2024
# The runs of the recommended policy and of D-TS, which is far slower.
REAL = {
    "arxiv6": (2000, 1000),
    "mslr5_condorcet": (2000, 1000),
    "mslr16": (1000, 400),
    "mslr100": (200, 40),
    "mslr136_navigational": (200, 30),
}
SUBSETS = {5: (1000, 500), 10: (600, 300), 30: (300, 100), 60: (200, 50)}


def subsets(arms):
    """For each run, some rankers that have a Condorcet winner."""
    matrix = real_matrix("mslr136_navigational").matrix

    def draw(rng):
        while True:
            chosen = rng.permutation(len(matrix))[:arms]
            problem = dueling.PreferenceMatrix(matrix[np.ix_(chosen, chosen)])
            if problem.condorcet_winner is not None:
                return problem

    return draw


def narrow_winner(arms, margin, crush):
    """Arm 0 beats all others narrowly, and arm 1 crushes the rest."""
    upper = np.full((arms, arms), 0.1)
    upper[0], upper[1] = margin, crush - 0.5
    return dueling.PreferenceMatrix(0.5 + np.triu(upper, 1) - np.triu(upper, 1).T)


def compare(name, problem, runs, horizon=HORIZON):
    means, cells = [], []
    for policy, count in zip((dueling.recommended(), dueling.DoubleThompson()), runs, strict=True):
        result = ma.simulate(problem, {"it": policy}, horizon, count, SEED, jobs=1, progress=False)
        final = result.regret("it")[:, -1]
        means.append(final.mean())
        cells.append(f"{final.mean():,.0f} ± {final.std(ddof=1) / np.sqrt(count):,.0f} ({count:,})")
    print_row(name, *cells, f"{means[0] / means[1]:.2f}")
    return means[0] / means[1]


def tails():
    print_header(
        "problem", "policy", "mean", "99th percentile", "99.9th", "mean after 3,000 rounds"
    )
    for name in ("arxiv6", "mslr16"):
        for policy in (dueling.recommended(), dueling.DoubleThompson()):
            final, early = (
                ma.simulate(real_matrix(name), {"it": policy}, horizon, runs, SEED).regret("it")[
                    :, -1
                ]
                for horizon, runs in ((HORIZON, 10_000), (3_000, 1_000))
            )
            figures = final.mean(), *np.quantile(final, [0.99, 0.999]), early.mean()
            print_row(name, type(policy).__name__, *(f"{each:,.0f}" for each in figures))


def main():
    if not SHARED_DATA.exists():
        print("Skipped: the matrices in ../shared/data are absent.")
        return
    tails()
    print()
    print_header("problem", "recommended", "D-TS", "ratio")
    ratios = [compare(name, real_matrix(name), runs) for name, runs in REAL.items()]
    print_row("geometric mean", "", "", f"{np.exp(np.log(ratios).mean()):.2f}")
    for arms, runs in SUBSETS.items():
        compare(f"{arms} random MSLR rankers", subsets(arms), runs)
    for shape in [(4, 0.01, 0.99), (8, 0.03, 0.95), (30, 0.05, 0.99)]:
        name = "narrow winner: K = {}, margin {}, crushing {}".format(*shape)
        compare(name, narrow_winner(*shape), (500, 100))
        compare("the same, at horizon 10^6", narrow_winner(*shape), (500, 50), 10**6)
    compare("mslr5_noncondorcet, Copeland regret", real_matrix("mslr5_noncondorcet"), (200, 100))
