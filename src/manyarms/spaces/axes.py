"""The kinds of axis that a box can have, each with its map from values to the unit interval."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, ClassVar, cast

import numpy as np

from manyarms.core.annotations import Setting
from manyarms.core.arrays import MAX_MAGNITUDE, Floats, Names, as_floats, as_names
from manyarms.core.errors import InputError, located, unknown
from manyarms.core.settings import Real, Whole, settings

EVEN, WHOLE, LOGARITHMIC = range(3)
MAX_CHOICES = 10_000


@settings
class Interval:
    """Real values from `low` to `high`. A Box also takes a plain pair for this."""

    scale: ClassVar[int] = EVEN
    limit: ClassVar[float] = MAX_MAGNITUDE

    low: Real
    high: Real

    def __post_init__(self) -> None:
        if not self.low <= self.high:
            raise InputError(f"{self}: low must be below high, or equal to it for a fixed value")
        if max(-self.low, self.high) > self.limit:
            raise InputError(f"{self}: the bounds must be within {self.limit:g} of zero")

    def value(self, coordinate: float) -> float:
        """What users call this entry of the array that `f` is given."""
        return float(coordinate)

    def unit(self, value: object) -> float:
        """Where a user's value lies, from 0 to 1."""
        return float(self.units(self._inside(value)))

    def units(self, values: float | Floats) -> float | Floats:
        """The same for a number or an array that is known to be inside."""
        above, width = values - self.low, self.high - self.low
        return above / width if width else above + 0.5

    def _inside(self, value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise InputError(f"{value!r} is not a number")
        if not self.low <= value <= self.high:  # type: ignore[operator]
            raise InputError(f"{value} is not from {self.low} to {self.high}")
        return float(value)


@settings
class Integer(Interval):
    """Whole numbers from `low` to `high`, both included."""

    scale = WHOLE
    limit = 1e15

    low: Whole
    high: Whole

    def value(self, coordinate: float) -> int:
        return int(coordinate)

    def unit(self, value: object) -> float:
        if self._inside(value) % 1:
            raise InputError(f"{value} is not a whole number")
        return super().unit(value)

    def units(self, values: float | Floats) -> float | Floats:
        return (values - self.low + 0.5) / (self.high - self.low + 1)


@settings
class Log(Interval):
    """Positive values from `low` to `high`, spread evenly on a logarithmic scale."""

    scale = LOGARITHMIC

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low <= 0:
            raise InputError(f"{self}: a logarithmic axis must lie above zero")

    def units(self, values: float | Floats) -> float | Floats:
        start = np.log(self.low)
        above: Floats = np.log(values) - start
        width = float(np.log(self.high) - start)
        return above / width if width else above + 0.5


@settings
class Categorical:
    """One of several `choices` that have no order. `f` is given the choice's index, from 0."""

    scale: ClassVar[int] = WHOLE
    low: ClassVar[int] = 0

    choices: Names

    def __post_init__(self) -> None:
        with located("Categorical"):
            if isinstance(self.choices, str) or not isinstance(self.choices, Sequence | np.ndarray):
                raise InputError(f"choices must be a list, not {self.choices!r}")
            if not 1 <= len(self.choices) <= MAX_CHOICES:
                raise InputError(
                    f"there must be from 1 to {MAX_CHOICES:,} choices, not {len(self.choices):,}"
                )
            choices = tuple(c.item() if isinstance(c, np.generic) else c for c in self.choices)
            for choice in choices:
                number = isinstance(choice, int | float) and abs(choice) < math.inf
                if not (number or choice is None or isinstance(choice, str)):
                    raise InputError(f"a choice is text, a finite number or None, not {choice!r}")
            if len(set(choices)) < len(as_names(choices)):
                raise InputError(f"some of the choices {list(choices)} are equal")
        object.__setattr__(self, "choices", choices)

    @property
    def high(self) -> int:
        return len(tuple(self.choices)) - 1

    def value(self, coordinate: float) -> Setting:
        return cast(Setting, tuple(self.choices)[int(coordinate)])

    def unit(self, value: object) -> float:
        for index, choice in enumerate(self.choices):
            if str(choice) == str(value) or (np.isscalar(value) and choice == value):
                return (index + 0.5) / (self.high + 1)
        raise unknown("choice", value, map(str, self.choices))


Axis = Interval | Categorical


def as_axis(given: Any) -> Axis:
    """An axis, a pair of bounds, or a list of words to choose from."""
    if isinstance(given, Axis):
        return given
    if isinstance(given, list | tuple) and given and all(isinstance(c, str) for c in given):
        return Categorical(given)
    bounds = as_floats(given, "its range", 1)
    if len(bounds) != 2:
        raise InputError(
            f"its range must be (low, high), not {len(bounds)} numbers; "
            "for a list of choices, use Categorical"
        )
    return Interval(*bounds.tolist())
