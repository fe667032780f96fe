"""The options of `study new` that say what is to be compared."""

import dataclasses
import json
import math
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from manyarms.cli.study_terms import listed, number_range
from manyarms.cli.table_options import Split, TableOptions, Where, grouped, vote_options
from manyarms.core.errors import InputError, located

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


@dataclasses.dataclass
class SpaceOptions:
    items: Annotated[str | None, typer.Option(help="Items to compare in pairs: a,b,c")] = None
    votes: Annotated[Path | None, typer.Option(help="Carry on from these pairwise votes.")] = None
    outputs: Annotated[
        Path | None, typer.Option(help="Outputs to compare: item, input, and output or file.")
    ] = None
    outcome: Annotated[
        list[str] | None,
        typer.Option(
            help="The column of --arms whose filled cells are results; or, with --votes, what a "
            "winner's code means: VALUE=first, second, tie, skip or name."
        ),
    ] = None
    split: Split = None
    where: Where = None
    arms: Annotated[Path | None, typer.Option(help="A table of arms and their features.")] = None
    feature: Annotated[
        list[str] | None, typer.Option(help="Use only these columns of --arms; once for each.")
    ] = None
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column of --arms that is not a feature.")
    ] = None
    categorical: Annotated[
        list[str] | None, typer.Option(help="A column of --arms to treat as categories.")
    ] = None
    names: Annotated[str | None, typer.Option(help="The column of --arms with the names.")] = None
    missing: Annotated[
        list[str] | None,
        typer.Option(help="A word in the --outcome of --arms that means no result."),
    ] = None
    variants: Annotated[str | None, typer.Option(help="The variants of an A/B/n test: A,B,C")] = (
        None
    )
    number: Annotated[
        list[str] | None, typer.Option(help="A number in each ask's context; once for each.")
    ] = None
    category: Annotated[
        list[str] | None, typer.Option(help="A category in each ask's context; once for each.")
    ] = None
    param: Annotated[list[str] | None, typer.Option(help=_PARAMETER_FORMS)] = None
    duels: Annotated[bool, typer.Option("--duels", help="Tune --param by preference.")] = False

    def check(self) -> None:
        sources = self.items, self.votes, self.outputs, self.variants, self.arms, self.param
        if sum(each is not None for each in sources) != 1:
            raise InputError(
                "give exactly one of --items, --votes, --outputs, --variants, --arms and --param"
            )
        if self.duels and not self.param:
            raise InputError("--duels goes with --param")
        if self.votes is None and (self.split or self.where or (self.outcome and not self.arms)):
            raise InputError("--split and --where go with --votes, and --outcome with it or --arms")
        of_arms = self.feature, self.ignore, self.categorical, self.names, self.missing
        if self.arms is None and any(of_arms):
            raise InputError(
                "--missing, --feature, --ignore, --categorical and --names go with --arms"
            )
        if self.arms is not None and len(self.outcome or ()) > 1:
            raise InputError("give one --outcome, and leave other outcomes out with --ignore")
        has_arms = self.variants is not None or self.arms is not None
        if (self.number or self.category) and (not has_arms or self.outcome):
            raise InputError("--number and --category go with --variants, or --arms alone")

    def read_votes(self, table: TableOptions) -> tuple[Any, Any]:
        """The items, and the results among them."""
        from manyarms.dueling import Items
        from manyarms.ranking.votes.reading import read_votes

        assert self.votes is not None
        options = table.text | vote_options(table.column, self.outcome, self.where)
        votes = read_votes(self.votes, split=self.split, **options)
        return Items(votes.names), votes.results()

    def space(self, table: TableOptions, columns: list[str] | None) -> Any:
        """From anything but votes. `columns` are those named for a table of outputs."""
        from manyarms import dueling

        if self.outputs is not None:
            text = table.encoding, table.separator
            return dueling.Items(dueling.read_outputs(self.outputs, *text, grouped(columns)))
        if self.items is not None:
            return dueling.Items(listed(self.items))
        if self.param is not None:
            box = _box(self.param)
            return dueling.Parameters(box.axes) if self.duels else box
        return self._arms(table)

    def _arms(self, table: TableOptions) -> Any:
        from manyarms.linear import Arms, ContextArms

        if self.arms is None:
            arms = Arms(names=listed(self.variants or ""))
        else:
            arms = Arms.read(
                self.arms,
                self.names,
                self.feature,
                self.ignore or (),
                self.categorical or (),
                outcome=self.outcome[0] if self.outcome else None,
                missing=self.missing or (),
                **table.text,
            )
        if not (self.number or self.category):
            return arms
        choices: Any = arms.names if self.arms is None else arms
        return ContextArms(choices, self.number or (), self.category or ())
