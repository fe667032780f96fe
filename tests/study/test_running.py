"""`Study.run` with the judges that people have: async, flaky and rate-limited."""

import asyncio
import threading
import time

import numpy as np
import pytest

import manyarms as ma
from manyarms import linear
from manyarms.study import evaluating

pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.fixture
def study(monkeypatch):
    monkeypatch.setattr(evaluating, "_FIRST_PAUSE", 0.001)
    return ma.Study.create(None, linear.Arms(np.eye(3)), linear.LinTS())


def test_async_calls_overlap_on_one_loop_even_within_a_running_one(study):
    loops, barrier = set(), asyncio.Barrier(4)

    async def judge(action):
        loops.add(asyncio.get_running_loop())
        await asyncio.wait_for(barrier.wait(), 10)
        return action

    async def notebook():
        study.run(judge, 8, workers=4, stop_when_decided=False)

    asyncio.run(notebook())
    study.run(lambda action: judge(action), 4, workers=4, stop_when_decided=False)
    history = study.history()
    assert len(loops) == 1 and len(history) == 12 and (history["arm"] == history["value"]).all()


def test_the_rate_spaces_out_every_call_and_a_retry_counts_once(study):
    starts = []

    def flaky(action):
        starts.append(time.monotonic())
        if len(starts) % 2:
            raise ConnectionError
        return 1.0

    began = time.monotonic()
    study.run(flaky, 5, workers=2, rate=50, retries=9)
    assert study.result_count == 5 and len(starts) == 10
    assert all(start >= began + place / 50 for place, start in enumerate(starts))


def test_after_its_retries_an_error_is_raised_or_if_caught_fails_its_ticket(study):
    calls = []

    def broken(action):
        calls.append(action)
        raise TimeoutError("no answer")

    study.observe(0, 1.0)
    with pytest.raises(TimeoutError):
        study.run(broken, 5, retries=2)
    assert len(calls) == 3 and len(set(calls)) == 1
    study.run(broken, 2, catch=(TimeoutError,))
    closings = [each for each in study._journal.store.events_after(1) if each.kind != "ask"]
    assert [each.kind for each in closings] == ["cancel", "fail", "fail"]
    assert closings[-1].detail == "TimeoutError: no answer"


def test_a_result_whose_ticket_was_expired_meanwhile_is_kept(study):
    study.run(lambda action: study.expire(0) + 1.5, 2)
    assert study.history()["value"].tolist() == [2.5, 2.5]


def test_a_result_that_comes_after_ctrl_c_is_kept(study):
    release, threads = threading.Event(), []

    def slow(action):
        threads.append(threading.current_thread())
        release.wait(10)
        return 7.0

    def ask_once(ask=study.ask):
        if study.pending():
            raise KeyboardInterrupt
        return ask()

    study.ask = ask_once
    with pytest.raises(KeyboardInterrupt):
        study.run(slow, 5, workers=3)
    assert study.pending() == []
    release.set()
    while not threads:
        time.sleep(0.001)
    threads[0].join()
    assert study.history()["value"].tolist() == [7.0]
