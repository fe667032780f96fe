"""The loop of `Study.run`."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from manyarms.core.errors import InputError
from manyarms.core.progress import progress_bar
from manyarms.study.events import Ticket

MAX_WORKERS = 1024
# The verdict costs more as results grow, so it is looked at after each fiftieth more of them.
_LOOK_SPACING = 50


class Run:
    def __init__(
        self,
        study: Any,
        evaluate: Callable[..., Any],
        catch: tuple[type[Exception], ...],
        is_decided: Callable[[], bool],
    ) -> None:
        self._study, self._evaluate, self._catch = study, evaluate, catch
        self._is_decided = is_decided
        self._running: dict[Future[Any], Ticket] = {}
        self._failure: BaseException | None = None

    def until(self, budget: int, workers: int, progress: bool | None) -> None:
        if workers > MAX_WORKERS:
            raise InputError(f"workers = {workers}: the limit is {MAX_WORKERS}")
        pool = ThreadPoolExecutor(workers) if workers > 1 else None
        asked = next_look = 0
        try:
            with progress_bar(budget, progress, "Evaluating") as show:
                while asked < budget and self._failure is None:
                    if asked >= next_look:
                        if self._is_settled():
                            break
                        next_look = asked + 1 + asked // _LOOK_SPACING
                    self._start(pool)
                    asked += 1
                    self._collect(keep=workers - 1)
                    show(asked - len(self._running))
                self._collect(keep=0)
        finally:
            self._abandon()
            if pool:
                pool.shutdown(wait=False)
        if self._failure is not None:
            raise self._failure

    def _is_settled(self) -> bool:
        """Whether it is decided with every result in, since a late one can undo a decision."""
        if not self._is_decided():
            return False
        self._collect(keep=0)
        return self._failure is not None or self._is_decided()

    def _start(self, pool: ThreadPoolExecutor | None) -> None:
        ticket = self._study.ask()
        if pool:
            self._running[pool.submit(self._evaluate, ticket.action)] = ticket
            return
        # A single worker stays on the caller's thread, where a debugger and Ctrl-C reach it.
        future: Future[Any] = Future()
        self._running[future] = ticket
        try:
            future.set_result(self._evaluate(ticket.action))
        except Exception as error:
            future.set_exception(error)

    def _collect(self, keep: int) -> None:
        """Tell the finished evaluations, waiting until no more than `keep` are running."""
        while True:
            for future in [future for future in self._running if future.done()]:
                self._finish(future)
            if len(self._running) <= keep:
                return
            wait(self._running, return_when=FIRST_COMPLETED)

    def _finish(self, future: Future[Any]) -> None:
        ticket = self._running[future]
        failure = future.exception()
        is_caught = isinstance(failure, self._catch)
        if failure is None:
            outcome = future.result()
            try:
                if isinstance(outcome, str) and isinstance(ticket.action, tuple):
                    self._study.tell(ticket.id, winner=outcome)
                else:
                    self._study.tell(ticket.id, outcome)
            except InputError as error:
                error.add_note(f"the evaluation returned {outcome!r}")
                failure = error
        del self._running[future]
        if failure is not None:
            failure.add_note(f"while evaluating ticket {ticket.id}, {ticket.action!r}")
            if not is_caught:
                self._failure = self._failure or failure
            self._study.cancel(ticket.id)

    def _abandon(self) -> None:
        """After Ctrl-C: keep what has finished, and cancel the rest."""
        for future, ticket in list(self._running.items()):
            if future.done():
                self._finish(future)
            else:
                self._study.cancel(ticket.id)
