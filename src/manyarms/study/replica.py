"""One process's view of a study: its tickets, its members, and what the log makes of the policy."""

import time
import warnings
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Flags
from manyarms.core.errors import InputError
from manyarms.core.jit.fingerprint import SOURCE_DIGEST
from manyarms.core.jit.native import working_time
from manyarms.core.protocol import Policy, attribute, feedback_sign
from manyarms.core.sampling import policy_stream
from manyarms.data.results import Results
from manyarms.data.tally import spread
from manyarms.study.agent import Agent
from manyarms.study.avoidance import Avoidance
from manyarms.study.inputs import SKIPPED, InputUses
from manyarms.study.kinds import codec_of, kind_of
from manyarms.study.log import events as log
from manyarms.study.log.events import Event, Snapshot, Ticket
from manyarms.study.log.ledger import Columns, Extent, Ledger
from manyarms.study.plan import Plan
from manyarms.study.storage import snapshot
from manyarms.study.thinning import thinned

_CODE = f"{SOURCE_DIGEST} numpy {np.__version__}"
_EVENTS_PER_SNAPSHOT = 128
_SECONDS_PER_SNAPSHOT = 0.25
# A large state is saved more rarely, so that its share of each event stays small.
_SNAPSHOT_BYTES_PER_EVENT = 3_000
_SNAPSHOT_BYTES_PER_SECOND = 10**8
_LARGEST_SNAPSHOT = 2**29
# Beyond these, rebuilding in bulk is quicker than going through the events one by one.
_LONGEST_REPLAY, _LARGEST_IMPORT = 4_096, 256
_DRAWS_FOR_A_NEW_ACTION, _COMMON_OFFERS = 200, 64
# A late result is taught beside the 0 that it replaces, until such zeros are this share of all.
_SHARE_TAUGHT_TWICE = 0.01


class Choice(NamedTuple):
    """An action as the policy knows it, with its note."""

    action: Any
    note: Any


class Replica:
    """It follows the log event by event, and makes each choice again as the simulator would.

    A correction, an addition, an upgrade or a choice that comes out otherwise leaves it stale: it
    then keeps track of tickets alone, and rebuilds the policy from the standing results when that
    is next needed. A policy that cannot learn from any result is never stale, and always replays.
    """

    def __init__(self, plan: Plan, columns: Columns) -> None:
        self._plan, self._columns, self._store = plan, columns, columns.store
        self._sign = feedback_sign(plan.policy, plan.goal)
        self.sequential: bool = attribute(plan.policy, Policy, "sequential")
        self._stream = policy_stream(plan.seed, attribute(plan.policy, Policy, "stream"))
        self._rng = self._stream.at_run(0)
        self.codec = codec_of(plan.space)
        self.number = self.tickets = 0
        self.pending: dict[int, Ticket] = {}
        self.opened: dict[int, float] = {}
        """When each pending ticket was asked for."""
        self._oldest = 0
        """No ticket before this one is open."""
        self._has_totals = False
        self.retired: set[int] = set()
        self._additions: list[Any] = []
        self._ledger: Ledger | None = None
        self.input_uses: InputUses | None = None
        """In a study of outputs, from `count_inputs` until an event that it cannot follow."""
        self._replays_asks = True
        self._batch: set[Any] = set()
        self._agent: Agent | None = self._start()
        self.can = self._agent.can
        self._saved_number, self._saved_bytes, self._unsaved_seconds = 0, 0, 0.0
        if not self._restore(self._store.snapshot(_CODE)) and self.can("annotate"):
            self._skim()

    def _start(self) -> Agent:
        self._template = self._plan.start(self.codec.space)
        self._choices: dict[int, Choice] = {}
        # A sequential policy's cancelled choice, which is still the one that it waits for.
        self._owed: Choice | None = None
        self._masked, self._taught_twice = True, 0
        # Only once a trial has failed.
        self._avoidance: Avoidance | None = None
        return Agent(self._template, self._sign)

    def _skim(self) -> None:
        if (last := self._store.last_number()) > _LONGEST_REPLAY:
            self._agent = None
            tickets, self._has_totals, events = self._store.outline(last)
            self.follow(events)
            self.number, self.tickets = last, tickets
            self._unsaved_seconds = np.inf

    def overdue(self) -> list[int]:
        """The tickets that the log has as open, though the window has passed."""
        if self._plan.window is None or not self.opened:
            return []
        # Searching a dict from its front would pass over every key that was deleted.
        self._oldest = self._oldest or next(iter(self.opened))
        while self._oldest not in self.opened:
            self._oldest += 1
        latest, opened = time.time() - self._plan.window, self.opened
        still_open = (key for key in range(self._oldest, self.tickets + 1) if key in opened)
        return list(takewhile(lambda key: opened[key] <= latest, still_open))

    def expiries(self, overdue: Sequence[int]) -> list[Event]:
        """The events that close them with 0, each at the end of its window."""
        events = []
        for number, key in enumerate(overdue, self.number + 1):
            ticket, end = self.pending[key], self.opened[key] + (self._plan.window or 0.0)
            fields = key, ticket.action, None, log.EXPIRED, 0.0, ticket.tags
            events.append(Event(number, log.TELL, end, *fields))
        return events

    def ledger(self, as_logged: bool = False) -> Ledger:
        """Every event so far must have been committed. It is one object until something changes.

        Unless it is `as_logged`, overdue tickets have their 0, so a reader need not write.
        """
        overdue, last = [] if as_logged else self.overdue(), self._ledger
        if last is None or (last.upto, len(last.overdue)) != (self.number, len(overdue)):
            pending = list(self.pending.values())[len(overdue) :]
            extent = Extent(self.number, self._has_totals, pending, self.expiries(overdue))
            self._ledger = last = Ledger(self._columns, self.codec, extent)
        return last

    def lessons(self) -> Results:
        """What a policy is taught: single results, in the order of their asks."""
        results = self.ledger(as_logged=True).results_as_asked()
        if not (self._has_totals and len(results)):
            return results
        return thinned(results, self._plan.facts.get("bounds"), self._plan.seed)

    def count_inputs(self) -> None:
        """Every event so far must have been committed."""
        uses = InputUses(self.codec.space.lookup, self._plan.seed)
        every = self.ledger().every_outcome()
        for duel, tags, lacks_result in zip(every.names, every.tags, every.failed, strict=True):
            uses.add(duel, tags, SKIPPED if lacks_result else 1.0)
        for ticket in self.pending.values():
            uses.add(ticket.action, ticket.tags)
        self.input_uses = uses

    @property
    def is_stale(self) -> bool:
        return self._agent is None

    def agent(self) -> Agent:
        """The policy, with all that it can know. A stale one needs every event to be committed."""
        if self._agent is None:
            self._agent = self._rebuilt()
        return self._agent

    def _rebuilt(self) -> Agent:
        agent, ledger = self._start(), self.ledger(as_logged=True)
        self._teach(agent, self.lessons())
        if len(failures := ledger.failures()):
            self._teach_failures(agent, failures)
        for key, ticket in self.pending.items():
            self._choices[key] = self._awaited(agent, ticket.action, ticket.context)
        self._move_stream_on()
        self._unsaved_seconds = np.inf
        return agent

    def _teach(self, agent: Agent, results: Results) -> None:
        if self.can("learn_within") and results.offer_codes.any():
            codes, firsts, counts = np.unique(
                results.offer_codes, return_index=True, return_counts=True
            )
            common = np.lexsort((-counts, codes == 0))[
                : min(_COMMON_OFFERS, np.count_nonzero(codes))
            ]
            places = spread(np.arange(len(common)), codes[common], codes[-1] + 1, -1)
            masks = [self.available(offer) for offer in results.offers[firsts[common]]]
            agent.learn_within(results.actions, results.values, masks, places[results.offer_codes])
        elif len(results):
            agent.learn(results.actions, results.values, results.contexts)

    def _teach_failures(self, agent: Agent, failures: Results) -> None:
        if self.can("fail"):
            contexts = failures.given_contexts
            for row, name in enumerate(failures.names):
                choice = self._awaited(agent, name, None if contexts is None else contexts[row])
                agent.withdraw(*choice, failed=True)
        if avoidance := self._new_avoidance():
            trials, self._avoidance = self.ledger(as_logged=True).trials(), avoidance
            avoidance.learn(trials.actions, trials.contexts, trials.failed)

    def _new_avoidance(self) -> Avoidance | None:
        """None if the policy cannot be steered."""
        kind, codec = kind_of(self.codec.space).avoidance, self.codec
        can_steer = self.can("annotate") and (self.can("available") or not codec.has_members)
        return kind(codec.space) if kind and can_steer else None

    def _move_stream_on(self) -> None:
        """To random numbers that no earlier event has used."""
        self._rng = self._stream.at_run(self.number)

    def _awaited(self, agent: Agent, name: Any, context: Any) -> Choice:
        action = self.codec.action(name)
        return Choice(action, agent.annotate(action, self.codec.context(context)))

    def available(self, allowed: Iterable[Any] | None = None) -> Any:
        """The mask of the members that are not retired and, if given, are among `allowed`."""
        mask = np.full(len(self.codec.space), allowed is None)
        mask[[self.codec.member(name) for name in allowed or ()]] = True
        mask[list(self.retired)] = False
        return mask

    def _offer(self, agent: Agent, allowed: Any, context: Any, avoids: bool = True) -> None:
        restricted = allowed is not None or bool(self.retired or self._batch or self._avoidance)
        if (restricted or self._masked) and self.can("available"):
            offered = self.available(allowed)
            offered[[arm for arm in self._batch if type(arm) is int]] = False
            agent.state.available[:] = self._workable(offered, context) if avoids else offered
        self._masked = restricted

    def _workable(self, offered: Flags, context: Any) -> Flags:
        return self._avoidance.narrow(offered, context) if self._avoidance else offered

    def _select(self, agent: Agent, context: Any) -> tuple[Choice, Any]:
        """The policy's choice, and the action that it stands for."""
        if self.codec.offers_rows and (self._batch or self._avoidance):
            offered = np.ones(len(context), bool)
            offered[list(self._batch)] = False
            rows = np.flatnonzero(self._workable(offered, context))
            choice = Choice(*agent.select(self._rng, context[rows]))
            return choice, int(rows[choice.action])
        choice = Choice(*agent.select(self._rng, context))
        if self._avoidance and (other := self._avoidance.substitute(choice.action)) is not None:
            agent.withdraw(*choice, failed=False)
            choice = Choice(other, agent.annotate(other, context))
        return choice, choice.action

    def choose(self, context: Any, detail: Any) -> Ticket:
        """The next ticket, which the caller logs and passes to `open`."""
        began, agent = working_time(), self.agent()
        allowed, unlike = log.ask_limits(detail)
        if not unlike:
            self._batch.clear()
        shown, repeats = self.codec.context(context), []
        self._offer(agent, allowed, shown)
        while True:
            choice, action = (
                (self._owed, self._owed.action) if self._owed else self._select(agent, shown)
            )
            name = self.codec.name(action)
            mark = action if type(action) is int else str(name)
            if mark not in self._batch:
                break
            # Left open for now, the repeats push a policy elsewhere.
            repeats.append(choice)
            if len(repeats) == _DRAWS_FOR_A_NEW_ACTION // 2:
                self._offer(agent, allowed, shown, avoids=False)
            if len(repeats) == _DRAWS_FOR_A_NEW_ACTION:
                raise InputError(
                    f"{type(self._plan.policy).__name__} finds only {unlike} different actions to "
                    "try; ask for fewer, or without distinct"
                )
        probability = None if unlike else agent.probability(*choice)
        for repeat in repeats:
            agent.withdraw(*repeat, failed=False)
        self._batch.add(mark)
        self._owed, self._choices[self.tickets + 1] = None, choice
        self._unsaved_seconds += working_time() - began
        return Ticket(self.tickets + 1, name, context, probability)

    def ticket_of(self, ask: Event) -> Ticket:
        action = self.codec.from_json(ask.action)
        return Ticket(ask.ticket or 0, action, ask.context, ask.probability, ask.tags)

    def open(self, ask: Event) -> Ticket:
        ticket = self.ticket_of(ask)
        self.number, self.tickets = ask.number, ticket.id
        self.pending[ticket.id], self.opened[ticket.id] = ticket, ask.time
        if self.input_uses:
            self.input_uses.add(ticket.action, ticket.tags)
        return ticket

    def follow(self, events: Sequence[Event]) -> None:
        """Take in what was logged, or is about to be."""
        began = working_time()
        if len(events) > _LARGEST_IMPORT:
            unasked = sum(event.kind == log.OBSERVE for event in events)
            if unasked > max(_LARGEST_IMPORT, self.number // 20):
                self._go_stale()
        for event in events:
            if event.kind not in (log.ASK, *log.CLOSINGS):
                self.input_uses = None
            if event.kind == log.ASK:
                self._follow_ask(event)
            elif event.kind in log.CLOSINGS:
                self._close(event)
            elif event.total:
                self._has_totals = True
                self._go_stale()
            elif event.kind == log.OBSERVE:
                self._observe(event)
            elif event.kind == log.RETIRE:
                self.retired.update(map(self.codec.member, event.detail))
            elif event.kind == log.ADD:
                self._add(event.detail)
                self.retired -= {self.codec.member(name) for name, *_ in event.detail}
            elif event.detail == log.LATE and event.value is not None:
                self._take_late(event)
            elif event.kind in log.CORRECTIONS:
                self._go_stale()
            else:
                raise KeyError(event.kind)
            self.number = event.number
        self._unsaved_seconds += working_time() - began

    def _observe(self, event: Event) -> None:
        if self._agent and self.can("annotate"):
            action, note = self._awaited(self._agent, event.action, event.context)
            self._agent.update(action, event.value or 0.0, note)
            if self._avoidance:
                self._avoidance.add(action, self.codec.context(event.context), failed=False)

    def _take_late(self, event: Event) -> None:
        """No policy can unlearn a 0, and a rebuild for each late result would slow every ask."""
        if event.value == 0:
            return
        self._taught_twice += 1
        # On a box, two results at one point would pass for noise.
        if self.codec.has_members and self._taught_twice <= _SHARE_TAUGHT_TWICE * self.tickets:
            self._observe(event)
        else:
            self._go_stale()

    def _go_stale(self) -> None:
        if self.can("annotate"):
            self._agent = None

    def _add(self, additions: list[Any]) -> None:
        self._additions.append(additions)
        self.codec = self.codec.extended(additions)
        self._go_stale()

    def _follow_ask(self, ask: Event) -> None:
        if self._agent and self._replays_asks:
            try:
                agrees = self.choose(ask.context, ask.detail).action == self.codec.from_json(
                    ask.action
                )
            except InputError:
                agrees = False
            if not agrees:
                self._part_from_log(ask)
        elif self._agent:
            self._choices[ask.ticket or 0] = self._awaited(self._agent, ask.action, ask.context)
            self.number = ask.number
            self._move_stream_on()
        self.open(ask)

    def _part_from_log(self, ask: Event) -> None:
        """Other code, or a replica rebuilt at another time, chose otherwise. The log stands."""
        self._choices.pop(ask.ticket or 0, None)
        if self.can("annotate"):
            self._agent, self._replays_asks = None, False
        else:
            warnings.warn(
                f"this version of {type(self._plan.policy).__name__} would have chosen other "
                "actions than the study's, and cannot learn from those; every result is kept",
                stacklevel=1,
            )

    def _was_asked_for(self, closing: Event) -> bool:
        """A sheet may say that something else was run, or bring a failure that had no ticket."""
        ticket = self.pending.get(closing.ticket or 0)
        return ticket is not None and ticket.action == self.codec.from_json(closing.action)

    def _close(self, event: Event) -> None:
        key = event.ticket or 0
        if event.detail is not None and not self._was_asked_for(event):
            self.input_uses = None
            self._go_stale()
            if not key:
                return
        context = self.pending.pop(key).context
        del self.opened[key]
        if self.input_uses and event.value is None:
            self.input_uses.add(event.action, event.tags, SKIPPED - 1.0)
        choice = self._choices.pop(key, None)
        if self._agent is None or choice is None:
            return
        if event.kind == log.FAIL and not self._avoidance and self._new_avoidance():
            # It must also know where trials have worked, which a rebuild tells it.
            self._agent = None
            return
        if self._avoidance and event.kind != log.CANCEL:
            action, shown = self.codec.action(event.action), self.codec.context(context)
            self._avoidance.add(action, shown, failed=event.value is None)
        if event.value is not None:
            self._agent.update(choice.action, event.value, choice.note)
        elif self.sequential:
            self._owed = choice
        elif not self._agent.withdraw(*choice, failed=event.kind == log.FAIL):
            self._go_stale()

    def save(self, closing: bool = False) -> None:
        """Leave a snapshot, if replaying the events since the last would cost more than that."""
        unsaved = self.number - self._saved_number
        size = max(self._saved_bytes, self._agent.size if self._agent else 0)
        due = unsaved >= max(_EVENTS_PER_SNAPSHOT, size / _SNAPSHOT_BYTES_PER_EVENT)
        cost = size / _SNAPSHOT_BYTES_PER_SECOND
        slow = self._unsaved_seconds > _SECONDS_PER_SNAPSHOT + cost
        cheap = closing and unsaved and cost < _SECONDS_PER_SNAPSHOT / 4
        if not (due or slow or cheap) or self._saved_bytes > _LARGEST_SNAPSHOT:
            return
        if saved := self.packed():
            self._store.keep(saved)

    def packed(self) -> Snapshot | None:
        """None if the state is too large to keep."""
        tickets = [[self.opened[key], *ticket] for key, ticket in self.pending.items()]
        ledger = [self.tickets, self._has_totals, sorted(self.retired), self._additions, tickets]
        policy = b""
        if agent := self._agent:
            stream = self._rng.bit_generator.state
            facts = [list(self._choices), stream, agent.has_just_chosen, self._taught_twice]
            record = self._avoidance and self._avoidance.record
            parts = agent.state, self._owed, tuple(self._choices.values()), facts, record
            policy = snapshot.pack(parts, (self._template, None, None, None, None))
        # The ledger comes first, because its additions decide the template of the policy.
        data = snapshot.pack((ledger, np.frombuffer(policy, np.uint8)), None)
        self._saved_number, self._saved_bytes, self._unsaved_seconds = self.number, len(data), 0.0
        return Snapshot(self.number, _CODE, data) if len(data) <= _LARGEST_SNAPSHOT else None

    def _restore(self, saved: Snapshot | None) -> bool:
        if saved is None or (outer := snapshot.unpack(saved.data, None)) is None:
            return False
        (self.tickets, self._has_totals, retired, additions, tickets), policy = outer
        for each in additions:
            self._add(each)
        self.retired, self._agent = set(retired), None
        for opened, key, action, *rest in tickets:
            self.pending[key] = Ticket(key, self.codec.from_json(action), *rest)
            self.opened[key] = opened
        if len(policy):
            if additions:
                self._start()
            avoidance = self._new_avoidance()
            template = self._template, None, None, None, avoidance and avoidance.record
            state, owed, choices, facts, record = snapshot.unpack(policy.data, template)
            if avoidance and record:
                self._avoidance, avoidance.record = avoidance, record
            keys, self._rng.bit_generator.state, has_just_chosen, self._taught_twice = facts
            self._agent, self._owed = (
                Agent(state, self._sign, has_just_chosen),
                owed and Choice(*owed),
            )
            self._choices = dict(zip(keys, map(Choice._make, choices), strict=True))
        self.number = self._saved_number = saved.number
        self._saved_bytes = len(saved.data)
        return True
