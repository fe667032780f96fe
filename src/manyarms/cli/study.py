"""`manyarms study`: the commands that make and drive a live study."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

from manyarms.cli.judge import judge
from manyarms.cli.output import (
    JsonFlag,
    finite_or_none,
    print_json,
    print_line,
    print_table,
    records,
)
from manyarms.cli.rank import print_notes, study_leaderboard
from manyarms.cli.study_new import new
from manyarms.cli.study_terms import (
    Confidence,
    Database,
    Encoding,
    Tolerance,
    listed,
    opened,
    parsed_json,
    verdict_so_far,
)
from manyarms.core.errors import InputError
from manyarms.core.text import cell_text, counted
from manyarms.io.files import DEFAULT_ENCODING

app = typer.Typer(help="Make and drive a live study.", no_args_is_help=True, rich_markup_mode=None)
app.command()(new)
app.command()(judge)

TicketId = Annotated[int, typer.Argument(metavar="ID", help="The ticket.")]
# Lets a negative number through as a value.
_SIGNED = {"ignore_unknown_options": True}
_ROWS_PRINTED = 30


def _done(as_json: bool, text: str, **facts: Any) -> None:
    print_json(facts) if as_json else print_line(text)


def _shown(action: Any) -> str:
    if isinstance(action, dict):
        return " ".join(f"{name}={value}" for name, value in action.items())
    return " vs ".join(map(str, action)) if isinstance(action, tuple) else str(action)


@app.command()
def ask(
    database: Database,
    count: Annotated[int, typer.Option("-n", help="How many tickets to open.")] = 1,
    available: Annotated[
        list[str] | None, typer.Option(help="Choose only among these; give it once for each.")
    ] = None,
    context: Annotated[str | None, typer.Option(help="The context, as JSON.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print the next thing to try, after its ticket's id."""
    with opened(database) as study:
        tickets = study.ask_many(count, context and parsed_json(context, "--context"), available)
    if as_json:
        print_json([{"id": ticket.id, "action": ticket.action} for ticket in tickets])
    for ticket in [] if as_json else tickets:
        print_line(f"{ticket.id} {_shown(ticket.action)}")


@app.command(context_settings=_SIGNED)
def tell(
    database: Database,
    ticket: TicketId,
    value: Annotated[
        float | None, typer.Argument(help="The feedback, or the first item's score from 0 to 1.")
    ] = None,
    winner: Annotated[str | None, typer.Option(help="The item that won the duel.")] = None,
    tie: Annotated[bool, typer.Option("--tie", help="The duel was a tie.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Give a ticket's result."""
    if (value is not None) + (winner is not None) + tie != 1:
        raise InputError("give exactly one of VALUE, --winner NAME and --tie")
    with opened(database) as study:
        if tie and study.space.family != "dueling":
            raise InputError("only a duel can be a tie; give a number")
        study.tell(ticket, 0.5 if tie else value, winner=winner)
    _done(as_json, f"Recorded ticket {ticket}.", told=ticket)


@app.command(context_settings=_SIGNED)
def cancel(database: Database, ticket: TicketId, as_json: JsonFlag = False) -> None:
    """Close a ticket without a result."""
    with opened(database) as study:
        study.cancel(ticket)
    _done(as_json, f"Cancelled ticket {ticket}.", cancelled=ticket)


@app.command()
def observe(
    database: Database,
    results: Annotated[Path, typer.Argument(help="A table with the columns of an export.")],
    encoding: Encoding = DEFAULT_ENCODING,
    as_json: JsonFlag = False,
) -> None:
    """Give a file of results that nobody asked for."""
    with opened(database) as study:
        count = study.observe_many(results, encoding)
    _done(as_json, f"Recorded {counted(count, 'result')}.", observed=count)


@app.command()
def add(
    database: Database,
    names: Annotated[list[str], typer.Argument(help="The items, or one arm.")],
    features: Annotated[str | None, typer.Option(help="A new arm's features: 1,0,2.5")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Add items or an arm, or bring back retired ones."""
    names = listed(",".join(names))
    with opened(database) as study:
        if len(names) > 1 and study.space.family != "dueling":
            raise InputError("add one arm at a time")
        study.add(names if len(names) > 1 else names[0], features and features.split(","))
    _done(as_json, f"Added {', '.join(names)}.", added=names)


@app.command()
def retire(
    database: Database,
    names: Annotated[list[str], typer.Argument(help="The items or arms.")],
    as_json: JsonFlag = False,
) -> None:
    """Stop asking for items or arms. Their results still count."""
    names = listed(",".join(names))
    with opened(database) as study:
        study.retire(names)
    _done(as_json, f"Retired {', '.join(names)}.", retired=names)


@app.command()
def export(
    database: Database,
    file: Annotated[Path | None, typer.Argument(help="[default: standard output]")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write every result as CSV."""
    from manyarms.io.writing import csv_text

    with opened(database) as study:
        if file:
            study.export(file)
            _done(as_json, f"Wrote {file}", out=str(file))
        elif as_json:
            print_json(records(study.history()))
        else:
            for line in csv_text(study.history()).splitlines():
                print_line(line)


@app.command()
def status(
    database: Database,
    plot: Annotated[Path | None, typer.Option(help="Save a plot here: PNG, SVG or PDF.")] = None,
    confidence: Confidence = 0.95,
    tolerance: Tolerance = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the best so far, the evidence and the open tickets."""
    with opened(database) as study:
        table, pending, results = study.status(), study.pending(), study.result_count
        verdict = verdict_so_far(study, confidence, tolerance)
        board = study_leaderboard(study)
        if plot:
            from manyarms.report.figures import save_figure

            save_figure(study.plot(), plot)
    if as_json:
        best = verdict and dataclasses.asdict(verdict) | {
            "estimate": finite_or_none(verdict.estimate),
            "interval": list(map(finite_or_none, verdict.interval)),
        }
        tickets = [{"id": ticket.id, "action": ticket.action} for ticket in pending]
        facts = {"results": results, "verdict": best, "pending": tickets, "table": records(table)}
        print_json(facts | ({"leaderboard": board.to_dict()} if board else {}))
        return
    print_line(verdict or "There are no results yet.")
    rows = table.head(_ROWS_PRINTED).astype(object).to_numpy()
    print_table(list(table.columns), ([cell_text(cell) for cell in row] for row in rows), 1)
    if len(table) > _ROWS_PRINTED:
        print_line(f"{len(table) - _ROWS_PRINTED:,} more rows are in --json.")
    if board:
        print_notes(board)
    print_line(f"Open tickets: {len(pending):,}")
    for ticket in pending[:_ROWS_PRINTED]:
        print_line(f"{ticket.id} {_shown(ticket.action)}")
