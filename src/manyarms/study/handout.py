"""Tickets as users get them."""

import copy
import functools
from itertools import count

from manyarms.core.protocol import Space
from manyarms.study.log.events import Ticket


class Handout:
    """Gives a copy of a ticket, with its arm's row of the table that the arms came from."""

    def __init__(self, space: Space) -> None:
        self._space, self._table = space, space.conditions

    @functools.cached_property
    def _arms(self) -> dict[str, int]:
        return dict(zip(self._space.names or (), count(), strict=False))

    def __call__(self, ticket: Ticket) -> Ticket:
        ticket = _own_copy(ticket)
        if self._table is None:
            return ticket
        arm = self._arms.get(ticket.action, len(self._table)) if self._arms else ticket.action
        # An arm that was added later has no row.
        if arm + 1 < len(self._table):
            cells = zip(self._table[0], self._table[arm + 1], strict=True)
            return ticket._replace(conditions=dict(cells))
        return ticket


def _own_copy(ticket: Ticket) -> Ticket:
    """So that a user who changes an action or a context does not change the study's."""
    action = ticket.action
    if isinstance(action, tuple) and not isinstance(action[0], str):
        action = tuple(map(copy.copy, action))
    elif ticket.context is None and ticket.tags is None and not isinstance(action, dict | list):
        return ticket
    context = _copied(ticket.context)
    return Ticket(ticket.id, copy.copy(action), context, ticket.probability, copy.copy(ticket.tags))


def _copied(context: object) -> object:
    """A context holds single values, or rows of them. `deepcopy` would cost many rounds."""
    if isinstance(context, list) and context and isinstance(context[0], list):
        return list(map(list, context))
    return copy.copy(context)
