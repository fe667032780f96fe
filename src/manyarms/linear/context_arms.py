"""A fixed set of arms, chosen among after seeing a context of named numbers and categories."""

import functools
import math
import numbers as abstract
import reprlib
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np

from manyarms.core.annotations import UNCHECKED, GivenContext
from manyarms.core.arrays import (
    MAX_ENTRIES,
    MAX_MAGNITUDE,
    Flags,
    Floats,
    Integers,
    Names,
    as_names,
)
from manyarms.core.errors import InputError, located, unknown
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Space
from manyarms.core.settings import checked
from manyarms.io.cells import NOT_WITHIN_LIMIT, as_text, parse_number
from manyarms.linear.spaces import Arms
from manyarms.models.contextual.inputs import MISSING, hashed

MAX_CONTEXT_ARMS, MAX_COLUMNS, MAX_TEXT = 2_000, 1_000, 1_000


@compiled
class ContextArmGuard(NamedTuple):
    arms: int
    columns: int

    def admits(self, context: Floats | None) -> bool:
        if context is None:
            return False
        return not isinstance(context, dict) and len(context) == self.columns

    def allows(self, arm: int) -> bool:
        return 0 <= arm < self.arms and arm == int(arm)


def _number(name: str, value: Any) -> float | None:
    text = isinstance(value, str) or not as_text(value)
    number = parse_number(as_text(value)) if text else value
    if not isinstance(number, abstract.Real | np.bool_):
        raise InputError(f"context: {name} is {reprlib.repr(value)}, not a number")
    size: Any = abs(number)
    if size != size:
        return None
    if size > MAX_MAGNITUDE:
        raise InputError(f"context: {name} is {reprlib.repr(value)}, {NOT_WITHIN_LIMIT}")
    return int(number) if isinstance(number, abstract.Integral) else float(number)


def _category(name: str, value: Any) -> Any:
    if not as_text(value):
        return None
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float) or value in (math.inf, -math.inf):
        raise InputError(f"context: {name} is {reprlib.repr(value)}, not text or a number")
    if len(str(value)) > MAX_TEXT:
        raise InputError(f"context: {name} is longer than the limit of {MAX_TEXT:,} characters")
    return value


@functools.lru_cache(2**14, typed=True)
def _hash(name: str, value: Any) -> float:
    return hashed(name, as_text(_category(name, value)))


class ContextArms(Space):
    """Arms, one of which is chosen for each context: a dict of `numbers` and `categories`.

    `arms` is a list of names, or an `Arms` with features. Numbers are in any units. A category's
    values need not be known beforehand, and 7, 7.0 and "7" are the same. Any value may be missing.

    To a policy an action is an arm's index. A context is an array of the numbers, with infinity
    for a missing one, and then a hash of each category's value.

    Examples:
        >>> offers = linear.ContextArms(["gift", "coupon"], numbers=["age"], categories=["country"])
        >>> ticket = ma.Study.create(None, offers).ask({"age": 31, "country": "DE"})
    """

    family = "linear"

    @checked
    def __init__(
        self, arms: Annotated[Arms | Names, UNCHECKED], numbers: Names = (), categories: Names = ()
    ) -> None:
        with located("arms"):
            self.arms: Arms | tuple[str, ...] = arms if isinstance(arms, Arms) else as_names(arms)
        self.names = self.arms.names if isinstance(self.arms, Arms) else self.arms
        with located("numbers and categories"):
            self.numbers, self.categories = as_names(numbers), as_names(categories)
            self.columns = as_names(self.numbers + self.categories)
        self._known = frozenset(self.columns)
        if not self.columns:
            raise InputError("name the numbers or categories of a context; without any, use Arms")
        if not 1 <= len(self) <= MAX_CONTEXT_ARMS:
            raise InputError(f"there are from 1 to {MAX_CONTEXT_ARMS:,} arms, not {len(self):,}")
        if len(self.columns) > MAX_COLUMNS or len(self) * len(self.numbers) ** 2 > MAX_ENTRIES:
            raise InputError(
                f"the limits are {MAX_COLUMNS:,} numbers and categories, and {MAX_ENTRIES:,} for "
                "the arms times the square of the numbers"
            )

    def __len__(self) -> int:
        return len(self.arms)

    def __str__(self) -> str:
        more = f" and {len(self.columns) - 8} more" if len(self.columns) > 8 else ""
        return f"{len(self):,} arms, given {', '.join(self.columns[:8])}{more}"

    @property
    def action_form(self) -> str:
        return f"an integer from 0 to {len(self) - 1}"

    def guard(self) -> ContextArmGuard:
        return ContextArmGuard(len(self), len(self.columns))

    def name(self, action: int) -> str | int:
        return self.names[action] if self.names else int(action)

    @property
    def features(self) -> Floats | None:
        """The arms' own, if they have any in common."""
        related = isinstance(self.arms, Arms) and not self.arms.unrelated
        return self.arms.features if related else None  # type: ignore[union-attr]

    def plain(self, value: object) -> dict[str, Any]:
        """A user's context, checked, as plain data without the missing values."""
        if type(value) is not dict:
            value = value.to_dict() if hasattr(value, "to_dict") else value
            if not isinstance(value, Mapping):
                raise InputError(
                    f"a context is needed: a dict of {reprlib.repr(list(self.columns))}, "
                    f"not {reprlib.repr(value)}"
                )
        plain = dict(value)
        if not self._known.issuperset(plain):
            name = next(name for name in plain if name not in self._known)
            raise InputError(f"context: {unknown('key', name, self.columns)}")
        for name in self.numbers:
            given = plain.get(name, 0)
            if type(given) not in (float, int) or not -MAX_MAGNITUDE <= given <= MAX_MAGNITUDE:
                plain[name] = _number(name, given)
        for name in self.categories:
            given = plain.get(name, "-")
            if type(given) is not str or not 0 < len(given) <= MAX_TEXT:
                plain[name] = _category(name, given)
        if None in plain.values():
            return {name: given for name, given in plain.items() if given is not None}
        return plain

    def encoded(self, plain: Mapping[str, Any]) -> Floats:
        """A checked context, as `select` takes it."""
        get = plain.get
        numbers = [get(name, MISSING) for name in self.numbers]
        return np.array(numbers + [_hash(name, get(name)) for name in self.categories], float)

    def trial_points(self, arms: Integers, contexts: Floats) -> tuple[Floats, Flags]:
        """Trials as points, for a model of where they work; and which axes are categories."""
        numbers, hashes = np.split(contexts, [len(self.numbers)], axis=1)
        # Beside a whole hash, a number would be lost in rounding.
        points = np.column_stack([np.where(numbers == MISSING, 0.0, numbers), hashes % 2**16, arms])
        return points, np.arange(points.shape[1]) >= len(self.numbers)

    def context(self, value: GivenContext | None) -> Floats:
        """A user's context, as `select` takes it."""
        return self.encoded(self.plain(value))
