"""The rules of tickets and results: what each write may do, and the events that it logs."""

import time
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

from manyarms.core.errors import Conflict, InputError, located
from manyarms.core.text import require_unicode
from manyarms.study.inputs import INPUT, has_inputs
from manyarms.study.kinds import advice_for
from manyarms.study.log import events as log
from manyarms.study.log.events import Event, Row, Tags, Ticket
from manyarms.study.log.fates import Fate, fate_of
from manyarms.study.log.journal import Journal
from manyarms.study.log.restating import amended, restates
from manyarms.study.log.sameness import contents, is_same_call, new_stamp, plain
from manyarms.study.log.tags import checked_tags
from manyarms.study.log.taking import Taking
from manyarms.study.replica import Replica

MAX_KEY = 200
_UNASKED = "learn from results that it did not ask for"

Outcome = TypeVar("Outcome")


class Taken(NamedTuple):
    """What became of a table's rows."""

    told: int
    observed: int
    skipped: int


def _reused(key: str | None) -> Conflict:
    return Conflict(f"the key {key!r} was used for another request; give each its own")


def _is_unnamed(event: Event) -> bool:
    is_single = not restates(event.total, event.tags)
    return event.kind == log.OBSERVE and event.origin is None and is_single


def _require_same_input(ticket: int, asked: Tags | None, told: Tags | None) -> None:
    if asked and told and told.get(INPUT, given := asked.get(INPUT)) != given:
        raise Conflict(f"ticket {ticket} is for the input {given!r}, not {told[INPUT]!r}")


def _require_result(fate: Fate) -> None:
    if not fate.events:
        raise Conflict(f"ticket {fate.ticket.id} has no result yet; tell or cancel it")
    if fate.events[-1].kind == log.CANCEL:
        raise Conflict(str(fate))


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
            raise InputError(f"{self._policy} cannot {what}{advice_for(self._codec.space)}")

    def require_parallel(self, tickets: int) -> None:
        if self._replica.sequential and tickets > 1:
            raise InputError(
                f"{self._policy} needs each result before it can choose again, "
                f"so it cannot have {tickets} tickets open{advice_for(self._codec.space)}"
            )

    def _earlier(self, key: str | None, expected: int) -> list[Event]:
        """What an earlier call with this key logged, or enough to show that it logged more."""
        if key is None:
            return []
        if not (isinstance(key, str) and 0 < len(key) <= MAX_KEY and key.isprintable()):
            raise InputError(f"key must be printable text of 1 to {MAX_KEY} characters")
        if not (found := self._journal.find("request", key)):
            return []
        # Without a stamp, the call's end is not certain.
        first, most = found[0], expected if found[0].stamp is None else expected + 1
        later = self._journal.store.events_after(first.number - 1, max(most, 1))[1:]
        return [first, *takewhile(lambda event: is_same_call(first, event), later)]

    def ask(
        self,
        count: int,
        context: Any,
        available: Any,
        distinct: bool,
        tags: Any,
        key: str | None,
        stamp: int | None = None,
    ) -> list[Ticket]:
        replica, codec, journal = self._replica, self._codec, self._journal
        context, tags = codec.plain_context(context), checked_tags(tags, codec)
        if tags and INPUT in tags and has_inputs(codec.space):
            raise InputError("a study of outputs chooses each ticket's input itself")
        available = None if available is None else codec.member_names(available)
        if earlier := self._earlier(key, count):
            unlike = count - 1 if distinct else 0
            if len(earlier) != count or not self._asks_for(
                earlier[-1], context, available, unlike, tags
            ):
                raise _reused(key)
            return list(map(replica.ticket_of, earlier))
        self.require_parallel(len(replica.pending) + count)
        if available is not None:
            self._require("limit its choice", "available")
            codec.require_enough(int(replica.available(available).sum()), "are available")
        if distinct and (codec.offers_rows or (codec.has_members and not codec.is_duel)):
            arms = len(context) if codec.offers_rows else int(replica.available(available).sum())
            if count > arms:
                raise InputError(f"{count} distinct arms were asked for, and {arms} are available")
        if has_inputs(codec.space) and replica.input_uses is None:
            journal.require_committed()
            replica.count_inputs()
        now, tickets = time.time(), []
        stamp = new_stamp() if stamp is None else stamp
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
                stamp=stamp,
            )
            tickets.append(journal.open(replica, ask))
        return tickets

    def _asks_for(
        self, ask: Event, context: Any, available: list[str] | None, unlike: int, tags: Tags | None
    ) -> bool:
        if ask.kind != log.ASK:
            return False
        offer, was_unlike = log.ask_limits(ask.detail)
        given = dict(ask.tags or {})
        if has_inputs(self._codec.space):
            given.pop(INPUT, None)
        return (
            plain(ask.context) == plain(context)
            and (offer and set(offer)) == (available and set(available))
            and (was_unlike, given) == (unlike, tags or {})
        )

    def _fate(self, ticket: Any) -> Fate:
        return fate_of(self._journal, self._replica, ticket)

    def _feedback(self, ticket: Ticket, value: Any, winner: Any) -> float:
        try:
            return self._codec.feedback(ticket.action, value, winner)
        except InputError as error:
            raise InputError(f"ticket {ticket.id}: {error}") from None

    def _close(
        self,
        kind: str,
        ticket: Ticket,
        tags: Tags | None = None,
        value: float | None = None,
        detail: str | None = None,
    ) -> None:
        if ticket.tags and tags:
            _require_same_input(ticket.id, ticket.tags, tags)
            tags = ticket.tags | tags
        fields = ticket.id, ticket.action, None, detail, value, tags or ticket.tags
        event = Event(self._replica.number + 1, kind, time.time(), *fields)
        self._journal.record(self._replica, [event])

    def tell(self, ticket: Any, value: Any, winner: Any, tags: Any, late: bool) -> bool:
        """Whether it replaced a value, like `amend`."""
        own, events = fate = self._fate(ticket)
        value, tags = self._feedback(own, value, winner), checked_tags(tags, self._codec)
        if not events:
            self._close(log.TELL, own, tags, value)
        elif self._journal.plan.window and fate.has_expired and events[-1].value == 0:
            self._record_late(own, value, tags)
            return bool(value)
        elif late and fate.takes_a_late_result:
            _require_same_input(own.id, fate.tags, tags)
            self._record(log.AMEND, target=own.id, value=value, tags=tags)
            return fate.has_expired
        elif value not in fate.values_told:
            raise Conflict(str(fate))
        elif tags and not tags.items() <= fate.tags.items():
            raise Conflict(f"ticket {own.id} already has this result, with the tags {fate.tags}")
        return False

    def _record_late(self, ticket: Ticket, value: float, tags: Tags | None) -> None:
        """With its action and context, so that a policy can learn it without a rebuild."""
        context = self._journal.store.ask_of(ticket.id).context if self._codec.has_context else None
        fields = {"action": ticket.action, "context": context, "value": value, "tags": tags}
        self._record(log.AMEND, target=ticket.id, detail=log.LATE, **fields)

    def cancel(self, ticket: Any) -> None:
        own, events = self._fate(ticket)
        if not events:
            self._close(log.CANCEL, own)
        elif events[-1].value is not None:
            raise Conflict(
                f"ticket {own.id} already has the result {events[-1].value}; retract removes it"
            )

    def fail(self, ticket: Any, reason: str) -> bool:
        """Whether it was a correction, like `amend` and `retract`."""
        own, events = fate = self._fate(ticket)
        require_unicode(reason, "the reason")
        if not events:
            self._close(log.FAIL, own, detail=reason)
        elif events[-1].value is not None or events[-1].kind in (log.RETRACT, log.CANCEL):
            _require_result(fate)
            self._record(log.AMEND, target=own.id, detail=reason)
            return True
        return False

    def amend(self, ticket: Any, value: Any, winner: Any) -> bool:
        _require_result(fate := self._fate(ticket))
        value = self._feedback(fate.ticket, value, winner)
        changes: bool = value != fate.events[-1].value
        if changes:
            with located(f"result {fate.ticket.id}"):
                total = amended(fate.last_result, value)
            self._record(log.AMEND, target=fate.ticket.id, value=value, **total._asdict())
        return changes

    def retract(self, ticket: Any) -> bool:
        _require_result(fate := self._fate(ticket))
        if changes := fate.events[-1].kind != log.RETRACT:
            self._record(log.RETRACT, target=fate.ticket.id)
        return changes

    def expire(self, before: float, value: Any, tagged: str | None) -> int:
        replica = self._replica
        old = [replica.pending[key] for key, opened in replica.opened.items() if opened <= before]
        old = [ticket for ticket in old if tagged is None or tagged in (ticket.tags or ())]
        if value is not None:
            value = self._codec.feedback((), value, None)
        for ticket in old:
            if value is None:
                self._close(log.CANCEL, ticket)
            else:
                self._close(log.TELL, ticket, value=value, detail=log.EXPIRED)
        return len(old)

    def observe(
        self, action: Any, value: Any, winner: Any, context: Any, tags: Any, key: str | None
    ) -> int:
        action, value, context = self._codec.result(action, value, winner, context)
        fields = {"action": action, "value": value, "context": context}
        fields["tags"] = checked_tags(tags, self._codec)
        if earlier := self._earlier(key, 1):
            if list(map(contents, earlier)) != [contents(Event(0, log.OBSERVE, 0.0, **fields))]:
                raise _reused(key)
            return earlier[0].id
        self._require(_UNASKED, "annotate")
        return self._record(log.OBSERVE, request=key, stamp=new_stamp(), **fields).id

    def take(self, rows: Sequence[Row], key: str | None) -> tuple[Taken, list[str]]:
        """All or none of the rows. It also gives notes for the user."""
        earlier, taking = self._earlier(key, len(rows)), Taking(self._journal, self._replica)
        taking.take(rows)
        events = taking.events
        if earlier:
            # The rows that have names of their own are held by now, and call for no event.
            unnamed = filter(_is_unnamed, earlier)
            if earlier[0].kind == log.ASK or [*map(contents, events)] != [*map(contents, unnamed)]:
                raise _reused(key)
            events = earlier
        told = observed = 0
        for event in (given := [event for event in events if event.kind != log.RETRACT]):
            if event.ticket or event.target:
                told += event.count or 1
            else:
                observed += event.count or 1
        if events and not earlier:
            if taking.changes:
                with located(f"ticket {taking.changes[0]}"):
                    self._require(_UNASKED, "annotate")
            if observed:
                self._require(_UNASKED, "annotate")
            events[0] = events[0]._replace(request=key)
            self._journal.record(self._replica, events)
        filled = len(rows) - sum(row.is_blank for row in rows if row.written or row.total)
        return Taken(told, observed, max(filled - len(given), 0)), taking.notes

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
