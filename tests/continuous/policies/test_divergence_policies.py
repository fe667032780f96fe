import math

import numpy as np
import pytest
from scipy.optimize import brentq, linprog
from support import Driver

import manyarms as ma
from manyarms.continuous import CKLUCB, OSLB, OSSB, MetricSpace, Objective, lipschitz_lower_bound
from manyarms.continuous.lower_bound import Divergence, exploration_rates
from manyarms.core.arrays import read_only

PLACES = np.array([0.0, 0.2, 0.3, 0.6, 1.0])
MEANS = np.array([0.5, 0.7, 0.6, 0.35, 0.2])
SPACE = MetricSpace(points=PLACES)
K = len(MEANS)


def bernoulli(p, q):
    p, q = (min(max(each, 1e-12), 1 - 1e-12) for each in (p, q))
    return p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q)) if p < q else 0.0


def gaussian(p, q):
    return (q - p) ** 2 / (2 * 0.3**2) if p < q else 0.0


def index(kl, k, means, counts, t):
    def excess(q):
        terms = (counts[j] * kl(means[j], q - abs(PLACES[k] - PLACES[j])) for j in range(K))
        return sum(terms) - math.log(t)

    top = 1.0 if kl is bernoulli else 100.0
    if excess(means[k]) > 0:
        return means[k]
    return top if excess(top) <= 0 else brentq(excess, means[k], top)


def rates(kl, means):
    best, worse = means.max(), np.flatnonzero(means < means.max())
    rows = [[-kl(means[j], best - abs(PLACES[k] - PLACES[j])) for j in worse] for k in worse]
    found = np.zeros(K)
    found[worse] = linprog(best - means[worse], rows, -np.ones(len(worse))).x
    return found


def follow(policy, rule, kl=gaussian, rounds=150):
    """Check every choice after the first K against `rule(means, counts, t)`."""
    facts = {"lipschitz": 1.0, "noise_sd": 0.3, "divergence": kl.__name__}
    driver, rng = Driver(policy, SPACE, rounds, **facts), np.random.default_rng(1)
    counts, sums = np.zeros(K), np.zeros(K)
    for t in range(1, rounds + 1):
        arm, _ = driver.select()
        assert arm == (t - 1 if t <= K else rule(sums / counts, counts, t))
        reward = rng.normal(MEANS[arm], 0.3) if kl is gaussian else float(rng.random() < MEANS[arm])
        counts[arm], sums[arm] = counts[arm] + 1, sums[arm] + reward
        driver.update(arm, reward)
    assert np.sort(counts)[-2] > 5


def least_played(arms, counts):
    return min(arms, key=lambda arm: counts[arm])


@pytest.mark.parametrize("kl", [bernoulli, gaussian])
def test_ckl_ucb_matches_a_plain_transcription(kl):
    def rule(means, counts, t):
        if counts.min() < math.log(math.log(t)):
            return counts.argmin()
        bounds, leader = [index(kl, k, means, counts, t) for k in range(K)], means.argmax()
        higher = [k for k in range(K) if bounds[k] > bounds[leader] + 1e-9]
        return least_played(higher, counts) if higher else leader

    follow(CKLUCB(), rule, kl, 400)


def test_oslb_matches_a_plain_transcription():
    def rule(means, counts, t):
        leader = means.argmax()
        rivals = [k for k in range(K) if index(gaussian, k, means, counts, t) > means[leader]]
        if not (rivals := [k for k in rivals if k != leader]):
            return leader
        short = np.flatnonzero(counts < rates(gaussian, means) * math.log(t))
        v = least_played(short if len(short) else rivals, counts)
        return counts.argmin() if counts.min() < 0.5 / K * counts[v] else v

    follow(OSLB(epsilon=0.5, growth=0), rule)


@pytest.mark.parametrize("structure", ["lipschitz", "unimodal", "unstructured"])
def test_ossb_matches_a_plain_transcription(structure):
    explorations = 0

    def rule(means, counts, t):
        nonlocal explorations
        leader = means.argmax()
        c = np.array([1 / (gaussian(mean, means[leader]) or math.inf) for mean in means])
        if structure == "unimodal":
            c[abs(np.arange(K) - leader) > 1] = 0
        c = np.minimum(rates(gaussian, means) if structure == "lipschitz" else c, t - 1)
        if (counts >= 1.1 * c * math.log(t)).all():
            return leader
        explorations += 1
        return counts.argmin() if counts.min() <= 0.5 / K * explorations else (c / counts).argmax()

    follow(OSSB(structure=structure, epsilon=0.5, growth=0), rule)


def test_the_lower_bound_is_the_programmes_value():
    gaps = MEANS.max() - MEANS
    assert lipschitz_lower_bound(MEANS, SPACE, 1) == pytest.approx(rates(bernoulli, MEANS) @ gaps)
    unrelated = sum((0.7 - mean) / bernoulli(mean, 0.7) for mean in MEANS if mean < 0.7)
    assert lipschitz_lower_bound(MEANS, SPACE, 1e6) == pytest.approx(unrelated)
    assert lipschitz_lower_bound(MEANS, SPACE, 1) < unrelated
    losses = lipschitz_lower_bound(1 - MEANS, SPACE, 1, goal="minimize")
    assert losses == pytest.approx(lipschitz_lower_bound(MEANS, SPACE, 1))
    with pytest.raises(ma.InputError, match=r"slope of 1, above lipschitz = 0\.5"):
        lipschitz_lower_bound(MEANS, SPACE, 0.5)


@pytest.mark.parametrize("seed", range(12))
def test_the_programme_is_solved_as_a_general_solver_does(seed):
    """Also where many means and distances are equal, and the means are not Lipschitz."""
    rng, kl = np.random.default_rng(seed), [bernoulli, gaussian][seed % 2]
    points = rng.random((40, 1 + seed % 3)) if seed < 6 else np.indices((8, 5)).reshape(2, -1).T / 8
    means = rng.random(40) if seed < 6 else rng.integers(6, size=40) / 5
    reach = read_only(MetricSpace(points=points, metric="chebyshev").distances * rng.random())
    allowed, law = rng.random(40) < 0.8, Divergence(kl is bernoulli, 0.3**2, 0.0)
    found, best = exploration_rates(means, allowed, reach, law), means[allowed].max()
    worse = np.flatnonzero(allowed & (means < best))
    rows = np.array([[kl(means[j], best - reach[k, j]) for j in worse] for k in worse])
    least = linprog(best - means[worse], -rows, -np.ones(len(worse))).fun
    assert found @ (best - means) == pytest.approx(least) and (rows @ found[worse]).min() > 1 - 1e-6
    assert found.min() >= 0 and not np.delete(found, worse).any()


@pytest.mark.parametrize("divergence", ["bernoulli", "gaussian"])
@pytest.mark.parametrize("noise_sd", [0.0, 0.2])
def test_tangents_never_hide_an_arm_that_a_full_sum_would_find(divergence, noise_sd):
    rng = np.random.default_rng(0)
    space, policy = MetricSpace(points=rng.random((15, 2))), CKLUCB(1.0, divergence, noise_sd)
    driver, forgetful = (Driver(policy, space, 300) for _ in range(2))
    for _ in range(300):
        forgetful.state.rule.indices.heights[:] = -math.inf
        (arm, _), (expected, _) = driver.select(), forgetful.select()
        assert arm == expected
        reward = float(rng.random() < 0.9 - space.distances[0, arm] / 2)
        driver.update(arm, reward)
        forgetful.update(arm, reward)


@pytest.mark.parametrize("goal", ["maximize", "minimize"])
@pytest.mark.slow
def test_regret_is_near_the_lower_bound(goal):
    means = MEANS if goal == "maximize" else 1 - MEANS
    problem = Objective(means, SPACE, noise=ma.Bernoulli(), goal=goal)
    result = ma.simulate(problem, [CKLUCB(), OSLB(), OSSB()], 30_000, runs=5)
    for label in result.regrets:
        assert 0.3 < np.median(result.regret(label)[:, -1]) / result.bounds[None][-1] < 3


@pytest.mark.parametrize("policy", [CKLUCB(), OSLB(), OSSB(), OSSB(structure="unimodal")])
def test_only_available_arms_are_played(policy):
    driver = Driver(policy, SPACE, 100, lipschitz=1.0, divergence="bernoulli")
    rng = np.random.default_rng(0)
    for _ in range(100):
        driver.state.available[:] = rng.permutation([True, True, False, False, False])
        arm, _ = driver.select()
        assert driver.state.available[arm]
        driver.update(arm, float(rng.random() < MEANS[arm]))
