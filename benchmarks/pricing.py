"""The share of the best revenue that a study of prices loses, as results come late or in batches.

The demand is that of examples/price.py, or the same with far fewer buyers. SEEDS sets the runs.
"""

import os

import numpy as np

import manyarms as ma
from benchmarks.timing import print_header, print_row
from manyarms import continuous, linear

SEEDS = range(int(os.environ.get("SEEDS", "20")))
CUSTOMERS, LOW, HIGH = 3000, 10, 100
PRICES = np.linspace(LOW, HIGH, 19)
# How many asks come together, and how many results are still out after each batch.
ARRIVALS = {"at once": (1, 0), "100 customers late": (1, 100), "in batches of 250": (250, 0)}
# At the best price 77% of the usual customers buy, and then 3%.
DEMANDS = {"usual": 1.0, "3% buy": 0.039}


def chance_of_a_sale(price):
    return 1 / (1 + np.exp((price - 45) / 8))


def loss(on_arms, demand, batch, late, seed):
    rng, prices, waiting = np.random.default_rng(seed), [], []
    space = linear.Arms(PRICES[:, None]) if on_arms else continuous.Box({"price": (LOW, HIGH)})
    study = ma.Study.create(None, space, seed=seed)
    for _ in range(CUSTOMERS // batch):
        for ticket in study.ask_many(batch):
            prices.append(price := PRICES[ticket.action] if on_arms else ticket.action["price"])
            waiting.append((ticket.id, price * (rng.random() < demand * chance_of_a_sale(price))))
        while len(waiting) > late:
            study.tell(*waiting.pop(0))
    grid, prices = np.linspace(LOW, HIGH, 901), np.array(prices)
    return 1 - (prices * chance_of_a_sale(prices)).mean() / (grid * chance_of_a_sale(grid)).max()


def main():
    print_header("demand", "results come", "box: mean", "worst", "19 arms: mean", "worst")
    for name, demand in DEMANDS.items():
        for arrival, timing in ARRIVALS.items():
            runs = [[loss(arms, demand, *timing, seed) for seed in SEEDS] for arms in (False, True)]
            print_row(name, arrival, *(f"{of(each):.1%}" for each in runs for of in (np.mean, max)))
