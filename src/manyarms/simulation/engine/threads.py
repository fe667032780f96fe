"""Spreads runs over threads, leaving the calling thread free for progress and Ctrl-C."""

import os
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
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


def _jobs_of(all_series: Sequence[Series], python: bool) -> Iterator[tuple[Series, int]]:
    for series in all_series:
        if series.runs_python == python:
            yield from ((series, run) for run in series.runs.missing() if series.failure is None)


def play_on_threads(all_series: Sequence[Series], jobs: int) -> Progress:
    native_jobs = _jobs_of(all_series, python=False)
    queue_lock, cancelled = threading.Lock(), threading.Event()
    threads = max(1, min(jobs, sum(len(series.runs.seconds) for series in all_series)))
    played = [0] * threads
    finished: deque[tuple[Series, int]] = deque()

    def next_native_job() -> tuple[Series, int] | None:
        with queue_lock:
            return next(native_jobs, None)

    def work(thread: int) -> None:
        def report(rounds: int) -> None:
            played[thread] += rounds

        # Plain Python gains nothing from threads and may not be safe on them: one takes it all.
        python_jobs = _jobs_of(all_series if thread == 0 else [], python=True)
        runner = None
        while job := next(python_jobs, None) or next_native_job():
            series, run = job
            if runner is None or runner.recipe is not series.recipe:
                runner = Runner(series.recipe, series.first, report)
            try:
                series.runs.add(runner.play(run, cancelled))
                finished.append(job)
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
