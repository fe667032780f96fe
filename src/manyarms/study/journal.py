"""Keeps a replica in step with its store, through other writers and through failures."""

import os
import threading
import weakref
from types import TracebackType
from typing import Any

import numpy as np

from manyarms.core.errors import InputError
from manyarms.core.jit.notice import working_for
from manyarms.core.protocol import sign_of
from manyarms.study.events import ASK, RESULTS, Event, Ticket
from manyarms.study.plan import Plan
from manyarms.study.replica import Replica
from manyarms.study.storage.store import Store
from manyarms.study.verdicts.base import Evidence


class Journal:
    """`with journal as replica:` is one write. If it fails, store and replica are as they were."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan, self.store = plan, store
        self.lock = threading.RLock()
        self._replica: Replica | None = None
        # While it is being changed the replica is held here, so that a failure just drops it.
        self._changing: Replica | None = None
        self._new_events: list[Event] = []
        self._results: list[Event] = []
        self._results_read = 0
        self._actions, self._values = np.empty(0), np.empty(0)
        self._has_written = False
        _journals.add(self)

    def current(self) -> Replica:
        """The replica, with every event so far. The caller holds the lock."""
        working_for(self.plan.policy)
        replica = self._replica or Replica(self.plan, self.store)
        if events := self.store.events_after(replica.number):
            self._replica = None
            try:
                for event in events:
                    replica.apply(event)
            except (InputError, KeyError, TypeError) as error:
                raise InputError(
                    f"{self.store.name} is damaged: event {event.number} makes no sense ({error})"
                ) from error
        self._replica = replica
        return replica

    def results(self) -> list[Event]:
        """Every tell and observation up to the current replica's last event."""
        events = self.store.events_after(self._results_read)
        events = events[: self.current().number - self._results_read]
        self._results += [event for event in events if event.kind in RESULTS]
        self._results_read += len(events)
        return self._results

    def evidence(self) -> tuple[Replica, Evidence]:
        """The caller holds the lock. Results come first, so the replica knows all their arms."""
        new = self.results()[len(self._values) :]
        replica = self.current()
        if new:
            actions = np.array([replica.codec.tried(each) for each in new])
            self._actions, self._values = (
                np.concatenate([self._actions, actions]) if len(self._values) else actions,
                np.append(self._values, [each.value for each in new]),
            )
        sign = sign_of(self.plan.goal)
        return replica, Evidence(self._actions, self._values, sign, sorted(replica.retired))

    def __enter__(self) -> Replica:
        self.lock.acquire()
        try:
            self.store.begin()
            return self.current()
        except BaseException:
            self.store.rollback()
            self.lock.release()
            raise

    def _change(self, replica: Replica) -> None:
        self._replica, self._changing = None, replica

    def choose(self, replica: Replica, context: Any, allowed: Any, now: float) -> Ticket:
        self._change(replica)
        ticket = replica.choose(context, allowed)
        event = Event(replica.number, ASK, now, ticket.id, ticket.action, context, allowed)
        self._new_events.append(event)
        return ticket

    def record(self, replica: Replica, event: Event) -> None:
        self._change(replica)
        replica.apply(event)
        self._new_events.append(event)

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        changed, events = self._changing, self._new_events
        self._changing, self._new_events = None, []
        try:
            if error is not None or changed is None:
                self.store.rollback()
                return
            self.store.commit(events)
            self._replica, self._has_written = changed, True
            if self.store.is_durable:
                changed.save()
        except BaseException:
            self.store.rollback()
            raise
        finally:
            self.lock.release()

    def close(self) -> None:
        with self.lock:
            if self._replica and self._has_written and self.store.is_durable:
                self._replica.save(closing=True)
            self.store.close()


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


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
