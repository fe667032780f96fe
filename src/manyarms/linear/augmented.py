"""The action set {(a, 1)}, in which a loss that all actions share is linear."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.annotations import Action
from manyarms.core.arrays import Floats
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Guard
from manyarms.core.settings import checked
from manyarms.linear.design import Design
from manyarms.linear.spaces import AnyFixedSet, Arms, Body, FixedSet

_ROUNDING = 1e-9


@compiled
class PlaneGuard(NamedTuple):
    base: Any

    def allows(self, point: Floats) -> bool:
        return bool(len(point) > 0 and abs(point[-1] - 1.0) <= _ROUNDING) and bool(
            self.base.allows(point[:-1])
        )


class Augmented(FixedSet):
    """The points (a, 1), for a in `base`. It has one more dimension than `base`.

    Of `Arms` it is `Arms` too, in the same order, and an action is an index. Of a ball or a cube,
    an action is an array whose last number is 1.
    """

    def __new__(cls, base: object = None, **others: object) -> "Augmented":
        return super().__new__(AugmentedArms if isinstance(base, Arms) else cls)

    @checked
    def __init__(self, base: AnyFixedSet) -> None:
        self.base, self.dimension = base, base.dimension + 1
        if isinstance(base, Augmented):
            raise InputError(f"{base} are augmented already")

    def __str__(self) -> str:
        return f"the points (a, 1) of {self.base}"

    @property
    def action_form(self) -> str:
        return f"{self.base.action_form}, followed by a 1"

    def guard(self) -> Guard:
        return PlaneGuard(self.base.guard())

    def name(self, action: Floats) -> Action:
        return [float(coordinate) for coordinate in action]

    @property
    def radius(self) -> float:
        return math.hypot(self.base.radius, 1.0)

    def extremes(self, vectors: Floats) -> tuple[float, float]:
        order = 2 if body_of(self).is_round else 1
        reaches = np.linalg.norm(vectors[:, :-1], order, axis=1)
        return float((vectors[:, -1] - reaches).min()), float((vectors[:, -1] + reaches).max())


class AugmentedArms(Arms, Augmented):
    base: Arms

    @checked
    def __init__(self, base: Arms) -> None:
        self.base, self.dimension = base, base.dimension + 1
        self.features, self.names = base.augmented.features, base.names

    # Arms comes first for all the rest, but has these only from a base that comes last.
    action_form, guard, name = Arms.action_form, Arms.guard, Arms.name  # type: ignore[assignment]

    @functools.cached_property
    def design(self) -> Design:
        return self.base.augmented.design


def body_of(space: FixedSet) -> Body:
    """The ball or cube that this is, or that it augments."""
    body = space.base if isinstance(space, Augmented) else space
    if not isinstance(body, Body):
        raise InputError(f"it needs a ball or a cube, and this is {body}")
    return body
