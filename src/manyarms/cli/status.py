"""`manyarms study status`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyarms.cli.output import JsonFlag, print_json, print_line, print_table
from manyarms.cli.rank import print_notes
from manyarms.cli.study_terms import (
    Confidence,
    Database,
    Tolerance,
    Top,
    opened,
    parsed_json,
    ticket_facts,
    ticket_text,
    verdict_so_far,
)
from manyarms.core.text import cell_text, percent, records, rounded, shortened

if TYPE_CHECKING:
    import pandas as pd


_ROWS_PRINTED, _WORDS_PRINTED = 30, 10
_AXES_PRINTED, _POINTS_PRINTED = 4, 7
_REASON_PRINTED = 200
_MEANS, _LIFTS = ["estimate", "low", "high", "overall"], ["lift", "lift_low", "lift_high"]
_PERCENTS = ["lift_percent", "lift_percent_low", "lift_percent_high"]
_NUMBERS = ["results", *_MEANS, *_LIFTS, "failures", "beats_control"]


def _print_rows(table: "pd.DataFrame", is_rate: bool = False) -> None:
    """Words first and numbers after, with the figures that the narrowest interval deserves."""
    if in_percent := "lift" in table and table["lift_percent"].notna().any():
        table = table.assign(**dict(zip(_LIFTS, table[_PERCENTS].to_numpy().T, strict=True)))
    table = table.drop(columns=_PERCENTS if "lift" in table else [])
    words = [str(c) for c in table if c not in _NUMBERS and (c != "retired" or table[c].any())]
    words = words[:_WORDS_PRINTED]
    numbers = [c for c in _NUMBERS if c in table]
    widths = table["high"] - table["low"]
    width = widths[widths > 0].min() if widths.any() else 0.0

    def text(column: str, cell: object) -> str:
        if column == "name":
            return str(cell)
        if column in ("retired", "beats_control"):
            return "yes" if cell else ""
        if column in numbers and isinstance(cell, float) and math.isfinite(cell):
            if in_percent and column in _LIFTS:
                return f"{cell:+z,.1f}%"
            return percent(cell, width) if is_rate else rounded(cell, width)
        return cell_text(cell) if column in numbers or cell is None else shortened(cell)

    shown = table[words + numbers].astype(object)
    rows = (
        [text(*each) for each in zip(words + numbers, row, strict=True)] for row in shown.to_numpy()
    )
    print_table(words + numbers, rows, len(words))


def _print_curves(table: "pd.DataFrame", measure: str) -> None:
    import numpy as np
    import pandas as pd

    axes = sorted(table.groupby("axis", sort=False), key=lambda each: -each[1]["importance"].max())
    if len(axes) > 1:
        shares = (f"{name} {rows['importance'].max():.0%}" for name, rows in axes[:_ROWS_PRINTED])
        print_line(f"How much each axis matters: {', '.join(shares)}.")
    print_line(measure + " along each axis, with the others at their best" * (len(axes) > 1) + ":")
    parts = [
        rows.iloc[np.unique(np.linspace(0, len(rows) - 1, _POINTS_PRINTED).round().astype(int))]
        for _, rows in axes[:_AXES_PRINTED]
    ]
    _print_rows(pd.concat(parts)[["name", "estimate", "low", "high"]])


def _print_progress(progress: "pd.DataFrame") -> None:
    print_line("Progress:")
    rows = ([cell_text(cell) for cell in row] for row in progress.astype(object).to_numpy())
    print_table(["results", "recent mean", "best so far"], rows, 0)


def _print_failures(failures: "pd.DataFrame") -> None:
    latest = failures.tail(_ROWS_PRINTED).select_dtypes(exclude="datetimetz").astype(object)
    print_line(f"Failed trials: {len(failures):,}")
    rows = (
        [_failure_cell(cell) for cell in row] for row in latest.where(latest.notna(), "").to_numpy()
    )
    print_table(list(latest.columns), rows, len(latest.columns))
    if len(failures) > _ROWS_PRINTED:
        print_line(f"{len(failures) - _ROWS_PRINTED:,} earlier ones are in --json.")


def _failure_cell(cell: object) -> str:
    return f"{cell:.6g}" if isinstance(cell, float) else shortened(cell, _REASON_PRINTED)


def status(
    database: Database,
    plot: Annotated[Path | None, typer.Option(help="Save a plot here: PNG, SVG or PDF.")] = None,
    confidence: Confidence = 0.95,
    tolerance: Tolerance = None,
    top: Top = None,
    context: Annotated[
        str | None, typer.Option(help="Give the verdict for this context, as JSON.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="Split the table by this part of the context, or tag.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the best so far, the evidence, the failed trials and the open tickets."""
    from manyarms.spaces.box import Box

    with opened(database) as study:
        shown = None if context is None else parsed_json(context, "--context")
        verdict = verdict_so_far(study, confidence, tolerance, top, shown)
        table, pending, results = study.status(by), study.pending(), study.result_count
        board, failures = study.leaderboard(), study.failures()
        progress = study.progress() if isinstance(study.space, Box) and not by else None
        if plot:
            from manyarms.report.figures import save_figure

            save_figure(study.plot(), plot)
    if as_json:
        facts = {
            "results": results,
            "verdict": verdict and verdict.to_dict(),
            "pending": list(map(ticket_facts, pending)),
            "failures": records(failures),
            "table": records(table),
        }
        facts |= {} if progress is None else {"progress": records(progress)}
        print_json(facts | ({"leaderboard": board.to_dict()} if board else {}))
        return
    for line in [verdict.summary, *verdict.notes] if verdict else ["There are no results yet."]:
        print_line(line)
    if verdict and verdict.best_trial and progress is not None:
        if not any(verdict.best_trial["label"] in note for note in verdict.notes):
            label, value = verdict.best_trial["label"], verdict.best_trial["value"]
            print_line(f"The best trial is {label}, with {cell_text(value)}.")
        _print_curves(table, "The fitted mean")
        _print_progress(progress)
    elif verdict and progress is not None:
        _print_curves(table, "The fitted mean")
    elif "axis" in table and study.space.family == "dueling":
        _print_curves(table, "The chance of beating it")
    elif len(table) and progress is None:
        _print_rows(table.head(_ROWS_PRINTED), bool(verdict and verdict.is_rate))
        if len(table) > _ROWS_PRINTED:
            print_line(f"{len(table) - _ROWS_PRINTED:,} more rows are in --json.")
    if board:
        print_notes(board)
    if len(failures):
        _print_failures(failures)
    print_line(f"Open tickets: {len(pending):,}")
    for ticket in pending[:_ROWS_PRINTED]:
        print_line(ticket_text(ticket))
