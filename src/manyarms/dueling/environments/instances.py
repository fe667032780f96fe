"""Random dueling problems."""

from typing import Annotated

from numpy.random import Generator
from pydantic import Field

from manyarms.core.protocol import Instances
from manyarms.core.settings import settings
from manyarms.dueling.environments.matrix import PreferenceMatrix
from manyarms.models.bradley_terry import MAX_ITEMS
from manyarms.models.logistic import logistics


@settings
class RandomMatrix(Instances):
    """For each run, a Bradley-Terry matrix of normal utilities with deviation `spread`."""

    arms: Annotated[int, Field(ge=1, le=MAX_ITEMS)] = 10
    spread: Annotated[float, Field(ge=1e-3, le=50)] = 1.0

    def __call__(self, rng: Generator) -> PreferenceMatrix:
        utilities = self.spread * rng.standard_normal(self.arms)
        return PreferenceMatrix(logistics(utilities[:, None] - utilities))
