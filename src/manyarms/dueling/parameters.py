"""Settings of named parameters as things that duel, and the unit cube that a model sees."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from manyarms.core.arrays import Floats
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Space
from manyarms.core.settings import checked
from manyarms.dueling.points import Points
from manyarms.spaces.box import MAX_AXES, Box, UnitCube
from manyarms.spaces.domain import Domain


@compiled
class PairGuard(NamedTuple):
    cube: UnitCube

    def allows(self, pair: Floats) -> bool:
        return len(pair) == 2 and self.cube.allows(pair[0]) and self.cube.allows(pair[1])


class Parameters(Space):
    """Parameters by name, with any axes of a `continuous.Box`. A duel is between two settings.

    To a user an action is a pair of dicts, and to a policy an array of two rows in the unit cube.

    Examples:
        >>> sliders = dueling.Parameters({"warmth": (0, 1), "gain": continuous.Log(1, 8)})
        >>> first, second = ma.Study.create(None, sliders).ask().action
        >>> list(first)
        ['warmth', 'gain']
    """

    family = "dueling"

    @checked
    def __init__(self, axes: Mapping[str, Any]) -> None:
        self.box = Box(axes)
        self.axes, self.dimension = self.box.axes, self.box.dimension
        if (self.box.levels == 1).all():
            raise InputError("every axis has one value, so there is nothing to compare")

    def __str__(self) -> str:
        return f"duels over {', '.join(self.axes)}"

    @property
    def action_form(self) -> str:
        return f"an array of two rows, each of {self.dimension} numbers from 0 to 1"

    def guard(self) -> PairGuard:
        return PairGuard(self.box.cube)

    def name(self, action: Floats) -> tuple[dict[str, Any], dict[str, Any]]:
        return self.box.name(action[0]), self.box.name(action[1])


@compiled
class Frame(NamedTuple):
    """A policy's point is `low + span * unit`, for a point of the domain."""

    low: float
    span: float
    domain: Domain


def box_of(space: Parameters | Points) -> Box:
    if isinstance(space, Parameters):
        return space.box
    if space.dimension > MAX_AXES:
        raise InputError(f"a Gaussian process takes up to {MAX_AXES} dimensions; use DBGD")
    return Box({f"x{axis + 1}": (-space.radius, space.radius) for axis in range(space.dimension)})


def frame_of(space: Parameters | Points) -> Frame:
    domain = box_of(space).domain
    if isinstance(space, Parameters):
        return Frame(0.0, 1.0, domain)
    return Frame(-space.radius, 2 * space.radius, domain._replace(is_ball=space.shape == "ball"))
