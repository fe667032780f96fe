"""Random linear problems."""

import numpy as np
from numpy.random import Generator

from manyarms.core.noise import AnyNoise
from manyarms.core.protocol import Instances
from manyarms.core.settings import NonNegative, settings
from manyarms.finite.bandit import UNIT_NOISE
from manyarms.linear.environments.stochastic import Stochastic
from manyarms.linear.limits import ArmCount, Dimension, require_size
from manyarms.linear.spaces import Arms


@settings
class RandomStochastic(Instances):
    """For each run, arms and a theta drawn uniformly from the unit sphere."""

    arms: ArmCount = 10
    dimension: Dimension = 5
    noise: AnyNoise = UNIT_NOISE
    theta_norm: NonNegative = 1.0

    def __post_init__(self) -> None:
        require_size(self.arms, self.dimension)

    def __call__(self, rng: Generator) -> Stochastic:
        rows = rng.standard_normal((1 + self.arms, self.dimension))
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        return Stochastic(Arms(rows[1:]), self.theta_norm * rows[0], self.noise)
