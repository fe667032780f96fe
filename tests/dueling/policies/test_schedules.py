"""Policies with a fixed schedule, duel by duel against plain transcriptions of their papers.

A transcription is a generator. It yields the set of duels that its paper allows next, and is sent
the one that was played and its score.
"""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr
from support import Driver

from manyarms import dueling

pytestmark = pytest.mark.filterwarnings("ignore::manyarms.dueling.AssumptionWarning")

ROUNDS = 3_000
LADDER = dueling.from_utilities([0.0, 3.0, 1.2, 4.5, 0.4]).matrix
TANGLE = np.array(
    [[0.5, 0.95, 0.1, 0.3], [0.05, 0.5, 0.9, 0.25], [0.9, 0.1, 0.5, 0.2], [0.7, 0.75, 0.8, 0.5]]
)


def kl(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def forever(arm):
    while True:
        yield {(arm, arm)}


def follow(policy, plain, matrix, rounds=ROUNDS):
    """Play the policy, checking each duel against the transcription."""
    driver = Driver(policy, dueling.Items(range(len(matrix))), rounds)
    rng, allowed, duels = np.random.default_rng(1), next(plain), []
    for round_ in range(rounds):
        duel, note = driver.select()
        assert duel in allowed, round_
        score = float(rng.random() < matrix[duel])
        driver.update(duel, score, note)
        allowed = plain.send((duel, score))
        duels.append(duel)
    return duels


def interleaved_filter(arms):
    level, live, best = 4 * math.log(ROUNDS * arms**2), set(range(arms)), None
    wins, passes = np.zeros(arms), 0
    while len(live) > 1:
        met = set()
        while len(met) < len(live) - 1:
            firsts = live if best is None else {best}
            (best, rival), score = yield {(a, b) for a in firsts for b in live - met - {a}}
            wins[rival] += score
            met.add(rival)
        passes += 1
        rates, radius = wins / passes, math.sqrt(level / passes)
        live -= {rival for rival in met if rates[rival] - radius > 0.5}
        if better := [rival for rival in met if rates[rival] + radius < 0.5]:
            live -= {best} | {rival for rival in met if rates[rival] > 0.5}
            best, wins, passes = min(better, key=rates.__getitem__), np.zeros(arms), 0
    yield from forever(*live)


def beat_the_mean(arms):
    live, wins, duels = list(range(arms)), np.zeros((arms, arms)), np.zeros((arms, arms))
    while len(live) > 1:
        counts = duels[:, live].sum(axis=1)
        duel, score = yield {(a, b) for a in live for b in live if counts[a] == counts[live].min()}
        wins[duel] += score
        duels[duel] += 1
        counts = duels[np.ix_(live, live)].sum(axis=1)
        if counts.min():
            rates = wins[np.ix_(live, live)].sum(axis=1) / counts
            radius = math.sqrt(math.log(2 * ROUNDS * arms) / counts.min())
            if rates.min() + radius <= rates.max() - radius:
                live.pop(rates.argmin())
    yield from forever(*live)


def winner_stays(arms, beta=0.0):
    scores, last, stage = np.zeros(arms), (), 1

    def best(among):
        top = [arm for arm in among if scores[arm] == max(scores[among])]
        return [arm for arm in last if arm in top][:1] or top

    while True:
        every = list(range(arms))
        last, score = yield {(a, b) for a in best(every) for b in best(every[:a] + every[a + 1 :])}
        scores[list(last)] += [2 * score - 1, 1 - 2 * score]
        if scores.max() == (arms - 1) * stage:
            for _ in range(math.floor(beta**stage)):
                yield {(scores.argmax(), scores.argmax())}
            stage += 1


def rmed(arms, form):
    wins, every, rounds = np.zeros((arms, arms)), range(arms), 0

    def log_log():
        return math.log(math.log(ROUNDS if form == "2FH" else max(rounds + 1, 3)))

    def play(arm, rival):
        nonlocal rounds
        _, score = yield {(arm, rival)}
        rounds += 1
        if arm != rival:
            wins[arm, rival] += score
            wins[rival, arm] += 1 - score

    def survey():
        duels = wins + wins.T
        rates = np.divide(wins, duels, out=np.full_like(wins, 0.5), where=duels > 0)
        against = (duels * kl(rates, 0.5) * (rates <= 0.5)).sum(axis=1).round(9)
        return duels, rates, against, against.argmin()

    def cheapest(arm):
        _, rates, _, leader = survey()
        regrets = np.maximum(rates[leader, arm] + rates[leader] - 1, 0.01)
        costs = {j: round(regrets[j] / kl(p, 0.5), 9) for j, p in enumerate(rates[arm]) if p < 0.5}
        return min(costs, key=costs.get, default=leader)

    current, fixed = list(every), None
    while True:
        while short := [
            pair
            for pair in itertools.combinations(every, 2)
            if (wins + wins.T)[pair] < (1 if form == "1" else 3 * log_log())
        ]:
            for pair in short:
                yield from play(*pair)
        fixed = fixed or [cheapest(arm) for arm in every]
        remaining, following = set(current), set()
        for arm in current:
            duels, rates, _, leader = survey()
            opponents = [j for j in every if j != arm and rates[arm, j] <= 0.5]
            rival = None if form == "1" else fixed[arm] if form == "2FH" else cheapest(arm)
            if rival not in opponents or duels[arm, leader] < duels[arm, rival] / log_log():
                rival = leader if leader in opponents or not opponents else None
            yield from play(arm, min(opponents, key=rates[arm].item) if rival is None else rival)
            remaining.remove(arm)
            against = survey()[2]
            plausible = against - against.min() <= math.log(rounds) + 0.3 * arms**1.01
            following |= set(np.flatnonzero(plausible)) - remaining
        current = sorted(following)


class PlainUCB:
    def __init__(self, arms):
        self.counts, self.sums = np.zeros(arms), np.zeros(arms)

    def choices(self):
        if not self.counts.all():
            return [self.counts.argmin()]
        index = self.sums / self.counts + np.sqrt(2.5 * np.log(self.counts.sum()) / self.counts)
        return np.flatnonzero(index > index.max() - 1e-12)

    def learn(self, arm, reward):
        self.counts[arm] += 1
        self.sums[arm] += reward


def sparring(arms):
    left, right = PlainUCB(arms), PlainUCB(arms)
    while True:
        (first, second), score = yield set(itertools.product(left.choices(), right.choices()))
        left.learn(first, score)
        right.learn(second, 1 - score)


def multi_sbm(arms):
    learners, second = [PlainUCB(arms) for _ in range(arms)], 0
    while True:
        (first, second), score = yield {(second, arm) for arm in learners[second].choices()}
        learners[first].learn(second, 1 - score)


def doubler(arms):
    previous = [0]
    for epoch in itertools.count(1):
        learner, played = PlainUCB(arms), []
        for _ in range(2**epoch):
            (_, second), score = yield set(itertools.product(set(previous), learner.choices()))
            learner.learn(second, 1 - score)
            played.append(second)
        previous = played


def sparse_borda(arms, sparsity, margin, delta):
    live, wins, next_test = list(range(arms)), np.zeros((arms, arms)), 1
    for t in itertools.count(1):
        if len(live) == 1:
            yield from forever(*live)
        duel, score = yield {(next(a for a in live if a != r), r) for r in range(arms)}
        wins[duel] += score
        for arm in [arm for arm in live if arm not in duel]:
            wins[arm, duel[1]] += (yield {(arm, duel[1])})[1]
        rates, scores = arms / t * wins, arms / ((arms - 1) * t) * wins.sum(axis=1)
        level = math.log(4 * arms**2 * t**2 / delta)
        radius = math.sqrt(2 * arms * level / t) + 2 * arms * level / (3 * t)
        gap = arms / (arms - 1) * math.sqrt(2 * math.log(4 * arms * t**2 / delta) / t)
        dropped = {j for j in live if scores[live].max() - scores[j] > gap}
        if t >= next_test:
            next_test = t + 1 + t // 32
            for i, j in itertools.permutations(live, 2):
                others = np.delete(wins[i] - wins[j], [i, j])
                lead = arms / t * sum(sorted(others, key=abs, reverse=True)[:sparsity])
                if 2 * (rates[i, j] - 0.5) + lead > margin * (sparsity + 1) * radius:
                    dropped.add(j)
        live = [arm for arm in live if arm not in dropped] or live


@pytest.mark.parametrize("matrix", [LADDER, TANGLE], ids=["ladder", "tangle"])
@pytest.mark.parametrize(
    ("policy", "plain", "settings"),
    [
        (dueling.InterleavedFilter(), interleaved_filter, ()),
        (dueling.BeatTheMean(), beat_the_mean, ()),
        (dueling.WinnerStays(), winner_stays, ()),
        (dueling.WinnerStays("strong", 1.3), winner_stays, (1.3,)),
        (dueling.RMED1(), rmed, ("1",)),
        (dueling.RMED2(), rmed, ("2",)),
        (dueling.RMED2FH(), rmed, ("2FH",)),
        (dueling.Sparring(), sparring, ()),
        (dueling.MultiSBM(), multi_sbm, ()),
        (dueling.Doubler(), doubler, ()),
        (dueling.SparseBorda(), sparse_borda, (4, 6, 0.01)),
        (dueling.SparseBorda(1, 0.1, 0.3), sparse_borda, (1, 0.3, 0.1)),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
@pytest.mark.slow
def test_every_duel_is_the_papers(policy, plain, settings, matrix):
    follow(policy, plain(len(matrix), *settings), matrix)


def test_doubler_draws_its_first_arm_as_often_as_the_last_epoch_played_it():
    driver, rng, duels = (
        Driver(dueling.Doubler(), dueling.Items(range(4)), 1),
        np.random.default_rng(0),
        [],
    )
    for _ in range(2**12 - 2):
        duel, note = driver.select()
        driver.update(duel, float(rng.random() < TANGLE[duel]), note)
        duels.append(duel)
    last, previous = np.array(duels[2**11 - 2 :]), np.array(duels[2**10 - 2 : 2**11 - 2])
    shares = np.bincount(last[:, 0]) / 2**11
    np.testing.assert_allclose(shares, np.bincount(previous[:, 1]) / 2**10, atol=0.03)


def copeland_search(arms, failure, rng):
    """One epoch of SCB. It draws the rivals from a copy of the policy's random stream."""
    live, rewards, verdicts = list(range(arms)), np.zeros(arms), {}
    for pulls in itertools.count(1):
        for arm in live:
            rival, lead, n = np.delete(range(arms), arm)[int(rng.random() * (arms - 1))], 0.0, 0
            while (arm, rival) not in verdicts:
                lead, n = lead + (yield {(arm, rival)})[1] - 0.5, n + 1
                if abs(lead / n) > math.sqrt(math.log(arms**2 * n * (n + 1) / failure) / (2 * n)):
                    verdicts[arm, rival], verdicts[rival, arm] = lead > 0, lead < 0
            rewards[arm] += verdicts[arm, rival]
        known = {arm: [won for (a, _), won in verdicts.items() if a == arm] for arm in live}
        if all(len(each) == arms - 1 for each in known.values()):
            yield from forever(max(live, key=lambda arm: sum(known[arm])))
        level = math.log(4 * pulls * arms / failure) + 2 * math.log(math.log(max(pulls, 3)))
        means = rewards / pulls
        terms = (means[live].max(), level / pulls)
        if terms[0] and kl(terms[0], 1e-300) > terms[1]:
            bottom = brentq(lambda q, top, r: kl(top, q) - r, 1e-300, terms[0], args=terms)
            live = [a for a in live if means[a] >= bottom or kl(means[a], bottom) <= terms[1]]
        if len(live) == 1:
            yield from forever(*live)


def scalable_copeland(arms, rng):
    for epoch in itertools.count(1):
        budget, result = 2**2**epoch, None
        search = copeland_search(arms, math.log(budget) / budget, rng)
        for _ in range(budget):
            result = yield search.send(result)


@pytest.mark.parametrize(
    ("matrix", "rounds", "winners"),
    [
        (LADDER, ROUNDS, {3}),
        (TANGLE[:3, :3], ROUNDS, {0, 1, 2}),
        # Among this many arms the intervals eliminate some before all their pairs are known.
        (dueling.from_utilities(np.arange(40) * -5.0).matrix, 66_000, {0}),
    ],
    ids=["ladder", "cycle", "forty"],
)
def test_every_duel_of_scb_is_the_papers(matrix, rounds, winners):
    plain = scalable_copeland(len(matrix), np.random.default_rng(0))
    duels = follow(dueling.SCB(), plain, matrix, rounds)
    first, second = duels[:65_812][-1]
    assert first == second and first in winners
