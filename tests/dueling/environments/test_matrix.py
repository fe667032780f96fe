import numpy as np
import pandas as pd
import pytest
from support import Always, arxiv

import manyarms as ma
from manyarms.dueling import PreferenceMatrix, from_utilities

CYCLE = [[0.5, 0.9, 0.1], [0.1, 0.5, 0.9], [0.9, 0.1, 0.5]]


def test_each_kind_of_regret():
    result = ma.simulate(arxiv(), [Always((1, 4))], 100, runs=1)
    assert result.kinds[0] == "strong"
    assert result.regret("Always")[0, -1] == pytest.approx(100 * (0.55 + 0.61 - 1))
    assert result.regret("Always", "weak")[0, -1] == pytest.approx(100 * 0.05)
    assert result.regret("Always", "copeland")[0, -1] == pytest.approx(100 * (1 - (0.8 + 0.2) / 2))
    borda = 100 * (2.86 - (2.73 + 2.27) / 2) / 5
    assert result.regret("Always", "borda")[0, -1] == pytest.approx(borda)


def test_the_first_arm_wins_as_often_as_the_matrix_says():
    state, rng = arxiv().start(1), np.random.default_rng(0)
    wins = [state.respond(rng, (0, 5), np.zeros(1)) for _ in range(10_000)]
    assert np.mean(wins) == pytest.approx(0.61, abs=0.02)


def test_winner_and_order_follow_a_shuffle():
    order = [3, 0, 5, 1, 4, 2]
    shuffled = PreferenceMatrix(arxiv().matrix[np.ix_(order, order)])
    assert shuffled.condorcet_winner == 1
    assert [order[arm] for arm in shuffled.total_order] == [0, 1, 2, 3, 4, 5]


def test_without_a_condorcet_winner_strong_regret_is_refused():
    cycle = PreferenceMatrix(CYCLE)
    assert cycle.condorcet_winner is None and not cycle.has_total_order
    result = ma.simulate(cycle, [Always((0, 1))], 10, runs=1)
    assert result.kinds == ("copeland", "borda")
    with pytest.raises(ma.InputError, match="no arm beats all the others"):
        result.regret("Always", "strong")


def test_rounding_and_an_empty_diagonal_are_accepted():
    matrix = PreferenceMatrix([[np.nan, 0.55], [0.46, np.nan]]).matrix
    np.testing.assert_allclose(matrix, [[0.5, 0.545], [0.455, 0.5]])


def test_a_tie_off_by_rounding_crowns_nobody():
    assert PreferenceMatrix([[0.5, 0.5 + 1e-16], [0.5, 0.5]]).condorcet_winner is None


def test_a_data_frame_is_read_by_its_labels():
    frame = pd.DataFrame([[0.3, 0.5], [0.5, 0.7]], index=["x", "y"], columns=["y", "x"])
    matrix = PreferenceMatrix(frame)
    assert matrix.names[matrix.condorcet_winner] == "y"


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.5, 0.6], [0.6, 0.5]], r"P\[0\]\[1\] = 0.6 and P\[1\]\[0\] = 0.6 must add up to 1"),
        ([[0.5, 0.612], [0.392, 0.5]], "must add up to 1"),
        ([[0.5, np.nan], [0.5, 0.5]], r"P\[0\]\[1\] = nan"),
        ([[np.nan, 0.5], [0.5, 0.5]], r"P\[0\]\[0\] = nan"),
        ([[0.5, 1.2], [-0.2, 0.5]], "not a probability"),
        ([[0, 0.6], [0.4, 0]], "beats itself with probability 0.5"),
        ([[0.5, 0.6], [0.4]], "ragged"),
        ([[0.5, 0.6, 0.7], [0.4, 0.5, 0.1]], "square"),
        ([], "empty"),
        (None, "must be a table"),
    ],
)
def test_an_invalid_matrix_is_explained(matrix, message):
    with pytest.raises(ma.InputError, match=message):
        PreferenceMatrix(matrix)


def scores(judge, duel, count=20_000):
    state, rng = judge.start(1), np.random.default_rng(0)
    return np.array([state.respond(rng, duel, np.zeros(1)) for _ in range(count)])


def test_ties_leave_the_mean_score_as_it_is():
    judge = PreferenceMatrix([[0.5, 0.8], [0.2, 0.5]], ties=0.6)
    assert (scores(judge, (0, 0)) == 0.5).mean() == pytest.approx(0.6, abs=0.015)
    uneven = scores(judge, (0, 1))
    assert (uneven == 0.5).mean() == pytest.approx(0.24, abs=0.015)
    assert uneven.mean() == pytest.approx(0.8, abs=0.01)


def test_a_seat_multiplies_the_odds():
    judge = PreferenceMatrix([[0.5, 0.8], [0.2, 0.5]], ties=0.3, first_seat=0.75)
    means = [scores(judge, duel).mean() for duel in [(1, 1), (0, 1), (1, 0)]]
    assert means == pytest.approx([0.75, 12 / 13, 3 / 7], abs=0.01)
    assert judge.lower_bound(np.array([10])) is None


@pytest.mark.parametrize("setting", [{"ties": 1.1}, {"ties": -0.1}, {"first_seat": 1}])
def test_an_impossible_judge_is_refused(setting):
    with pytest.raises(ma.InputError, match=next(iter(setting))):
        PreferenceMatrix(CYCLE, **setting)


@pytest.mark.parametrize(
    ("link", "chance"), [("Bradley_Terry", 0.622459), ("thurstone", 0.691462), ("linear", 0.75)]
)
def test_each_link(link, chance):
    matrix = from_utilities([0.2, 0.7, 0.3], link, names=["a", "b", "c"])
    assert matrix.matrix[1, 0] == pytest.approx(chance, abs=1e-6)
    assert matrix.names[matrix.condorcet_winner] == "b"
    assert matrix.has_strong_stochastic_transitivity and matrix.has_triangle_inequality
    assert matrix.has_linear_link == (link == "linear")


def test_the_linear_link_refuses_utilities_far_apart():
    with pytest.raises(ma.InputError, match="run from 0 to 2"):
        from_utilities([0, 2], "linear")
