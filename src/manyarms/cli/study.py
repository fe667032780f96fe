"""`manyarms study`: the commands that make and drive a live study."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manyarms.cli.corrections import (
    SIGNED,
    Tie,
    Value,
    Winner,
    amend,
    cancel,
    expire,
    fail,
    opened_for,
    retract,
)
from manyarms.cli.judge import judge
from manyarms.cli.option_groups import with_option_groups
from manyarms.cli.output import JsonFlag, print_done, print_json, print_line
from manyarms.cli.status import status
from manyarms.cli.study_new import new
from manyarms.cli.study_terms import (
    Database,
    listed,
    opened,
    parsed_json,
    ticket_facts,
    ticket_text,
)
from manyarms.cli.table_options import Columns, Encoding, Separator, TableOptions, grouped
from manyarms.core.errors import InputError
from manyarms.core.text import counted, records
from manyarms.io.files import DEFAULT_ENCODING

if TYPE_CHECKING:
    from manyarms.study.log.events import Ticket
    from manyarms.study.study import Study

app = typer.Typer(help="Make and drive a live study.", no_args_is_help=True, rich_markup_mode=None)
app.command()(new)
app.command()(judge)

for command in (amend, retract, cancel, fail, expire):
    app.command(context_settings=SIGNED)(command)

TagPairs = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="Note this beside the result.")
]
Key = Annotated[str | None, typer.Option(help="A command repeated with this key counts once.")]


def _tags(pairs: list[str]) -> dict[str, Any]:
    tags: dict[str, Any] = {}
    for name, sign, text in (pair.partition("=") for pair in pairs):
        if not sign or name in tags:
            raise InputError(f"--tag {name}: write NAME=VALUE, once for each name")
        tags[name] = text
    return tags


def _names(words: list[str], space: Any, retiring: bool = False) -> list[str]:
    """Each argument is one name, but for a list such as a,b,c, which has no spaces."""
    known, names = space.names or (), []
    for word in map(str.strip, words):
        several = retiring or (space.family == "dueling" and len(word.split()) == 1)
        names += (
            listed(word)
            if word not in known and (several or word[:1] == '"' == word[-1:])
            else [word]
        )
    return names


def _display(study: "Study", ticket: "Ticket") -> dict[str, Any]:
    """What a judge is to be shown, where items have content."""
    if not getattr(study.space, "contents", None):
        return {}
    given_input, *sides = study.display(ticket)
    first, second = ({"file": str(file)} if file else {"text": text} for text, file in sides)
    return {"display": {"input": given_input, "first": first, "second": second}}


@app.command()
def ask(
    database: Database,
    count: Annotated[int, typer.Option("-n", help="How many tickets to open.")] = 1,
    available: Annotated[
        list[str] | None, typer.Option(help="Choose only among these; give it once for each.")
    ] = None,
    context: Annotated[str | None, typer.Option(help="The context, as JSON.")] = None,
    distinct: Annotated[bool, typer.Option("--distinct", help="Repeat no action.")] = False,
    sheet: Annotated[
        Path | None, typer.Option(help="Also write the tickets here, to be filled in.")
    ] = None,
    tag: TagPairs = None,
    key: Key = None,
    as_json: JsonFlag = False,
) -> None:
    """Print the next thing to try, after its ticket's id."""
    if sheet and key:
        raise InputError("--sheet needs no --key: a sheet with open tickets is never replaced")
    with opened(database) as study:
        shown, tags = context and parsed_json(context, "--context"), _tags(tag or [])
        if sheet:
            tickets = study.ask_sheet(sheet, count, shown, available, distinct=distinct, tags=tags)
        else:
            tickets = study.ask_many(count, shown, available, distinct=distinct, tags=tags, key=key)
        if as_json:
            chances = (
                {"probability": each.probability} | _display(study, each) for each in tickets
            )
            print_json([ticket_facts(t) | more for t, more in zip(tickets, chances, strict=True)])
    for ticket in [] if as_json else tickets:
        print_line(ticket_text(ticket))


@app.command(context_settings=SIGNED)
@with_option_groups
def tell(
    database: Database,
    ticket: Annotated[int | None, typer.Argument(metavar="ID", help="The ticket.")] = None,
    value: Value = None,
    winner: Winner = None,
    tie: Tie = False,
    tag: TagPairs = None,
    late: Annotated[bool, typer.Option("--late", help="Even if cancelled or expired.")] = False,
    sheet: Annotated[Path | None, typer.Option(help="Tell every row that is filled in.")] = None,
    *,
    table: TableOptions,
    as_json: JsonFlag = False,
) -> None:
    """Give a ticket's result, or a sheet of them."""
    if sheet and ticket is None and not (winner or tie or tag):
        with opened(database) as study:
            taken = study.tell_sheet(sheet, **table.for_results)
            waiting = len(study.pending())
        text = (
            f"Recorded {counted(taken.told + taken.observed, 'result')}. Open tickets: {waiting:,}"
        )
        print_done(as_json, text, **taken._asdict(), pending=waiting)
        return
    if ticket is None or sheet or table.column:
        raise InputError("give either a ticket's ID and its result, or --sheet FILE")
    with opened_for(database, value, winner, tie) as (study, result):
        study.tell(ticket, **result, tags=_tags(tag or []), late=late)
    print_done(as_json, f"Recorded ticket {ticket}.", told=ticket)


@app.command()
@with_option_groups
def observe(
    database: Database,
    results: Annotated[Path, typer.Argument(help="A table with the columns of an export.")],
    *,
    table: TableOptions,
    key: Key = None,
    as_json: JsonFlag = False,
) -> None:
    """Give a file of results that nobody asked for."""
    with opened(database) as study:
        count = study.observe_many(results, **table.for_results, key=key)
    print_done(as_json, f"Recorded {counted(count, 'result')}.", observed=count)


@app.command()
def add(
    database: Database,
    names: Annotated[list[str] | None, typer.Argument(help="The items, or one arm.")] = None,
    features: Annotated[str | None, typer.Option(help="A new arm's features: 1,0,2.5")] = None,
    outputs: Annotated[
        Path | None, typer.Option(help="A table of outputs, for more inputs or more items.")
    ] = None,
    column: Columns = None,
    encoding: Encoding = DEFAULT_ENCODING,
    separator: Separator = None,
    as_json: JsonFlag = False,
) -> None:
    """Add items or an arm, or bring back retired ones."""
    from manyarms.dueling import Items, read_outputs

    if bool(names) == bool(outputs):
        raise InputError("give either names or --outputs FILE")
    with opened(database) as study:
        if outputs:
            if not isinstance(study.space, Items):
                raise InputError("--outputs is for a study that was made with --outputs")
            more = read_outputs(outputs, encoding, separator, grouped(column))
            study.add(more, features)
            print_done(as_json, f"The study now has {study.space}.", added=list(more))
            return
        names = _names(names or [], study.space)
        if len(names) > 1 and study.space.family != "dueling":
            raise InputError("add one arm at a time")
        study.add(names if len(names) > 1 else names[0], features and features.split(","))
    print_done(as_json, f"Added {', '.join(names)}.", added=names)


@app.command()
def retire(
    database: Database,
    names: Annotated[list[str], typer.Argument(help="The items or arms.")],
    as_json: JsonFlag = False,
) -> None:
    """Stop asking for items or arms. Their results still count."""
    with opened(database) as study:
        names = _names(names, study.space, retiring=True)
        study.retire(names)
    print_done(as_json, f"Retired {', '.join(names)}.", retired=names)


@app.command()
def export(
    database: Database,
    file: Annotated[Path | None, typer.Argument(help="[default: standard output]")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write every result and every failed trial as a table."""
    from manyarms.io.writing import csv_text

    with opened(database) as study:
        if file:
            study.export(file)
            print_done(as_json, f"Wrote {file}", out=str(file))
        elif as_json:
            print_json(records(study._exported()))
        elif sys.stdout.isatty():
            for line in csv_text(study._exported()).splitlines():
                print_line(line)
        else:
            sys.stdout.write(csv_text(study._exported()))


app.command()(status)
