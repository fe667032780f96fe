"""The types of what users pass and get back, where several packages need them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Protocol, SupportsFloat

from numpy.typing import ArrayLike
from pydantic import GetPydanticSchema

UNCHECKED = GetPydanticSchema(lambda _, handler: handler(Any))
"""Tells `@checked` to leave the value to a function that can say more of what is wrong."""
FILE = "a string here is a path"
BY_SPACE = "the space or the policy decides this type"

Action = Annotated[Any, BY_SPACE]
"""A name, a pair of names, a dict of parameters or a vector. A policy knows each by numbers."""
Context = Annotated[Any, BY_SPACE]
Note = Annotated[Any, BY_SPACE]
State = Annotated[Any, BY_SPACE]
SomeSpace = Annotated[Any, BY_SPACE]


class Frame(Protocol):
    """A pandas data frame, named without the half second that importing pandas takes."""

    def itertuples(self) -> Iterable[tuple[object, ...]]: ...


Name = str | int
Value = SupportsFloat
Setting = str | float | None
GivenContext = Annotated[Name | Mapping[str, Any] | ArrayLike, UNCHECKED]
GivenAction = Name | Mapping[str, Any] | Sequence[Mapping[str, Any]] | ArrayLike
TableSource = Annotated[str | os.PathLike[str] | Frame, UNCHECKED]
