import sys
import threading
import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest
from support import Always, Random, arxiv, final_regret, reference_instance

import manyarms as ma
from manyarms import continuous, dueling, linear
from manyarms.simulation.engine.match import Match, Terms


class Greedy(NamedTuple):
    counts: np.ndarray
    sums: np.ndarray

    def select(self, rng, context):
        if rng.random() < 0.1 or self.counts.min() == 0:
            return int(rng.random() * len(self.counts)), None
        return np.argmax(self.sums / self.counts), None

    def update(self, arm, reward, note):
        self.counts[arm] += 1
        self.sums[arm] += reward


@ma.compiled
class CompiledGreedy(Greedy):
    pass


class EpsilonGreedy:
    def __init__(self, state):
        self.state = state

    def start(self, task):
        return self.state(np.zeros(len(task.space)), np.zeros(len(task.space)))


def test_a_users_policy_runs_beside_ours_plain_or_compiled():
    policies = {
        "plain": EpsilonGreedy(Greedy),
        "compiled": EpsilonGreedy(CompiledGreedy),
        "ours": linear.LinUCB(),
    }
    result = ma.simulate(reference_instance(), policies, 2000, runs=4)
    np.testing.assert_array_equal(result.regret("plain"), result.regret("compiled"))
    assert result.regret("plain")[:, -1].mean() < 250


@pytest.mark.parametrize(("state", "native"), [(Greedy, False), (CompiledGreedy, True)])
def test_only_the_compiled_style_is_compiled_even_when_wrapped(state, native):
    problem, policy = reference_instance(), EpsilonGreedy(state)
    policy.goal = "minimize"
    task = ma.Task(problem.space, 1, problem.goal, problem.facts(1))
    for each in (policy, linear.Reduction(policy)):
        assert Match(each, problem, task, Terms(np.array([1]))).is_native == native


class PlainTwin:
    """One of our environments, as a user would write it."""

    def __init__(self, twin):
        self.twin, self.space, self.goal, self.facts = twin, twin.space, twin.goal, twin.facts
        self.threads = set()

    def start(self, horizon):
        self.state = self.twin.start(horizon)
        return self

    def respond(self, rng, action, regret):
        self.threads.add(threading.get_ident())
        return self.state.respond(rng, action, regret)


@pytest.mark.parametrize(
    ("problem", "policy"),
    [
        (reference_instance(), linear.Reduction()),
        (continuous.Rastrigin(dimension=4), continuous.HOO()),
        (arxiv(), dueling.RUCB()),
    ],
)
@pytest.mark.slow
def test_our_policies_run_on_a_plain_environment_on_one_thread(problem, policy):
    twin = PlainTwin(problem)
    regret = final_regret(twin, policy, 1500, 4, jobs=4)
    np.testing.assert_array_equal(regret, final_regret(problem, policy, 1500, 4))
    assert len(twin.threads) == 1


@ma.compiled
class Hinting(NamedTuple):
    """Shows which arm pays in this round."""

    paying: np.ndarray

    def context(self, rng):
        self.paying[0] = int(rng.random() * 2)
        return self.paying

    def respond(self, rng, arm, regret):
        regret[0] += arm != self.paying[0]
        return 0.0


@ma.compiled
class FollowsHint(NamedTuple):
    miss: int

    def start(self, task):
        return self

    def select(self, rng, context):
        return (context[0] + self.miss) % 2, None

    def update(self, arm, reward, note):
        pass


def test_a_compiled_environment_can_give_a_context():
    class Hints:
        space = linear.Arms(np.eye(2))

        def start(self, horizon):
            return Hinting(np.zeros(1, np.int64))

    result = ma.simulate(Hints(), {"right": FollowsHint(0), "wrong": FollowsHint(1)}, 50, runs=2)
    assert result.summary()["mean"].tolist() == [0, 50]


def test_a_run_does_not_depend_on_the_label_the_checkpoints_or_the_number_of_runs():
    few = ma.simulate(arxiv(), [dueling.RUCB()], 1000, runs=2, checkpoints=[10, 500])
    many = ma.simulate(arxiv(), {"mine": dueling.RUCB()}, 1000, runs=5)
    assert few.rounds.tolist() == [10, 500, 1000]
    kept = np.isin(many.rounds, few.rounds)
    np.testing.assert_array_equal(few.regret("RUCB"), many.regret("mine")[:2, kept])


def test_repeated_classes_get_distinct_labels():
    result = ma.simulate(arxiv(), [dueling.RUCB(), dueling.RUCB(alpha=2)], 10, runs=1)
    assert [(label, p.alpha) for label, p in result.policies.items()] == [
        ("RUCB", 0.51),
        ("RUCB 2", 2),
    ]


def test_memory_does_not_grow_with_the_horizon():
    def peak(horizon):
        tracemalloc.start()
        ma.simulate(arxiv(), dueling.RUCB(), horizon, runs=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(10)
    assert peak(10**7) < peak(10**4) + 100_000


def test_progress_goes_to_standard_error(capsys):
    ma.simulate(arxiv(), dueling.RUCB(), 100, progress=True)
    captured = capsys.readouterr()
    assert captured.out == "" and "100%" in captured.err
    ma.simulate(arxiv(), dueling.RUCB(), 100)
    assert not sys.stderr.isatty() and capsys.readouterr().err == ""


class MustNotRun(Random):
    def select(self, rng, context):
        pytest.fail("work began before the input was checked")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"horizon": 0}, "horizon = 0: should be greater than 0"),
        ({"horizon": 10.5}, "horizon = 10.5"),
        ({"horizon": float("nan")}, "horizon = nan"),
        ({"horizon": 10**13}, "horizon = "),
        ({"runs": 0}, "runs = 0"),
        ({"runs": 10**9}, "more than the limit"),
        ({"seed": -1}, "seed = -1"),
        ({"jobs": 0}, "jobs = 0"),
        ({"rnus": 2}, "did you mean 'runs'"),
        ({"checkpoints": [0]}, "checkpoint 0 is not a round"),
        ({"checkpoints": [11]}, "checkpoint 11 is not a round"),
        ({"policies": []}, "policies is empty"),
        ({"policies": [MustNotRun(), dueling.RUCB]}, r"write RUCB\(\)"),
        ({"policies": [MustNotRun(), "RUCB"]}, "type str is not a policy"),
        ({"policies": [MustNotRun(), linear.LinUCB()]}, "LinUCB is a linear policy"),
        ({"environment": np.eye(2)}, "not an environment"),
        ({"environment": dueling.RUCB()}, "not an environment"),
    ],
)
def test_bad_input_is_refused_before_any_work(changes, message):
    arguments = {"environment": arxiv(), "policies": [MustNotRun()], "horizon": 10} | changes
    with pytest.raises(ma.InputError, match=message):
        ma.simulate(**arguments)


def test_numpy_numbers_and_whole_floats_are_accepted():
    result = ma.simulate(arxiv(), dueling.RUCB(np.float32(1)), 1e2, np.int64(2), np.uint8(1))
    assert (result.horizon, result.runs) == (100, 2)


@pytest.mark.parametrize(
    ("problem", "action", "message"),
    [
        (reference_instance(), 5, "chose 5, but an action is an integer from 0 to 4"),
        (reference_instance(), -1, "chose -1"),
        (arxiv(), (0, 6), "two integers from 0 to 5"),
        (arxiv(), 0, "TypeError"),
        (continuous.Garland(), np.array([1.5]), "1 numbers from 0 to 1"),
        (continuous.Garland(), np.array([np.nan]), "1 numbers from 0 to 1"),
    ],
)
def test_an_illegal_action_is_reported_with_its_place(problem, action, message):
    with pytest.raises(
        ma.InputError, match=f"policy 'Always', seed 0, run 0: round 1: .*{message}"
    ):
        ma.simulate(problem, Always(action), 10, runs=1)


def test_feedback_of_nan_stops_the_run():
    broken = PlainTwin(reference_instance())
    broken.respond = lambda rng, action, regret: float("nan")
    with pytest.raises(ma.InputError, match="feedback for 2 is not a finite number"):
        ma.simulate(broken, Always(2), 10)


def test_a_setting_that_nobody_states_is_asked_for():
    silent = PlainTwin(reference_instance())
    del silent.facts
    with pytest.raises(ma.InputError, match="set noise_sd="):
        ma.simulate(silent, linear.LinUCB(), 10)


@pytest.mark.parametrize(
    ("shape", "message"),
    [(None, "does not fit"), ((3, 5), "does not fit its space"), ((2, 2), "it chose 2, but")],
)
def test_a_context_is_checked_and_so_is_the_choice_within_it(shape, message):
    class Showing(PlainTwin):
        def context(self, rng):
            return shape and np.ones(shape)

    shown = Showing(reference_instance())
    shown.space = linear.ChangingArms(2)
    with pytest.raises(ma.InputError, match=message):
        ma.simulate(shown, Always(2), 10)
