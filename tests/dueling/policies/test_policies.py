"""The randomised confidence-bound policies against plain transcriptions and their bounds."""

import copy
from collections import Counter

import numpy as np
import pytest
from scipy import special, stats
from support import Driver, arxiv, final_regret

import manyarms as ma
from manyarms.core.jit.native_policy import NativePolicy
from manyarms.dueling import CCB, RUCB, DoubleThompson, DoubleThompsonPlus, Items, PreferenceMatrix


def upper_bounds(wins, round_):
    duels = np.maximum(wins + wins.T, 1e-300)
    upper = np.where(duels > 0.1, wins / duels + np.sqrt(0.51 * np.log(round_) / duels), 2.0)
    np.fill_diagonal(upper, 0.5)
    return upper


def any_best(rng, scores):
    return rng.choice(np.flatnonzero(scores == scores.max()))


class PlainRUCB:
    favourite = None

    def duel(self, rng, wins, round_):
        upper = upper_bounds(wins, round_)
        candidates = list(np.flatnonzero((upper >= 0.5).all(axis=1)))
        if self.favourite not in candidates:
            self.favourite = None
        if len(candidates) == 1:
            champion = self.favourite = candidates[0]
        elif self.favourite is not None and rng.random() < 0.5:
            champion = self.favourite
        else:
            champion = rng.choice([c for c in candidates if c != self.favourite] or len(wins))
        column = upper[:, champion].copy()
        column[champion] -= 1e-12
        return champion, any_best(rng, column)


class PlainDoubleThompson:
    def duel(self, rng, wins, round_):
        upper = upper_bounds(wins, round_)
        plausible = (upper >= 0.5).sum(axis=1)
        draw = np.triu(rng.beta(wins + 1, wins.T + 1), 1)
        draw += np.tril(1 - draw.T, -1)
        scores = np.where(plausible == plausible.max(), (draw > 0.5).sum(axis=1), -1)
        first = any_best(rng, self.merits(draw, scores))
        fresh = rng.beta(wins[:, first] + 1, wins[first] + 1)
        fresh[first] = 0.5
        return first, np.argmax(np.where(1 - upper[first] <= 0.5, fresh, -1))

    def merits(self, draw, scores):
        return scores


class PlainDoubleThompsonPlus(PlainDoubleThompson):
    def merits(self, draw, scores):
        wins = (draw > 0.5).sum(axis=1)
        regret = scores.max() - (wins[:, None] + wins) / 2
        divergence = np.log(2) - special.entr(draw) - special.entr(1 - draw)
        np.fill_diagonal(divergence, np.inf)
        return np.where(scores == scores.max(), -(regret / divergence).sum(axis=1), -np.inf)


def assert_same_law(ours, plain):
    ours, plain = Counter(ours), Counter(plain)
    table = np.array([(ours[duel], plain[duel]) for duel in ours | plain])
    common = table.sum(axis=1) >= 10
    table = np.vstack([table[common], table[~common].sum(axis=0)])
    assert stats.chi2_contingency(table[table.any(axis=1)]).pvalue > 1e-4


LOPSIDED = [
    [0.5, 0.65, 0.6, 0.8, 0.9],
    [0.35, 0.5, 0.9, 0.1, 0.6],
    [0.4, 0.1, 0.5, 0.9, 0.7],
    [0.2, 0.9, 0.1, 0.5, 0.5],
    [0.1, 0.4, 0.3, 0.5, 0.5],
]
CYCLE = [[0.5, 0.9, 0.1, 0.7], [0.1, 0.5, 0.9, 0.7], [0.9, 0.1, 0.5, 0.4], [0.3, 0.3, 0.6, 0.5]]


@pytest.mark.parametrize("matrix", [LOPSIDED, CYCLE], ids=["lopsided", "cycle"])
@pytest.mark.parametrize(
    ("policy", "plain"),
    [
        (RUCB(), PlainRUCB),
        (DoubleThompson(), PlainDoubleThompson),
        (DoubleThompsonPlus(), PlainDoubleThompsonPlus),
    ],
)
@pytest.mark.slow
def test_the_next_duel_has_the_law_of_a_plain_transcription(policy, plain, matrix):
    problem, rng, plain = PreferenceMatrix(matrix), np.random.default_rng(0), plain()
    driver, wins = Driver(policy, problem.space, 1500), np.zeros_like(problem.matrix)

    def core(state):
        return getattr(state, "plain", state)

    for round_ in range(1, 1501):
        if round_ in (2, 15, 80, 400, 1500):
            state, ours = copy.deepcopy(driver.state), []
            for _ in range(1500):
                core(state).rounds[0] = round_ - 1
                ours.append(state.select(rng, None)[0])
            assert_same_law(ours, [plain.duel(rng, wins, round_) for _ in range(1500)])
        plain.duel(rng, wins, round_)
        (first, second), _ = driver.select()
        sure, record = upper_bounds(wins, round_) < 0.5, core(driver.state).record
        np.testing.assert_array_equal(record.defeats, sure.sum(axis=1))
        np.testing.assert_array_equal(record.victories, sure.sum(axis=0))
        score = float(rng.random() < problem.matrix[first, second])
        driver.update((first, second), score)
        if first != second:
            wins[first, second] += score
            wins[second, first] += 1 - score


@pytest.mark.parametrize(
    ("policy", "plain"),
    [(DoubleThompson(), PlainDoubleThompson), (DoubleThompsonPlus(), PlainDoubleThompsonPlus)],
)
@pytest.mark.slow
def test_the_law_holds_among_many_arms_that_have_mostly_not_met(policy, plain):
    driver, wins = Driver(policy, Items(range(32)), 1), np.zeros((32, 32))
    # Arm 0 has met too many rivals to toss them singly, and the others have not.
    for duel in [(0, 1), (0, 2), (3, 0), (0, 4), (0, 5), (6, 7), (6, 8), (9, 6), (9, 10)] * 4:
        driver.update(duel, 1.0)
        wins[duel] += 1
    state, rng, ours = NativePolicy(driver.state), np.random.default_rng(0), []
    for _ in range(4000):
        getattr(driver.state, "plain", driver.state).rounds[0] = 99
        ours.append(state.select(rng, None)[0])
    theirs = [plain().duel(rng, wins, 100) for _ in range(4000)]
    for seat in range(2):
        assert_same_law([duel[seat] for duel in ours], [duel[seat] for duel in theirs])


def ccb_hypotheses(upper, shortlist, threats, losses):
    """Step 1 to 3 of the paper, with each set of threats uncut, and the size to cut them to."""
    arms, lower = len(upper), 1 - upper.T
    most, least = (upper >= 0.5).sum(axis=1) - 1, (lower >= 0.5).sum(axis=1) - 1
    fresh = set(range(arms)), [set() for _ in upper], arms
    if any(lower[i, j] > 0.5 for i in range(arms) for j in threats[i]):
        shortlist, threats, losses = copy.deepcopy(fresh)
    for i in [i for i in shortlist if most[i] < least.max()]:
        shortlist.remove(i)
        if len(threats[i]) != losses + 1:
            threats[i] = set(np.flatnonzero(upper[i] < 0.5))
    if not shortlist:
        shortlist, threats, losses = fresh
    winners = np.flatnonzero((most == most.max()) & (most == least))
    for i in winners:
        shortlist.add(i)
        threats[i], losses = set(), arms - 1 - most[i]
        threats = [each if len(each) > losses else set() for each in threats]
    return shortlist, threats, losses, losses + 1 if len(winners) else arms


def ccb_duel(rng, upper, shortlist, threats):
    open_pairs = [(i, j) for i, each in enumerate(threats) for j in each if upper[i, j] >= 0.5]
    if open_pairs and rng.random() < 0.25:
        return open_pairs[rng.integers(len(open_pairs))]
    most = (upper >= 0.5).sum(axis=1)
    top = set(np.flatnonzero(most == most.max()))
    first = rng.choice(list(top & shortlist if top & shortlist and rng.random() < 2 / 3 else top))
    eligible = set(np.flatnonzero(upper[first] >= 0.5))
    pool = list((eligible & threats[first] if rng.random() < 0.5 else None) or eligible)
    return first, pool[any_best(rng, upper[pool, first] - 1e-12 * (np.array(pool) == first))]


@pytest.mark.parametrize("matrix", [LOPSIDED, CYCLE], ids=["lopsided", "cycle"])
def test_ccb_keeps_the_hypotheses_and_the_law_of_a_plain_transcription(matrix):
    problem, rng, arms = PreferenceMatrix(matrix), np.random.default_rng(0), len(matrix)
    driver, wins = Driver(CCB(), problem.space, 1500), np.zeros((arms, arms))
    state, shortlist, threats, losses = driver.state, set(range(arms)), [set() for _ in wins], arms
    laws_with_open_threats = 0
    for round_ in range(1, 1501):
        upper = upper_bounds(wins, round_)
        shortlist, uncut, losses, size = ccb_hypotheses(upper, shortlist, threats, losses)
        (first, second), _ = driver.select()
        threats = [set(row[:n]) for row, n in zip(state.threats, state.threat_counts, strict=True)]
        assert set(np.flatnonzero(state.shortlisted)) == shortlist
        for kept, whole in zip(threats, uncut, strict=True):
            assert kept <= whole and len(kept) == min(len(whole), size)
        has_open = state.open_counts.any() and laws_with_open_threats < 3
        if round_ in (15, 80, 400) or has_open:
            laws_with_open_threats += has_open
            frozen, ours = copy.deepcopy(state), []
            for _ in range(1000):
                frozen.counters["round"] = round_ - 1
                ours.append(frozen.select(rng, None)[0])
            assert_same_law(ours, [ccb_duel(rng, upper, shortlist, threats) for _ in range(1000)])
        score = float(rng.random() < problem.matrix[first, second])
        driver.update((first, second), score)
        if first != second:
            wins[first, second] += score
            wins[second, first] += 1 - score
    assert laws_with_open_threats


def test_two_ties_count_as_a_win_each():
    driver = Driver(DoubleThompson(), arxiv().space, 10)
    driver.update((0, 1), 0.5)
    driver.update((1, 0), 0.5)
    assert driver.state.posterior.shape[:2, :2].tolist() == [[1, 2], [2, 1]]


def test_rucb_is_under_its_high_probability_bound():
    # Theorem 4 of Zoghi et al. in its order: 4 alpha ln T / gap^2 duels for each pair.
    problem, n = PreferenceMatrix(LOPSIDED), 10**6
    gaps = problem.matrix[0, 1:] - 0.5
    pairs = [(a + b) / min(a, b) ** 2 for i, a in enumerate(gaps) for b in gaps[:i]]
    bound = 4 * 1.5 * np.log(n) * (sum(1 / gaps) + sum(pairs))
    assert final_regret(problem, RUCB(alpha=1.5), n, 10).max() < bound


@pytest.mark.parametrize("policy", [RUCB(), DoubleThompson(), CCB()])
@pytest.mark.slow
def test_regret_grows_like_a_logarithm(policy):
    decades = [10**4, 10**5, 10**6]
    result = ma.simulate(PreferenceMatrix(LOPSIDED), {"it": policy}, 10**6, 20, checkpoints=decades)
    early, late = np.diff(result.regret("it").mean(axis=0))
    assert 0 < late < 2 * early
