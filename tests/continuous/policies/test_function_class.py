import math

import numpy as np
import pytest
from support import Driver, final_regret

import manyarms as ma
from manyarms.continuous import ClassMember, FunctionClass, FunctionClassUCB, Objective
from manyarms.core.settings import settings_of

TABLE = np.random.default_rng(0).random((40, 7))
PRICES = np.linspace(1, 10, 10)


def revenue(price, demand):
    return price * demand[0] * math.exp(-price / demand[1])


DEMANDS = [(height, reach) for height in (0.5, 1.0) for reach in (2, 4, 6)]


@pytest.mark.parametrize("restricted", [False, True])
def test_matches_a_plain_transcription(restricted):
    driver = Driver(FunctionClassUCB(noise_sd=0.1), FunctionClass(TABLE), 200)
    rng, arms, rewards = np.random.default_rng(0), [], []
    for _ in range(200):
        if restricted:
            driver.state.available[:] = rng.permutation(7) < 3
        fit = ((TABLE[:, arms] - rewards) ** 2).sum(axis=1).argmin()
        distances = ((TABLE[:, arms] - TABLE[fit, arms]) ** 2).sum(axis=1)
        bounds = TABLE[distances <= 8 * 0.1**2 * math.log(40 / 0.05)].max(axis=0)
        arm, _ = driver.select()
        assert arm == np.where(driver.state.available, bounds, -1).argmax()
        assert driver.state.recommend() == TABLE[fit].argmax()
        arms.append(arm)
        rewards.append(rng.normal(TABLE[17, arm], 0.1))
        driver.update(arm, rewards[-1])


@pytest.mark.parametrize("goal", ["maximize", "minimize"])
def test_regret_stops_once_the_wrong_functions_are_ruled_out(goal):
    problem = ClassMember(FunctionClass(TABLE), 17, goal=goal)
    result = ma.simulate(problem, {"it": FunctionClassUCB()}, 50_000, 5)
    regret = result.regret("it")
    assert (regret < result.bounds["it"]).all()
    assert (regret[:, -1] == regret[:, -50]).all() and 0 < regret.max() < 50


def test_the_bound_is_given_only_where_its_assumptions_hold():
    space = FunctionClass([[0, 1, 0], [0, 0, 2]])
    bounds = ma.simulate(ClassMember(space, 0), {"it": FunctionClassUCB()}, 100, 1).bounds
    beta = 8 * 0.1**2 * math.log(2 / 0.05)
    assert bounds["it"][-1] == pytest.approx(2 * 2 + 4 * math.sqrt(2 * beta * 100) + 0.1 * 2 * 100)
    assert "distances" not in vars(space)
    for problem, noise_sd in (ClassMember(space, 0), 0.01), (Objective([1, 0, 0], space), 0.1):
        assert not ma.simulate(problem, FunctionClassUCB(noise_sd), 100, 1).bounds


def test_a_parametric_class_is_its_table():
    space = FunctionClass(revenue, PRICES, DEMANDS)
    assert space.functions[4, 2] == revenue(3.0, (1.0, 4))
    np.testing.assert_array_equal(FunctionClass(**settings_of(space)).functions, space.functions)
    problems = ClassMember(space, (1.0, 4)), ClassMember(FunctionClass(space.functions), 4)
    np.testing.assert_array_equal(*(final_regret(p, FunctionClassUCB(), 300, 2) for p in problems))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: FunctionClass(revenue, PRICES), "both actions and parameters"),
        (lambda: FunctionClass(revenue, PRICES, [(1, 2), (1, "x")]), "not a number"),
        (lambda: FunctionClass(lambda a, p: a / p, [1], [1, 0]), "action 1.0 and parameter 0.0"),
        (lambda: FunctionClass([[0, np.nan]]), r"functions\[0\]\[1\] is nan"),
        (lambda: FunctionClass(TABLE, actions=[1, 2]), "2 actions, but the table has 7"),
        (lambda: FunctionClass(revenue, range(5000), range(5000)), "limit of 10,000,000"),
        (lambda: ClassMember(FunctionClass(TABLE), 40), "not a row from 0 to 39"),
        (lambda: ClassMember(FunctionClass(revenue, PRICES, DEMANDS), (1, 4.1)), r"is \[1.0, 4.0"),
        (lambda: ClassMember(FunctionClass(TABLE + 1), 0, ma.Bernoulli()), "means from 0 to 1"),
    ],
)
def test_bad_input_is_explained(make, message):
    with pytest.raises(ma.InputError, match=message):
        make()
