"""Random continuous-armed problems."""

from typing import Annotated

from numpy.random import Generator
from pydantic import Field

from manyarms.continuous.environments.functions import MAX_SHIFT, Garland
from manyarms.continuous.environments.objective import Objective
from manyarms.core.annotations import UNCHECKED
from manyarms.core.errors import InputError
from manyarms.core.protocol import Environment, Instances
from manyarms.core.settings import settings, settings_of


@settings
class RandomShift(Instances):
    """For each run, a test function whose box is moved by up to `most` of its width."""

    function: Annotated[Objective, UNCHECKED]
    most: Annotated[float, Field(ge=0, le=MAX_SHIFT)] = 0.2

    def __post_init__(self) -> None:
        if not hasattr(self.function, "shift"):
            raise InputError(f"function must be a test function, such as {Garland.__name__}()")

    def __call__(self, rng: Generator) -> Environment:
        shift = rng.uniform(-self.most, self.most, self.function.space.dimension)
        given = settings_of(self.function, given_only=True) | {"shift": shift}
        shifted: Environment = type(self.function)(**given)
        return shifted
