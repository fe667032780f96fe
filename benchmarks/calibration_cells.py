"""The problems on which verdicts are checked. Each run draws its own instance."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from manyarms import continuous, linear


class Noise(NamedTuple):
    draw: Callable[..., float]  # of the generator, the mean and the action
    sd: Callable[..., float]  # of the mean and the action


def gaussian(sd):
    return Noise(lambda rng, mean, _: mean + sd * rng.standard_normal(), lambda *_: sd)


def student(scale):
    return Noise(lambda rng, mean, _: mean + scale * rng.standard_t(3), lambda *_: scale * 3**0.5)


def buy_or_not(price):
    return Noise(
        lambda rng, mean, action: price(action) * (rng.random() * price(action) < mean),
        lambda mean, action: math.sqrt(mean * (price(action) - mean)),
    )


CLICKS = buy_or_not(lambda _: 1.0)
LOGNORMAL = Noise(
    lambda rng, mean, _: mean * math.exp(1.5 * rng.standard_normal() - 1.125),
    lambda mean, _: mean * math.sqrt(math.expm1(2.25)),
)


EVERYONE = [{"x": x, "group": group} for x in (np.arange(40) + 0.5) / 40 for group in "abc"]


class Problem(NamedTuple):
    space: Any
    mean: Callable[..., float]  # of the action and the share of the study that has passed
    noise: Noise
    adds: bool = False  # one more arm joins half way
    big_spenders: float = 0.0  # their share. They spend 2 more, and only they see the last arm
    person: Callable[..., Any] | None = None  # draws a context, which `mean` is then given too
    asked_about: Any = None  # the context of the verdict, if it is not for everyone

    def mean_in(self, action, passed, context):
        return self.mean(action, passed, context) if self.person else self.mean(action, passed)

    def truth(self, action, passed=1.0):
        if not self.person:
            return self.mean(action, passed) + 2 * self.big_spenders
        people = [self.asked_about] if self.asked_about else EVERYONE
        return np.mean([self.mean(action, passed, each) for each in people])


def variants(means, noise, level=lambda passed: 0.0, **options):
    names = [str(arm) for arm in range(len(means) - options.get("adds", False))]
    return Problem(
        linear.Arms(names=names), lambda arm, t: means[int(arm)] + level(t), noise, **options
    )


def featured(features, means, noise):
    return Problem(linear.Arms(features), lambda arm, _: means[arm], noise)


def linear_arms(rng, bend):
    features = rng.uniform(-1, 1, (20, 4))
    means = features @ rng.normal(0, 0.5, 4) + bend * (features @ rng.normal(0, 0.5, 4)) ** 2
    return featured(features, means, gaussian(1))


def revenue(price, middle=45):
    return price / (1 + np.exp((price - middle) / 8))


def price_list(rng):
    prices = np.linspace(10, 100, 19)
    return featured(prices[:, None], revenue(prices), buy_or_not(prices.__getitem__))


def pricing(middle=lambda passed: 45):
    """examples/price.py."""
    return Problem(
        continuous.Box({"price": (10, 100)}),
        lambda action, t: revenue(action["price"], middle(t)),
        buy_or_not(lambda action: action["price"]),
    )


def peak(rng, axes, shape, noise):
    """`shape` is given the offsets from the peak, stretched unevenly."""
    best, stretch = rng.uniform(0.15, 0.85, axes), rng.uniform(0.4, 1.2, axes)
    box = continuous.Box({f"x{axis}": (0, 1) for axis in range(axes)})
    return Problem(box, lambda x, _: shape(stretch * (list(x.values()) - best)), noise)


def smooth(gaps):
    return math.exp(-(gaps @ gaps) / (0.07 * len(gaps)))


def cone(gaps):
    return -2 * math.sqrt(gaps @ gaps / len(gaps))


def ridges(gaps):
    return -3 * np.abs(gaps).mean()


def climb(passed):
    return 0.05 + 0.25 * passed


def drifting(rng, problem, error):
    """All means move evenly, by 5 to 11 standard errors of the overall mean: too little to show."""
    travel = rng.choice([-1, 1]) * rng.uniform(5, 11) * error
    return problem._replace(mean=lambda action, t: problem.mean(action, t) + travel * t)


def wandering(rng, error):
    """A random walk that ends about 6 such standard errors from its start."""
    path = np.cumsum(rng.normal(0, 0.6 * error, 101))
    return lambda passed: path[round(100 * passed)]


def person(rng):
    return {"x": rng.random(), "group": "abc"[rng.integers(3)]}


def offers(rng, noise, base=0.0, size=1.0, level=lambda passed: 0.0, equal=False, **options):
    """Who is keen goes with which offer suits them, so plain means mislead."""
    lifts = np.zeros(3) if equal else rng.normal(0, 0.1, 3)

    def mean(arm, passed, who):
        # Each of these is 0 on average.
        own = [0.6 * who["x"] - 0.3, 0.45 * (who["group"] == "a") - 0.15, 0.0][int(arm)]
        return base + size * (who["x"] + own + lifts[int(arm)]) + level(passed)

    return Problem(
        linear.ContextArms(list("012"), ["x"], ["group"]), mean, noise, person=person, **options
    )


def doses(rng, **options):
    best = rng.uniform(0.2, 0.5)

    def mean(action, passed, who):
        return who["x"] - 3 * (action["dose"] - best - 0.3 * who["x"]) ** 2

    contexts = {"x": (0, 1), "group": continuous.Categorical(list("abc"))}
    return Problem(
        continuous.ContextBox({"dose": (0, 1)}, contexts),
        mean,
        gaussian(0.2),
        person=person,
        **options,
    )


class Cell(NamedTuple):
    name: str
    results: int
    batch: int
    problem: Callable[[np.random.Generator], Problem]
    classic: Any = None
    """The policy, if it is not the default."""


def thompson(sd):
    return linear.LinTS(noise_sd=sd)


def added_arm(rng):
    return variants([0.0, 0.4, 0.1, 0.1], gaussian(1), lambda t: float(t >= 0.5), adds=True)


def limited_offers(rng):
    return variants([0.0, 0.4, 0.0], gaussian(1), big_spenders=0.3)


CELLS = [
    Cell("5 variants", 30, 1, lambda rng: variants(rng.normal(0, 0.5, 5), gaussian(1))),
    Cell("10 equal variants", 300, 10, lambda rng: variants([0.0] * 10, gaussian(1))),
    Cell("4 variants, clicks", 3000, 100, lambda r: variants(r.uniform(0.01, 0.03, 4), CLICKS)),
    Cell(
        "2 equal variants, clicks", 1000, 25, lambda r: variants([0.03] * 2, CLICKS), thompson(0.2)
    ),
    Cell("4 variants, lognormal", 300, 10, lambda rng: variants(rng.uniform(1, 2, 4), LOGNORMAL)),
    Cell("20 linear arms", 100, 5, lambda rng: linear_arms(rng, 0.0), thompson(1)),
    Cell("20 slightly curved arms", 3000, 100, lambda rng: linear_arms(rng, 0.3)),
    Cell("19 prices, buy or not", 300, 10, price_list),
    Cell(
        "30 arms with useless features, Student's t",
        300,
        10,
        lambda rng: featured(rng.random((30, 3)), rng.normal(0, 0.5, 30), student(0.6)),
    ),
    Cell("3 variants, clicks climb", 3000, 100, lambda r: variants([0, 0.03, 0], CLICKS, climb)),
    Cell(
        "2 equal variants, clicks climb",
        1000,
        25,
        lambda rng: variants([0, 0], CLICKS, climb),
        thompson(0.4),
    ),
    Cell("An arm added as all means jump", 400, 10, added_arm),
    Cell("An arm added as all means jump", 400, 10, added_arm, thompson(1)),
    Cell("An arm for big spenders only", 400, 1, limited_offers),
    Cell("The pricing example", 1000, 1, lambda rng: pricing()),
    Cell("Pricing, demand falls", 600, 10, lambda rng: pricing(lambda t: 62 if t < 0.5 else 35)),
    Cell("1 axis, kinked", 30, 1, lambda rng: peak(rng, 1, cone, gaussian(0.1))),
    Cell(
        "1 axis, smooth, clicks",
        1000,
        25,
        lambda rng: peak(rng, 1, lambda gaps: 0.01 + 0.05 * smooth(gaps), CLICKS),
        continuous.HOO(horizon=1000),
    ),
    Cell("3 axes, smooth, Student's t", 60, 1, lambda rng: peak(rng, 3, smooth, student(0.06))),
    Cell(
        "3 axes, kinked",
        300,
        1,
        lambda rng: peak(rng, 3, cone, gaussian(0.1)),
        continuous.HOO(horizon=300),
    ),
    Cell("6 axes, smooth", 60, 2, lambda rng: peak(rng, 6, smooth, gaussian(0.05))),
    Cell("6 axes, kinked", 100, 4, lambda rng: peak(rng, 6, ridges, gaussian(0.05))),
    Cell(
        "2 variants, slight drift",
        400,
        20,
        lambda rng: drifting(rng, variants([0, 0.3], gaussian(1)), 400**-0.5),
    ),
    Cell(
        "3 variants, slight random walk",
        400,
        20,
        lambda rng: variants([0, 0.3, 0], gaussian(1), wandering(rng, 400**-0.5)),
        thompson(1),
    ),
    Cell(
        "20 linear arms, slight drift",
        400,
        20,
        lambda rng: drifting(rng, linear_arms(rng, 0.0), 400**-0.5),
        thompson(1),
    ),
    Cell(
        "1 axis, smooth, slight drift",
        60,
        1,
        lambda rng: drifting(rng, peak(rng, 1, smooth, gaussian(0.1)), 0.1 * 60**-0.5),
    ),
    Cell(
        "1 axis, smooth, slight drift",
        500,
        10,
        lambda rng: drifting(rng, peak(rng, 1, smooth, gaussian(0.1)), 0.1 * 500**-0.5),
        continuous.HOO(horizon=500),
    ),
    Cell("3 offers in contexts", 600, 50, lambda rng: offers(rng, gaussian(0.5))),
    Cell(
        "3 offers in contexts, equal overall",
        600,
        50,
        lambda rng: offers(rng, gaussian(0.5), equal=True),
    ),
    Cell("3 offers in contexts, clicks", 2000, 200, lambda rng: offers(rng, CLICKS, 0.2, 0.25)),
    Cell(
        "3 offers in contexts, all climb",
        600,
        50,
        lambda rng: offers(rng, gaussian(0.5), level=lambda t: t),
    ),
    Cell(
        "3 offers, in one context",
        600,
        50,
        lambda rng: offers(rng, gaussian(0.5), asked_about=person(rng)),
    ),
    Cell("A box in contexts", 150, 5, doses),
    Cell("A box, in one context", 150, 5, lambda rng: doses(rng, asked_about=person(rng))),
]
