import math
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import Driver, final_regret

from manyarms.continuous import HCT, HOO, POO, Box, DoubleSine, StoSOO, Zooming
from manyarms.continuous.policies import cells

LINE = Box({"x": (0, 1)})


@pytest.fixture(autouse=True, scope="module")
def small_first_trees():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "FIRST_CAPACITY", 16)
        yield


def pull(rng, x):
    return (0.8 + 0.2 * rng.random()) * (1 - abs(x - 0.3))


class PlainHCT:
    """On a line, for rewards in [0, 1]. A cell is its depth and its place in that row."""

    def __init__(self, nu, rho, c, delta, variance_aware):
        self.nu, self.rho, self.c, self.variance_aware = nu, rho, c, variance_aware
        self.risk = (rho / (3 * nu)) ** (1 / 8) * delta
        self.rewards, self.cut, self.t = defaultdict(list), {(0, 0)}, 1

    def level(self):
        return math.log(1 / min(1, self.risk / 2 ** math.ceil(math.log2(self.t))))

    def variance(self, cell):
        return max(np.var(self.rewards[cell]), 0.001)

    def tau(self, cell):
        e = self.nu * self.rho ** cell[0]
        if not self.variance_aware:
            return self.c**2 * self.level() / e**2
        v = self.variance(cell)
        return self.c**2 * self.level() / e**2 * (v + 3 * e + v * math.sqrt(1 + 6 * e / v))

    def children(self, cell):
        return [(cell[0] + 1, 2 * cell[1] + side) for side in (0, 1)]

    def bound(self, cell):
        if not self.rewards[cell]:
            return math.inf
        share = self.c**2 * self.level() / len(self.rewards[cell])
        width = math.sqrt(share)
        if self.variance_aware:
            width = math.sqrt(2 * self.variance(cell) * share) + 3 * share
        upper = np.mean(self.rewards[cell]) + self.nu * self.rho ** cell[0] + width
        return min(upper, max(map(self.bound, self.children(cell)))) if cell in self.cut else upper

    def follow(self, x, reward):
        cell = (0, 0)
        while cell in self.cut and (cell == (0, 0) or len(self.rewards[cell]) >= self.tau(cell)):
            left, right = self.children(cell)
            cell, other = (left, right) if x < right[1] / 2 ** right[0] else (right, left)
            assert self.bound(cell) >= self.bound(other) - 1e-12
        assert x == pytest.approx((cell[1] + 0.5) / 2 ** cell[0])
        self.rewards[cell].append(reward)
        if len(self.rewards[cell]) >= self.tau(cell):
            self.cut.add(cell)
        self.t += 1


@pytest.mark.parametrize("variance_aware", [False, True])
def test_hct_matches_a_plain_transcription(variance_aware):
    policy = HCT(1.5, 0.6, noise_sd=0.5, c=0.15, delta=0.01, variance_aware=variance_aware)
    driver, rng = Driver(policy, LINE, 300), np.random.default_rng(0)
    plain = PlainHCT(1.5, 0.6, 0.15, 0.01, variance_aware)
    for _ in range(300):
        point, note = driver.select()
        reward = pull(rng, point[0])
        plain.follow(point[0], reward)
        driver.update(point, reward, note)
    assert len(plain.cut) > 10


def plain_stosoo(play, n):
    """On a line, for rewards in [0, 1]. It returns its recommendation."""
    k = math.ceil(n / math.log(n) ** 3)
    leaves, cut, left = defaultdict(dict, {0: {0.5: []}}), defaultdict(dict), n

    def score(rewards):
        level = math.log(n * k * math.sqrt(n))
        return np.mean(rewards) + math.sqrt(level / (2 * len(rewards))) if rewards else math.inf

    while True:
        bar = -math.inf
        for depth in range(int(math.sqrt(n / k)) + 1):
            if not left:
                deepest = cut[max(cut)]
                return max(deepest, key=deepest.get)
            row = leaves[depth]
            x = max(reversed(row), key=lambda each: score(row[each]), default=None)
            if x is None or score(row[x]) < bar:
                continue
            if len(row[x]) < k:
                row[x].append(play(x))
                left -= 1
            else:
                bar, cut[depth][x], step = score(row[x]), np.mean(row[x]), 3.0 ** -(depth + 1)
                leaves[depth + 1] |= {x - step: [], x: row.pop(x), x + step: []}


def test_stosoo_matches_a_plain_transcription():
    driver, rng = Driver(StoSOO(noise_sd=0.5), LINE, 500), np.random.default_rng(0)

    def play(x):
        point, note = driver.select()
        assert point[0] == pytest.approx(x)
        driver.update(point, reward := pull(rng, x), note)
        return reward

    assert plain_stosoo(play, 500) == pytest.approx(driver.state.recommend()[0])


def plain_poo_schedule(rho_max):
    """Each round's copy and its rho."""
    rhos, n, greatest = [rho_max], 0, math.log(2) / math.log(1 / rho_max)
    while True:
        while n >= 3 and len(rhos) <= greatest / 2 * math.log(n / math.log(n)):
            m = len(rhos)
            rhos += [rho_max ** (2 * m / (2 * i + 1)) for i in range(m)]
            for _ in range(n // m):
                yield from list(enumerate(rhos))[m:]
            n *= 2
        yield from enumerate(rhos)
        n += len(rhos)


def test_poo_is_copies_of_hoo_on_the_papers_schedule():
    driver, copies, means = Driver(POO(1.0, noise_sd=0.05), LINE, 480), {}, defaultdict(list)
    rng, twin = np.random.default_rng(0), np.random.default_rng(0)
    for _, (number, rho) in zip(range(480), plain_poo_schedule(0.9), strict=False):
        if number not in copies:
            copies[number] = Driver(HOO(1.0, rho, 0.05), LINE, 480)
            copies[number].rng = twin
        (point, note), (expected, _) = driver.select(), copies[number].select()
        assert note == number and point == pytest.approx(expected)
        means[number].append(reward := pull(rng, point[0]))
        driver.update(point, reward, note)
        copies[number].update(point, reward)
    best = max(means, key=lambda number: np.mean(means[number]))
    assert len(copies) == 16
    assert driver.state.recommend() == pytest.approx(copies[best].state.recommend())


TREES = {
    "HOO": (HOO(noise_sd=0.05), lambda state: state.tree.cells),
    "HCT": (HCT(noise_sd=0.05, c=0.3), lambda state: state.tree),
    "POO": (POO(noise_sd=0.05), lambda state: state.forest.cells),
    "StoSOO": (StoSOO(noise_sd=0.05), lambda state: state.tree),
}


@pytest.mark.parametrize("name", TREES)
@settings(max_examples=6)
@given(st.integers(1, 3), st.integers(1, 5), st.integers(0, 1000))
def test_no_tree_loses_a_subtree(name, dimension, batch, seed):
    policy, tree_of = TREES[name]
    box = Box(dict.fromkeys("xyz"[:dimension], (0, 1)))
    driver, rng, known = Driver(policy, box, 200, seed), np.random.default_rng(seed), np.zeros(1)
    for _ in range(200 // batch):
        for point, note in reversed([driver.select() for _ in range(batch)]):
            driver.update(point, 0.05 * rng.normal() - np.abs(point - 0.3).max(), note)
        tree = tree_of(driver.state)
        children, depths = tree.children[: tree.size[0]], tree.depths[: tree.size[0]]
        assert (children[: len(known)] == known)[known > 0].all()
        leaves = tree.widths[depths[children == 0]].prod(axis=1)
        assert leaves.sum() == pytest.approx((depths == 0).sum())
        known = children.copy()
    assert len(known) > 7


@pytest.mark.parametrize("policy", [HOO(), HCT(), Zooming()])
def test_one_lucky_result_does_not_move_the_recommendation(policy):
    driver = Driver(policy, LINE, 1200, noise_sd=0.1, nu=1.0, lipschitz=3.0)
    rng, luck = np.random.default_rng(0), 0.9
    for round_ in range(1200):
        point, note = driver.select()
        reward = 0.1 * rng.normal() - abs(point[0] - 0.2)
        if round_ > 200 and point[0] > 0.6:
            reward, luck = reward + luck, 0.0
        driver.update(point, reward, note)
    assert luck == 0 and abs(driver.state.recommend()[0] - 0.2) < 0.1


@pytest.mark.parametrize("policy", [POO(), StoSOO()])
@pytest.mark.slow
def test_simple_regret_falls(policy):
    problem = DoubleSine(shift=0.17)
    assert final_regret(problem, policy, 30_000, 5, "simple").mean() < 0.03


@pytest.mark.parametrize("variance_aware", [False, True])
@pytest.mark.slow
def test_hct_regret_grows_like_a_square_root_or_slower(variance_aware):
    problem, policy = DoubleSine(shift=0.17), HCT(variance_aware=variance_aware)
    short, long = (final_regret(problem, policy, n, 2).mean() for n in (10**5, 10**7))
    assert long / short < 1.3 * math.sqrt(100 * 7 / 5)


@pytest.mark.parametrize("arity", [2, 3])
def test_cells_cut_on_random_axes_tile_the_cube(arity):
    rng, tree, centre = np.random.default_rng(0), cells.whole_cube(3, arity, "random"), np.zeros(3)
    tree.seed(rng)
    for _ in range(600):
        tree = tree.grown() if tree.lacks_room(1) else tree
        tree.split(tree.leaf_holding(cells.ROOT, rng.random(3)))
    is_leaf = tree.children[: tree.size[0]] == 0
    assert tree.sides[: len(is_leaf)][is_leaf].prod(axis=1).sum() == pytest.approx(1)
    assert np.bincount(tree.axes[: len(is_leaf)][~is_leaf]) == pytest.approx(200, abs=35)
    for leaf in np.flatnonzero(is_leaf):
        tree.sample(rng, leaf, centre)
        assert tree.leaf_holding(cells.ROOT, centre) == leaf


def test_a_random_axis_is_never_cut_finer_than_floats_allow():
    tree, leaf = cells.whole_cube(2, 2, "random"), cells.ROOT
    while tree.can_split(leaf):
        tree = tree.grown() if tree.lacks_room(1) else tree
        leaf = tree.split(leaf)
    assert tree.sides[leaf].tolist() == [2.0**-44] * 2


@pytest.mark.parametrize("policy", [HOO, HCT, POO, StoSOO])
def test_each_run_draws_its_own_axes(policy):
    def axes(seed):
        driver = Driver(
            policy(split="random"), Box(dict.fromkeys("abcde", (0, 1))), 99, seed, noise_sd=0
        )
        for _ in range(99):
            point, note = driver.select()
            driver.update(point, -abs(point - 0.3).sum(), note)
        tree = getattr(driver.state, "tree", None) or driver.state.forest
        return getattr(tree, "cells", tree).axes[:9].tolist()

    assert axes(0) == axes(0) and len({axes(seed)[0] for seed in range(9)}) > 2
