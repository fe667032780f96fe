"""One process's view of a study: what the log up to some event makes of the policy."""

import time
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.jit.fingerprint import SOURCE_DIGEST
from manyarms.core.protocol import Policy, attribute, feedback_sign
from manyarms.core.sampling import policy_stream
from manyarms.study.codecs import codec_of
from manyarms.study.events import ADD, ASK, CANCEL, RESULTS, RETIRE, TELL, Event, Snapshot, Ticket
from manyarms.study.learner import Agent
from manyarms.study.plan import Plan
from manyarms.study.storage import snapshot
from manyarms.study.storage.store import Store

_CODE = f"{SOURCE_DIGEST} numpy {np.__version__}"
_EVENTS_PER_SNAPSHOT = 128
_SECONDS_PER_SNAPSHOT = 0.25
# A large state is saved more rarely, so that its share of each event stays small.
_SNAPSHOT_BYTES_PER_EVENT = 3_000
_LARGEST_SNAPSHOT = 2**29


class Choice(NamedTuple):
    """An open ticket as the policy knows it. `action` is None if it cannot learn from it."""

    ticket: Ticket
    action: Any
    note: Any


class Replica:
    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._store = plan, store
        self._sign = feedback_sign(plan.policy, plan.goal)
        self.sequential: bool = attribute(plan.policy, Policy, "sequential")
        self._rng = policy_stream(plan.seed, attribute(plan.policy, Policy, "stream")).at_run(0)
        self.codec = codec_of(plan.space)
        self.number = self.tickets = 0
        self.pending: dict[int, Choice] = {}
        self.retired: set[int] = set()
        self._additions: list[Any] = []
        # A sequential policy's cancelled choice, which is still the one that it waits for.
        self._owed: tuple[Any, Any] | None = None
        self._start()
        self._saved_number, self._saved_bytes, self._unsaved_seconds = 0, 0, 0.0
        if saved := store.snapshot(_CODE):
            self._restore(saved)

    def _start(self) -> None:
        self._template = self._plan.start(self.codec.space)
        self.learner = Agent(self._template, self._sign)
        self._masked = True

    def available(self, allowed: Iterable[Any] | None = None) -> Any:
        """The mask of the members that are not retired and, if given, are among `allowed`."""
        mask = np.full(len(self.codec.space), allowed is None)
        mask[[self.codec.member(name) for name in allowed or ()]] = True
        mask[list(self.retired)] = False
        return mask

    def choose(self, context: Any, allowed: Any) -> Ticket:
        """Open the next ticket. The caller logs it."""
        began = time.perf_counter()
        restricted = allowed is not None or bool(self.retired)
        if (restricted or self._masked) and self.learner.can("available"):
            self.learner.state.available[:] = self.available(allowed)
        self._masked = restricted
        action, note = self._owed or self.learner.select(self._rng, self.codec.context(context))
        self._owed = None
        self.tickets += 1
        self.number += 1
        ticket = Ticket(self.tickets, self.codec.name(action), context)
        self.pending[ticket.id] = Choice(ticket, action, note)
        self._unsaved_seconds += time.perf_counter() - began
        return ticket

    def apply(self, event: Event) -> None:
        if event.kind == ASK:
            self._replay_ask(event)
            return
        began = time.perf_counter()
        if event.kind in (TELL, CANCEL):
            _, action, note = self.pending.pop(event.ticket or 0)
            if event.value is None:
                self._owed = (action, note) if self.sequential and action is not None else None
            elif action is not None:
                self.learner.update(action, event.value, note)
        elif event.kind == ADD:
            self._add(event)
        elif event.kind == RETIRE:
            self.retired.update(map(self.codec.member, event.detail))
        else:
            self._observe(event)
        self.number = event.number
        self._unsaved_seconds += time.perf_counter() - began

    def _replay_ask(self, event: Event) -> None:
        chosen = self.choose(event.context, event.detail)
        logged = self.codec.from_json(event.action)
        if chosen.action != logged:
            # Other code chose otherwise. The log stands.
            self.pending[chosen.id] = self._unasked(chosen._replace(action=logged))

    def _unasked(self, ticket: Ticket) -> Choice:
        if not self.learner.can("annotate"):
            warnings.warn(
                f"this version of {type(self._plan.policy).__name__} would have chosen other "
                "actions than the study's, and cannot learn from those; every result is kept",
                stacklevel=1,
            )
            return Choice(ticket, None, None)
        action = self.codec.action(ticket.action)
        note = self.learner.annotate(action, self.codec.context(ticket.context))
        return Choice(ticket, action, note)

    def _observe(self, event: Event) -> None:
        _, action, note = self._unasked(Ticket(0, event.action, event.context))
        if action is not None and event.value is not None:
            self.learner.update(action, event.value, note)

    def _add(self, event: Event) -> None:
        """Start a policy on the larger space, and teach it all the results so far."""
        self._additions.append(event.detail)
        self.codec = self.codec.extended(event.detail)
        self.retired -= {self.codec.member(name) for name, _ in event.detail}
        self._start()
        for past in self._store.events_after(0)[: event.number - 1]:
            if past.kind in RESULTS:
                self._observe(past)
        self.pending = {key: self._unasked(open_.ticket) for key, open_ in self.pending.items()}

    def save(self, closing: bool = False) -> None:
        """Leave a snapshot, if replaying the events since the last would cost more than that."""
        unsaved = self.number - self._saved_number
        due = unsaved >= _EVENTS_PER_SNAPSHOT and (
            unsaved * _SNAPSHOT_BYTES_PER_EVENT >= self._saved_bytes
        )
        slow = self._unsaved_seconds > _SECONDS_PER_SNAPSHOT
        if not (due or slow or (closing and unsaved)) or self._saved_bytes > _LARGEST_SNAPSHOT:
            return
        if saved := self.packed():
            self._store.keep(saved)

    def packed(self) -> Snapshot | None:
        """None if the state is too large to keep."""
        facts = [
            self.tickets,
            sorted(self.retired),
            self._rng.bit_generator.state,
            self.learner.has_just_chosen,
        ]
        tickets = [list(choice.ticket) for choice in self.pending.values()]
        choices = tuple(choice[1:] for choice in self.pending.values())
        parts = self.learner.state, self._owed, choices, facts, tickets
        data = snapshot.pack(parts, (self._template, None, None, None, None))
        # The additions come first, because they decide the template of the rest.
        data = snapshot.pack((self._additions, np.frombuffer(data, np.uint8)), None)
        self._saved_number, self._saved_bytes, self._unsaved_seconds = self.number, len(data), 0.0
        return Snapshot(self.number, _CODE, data) if len(data) <= _LARGEST_SNAPSHOT else None

    def _restore(self, saved: Snapshot) -> None:
        if (outer := snapshot.unpack(saved.data, None)) is None:
            return
        self._additions, inner = outer
        for addition in self._additions:
            self.codec = self.codec.extended(addition)
        if self._additions:
            self._start()
        template = self._template, None, None, None, None
        state, self._owed, choices, facts, tickets = snapshot.unpack(inner.data, template)
        self.tickets, retired, self._rng.bit_generator.state, has_just_chosen = facts
        self.learner = Agent(state, self._sign, has_just_chosen)
        self.retired = set(retired)
        for (key, action, context), choice in zip(tickets, choices, strict=True):
            self.pending[key] = Choice(Ticket(key, self.codec.from_json(action), context), *choice)
        self.number = self._saved_number = saved.number
        self._saved_bytes = len(saved.data)
