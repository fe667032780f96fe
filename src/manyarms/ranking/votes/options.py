"""The options of everything that reads votes."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import ParamSpec, TypedDict, TypeVar

from manyarms.io.files import DEFAULT_ENCODING

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


class VoteOptions(TypedDict, total=False):
    """How to read a table of votes. Most tables need none of these.

    Attributes:
        columns: The column of a role, as in `{"first": "model_x"}`. A list gives a name that is
            made of several columns, or several verdicts in a row.
        outcomes: What a winner's code means, as in `{0: "tie"}`: "first", "second", "tie", "skip"
            or "name".
        encoding: That of a text file, if it is not UTF-8.
        separator: What parts the cells of a text file, if that cannot be found.
        decimal: The decimal mark, "." or ",", if a cell such as 1.200 leaves it unclear.
        split: What stands between the two names in the column whose role is "pair".
        where: Keep only the rows with this value, or one of these, in each column.
    """

    columns: Mapping[str, str | int | Sequence[str | int]] | None
    outcomes: Mapping[Hashable, str] | None
    encoding: str
    separator: str | None
    split: str | None
    where: Mapping[str, object] | None
    decimal: str | None


def reads_votes(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Spell out a function's `**options`, for `checked`, for `help` and for experiment files."""
    signature, hints = inspect.signature(function), VoteOptions.__annotations__
    *own, rest = signature.parameters.values()
    options = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=DEFAULT_ENCODING if name == "encoding" else None,
            annotation=hint,
        )
        for name, hint in hints.items()
    ]
    del function.__annotations__[rest.name]
    function.__annotations__.update(hints)
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *options])
    return function
