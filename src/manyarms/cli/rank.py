"""`manyarms rank`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyarms.cli.output import JsonFlag, print_json, print_line, print_table
from manyarms.cli.study_terms import listed
from manyarms.cli.table_options import (
    Columns,
    Decimal,
    Encoding,
    Outcomes,
    Separator,
    Split,
    Where,
    vote_options,
)
from manyarms.core.errors import InputError
from manyarms.io.files import DEFAULT_ENCODING

if TYPE_CHECKING:
    from manyarms.ranking.rank import Ranking


def rank(
    votes: Annotated[Path, typer.Argument(help="A table: text, JSON, a workbook or Parquet.")],
    plot: Annotated[Path | None, typer.Option(help="Draw it in a PNG, SVG or PDF file.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write one page to share.")] = None,
    cluster: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Votes that share a value here may go together.",
            show_default="the columns of inputs and of voters",
        ),
    ] = None,
    no_cluster: Annotated[
        bool, typer.Option("--no-cluster", help="Take the votes to be independent.")
    ] = False,
    control: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B", help="Hold equal the trait in the columns A and B."),
    ] = None,
    anchor: Annotated[str | None, typer.Option(help="Measure scores from this item.")] = None,
    scale: Annotated[str, typer.Option(help="log-odds or elo.")] = "log-odds",
    column: Columns = None,
    outcome: Outcomes = None,
    split: Split = None,
    where: Where = None,
    confidence: Annotated[float, typer.Option(help="Of the intervals.")] = 0.95,
    prior: Annotated[
        bool, typer.Option(help="--no-prior gives the textbook fit: no prior, no seat term.")
    ] = True,
    encoding: Encoding = DEFAULT_ENCODING,
    separator: Separator = None,
    decimal: Decimal = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a leaderboard from pairwise votes."""
    import manyarms

    if cluster and no_cluster:
        raise InputError("give --cluster or --no-cluster, not both")
    board = manyarms.rank(
        votes,
        confidence=confidence,
        prior=prior,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        split=split,
        **vote_options(column, outcome, where),
        cluster=None if no_cluster else cluster or ...,
        controls=_controls(control or []),
        anchor=anchor,
        scale=scale,
    )
    if html:
        board.html(html, f"Leaderboard of {votes.name}")
    if plot:
        board.plot(plot)
    if as_json:
        print_json(board.to_dict())
    else:
        _print_leaderboard(board)


def _controls(settings: list[str]) -> dict[str, tuple[str, str]]:
    controls = {}
    for setting in settings:
        name, _, columns = setting.partition("=")
        if len(pair := listed(columns)) != 2 or name in controls:
            raise InputError(
                f"--control {setting}: give each trait a name of its own and two columns, as in "
                "--control length=length_a,length_b"
            )
        controls[name] = pair[0], pair[1]
    return controls


def _print_leaderboard(board: "Ranking") -> None:
    digits = (0, 0) if board.scale == "elo" else (3, 2)
    apart = board.table["group"].max() > 1
    rows = []
    for item in board.table.sort_values("group", kind="stable").to_dict("records"):
        marks = [mark for mark in ("unbeaten", "winless") if item[mark]]
        marks += [f"group {item['group']}"] if apart and item["group"] > 1 else []
        rows.append(
            (
                item["name"] + (f" [{', '.join(marks)}]" if marks else ""),
                f"{item['score']:.{digits[0]}f}",
                f"{item['low']:.{digits[1]}f} to {item['high']:.{digits[1]}f}",
                "-".join(map(str, dict.fromkeys([item["best_rank"], item["worst_rank"]]))),
                f"{item['p_best']:.1%}",
                f"{item['games']:,}",
            )
        )
    print_line(f"Items: {len(rows):,}. Comparisons: {board.comparisons:,}. Ties: {board.ties:,}.")
    interval = f"{100 * board.confidence:g}% interval"
    print_table(["item", "score", interval, "rank", "chance best", "games"], rows, text_columns=1)
    print_notes(board)


def print_notes(board: "Ranking") -> None:
    if (bias := board.seat_bias) and not bias.is_clear:
        print_line(
            f"No clear seat bias: of two equal items the first scores {bias.first_seat:.1%} "
            f"({bias.low:.1%} to {bias.high:.1%})."
        )
    for note in board.notes:
        print_line(note)
