"""Results that come late or in batches."""

from typing import NamedTuple

import numpy as np
import pytest
from support import Random, arxiv, reference_instance

import manyarms as ma
from manyarms import continuous, dueling, finite, linear
from manyarms.core.sampling import Stream
from manyarms.simulation.engine import delays as queues
from manyarms.simulation.engine import player

COINS = finite.Bandit([0.3, 0.5, 0.6], ma.Bernoulli())


class Stamp(NamedTuple):
    round: int
    buffer: np.ndarray


@ma.compiled
class Diary(NamedTuple):
    """Notes when each round's result came, and in what order. It is often in need of service."""

    clock: np.ndarray
    buffer: np.ndarray
    told: np.ndarray

    def start(self, task):
        return Diary(np.zeros(3, np.int64), np.zeros((1, 2)), np.full((task.horizon + 1, 2), -1))

    def select(self, rng, context):
        self.clock[0] += 1
        self.buffer[0, 1] = self.clock[0]
        return 0, (None, Stamp(self.clock[0], self.buffer))

    def update(self, arm, reward, note):
        if note[1].buffer[0, 1] != note[1].round or self.clock[2] == 7:
            raise ValueError("the note has changed, or service is overdue")
        self.told[note[1].round, 0], self.told[note[1].round, 1] = self.clock[0], self.clock[1]
        self.clock[1] += 1
        self.clock[2] += 1

    def needs_service(self):
        return self.clock[2] == 7

    def service(self):
        self.clock[2] = 0
        return self


def growing(rng, size):
    return rng.geometric(rng.choice([0.5, 0.1, 0.01]), size) - 1


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("delay", "batch"), [(0, 1), (1, 1), (8, 1), (0, 16), (5, 12), (growing, 1), (growing, 9)]
)
def test_each_result_comes_when_it_is_due(delay, batch, compiled, monkeypatch):
    monkeypatch.setattr(queues, "_DRAWN_AT_ONCE", 20)
    told, rounds, rng = [], np.arange(1, 401), Stream(0, "delay").at_run(0)
    record = {"_": lambda state: told.append(state.told[1:].copy())}
    options = {"delay": delay, "batch": batch, "record": record, "compiled": compiled}
    ma.simulate(COINS, {"it": Diary(0, 0, 0)}, 400, 1, **options)
    delays = np.concatenate([delay(rng, 20) for _ in range(20)]) if callable(delay) else delay
    due = -(-(rounds + delays) // batch) * batch
    order = due.argsort(kind="stable").argsort()
    expected = np.where(due[:, None] <= 400, np.column_stack([due, order]), -1)
    np.testing.assert_array_equal(told[-1], expected)


class Echo:
    """Keeps the actions and the feedback of a run."""

    def __init__(self, problem):
        self.problem, self.space, self.facts = problem, problem.space, problem.facts
        self.goal, self.regret_kinds = problem.goal, problem.regret_kinds

    def start(self, horizon):
        self.world, self.rounds = self.problem.start(horizon), []
        return self

    def respond(self, rng, action, regret):
        self.rounds.append((self.space.name(action), self.world.respond(rng, action, regret)))
        return self.rounds[-1][1]


@pytest.mark.parametrize(("delay", "batch"), [(13, 1), (0, 10)])
@pytest.mark.parametrize(
    ("problem", "policy"),
    [
        (COINS, finite.Thompson()),
        pytest.param(reference_instance(), linear.PhasedElimination(), marks=pytest.mark.slow),
        pytest.param(reference_instance(), linear.Reduction(), marks=pytest.mark.slow),
        pytest.param(continuous.Garland(), continuous.HOO(), marks=pytest.mark.slow),
        pytest.param(arxiv(), dueling.RUCB(), marks=pytest.mark.slow),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_study_that_is_told_as_late_chooses_the_same(problem, policy, delay, batch):
    options = {"horizon": 300, "runs": 1, "seed": 4, "delay": delay, "batch": batch}
    native = ma.simulate(problem, {"it": policy}, **options)
    plain = ma.simulate(echo := Echo(problem), {"it": policy}, **options, compiled=False)
    np.testing.assert_array_equal(native.regret("it"), plain.regret("it"))
    settings = {"goal": problem.goal, "seed": 4, "horizon": 300}
    study, waiting = ma.Study.create(None, problem.space, plain.policies["it"], **settings), []
    for round_, (action, feedback) in enumerate(echo.rounds, start=1):
        ticket = study.ask()
        assert ticket.action == action
        waiting.append((ticket.id, feedback))
        while round_ % batch == 0 and len(waiting) > delay:
            study.tell(*waiting.pop(0))


@pytest.mark.parametrize("delay", [[0, 5, np.inf], lambda rng: rng.poisson(9), growing])
def test_one_seed_gives_one_result_under_random_delays(delay, monkeypatch):
    def regret(**options):
        return ma.simulate(COINS, finite.Thompson(), 400, 3, **options).regret("Thompson")

    expected = regret(delay=delay, jobs=1)
    assert not np.array_equal(expected, regret())
    np.testing.assert_array_equal(regret(delay=delay, compiled=False), expected)
    monkeypatch.setattr(player, "_CHUNK_SECONDS", 0.0)
    np.testing.assert_array_equal(regret(delay=delay, jobs=3), expected)


@ma.compiled
class Sometimes(NamedTuple):
    total: np.ndarray

    def start(self, task):
        return self

    def select(self, rng, context):
        return 0, (2.5 if rng.random() < 0.5 else None)

    def update(self, arm, reward, note):
        self.total[0] += 1 if note is None else 0


def test_a_note_that_may_be_none_is_kept_as_it_is():
    def total(**options):
        policy, record = Sometimes(np.zeros(1)), {"total": lambda state: state.total}
        result = ma.simulate(COINS, {"it": policy}, 40, 1, batch=4, record=record, **options)
        return result.recorded("it", "total")[0, -1]

    assert 0 < total() == total(compiled=False) < 40


def test_upper_bounds_are_not_claimed_for_late_results():
    result = ma.simulate(COINS, finite.UCB(), 10, 1, delay=3, compiled=False)
    assert list(result.bounds) == [None] and result.settings["delay"] == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"delay": -1}, "whole number of rounds"),
        ({"delay": 2.5}, "whole number of rounds"),
        ({"delay": [1, np.nan]}, "whole number of rounds"),
        ({"delay": "long"}, "should be a number of rounds"),
        ({"delay": lambda rng: rng.exponential(3)}, "whole number of rounds"),
        ({"delay": lambda rng, size: 3}, "must give one number"),
        ({"delay": 10**8, "horizon": 10**9}, "the limit is 10,000,000"),
        ({"batch": 0}, "batch = 0"),
        ({"batch": 2, "policies": dueling.WinnerStays()}, "takes no delay or batch"),
    ],
)
def test_bad_lateness_is_explained(changes, message):
    with pytest.raises(ma.InputError, match=message):
        ma.simulate(**{"environment": arxiv(), "policies": Random(), "horizon": 9} | changes)
