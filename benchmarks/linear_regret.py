"""The regret of `linear.recommended()` against exact Thompson sampling, one run an instance.

Thompson sampling has the prior N(0, I) and is told the noise level. No instance here was used to
choose the policy's constants.
"""

import itertools

import numpy as np

import manyarms as ma
from benchmarks.timing import SHARED_DATA, print_header, print_row
from manyarms import linear

POLICIES = {"thompson": linear.LinTS(prior_sd=1), "ours": linear.recommended()}
SIZES = [(5, 10, 600), (20, 100, 200), (50, 1000, 100)]
FIRST_SEED = 500_000


def unit_rows(rng, count, dimension):
    rows = rng.normal(size=(count, dimension))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def on_sphere(dimension=20, arms=100, noise=1.0, theta=1.0):
    def make(rng):
        space = linear.Arms(unit_rows(rng, arms, dimension))
        return with_random_theta(rng, space, noise, theta)

    return make


def with_random_theta(rng, space, noise=1.0, size=1.0):
    return linear.Stochastic(
        space, size * unit_rows(rng, 1, space.dimension)[0], ma.Gaussian(noise)
    )


def shaped(features):
    return lambda rng: with_random_theta(rng, linear.Arms(features(rng)))


def factorial(rng):
    levels = itertools.product(np.eye(4), np.eye(6), np.eye(5))
    return [np.concatenate(each) for each in levels]


def clicks(rng):
    arms = linear.Arms(unit_rows(rng, 100, 10))
    return linear.Stochastic(arms, 0.04 * unit_rows(rng, 1, 10)[0], ma.Bernoulli(), offset=0.05)


OTHERS = {
    "noise 0.1": on_sphere(noise=0.1),
    "noise 3": on_sphere(noise=3),
    "theta of norm 0.3": on_sphere(theta=0.3),
    "theta of norm 5": on_sphere(theta=5),
    "dense: d=3, K=200": on_sphere(3, 200),
    "wide: d=50, K=20": on_sphere(50, 20),
    "20 independent arms": shaped(lambda rng: np.eye(20)),
    "4 x 6 x 5 factorial": shaped(factorial),
    "positive features": shaped(lambda rng: rng.random((100, 10))),
    "feature scales 1 to 0.01": shaped(
        lambda rng: rng.normal(size=(100, 10)) * np.logspace(0, -2, 10)
    ),
    "clicks near 5%": clicks,
    "ball, d=10": lambda rng: with_random_theta(rng, linear.Ball(10)),
    "cube, d=10": lambda rng: with_random_theta(rng, linear.Cube(10)),
    "10 new arms a round, d=10": lambda rng: linear.Contextual(
        linear.Ball(10), unit_rows(rng, 1, 10)[0]
    ),
}


def regrets(make, instances, checkpoints):
    """Thompson sampling's and ours, each of shape (instances, checkpoints)."""
    results = [
        ma.simulate(
            make(np.random.default_rng(seed)),
            POLICIES,
            checkpoints[-1],
            1,
            seed,
            jobs=1,
            checkpoints=checkpoints,
        )
        for seed in range(FIRST_SEED, FIRST_SEED + instances)
    ]
    return [np.array([result.regret(label)[0] for result in results]) for label in POLICIES]


def compare(name, make, instances):
    theirs, ours = (each[:, 0] for each in regrets(make, instances, [10_000]))
    cells = [f"{each.mean():,.0f} ({np.percentile(each, 95):,.0f})" for each in (theirs, ours)]
    print_row(name, instances, *cells, f"{ours.mean() / theirs.mean():.2f}")
    return ours.mean() / theirs.mean()


def short_runs():
    print_header("n = 10,000", "instances", "Thompson: mean (95th percentile)", "ours", "ratio")
    ratios = [compare(f"d={d}, K={k}", on_sphere(d, k), count) for d, k, count in SIZES]
    print_row("geometric mean", "", "", "", f"{np.prod(ratios) ** (1 / 3):.2f}")
    for name, make in OTHERS.items():
        compare(name, make, 50)


def long_runs():
    print_header("ours (Thompson)", "instances", "n = 10^4", "10^5", "10^6", "worst at 10^6")
    for dimension, arms, instances in [(5, 10, 100), (20, 100, 30), (50, 1000, 12)]:
        theirs, ours = regrets(on_sphere(dimension, arms), instances, [10**4, 10**5, 10**6])
        pairs = [
            *zip(ours.mean(axis=0), theirs.mean(axis=0), strict=True),
            (ours.max(), theirs.max()),
        ]
        print_row(
            f"d={dimension}, K={arms}", instances, *(f"{a:,.0f} ({b:,.0f})" for a, b in pairs)
        )


def reactions():
    path = SHARED_DATA / "linear" / "direct_arylation.csv"
    if not path.exists():
        return
    problem = linear.Measured(
        path, "yield", ma.Gaussian(5), categorical=["Concentration", "Temp_C"]
    )
    policies = [linear.recommended(), linear.LinTS(), linear.LinUCB(), linear.Reduction()]
    result = ma.simulate(problem, policies, 10_000, 10, jobs=1, checkpoints=[100, 1_000])
    print_header("yield lost a reaction", "n = 100", "1,000", "10,000")
    for label in result.policies:
        print_row(
            label, *(f"{each:.1f}" for each in result.regret(label).mean(axis=0) / result.rounds)
        )


def main():
    for part in (short_runs, long_runs, reactions):
        part()
        print()
