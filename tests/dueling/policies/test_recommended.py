import numpy as np
import pytest
from support import Driver, arxiv, final_regret, shared

import manyarms as ma
from manyarms import dueling
from manyarms.dueling.policies.pooled_ucb.indirect_evidence import no_evidence


def from_margins(upper):
    upper = np.triu(upper, 1)
    return dueling.PreferenceMatrix(0.5 + upper - upper.T)


def narrow_winner(arms, margin):
    """Arm 0 beats every other by the margin, and arm 1 crushes the rest."""
    upper = np.full((arms, arms), 0.05)
    upper[0], upper[1] = margin, 0.45
    return from_margins(upper)


def play(driver, problem, rounds):
    duels = []
    for _ in range(rounds):
        duel, note = driver.select()
        driver.update(duel, float(driver.rng.random() < problem.matrix[duel]), note)
        duels.append(duel)
    return duels


def test_pooled_strengths_are_those_of_least_squares():
    rng, pool = np.random.default_rng(0), no_evidence(6, 8.0, 50.0, 5.0)
    wins = np.zeros((6, 6))
    for first, second in rng.integers(6, size=(300, 2)):
        if first != second:
            score = rng.integers(3) / 2
            pool.add(first, second, score)
            wins[first, second] += score
            wins[second, first] += 1 - score
    for _ in range(200):
        for pair in range(1, pool.size[0]):
            pool.propagate(pair)
    damping = 1 / (1 + (wins + wins.T) / 50)
    weights, leads = (wins + wins.T) * damping, (wins - wins.T) / 2 * damping
    exact = np.linalg.solve(np.diag(8 + weights.sum(axis=1)) - weights, leads.sum(axis=1))
    np.testing.assert_allclose([pool.strength(arm) for arm in range(6)], exact, atol=1e-9)


def test_indirect_evidence_is_shared_but_limited():
    pool = no_evidence(3, 8.0, 1500.0, 5.0)
    for _ in range(5_000):
        pool.add(0, 1, 0.7)
        pool.add(1, 2, 0.7)
    margin, worth = pool.estimate(0, 2)
    assert margin == pytest.approx(0.4, abs=0.01) and 2 < 2 * worth * margin**2 < 5
    for _ in range(1_000):
        pool.add(0, 2, 0.48)
    assert pool.estimate(0, 2)[0] < 0


@pytest.mark.parametrize(("name", "runs", "theirs"), [("mslr16", 200, 959), ("mslr100", 30, 5714)])
@pytest.mark.slow
def test_regret_is_well_below_that_of_double_thompson(name, runs, theirs):
    problem = dueling.PreferenceMatrix.read(shared(f"matrices/{name}.csv"))
    assert final_regret(problem, dueling.recommended(), 100_000, runs).mean() < 0.7 * theirs


@pytest.mark.parametrize(("arms", "margin"), [(4, 0.03), (12, 0.05)])
@pytest.mark.slow
def test_a_narrow_winner_is_found(arms, margin):
    problem = narrow_winner(arms, margin)
    result = ma.simulate(problem, {"it": dueling.recommended()}, 10**6, 60, checkpoints=[10**5])
    early, late = result.regret("it").mean(axis=0)
    assert early < 1.5 * final_regret(problem, dueling.DoubleThompson(), 10**5, 60).mean()
    assert late < 3 * early


def test_a_cycle_does_not_hide_the_winner():
    upper = np.array([[0, 0.03, 0.03, 0.03], [0, 0, 0.45, -0.45], [0, 0, 0, 0.45], [0, 0, 0, 0]])
    assert final_regret(from_margins(upper), dueling.recommended(), 10**6, 30).mean() < 1_500


def test_without_a_condorcet_winner_it_settles_on_a_copeland_winner():
    problem = from_margins(np.random.default_rng(3).choice([-0.2, -0.1, 0.1, 0.2], (9, 9)))
    assert problem.condorcet_winner is None
    result = ma.simulate(problem, {"it": dueling.recommended()}, 10**6, 10, checkpoints=[5e5])
    assert np.diff(result.regret("it")).mean() < 0.002 * 5e5


def test_a_seat_bias_and_ties_do_not_mislead_it():
    judge = dueling.PreferenceMatrix(arxiv().matrix, ties=0.4, first_seat=0.7)
    assert final_regret(judge, dueling.recommended(), 100_000, 50).mean() < 400


def test_open_asks_are_spread():
    problem = dueling.from_utilities(np.linspace(0, 1, 12))
    driver = Driver(dueling.recommended(), problem.space, 10**9)
    assert len({frozenset(driver.select()[0]) for _ in range(11)}) == 11
    play(driver, problem, 100)
    assert len({frozenset(driver.select()[0]) for _ in range(30)}) >= 4


def test_only_available_arms_duel_and_the_best_of_them_is_found():
    problem = dueling.from_utilities([0, 3, 1, 2, 0.5])
    driver = Driver(dueling.recommended(), problem.space, 10**9)
    play(driver, problem, 2_000)
    driver.state.available[[1, 4]] = False
    duels = play(driver, problem, 2_000)
    assert set(np.ravel(duels)) <= {0, 2, 3} and duels.count((3, 3)) > 1_700
    driver.state.available[:] = True
    assert play(driver, problem, 2_000).count((1, 1)) > 1_700


def test_past_results_are_replayed_and_a_new_arm_is_tried_at_once():
    arms, rng = 80, np.random.default_rng(0)
    problem = dueling.from_utilities([*np.zeros(arms - 2), 4, 0])
    driver = Driver(dueling.recommended(), problem.space, 10**9)
    for duel in map(tuple, rng.integers(arms - 1, size=(8_000, 2))):
        score = float(rng.random() < problem.matrix[duel])
        driver.update(duel, score, driver.state.annotate(duel, None))
    assert len(driver.state.pool.arms) > 32 * arms
    assert set(driver.select()[0]) == {arms - 2, arms - 1}
