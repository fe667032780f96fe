"""The options of every command that reads a table."""

from typing import Annotated, Any

import typer

from manyarms.core.errors import InputError

Encoding = Annotated[
    str, typer.Option(help="The encoding of the files read.", show_default="UTF-8")
]
Separator = Annotated[
    str | None,
    typer.Option(help="What parts the cells: a character, tab or space.", show_default="found"),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="Name a column. For votes the roles are first, second, winner, loser, pair, score, "
        "first_score, second_score, first_won, second_won, first_wins, second_wins, ties, count "
        "and valid; repeat one for a name in several columns, or several verdicts a row. For "
        "results they are the headings of an export, and count, trials, state and tag.",
    ),
]
Outcomes = Annotated[
    list[str] | None,
    typer.Option(
        "--outcome",
        metavar="VALUE=MEANING",
        help="Say what a winner's code means: first, second, tie, skip or name.",
    ),
]
Split = Annotated[
    str | None,
    typer.Option(help="What parts the two names in the column of pairs.", show_default="vs"),
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="Keep only the votes with this value in that column."),
]


def grouped(settings: list[str] | None, option: str = "--column") -> dict[str, list[str]]:
    """Every value that was given for each key."""
    found: dict[str, list[str]] = {}
    for setting in settings or ():
        # A winner's code may itself hold an =.
        key, mark, value = (str.rpartition if option == "--outcome" else str.partition)(
            setting, "="
        )
        if not mark:
            raise InputError(
                f"{option} {setting} needs an =, as in --column first=a or --outcome 0=tie"
            )
        found.setdefault(key, []).append(value)
    return found


def vote_options(
    columns: list[str] | None, outcomes: list[str] | None, where: list[str] | None
) -> dict[str, Any]:
    """These three, as Python takes them."""
    meanings = grouped(outcomes, "--outcome")
    for code, given in meanings.items():
        if len(set(given)) > 1:
            raise InputError(f"--outcome gives {code!r} two meanings: {given[0]} and {given[-1]}")
    codes = {code: given[0] for code, given in meanings.items()}
    return {"columns": grouped(columns), "outcomes": codes, "where": grouped(where, "--where")}
