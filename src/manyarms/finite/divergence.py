"""How fast tosses tell two coins apart."""

import math

from manyarms.core.jit.compilation import kernel


@kernel
def divergence(mean: float, other: float) -> float:
    """The Kullback-Leibler divergence of two Bernoulli laws. It must be finite."""
    heads = mean * math.log(mean / other) if mean > 0.0 else 0.0
    tails = (1.0 - mean) * math.log((1.0 - mean) / (1.0 - other)) if mean < 1.0 else 0.0
    return max(heads + tails, 0.0)
