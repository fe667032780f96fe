"""The loop of `Study.run`."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from manyarms.core.errors import Conflict, InputError, StorageError
from manyarms.core.progress import progress_bar
from manyarms.study.evaluating import Abandoned, PacedEvaluator
from manyarms.study.log.events import Ticket

MAX_WORKERS = 1024
# The verdict costs more as results grow, so it is looked at after each fiftieth more of them.
_LOOK_SPACING = 50


class Tickets(Protocol):
    """What a run needs of a study."""

    def ask(self) -> Ticket: ...
    def tell(
        self, ticket: int, value: Any = None, *, winner: Any = None, late: bool = False
    ) -> None: ...
    def observe(
        self, action: Any, value: Any = None, *, winner: Any = None, tags: Any = None
    ) -> int: ...
    def cancel(self, ticket: int) -> None: ...
    def fail(self, ticket: int, reason: str) -> None: ...


def _as_result(ticket: Ticket, outcome: Any) -> dict[str, Any]:
    is_winner = isinstance(outcome, str | dict | list) and isinstance(ticket.action, tuple)
    return {"winner" if is_winner else "value": outcome}


class Run:
    def __init__(
        self,
        study: Tickets,
        evaluate: PacedEvaluator,
        catch: tuple[type[Exception], ...],
        is_decided: Callable[[], bool],
    ) -> None:
        self._study, self._evaluate, self._catch = study, evaluate, catch
        self._is_decided = is_decided
        self._running: dict[Future[Any], Ticket] = {}
        self._failure: BaseException | None = None
        self._unstored: list[tuple[Ticket, Any]] = []

    def until(self, budget: int, workers: int, progress: bool | None) -> None:
        if workers > MAX_WORKERS:
            raise InputError(f"workers = {workers}: the limit is {MAX_WORKERS}")
        pool = ThreadPoolExecutor(workers) if workers > 1 else None
        try:
            try:
                self._loop(budget, workers, pool, progress)
            except Exception as error:
                self._stop(error)
            self._collect(keep=0)
        except BaseException:
            self._abandon()
            raise
        finally:
            if pool:
                pool.shutdown(wait=False)
        self._store_the_rest()
        if self._failure is not None:
            raise self._failure

    def _loop(
        self, budget: int, workers: int, pool: ThreadPoolExecutor | None, progress: bool | None
    ) -> None:
        asked = next_look = 0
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

    def _stop(self, failure: BaseException) -> None:
        self._failure = self._failure or failure
        self._evaluate.stopped.set()

    def _is_settled(self) -> bool:
        """Whether it is decided with every result in, since a late one can undo a decision."""
        if not self._is_decided():
            return False
        self._collect(keep=0)
        return self._failure is not None or self._is_decided()

    def _start(self, pool: ThreadPoolExecutor | None) -> None:
        ticket = self._study.ask()
        if pool:
            self._running[pool.submit(self._evaluate, ticket)] = ticket
            return
        # A single worker stays on the caller's thread, where a debugger and Ctrl-C reach it.
        future: Future[Any] = Future()
        self._running[future] = ticket
        try:
            future.set_result(self._evaluate(ticket))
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
        ticket, error = self._running[future], future.exception()
        try:
            if error is None:
                self._tell(ticket, future.result())
            elif isinstance(error, Abandoned):
                self._study.cancel(ticket.id)
            elif isinstance(error, self._catch):
                self._study.fail(ticket.id, f"{type(error).__name__}: {error}")
            else:
                self._give_up(ticket, error)
        except StorageError as outage:
            if error is None:
                self._unstored.append((ticket, future.result()))
            self._stop(outage)
        del self._running[future]

    def _tell(self, ticket: Ticket, outcome: Any) -> None:
        try:
            try:
                self._study.tell(ticket.id, **_as_result(ticket, outcome), late=True)
            except Conflict:
                # Someone else gave the ticket a result meanwhile, but this one was paid for.
                self._study.observe(ticket.action, tags=ticket.tags, **_as_result(ticket, outcome))
        except InputError as error:
            error.add_note(f"the evaluation returned {outcome!r}")
            self._give_up(ticket, error)

    def _give_up(self, ticket: Ticket, error: BaseException) -> None:
        error.add_note(f"while evaluating ticket {ticket.id}, {ticket.action!r}")
        self._stop(error)
        with suppress(Conflict):
            self._study.cancel(ticket.id)

    def _store_the_rest(self) -> None:
        """If the store is still down, the tickets stay open and the error has the values."""
        try:
            while self._unstored:
                self._tell(*self._unstored[0])
                del self._unstored[0]
        except StorageError as outage:
            results = {ticket.id: outcome for ticket, outcome in self._unstored}
            error = StorageError(
                f"{outage}. These results, by ticket, are still to be told: {results}"
            )
            error.results = results
            raise error from None

    def _abandon(self) -> None:
        """After Ctrl-C: keep what has finished and cancel the rest, but keep late results too."""
        self._evaluate.stopped.set()
        for future, ticket in list(self._running.items()):
            if future.done():
                self._finish(future)
            else:
                with suppress(StorageError, Conflict):
                    self._study.cancel(ticket.id)
                future.add_done_callback(partial(self._keep_late, ticket))
        self._store_the_rest()

    def _keep_late(self, ticket: Ticket, future: Future[Any]) -> None:
        if future.exception() is None:
            self._tell(ticket, future.result())
