import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Always, final_regret

import manyarms as ma
from manyarms.continuous import Box, Categorical, Integer, Log, MetricSpace, Objective
from manyarms.core.settings import describe, settings_of

BOX = Box(
    {
        "price": (10, 100),
        "workers": Integer(-3, 64),
        "rate": Log(1e-5, 1e-1),
        "solver": Categorical(["adam", 7, None]),
        "plan": ["free", "paid"],
    }
)
GOOD = {"price": 10, "workers": 64, "rate": 1e-3, "solver": None, "plan": "paid"}
TRIANGLE = [[0, 3, 4], [3, 0, 5], [4, 5, 0]]


@given(st.lists(st.floats(0, 1), min_size=5, max_size=5))
def test_action_is_the_inverse_of_name(unit):
    parameters = BOX.name(np.array(unit))
    assert BOX.guard().allows(action := BOX.action(parameters))
    assert BOX.name(action) == pytest.approx(parameters)


def test_f_is_given_a_categorys_index():
    assert BOX.point(BOX.action(GOOD)).tolist() == pytest.approx([10, 64, 1e-3, 2, 1])
    assert json.loads(json.dumps(describe(BOX)))["axes"]["solver"]["choices"] == ["adam", 7, None]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"price": 101}, "'price': 101 is not from 10"),
        ({"price": np.nan}, "'price': nan is not from"),
        ({"price": "12"}, "'12' is not a number"),
        ({"workers": 2.5}, "not a whole number"),
        ({"solver": "Adam"}, "did you mean 'adam'"),
        ({"prize": 20}, "did you mean 'price'"),
    ],
)
def test_bad_parameters_are_explained(change, message):
    with pytest.raises(ma.InputError, match=message):
        BOX.action(GOOD | change)


def test_points_and_a_metric_give_distances():
    corners = [[0, 0], [3, 0], [0, 4]]
    assert MetricSpace(points=corners).distances.tolist() == TRIANGLE
    for metric in ("cityblock", lambda one, other: abs(one - other).sum()):
        space = MetricSpace(points=corners, metric=metric, names=["a", "b", "c"])
        assert space.distances[1, 2] == 7 and space.name(space.action("c")) == "c"
        assert MetricSpace(**describe(settings_of(space))).distances[1, 2] == 7


def test_a_function_of_arms_takes_points_indices_or_a_list():
    on_points = Objective(lambda x: x[0] / 2, MetricSpace(points=[0, 2, 6]), goal="minimize")
    space = MetricSpace(TRIANGLE)
    by_index = Objective([0, 1, 3].__getitem__, space, 0, goal="minimize")
    for problem in on_points, by_index, Objective([3, 2, 0], space):
        assert final_regret(problem, Always(2), 10, 1)[0] == 30
        assert problem.facts(10)["nu"] == 3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: BOX.action({"price": 20}), "'workers' has no value"),
        (lambda: BOX.action([0.5] * 5), "expected a dict"),
        (lambda: Categorical([]), "from 1 to"),
        (lambda: Categorical("abc"), "must be a list"),
        (lambda: Categorical(["a", "a"]), "'a' is used 2 times"),
        (lambda: Categorical([1, 1.0]), "are equal"),
        (lambda: Categorical([[1], [2]]), "text, a finite number or None"),
        (lambda: MetricSpace(), "needs distances, or points"),
        (lambda: MetricSpace([[0, 1, 2], [1, 0, 1]]), "must be square"),
        (lambda: MetricSpace([[0, -1], [-1, 0]]), r"\[0\]\[1\] is -1, but a distance cannot"),
        (lambda: MetricSpace([[1, 1], [1, 0]]), "0 from itself"),
        (lambda: MetricSpace([[0, 1], [2, 0]]), r"\[0\]\[1\] is 1, but distances\[1\]\[0\] is 2"),
        (lambda: MetricSpace([[0, np.inf], [1, 0]]), r"\[0\]\[1\] is inf"),
        (lambda: MetricSpace(points=[1, 2, 1]), r"\[0\]\[2\] is 0, but two arms"),
        (lambda: MetricSpace(points=[0, 1, 2], metric="sqeuclidean"), r"is 4, .* arm 1 is only 2"),
        (lambda: MetricSpace(points=[0, 1], metric="nearness"), "metric failed"),
        (lambda: MetricSpace(points=range(6000)), "the limit is 5,000"),
        (lambda: MetricSpace(TRIANGLE).action(3), "not an arm's index"),
        (lambda: Objective([1, 2], MetricSpace(TRIANGLE)), "2 means for 3 arms"),
        (lambda: Objective([1, 2, 3], MetricSpace(TRIANGLE), 4), "best arm has 3"),
        (lambda: Objective(lambda arm: 1 / (arm - 1), MetricSpace(TRIANGLE)), "Error at arm 1"),
    ],
)
def test_bad_input_is_explained(make, message):
    with pytest.raises(ma.InputError, match=message):
        make()
