"""The rules of tickets and results: what each write may do, and the events that it logs."""

import math
import operator
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from manyarms.core.errors import Conflict, InputError, UnknownTicket
from manyarms.core.text import require_unicode
from manyarms.study.inputs import INPUT, has_inputs
from manyarms.study.log import events as log
from manyarms.study.log.events import Event, Row, Ticket
from manyarms.study.log.journal import Journal
from manyarms.study.log.tags import checked_tags
from manyarms.study.replica import Replica

MAX_KEY = 200

Outcome = TypeVar("Outcome")


class Taken(NamedTuple):
    """What became of a table's rows."""

    told: int
    observed: int
    skipped: int


def _is_same(value: float, held: float | None) -> bool:
    """A spreadsheet keeps fifteen digits, and may save fewer."""
    return held is not None and math.isclose(value, held, rel_tol=1e-9)


def _fate(last: Event) -> str:
    if last.value is not None:
        return f"already has the result {last.value}; to change it, use amend"
    if last.kind == log.CANCEL:
        return "was cancelled; give its result with observe, or tell it with late=True"
    return f"{'was retracted' if last.kind == log.RETRACT else 'failed'}; to change that, use amend"


class Transaction:
    """Each method checks everything before it records anything."""

    def __init__(self, journal: Journal, replica: Replica) -> None:
        self._journal, self._replica, self._codec = journal, replica, replica.codec
        self._policy = type(journal.plan.policy).__name__

    def _record(self, kind: str, **fields: Any) -> Event:
        event = Event(self._replica.number + 1, kind, time.time(), **fields)
        self._journal.record(self._replica, [event])
        return event

    def _require(self, what: str, *abilities: str) -> None:
        if not all(map(self._replica.can, abilities)):
            raise InputError(f"{self._policy} cannot {what}{self._codec.advice}")

    def require_parallel(self, tickets: int) -> None:
        if self._replica.sequential and tickets > 1:
            raise InputError(
                f"{self._policy} needs each result before it can choose again, "
                f"so it cannot have {tickets} tickets open{self._codec.advice}"
            )

    def _earlier(self, key: str | None, kind: str) -> Event | None:
        """What an earlier request with this key logged."""
        if key is None:
            return None
        if not (isinstance(key, str) and 0 < len(key) <= MAX_KEY and key.isprintable()):
            raise InputError(f"key must be printable text of 1 to {MAX_KEY} characters")
        found = self._journal.find("request", key)
        if found and found[0].kind != kind:
            raise Conflict(f"the key {key!r} was used for another kind of request")
        return found[0] if found else None

    def ask(
        self, count: int, context: Any, available: Any, distinct: bool, tags: Any, key: str | None
    ) -> list[Ticket]:
        replica, codec, journal = self._replica, self._codec, self._journal
        context, tags = codec.plain_context(context), checked_tags(tags, codec)
        if tags and INPUT in tags and has_inputs(codec.space):
            raise InputError("a study of outputs chooses each ticket's input itself")
        if first := self._earlier(key, log.ASK):
            return self._asked_before(first, count, context)
        self.require_parallel(len(replica.pending) + count)
        if available is not None:
            available = codec.member_names(available)
            self._require("limit its choice", "available")
            codec.require_enough(int(replica.available(available).sum()), "are available")
        if distinct and codec.space.family != "dueling" and hasattr(codec.space, "__len__"):
            arms = int(replica.available(available).sum())
            if count > arms:
                raise InputError(f"{count} distinct arms were asked for, and {arms} are available")
        if has_inputs(codec.space) and replica.input_uses is None:
            journal.require_committed()
            replica.count_inputs()
        now, tickets = time.time(), []
        for place in range(count):
            detail = log.ask_detail(available, place if distinct else 0)
            ticket = journal.choose(replica, context, detail)
            if replica.input_uses:
                tags = (tags or {}) | replica.input_uses.choose(ticket.action)
            ask = Event(
                replica.number + 1,
                log.ASK,
                now,
                *ticket[:3],
                detail=detail,
                tags=tags,
                probability=ticket.probability,
                request=None if place else key,
            )
            tickets.append(journal.open(replica, ask))
        return tickets

    def _asked_before(self, first: Event, count: int, context: Any) -> list[Ticket]:
        events = self._journal.store.events_after(first.number - 1, count + 1)
        asks = [each for each in events if (each.kind, each.time) == (log.ASK, first.time)]
        if len(asks) != count or first.context != context:
            raise Conflict(f"the key {first.request!r} was used for another ask")
        return list(map(self._replica.ticket_of, asks))

    def _look_up(self, ticket: Any) -> tuple[Ticket, list[Event]]:
        """The ticket, and the event that closed it followed by its corrections, if any."""
        try:
            key = ticket.id if isinstance(ticket, Ticket) else operator.index(ticket)
        except TypeError:
            raise InputError(f"a ticket's id is a whole number, not {ticket!r}") from None
        replica, events = self._replica, []
        if (own := replica.pending.get(key)) is None:
            if 0 < key <= replica.tickets:
                events = list(self._journal.find("ticket", key))
            elif 0 < -key <= replica.number:
                self._journal.require_committed()
                (event,) = self._journal.store.events_after(-key - 1, 1)
                events = [event] if event.kind == log.OBSERVE else []
            if not events:
                raise UnknownTicket(f"there is no ticket {key}; {replica.tickets} have been issued")
            events += self._journal.find("target", key)
            own = Ticket(key, self._codec.from_json(events[0].action))
        if isinstance(ticket, Ticket) and ticket.action != own.action:
            raise Conflict(f"ticket {key} of this study is {own.action!r}, not {ticket.action!r}")
        return own, events

    def _feedback(self, ticket: Ticket, value: Any, winner: Any) -> float:
        try:
            return self._codec.feedback(ticket.action, value, winner)
        except InputError as error:
            raise InputError(f"ticket {ticket.id}: {error}") from None

    def _close(self, kind: str, ticket: Ticket, tags: Any = None, **fields: Any) -> None:
        if ticket.tags and tags and tags.get(INPUT, asked := ticket.tags.get(INPUT)) != asked:
            raise Conflict(f"ticket {ticket.id} is for the input {asked!r}, not {tags[INPUT]!r}")
        tags = ticket.tags | tags if ticket.tags and tags else tags or ticket.tags
        self._record(kind, ticket=ticket.id, action=ticket.action, tags=tags, **fields)

    def tell(self, ticket: Any, value: Any, winner: Any, tags: Any, late: bool) -> None:
        own, events = self._look_up(ticket)
        value, tags = self._feedback(own, value, winner), checked_tags(tags, self._codec)
        if not events:
            self._close(log.TELL, own, tags, value=value)
        elif late and events[-1].kind == log.CANCEL:
            if tags:
                raise Conflict(f"ticket {own.id} was cancelled, and can take no more tags")
            self._record(log.AMEND, target=own.id, value=value)
        elif value not in (events[0].value, events[-1].value):
            raise Conflict(f"ticket {own.id} {_fate(events[-1])}")
        elif tags and not tags.items() <= (events[0].tags or {}).items():
            raise Conflict(
                f"ticket {own.id} already has this result, with the tags {events[0].tags}"
            )

    def cancel(self, ticket: Any) -> None:
        own, events = self._look_up(ticket)
        if not events:
            self._close(log.CANCEL, own)
        elif events[-1].value is not None:
            raise Conflict(
                f"ticket {own.id} already has the result {events[-1].value}; retract removes it"
            )

    def fail(self, ticket: Any, reason: str) -> bool:
        """Whether it was a correction, like `amend` and `retract`."""
        own, events = self._look_up(ticket)
        if not events:
            self._close(log.FAIL, own, detail=reason)
        elif events[-1].value is not None or events[-1].kind in (log.RETRACT, log.CANCEL):
            self._require_result(own, events)
            self._record(log.AMEND, target=own.id, detail=reason)
            return True
        return False

    def _require_result(self, ticket: Ticket, events: list[Event]) -> None:
        if not events:
            raise Conflict(f"ticket {ticket.id} has no result yet; tell or cancel it")
        if events[-1].kind == log.CANCEL:
            raise Conflict(f"ticket {ticket.id} {_fate(events[-1])}")

    def amend(self, ticket: Any, value: Any, winner: Any) -> bool:
        own, events = self._look_up(ticket)
        self._require_result(own, events)
        if changes := (value := self._feedback(own, value, winner)) != events[-1].value:
            self._record(log.AMEND, target=own.id, value=value)
        return changes

    def retract(self, ticket: Any) -> bool:
        own, events = self._look_up(ticket)
        self._require_result(own, events)
        if changes := events[-1].kind != log.RETRACT:
            self._record(log.RETRACT, target=own.id)
        return changes

    def expire(self, before: float, value: Any, tagged: str | None) -> int:
        replica = self._replica
        old = [replica.pending[key] for key, opened in replica.opened.items() if opened <= before]
        old = [ticket for ticket in old if tagged is None or tagged in (ticket.tags or ())]
        if value is not None:
            value = self._codec.feedback((), value, None)
        for ticket in old:
            self._close(log.CANCEL if value is None else log.TELL, ticket, value=value)
        return len(old)

    def observe(
        self, action: Any, value: Any, winner: Any, context: Any, tags: Any, key: str | None
    ) -> int:
        action, value, context = self._codec.result(action, value, winner, context)
        tags = checked_tags(tags, self._codec)
        if earlier := self._earlier(key, log.OBSERVE):
            held = self._codec.from_json(earlier.action), earlier.value, earlier.context
            if held != (action, value, context):
                raise Conflict(f"the key {key!r} was used for another result")
            return earlier.id
        self._require("learn from results that it did not ask for", "annotate")
        fields = {"action": action, "value": value, "context": context, "tags": tags}
        return self._record(log.OBSERVE, request=key, **fields).id

    def take(self, rows: Sequence[Row], request: str | None) -> Taken:
        """This study's own rows answer their tickets, unless already held. Others are observed."""
        if self._earlier(request, log.OBSERVE):
            return Taken(0, 0, len(rows))
        replica, study, now = self._replica, self._journal.plan.id, time.time()
        is_own = [row.study == study and row.ticket is not None for row in rows]
        held = self._held() if any(is_own) else {}
        events: list[Event] = []
        for row, own in zip(rows, is_own, strict=True):
            number, key = replica.number + len(events) + 1, row.ticket or 0
            if not own:
                when = now if row.time is None else row.time
                fields = row.action, row.context, None, row.value, row.tags, row.probability
                events.append(Event(number, log.OBSERVE, when, None, *fields))
            elif key in held and any(_is_same(row.value, value) for value in held[key]):
                continue
            elif key in replica.pending and key not in held:
                ticket = replica.pending[key]
                tags = (ticket.tags or {}) | (row.tags or {}) or None
                events.append(
                    Event(number, log.TELL, now, key, ticket.action, value=row.value, tags=tags)
                )
                held[key] = (row.value,)
            elif key in replica.pending:
                raise Conflict(f"ticket {key} is given both {held[key][0]} and {row.value}")
            else:
                last = (earlier := self._look_up(key)[1])[-1]
                if any(_is_same(row.value, each.value) for each in earlier):
                    continue
                if last.kind != log.CANCEL or not math.isnan(held[key][-1]):
                    raise Conflict(f"the table gives {row.value}, but ticket {key} {_fate(last)}")
                # The work was done after all, and was paid for.
                events.append(Event(number, log.AMEND, now, target=key, value=row.value))
                held[key] = (row.value,)
        if observed := len(rows) - sum(is_own):
            self._require("learn from results that it did not ask for", "annotate")
        if events:
            events[0] = events[0]._replace(request=request)
            self._journal.record(replica, events)
        return Taken(len(events) - observed, observed, len(rows) - len(events))

    def _held(self) -> dict[int, tuple[float, ...]]:
        """The first and the present value of each id that is not open."""
        self._journal.require_committed()
        results = self._replica.results()
        values = zip(results.values_as_told.tolist(), results.values_now.tolist(), strict=True)
        return dict(zip(results.all_ids.tolist(), values, strict=True))

    def add(self, name: Any, features: Any) -> None:
        self._require("take new arms or items", "available", "annotate")
        additions = self._codec.additions(name, features, self._replica.retired)
        require_unicode(additions, "the name or content")
        self._journal.plan.start(self._codec.extended(additions).space)
        self._record(log.ADD, detail=additions)

    def retire(self, names: Any) -> None:
        self._require("retire arms or items", "available")
        names = self._codec.member_names(names)
        left = self._replica.available() & ~self._replica.available(names)
        self._codec.require_enough(int(left.sum()), "would be left")
        self._record(log.RETIRE, detail=names)


def transact(
    journal: Journal, method: Callable[..., Outcome], *arguments: Any, mark: Any = None
) -> Outcome:
    """Commit one call of a method of `Transaction`."""
    return journal.write(lambda replica: method(Transaction(journal, replica), *arguments), mark)
