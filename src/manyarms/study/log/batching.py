"""Group commit: callers who write at the same time share one sync of the disk."""

import threading
import time
from collections.abc import Callable
from typing import Any


class Job:
    """One caller's write. It may be run again, until a commit that holds it goes through."""

    __slots__ = "commit", "error", "is_done", "result", "work"

    def __init__(self, work: Callable[..., Any]) -> None:
        self.work, self.is_done = work, False
        self.result: Any = None
        self.error: BaseException | None = None
        self.commit: tuple[int, int] | None = None
        """The first event and the token of a commit that held it, and whose fate is unknown."""


class Batcher:
    """Whoever comes while nobody is writing runs the jobs of all who are waiting."""

    def __init__(self) -> None:
        mutex = threading.Lock()
        self._finished, self._gathered = threading.Condition(mutex), threading.Condition(mutex)
        self._queue: list[Job] = []
        self._leader: Job | None = None
        self._callers, self._seconds = 1, 0.0

    def submit(self, job: Job, run: Callable[[list[Job]], None]) -> None:
        batch: list[Job] = []
        try:
            with self._finished:
                self._queue.append(job)
                if len(self._queue) >= self._callers:
                    self._gathered.notify()
                while self._leader and not job.is_done:
                    self._finished.wait()
                if job.is_done:
                    return
                self._leader = job
                # Those whom the last commit released are usually back in less time than it took.
                if len(self._queue) < self._callers:
                    self._gathered.wait(min(self._seconds, 0.01))
                batch, self._queue = self._queue, []
            began = time.perf_counter()
            run(batch)
            self._seconds = time.perf_counter() - began
        finally:
            if self._leader is job or not job.is_done:
                self._leave(job, batch)

    def _leave(self, job: Job, batch: list[Job]) -> None:
        """If this caller was interrupted, another takes over the jobs that it had."""
        with self._finished:
            if self._leader is job:
                self._leader, self._callers = None, len(batch) + len(self._queue)
                self._finished.notify_all()
            self._queue = [
                each for each in batch + self._queue if not (each.is_done or each is job)
            ]
