import numpy as np
import pytest
from scipy.special import expit
from support import Always, Driver, final_regret

import manyarms as ma
from manyarms.dueling import DBGD, PointPreferences, Points


def test_regret_is_the_sum_of_both_gaps():
    pair = np.array([[0.0, 0.0], [0.3, -0.6]])
    result = ma.simulate(PointPreferences(Points(2), [0.3, 0.4]), Always(pair), 10, runs=1)
    gaps = expit([0.25, 1.0]) - 0.5
    assert result.regret("Always")[0, -1] == pytest.approx(10 * gaps.sum())
    assert result.regret("Always", "weak")[0, -1] == pytest.approx(10 * gaps[0])
    assert Points(2).name(pair) == ([0, 0], [0.3, -0.6])


@pytest.mark.parametrize(
    ("shape", "project"),
    [("ball", lambda x: x / max(1, np.linalg.norm(x) / 2)), ("cube", lambda x: x.clip(-2, 2))],
)
def test_dbgd_follows_a_plain_transcription(shape, project):
    driver = Driver(DBGD(probe=1.0, step=0.3), Points(3, 2, shape), 1, seed=4)
    rng, point = np.random.default_rng(4), np.zeros(3)
    for _ in range(300):
        direction = rng.standard_normal(3)
        direction /= np.linalg.norm(direction)
        pair, note = driver.select()
        np.testing.assert_allclose(pair, [point, project(point + direction)], atol=1e-12)
        driver.update(pair, float(direction[0] < 0), note)
        point = point if direction[0] < 0 else project(point + 0.3 * direction)
    assert point[0] > 1.5


@pytest.mark.slow
def test_dbgd_takes_its_steps_from_theory_and_is_under_its_bound():
    problem, n, lipschitz = PointPreferences(Points(4), [0.6, 0, 0, 0]), 10**6, 0.8
    result = ma.simulate(problem, DBGD(), n, runs=2)
    policy = result.policies["DBGD"]
    assert (policy.probe, policy.step) == pytest.approx(
        ((8 / 13 / lipschitz) ** 0.5 / n**0.25, 1e-3)
    )
    assert result.regret("DBGD").max() < 2 * n**0.75 * np.sqrt(26 * 4 * lipschitz)


def test_a_study_needs_a_horizon_unless_both_steps_are_given():
    with pytest.raises(ma.InputError, match="set horizon="):
        ma.Study.create(None, Points(2), policy=DBGD())
    first, second = ma.Study.create(None, Points(2), policy=DBGD(0.3, 0.05)).ask().action
    assert first == [0, 0] and np.linalg.norm(second) == pytest.approx(0.3)


def test_a_utility_in_python_gives_the_same_run():
    best, policy = np.array([0.5, -0.2]), DBGD(lipschitz=1)
    given = PointPreferences(Points(2), best, lambda x: 7 - ((x - best) ** 2).sum())
    expected = final_regret(PointPreferences(Points(2), best), policy, 500, 2)
    np.testing.assert_allclose(final_regret(given, policy, 500, 2), expected)


@pytest.mark.parametrize(
    ("best", "utility", "message"),
    [
        ([0.9, 0.9], None, "is not a point of a ball"),
        ([0.1], None, "is not a point of a ball of radius 1 in 2 dimensions"),
        ([0.5, 0], lambda x: -x[0], "has a higher utility than the point given as best"),
        ([0.5, 0], lambda x: "high", "is 'high', not a finite number"),
    ],
)
def test_a_faulty_problem_is_explained(best, utility, message):
    with pytest.raises(ma.InputError, match=message):
        ma.simulate(PointPreferences(Points(2), best, utility), DBGD(), 10)


@pytest.mark.parametrize("pair", [[[0, 0], [2, 0]], [[0, 0], [np.nan, 0]], [[0, 0]]])
@pytest.mark.parametrize("shape", ["ball", "cube"])
def test_a_pair_outside_the_space_is_refused(pair, shape):
    with pytest.raises(ma.InputError, match="an action is an array of two rows"):
        ma.simulate(PointPreferences(Points(2, 1, shape), [0, 0]), Always(np.array(pair)), 1)
