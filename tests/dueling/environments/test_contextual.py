import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from support import Always, Driver, final_regret

import manyarms as ma
from manyarms.dueling import RUCB, ContextualItems, ContextualPreferences, SparringExp4

LADDER = np.array([[0.5, 0.7, 0.9], [0.3, 0.5, 0.6], [0.1, 0.4, 0.5]])
CYCLE = np.array([[0.5, 0.9, 0.1], [0.1, 0.5, 0.9], [0.9, 0.1, 0.5]])


@pytest.mark.parametrize(("experts", "gain"), [(None, 0.25 * 0.6 + 0.75 * 0.2), ([[0, 0]], -0.225)])
def test_regret_is_the_best_experts_gain(experts, gain):
    problem = ContextualPreferences([LADDER, np.flip(LADDER)], [0.25, 0.75], experts=experts)
    regret = final_regret(problem, Always((1, 2)), 20_000, 1)[0]
    assert regret / 20_000 == pytest.approx(gain, abs=0.01)


@pytest.mark.parametrize("listed", [[[0, 1], [2, 1], [0, 0], [0, 2]], None])
def test_exp4_follows_a_plain_transcription(listed):
    experts, n = np.array(listed or list(itertools.product(range(3), repeat=2))), 400
    driver = Driver(SparringExp4(), ContextualItems(range(3), ["x", "y"], listed), n)
    rng, weights = np.random.default_rng(0), np.ones((2, len(experts)))
    floor = np.sqrt(np.log(len(experts)) / (3 * n))
    for _ in range(n):
        context = rng.integers(2)
        duel, note = driver.select(context)
        advice, score = np.eye(3)[experts[:, context]], float(rng.random() < LADDER[duel])
        for seat, reward in enumerate([score, 1 - score]):
            chances = (1 - 3 * floor) * weights[seat] @ advice / weights[seat].sum() + floor
            np.testing.assert_allclose(note[1][seat], chances)
            estimate = advice[:, duel[seat]] * reward / chances[duel[seat]]
            bonus = advice @ (1 / chances) * np.sqrt(np.log(len(experts) / 0.05) / (3 * n))
            weights[seat] *= np.exp(floor / 2 * (estimate + bonus))
        driver.update(duel, score, note)


@pytest.mark.slow
def test_exp4_is_under_its_bound_where_a_policy_without_contexts_is_not():
    problem, n = ContextualPreferences([LADDER, np.flip(LADDER), CYCLE]), 10**6
    bound = 2 * 6 * np.sqrt(3 * n * np.log(27 / 0.05))
    assert final_regret(problem, SparringExp4(), n, 1) < bound < final_regret(problem, RUCB(), n, 1)


@pytest.mark.slow
def test_exp4_learns_among_more_experts_than_could_be_listed():
    problem, n = ContextualPreferences([LADDER, np.flip(LADDER)] * 20), 10**6
    assert final_regret(problem, SparringExp4(), n, 1) < 0.15 * n
    assert final_regret(problem, Always((1, 1)), 1_000, 1) == pytest.approx(400)


def test_too_many_contexts_for_the_items_are_refused():
    with pytest.raises(ma.InputError, match="1,001 items in 100,000 contexts exceed the limit"):
        ContextualItems(range(1_001), range(100_000))


@ma.compiled
class Showing(NamedTuple):
    shown: object

    def context(self, rng):
        return self.shown

    def respond(self, rng, duel, regret):
        return 1.0


@pytest.mark.parametrize(
    ("shown", "compiled"), [(2, True), (-1, True), (None, False), (0.5, False), ("x", False)]
)
def test_a_context_from_a_users_environment_is_checked(shown, compiled):
    class Own:
        space = ContextualItems(range(3), ["x", "y"])

        def start(self, horizon):
            return Showing(shown)

    with pytest.raises(ma.InputError, match=r"round 1: .*context that does not fit"):
        ma.simulate(Own(), SparringExp4(), 5, runs=1, compiled=compiled)


def test_names_line_up_matrices_experts_and_contexts():
    frame = pd.DataFrame(LADDER, index=list("abc"), columns=list("abc"))
    matrices = [frame, frame.iloc[::-1, ::-1]]
    problem = ContextualPreferences(matrices, contexts=["day", "night"], experts=[["c", 1]])
    np.testing.assert_array_equal(problem.matrices[1], LADDER)
    assert problem.space.advice().items.tolist() == [[2], [1]]
    assert [problem.space.context(each) for each in ("night", 0)] == [1, 0]
    with pytest.raises(ma.InputError, match="unknown context 'nigth'; did you mean 'night'"):
        problem.space.context("nigth")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"matrices": []}, "matrices is empty"),
        ({"matrices": [LADDER, LADDER * 0.9]}, r"matrices\[1\]: P\[0\]\[0\]"),
        ({"matrices": [LADDER, LADDER[:2, :2]]}, r"matrices\[1\]: its arms are"),
        ({"chances": [0.5, 0.6]}, "sum to 1"),
        ({"chances": [1]}, "1 chances for 2 matrices"),
        ({"experts": [[0, 1], [0]]}, r"experts\[1\]: \[0\] is not a list of 2 items"),
        ({"experts": [[0, 3]]}, "unknown item 3"),
    ],
)
def test_a_faulty_problem_is_explained(settings, message):
    with pytest.raises(ma.InputError, match=message):
        ContextualPreferences(**{"matrices": [LADDER, CYCLE], **settings})
