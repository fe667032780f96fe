"""Keeps a replica in step with its store, through other writers and through failures."""

import os
import random
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from manyarms.core.errors import InputError, StorageError
from manyarms.core.jit.native import before_compiling
from manyarms.core.jit.notice import working_for
from manyarms.study.log.batching import Batcher, Job
from manyarms.study.log.events import Event, Ticket
from manyarms.study.log.ledger import Columns
from manyarms.study.plan import Plan
from manyarms.study.replica import Replica
from manyarms.study.storage.store import Interrupted, Key, Store

Outcome = TypeVar("Outcome")

_RECONNECTIONS = 5
# After so many tries the lock is kept throughout, so that busier writers cannot starve this one.
_POLITE_TRIES = 8
_EVENTS_AT_A_TIME = 100_000
_tokens = random.SystemRandom()


class _Later(Exception):
    """This job must wait for the next transaction."""


class Journal:
    """`write(work)` calls `work(replica)` under the store's lock, and commits what it records.

    If that fails, the store and the replica are as they were. `work` may be called again, on any
    thread, so it must have no other effect.
    """

    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan, self.store = plan, store
        self.lock = threading.RLock()
        self._columns, self._batcher = Columns(store), Batcher()
        # None while it is ahead of the store, so that a failure just drops it.
        self._replica: Replica | None = None
        self._new_events: list[Event] = []
        self._changes = 0
        self._has_let_go = self._must_rebuild = self._has_written = False
        self._is_polite = True
        self._in_doubt: dict[Any, Job] = {}
        _journals.add(self)

    def current(self) -> Replica:
        """The replica, with every event so far. The caller holds the lock."""
        working_for(self.plan.policy)
        replica = self._replica or Replica(self.plan, self._columns)
        self._replica = replica
        while events := self.store.events_after(replica.number, _EVENTS_AT_A_TIME):
            self._replica = None
            try:
                replica.follow(events)
            except (InputError, KeyError, TypeError) as error:
                raise InputError(
                    f"{self.store.name} is damaged: event {replica.number + 1} makes no sense "
                    f"({error})"
                ) from error
            self._replica = replica
            if len(events) < _EVENTS_AT_A_TIME:
                break
        return replica

    def save(self, closing: bool = False) -> None:
        """The caller holds the lock."""
        if self._replica and self.store.is_durable:
            self._replica.save(closing)

    def write(self, work: Callable[[Replica], Outcome], mark: Any = None) -> Outcome:
        """`mark` tells a repeat of a call that failed with its commit's fate unknown."""
        job = Job(work)
        if (
            mark is not None
            and self._in_doubt
            and (earlier := self._in_doubt.pop(repr(mark), None))
        ):
            job.commit, job.result = earlier.commit, earlier.result
        try:
            self._batcher.submit(job, self.run) if self.store.is_durable else self.run([job])
            if job.error is not None:
                raise job.error
        except BaseException:
            if mark is not None and job.commit:
                self._in_doubt[repr(mark)] = job
            raise
        return job.result  # type: ignore[no-any-return]

    # For `work` to call:

    def require_committed(self) -> None:
        """Before reading the store, which lacks what others have recorded in this transaction."""
        if self._new_events:
            raise _Later

    def find(self, key: Key, value: Any) -> Sequence[Event]:
        if any(getattr(event, key) == value for event in self._new_events):
            raise _Later
        return self.store.find(key, value)

    def choose(self, replica: Replica, context: Any, detail: Any) -> Ticket:
        if replica.is_stale:
            self.require_committed()
            if self._is_polite:
                self._must_rebuild = True
                raise _Later
        self._change()
        return replica.choose(context, detail)

    def open(self, replica: Replica, ask: Event) -> Ticket:
        self._new_events.append(ask)
        return replica.open(ask)

    def record(self, replica: Replica, events: Sequence[Event]) -> None:
        self._change()
        replica.follow(events)
        self._new_events += events

    def _change(self) -> None:
        self._replica = None
        self._changes += 1

    def _let_go(self) -> None:
        """Nothing is written until the commit, which checks that nobody came in between."""
        if self._is_polite:
            self._has_let_go = True
            self.store.rollback()

    def run(self, jobs: list[Job]) -> None:
        """Give each job its result or its error, in as few commits as can be."""
        with self.lock:
            tries = interruptions = 0
            while jobs:
                self._is_polite, tries = tries < _POLITE_TRIES, tries + 1
                try:
                    self._attempt(jobs, is_first=tries == 1)
                except (InputError, StorageError) as error:
                    interruptions += 1
                    if not isinstance(error, Interrupted) or interruptions > _RECONNECTIONS:
                        _give_up(jobs, error)
                jobs = [job for job in jobs if not job.is_done]
            self.save()

    def _attempt(self, jobs: list[Job], is_first: bool) -> None:
        # What is slow is done before the store is locked.
        if self._must_rebuild:
            self._must_rebuild = False
            self.current().agent()
        elif self._replica is None:
            self.current()
        self._has_let_go, self._new_events = False, []
        outer = before_compiling.set(self._let_go)
        try:
            self.store.begin()
            replica = self.current()
            # Only a replica that is up to date can judge a job.
            if not self._has_let_go:
                # Just once, or a job that waits for these to be committed might wait for ever.
                if is_first and (overdue := replica.overdue()):
                    self.record(replica, replica.expiries(overdue))
                self._commit(replica, self._worked(replica, jobs))
        finally:
            before_compiling.reset(outer)
            self._new_events = []
            self.store.rollback()

    def _worked(self, replica: Replica, jobs: list[Job]) -> list[Job]:
        """The jobs that are ready to commit; none, if one that failed has spoilt the replica."""
        ready = []
        for job in jobs:
            if job.commit and self._has_let_go:
                continue
            if job.commit and self.store.has_committed(*job.commit):
                job.is_done = True
                continue
            changes, job.commit = self._changes, None
            try:
                job.result = job.work(replica)
                ready.append(job)
            except _Later:
                pass
            except Interrupted:
                raise
            except Exception as error:
                job.error, job.is_done = error, True
                if self._changes != changes:
                    self._new_events = []
                    return []
        return ready

    def _commit(self, replica: Replica, jobs: list[Job]) -> None:
        if events := self._new_events:
            if self._has_let_go:
                self.store.begin()
                if self.store.last_number() >= events[0].number:
                    return
            token = _tokens.getrandbits(63) if self.store.is_durable else 0
            for job in jobs:
                job.commit = events[0].number, token
            self.store.commit(events, token)
            self._replica, self._has_written = replica, True
        for job in jobs:
            job.is_done = True

    def close(self) -> None:
        with self.lock:
            if self._has_written:
                self.save(closing=True)
            self._has_written = False
            self.store.close()


def _give_up(jobs: list[Job], error: Exception) -> None:
    for job in jobs:
        if not job.is_done:
            job.error, job.is_done = error, True
            if isinstance(error, StorageError):
                doubt = ". The write may have been stored" if job.commit else ""
                job.error = StorageError(f"{error}{doubt}")


_journals: weakref.WeakSet[Journal] = weakref.WeakSet()
_held_over_fork: list[Journal] = []


def _before_fork() -> None:
    """A child that inherits a connection believes that it holds locks, and loses its writes."""
    for journal in sorted(_journals, key=id):
        journal.lock.acquire()
        _held_over_fork.append(journal)
        journal.store.close()


def _after_fork() -> None:
    while _held_over_fork:
        _held_over_fork.pop().lock.release()


def _in_child() -> None:
    for journal in _held_over_fork:
        journal._batcher = Batcher()  # the callers that it was serving are the parent's
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
