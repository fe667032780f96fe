"""`manyarms study new`."""

import json
import math
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from manyarms.cli.output import JsonFlag, print_json, print_line
from manyarms.cli.study_terms import Database, listed, number_range
from manyarms.cli.table_options import (
    Columns,
    Encoding,
    Separator,
    Split,
    Where,
    grouped,
    vote_options,
)
from manyarms.core.errors import InputError, located
from manyarms.core.text import counted
from manyarms.io.files import DEFAULT_ENCODING

_PARAMETER_FORMS = "NAME=LOW:HIGH, NAME=LOW:HIGH:int, NAME=LOW:HIGH:log or NAME=A,B,C"


def _box(parameters: list[str]) -> Any:
    from manyarms.continuous import Box, Categorical, Integer, Log

    axes: dict[str, Any] = {}
    for text in parameters:
        with located(f"--param {text}"):
            name, _, values = (part.strip() for part in text.partition("="))
            parts: list[Any] = values.split(":")
            scale = {"int": Integer, "log": Log}.get(parts[-1].lower()) if len(parts) == 3 else None
            if name in axes:
                raise InputError(f"{name!r} is given twice")
            if name and "," in values and len(parts) == 1:
                axes[name] = Categorical(_choices(listed(values)))
            elif name and (scale or len(parts) == 2):
                axes[name] = scale(*parts[:2]) if scale else number_range(values)
            else:
                raise InputError(f"write {_PARAMETER_FORMS}")
    return Box(axes)


def _choices(texts: list[str]) -> list[Any]:
    """Numbers, if every one is written as a plain number; 007, and 1.1 beside 1.10, are names."""
    try:
        numbers = [json.loads(re.sub(r"^(-?)\.", r"\g<1>0.", text)) for text in texts]
    except (ValueError, RecursionError):
        return texts
    plain = all(type(each) in (int, float) and abs(each) < math.inf for each in numbers)
    return numbers if plain and len(set(numbers)) == len(numbers) else texts


def _policy(text: str, family: str) -> Any:
    from manyarms.catalogue import Builder

    with located("--policy"):
        try:
            table = tomllib.loads(f"it = {text}")["it"] if "{" in text else {"kind": text}
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"this is not a TOML table: {error}") from None
        return Builder(family=family).build(table, "policy")


def _usual(
    space: Any, top: int | None, identify: bool, half_life: float | None, explore: float
) -> Any:
    """The family's recommended policy with these options, or None for the study's own default."""
    from manyarms import continuous, dueling, linear

    if explore:
        return linear.recommended(identify, half_life, explore)
    if space.family == "dueling":
        if half_life is not None:
            raise InputError("--half-life goes with --variants, --arms or --param")
        return None if top is None else dueling.recommended(True, top)
    family = linear if space.family == "linear" else continuous
    return family.recommended(identify, half_life)


def new(
    database: Database,
    items: Annotated[str | None, typer.Option(help="Items to compare in pairs: a,b,c")] = None,
    votes: Annotated[Path | None, typer.Option(help="Carry on from these pairwise votes.")] = None,
    outputs: Annotated[
        Path | None, typer.Option(help="Outputs to compare: item, input, and output or file.")
    ] = None,
    top: Annotated[int | None, typer.Option(help="Find this many of the best items.")] = None,
    column: Columns = None,
    outcome: Annotated[
        list[str] | None,
        typer.Option(
            help="The column of --arms whose filled cells are results; or, with --votes, what a "
            "winner's code means: VALUE=first, second, tie, skip or name."
        ),
    ] = None,
    split: Split = None,
    where: Where = None,
    arms: Annotated[Path | None, typer.Option(help="A table of arms and their features.")] = None,
    feature: Annotated[
        list[str] | None, typer.Option(help="Use only these columns of --arms; once for each.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column of --arms that is not a feature.")
    ] = None,
    categorical: Annotated[
        list[str] | None, typer.Option(help="A column of --arms to treat as categories.")
    ] = None,
    names: Annotated[str | None, typer.Option(help="The column of --arms with the names.")] = None,
    variants: Annotated[
        str | None, typer.Option(help="The variants of an A/B/n test: A,B,C")
    ] = None,
    control: Annotated[str | None, typer.Option(help="The arm to measure lifts against.")] = None,
    number: Annotated[
        list[str] | None, typer.Option(help="A number in each ask's context; once for each.")
    ] = None,
    category: Annotated[
        list[str] | None, typer.Option(help="A category in each ask's context; once for each.")
    ] = None,
    identify: Annotated[
        bool,
        typer.Option("--identify", help="Only the final answer matters, not results meanwhile."),
    ] = False,
    half_life: Annotated[
        float | None, typer.Option(help="An old result's weight halves after so many new ones.")
    ] = None,
    explore: Annotated[
        float, typer.Option(help="The share of choices to spread evenly over the arms.")
    ] = 0.0,
    param: Annotated[list[str] | None, typer.Option(help=_PARAMETER_FORMS)] = None,
    duels: Annotated[bool, typer.Option("--duels", help="Tune --param by preference.")] = False,
    exact: Annotated[
        bool, typer.Option("--exact", help="An action always gives one result.")
    ] = False,
    minimize: Annotated[bool, typer.Option("--minimize", help="Lower feedback is better.")] = False,
    seed: Annotated[int, typer.Option(help="Fixes the policy's choices.")] = 0,
    policy: Annotated[
        str | None,
        typer.Option(help="A name, or a TOML table with its settings.", show_default="recommended"),
    ] = None,
    horizon: Annotated[int | None, typer.Option(help="The number of results planned.")] = None,
    bounds: Annotated[str | None, typer.Option(help="The feedback's range: LOW:HIGH")] = None,
    results: Annotated[Path | None, typer.Option(help="Past results to start from.")] = None,
    encoding: Encoding = DEFAULT_ENCODING,
    separator: Separator = None,
    as_json: JsonFlag = False,
) -> None:
    """Create a study. An existing file is never replaced."""
    from manyarms import dueling, linear
    from manyarms.ranking.votes.reading import read_votes
    from manyarms.study.study import Study

    if sum(each is not None for each in (items, votes, outputs, variants, arms, param)) != 1:
        raise InputError(
            "give exactly one of --items, --votes, --outputs, --variants, --arms and --param"
        )
    if top is not None and (policy or not (items or votes or outputs)):
        raise InputError("--top goes with --items, --votes or --outputs, and in place of --policy")
    if policy and (identify or half_life is not None):
        raise InputError("--identify and --half-life set the default policy; leave out --policy")

    if duels and not param:
        raise InputError("--duels goes with --param")
    if results and (votes or outcome):
        raise InputError(
            "give --results later, with `study observe`: the study has others to start from"
        )
    if votes is None and (split or where or (outcome and not arms)):
        raise InputError("--split and --where go with --votes, and --outcome with it or --arms")
    if column and not (votes or results):
        raise InputError("--column goes with --votes or --results")
    if arms is None and (feature or ignore or categorical or names):
        raise InputError("--feature, --ignore, --categorical and --names go with --arms")
    if arms is not None and len(outcome or ()) > 1:
        raise InputError("give one --outcome, and leave other outcomes out with --ignore")
    space: Any
    past: Any = results
    if votes is not None:
        found = read_votes(
            votes,
            encoding=encoding,
            separator=separator,
            split=split,
            **vote_options(column, outcome, where),
        )
        space, past = dueling.Items(found.names), found.results()
    elif outputs is not None:
        space = dueling.Items(dueling.read_outputs(outputs, encoding, separator))
    elif items is not None:
        space = dueling.Items(listed(items))
    elif variants is not None:
        space = linear.Arms(names=listed(variants))
    elif arms is not None:
        measured = outcome[0] if outcome else None
        space = linear.Arms.read(
            arms, names, feature, ignore or (), categorical or (), encoding, separator, measured
        )
    else:
        space = _box(param or [])
        space = dueling.Parameters(space.axes) if duels else space
    if number or category:
        if (variants is None and arms is None) or outcome:
            raise InputError("--number and --category go with --variants, or --arms alone")
        choices = space if variants is None else space.names
        space = linear.ContextArms(choices, number or (), category or ())
    if explore and (policy or space.family != "linear"):
        raise InputError("--explore goes with --variants or --arms, and in place of --policy")
    options = top, identify, half_life, explore
    with Study.create(
        database,
        space,
        policy=_policy(policy, space.family) if policy else _usual(space, *options),
        exact=exact,
        control=control,
        goal="minimize" if minimize else "maximize",
        seed=seed,
        horizon=horizon,
        bounds=number_range(bounds) if bounds else None,
        results=past,
        encoding=encoding,
        columns=grouped(column) if results else None,
        separator=separator,
    ) as study:
        if as_json:
            print_json(study.settings)
            return
        print_line(f"Created a study of {space}, by {type(study.policy).__name__}.")
        if past is not None or outcome:
            noun = "result" if votes is None else "vote"
            print_line(f"It starts from {counted(study.result_count, noun)}.")
        if features := getattr(space, "feature_names", None):
            print_line(f"Features: {', '.join(features)}")
