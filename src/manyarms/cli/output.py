"""What the commands print on standard output."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

from manyarms.core.text import printable

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, allow_nan=False, default=str))


def print_line(text: object) -> None:
    print(printable(text))


def print_done(as_json: bool, text: str, **facts: Any) -> None:
    print_json(facts) if as_json else print_line(text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> None:
    """The first `text_columns` are aligned left and the rest, the numbers, right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column, heading in enumerate(headings):
        table.add_column(
            Text(printable(heading)),
            justify="left" if column < text_columns else "right",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    # Only a terminal has a width to wrap at.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
