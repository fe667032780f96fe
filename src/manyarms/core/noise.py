"""Noise around a mean feedback."""

from abc import ABC, abstractmethod
from typing import Annotated, NamedTuple

from numpy.random import Generator
from pydantic import PlainValidator

from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.settings import NonNegative, settings

_GAUSSIAN, _UNIFORM, _RADEMACHER, _BERNOULLI = range(4)


@compiled
class NoiseState(NamedTuple):
    """One type for every law, so that changing the noise compiles nothing."""

    law: int
    size: float

    def around(self, rng: Generator, mean: float) -> float:
        if self.law == _GAUSSIAN:
            return mean + self.size * rng.standard_normal()
        draw = rng.random()
        if self.law == _UNIFORM:
            return mean + self.size * (2.0 * draw - 1.0)
        if self.law == _RADEMACHER:
            return mean + (self.size if draw < 0.5 else -self.size)
        return 1.0 if draw < mean else 0.0


class Noise(ABC):
    @abstractmethod
    def start(self) -> NoiseState: ...

    @property
    def scale(self) -> float:
        """The sigma for which policies take this noise to be sigma-subgaussian."""
        return self.start().size

    @property
    def mean_range(self) -> tuple[float, float]:
        """The means that this noise can have."""
        return float("-inf"), float("inf")

    def feedback_range(self, low: float, high: float) -> tuple[float, float]:
        """The range of feedback around means from `low` to `high`.

        Gaussian noise has none, and is given one standard deviation at each end.
        """
        return low - self.scale, high + self.scale


@settings
class Gaussian(Noise):
    """Normal noise with standard deviation `sd`."""

    sd: NonNegative = 1.0

    def start(self) -> NoiseState:
        return NoiseState(_GAUSSIAN, self.sd)


@settings
class Uniform(Noise):
    """Noise spread evenly from `-half_width` to `half_width`."""

    half_width: NonNegative = 1.0

    def start(self) -> NoiseState:
        return NoiseState(_UNIFORM, self.half_width)

    @property
    def scale(self) -> float:
        # The uniform law is strictly subgaussian: its standard deviation is its sigma.
        return float(self.half_width / 3**0.5)

    def feedback_range(self, low: float, high: float) -> tuple[float, float]:
        return low - self.half_width, high + self.half_width


@settings
class Rademacher(Noise):
    """Noise of `size` or `-size`, with equal chance."""

    size: NonNegative = 1.0

    def start(self) -> NoiseState:
        return NoiseState(_RADEMACHER, self.size)


@settings
class Bernoulli(Noise):
    """Feedback of 1, with the mean as its chance, or else 0."""

    def start(self) -> NoiseState:
        return NoiseState(_BERNOULLI, 0.5)

    @property
    def mean_range(self) -> tuple[float, float]:
        # The margin forgives rounding in a mean that is computed to be 0 or 1.
        return -1e-9, 1.0 + 1e-9

    def feedback_range(self, low: float, high: float) -> tuple[float, float]:
        return 0.0, 1.0


def _require_noise(value: object) -> Noise:
    if not isinstance(value, Noise):
        raise ValueError("should be a noise such as Gaussian(0.1); Gaussian(0) is none")
    return value


AnyNoise = Annotated[Noise, PlainValidator(_require_noise)]


def require_possible_mean(noise: Noise, mean: float, place: str) -> None:
    low, high = noise.mean_range
    if not low <= mean <= high:
        raise InputError(
            f"{type(noise).__name__} feedback needs means from {round(low)} to {round(high)}, "
            f"but the mean {place} is {mean:g}"
        )
