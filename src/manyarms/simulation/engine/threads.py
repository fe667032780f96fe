"""Spreads runs over threads, leaving the calling thread free for progress and Ctrl-C."""

import os
import threading
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from manyarms.core.errors import InputError
from manyarms.simulation.engine.player import Cancelled
from manyarms.simulation.engine.series import Runner, Series

POLL_SECONDS = 0.1

Finished = list[tuple[Series, int]]
Progress = Generator[tuple[int, Finished], None, None]
"""Now and then: the rounds played so far, and the runs added to their series since last time."""


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Queue:
    """The runs that nobody has taken yet, series by series."""

    def __init__(self, all_series: Sequence[Series]) -> None:
        self._left = deque((series, deque(series.runs.missing())) for series in all_series)
        self._lock = threading.Lock()

    def take(self, runner: Runner | None) -> tuple[Series, list[int]] | None:
        with self._lock:
            while self._left:
                series, runs = self._left[0]
                if runs and series.failure is None:
                    count = runner.appetite() if runner and runner.recipe is series.recipe else 1
                    return series, [runs.popleft() for _ in range(min(count, len(runs)))]
                self._left.popleft()
        return None


def play_on_threads(all_series: Sequence[Series], jobs: int) -> Progress:
    native_jobs = _Queue([series for series in all_series if not series.runs_python])
    cancelled = threading.Event()
    threads = max(1, min(jobs, sum(len(series.runs.seconds) for series in all_series)))
    played = [0] * threads
    finished: deque[tuple[Series, int]] = deque()

    def work(thread: int) -> None:
        def report(rounds: int) -> None:
            played[thread] += rounds

        # Plain Python gains nothing from threads and may not be safe on them: one takes it all.
        python_jobs = _Queue([series for series in all_series if series.runs_python and not thread])
        runner = None
        while job := python_jobs.take(runner) or native_jobs.take(runner):
            series, runs = job
            if runner is None or runner.recipe is not series.recipe:
                runner = Runner(series.recipe, series.first, report)
            try:
                for outcome in runner.play(runs, cancelled):
                    series.runs.add(outcome)
                    finished.append((series, outcome.run))
            except InputError as error:
                series.fail(error)
            except Cancelled:
                return

    pool = ThreadPoolExecutor(threads, thread_name_prefix="manyarms")
    try:
        pending = {pool.submit(work, thread) for thread in range(threads)}
        while pending:
            done, pending = wait(pending, POLL_SECONDS, FIRST_EXCEPTION)
            yield sum(played), [finished.popleft() for _ in range(len(finished))]
            for future in done:
                future.result()
    finally:
        cancelled.set()
        # A thread that is compiling cannot be stopped, and Ctrl-C should not wait for it.
        pool.shutdown(wait=False)
