"""The chance of winning that goes with a lead in log odds."""

import math

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.core.jit.compilation import kernel


@kernel
def logistic(log_odds: float) -> float:
    odds = math.exp(-abs(log_odds))
    return (1.0 if log_odds >= 0.0 else odds) / (1.0 + odds)


def logistics(log_odds: Floats) -> Floats:
    """For arrays. NumPy's bits differ from those of compiled code, so states must not use it."""
    chances: Floats = 1.0 / (1.0 + np.exp(-np.maximum(log_odds, -700.0)))
    return chances
