"""`manyarms run`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from manyarms.cli.output import JsonFlag, print_json, print_line, print_table
from manyarms.core.errors import InputError
from manyarms.core.text import cell_text, counted, records

_ROWS_PRINTED = 100


def run(
    experiment: Annotated[Path, typer.Argument(help="The experiment's TOML file.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder for the results. [default: NAME-results]")
    ] = None,
    jobs: Annotated[int | None, typer.Option(help="Threads. [default: one for each core]")] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="The address of a Dask scheduler to run on.")
    ] = None,
    imports: Annotated[
        list[str] | None,
        typer.Option(
            "--import",
            metavar="MODULE",
            help="A module or .py file of your own, whose policies and environments it may name.",
        ),
    ] = None,
    report: Annotated[
        bool, typer.Option("--report", help="Write report.html, and figures as PDF, SVG and PNG.")
    ] = False,
    bounds: Annotated[bool, typer.Option("--bounds", help="Plot theory's bounds too.")] = False,
    encoding: Annotated[
        str | None, typer.Option(help="The encoding of the data files. [default: UTF-8]")
    ] = None,
    progress: Annotated[
        bool | None, typer.Option(help="Show a progress bar. [default: on a terminal]")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run or resume an experiment, and write its tables and plot."""
    from manyarms.simulation.engine.cluster import dask_client
    from manyarms.simulation.experiment import Experiment
    from manyarms.simulation.plugins import import_module
    from manyarms.simulation.simulate import SimulationError

    plan = Experiment.read(experiment, encoding, [import_module(name) for name in imports or ()])
    if bounds and plan.over:
        raise InputError("a sweep's plot has no bounds; --report draws them for each point")
    folder, failure = out or Path(f"{experiment.stem}-results"), None
    with dask_client(scheduler) if scheduler else nullcontext() as client:
        try:
            result: Any = plan.run(jobs=jobs, executor=client, out=folder, progress=progress)
        except SimulationError as error:
            if error.result is None:
                raise
            result, failure = error.result, error
    result.save(folder, report=report, **({"bounds": True} if bounds else {}))
    if as_json:
        summary = records(result.summary("all"))
        print_json({"summary": summary, "settings": result.settings, "out": str(folder)})
    else:
        print_line(plan.environment)
        _print_summary(result)
        print_line(f"Wrote the tables and {'report.html' if report else 'regret.png'} to {folder}")
    if failure:
        raise failure


def _print_summary(result: Any) -> None:
    values, first = result.points[0]
    when = "at the horizon" if values else f"after {counted(first.horizon, 'round')}"
    print_line(f"Regret {when}, over {counted(first.runs, 'run')} with seed {first.seed}:")
    table = result.summary(None if values else "all")
    rows = [
        (
            *(str(row[column]) for column in (*values, "policy", "kind")),
            cell_text(row["mean"]),
            f"{cell_text(row['low'])} to {cell_text(row['high'])}" if first.runs > 1 else "-",
            cell_text(row["median"]),
            cell_text(row["q95"]),
        )
        for row in table.head(_ROWS_PRINTED).to_dict("records")
    ]
    headings = [*values, "policy", "regret", "mean", "95% interval", "median", "q95"]
    print_table(headings, rows, text_columns=len(values) + 2)
    if len(table) > _ROWS_PRINTED:
        print_line(f"{len(table) - _ROWS_PRINTED:,} more rows are in summary.csv.")
