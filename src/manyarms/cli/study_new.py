"""`manyarms study new`."""

import dataclasses
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from manyarms.cli.option_groups import with_option_groups
from manyarms.cli.output import JsonFlag, print_json, print_line
from manyarms.cli.space_options import SpaceOptions
from manyarms.cli.study_terms import Database, listed, number_range, seconds_in
from manyarms.cli.table_options import TableOptions
from manyarms.core.errors import InputError, located
from manyarms.core.text import counted


def _policy(text: str, family: str) -> Any:
    from manyarms.catalogue import Builder

    with located("--policy"):
        try:
            table = tomllib.loads(f"it = {text}")["it"] if "{" in text else {"kind": text}
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"this is not a TOML table: {error}") from None
        return Builder(family=family).build(table, "policy")


@dataclasses.dataclass
class PolicyOptions:
    policy: Annotated[
        str | None,
        typer.Option(help="A name, or a TOML table with its settings.", show_default="recommended"),
    ] = None
    top: Annotated[int | None, typer.Option(help="Find this many of the best items.")] = None
    identify: Annotated[
        bool,
        typer.Option("--identify", help="Only the final answer matters, not results meanwhile."),
    ] = False
    half_life: Annotated[
        float | None, typer.Option(help="An old result's weight halves after so many new ones.")
    ] = None
    explore: Annotated[
        float, typer.Option(help="The share of choices to spread evenly over the arms.")
    ] = 0.0

    def chosen(self, space: Any) -> Any:
        """The policy that they describe, or None for the study's own default."""
        from manyarms import continuous, dueling, linear

        if self.top is not None and (self.policy or not isinstance(space, dueling.Items)):
            raise InputError(
                "--top goes with --items, --votes or --outputs, and in place of --policy"
            )
        if self.policy and (self.identify or self.half_life is not None):
            raise InputError(
                "--identify and --half-life set the default policy; leave out --policy"
            )
        if self.explore and (self.policy or space.family != "linear"):
            raise InputError("--explore goes with --variants or --arms, and in place of --policy")
        if self.policy:
            return _policy(self.policy, space.family)
        if space.family == "linear":
            return linear.recommended(self.identify, self.half_life, self.explore)
        if space.family == "continuous":
            return continuous.recommended(self.identify, self.half_life)
        if self.half_life is not None:
            raise InputError("--half-life goes with --variants, --arms or --param")
        return None if self.top is None else dueling.recommended(True, self.top)


def _shares(text: str) -> dict[str, float]:
    pairs = [each.rpartition("=") for each in listed(text)]
    try:
        shares = {name.strip(): float(share.removesuffix("%")) for name, _, share in pairs}
    except ValueError:
        shares = {}
    if len(shares) < len(pairs) or "" in shares:
        raise InputError(f"--shares {text}: write NAME=SHARE once for each arm, as in A=90,B=10")
    return shares


@dataclasses.dataclass
class StudyOptions:
    control: Annotated[str | None, typer.Option(help="The arm to measure lifts against.")] = None
    exact: Annotated[bool, typer.Option("--exact", help="An action always gives one result.")] = (
        False
    )
    minimize: Annotated[bool, typer.Option("--minimize", help="Lower feedback is better.")] = False
    seed: Annotated[int, typer.Option(help="Fixes the policy's choices.")] = 0
    horizon: Annotated[int | None, typer.Option(help="The number of results planned.")] = None
    bounds: Annotated[str | None, typer.Option(help="The feedback's range: LOW:HIGH")] = None
    window: Annotated[
        str | None, typer.Option(help="A ticket with no result for so long counts as 0: 30m, 7d")
    ] = None
    shares: Annotated[
        str | None, typer.Option(help="The split that another system was to make: A=90,B=10")
    ] = None
    gaussian: Annotated[
        bool, typer.Option("--gaussian", help="Results have no rare extremes, so a few may decide.")
    ] = False

    @property
    def settings(self) -> dict[str, Any]:
        """As `Study.create` takes them."""
        return {
            "control": self.control,
            "exact": self.exact,
            "goal": "minimize" if self.minimize else "maximize",
            "seed": self.seed,
            "horizon": self.horizon,
            "bounds": number_range(self.bounds) if self.bounds else None,
            "window": None if self.window is None else seconds_in(self.window, "--window"),
            "shares": None if self.shares is None else _shares(self.shares),
            "gaussian": self.gaussian,
        }


def _start(choices: SpaceOptions, results: Path | None, table: TableOptions) -> tuple[Any, Any]:
    """The space, and any past results."""
    choices.check()
    if results and (choices.votes or choices.outcome):
        raise InputError(
            "give --results later, with `study observe`: the study has others to start from"
        )
    if table.column and not (choices.votes or choices.outputs or results):
        raise InputError("--column goes with --votes, --outputs or --results")
    if table.date_format and not results:
        raise InputError("--date-format goes with --results")
    if choices.votes is not None:
        return choices.read_votes(table)
    return choices.space(table, None if results else table.column), results


@with_option_groups
def new(
    database: Database,
    *,
    choices: SpaceOptions,
    policy: PolicyOptions,
    terms: StudyOptions,
    results: Annotated[Path | None, typer.Option(help="Past results to start from.")] = None,
    table: TableOptions,
    as_json: JsonFlag = False,
) -> None:
    """Create a study. An existing file is never replaced."""
    from manyarms.study.study import Study

    space, past = _start(choices, results, table)
    settings = terms.settings | (table.for_results if results else {})
    with Study.create(database, space, policy.chosen(space), results=past, **settings) as study:
        if as_json:
            print_json(study.settings)
            return
        print_line(f"Created a study of {space}, by {type(study.policy).__name__}.")
        if past is not None or choices.outcome:
            noun = "result" if choices.votes is None else "vote"
            print_line(f"It starts from {counted(study.result_count, noun)}.")
        if features := getattr(space, "feature_names", None):
            print_line(f"Features: {', '.join(features)}")
