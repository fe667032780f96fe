import dataclasses
import math

import numpy as np
import pytest
from problems.continuous_problems import EASY
from support import Always, Driver, final_regret

import manyarms as ma
from manyarms import continuous
from manyarms.continuous import ContextBox, ContextualObjective, ContextualZooming, Objective
from manyarms.continuous.policies import cells

SPACE = ContextBox({"dose": (0, 10)}, contexts={"weight": (40, 120)})


@dataclasses.dataclass
class Ball:
    low: np.ndarray  # the action, and the context
    sides: np.ndarray
    parent: "Ball | None" = None
    rewards: list = dataclasses.field(default_factory=list)

    def confidence(self):
        return 0.1 * 4 * math.sqrt(math.log(600) / (1 + len(self.rewards)))

    def pre_index(self):
        own = np.mean(self.rewards) + self.sides.max() + self.confidence() if self.rewards else 1e9
        return min(own, self.parent.pre_index()) if self.parent else own

    def holds(self, axis, value):
        return self.low[axis] <= value < self.low[axis] + self.sides[axis]


def test_matches_a_plain_transcription_while_the_tree_grows(monkeypatch):
    monkeypatch.setattr(cells, "FIRST_CAPACITY", 4)
    driver, rng = Driver(ContextualZooming(1, 0.05), SPACE, 600), np.random.default_rng(0)
    balls = [Ball(np.zeros(2), np.ones(2))]
    for _ in range(600):
        context = rng.random(1)
        point, note = driver.select(context)
        relevant = [ball for ball in balls if ball.holds(1, context[0])]
        (ball,) = (each for each in relevant if each.holds(0, point[0]))
        highest = max(each.sides.max() + each.pre_index() for each in relevant)
        assert ball.sides.max() + ball.pre_index() == pytest.approx(highest)
        ball.rewards.append(0.05 * rng.normal() - abs(point[0] - context[0]) / 2)
        driver.update(point, ball.rewards[-1], note)
        if ball.confidence() <= ball.sides.max():
            half = np.eye(2)[ball.sides.argmax()] * ball.sides / 2
            balls = [each for each in balls if each is not ball]
            balls += [Ball(ball.low + side * half, ball.sides - half, ball) for side in (0, 1)]
    assert len(balls) > 20


@pytest.mark.slow
def test_regret_grows_no_faster_than_the_bound_for_a_ridge():
    regret = ma.simulate(EASY[2], {"it": ContextualZooming()}, 10**6, 1, checkpoints=[10**4])
    short, long = regret.regret("it")[0]
    assert long / short < 100 ** (2 / 3) * 6 / 4
    assert regret.regret("it", "simple")[0, -1] < 0.05


def error(x):
    return abs(x[1] - x[0] / 20) + x[0]


def test_regret_is_against_each_contexts_best():
    problem = ContextualObjective(error, SPACE, lambda context: context[0], goal="minimize")
    assert final_regret(problem, Always(np.array([0.4])), 4000, 1)[0] == pytest.approx(4000, 0.03)


def test_a_users_context_is_checked():
    assert SPACE.context({"weight": 60}) == pytest.approx([0.25])
    with pytest.raises(ma.InputError, match="context: parameter 'weight': 20 is not from"):
        SPACE.context({"weight": 20})


@pytest.mark.parametrize(
    ("best", "message"),
    [
        (lambda c: c[0] + (c[0] > 119.9) * 9, r"round \d+: f is .* {'weight': 119\..*beats best"),
        (lambda c: c[0] if c[0] < 119.9 else math.nan, r"best returned nan at {'weight': 119\."),
    ],
)
@pytest.mark.slow
def test_a_faulty_best_is_reported_with_the_context(best, message):
    problem = ContextualObjective(error, SPACE, best, goal="minimize")
    with pytest.raises(ma.InputError, match=message):
        ma.simulate(problem, ContextualZooming(), 20_000, 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ContextBox({"x": (0, 1)}, {"x": (0, 1)}), "names both"),
        (lambda: ContextBox({"x": (0, 1)}, {"c": (1, 0)}), "contexts: axis 'c'"),
        (lambda: Objective(error, SPACE, 0), "needs a ContextualObjective"),
        (lambda: Driver(ContextualZooming(), EASY[0].space, 9), "chooses from ContextBox"),
    ],
)
def test_bad_input_is_explained(make, message):
    with pytest.raises(ma.InputError, match=message):
        make()


def test_best_is_called_once_a_round():
    calls = []
    problem = ContextualObjective(error, SPACE, lambda c: calls.append(c) or c[0], goal="minimize")
    problem.facts(100)
    probing = len(calls)
    final_regret(problem, ContextualZooming(), 100, 1)
    assert len(calls) == 2 * probing + 100


class Showing:
    space = SPACE

    def __init__(self, shown):
        self.shown = shown

    def start(self, horizon):
        return self

    def context(self, rng):
        return self.shown

    def respond(self, rng, action, regret):
        return 0.0


@pytest.mark.parametrize(
    "shown", [np.full(9, 0.5), np.zeros(0), np.array([70.0]), [np.nan], {"weight": 70}, None]
)
def test_an_environments_context_must_lie_in_the_unit_cube(shown):
    with pytest.raises(ma.InputError, match=r"round 1: .* context that does not fit"):
        ma.simulate(Showing(shown), ContextualZooming(noise_sd=0.1), 5, 1)


@pytest.mark.slow
def test_the_default_has_under_half_of_zoomings_regret():
    ours, zooming = (
        final_regret(EASY[2], policy, 1_000, 2).mean()
        for policy in (continuous.recommended(), ContextualZooming())
    )
    assert ours < zooming / 2
