"""A study's frequent writes, for an event loop."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from typing import Any, TypeVar

from manyarms.core.annotations import GivenAction, GivenContext, Name, Value
from manyarms.study.log.batching import Job
from manyarms.study.log.events import Row, Tags, Ticket
from manyarms.study.log.transaction import Taken, Transaction
from manyarms.study.study import Study

Outcome = TypeVar("Outcome")


class AsyncWriter:
    """Each method does what `Study`'s does. Calls that wait together share a thread and a commit.

    A thread for each would cost more than all the rest of an ask or a tell.
    """

    def __init__(self, study: Study, threads: Executor) -> None:
        self._journal, self._handed_out, self._threads = study._journal, study._handed_out, threads
        self._queue: list[tuple[Job, asyncio.Future[None]]] = []
        self._committing: asyncio.Task[None] | None = None

    async def ask(
        self,
        context: GivenContext | None,
        available: Iterable[Name] | None,
        tags: Tags | None,
        key: str | None,
    ) -> Ticket:
        (ticket,) = await self._write(Transaction.ask, 1, context, available, False, tags, key)
        return self._handed_out(ticket)

    async def tell(
        self,
        ticket: int,
        value: Value | None,
        winner: GivenAction | None,
        tags: Tags | None,
        late: bool,
    ) -> None:
        await self._write(Transaction.tell, ticket, value, winner, tags, late)

    async def observe(
        self,
        action: GivenAction,
        value: Value | None,
        winner: GivenAction | None,
        context: GivenContext | None,
        tags: Tags | None,
        key: str | None,
    ) -> int:
        return await self._write(Transaction.observe, action, value, winner, context, tags, key)

    async def observe_many(self, rows: Sequence[Row], key: str | None) -> Taken:
        taken, _ = await self._write(Transaction.take, rows, key)
        return taken

    async def _write(self, method: Callable[..., Outcome], *arguments: Any) -> Outcome:
        done = asyncio.get_running_loop().create_future()
        job = Job(lambda replica: method(Transaction(self._journal, replica), *arguments))
        self._queue.append((job, done))
        self._committing = self._committing or asyncio.create_task(self._commit_all())
        await done
        if job.error is not None:
            raise job.error
        return job.result  # type: ignore[no-any-return]

    async def _commit_all(self) -> None:
        loop = asyncio.get_running_loop()
        while self._queue:
            batch, self._queue = self._queue, []
            commit = loop.run_in_executor(self._threads, self._journal.run, [j for j, _ in batch])
            await asyncio.wait([commit])
            for job, done in batch:
                job.error = job.error if job.is_done else commit.exception()
                if not done.cancelled():
                    done.set_result(None)
        self._committing = None
