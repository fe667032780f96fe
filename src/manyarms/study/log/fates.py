"""What has become of a ticket or a result."""

import operator
from typing import Any, NamedTuple

from manyarms.core.errors import Conflict, InputError, UnknownTicket
from manyarms.study.log import events as log
from manyarms.study.log.events import Event, Tags, Ticket
from manyarms.study.log.journal import Journal
from manyarms.study.replica import Replica


class Fate(NamedTuple):
    ticket: Ticket
    events: list[Event]
    """The event that closed the ticket, and then its corrections. An open ticket has none."""

    @property
    def has_expired(self) -> bool:
        """Whether its value only stands in for a result that has not come."""
        last = self.events[-1]
        return last.kind == log.TELL and last.detail == log.EXPIRED

    @property
    def takes_a_late_result(self) -> bool:
        return self.events[-1].kind == log.CANCEL or self.has_expired

    @property
    def values(self) -> list[float]:
        """Each that it has had."""
        return [event.value for event in self.events if event.value is not None]

    @property
    def values_told(self) -> list[float]:
        """Without one that it got by expiring, once that has been replaced."""
        was_replaced = self.events[0].detail == log.EXPIRED and len(self.events) > 1
        return self.values[1:] if was_replaced and self.events[0].kind == log.TELL else self.values

    @property
    def last_result(self) -> Event | None:
        """The last event that gave it a value."""
        return next((each for each in reversed(self.events) if each.value is not None), None)

    @property
    def has_ever_failed(self) -> bool:
        return any(e.value is None and e.kind in (log.FAIL, log.AMEND) for e in self.events)

    @property
    def tags(self) -> Tags:
        return {name: tag for event in self.events for name, tag in (event.tags or {}).items()}

    def __str__(self) -> str:
        key, last = self.ticket.id, self.events[-1]
        subject = f"ticket {key}" if key > 0 else f"result {key}"
        if last.kind == log.CANCEL:
            return f"{subject} was cancelled; to give it a result, tell it with late=True (--late)"
        if self.has_expired:
            return (
                f"{subject} expired with the value {last.value}; to replace that, tell it with "
                "late=True (--late)"
            )
        if last.value is not None:
            return f"{subject} already has the result {last.value}; to change it, use amend"
        ending = "was retracted" if last.kind == log.RETRACT else "failed"
        return f"{subject} {ending}; to change that, use amend"


def fate_of(journal: Journal, replica: Replica, ticket: Any) -> Fate:
    try:
        key = ticket.id if isinstance(ticket, Ticket) else operator.index(ticket)
    except TypeError:
        raise InputError(f"a ticket's id is a whole number, not {ticket!r}") from None
    events = []
    if (own := replica.pending.get(key)) is None:
        if 0 < key <= replica.tickets:
            events = list(journal.find("ticket", key))
        elif 0 < -key <= replica.number:
            journal.require_committed()
            (event,) = journal.store.events_after(-key - 1, 1)
            events = [event] if event.id == key and event.kind in log.OUTCOMES else []
        if not events:
            raise UnknownTicket(f"there is no ticket {key}; {replica.tickets} have been issued")
        events += journal.find("target", key)
        own = Ticket(key, replica.codec.from_json(events[0].action))
    is_other = isinstance(ticket, Ticket) and ticket.action != own.action
    # What was really run may differ from what was asked for.
    if is_other and not (events and key > 0 and ticket.action == _asked(journal, replica, key)):
        raise Conflict(f"ticket {key} of this study is {own.action!r}, not {ticket.action!r}")
    return Fate(own, events)


def _asked(journal: Journal, replica: Replica, ticket: int) -> Any:
    journal.require_committed()
    return replica.codec.from_json(journal.store.ask_of(ticket).action)
