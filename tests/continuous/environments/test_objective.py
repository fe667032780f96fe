import io

import numba
import numpy as np
import pytest
from support import Always, final_regret

import manyarms as ma
from manyarms import continuous
from manyarms.catalogue import catalogue
from manyarms.continuous import HOO, Box, Integer, Log, Objective, Zooming

LINE = Box({"x": (0, 1)})


def tent(x):
    return 1 - abs(x[0] - 0.3)


def test_a_box_maps_the_unit_cube_onto_the_users_units():
    box = Box({"price": (10, 100), "workers": Integer(1, 4), "rate": Log(1e-5, 1e-1)})
    assert box.name(np.zeros(3)) == {"price": 10, "workers": 1, "rate": pytest.approx(1e-5)}
    assert box.name(np.ones(3)) == {"price": 100, "workers": 4, "rate": pytest.approx(0.1)}
    assert box.name(np.full(3, 0.5)) == {"price": 55, "workers": 3, "rate": pytest.approx(1e-3)}


@pytest.mark.parametrize("policy", [HOO(), Zooming()])
@pytest.mark.slow
def test_plain_and_compiled_functions_give_the_same_run(policy):
    plain, jitted = (Objective(f, LINE, best=1) for f in (tent, numba.njit(tent)))
    assert plain.calls_python and not jitted.calls_python
    np.testing.assert_array_equal(*(final_regret(e, policy, 3000, 3) for e in (plain, jitted)))


@pytest.mark.parametrize("wrap", [lambda f: f, numba.njit])
def test_a_function_may_return_an_array_of_one(wrap):
    problem = Objective(wrap(lambda x: -((x - 0.3) ** 2)), LINE, best=0)
    assert final_regret(problem, Always(np.array([0.5])), 100, 1)[0] == pytest.approx(4)


@pytest.mark.parametrize("policy", [HOO(), Zooming()])
def test_defaults_follow_the_functions_units_and_goal(policy):
    cost = Objective(
        lambda x: 512 - 64 * tent(x / 8), Box({"x": (0, 8)}), 448, ma.Gaussian(6.4), "minimize"
    )
    expected = 64 * final_regret(Objective(tent, LINE, best=1), policy, 5000, 20).mean()
    assert final_regret(cost, policy, 5000, 20).mean() == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("policy", [HOO(), Zooming()])
def test_without_noise_the_peak_is_found_at_once(policy):
    problem = Objective(tent, LINE, best=1, noise=ma.Gaussian(0))
    assert final_regret(problem, policy, 20_000, 1)[0] < 50


PEAKS = {
    "Garland": [np.pi / 6],
    "DoubleSine": [0.5],
    "DifficultFunction": [0.5],
    "Himmelblau": [3, 2],
    "Ackley": [0, 0],
    "Rastrigin": [0, 0],
}


@pytest.mark.parametrize("name", PEAKS)
@pytest.mark.parametrize("shift", [-0.4, 0, 0.4])
def test_a_test_functions_best_is_its_maximum(name, shift):
    problem = getattr(continuous, name)(shift=shift)
    units = np.random.default_rng(0).random((3000, problem.space.dimension))
    values = [problem.f(problem.space.point(unit)) for unit in units]
    assert problem.best - 0.06 < max(values) <= problem.best
    assert problem.f(np.array(PEAKS[name], float)) == pytest.approx(problem.best, abs=1e-7)
    assert name in {entry.name for entry in catalogue()}


def test_values_away_from_the_peaks():
    assert continuous.Garland().best == pytest.approx(0.9977723912)
    assert continuous.DoubleSine().f(np.array([0.75])) == pytest.approx((0.8 - 0.3) / 2 - 0.8)
    assert continuous.Himmelblau().f(np.array([5.0, 5.0])) == -1
    assert continuous.Rastrigin(dimension=3).f(np.full(3, 0.5)) == pytest.approx(-20.25 / 20)


def nan_near_the_peak(x):
    return np.nan if abs(x[0] - 0.3) < 1e-3 else 1 - abs(x[0] - 0.3)


def raises_near_the_peak(x):
    if abs(x[0] - 0.3) < 1e-3:
        raise ZeroDivisionError("no such price")
    return 1 - abs(x[0] - 0.3)


@pytest.mark.parametrize("wrap", [lambda f: f, numba.njit])
@pytest.mark.parametrize(
    ("f", "best", "message"),
    [
        (nan_near_the_peak, 1, r"round \d+: f returned nan at {'x': 0\.[23]"),
        (raises_near_the_peak, 1, r"ZeroDivisionError at {'x': 0\.[23].*no such price"),
        (tent, 0.995, "beats best = 0.995"),
    ],
)
def test_a_faulty_function_is_reported_with_the_point(wrap, f, best, message):
    with pytest.raises(ma.InputError, match=message):
        ma.simulate(Objective(wrap(f), LINE, best=best), HOO(), 20_000, runs=2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Box({"x": (1, 0)}), "axis 'x'.*low must be below high"),
        (lambda: Box({"x": (0, np.inf)}), "axis 'x'.*finite"),
        (lambda: Box({"x": (0, np.nan)}), "axis 'x'.*finite"),
        (lambda: Box({"x": (0, 1, 2)}), r"axis 'x'.*\(low, high\)"),
        (lambda: Box({}), "from 1 to 100 axes"),
        (lambda: Log(0, 1), "above zero"),
        (lambda: Integer(0, 2.5), "integer"),
        (lambda: Objective(tent, LINE), "missing.*'best'"),
        (lambda: Objective("tent", LINE, best=1), "callable"),
        (lambda: Objective(tent, LINE, 2, ma.Bernoulli()), "means from 0 to 1"),
        (lambda: continuous.Garland(shift=0.9), "optimum stays inside"),
        (lambda: ma.simulate(Objective(lambda x: None, LINE, 1), HOO(), 9), "f returned None"),
    ],
)
def test_bad_input_is_explained(make, message):
    with pytest.raises(ma.InputError, match=message):
        make()


class Advises(Always):
    def recommend(self):
        return self.advice


def advising(advice):
    policy = Advises(np.array([0.8]))
    policy.advice = np.array(advice)
    return policy


def test_simple_regret_is_that_of_the_recommendation_or_absent():
    policies = {"advises": advising([0.4]), "silent": Always(np.array([0.8]))}
    result = ma.simulate(Objective(tent, LINE, best=1), policies, 10, 2)
    assert result.regret("advises", "simple") == pytest.approx(0.1)
    assert result.regret("advises")[0, -1] == pytest.approx(5)
    assert np.isnan(result.regret("silent", "simple")).all()
    assert len(result.summary("simple")) == 2


@pytest.mark.parametrize("wrap", [lambda f: f, numba.njit])
def test_a_faulty_recommendation_is_reported(wrap):
    problem = Objective(wrap(nan_near_the_peak), LINE, best=1)
    with pytest.raises(ma.InputError, match=r"recommends, f returned nan at {'x': 0\.3}"):
        ma.simulate(problem, advising([0.3]), 10, 1)
    with pytest.raises(ma.InputError, match="not an action"):
        ma.simulate(problem, advising([0.3, 0.3]), 10, 1)


def test_a_fault_at_the_recommendation_crosses_compiled_code():
    problem = Objective(lambda x: 1 / (float(x[0]) != 0.5), LINE, best=1)
    with pytest.raises(ma.InputError, match=r"recommends, f raised Zero.* at {'x': 0\.5}"):
        ma.simulate(problem, HOO(), 10, 1)


def test_plays_are_drawn_over_the_function_in_the_users_units():
    box = Box({"rate": Log(1e-4, 1), "$x_$": ["a", "b"]})
    for space, f, action, drawn in [
        (Box({"x": (10, 20)}), lambda x: -x[0], np.array([0.5]), [15]),
        (box, lambda x: -x[0] - x[1], np.array([0.5, 0.9]), [0.01, 1]),
        (continuous.MetricSpace(points=[1, 2, 5]), lambda x: 1 - x[0], 2, [2]),
    ]:
        figure = ma.simulate(Objective(f, space, 0), {"it": Always(action)}, 50, 1).plot_plays("it")
        dots = [each for axes in figure.axes[:2] for each in axes.collections]
        (played,) = (each.get_offsets() for each in dots if len(each.get_offsets()) == 50)
        assert np.median(played.data, axis=0)[: len(drawn)].tolist() == pytest.approx(
            drawn, rel=0.15
        )
        figure.savefig(io.BytesIO())


def test_a_landscape_has_a_gap_where_f_fails():
    values = Objective(nan_near_the_peak, LINE, best=1).landscape()["values"]
    assert np.isnan(values).sum() == 2 and values[0] == pytest.approx(0.7, abs=0.01)
    assert continuous.Rastrigin(dimension=3).landscape() is None


def test_a_function_may_keep_or_change_its_argument():
    seen = []

    def f(x):
        seen.append(x)
        x -= 0.3
        return -abs(x[0])

    assert final_regret(Objective(f, LINE, 0), HOO(), 200, 1)[0] < 40
    assert len(np.unique(seen)) > 200


def test_a_peak_between_the_probes_raises_the_default_slope():
    def spiked(x):
        return max(0.7 - 0.5 * abs(x[0] - 0.2), 1 - 80 * abs(x[0] - 0.795))

    problem = Objective(spiked, LINE, 1, ma.Gaussian(0.02))
    result = ma.simulate(problem, Zooming(), 20_000, runs=1)
    assert result.regret("Zooming", "simple")[0, -1] < 0.1
