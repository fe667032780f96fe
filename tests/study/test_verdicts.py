import threading

import numpy as np
import pytest

import manyarms as ma
from manyarms import continuous, dueling, linear

pytestmark = pytest.mark.usefixtures("interpreted")

LINE = continuous.Box({"x": (0, 1)})
ITEMS = dueling.Items(["a", "b", "c"])


@pytest.mark.parametrize("space", [LINE, ITEMS, linear.Arms(np.eye(3))])
def test_the_first_results_give_an_uncertain_answer(space):
    study = ma.Study.create(None, space)
    with pytest.raises(ma.InputError, match="no results yet"):
        study.recommend()
    for _ in range(2):
        study.tell(study.ask().id, 1.0)
        verdict = study.recommend()
        assert not verdict.decided and verdict.interval[1] - verdict.interval[0] > 0.8


@pytest.mark.parametrize("policy", [None, continuous.HOO(horizon=100)])
@pytest.mark.parametrize(("goal", "sign"), [("maximize", 1), ("minimize", -1)])
def test_one_lucky_result_does_not_win(policy, goal, sign):
    results = [({"x": 0.2}, sign)] * 50 + [({"x": 0.8}, sign * value) for value in [3] + [0] * 49]
    verdict = ma.Study.create(None, LINE, policy, goal, results=results).recommend()
    assert verdict.action["x"] == pytest.approx(0.2, abs=0.06)
    assert verdict.interval[0] < sign < verdict.interval[1]


def test_run_stops_when_decided_and_takes_a_winners_name():
    verdict = ma.Study.create(None, ITEMS).run(max, budget=2000)
    assert (verdict.action, verdict.decided) == ("c", True) and verdict.results < 500


def test_run_keeps_its_workers_busy_and_its_budget(place):
    study, together = ma.Study.create(place, LINE), threading.Barrier(4, timeout=60)
    study.run(lambda point: together.wait() * 0 + point["x"], budget=12, workers=4)
    assert study.history()["x"].equals(study.history()["value"]) and study.result_count == 12


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("fault", [KeyError, KeyboardInterrupt, float("nan")])
def test_a_failed_evaluation_cancels_its_ticket_and_loses_nothing_else(workers, fault):
    study, calls = ma.Study.create(None, LINE), []

    def evaluate(point):
        calls.append(point)
        if len(calls) > 4 and point is calls[4]:
            if isinstance(fault, type):
                raise fault
            return fault
        return 1.0

    with pytest.raises(fault if isinstance(fault, type) else ma.InputError):
        study.run(evaluate, budget=50, workers=workers)
    assert study.pending() == [] and study.result_count == len(calls) - 1 < 40


def test_run_can_carry_on_past_errors():
    study = ma.Study.create(None, LINE)
    study.run(lambda point: 1 / (point["x"] < 0.5), budget=30, catch=(ZeroDivisionError,))
    assert 0 < study.result_count < 30 and study.pending() == []


def test_results_in_a_cycle_do_not_hide_the_best_point():
    results = [({"x": x}, x > 0.5) for x in (0.1, 0.2, 0.3, 0.9)] * 30
    study = ma.Study.create(None, LINE, continuous.HOO(horizon=200), results=results)
    assert study.recommend().action["x"] > 0.6


def test_an_invalid_result_is_never_caught():
    with pytest.raises(ma.InputError, match="must be a number"):
        ma.Study.create(None, LINE).run(lambda point: None, 20, catch=(ValueError,))
