"""What the policies promise: bounds, odd matrices, and a word when an assumption fails."""

import warnings

import numpy as np
import pytest
from support import Driver, arxiv, final_regret

import manyarms as ma
from manyarms import dueling
from manyarms.catalogue import catalogue
from manyarms.dueling.policies.assumptions import ItemPolicy

POLICIES = [
    *(
        each.make()
        for each in catalogue()
        if isinstance(each.make, type) and issubclass(each.make, ItemPolicy)
    ),
    dueling.WinnerStays("strong"),
    dueling.Sparring(dueling.Exp3()),
    dueling.Sparring(dueling.TsallisINF()),
]
LINEAR = dueling.from_utilities([0.2, 0.6, 1.0, 0.4, 0.0], "linear")
GAPS = np.array([0.4, 0.2, 0.3, 0.5])
CYCLE = dueling.PreferenceMatrix([[0.5, 0.9, 0.1], [0.1, 0.5, 0.9], [0.9, 0.1, 0.5]])
# Arm 0 beats everyone narrowly, and arm 1 crushes the rest.
NARROW = dueling.PreferenceMatrix(
    [[0.5, 0.6, 0.6, 0.6], [0.4, 0.5, 0.95, 0.95], [0.4, 0.05, 0.5, 0.7], [0.4, 0.05, 0.3, 0.5]]
)
quietly = pytest.mark.filterwarnings("ignore::manyarms.dueling.AssumptionWarning")


def last_rate(problem, policy, kind, horizon=40_000, runs=3):
    """Regret a round over the last quarter of the horizon."""
    result = ma.simulate(problem, {"it": policy}, horizon, runs, checkpoints=[horizon * 3 // 4])
    return np.diff(result.regret("it", kind)).mean() / (horizon / 4)


@quietly
@pytest.mark.parametrize("policy", POLICIES, ids=repr)
@pytest.mark.slow
def test_odd_matrices(policy):
    for matrix in ([[0.5]], np.full((3, 3), 0.5)):
        for compiled in (True, False):
            assert not final_regret(
                dueling.PreferenceMatrix(matrix), policy, 300, 1, compiled=compiled
            )
    certain = [[0.5, 0, 0], [1, 0.5, 1], [1, 0, 0.5]]
    for problem in (
        dueling.PreferenceMatrix([[0.5, 0], [1, 0.5]]),
        dueling.PreferenceMatrix(certain),
        dueling.from_utilities([0, 3, 0], ties=0.5, first_seat=0.55),
    ):
        assert last_rate(problem, policy, policy.aims_at) < 0.02


@pytest.mark.parametrize(
    ("policy", "bound"),
    [
        (dueling.InterleavedFilter(), 4 * np.log(25e6) * 2 * (1 / GAPS).sum() * 2),
        (dueling.BeatTheMean(), 16 * np.log(1e7) * (1 / GAPS).sum()),
        (dueling.Doubler(), 4 * 2.5 * np.log(1e6) ** 2 / (2 * np.log(2)) * (1 / GAPS).sum()),
        (dueling.MultiSBM(), 8 * 2.5 * np.log(1e6) * (1 / GAPS).sum()),
        (dueling.Sparring(dueling.Exp3()), 4 * np.sqrt(5e6 * np.log(5))),
        (dueling.Sparring(dueling.TsallisINF()), 8 * np.log(1e6) * (1 / GAPS).sum()),
        (dueling.MergeDTS(), 8 * 1.01 * 4 * 5 * np.log(1e6 + 1e4) / 0.1**2),
        (dueling.RMED1(), 2 * 2 * LINEAR.lower_bound_constant * np.log(1e6)),
        (dueling.RMED2(), 2 * 2 * LINEAR.lower_bound_constant * np.log(1e6)),
        (dueling.RMED2FH(), 2 * 2 * LINEAR.lower_bound_constant * np.log(1e6)),
    ],
    ids=lambda value: repr(value) if isinstance(value, ma.Policy) else "",
)
@pytest.mark.slow
def test_regret_has_the_order_of_its_bound(policy, bound):
    assert 0 < final_regret(LINEAR, policy, 10**6, 3).mean() < bound


@pytest.mark.slow
def test_winner_stays_stops_its_weak_regret_but_only_the_strong_form_its_strong_regret():
    weak, strong = dueling.WinnerStays(), dueling.WinnerStays("strong")
    assert last_rate(NARROW, weak, "weak", runs=20) == 0
    assert last_rate(NARROW, weak, "strong") == pytest.approx(0.1)
    assert last_rate(NARROW, strong, "strong", 10**6) < 0.002


@pytest.mark.parametrize("policy", [dueling.CCB(), dueling.SCB(), dueling.DoubleThompsonPlus()])
@pytest.mark.slow
def test_copeland_policies_need_no_condorcet_winner(policy):
    matrix = np.full((4, 4), 0.8)
    matrix[:3, :3], matrix[3], matrix[3, 3] = CYCLE.matrix, 0.2, 0.5
    assert last_rate(dueling.PreferenceMatrix(matrix), policy, "copeland") < 0.005


@pytest.mark.slow
def test_sparse_borda_finds_the_borda_winner_and_not_the_condorcet_winner():
    assert (NARROW.condorcet_winner, NARROW.borda_winners) == (0, (1,))
    assert last_rate(NARROW, dueling.SparseBorda(), "borda") == 0


@pytest.mark.parametrize("learner", [dueling.Exp3(), dueling.TsallisINF()])
@pytest.mark.slow
def test_sparring_averages_to_the_von_neumann_winner(learner):
    cycle = dueling.PreferenceMatrix([[0.5, 0.9, 0.3], [0.1, 0.5, 0.7], [0.7, 0.3, 0.5]])
    driver, rng = Driver(dueling.Sparring(learner), cycle.space, 1), np.random.default_rng(0)
    plays = np.zeros(3)
    for _ in range(20_000):
        duel, note = driver.select()
        driver.update(duel, float(rng.random() < cycle.matrix[duel]), note)
        np.add.at(plays, list(duel), 1 / 40_000)
    assert plays == pytest.approx(cycle.von_neumann_winner, abs=0.05)


@pytest.mark.parametrize(
    ("policy", "problem", "message"),
    [
        (dueling.RUCB(), CYCLE, "RUCB assumes a Condorcet winner"),
        (dueling.Sparring(), CYCLE, "a Condorcet winner"),
        (dueling.InterleavedFilter(), arxiv(), "strong stochastic transitivity"),
        (dueling.BeatTheMean(), arxiv(), "relaxed by gamma = 1,"),
        (dueling.BeatTheMean(1.6), arxiv(), "the stochastic triangle inequality"),
        (dueling.BeatTheMean(), CYCLE, "a total order"),
        (dueling.Doubler(), NARROW, "the linear link"),
        (dueling.SCB(), arxiv(), "a strict preference"),
        (dueling.CCB(), dueling.from_utilities([1, 1, 0]), "a strict preference"),
        (dueling.SparseBorda(), CYCLE, "a single Borda winner"),
        (dueling.WinnerStays("strong", 1.6), NARROW, "at least beta = 1.6"),
        (dueling.MergeDTS(), dueling.from_utilities([0, 0, 1]), "a third"),
    ],
)
def test_a_failed_assumption_is_said_once(policy, problem, message):
    with pytest.warns(dueling.AssumptionWarning, match=message) as caught:
        ma.simulate(problem, policy, 10, runs=3, compiled=False)
    assert len(caught) == 1


def test_sparse_borda_says_when_differences_are_not_sparse():
    """Two arms each beat five others, so they differ on ten, and by nearly nothing in all."""
    matrix = np.full((12, 12), 0.5)
    for arm, beaten, chance in ((0, slice(2, 7), 0.9002), (1, slice(7, 12), 0.9)):
        matrix[arm, beaten], matrix[beaten, arm] = chance, 1 - chance
    problem = dueling.PreferenceMatrix(matrix)
    with pytest.warns(dueling.AssumptionWarning, match="sparsity"):
        ma.simulate(problem, dueling.SparseBorda(), 10, compiled=False)
    ma.simulate(problem, dueling.SparseBorda(sparsity=10), 10, compiled=False)


def test_assumptions_that_hold_are_not_mentioned():
    with warnings.catch_warnings(record=True, action="always") as caught:
        ma.simulate(LINEAR, POLICIES, 2, runs=1, compiled=False)
        ma.simulate(arxiv(), dueling.DoubleThompson(), 2, compiled=False)
        ma.simulate(NARROW, dueling.BeatTheMean(gamma=4.6), 2, compiled=False)
    assert not caught


def test_a_learner_must_be_one():
    with pytest.raises(ma.InputError, match="should be a K-armed learner"):
        dueling.Sparring(dueling.RUCB())
