"""Checked keyword settings: one vocabulary for Python calls and experiment files."""

import dataclasses
import functools
import inspect
import reprlib
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, dataclass_transform, get_type_hints

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)

from manyarms.core.errors import InputError, located, unknown

MAX_HORIZON = 10**12
_LARGEST_ARRAY_DESCRIBED = 400
_GIVEN = "_given_settings"

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")
Class = TypeVar("Class", bound=type)


def _refuse_truth_values(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _require_order(bounds: tuple[float, float]) -> tuple[float, float]:
    if not bounds[0] < bounds[1]:
        raise ValueError("the lower must come first")
    return bounds


_NUMBER = BeforeValidator(_refuse_truth_values)
_ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

Goal = Annotated[Literal["maximize", "minimize"], _ANY_CASE]
Real = Annotated[float, _NUMBER]
Positive = Annotated[float, Field(gt=0), _NUMBER]
NonNegative = Annotated[float, Field(ge=0), _NUMBER]
Fraction = Annotated[float, Field(gt=0, le=1 - 1e-12), _NUMBER]
HalfLife = Annotated[float, Field(ge=5), _NUMBER]
Whole = Annotated[int, _NUMBER]
Count = Annotated[int, Field(gt=0), _NUMBER]
Horizon = Annotated[int, Field(gt=0, le=MAX_HORIZON), _NUMBER]
Seed = Annotated[int, Field(ge=0), _NUMBER]
Bounds = Annotated[tuple[Real, Real], AfterValidator(_require_order)]


@functools.cache
def _adapter(function: Callable[..., Any], name: str) -> TypeAdapter[Any]:
    hint = get_type_hints(function, include_extras=True).get(name, Any)
    config = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    # The wrapping tuple lets the configuration apply to a hint that is itself a dataclass.
    return TypeAdapter(tuple[hint], config=config)  # type: ignore[valid-type]


def _validated(function: Callable[..., Any], name: str, value: object) -> Any:
    try:
        return _adapter(function, name).validate_python((value,))[0]
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise InputError(f"{name} = {reprlib.repr(value)}: {reason}") from None


def _remember_given(made: Any, signature: inspect.Signature, arguments: dict[str, Any]) -> None:
    """A sweep makes the object again from these. What it keeps itself is not held twice."""
    vars(made)[_GIVEN] = {
        name: None if hasattr(made, name) else value
        for name, value in arguments.items()
        if name != "self" and value is not signature.parameters[name].default
    }


class Fixed:
    """Refuses a change to a setting of a `@checked` constructor, which nothing would follow."""

    def __setattr__(self, name: str, value: Any) -> None:
        if _GIVEN in vars(self) and name in inspect.signature(type(self)).parameters:
            raise InputError(f"{name} cannot be changed; make a new {type(self).__name__}")
        super().__setattr__(name, value)


def checked(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Check each call's keywords and values against the annotations, raising InputError."""
    signature = inspect.signature(function)
    names = [name for name in signature.parameters if name not in ("self", "cls")]

    @functools.wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
        is_constructor = function.__name__ == "__init__"
        with located(type(args[0]).__name__ if is_constructor else function.__name__):
            for name in kwargs:
                if name not in names:
                    raise unknown("setting", name, names)
            try:
                bound = signature.bind(*args, **kwargs)
            except TypeError as error:
                raise InputError(str(error).replace("argument", "setting")) from None
            for name, value in bound.arguments.items():
                if name in names and value is not signature.parameters[name].default:
                    bound.arguments[name] = _validated(function, name, value)
        returned = function(*bound.args, **bound.kwargs)
        if is_constructor and type(args[0]).__init__ is call:
            _remember_given(args[0], signature, bound.arguments)
        return returned

    return call


@dataclass_transform(frozen_default=True)
def settings(cls: Class) -> Class:
    """Make a class a frozen dataclass whose values are checked when it is created."""
    frozen: Any = dataclasses.dataclass(frozen=True)(cls)
    frozen.__init__ = checked(frozen.__init__)
    return cls


def settings_of(thing: Any, given_only: bool = False) -> dict[str, Any]:
    """An object's constructor arguments, from its attributes of the same names if it has them."""
    given = getattr(thing, _GIVEN, None)
    names = (
        given if given_only and given is not None else inspect.signature(thing.__init__).parameters
    )
    kept = {name: getattr(thing, name) for name in names if hasattr(thing, name)}
    return {**(given or {}), **kept}


def describe(value: Any, whole: bool | Callable[[Any], Any] = False) -> Any:
    """The settings of a policy, environment or space, as plain data for JSON.

    Unless `whole`, a large array is given by its shape. A function there is what describes it.
    """
    if isinstance(value, np.ndarray | np.generic):
        if value.size > _LARGEST_ARRAY_DESCRIBED:
            if callable(whole):
                return whole(value)
            return value.tolist() if whole else f"an array of shape {value.shape}"
        if value.dtype.kind in "iuf" and np.isfinite(value).all():
            return value.tolist()
        value = value.tolist()
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [describe(item, whole) for item in value]
    if isinstance(value, Mapping):
        return {str(key): describe(item, whole) for key, item in value.items()}
    if hasattr(value, "__name__"):
        return value.__name__
    kept = {name: each for name, each in settings_of(value).items() if hasattr(value, name)}
    return {"kind": type(value).__name__, **describe(kept, whole)}
