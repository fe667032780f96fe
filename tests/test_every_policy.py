"""The checks that every exported policy faces. Exporting a policy enrols it."""

import dataclasses
import inspect

import numpy as np
import pytest
from problems import continuous_problems, dueling_problems, finite_problems, linear_problems
from support import Driver, Random, final_regret

import manyarms as ma
from manyarms.catalogue import catalogue
from manyarms.core.protocol import next_context, review
from manyarms.simulation.engine import player

# A policy is checked on the first problem that has its space and its kind of regret.
PROBLEMS = [
    *finite_problems.EASY,
    *linear_problems.EASY,
    *continuous_problems.EASY,
    *dueling_problems.EASY,
]
POLICIES = [entry for entry in catalogue() if entry.role == "policy"]


@pytest.fixture(params=POLICIES, ids=lambda entry: entry.kind)
def policy(request):
    return request.param.make()


@pytest.fixture
def problem(policy):
    suited = (each for each in PROBLEMS if policy.aims_at in (None, *each.regret_kinds))
    return next(each for each in suited if isinstance(each.space, policy.spaces))


def test_docstring_states_the_terms(policy):
    text = inspect.getdoc(policy)
    for heading in ("Paper:", "Assumes:", "Guarantee:", "Cost:", "Departures:"):
        assert heading in text


def test_is_frozen_and_refuses_a_misspelt_setting(policy):
    with pytest.raises(ma.InputError, match="unknown setting 'nonsense'"):
        type(policy)(nonsense=1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        policy.nonsense = 1


@pytest.mark.slow
def test_one_seed_gives_one_result(policy, problem, monkeypatch):
    def regret(policies, **options):
        return ma.simulate(problem, policies, 700, runs=3, **options).regrets["it"]

    expected = regret({"it": policy}, seed=5, jobs=1)
    np.testing.assert_array_equal(regret({"it": policy}, seed=5, jobs=3), expected)
    np.testing.assert_array_equal(regret({"it": policy}, seed=5, compiled=False), expected)
    np.testing.assert_array_equal(regret({"other": Random(), "it": policy}, seed=5), expected)
    assert not np.array_equal(regret({"it": policy}, seed=6), expected)
    monkeypatch.setattr(player, "_CHUNK_SECONDS", 0.0)
    np.testing.assert_array_equal(regret({"it": policy}, seed=5), expected)


@pytest.mark.slow
def test_recorded_settings_repeat_the_run(policy, problem):
    first = ma.simulate(problem, {"it": policy}, 300, runs=2)
    again = ma.simulate(problem, first.policies, 300, runs=2)
    assert again.policies == first.policies
    np.testing.assert_array_equal(again.regrets["it"], first.regrets["it"])


def rate(problem, policy, kind, horizon, runs):
    """Regret a round. Simple regret is already that."""
    total = final_regret(problem, policy, horizon, runs, kind).mean()
    return total if kind == "simple" else total / horizon


def uniform_rate(problem, kind):
    if kind == "simple":
        kind = next(each for each in problem.regret_kinds if each != "simple")
    return rate(problem, Random(), kind, 2_000, 1)


@pytest.mark.slow
def test_learns(policy, problem):
    kind = policy.aims_at
    assert 0 <= rate(problem, policy, kind, 100_000, 4) < 0.4 * uniform_rate(problem, kind)


@pytest.mark.parametrize(
    "policy",
    [entry for entry in POLICIES if not entry.make().sequential],
    ids=lambda entry: entry.kind,
    indirect=True,
)
@pytest.mark.slow
def test_learns_from_late_feedback_in_any_order(policy, problem):
    horizon, batch = 6_000, 8
    facts = problem.facts(horizon)
    driver = Driver(policy, problem.space, horizon, goal=problem.goal, **facts)
    sign = 1 if policy.goal == problem.goal else -1
    world, rng = problem.start(horizon), np.random.default_rng(1)
    regret, guard = np.zeros(len(problem.regret_kinds)), problem.space.guard()
    for _ in range(horizon // batch):
        results = []
        for _ in range(batch):
            action, note = driver.select(next_context(world, rng))
            assert guard.allows(action)
            results.append((action, sign * world.respond(rng, action, regret), note))
        for index in rng.permutation(batch):
            driver.update(*results[index])
    review(world, driver.state, regret)
    kind = policy.aims_at or problem.regret_kinds[0]
    late = regret[problem.regret_kinds.index(kind)] / (1 if kind == "simple" else horizon)
    assert late < 0.75 * uniform_rate(problem, kind)


def test_runs_for_a_single_round(policy, problem):
    result = ma.simulate(problem, {"it": policy}, 1, runs=1)
    assert result.rounds.tolist() == [1]
    assert np.isfinite(result.regrets["it"]).all()


def test_refuses_another_family(policy, problem):
    family = problem.space.family
    other = next(
        each
        for each in PROBLEMS
        if not isinstance(each.space, policy.spaces) and each.space.family != family
    )
    with pytest.raises(ma.InputError, match=f"is a {family} policy.* a {other.space.family} prob"):
        ma.simulate(other, [policy], 10)
