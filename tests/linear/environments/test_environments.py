import numpy as np
import pandas as pd
import pytest
from support import Always, final_regret, reference_instance

import manyarms as ma
from manyarms.core.protocol import next_context, review
from manyarms.linear import (
    Adversarial,
    Arms,
    Ball,
    ChangingArms,
    Contextual,
    Cube,
    Drifting,
    DriftingOffset,
    Exp2,
    LinTS,
    LinUCB,
    Measured,
    ParameterNoise,
    PhasedElimination,
    RandomStochastic,
    Reduction,
    SelfTuning,
    Stochastic,
    Switching,
)

CORNERS = Arms(np.eye(2), names=["left", "right"])
ON_ARMS = [LinUCB(), LinTS(), PhasedElimination(), SelfTuning(), Exp2(), Reduction()]
SILENT = ma.Gaussian(0)


def by_hand(environment, action, rounds):
    """Each round's context and feedback, and the regret, of always playing one action."""
    state, rng, regret = environment.start(rounds), np.random.default_rng(0), np.zeros(1)
    contexts, feedback = [], []
    for _ in range(rounds):
        contexts.append(np.copy(next_context(state, rng)))
        feedback.append(state.respond(rng, action, regret))
    review(state, None, regret)
    return np.array(contexts), np.array(feedback), regret[0]


@pytest.mark.parametrize(("arm", "gap"), list(enumerate([0.79, 0.89, 0.19, 0.09, 0])))
def test_stochastic_regret_is_the_gap_a_round(arm, gap):
    regret = final_regret(reference_instance(offset=3), Always(arm), 100, 1)
    assert regret[0] == pytest.approx(100 * gap)


def test_adversarial_regret_is_against_the_best_arm_so_far():
    losses = [[1, 0], [1, 0], [0, 1], [0, 1], [0, 1]]
    result = ma.simulate(Adversarial(CORNERS, losses), [Always(0)], 5, runs=1)
    assert result.regret("Always").tolist() == [[1, 2, 1, 0, 0]]


@pytest.mark.parametrize("policy", ON_ARMS)
@pytest.mark.slow
def test_minimising_is_maximising_the_negative(policy):
    arms, quiet = reference_instance().space, ma.Gaussian(0)
    losses = Stochastic(arms, [0.3, 0.4], quiet, offset=0.2, goal="minimize")
    rewards = Stochastic(arms, [-0.3, -0.4], quiet, offset=-0.2)
    np.testing.assert_array_equal(*(final_regret(e, policy, 500, 3) for e in (losses, rewards)))


@pytest.mark.parametrize("policy", ON_ARMS)
@pytest.mark.parametrize("features", [[[1.0, 2.0]], [[0.0, 0.0]] * 3, [[1.0, 2.0]] * 2])
def test_arms_that_leave_no_choice(policy, features):
    assert final_regret(Stochastic(Arms(features), [1, 1]), policy, 200, 1)[0] == 0


@pytest.mark.parametrize("policy", ON_ARMS)
@pytest.mark.parametrize("dimension", [2, 30])
def test_duplicate_arms_zero_rows_and_more_features_than_arms(policy, dimension):
    row = np.full(dimension, dimension**-0.5)
    arms = Arms([0 * row, row, -row, row, np.eye(dimension)[0] / 2])
    assert final_regret(Stochastic(arms, row), policy, 20_000, 2).mean() < 0.05 * 20_000


@pytest.mark.parametrize(("space", "best"), [(Ball(2), 5), (Cube(2), 7)])
@pytest.mark.parametrize(("goal", "sign"), [("maximize", -1), ("minimize", 1)])
def test_regret_on_the_ball_and_the_cube(space, best, goal, sign):
    point = np.array([1.0, 0.0])
    _, feedback, regret = by_hand(Stochastic(space, [3, -4], SILENT, 10, goal), point, 2)
    assert (feedback.tolist(), regret) == ([13, 13], 2 * (best + sign * 3))
    assert by_hand(ParameterNoise(space, [3, -4], goal=goal), point, 2)[2] == regret
    assert by_hand(Adversarial(space, [[3, 0], [0, -4]]), point, 2)[2] == 3 + best
    assert space.name(point) == [1.0, 0.0]


@pytest.mark.parametrize("point", [[0.8, 0.8], [1.0], [np.nan, 0]])
def test_a_point_outside_the_ball_is_refused(point):
    with pytest.raises(ma.InputError, match="2 numbers with a norm of at most 1"):
        ma.simulate(Stochastic(Ball(2), [1, 1]), Always(np.array(point)), 1)


def test_named_adversaries_go_round_their_rows():
    def feedback(environment):
        return by_hand(environment, 0, 6)[1].tolist()

    assert feedback(Switching(CORNERS, np.eye(2), period=2)) == [1, 1, 0, 0, 1, 1]
    assert feedback(Drifting(CORNERS, np.eye(2), period=2)) == [1, 0.5, 0, 0.5, 1, 0.5]
    problem = DriftingOffset(Stochastic(CORNERS, [1, 2], SILENT), [0, 4], period=2)
    assert (feedback(problem), by_hand(problem, 0, 6)[2]) == ([1, 3, 5, 3, 1, 3], 6)
    assert Drifting(CORNERS, [[1, 0], [0, 9]], period=5).facts(3)["loss_bound"] == 9
    assert Switching(CORNERS, np.eye(2)).facts(10**12)["bounds"] == (0, 1)


@pytest.mark.parametrize("text", ["1,0\n0.5,2\n", "Losses\nround;x;y\n1;1;0\n2;0,5;2\n"])
def test_losses_from_a_file(tmp_path, text):
    (tmp_path / "losses.csv").write_text(text)
    assert Adversarial(CORNERS, tmp_path / "losses.csv").losses.tolist() == [[1, 0], [0.5, 2]]


def test_parameter_noise_has_the_variance_of_the_action():
    problem = ParameterNoise(Arms([[1, 2], [0, 0]]), [1, 1], covariance=[[2, 1], [1, 3]])
    feedback = by_hand(problem, 0, 4000)[1]
    assert (feedback.mean(), feedback.var()) == pytest.approx((3, 18), rel=0.07)
    assert problem.facts(1)["noise_sd"] ** 2 == pytest.approx(18)
    assert not by_hand(problem, 1, 5)[1].any()


@pytest.mark.parametrize(
    "source", [Ball(4), Cube(4), Arms(np.eye(4)), np.arange(600.0).reshape(50, 3, 4) % 7]
)
def test_changing_arms_are_judged_by_each_rounds_best(source):
    theta = np.array([1, -2, 3, 0.5])
    contexts, feedback, regret = by_hand(Contextual(source, theta, 3, SILENT, offset=9), 1, 50)
    values = contexts @ theta
    np.testing.assert_allclose(feedback, values[:, 1] + 9)
    assert regret == pytest.approx((values.max(axis=1) - values[:, 1]).sum())
    assert all(len(set(each)) == 3 for each in values) and len(set(values[:, 0])) > 3


def test_measured_means_are_no_feature():
    table = pd.DataFrame({"dose": [1, 2, 4], "cost": [5, 1, 7]})
    problem = Measured(table, "cost", SILENT, "minimize")
    assert problem.space.feature_names == ("dose",)
    assert by_hand(problem, 2, 3)[2] == 18


def test_an_intercept_does_not_count_towards_the_limit_on_features():
    problem = Stochastic(Arms(np.eye(2, 2_000)), np.ones(2_000), offset=1)
    assert final_regret(problem, PhasedElimination(), 10, 1)[0] == 0


def test_later_changes_to_the_users_array_have_no_effect():
    features = np.eye(2)
    arms = Arms(features)
    features[0, 0] = 9
    assert arms.features[0, 0] == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Arms([[1, 2], [3]]), "ragged: row 1 has 1 entries and row 0 has 2"),
        (lambda: Arms([[1, "x"]]), r"features\[0\]\[1\] is 'x'"),
        (lambda: Arms([[1, np.inf]]), r"features\[0\]\[1\] is inf"),
        (lambda: Arms([[1j]]), "is 1j, not a number"),
        (lambda: Arms({"a": 1}), "a list of numbers, not a dict"),
        (lambda: Arms([]), "features is empty"),
        (lambda: Arms([1, 2]), "must be a table"),
        (lambda: Arms(np.broadcast_to(0.0, (10**6, 10**3))), "the limits are"),
        (lambda: Arms(np.eye(2), names=["a", "a"]), "'a' is used 2 times"),
        (lambda: Arms(np.eye(2), names=["a"]), "1 names for 2 arms"),
        (lambda: Stochastic(CORNERS, [1, 2, 3]), "theta has 3 entries, but arms have 2"),
        (lambda: Stochastic(CORNERS, [1, np.nan]), r"theta\[1\] is nan"),
        (lambda: Stochastic(CORNERS, [1, 2], ma.Bernoulli()), "mean of arm 'right' is 2"),
        (lambda: Stochastic(CORNERS, [1, 2], goal="min"), "'maximize' or 'minimize'"),
        (lambda: Stochastic(CORNERS, [1, 2], noise=0.1), "noise = 0.1.*Gaussian"),
        (lambda: Stochastic(np.eye(2), [1, 2]), "space = .*Arms"),
        (lambda: Stochastic(Ball(2), [1, 2, 3]), "theta has 3 entries, but arms have 2"),
        (lambda: Stochastic(Ball(2), [1, 0], ma.Bernoulli()), "lowest action is -1"),
        (lambda: Stochastic(ChangingArms(2), [1, 2]), "Contextual is the environment"),
        (lambda: RandomStochastic(10**6, 10**3), "the limits are"),
        (lambda: Cube(0), "greater than 0"),
        (lambda: ChangingArms(2).context([[1, 2, 3]]), "each row of context has 3 entries"),
        (lambda: ChangingArms(2).context([[1, np.nan]]), r"context\[0\]\[1\] is nan"),
        (lambda: ChangingArms(2).context(None), "a context is needed"),
        (lambda: Contextual(CORNERS, [1, 2], arms=3), "source has only 2"),
        (lambda: Contextual(np.eye(2), [1, 2]), r"shape \(rounds, arms, features\)"),
        (lambda: Contextual(np.ones((3, 2, 2)), [1, 2]).facts(4), "only 3 rounds"),
        (lambda: ParameterNoise(CORNERS, [1, 2], covariance=[[1, 2], [2, 1]]), "negative eigen"),
        (lambda: Measured(pd.DataFrame({"a": [1], "yield": [2]}), "yeild"), "mean 'yield'"),
        (lambda: Adversarial(CORNERS, "absent.csv"), "absent.csv: cannot read"),
        (lambda: Adversarial(CORNERS, [[1, 2, 3]]), "each row of losses has 3 entries"),
        (lambda: ma.simulate(Adversarial(CORNERS, [[1, 2]]), Exp2(), 2), "only 1 rows"),
    ],
)
def test_bad_input_is_explained(make, message):
    with pytest.raises(ma.InputError, match=message):
        make()
