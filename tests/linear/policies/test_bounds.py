"""Theory's bounds: their values, where they are withheld, and that regret keeps to them."""

import numpy as np
import pytest
from support import Driver, reference_instance, unit_rows

import manyarms as ma
from manyarms import linear
from manyarms.linear import (
    Ball,
    BallFTRL,
    Cube,
    Exp2,
    LinTS,
    LinUCB,
    PhasedElimination,
    Reduction,
    SCRiBLe,
)

N, LOG = 10_000, np.log(10_000)
SIGNS = ma.Rademacher(0.5)


def bound(problem, policy):
    facts = problem.facts(N)
    settled = Driver(policy, problem.space, N, goal=problem.goal, **facts).policy
    curve = settled.regret_bound(ma.Task(problem.space, N, problem.goal, facts), np.array([N]))
    return None if curve is None else curve[0]


def test_bounds_are_the_papers():
    assert bound(reference_instance(), Reduction(bounds=(-1, 1))) == pytest.approx(761.2, abs=0.1)
    scaled = reference_instance(scale=50, offset=50)
    assert bound(scaled, Reduction(bounds=(0, 100))) == pytest.approx(50 * 761.2, abs=5)
    growth = 2 * np.log(1 + N / 2)
    book = (1 + 0.5 * np.sqrt(2 * LOG + growth)) * np.sqrt(8 * N * growth)
    assert bound(reference_instance(), LinUCB()) == pytest.approx(book + 0.89)
    for space, nu in [(Ball(4), 1), (Cube(4), 4)]:
        problem = linear.Switching(space, np.eye(4))
        assert bound(problem, SCRiBLe()) == pytest.approx(4 * np.sqrt(8 * nu * N * LOG) + 2)
    assert 0.5 < bound(linear.Switching(Ball(4), np.eye(4)), BallFTRL()) / np.sqrt(48 * N * LOG) < 1


@pytest.mark.parametrize(
    ("problem", "policy"),
    [
        (reference_instance(offset=0.1), Exp2()),
        (reference_instance(), Reduction(bounds=(-0.5, 1))),
        (reference_instance(), LinUCB(noise_sd=0.1)),
        (reference_instance(), LinUCB(theta_bound=0.1)),
        (reference_instance(offset=1), PhasedElimination(intercept=False)),
        (linear.DriftingOffset(reference_instance(), [0, 1]), LinUCB()),
        (linear.Stochastic(Ball(2), [0.1, 0.1], ma.Gaussian(0.1)), Reduction(SCRiBLe())),
    ],
)
def test_no_bound_is_drawn_where_an_assumption_fails(problem, policy):
    assert bound(problem, policy) is None


def arms(rng):
    return linear.Arms(unit_rows(rng, 12, 3))


def ball(rng):
    return Ball(3)


def cube(rng):
    return Cube(3)


def stochastic(space, theta):
    return linear.Stochastic(space, theta, SIGNS)


def gaussian(space, theta):
    return linear.Stochastic(space, theta, ma.Gaussian(0.5), offset=0.5)


def shifted(space, theta):
    return linear.Stochastic(space, 20 * theta, ma.Uniform(10), offset=100, goal="minimize")


def switching(space, theta):
    return linear.Switching(space, [50 * theta, *[-50 * theta] * 39], period=5_000)


def jittered(space, theta):
    return linear.ParameterNoise(space, theta, ma.Uniform(0.2))


def changing(space, theta):
    return linear.Contextual(space, theta, noise=SIGNS)


@pytest.mark.parametrize(
    ("policy", "space", "environment"),
    [
        (LinUCB(), arms, gaussian),
        (LinUCB(), ball, stochastic),
        (LinUCB(), ball, changing),
        (PhasedElimination(), arms, stochastic),
        (Exp2(), arms, switching),
        (Exp2(), arms, jittered),
        (Reduction(), arms, gaussian),
        (BallFTRL(), ball, switching),
        (SCRiBLe(), ball, switching),
        (SCRiBLe(), cube, switching),
        (Reduction(BallFTRL()), ball, shifted),
        (Reduction(SCRiBLe()), ball, shifted),
        (Reduction(SCRiBLe()), cube, shifted),
    ],
    ids=lambda each: getattr(each, "__name__", type(each).__name__),
)
@pytest.mark.slow
def test_mean_regret_is_under_the_bound(policy, space, environment):
    for rng in map(np.random.default_rng, range(3)):
        problem, horizon = environment(space(rng), unit_rows(rng, 1, 3)[0]), 200_000
        result = ma.simulate(
            problem, {"it": policy}, horizon, 20 if policy.goal == "minimize" else 2
        )
        assert (result.regret("it").mean(axis=0) <= result.bounds["it"]).all()
        # A bound that the worst play would also meet shows nothing.
        assert result.bounds["it"][-1] < 0.15 * problem.facts(horizon)["truth"].gap * horizon


@pytest.mark.parametrize(
    ("problem", "constant"),
    [(linear.HardBall(6), 1 / (16 * 3**0.5)), (linear.HardCube(6), np.exp(-2) / 8)],
)
@pytest.mark.slow
def test_no_policy_gets_under_a_lower_bound(problem, constant):
    result = ma.simulate(problem, [LinTS()], N, runs=30)
    lower = result.bounds[None]
    assert lower[-1] == pytest.approx(constant * 6 * 100)
    assert not (result.regret("LinTS").mean(axis=0) < lower).any()
    assert len(result.plot(bounds=True).axes[0].lines) > len(result.plot().axes[0].lines)


def test_each_run_of_a_hard_instance_has_its_own_signs():
    def signs(seed):
        state = linear.HardCube(8).start(100)
        state.respond(np.random.default_rng(seed), np.zeros(8), np.zeros(1))
        return state.problem.theta

    assert np.allclose(np.abs(signs(0)), 0.1) and (signs(0) != signs(1)).any()
