import dataclasses
import math

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import Driver, final_regret

import manyarms as ma
from manyarms.continuous import Box, MetricSpace, Objective, Zooming
from manyarms.continuous.policies import cells


def cube(dimension):
    return Box(dict.fromkeys("xyz"[:dimension], (0, 1)))


@dataclasses.dataclass
class Arm:
    centre: float
    half_width: float
    index: float
    rewards: list = dataclasses.field(default_factory=list)


def plain_zooming(pull, lipschitz, phases):
    """On a line, for rewards in [0, 1]."""
    for phase in range(1, phases + 1):
        arms = [Arm(0.5, 0.5, math.inf)]
        for _ in range(2**phase):
            arm = max(arms, key=lambda each: each.index)
            arm.rewards.append(pull(arm.centre))
            mean = sum(arm.rewards) / len(arm.rewards)
            radius = math.sqrt(8 * phase / (2 + len(arm.rewards)))
            if radius < lipschitz * arm.half_width:
                inherited = mean + 2 * lipschitz * arm.half_width
                arm.half_width /= 3
                for step in (-2, 2):
                    arms.append(Arm(arm.centre + step * arm.half_width, arm.half_width, inherited))
            arm.index = mean + 2 * max(radius, lipschitz * arm.half_width)


def test_matches_a_plain_transcription_while_the_tree_grows(monkeypatch):
    monkeypatch.setattr(cells, "FIRST_CAPACITY", 4)
    driver = Driver(Zooming(lipschitz=40, noise_sd=0.5), cube(1), 5000)
    rng, played = np.random.default_rng(0), set()

    def pull(x):
        point, note = driver.select()
        assert point[0] == pytest.approx(x)
        reward = rng.random() * (1 - abs(x - 0.3))
        driver.update(point, reward, note)
        played.add(x)
        return reward

    plain_zooming(pull, 40, phases=11)
    assert len(played) > 20


@given(st.integers(1, 3), st.sampled_from([0.002, 0.02, 0.2]), st.integers(0, 1000))
@pytest.mark.slow
def test_the_balls_always_cover_the_space(dimension, noise_sd, seed):
    driver = Driver(Zooming(lipschitz=2, noise_sd=noise_sd), cube(dimension), 130)
    rng = np.random.default_rng(seed)
    probes = np.vstack([rng.random((200, dimension)), rng.integers(2, size=(8, dimension))])
    for _ in range(130):
        point, note = driver.select()
        driver.update(point, noise_sd * rng.normal() - np.abs(point - 0.3).max(), note)
        state = driver.state
        covered, centre, volume = np.zeros(len(probes), bool), np.empty(dimension), 0
        for arm in range(state.indices.size[0]):
            state.cover.tree.centre(state.cover.places[arm], centre)
            radius = max(state.confidence_radius(state.counts[arm]), state.cover.reach(arm))
            covered |= 2 * np.abs(probes - centre).max(axis=1) <= radius + 1e-12
            volume += state.cover.tree.widths[
                state.cover.tree.depths[state.cover.places[arm]]
            ].prod()
        assert covered.all() and volume == pytest.approx(1)


def test_a_sharp_peak_costs_less_than_the_worst_case_rate():
    problem = Objective(numba.njit(lambda x: 1 - abs(x[0] - 0.3)), cube(1), best=1)
    short, long = (final_regret(problem, Zooming(), 2**k - 2, 4).mean() for k in (15, 22))
    assert math.log2(long / short) / 7 < 2 / 3


@settings(max_examples=8)
@given(st.sampled_from([0.0, 0.01, 0.05]), st.integers(0, 1000))
def test_on_a_metric_space_it_is_the_papers_rule_and_always_covers(noise_sd, seed):
    rng = np.random.default_rng(seed)
    space = MetricSpace(points=rng.random((25, 2)))
    driver, distances = Driver(Zooming(1.5, noise_sd), space, 254), 1.5 * space.distances

    def radius(arm):
        return 2 * noise_sd * math.sqrt(8 * phase / (2 + len(active[arm])))

    def index(arm):
        return np.mean(active[arm]) + 2 * radius(arm) if active[arm] else math.inf

    for phase in range(1, 8):
        active = {}
        for _ in range(2**phase):
            for point in range(25):
                if all(distances[arm, point] > radius(arm) for arm in active):
                    active[point] = []
            arm, note = driver.select()
            assert arm == max(active, key=index)
            cover = driver.state.cover
            assert cover.places[: cover.size[0]].tolist() == list(active) and cover.balls.all()
            active[arm].append(noise_sd * rng.normal() - space.distances[7, arm])
            driver.update(arm, active[arm][-1], note)
    assert len(active) > 3


def test_compiled_and_interpreted_agree_on_a_metric_space():
    problem = Objective(lambda x: -abs(x[0] - 0.3), MetricSpace(points=np.linspace(0, 1, 30)))
    runs = (ma.simulate(problem, Zooming(), 2000, 1, compiled=way) for way in (True, False))
    np.testing.assert_array_equal(*(run.regrets["Zooming"] for run in runs))
