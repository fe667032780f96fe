"""`manyarms evaluate`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from manyarms.cli.output import JsonFlag, print_json, print_line, print_table
from manyarms.cli.study_terms import Confidence, number_range, opened
from manyarms.cli.table_options import Decimal, Encoding, Separator
from manyarms.core.errors import InputError
from manyarms.core.text import cell_text, records
from manyarms.io.files import DEFAULT_ENCODING


def _is_study(place: str) -> bool:
    return place.startswith(("postgresql://", "postgres://")) or Path(place).suffix.lower() in (
        ".db",
        ".sqlite",
        ".sqlite3",
    )


def evaluate(
    log: Annotated[str, typer.Argument(help="A table with a row for each decision, or a study.")],
    target: Annotated[
        str, typer.Option(help="What to judge: uniform, an arm's name, or a study.")
    ] = "uniform",
    target_column: Annotated[
        str | None, typer.Option(help="Or a column with the arm that the target would choose.")
    ] = None,
    action: Annotated[
        str | None, typer.Option(help="The column with the logged arm.", show_default="found")
    ] = None,
    value: Annotated[
        str | None, typer.Option(help="The column with its result.", show_default="found")
    ] = None,
    probability: Annotated[
        str | None,
        typer.Option(help="The column with the chance that it had.", show_default="found"),
    ] = None,
    context: Annotated[
        list[str] | None, typer.Option(help="A column that was known before the choice.")
    ] = None,
    categorical: Annotated[
        list[str] | None, typer.Option(help="Such a column whose numbers are categories.")
    ] = None,
    confidence: Confidence = 0.95,
    bounds: Annotated[str | None, typer.Option(help="The values' range: LOW:HIGH")] = None,
    floor: Annotated[
        float | None, typer.Option(help="The least chance that any arm had.", show_default="found")
    ] = None,
    encoding: Encoding = DEFAULT_ENCODING,
    separator: Separator = None,
    decimal: Decimal = None,
    as_json: JsonFlag = False,
) -> None:
    """Estimate what another policy would have earned on a log."""
    from manyarms.evaluation.evaluate import evaluate

    if target_column is not None and target != "uniform":
        raise InputError("give --target or --target-column, not both")
    with ExitStack() as stack:
        source, policy = (
            stack.enter_context(opened(each)) if _is_study(each) else each for each in (log, target)
        )

        def by_column(row: dict[str, Any]) -> Any:
            return row[target_column or ""]

        answer = evaluate(
            source,
            by_column if target_column else policy,
            action,
            value,
            probability,
            context or (),
            categorical or (),
            confidence,
            number_range(bounds) if bounds else None,
            floor,
            encoding,
            separator,
            decimal,
        )
    rows = records(answer.table.reset_index(names="estimator"))
    if as_json:
        print_json(vars(answer) | {"table": {row.pop("estimator"): row for row in rows}})
        return
    print_line(answer.summary)
    print_table(list(rows[0]), ([cell_text(cell) for cell in row.values()] for row in rows), 1)
    for note in answer.notes:
        print_line(note)
