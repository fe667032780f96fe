"""A floor under every arm's chance, around a state that does not know its own chances."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.protocol import cancel
from manyarms.core.sampling import uniform_index
from manyarms.core.wrapper import Wrapped, wrapped


@kernel
def _drawn(rng: Generator, available: Flags | None, context: Floats | None) -> tuple[int, int]:
    """One of the arms on offer, and their number."""
    arm = offered = 0
    if context is not None:
        offered = len(context)
        arm = uniform_index(rng, offered)
    if available is not None:
        for other in range(len(available)):
            offered += int(available[other])
        passed = uniform_index(rng, offered)
        while passed or not available[arm]:
            passed -= int(available[arm])
            arm += 1
    return arm, offered


@compiled
class Exploring(NamedTuple):
    """A layer. Its probability is that given the inner pick, which is drawn before any result."""

    share: float
    available: Flags | None  # the inner state's own
    chance: Floats  # (1,) of the latest choice

    def select(self, inner: Any, rng: Generator, context: Any) -> tuple[int, Any]:
        pick, note = inner.select(rng, context)
        other, offered = _drawn(rng, self.available, context)
        if rng.random() >= self.share or other == pick:
            self.chance[0] = min(1.0 - self.share + self.share / offered, 1.0)
            return pick, note
        self.chance[0] = self.share / offered
        cancel(inner, pick, note)
        return other, inner.annotate(other, context)

    def probability(self, inner: Any, arm: int, note: Any) -> float:
        return float(self.chance[0])


def exploring(inner: Any, share: float) -> Wrapped:
    layer = Exploring(float(share), getattr(inner, "available", None), np.zeros(1))
    # Its `select` keeps to the arms on offer and returns the inner state's own notes.
    return wrapped(inner, layer, harmless=["select"])
