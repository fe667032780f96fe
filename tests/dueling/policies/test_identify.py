import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import Always, Driver

import manyarms as ma
from manyarms import dueling
from manyarms.core.jit.native_policy import NativePolicy
from manyarms.inference.duels.best_item import Standard, duel_verdict
from manyarms.inference.duels.betting import fitted


def judge_of(strengths, **options):
    return dueling.PreferenceMatrix(expit(np.subtract.outer(strengths, strengths)), **options)


def against_the_scale():
    matrix = np.full((6, 6), 0.5)
    matrix[2], matrix[:, 2] = 0.95, 0.05
    matrix[4], matrix[:, 4] = 0.6, 0.4
    np.fill_diagonal(matrix, 0.5)
    return dueling.PreferenceMatrix(matrix)


def driver(items, policy=None):
    return Driver(policy or dueling.recommended(identify=True), dueling.Items(range(items)), 10**9)


def until_decided(judge, seed, tolerance=0.05, top=1):
    """The duels and the verdicts of a run with ten tickets open, up to the first decided one."""
    items, rng = len(judge.space), np.random.default_rng(seed)
    state = dueling.Identify(tolerance=tolerance, top=top).start(ma.Task(judge.space, 10**9))
    policy, world, regret = NativePolicy(state), judge.start(1), np.zeros(len(judge.regret_kinds))
    duels, scores, verdicts = [], [], []
    while not (verdicts and verdicts[-1].decided):
        assert len(duels) < 20_000
        duels += [policy.select(rng, None)[0] for _ in range(10)]
        for duel in duels[-10:]:
            scores.append(world.respond(rng, duel, regret))
            policy.update(duel, scores[-1], None)
        if policy.needs_service():
            policy.holding(state := state.service())
        if len(duels) % 100 == 0:
            case = state.results, fitted(state.results), np.ones(items, bool)
            verdicts.append(duel_verdict(*case, Standard(0.95, tolerance, top)))
    return duels, verdicts


@pytest.mark.parametrize(
    ("judge", "right"),
    [
        (judge_of(np.array([0.0, 0.7, 0.3, -1, 0.1]), ties=0.4, first_seat=0.7), {1}),
        (against_the_scale(), {4}),
        (judge_of(np.array([0.0, 1, 1, 0.2])), {1, 2}),
    ],
    ids=["biased seat", "Condorcet is not Borda", "equal leaders"],
)
@pytest.mark.slow
def test_stops_on_a_right_answer(judge, right):
    assert {until_decided(judge, seed)[1][-1].items[0] for seed in range(12)} <= right


def test_foresees_the_comparisons_to_come():
    ratios = []
    for seed in range(10):
        duels, verdicts = until_decided(judge_of(np.linspace(0, 1, 8), ties=0.3), seed, 0.02)
        half = len(verdicts) // 2
        ratios.append(verdicts[half - 1].remaining / (len(duels) - 100 * half))
    assert 0.5 < np.median(ratios) < 2


def test_seats_are_balanced_in_every_pair():
    met = Counter(until_decided(judge_of(np.zeros(3), first_seat=0.7), 0)[0])
    assert max(abs(count - met[second, first]) for (first, second), count in met.items()) <= 1


def test_open_tickets_are_spread():
    policy = driver(20)
    duels = [policy.select()[0] for _ in range(40)]
    assert len(set(map(frozenset, duels))) >= 36
    assert set(np.ravel(duels)) == set(range(20))


def test_open_tickets_are_spread_after_results_too():
    judge, rng, different = judge_of(np.linspace(0, 1, 12)).start(1), np.random.default_rng(0), []
    for _ in range(9):
        policy = driver(12)
        for duel in itertools.permutations(range(12), 2):
            policy.update(duel, judge.respond(rng, duel, np.zeros(0)))
        different.append(len({frozenset(policy.select()[0]) for _ in range(10)}))
    assert np.median(different) >= 4


@pytest.mark.parametrize("repeats", [1, 50])
def test_the_next_pairs_cross_groups_that_never_met(repeats):
    policy = driver(4)
    for duel in [(0, 1), (2, 3)] * repeats:
        policy.update(duel, 1.0, policy.state.annotate(duel, None))
    for _ in range(2):
        first, second = policy.select()[0]
        assert (first < 2) != (second < 2)


def test_an_item_without_results_is_tried_at_once():
    policy = driver(4)
    for duel in [(0, 1), (1, 2), (0, 2)] * 200:
        policy.update(duel, 1.0)
        policy.update(duel[::-1], 0.0)
    assert 3 in policy.select()[0]


@pytest.mark.parametrize("policy", [dueling.Identify(), dueling.RoundRobin()], ids=str)
def test_only_available_items_duel(policy):
    policy, rng = driver(6, policy), np.random.default_rng(0)
    for _ in range(300):
        policy.state.available[:] = rng.permutation(6) < rng.integers(2, 7)
        first, second = duel = policy.select()[0]
        assert first != second
        assert policy.state.available[[first, second, policy.state.recommend()]].all()
        policy.update(duel, float(first > second))
    assert driver(1, policy.policy).select()[0] == (0, 0)


def test_the_running_scale_follows_the_exact_fit():
    policy, judge = driver(5), judge_of(np.linspace(0, 1, 5), ties=0.4).start(1)
    while policy.state.scale.learned[0] < max(400, policy.state.scale.last_fit[0]["next_fit"] - 1):
        duel = policy.select()[0]
        policy.update(duel, judge.respond(policy.rng, duel, np.zeros(0)))
    exact = fitted(policy.state.results)
    np.testing.assert_allclose(policy.state.scale.mean, exact.mean, atol=0.05)
    np.testing.assert_allclose(policy.state.scale.covariance, exact.covariance[:5, :5], 0.2, 0.002)


def test_round_robin_meets_every_pair_in_both_seats():
    policy = driver(7, dueling.RoundRobin())
    duels = [policy.select()[0] for _ in range(42)]
    assert len(set(map(frozenset, duels[:21]))) == 21
    assert set(duels) == {(a, b) for a in range(7) for b in range(7) if a != b}


@pytest.mark.slow
def test_identify_names_the_best_sooner_than_round_robin():
    problem = dueling.Identification(judge_of(np.r_[np.linspace(-1, 0.7, 19), 1], ties=0.4))
    result = ma.simulate(problem, [dueling.Identify(), dueling.RoundRobin()], 500, runs=200, jobs=1)
    assert result.regret("Identify")[:, -1].mean() < 0.12
    assert result.regret("RoundRobin")[:, -1].mean() > 0.24
    assert result.regret("Identify")[:, 0].mean() > 0.8


def test_a_policy_that_names_nothing_is_judged_by_its_wins():
    problem = dueling.Identification(judge_of(np.array([0.0, 3, 1])))
    result = ma.simulate(problem, {"right": Always((0, 1)), "wrong": Always((0, 2))}, 50, runs=1)
    assert (result.regret("right")[0, -1], result.regret("wrong")[0, -1]) == (0, 1)
    assert result.regret("right", "strong")[0, -1] == pytest.approx(50 * (expit(3) - 0.5))


def test_a_judge_from_votes_recovers_the_one_that_gave_them():
    truth = judge_of(np.array([0.0, 1, 0.5]), ties=0.4, first_seat=0.6)
    rng = np.random.default_rng(0)
    world, duels = truth.start(1), [(a, b) for a in range(3) for b in range(3) if a != b] * 2000
    rows = [(*duel, world.respond(rng, duel, np.zeros(0))) for duel in duels]
    votes = pd.DataFrame(rows, columns=["first", "second", "score"])
    judge = dueling.VoteJudge(votes)
    np.testing.assert_allclose(judge.matrix, truth.matrix, atol=0.015)
    assert (judge.ties, judge.first_seat) == pytest.approx((0.4, 0.6), abs=0.015)
    top = dueling.VoteJudge(votes, top=2, ties=0, first_seat=0.5)
    assert (top.names, top.ties, top.first_seat) == (("1", "2"), 0, 0.5)


def test_the_best_few_are_confirmed():
    judge = judge_of(np.array([0.0, 0.9, 0.3, -1, 0.1, 0.9, 1.2]), ties=0.3, first_seat=0.6)
    for seed in range(4):
        assert sorted(until_decided(judge, seed, top=3)[1][-1].items) == [1, 5, 6]


@pytest.mark.slow
def test_the_best_few_are_named_sooner_than_by_round_robin():
    problem = dueling.Identification(judge_of(np.linspace(-1.5, 1.5, 20), ties=0.4), top=3)
    policies = [dueling.recommended(identify=True, top=3), dueling.RoundRobin()]
    result = ma.simulate(problem, policies, 1500, runs=80, jobs=1)
    ours, theirs = (regret[:, -1, 0].mean() for regret in result.regrets.values())
    assert ours < 0.5 * theirs


def test_a_swap_within_the_tolerance_is_no_mistake():
    judge = judge_of(np.array([0.0, 3, 0.04, -3]))
    for tolerance, wrong in ((0.0, 1), (0.02, 0)):
        problem = dueling.Identification(judge, top=2, tolerance=tolerance)
        assert (
            ma.simulate(problem, {"it": Always((0, 1))}, 200, runs=1).regret("it")[0, -1] == wrong
        )


def test_top_needs_a_rival_and_the_goal_of_identifying():
    with pytest.raises(ma.InputError, match="less than the 3 items"):
        driver(3, dueling.Identify(top=3))
    with pytest.raises(ma.InputError, match="identify=True"):
        dueling.recommended(top=2)
    policy = driver(5, dueling.Identify(top=3))
    policy.state.available[:3] = False
    assert sorted(policy.select()[0]) == [3, 4]


def test_a_cancelled_duel_leaves_no_mark():
    policy, untouched = driver(8), driver(8).state
    for duel in [policy.select()[0] for _ in range(50)]:
        policy.state.cancel(duel, None)
    np.testing.assert_allclose(policy.state.scale.covariance, untouched.scale.covariance, atol=1e-9)
    assert not policy.state.seat_surplus.any()
    assert not policy.state.scale.tried.any()
    assert not policy.state.scale.waiting.any()


@pytest.mark.parametrize("policy", [dueling.Identify(), dueling.RoundRobin()], ids=str)
def test_learning_in_bulk_is_learning_one_by_one(policy):
    rng, single, bulk = np.random.default_rng(0), driver(5, policy).state, driver(5, policy).state
    duels, scores = rng.integers(5, size=(200, 2)), rng.choice([0, 0.3, 0.5, 1], 200)
    for duel, score in zip(map(tuple, duels), scores, strict=True):
        single.update(duel, score, single.annotate(duel, None))
    if isinstance(policy, dueling.Identify):
        single.service().scale.column[:] = 0

    def flat(value):
        if isinstance(value, tuple):
            return np.concatenate([flat(each) for each in value])
        return np.ravel(np.asarray(value).tolist()).astype(float)

    np.testing.assert_allclose(flat(bulk.learn(duels, scores, None)), flat(single), atol=1e-9)
