"""Tuning by preference: regret in standard deviations of the utility, at the recommended setting.

The first two utilities chose the acquisition rule. The policy was not tuned on the others.
"""

import sys
import time
from contextlib import suppress

import numpy as np

import manyarms as ma
from benchmarks.timing import print_header, print_row
from manyarms import dueling

NOISE, LOOKS = 0.3, (40, 80)


def bump2(rng):
    best = rng.uniform(0.1, 0.9, 2)
    return 2, lambda x: 1 - np.exp(-0.5 * (((x - best) / (0.25, 0.4)) ** 2).sum(-1))


def bowl4(rng):
    best = rng.uniform(0.1, 0.9, 4)
    return 4, lambda x: (x - best) ** 2 @ (2, 1, 1, 0.5)


def corner3(rng):
    """Two axes are best at an end."""
    ends, best = rng.integers(2, size=2), rng.uniform(0.2, 0.8)
    return 3, lambda x: abs(x[..., :2] - ends) @ (1, 0.5) + 2 * (x[..., 2] - best) ** 2


def two_peaks2(rng):
    high = rng.uniform(0.15, 0.35, 2)
    high = np.where(rng.random(2) < 0.5, high, 1 - high)

    def peak(x, at):
        return np.exp(-((x - at) ** 2).sum(-1) / 0.06)

    return 2, lambda x: 1 - np.maximum(peak(x, high), 0.7 * peak(x, 1 - high))


def tilted_cone6(rng):
    """Its axes interact, and its peak is sharp."""
    best, turn = rng.uniform(0.1, 0.9, 6), np.linalg.qr(rng.normal(size=(6, 6))).Q
    return 6, lambda x: np.linalg.norm((x - best) @ turn * (2, 1.5, 1, 1, 0.5, 0.5), axis=-1)


UTILITIES = bump2, bowl4, corner3, two_peaks2, tilted_cone6


def problem(make, seed):
    """The number of axes, a point's regret, and a Bradley-Terry judge."""
    rng = np.random.default_rng([seed, 1])
    axes, loss = make(rng)
    sd = loss(rng.random((2_000, axes))).std()

    def regret(point):
        return loss(np.array(list(point))) / sd

    return axes, regret, lambda one, other: regret(one) - regret(other) < NOISE * rng.logistic()


def ours(make, seed):
    axes, regret, first_wins = problem(make, seed)
    space = dueling.Parameters({f"x{axis}": (0, 1) for axis in range(axes)})
    study, regrets, spent = ma.Study.create(None, space, seed=seed), [], 0.0
    for duel in range(1, LOOKS[-1] + 1):
        began = time.process_time()
        ticket = study.ask()
        study.tell(ticket.id, first_wins(*(each.values() for each in ticket.action)))
        spent += time.process_time() - began
        if duel in LOOKS:
            regrets.append(regret((best := study.recommend().action).values()))
    table = study.status()
    others = [regret((best | {row.axis: row.value}).values()) for row in table.itertuples()]
    chances = 1 / (1 + np.exp((np.array(others) - regrets[-1]) / NOISE))
    covered = ((table["low"] - 0.005 <= chances) & (chances <= table["high"] + 0.005)).mean()
    return *regrets, 1000 * spent / LOOKS[-1], covered, (table["high"] - table["low"]).mean()


def eubo(make, seed):
    """BoTorch's PairwiseGP with EUBO, as in its tutorial, after three random duels."""
    import torch
    from botorch.acquisition.preference import AnalyticExpectedUtilityOfBestOption
    from botorch.exceptions import ModelFittingError
    from botorch.fit import fit_gpytorch_mll
    from botorch.models.pairwise_gp import PairwiseGP, PairwiseLaplaceMarginalLogLikelihood
    from botorch.optim import optimize_acqf

    torch.manual_seed(seed), torch.set_num_threads(1)
    axes, regret, first_wins = problem(make, seed)
    bounds = torch.tensor([[0.0] * axes, [1.0] * axes], dtype=torch.double)
    points, orders, regrets, began = [], [], [], time.process_time()
    for duel in range(LOOKS[-1]):
        pair = torch.rand(2, axes, dtype=torch.double)
        if duel >= 3:
            worth = AnalyticExpectedUtilityOfBestOption(model)  # noqa: F821
            pair = optimize_acqf(worth, bounds, q=2, num_restarts=3, raw_samples=512)[0].detach()
        points.append(pair)
        orders.append([2 * duel, 2 * duel + 1][:: 1 if first_wins(*pair.numpy()) else -1])
        if duel >= 2:
            model = PairwiseGP(torch.cat(points), torch.tensor(orders))
            with suppress(ModelFittingError):  # it then keeps its default hyperparameters
                likelihood = PairwiseLaplaceMarginalLogLikelihood(model.likelihood, model)
                fit_gpytorch_mll(likelihood, max_attempts=1)
            model.eval()
        if duel + 1 in LOOKS:
            pool = torch.cat([*points, torch.rand(2_000, axes, dtype=torch.double)])
            means = torch.cat([model.posterior(part).mean for part in pool.split(200)])
            regrets.append(regret(pool[means.argmax()].numpy()))
    return *regrets, 1000 * (time.process_time() - began) / LOOKS[-1], np.nan, np.nan


def main(seeds=20, tool=ours):
    print_header("utility", "after 40 duels", "after 80", "ms a duel", "band covers", "its width")
    ours(bump2, 999)  # compiles
    for make in UTILITIES:
        early, late, cost, *band = np.mean([tool(make, seed) for seed in range(seeds)], axis=0)
        print_row(
            make.__name__, f"{early:.3f}", f"{late:.3f}", f"{cost:.1f}", *(f"{x:.2f}" for x in band)
        )


if __name__ == "__main__":
    main(int(sys.argv[1]), eubo if "eubo" in sys.argv else ours)
