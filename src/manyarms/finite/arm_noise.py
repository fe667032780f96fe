"""Noise that differs from arm to arm."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import PlainValidator

from manyarms.core.arrays import Floats, Integers, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.noise import Noise, NoiseState, require_noise, require_possible_mean
from manyarms.finite.spaces import ArmSet

_TAIL_SDS = 4  # clipping a Gaussian here moves its mean by under 10^-5 of its deviation


@compiled
class NoisePerArmState(NamedTuple):
    laws: Integers  # (K,)
    sizes: Floats  # (K,)
    degrees: Floats  # (K,)

    def of_arm(self, arm: int) -> NoiseState:
        return NoiseState(self.laws[arm], self.sizes[arm], self.degrees[arm])


class NoisePerArm:
    """Tells policies what one `Noise` would, of the noisiest arm and of all arms' range."""

    def __init__(self, laws: Sequence[Noise], means: Floats) -> None:
        self._laws = laws
        self.noise_sd = max(law.noise_sd for law in laws)
        self.is_bounded = all(law.is_bounded for law in laws)
        self.is_subgaussian = all(law.is_subgaussian for law in laws)
        ends = [law.feedback_range(mean, mean) for law, mean in zip(laws, means, strict=True)]
        self._range = float(np.min(ends)), float(np.max(ends))
        tails = np.array([0 if law.is_bounded else _TAIL_SDS * law.noise_sd for law in laws])
        self.clipping = (
            min(self._range[0], float((means - tails).min())),
            max(self._range[1], float((means + tails).max())),
        )

    def feedback_range(self, low: float, high: float) -> tuple[float, float]:
        return self._range

    def start(self) -> NoisePerArmState:
        columns = zip(*(law.start() for law in self._laws), strict=True)
        return NoisePerArmState(*(read_only(np.array(column)) for column in columns))


def noise_of_arms(
    noise: Noise | Sequence[Noise], arms: ArmSet, means: Floats
) -> Noise | NoisePerArm:
    """The user's noise, checked against these arms."""
    if isinstance(noise, Noise):
        for arm in (int(means.argmin()), int(means.argmax())):
            require_possible_mean(noise, means[arm], f"of arm {arms.name(arm)!r}")
        return noise
    if len(noise) != len(means):
        raise InputError(f"noise is a list of {len(noise)}, but there are {len(means)} arms")
    if len(set(noise)) == 1:
        return noise_of_arms(noise[0], arms, means)
    for arm, law in enumerate(noise):
        require_possible_mean(law, means[arm], f"of arm {arms.name(arm)!r}")
    return NoisePerArm(noise, means)


def clipping_facts(noise: Noise | NoisePerArm) -> dict[str, tuple[float, float]]:
    """Clipping keeps the order of the means under one law. Under several it must spare tails."""
    return {"clipping": noise.clipping} if isinstance(noise, NoisePerArm) else {}


def _require_one_or_several(value: object) -> Noise | tuple[Noise, ...]:
    several = isinstance(value, list | tuple)
    return tuple(map(require_noise, value)) if several else require_noise(value)  # type: ignore[call-overload]


ArmNoise = Annotated[Noise | Sequence[Noise], PlainValidator(_require_one_or_several)]
