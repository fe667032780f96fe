"""Noise around a mean feedback."""

import math
from abc import ABC, abstractmethod
from typing import Annotated, NamedTuple

from numpy.random import Generator
from pydantic import Field, PlainValidator

from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.settings import NonNegative, Positive, settings

_GAUSSIAN, _UNIFORM, _RADEMACHER, _BERNOULLI, _STUDENT = range(5)


@compiled
class NoiseState(NamedTuple):
    """One type for every law, so that changing the noise compiles nothing."""

    law: int
    size: float
    degrees: float = math.inf  # of freedom

    def of_arm(self, arm: int) -> "NoiseState":
        return self

    def around(self, rng: Generator, mean: float) -> float:
        if self.law == _GAUSSIAN:
            return mean + self.size * rng.standard_normal()
        draw = rng.random()
        if self.law == _UNIFORM:
            return mean + self.size * (2.0 * draw - 1.0)
        if self.law == _RADEMACHER:
            return mean + (self.size if draw < 0.5 else -self.size)
        if self.law == _BERNOULLI:
            return 1.0 if draw < mean else 0.0
        # Bailey's (1994) polar method.
        squared = self.degrees * math.expm1(-2.0 * math.log(1.0 - draw) / self.degrees)
        return mean + self.size * math.sqrt(squared) * math.cos(2.0 * math.pi * rng.random())


class Noise(ABC):
    @abstractmethod
    def start(self) -> NoiseState: ...

    @property
    def noise_sd(self) -> float:
        """The sigma for which policies take this noise to be sigma-subgaussian."""
        return self.start().size

    @property
    def is_subgaussian(self) -> bool:
        return self.start().law != _STUDENT or self.noise_sd == 0

    @property
    def is_bounded(self) -> bool:
        return self.start().law not in (_GAUSSIAN, _STUDENT) or self.noise_sd == 0

    @property
    def mean_range(self) -> tuple[float, float]:
        """The means that this noise can have."""
        return float("-inf"), float("inf")

    def feedback_range(self, low: float, high: float) -> tuple[float, float]:
        """The range of feedback around means from `low` to `high`.

        Noise that is not bounded has none, and is given `noise_sd` at each end.
        """
        return low - self.noise_sd, high + self.noise_sd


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
    def noise_sd(self) -> float:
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


@settings
class StudentT(Noise):
    """Heavy-tailed noise: `scale` times a draw of Student's t with `df` degrees of freedom."""

    df: Annotated[Positive, Field(gt=1)] = 3.0
    scale: NonNegative = 1.0

    def start(self) -> NoiseState:
        return NoiseState(_STUDENT, self.scale, self.df)

    @property
    def noise_sd(self) -> float:
        """Its standard deviation, or `scale` where that is infinite."""
        return self.scale * (math.sqrt(self.df / (self.df - 2)) if self.df > 2 else 1.0)


def require_noise(value: object) -> Noise:
    if not isinstance(value, Noise):
        raise ValueError("should be a noise such as Gaussian(0.1); Gaussian(0) is none")
    return value


AnyNoise = Annotated[Noise, PlainValidator(require_noise)]


def require_possible_mean(noise: Noise, mean: float, place: str) -> None:
    low, high = noise.mean_range
    if not low <= mean <= high:
        raise InputError(
            f"{type(noise).__name__} feedback needs means from {round(low)} to {round(high)}, "
            f"but the mean {place} is {mean:g}"
        )
