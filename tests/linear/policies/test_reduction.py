import itertools

import numpy as np
import pytest
from support import (
    Always,
    Driver,
    assert_same_mean,
    final_regret,
    reference_instance,
    shared,
    unit_rows,
)

import manyarms as ma
from manyarms.core.sampling import Stream
from manyarms.dueling import RUCB
from manyarms.linear import (
    Adversarial,
    Arms,
    Augmented,
    Ball,
    BallFTRL,
    ChangingArms,
    Cube,
    DriftingOffset,
    Exp2,
    LinUCB,
    Measured,
    Reduction,
    SCRiBLe,
    Stochastic,
)

UNIT = Reduction(Exp2(), bounds=(-1, 1))


@pytest.mark.parametrize(
    ("horizon", "mean", "sd", "bound"), [(10**4, 441.2, 21, 761.2), (10**5, 1410.9, 56, 2407.1)]
)
def test_reference_regret(horizon, mean, sd, bound):
    regret = final_regret(reference_instance(), UNIT, horizon, 100)
    assert_same_mean(regret, mean, sd, 100)
    assert regret.mean() < bound


class ExploreThenCommit:
    """A user's least squares, which knows nothing of offsets."""

    goal = "minimize"

    def start(self, task):
        self.space, self.rows, self.losses, self.best = task.space, [], [], None
        return self

    def select(self, rng, context):
        if self.best is not None:
            return self.best, None
        if isinstance(self.space, Arms):
            return rng.integers(len(self.space)), None
        return np.append(unit_rows(rng, 1, self.space.dimension - 1), 1), None

    def update(self, action, loss, note):
        self.rows.append(self.space.features[action] if isinstance(self.space, Arms) else action)
        self.losses.append(loss)
        if len(self.rows) == 150:
            theta = np.linalg.lstsq(self.rows, self.losses)[0]
            if isinstance(self.space, Arms):
                self.best = np.argmin(self.space.features @ theta)
            else:
                size = np.linalg.norm(theta[:-1]) if self.space.base.is_round else abs(theta[:-1])
                self.best = np.append(-theta[:-1] / size, 1)


@pytest.mark.parametrize(
    ("space", "policy"),
    [
        (reference_instance().space, Exp2()),
        (Ball(2), BallFTRL()),
        (Cube(2), SCRiBLe()),
        *((each, ExploreThenCommit()) for each in (reference_instance().space, Ball(2), Cube(2))),
    ],
)
def test_the_reduced_run_is_the_augmented_adversarial_run(space, policy):
    stochastic, n = Stochastic(space, [0.3, 0.2], ma.Uniform(0.3), 0.1, "minimize"), 1000
    rng = Stream(11, "environment").at_run(0)
    noise = [stochastic.noise.start().around(rng, 0.1) for _ in range(n)]
    thetas = np.column_stack([np.tile(stochastic.theta, (n, 1)), noise])

    def run(environment, policy):
        return ma.simulate(environment, {"it": policy}, n, 1, 11, compiled=False)

    reduced = run(stochastic, Reduction(policy, (-1, 1)))
    direct = run(Adversarial(Augmented(space), thetas), policy)
    np.testing.assert_allclose(reduced.regret("it"), direct.regret("it"), atol=1e-8)
    actions = reduced.actions("it")[1]
    np.testing.assert_allclose(actions, direct.actions("it")[1][:, : actions.shape[1]], atol=1e-8)
    assert len(np.unique(actions)) >= 5


def test_a_users_policy_does_as_well_on_the_ball_as_on_arms_round_it():
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    regrets = []
    for space in (Arms(np.column_stack([np.cos(angles), np.sin(angles)])), Ball(2)):
        problem = Stochastic(space, [0.3, -0.3], ma.Gaussian(0.3), offset=0.5)
        regrets.append(final_regret(problem, Reduction(ExploreThenCommit()), 2000, 10).mean())
    assert regrets[1] == pytest.approx(regrets[0], rel=0.15) and regrets[1] < 90


def test_the_augmented_set_tells_its_base_and_holds_only_its_plane():
    ball = Ball(2)
    space = Augmented(ball)
    assert (space.dimension, space.base) == (3, ball)
    points = [0.6, 0.8, 1], [0.6, 0.8, 0], [1, 1, 1], [0, 1]
    assert [space.guard().allows(np.array(each)) for each in points] == [True, False, False, False]
    problem = Stochastic(space, [3, 4, 7], goal="minimize")
    assert final_regret(problem, Always(np.array([0, 0, 1.0])), 1, 1) == 5
    with pytest.raises(ma.InputError, match="BallFTRL needs a ball"):
        Driver(Reduction(BallFTRL(), (0, 1)), Cube(2), 10)


def test_learns_under_an_offset_where_plain_exp2_fails():
    problem = reference_instance(scale=0.5, offset=0.5)
    # The reference figures are in the units of the unscaled instance: 751 and 3410.
    assert 2 * final_regret(problem, UNIT, 10**4, 30).mean() == pytest.approx(751, rel=0.04)
    assert 2 * final_regret(problem, Exp2(), 10**4, 30).mean() > 3000


def test_default_bounds_make_units_irrelevant():
    plain = final_regret(reference_instance(), Reduction(), 2000, 5)
    scaled = final_regret(reference_instance(scale=64, offset=1000), Reduction(), 2000, 5)
    np.testing.assert_allclose(scaled, 64 * plain)


def test_works_on_simplex_corners_where_the_extra_coordinate_adds_no_rank():
    problem = Stochastic(Arms(np.eye(4)), [0.2, 0.9, 0.5, 0.4], ma.Bernoulli())
    bound = 0.5 * 2 * np.sqrt(3 * 4 * 20_000 * np.log(4))
    assert final_regret(problem, Reduction(), 20_000, 10).mean() < bound


@pytest.mark.parametrize(
    "features",
    [
        unit_rows(np.random.default_rng(0), 12, 3),
        unit_rows(np.random.default_rng(0), 40, 3),
        np.eye(4),
        np.array(list(itertools.product([0, 1], [0, 1], [0, 1], [0, 1, 2]))),
        np.repeat(np.array([[1, 0], [0, 1], [0, 0]]), 2, axis=0),
    ],
    ids=["sphere", "dense sphere", "simplex", "grid", "twins"],
)
def test_plays_the_same_under_an_affine_map_of_the_arms(features):
    rng, d = np.random.default_rng(1), features.shape[1]
    theta = rng.normal(size=d) / 5
    expected = final_regret(Stochastic(Arms(features), theta), UNIT, 500, 3)
    for shift in (0.1, 1e4):
        matrix, vector = rng.normal(size=(d, d)), shift * rng.normal(size=d)
        mapped = np.linalg.solve(matrix, theta)
        problem = Stochastic(Arms(features @ matrix + vector), mapped, offset=-vector @ mapped)
        np.testing.assert_allclose(final_regret(problem, UNIT, 500, 3), expected, rtol=1e-7)


def test_explores_by_the_design_of_the_augmented_set():
    arms = Arms([[1, 0], [0, 1], [0, 0]])
    assert arms.design.weights[2] == 0
    np.testing.assert_allclose(Driver(UNIT, arms, 100).state.inner.design, 1 / 3)


@pytest.mark.slow
def test_a_drifting_offset_costs_nothing():
    problem = DriftingOffset(reference_instance(), [0.5, -0.5], period=500, gradual=False)
    assert final_regret(problem, UNIT, 10**4, 30).mean() == pytest.approx(438, rel=0.05)


def test_gaussian_noise_is_not_clipped():
    plain = reference_instance()
    problem = Stochastic(plain.space, plain.theta, ma.Gaussian(1), goal="minimize")
    # Clipped to the bounds, it would be 612.
    assert final_regret(problem, UNIT, 10**4, 60).mean() == pytest.approx(454, rel=0.06)


def test_works_on_the_reaction_yields():
    path = shared("linear/direct_arylation.csv")
    problem = Measured(path, "yield", categorical=["Concentration", "Temp_C"])
    assert (problem.space.dimension, problem.space.augmented.design.rank) == (26, 22)
    result = ma.simulate(problem, Reduction(), 8_000, 1, checkpoints=[7_000])
    # Uniform play loses 80.6 a round, and the best arm of a linear fit 15.5.
    assert np.diff(result.regret("Reduction")[0]) / 1_000 < 25


def test_refuses_changing_arms_and_says_why():
    with pytest.raises(ma.InputError, match=r"fixed action set.*each round's best"):
        Driver(UNIT, ChangingArms(2), 100)


@pytest.mark.parametrize("point", [[0.0, 1.0], [0.0, 0.6, 0.8]])
def test_a_point_off_the_plane_is_refused(point):
    inner = Always(np.array(point))
    inner.goal, inner.sequential = "minimize", True
    with pytest.raises(ma.InputError, match=r"an action is \(a, 1\)"):
        ma.simulate(Stochastic(Ball(2), [3, 4]), Reduction(inner), 10, 1)
    assert Reduction(inner).sequential


class Spy(Always):
    goal = "minimize"

    def start(self, task):
        self.features, self.losses = task.space.features, []
        return self

    def update(self, arm, loss, note):
        self.losses.append(loss)


@pytest.mark.parametrize(
    ("goal", "bounds", "loss"),
    [("minimize", (0, 100), 0.5), ("maximize", (0, 100), -0.5), ("minimize", (0, 50), 2.0)],
)
def test_a_users_policy_sees_the_augmented_set_and_unclipped_losses(goal, bounds, loss):
    spy = Spy(1)
    problem = Stochastic(Arms([[1.0], [3.0]]), [25], ma.Gaussian(0), goal=goal)
    ma.simulate(problem, Reduction(spy, bounds), 2, runs=1)
    assert spy.features.tolist() == [[1, 1], [3, 1]]
    assert spy.losses == [loss, loss]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((LinUCB(),), "LinUCB is not one"),
        ((RUCB(),), "RUCB is not one"),
        ((Exp2,), r"write Exp2\(\)"),
        ((Exp2(), (1, -1)), "the lower must come first"),
        ((Exp2(), (0, np.inf)), "finite"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(ma.InputError, match=message):
        Reduction(*arguments)
