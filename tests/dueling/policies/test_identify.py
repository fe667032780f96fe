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
from manyarms.inference.best_item import duel_verdict
from manyarms.inference.betting import fitted, pairings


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


def until_decided(judge, seed, tolerance=0.05):
    """The duels and the verdicts of a run with ten tickets open, up to the first decided one."""
    items, rng = len(judge.space), np.random.default_rng(seed)
    state = dueling.Identify(tolerance=tolerance).start(ma.Task(judge.space, 10**9))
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
            history = *np.array(duels).T, np.array(scores)
            verdicts.append(duel_verdict(*history, items, np.ones(items, bool), 0.95, tolerance))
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
def test_stops_on_a_right_answer(judge, right):
    assert {until_decided(judge, seed)[1][-1].item for seed in range(12)} <= right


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
    exact = fitted(pairings(policy.state.results))
    np.testing.assert_allclose(policy.state.scale.mean, exact.mean, atol=0.02)
    np.testing.assert_allclose(policy.state.scale.covariance, exact.covariance, atol=0.01)


def test_round_robin_meets_every_pair_in_both_seats():
    policy = driver(7, dueling.RoundRobin())
    duels = [policy.select()[0] for _ in range(42)]
    assert len(set(map(frozenset, duels[:21]))) == 21
    assert set(duels) == {(a, b) for a in range(7) for b in range(7) if a != b}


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
