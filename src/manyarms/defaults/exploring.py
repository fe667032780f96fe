"""A floor under every arm's chance, around a state that does not know its own chances."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled, kernel, optional_method
from manyarms.core.protocol import cancel, needs_service
from manyarms.core.sampling import uniform_index


@optional_method("fail")
def _fail(state: Any, arm: int, note: Any) -> Any:
    return cancel(state, arm, note)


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
    """The probability is that given the inner pick, which is drawn before any result is known."""

    inner: Any
    share: float
    available: Flags | None  # the inner state's own
    chance: Floats  # (1,) of the latest choice

    def select(self, rng: Generator, context: Any) -> tuple[int, Any]:
        pick, note = self.inner.select(rng, context)
        other, offered = _drawn(rng, self.available, context)
        if rng.random() >= self.share or other == pick:
            self.chance[0] = min(1.0 - self.share + self.share / offered, 1.0)
            return pick, note
        self.chance[0] = self.share / offered
        cancel(self.inner, pick, note)
        return other, self.inner.annotate(other, context)

    def update(self, arm: int, reward: float, note: Any) -> None:
        self.inner.update(arm, reward, note)

    def annotate(self, arm: int, context: Any) -> Any:
        return self.inner.annotate(arm, context)

    def cancel(self, arm: int, note: Any) -> Any:
        return cancel(self.inner, arm, note)

    def fail(self, arm: int, note: Any) -> Any:
        return _fail(self.inner, arm, note)

    def needs_service(self) -> bool:
        return needs_service(self.inner)

    def service(self) -> "Exploring":
        return exploring(self.inner.service(), self.share)

    def probability(self, arm: int, note: Any) -> float:
        return float(self.chance[0])

    def learn_within(self, arms: Integers, rewards: Floats, *offers: Any) -> "Exploring":
        return exploring(self.inner.learn_within(arms, rewards, *offers), self.share)

    def learn(self, arms: Integers, rewards: Floats, contexts: Any) -> "Exploring":
        return exploring(self.inner.learn(arms, rewards, contexts), self.share)


def exploring(inner: Any, share: float) -> Exploring:
    return Exploring(inner, float(share), getattr(inner, "available", None), np.zeros(1))
