"""Live studies on arms: results that come late, levels that move, and arms that change."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import manyarms as ma
from manyarms import linear
from manyarms.study.agent import Agent

PRICES = np.linspace(10, 100, 19)
DEMAND = 1 / (1 + np.exp((PRICES - 45) / 8))
MEANS = np.array([1.0, 0.7, 0.5, 0.2, 0.0, -0.5])
RATES = np.array([0.06, 0.05, 0.04, 0.04, 0.03, 0.02])


class Live(NamedTuple):
    space: linear.Arms
    means: Callable  # of all arms, given the round
    draw: Callable  # a result, given the generator, the arm and its mean
    rounds: int = 5000
    delay: int = 0
    batch: int = 1
    offer: Callable = lambda t: True


def play(problem, seed):
    """The regret, and what the best arms would have earned."""
    rng, waiting, lost, best = np.random.default_rng(seed), deque(), 0.0, 0.0
    agent = Agent(linear.recommended().start(ma.Task(problem.space, 10**9, "maximize", {})), 1.0)
    for t in range(problem.rounds):
        means, offer = problem.means(t), problem.offer(t)
        agent.state.available[:] = offer
        arm, note = agent.select(rng, None)
        most = means.max(where=offer, initial=-np.inf)
        lost, best = lost + most - means[arm], best + most
        waiting.append((arm, problem.draw(rng, arm, means[arm]), note))
        while (t + 1) % problem.batch == 0 and len(waiting) > problem.delay:
            agent.update(*waiting.popleft())
    return lost, best


def pricing(demand, **lateness):
    def sale(rng, arm, mean):
        return PRICES[arm] * (rng.random() < demand[arm])

    return Live(linear.Arms(PRICES[:, None]), lambda t: PRICES * demand, sale, 3000, **lateness)


def gaussian(means, **options):
    space = linear.Arms(names=range(len(means(0))))
    return Live(space, means, lambda rng, arm, mean: rng.normal(mean), **options)


def clicks(means, **options):
    found = gaussian(means, rounds=10_000, **options)
    return found._replace(draw=lambda rng, arm, mean: float(rng.random() < mean))


WAYS = {"at once": {}, "100 late": {"delay": 100}, "in batches of 250": {"batch": 250}}
# At the best price, 3% buy.
FEW_BUY = DEMAND * 0.03 / DEMAND[(PRICES * DEMAND).argmax()]
PRICING = {
    f"{name}, {way}": pricing(demand, **lateness)
    for name, demand in [("Prices", DEMAND), ("3% buy", FEW_BUY)]
    for way, lateness in WAYS.items()
}
STEADY = {
    "Six arms": gaussian(lambda t: MEANS),
    "Six arms, in batches of 250": gaussian(lambda t: MEANS, batch=250),
    "Clicks, 100 late": clicks(lambda t: RATES, delay=100),
    "Lognormal results": gaussian(lambda t: 1 + MEANS / 2)._replace(
        draw=lambda rng, arm, mean: mean * rng.lognormal(-0.72, 1.2)
    ),
    "Random offers": gaussian(
        lambda t: MEANS, offer=lambda t: (1 + t * t % 1009 % 63) >> np.arange(6) & 1 > 0
    ),
}
MOVING = {
    "All jump by 3": gaussian(lambda t: MEANS + 3 * (t // 700 % 3)),
    "All jump by 30": gaussian(lambda t: MEANS - 30 * (t // 700 % 2)),
    "All jump, 100 late": gaussian(lambda t: MEANS - 3 * (t // 700 % 2), delay=100),
    "All climb": gaussian(lambda t: MEANS + t / 1000),
    "All sink": gaussian(lambda t: MEANS - t / 1000),
    "All swing": gaussian(lambda t: MEANS + np.sin(t / 150)),
    "Click rates halve": clicks(lambda t: RATES * (4 if t < 4000 else 2)),
    "The leader falls": gaussian(lambda t: MEANS - (t > 2000) * 1.5 * (MEANS == 1)),
    "The leader fades": gaussian(lambda t: MEANS - t / 3000 * (MEANS == 1)),
    "An arm comes on a good day": gaussian(
        lambda t: MEANS + (t > 2000), offer=lambda t: (MEANS != 0.5) | (t > 2000)
    ),
    "An arm for big spenders": gaussian(
        lambda t: MEANS + 4 * (t % 3 == 0), offer=lambda t: (MEANS != 0.5) | (t % 3 == 0)
    ),
}
