"""Tickets as users get them."""

import copy
import functools
from typing import Any

from manyarms.core.protocol import Space
from manyarms.study.log.events import Ticket


class Handout:
    """Gives a copy of a ticket, with its arm's row of the table that the arms came from."""

    def __init__(self, space: Space) -> None:
        self._space, self._table = space, getattr(space, "conditions", None)

    @functools.cached_property
    def _rows(self) -> dict[str, Any]:
        rows = () if self._table is None else self._table[1:]
        return {str(self._space.name(arm)): row for arm, row in enumerate(rows)}

    def __call__(self, ticket: Ticket) -> Ticket:
        ticket = _own_copy(ticket)
        if self._table is not None and (row := self._rows.get(str(ticket.action))) is not None:
            return ticket._replace(conditions=dict(zip(self._table[0], row, strict=True)))
        return ticket


def _own_copy(ticket: Ticket) -> Ticket:
    """So that a user who changes an action or a context does not change the study's."""
    action = ticket.action
    if isinstance(action, tuple) and not isinstance(action[0], str):
        action = tuple(map(copy.copy, action))
    elif ticket.context is None and ticket.tags is None and not isinstance(action, dict | list):
        return ticket
    # A dict of a context holds single values, and a deep copy would cost a tenth of a round.
    context = (copy.copy if isinstance(ticket.context, dict) else copy.deepcopy)(ticket.context)
    return Ticket(ticket.id, copy.copy(action), context, ticket.probability, copy.copy(ticket.tags))
