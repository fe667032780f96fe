"""The `study` commands that close a ticket without a result, or put a result right."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manyarms.cli.output import JsonFlag, print_done
from manyarms.cli.study_terms import Database, opened, seconds_in
from manyarms.core.errors import InputError
from manyarms.core.text import counted

if TYPE_CHECKING:
    from manyarms.study.study import Study

TicketId = Annotated[int, typer.Argument(metavar="ID", help="The ticket, or a result's id.")]
Value = Annotated[
    float | None, typer.Argument(help="The feedback, or the first item's score from 0 to 1.")
]
Winner = Annotated[str | None, typer.Option(help="The item that won the duel.")]
Tie = Annotated[bool, typer.Option("--tie", help="The duel was a tie.")]
# Lets a negative number through as an argument.
SIGNED = {"ignore_unknown_options": True}


@contextmanager
def opened_for(
    database: str, value: float | None, winner: str | None, tie: bool
) -> Iterator[tuple["Study", Any]]:
    """The study, and the arguments that give it this result."""
    if (value is not None) + (winner is not None) + tie != 1:
        raise InputError("give exactly one of VALUE, --winner NAME and --tie")
    with opened(database) as study:
        if tie and study.space.family != "dueling":
            raise InputError("only a duel can be a tie; give a number")
        yield study, {"value": 0.5 if tie else value, "winner": winner}


def amend(
    database: Database,
    ticket: TicketId,
    value: Value = None,
    winner: Winner = None,
    tie: Tie = False,
    as_json: JsonFlag = False,
) -> None:
    """Replace a result."""
    with opened_for(database, value, winner, tie) as (study, result):
        study.amend(ticket, **result)
    print_done(as_json, f"Amended result {ticket}.", amended=ticket)


def retract(database: Database, ticket: TicketId, as_json: JsonFlag = False) -> None:
    """Withdraw a result, so that it counts nowhere."""
    with opened(database) as study:
        study.retract(ticket)
    print_done(as_json, f"Retracted result {ticket}.", retracted=ticket)


def cancel(database: Database, ticket: TicketId, as_json: JsonFlag = False) -> None:
    """Close a ticket without a result."""
    with opened(database) as study:
        study.cancel(ticket)
    print_done(as_json, f"Cancelled ticket {ticket}.", cancelled=ticket)


def fail(
    database: Database,
    ticket: TicketId,
    reason: Annotated[str, typer.Argument(help="What went wrong.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Say that a ticket's action could not be evaluated, which the policy learns."""
    with opened(database) as study:
        study.fail(ticket, reason)
    print_done(as_json, f"Recorded that ticket {ticket} failed.", failed=ticket)


def expire(
    database: Database,
    older_than: Annotated[str, typer.Option(help="An age, such as 90s, 30m, 24h or 7d.")],
    value: Annotated[
        float | None, typer.Option(help="Their result. Else they are cancelled.")
    ] = None,
    tagged: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only those with a tag of this name.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Close the tickets that have been open too long."""
    age = seconds_in(older_than, "--older-than")
    with opened(database) as study:
        count = study.expire(age, value, tagged=tagged)
    print_done(as_json, f"Expired {counted(count, 'ticket')}.", expired=count)
