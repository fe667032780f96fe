"""How soon an A/B/n test stops, what open tickets and bounds add, and what a verdict costs.

python -m benchmarks.stopping [--runs 100]
"""

import argparse
import heapq
import itertools
import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import manyarms as ma
from benchmarks.calibration_cells import CLICKS, gaussian, variants
from benchmarks.timing import print_header, print_row, seconds
from manyarms import continuous, linear

# The squared z-score of a two-sided test at 5% with a power of 80%.
FIXED_TEST = (1.96 + 0.8416) ** 2
LOOKS = 50
PROBLEMS = [
    ([0.0, 0.3], gaussian(1)),
    ([0.10, 0.13], CLICKS),
    ([0.0, 0.15, 0.45], gaussian(1)),
    ([0.0, 0.0, 0.3], gaussian(1)),
    ([0.10, 0.10, 0.14], CLICKS),
    (np.linspace(0, 2.7, 10).round(1).tolist(), gaussian(1)),
]


def fixed_test(means, noise):
    """The results of an even split that has that power for the gap between the best two."""
    second, best = sorted(means)[-2:]
    variance = noise.sd(best, None) ** 2 + noise.sd(second, None) ** 2
    return len(means) * FIXED_TEST * variance / (best - second) ** 2


def stop(problem, batch, seed, even=False):
    """The results until it is decided, with a look after each batch; and how right it is."""
    rng, names = np.random.default_rng(seed), problem.space.names
    study = ma.Study.create(None, problem.space, linear.recommended(identify=True), seed=seed)

    def result(arm):
        return problem.noise.draw(rng, problem.truth(arm), arm)

    for _ in range(20 * LOOKS):
        if even:
            study.observe_many([(arm, result(arm)) for arm in names * (batch // len(names))])
        else:
            for ticket in study.ask_many(batch):
                study.tell(ticket.id, result(ticket.action))
        if (verdict := study.recommend()).decided:
            (low, high), truth = verdict.interval, problem.truth(verdict.action)
            return verdict.results, truth < max(map(problem.truth, names)), low <= truth <= high
    return np.inf, False, False


def stop_with_open_tickets(seed, workers, forgets):
    """Of means 0 and 0.3. Each call takes a random time, and there is a look every 16 results."""
    rng, running, now = np.random.default_rng(seed), [], 0.0
    space = linear.Arms(names=["A", "B"])
    study = ma.Study.create(None, space, linear.recommended(identify=True), seed=seed)
    # The nth result of an arm is the same whatever is open, which steadies the comparison.
    noise = {arm: iter(rng.normal(0.3 * (arm == "B"), 1, 10_000)) for arm in space.names}
    for told in itertools.count(1):
        if forgets and told == 20:
            study.ask()
        while len(running) < workers:
            ticket = study.ask()
            heapq.heappush(
                running, (now + rng.exponential(), ticket.id, next(noise[ticket.action]))
            )
        now, *result = heapq.heappop(running)
        study.tell(*result)
        if told % 16 == 0 and study.recommend().decided:
            return told


def stop_on_revenue(seed, deviations):
    """Daily totals of 40,000 visitors, of whom 5% order. B's orders are larger by 5%."""
    rng, sd = np.random.default_rng(seed), (0.05 * np.e**2 - 0.05**2 * np.e) ** 0.5
    bounds = deviations and (0, deviations * sd)
    study = ma.Study.create(None, linear.Arms(names=["A", "B"]), bounds=bounds)
    for day in pd.date_range("2025-01-01", periods=365):
        orders = [size * rng.lognormal(size=rng.binomial(20_000, 0.05)) for size in (1, 1.05)]
        totals = {"revenue": list(map(np.sum, orders)), "revenue_sumsq": [x @ x for x in orders]}
        study.observe_many(pd.DataFrame({"date": day, "arm": ["A", "B"], "users": 20_000} | totals))
        if study.recommend().decided:
            break
    return study.result_count


def allowances(runs):
    print_header("Test", "Median stop", "Over the plain test's")
    logging.getLogger("manyarms").setLevel(logging.ERROR)
    cases = [
        ("0 and 0.3, one at a time", stop_with_open_tickets, (1, False)),
        ("With one forgotten ticket", stop_with_open_tickets, (1, True)),
        ("With eight busy workers", stop_with_open_tickets, (8, False)),
        ("Revenue, with no bounds", stop_on_revenue, (None,)),
        ("With bounds of 50 deviations", stop_on_revenue, (50,)),
        ("With bounds of 500 deviations", stop_on_revenue, (500,)),
    ]
    plain = {}
    for name, play, terms in cases:
        median = np.median([play(seed, *terms) for seed in range(runs)])
        print_row(name, f"{median:,.0f}", f"{median / plain.setdefault(play, median):.2f}")


def repeated_verdicts():
    spans = "100 asks and tells", "`recommend()` again", "After one more result"
    print_header("Space", *(f"{span}, ms" for span in spans))
    rng = np.random.default_rng(0)
    box = continuous.Box({"x": (0, 1), "y": (0, 1)})
    spaces = {
        "10 variants": linear.Arms(names=list("ABCDEFGHIJ")),
        "100 arms with 5 features": linear.Arms(rng.random((100, 5))),
        "A box of 2 axes": box,
    }
    for name, space in spaces.items():
        past = []
        for draw in rng.random((100_000, 3)):
            action = space.name(draw[:2] if space is box else int(draw[0] * len(space)))
            past.append((action, draw[2] - (draw[0] - 0.3) ** 2))
        with (
            tempfile.TemporaryDirectory() as folder,
            ma.Study.create(Path(folder, "s.db"), space, results=past) as study,
        ):

            def play(rounds, study=study):
                for draw in rng.random(rounds):
                    study.tell(study.ask().id, draw)

            playing = seconds(lambda: play(100))
            study.recommend()
            again = seconds(study.recommend)
            after = seconds(lambda study=study: (play(1), study.recommend()))
        print_row(name, *(f"{1000 * span:.0f}" for span in (playing, again, after)))


def main(runs=100):
    ratios = "Over a fixed test's", "Over an even split's"
    print_header("Means", "Median stop", *ratios, "Wrong", "Covers at the stop")
    for means, noise in PROBLEMS:
        problem, fixed = variants(means, noise), fixed_test(means, noise)
        batch = len(means) * max(1, round(fixed / LOOKS * 2 / len(means)))
        stops, wrong, covers = np.transpose([stop(problem, batch, seed) for seed in range(runs)])
        median, split = np.median(stops), ""
        if len(means) > 3:
            even = np.median([stop(problem, batch, seed, even=True)[0] for seed in range(runs)])
            split = f"{median / even:.2f}"
        shares = f"{wrong.mean():.0%}", f"{covers.mean():.0%}"
        print_row(means, f"{median:,.0f}", f"{median / fixed:.2f}", split, *shares)
    print()
    allowances(runs)
    print()
    repeated_verdicts()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    main(**vars(parser.parse_args()))
