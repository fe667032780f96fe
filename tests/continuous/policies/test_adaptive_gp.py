import math
import runpy

import numba
import numpy as np
import pytest
from support import EXAMPLES, Driver, final_regret

import manyarms as ma
from manyarms.continuous import (
    Box,
    Categorical,
    DoubleSine,
    Himmelblau,
    Integer,
    Log,
    MetricSpace,
    Objective,
    recommended,
)
from manyarms.data.pooling import pooled_near_the_best, single_results

LINE, SQUARE = Box({"x": (0, 1)}), Box({"x": (0, 1), "y": (0, 1)})
ORDERED = Box({"x": (0, 1), "y": (0, 1)}).unordered


def live(space, seed=0, horizon=10**9):
    """With no facts, and by default a horizon that means nothing."""
    return Driver(recommended(), space, horizon, seed)


def play(driver, feedback, rounds, batch=1):
    actions = []
    for _ in range(rounds // batch):
        for action, note in reversed([driver.select() for _ in range(batch)]):
            driver.update(action, feedback(action), note)
            actions.append(action)
    return np.array(actions)


def observe(driver, action, reward):
    driver.update(action, reward, driver.state.annotate(action, None))


@pytest.mark.parametrize("count", [200, 5000])
def test_pooling_keeps_every_result_and_spares_the_best(count):
    rng = np.random.default_rng(0)
    points = rng.random((count, 2)).repeat(2, axis=0)
    values = np.sin(5 * points[:, 0]) * points[:, 1] + 0.1 * rng.normal(size=2 * count)
    rows = pooled_near_the_best(single_results(ORDERED, points, values, np.ones(2 * count)))
    few = rows.thinned(40, np.ones(2), 0.01)
    assert len(few.counts) == 40 and few.counts.sum() == 2 * count == 2 * few.dof.sum()
    assert few.rss.sum() / count == pytest.approx(0.01, rel=0.3)
    assert few.counts @ few.means == pytest.approx(values.sum())
    assert few.counts @ few.points == pytest.approx(points.sum(axis=0))
    assert few.counts[few.means > 0.5].mean() < few.counts[few.means < 0].mean() / 2


@pytest.mark.parametrize("zero_or_one", [False, True])
def test_it_plays_the_same_under_any_shift_or_scale(zero_or_one):
    def plays(shift, scale):
        def feedback(x):
            mean = 0.8 - abs(x - 0.3).sum() / 2
            return shift + scale * (rng.random() < mean if zero_or_one else rng.normal(mean, 0.1))

        rng = np.random.default_rng(1)
        # Means of 0 and 1 often tie, and in time a shift's rounding breaks a tie the other way.
        return play(live(SQUARE, horizon=2000), feedback, 200 if zero_or_one else 300)

    expected = plays(0.0, 1.0)
    for shift, scale in (1000.0, 1.0), (0.0, 1e-30), (-7e12, 3e11):
        np.testing.assert_allclose(plays(shift, scale), expected, atol=1e-7)


@pytest.mark.slow
def test_regret_is_well_below_the_best_peers():
    assert final_regret(Himmelblau(shift=0.03), recommended(), 10_000, 6).mean() < 0.85 * 127
    assert final_regret(DoubleSine(shift=0.17), recommended(), 10_000, 6).mean() < 0.75 * 345


def test_it_leaves_a_broad_peak_for_a_narrow_higher_one():
    f = numba.njit(lambda x: max(0.7 - 0.7 * abs(x[0] - 0.25), 1 - 40 * abs(x[0] - 0.81)))
    result = ma.simulate(Objective(f, LINE, 1), {"it": recommended()}, 10**6, 4, checkpoints=[9e5])
    assert np.diff(result.regret("it")).max() < 0.02 * 100_000


@pytest.mark.slow
def test_without_noise_it_closes_in_on_the_optimum():
    problem = Objective(lambda x: ((x - 0.37) ** 2).sum(), SQUARE, 0, ma.Gaussian(0), "minimize")
    assert final_regret(problem, recommended(), 150, 3, "simple").max() < 1e-4


def test_it_follows_a_narrow_valley_that_lies_across_the_axes():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]

    def loss(points):
        return ((points - 0.3) @ turn) ** 2 @ [1, 30, 1e3, 3e4]

    box = Box(dict.fromkeys("abcd", (0, 1)))
    least = [loss(play(live(box, seed), lambda x: -loss(x), 70)).min() for seed in range(3)]
    assert np.median(least) < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_lucky_sale_does_not_take_over_a_batch_of_prices(seed):
    def chance(price):
        return 1 / (1 + np.exp((price - 45) / 8))

    def sale(x):
        return (price := 10 + 90 * x[0]) * (rng.random() < chance(price))

    rng = np.random.default_rng(seed)
    prices = 10 + 90 * play(live(LINE, seed), sale, 3000, batch=250)
    assert (prices * chance(prices)).mean() > 0.88 * 27.2


@pytest.mark.slow
def test_every_kind_of_axis_and_an_optimum_on_the_boundary():
    box = Box({"n": Integer(1, 9), "rate": Log(1e-4, 1), "kind": Categorical(list("abcde"))})
    driver, rng = live(box), np.random.default_rng(0)

    def feedback(action):
        n, rate, kind = box.name(action).values()
        return rng.normal(-abs(n - 6) / 4 + math.log10(rate) / 4 + (kind == "d"), 0.1)

    play(driver, feedback, 500)
    assert box.name(driver.state.recommend()) == {
        "n": 6,
        "rate": pytest.approx(1, 0.3),
        "kind": "d",
    }


def test_skewed_rewards():
    def mean(x):
        return 1.2 - 2 * abs(x - 0.4)

    rng = np.random.default_rng(0)
    runs = [
        play(live(LINE, n, 5000), lambda x: mean(x[0]) * rng.lognormal(-0.5), 1000)
        for n in range(3)
    ]
    assert mean(np.array(runs)).mean() > 0.95


def test_rare_rewards():
    problem = Objective(
        numba.njit(lambda x: 0.04 - abs(x[0] - 0.4) / 15), LINE, 0.04, ma.Bernoulli()
    )
    uniform = 30_000 * 0.26 / 15
    assert final_regret(problem, recommended(), 30_000, 8).mean() < 0.45 * uniform


@pytest.mark.slow
def test_open_asks_are_spread_and_cost_little():
    driver, rng = live(SQUARE), np.random.default_rng(0)
    points = play(driver, lambda x: rng.normal(-abs(x - 0.3).sum(), 0.1), 1500, batch=50)
    assert all(len(np.unique(batch, axis=0)) == 50 for batch in points.reshape(-1, 50, 2))
    assert points[:100].std(axis=0).min() > 0.2
    assert abs(points[-500:] - 0.3).sum(axis=1).mean() < 0.08


def test_it_recommends_by_evidence_and_not_by_the_luckiest_result():
    results = [(0.2, 1.0)] * 50 + [(0.8, 3.0)] + [(0.8, 0.0)] * 49
    for order in (range(100), range(99, -1, -1), np.random.default_rng(0).permutation(100)):
        driver = live(LINE)
        for place in order:
            observe(driver, np.array(results[place][:1]), results[place][1])
        assert driver.state.recommend() == pytest.approx([0.2], abs=0.05)


@pytest.mark.parametrize("crash", [lambda rng: -1e12, lambda rng: -1e6 * (1 + rng.random())])
@pytest.mark.slow
def test_a_region_of_huge_losses_does_not_hide_the_peak(crash):
    driver, rng = live(SQUARE), np.random.default_rng(0)
    points = play(
        driver, lambda x: crash(rng) if x[0] > 0.6 else rng.normal(-abs(x - 0.3).sum(), 0.02), 300
    )
    assert driver.state.recommend() == pytest.approx([0.3, 0.3], abs=0.03)
    assert (points[100:, 0] > 0.6).mean() < 0.1


def test_equal_rewards_keep_it_searching():
    points = play(live(LINE), lambda x: 0.0, 600)
    assert np.diff(np.sort(points[:, 0])).max() < 0.01


@pytest.mark.slow
def test_the_price_example_earns_nine_tenths_of_the_best_revenue():
    example = runpy.run_path(str(EXAMPLES / "price.py"))
    prices = [example["tune"](seed=seed) for seed in range(3)]
    assert np.median(list(map(example["share_of_best_revenue"], prices))) > 0.9


ARMS = MetricSpace(points=np.linspace(0, 1, 60))


@pytest.mark.parametrize("space", [ARMS, MetricSpace(1 - np.eye(60))], ids=["line", "unrelated"])
@pytest.mark.slow
def test_on_arms_regret_is_low_and_the_same_compiled(space):
    problem = Objective([-abs(arm - 20) / 30 for arm in range(60)], space)
    fast, slow = (
        final_regret(problem, recommended(), 400, 1, compiled=way) for way in (True, False)
    )
    np.testing.assert_array_equal(fast, slow)
    assert final_regret(problem, recommended(), 10_000, 3).mean() < 200


def test_on_arms_it_keeps_to_the_available_and_soon_tries_a_new_one():
    driver, rng = live(ARMS), np.random.default_rng(0)
    for arm in rng.integers(59, size=500):
        observe(driver, arm, rng.normal(-abs(arm - 20) / 30, 0.1))
    assert 59 in [driver.select()[0] for _ in range(20)]
    driver.state.available[:40] = False
    arms = play(driver, lambda arm: rng.normal(-abs(arm - 20) / 30, 0.1), 100)
    assert arms.min() >= 40 and np.median(arms) < 44


def test_a_single_arm():
    problem = Objective([1.0], MetricSpace([[0]]))
    assert final_regret(problem, recommended(), 100, 1)[0] == 0
