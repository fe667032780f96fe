"""The options of every command that reads a table."""

import dataclasses
from typing import Annotated, Any

import typer

from manyarms.core.errors import InputError
from manyarms.io.files import DEFAULT_ENCODING

Encoding = Annotated[
    str, typer.Option(help="The encoding of the files read.", show_default="UTF-8")
]
Separator = Annotated[
    str | None,
    typer.Option(help="What parts the cells: a character, tab or space.", show_default="found"),
]
Decimal = Annotated[
    str | None,
    typer.Option(help="The decimal mark, if 1.200 is unclear: . or ,", show_default="found"),
]
DateFormat = Annotated[
    str | None,
    typer.Option(help="The form of the results' dates, such as %d.%m.%Y", show_default="found"),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="Name a column. For votes the roles are first, second, winner, loser, pair, score, "
        "first_score, second_score, first_won, second_won, first_wins, second_wins, ties, count "
        "and valid; repeat one for a name in several columns, or several verdicts a row. For "
        "results they are the headings of an export, and state, date, tag and, for totals, "
        "successes, trials, failures, count, sd, variance, sem, sum and squares. "
        "For outputs they are item, input, output and file.",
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


@dataclasses.dataclass
class TableOptions:
    """How to read a table of results."""

    column: Columns = None
    encoding: Encoding = DEFAULT_ENCODING
    separator: Separator = None
    decimal: Decimal = None
    date_format: DateFormat = None

    @property
    def text(self) -> dict[str, Any]:
        """The keywords that the readers of votes, arms and results all take."""
        return {"encoding": self.encoding, "separator": self.separator, "decimal": self.decimal}

    @property
    def for_results(self) -> dict[str, Any]:
        return self.text | {"columns": grouped(self.column), "date_format": self.date_format}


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
