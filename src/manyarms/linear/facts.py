"""What linear environments tell policies, and what regret bounds may assume."""

import math
from typing import Any, NamedTuple

from manyarms.core.noise import Noise
from manyarms.core.protocol import Task
from manyarms.finite.arm_noise import NoisePerArm


class Truth(NamedTuple):
    """The fact "truth". An environment states it only if its mean feedback is linear."""

    low: float  # of the feedback; Gaussian noise counts for one standard deviation
    high: float
    gap: float  # the most that one action's mean can exceed another's
    bounded: bool = True  # whether the feedback never leaves that range
    offset: bool = False  # whether the means have a part that all actions share
    noisy: bool = False  # whether the feedback has such a part, be it noise or an offset
    stationary: bool = False  # whether the means stay the same; only then is the rest known
    noise_sd: float = math.inf
    theta_norm: float = math.inf  # with the offset as one more entry
    radius: float = math.inf  # the largest norm of an action
    subgaussian: bool = True  # whether the noise is; no bound here holds otherwise

    @property
    def reach(self) -> float:
        return max(-self.low, self.high)

    def is_within(self, loss_bound: float) -> bool:
        return self.reach <= loss_bound * (1 + 1e-12)

    def suits_regression(self, noise_sd: float, intercept: bool) -> bool:
        return self.stationary and self.noise_sd <= noise_sd and (intercept or not self.offset)


def truth_of(task: Task) -> Truth | None:
    truth: Truth | None = task.facts.get("truth")
    return truth if truth and truth.subgaussian else None


def facts_from(truth: Truth) -> dict[str, Any]:
    low, high = truth.low, truth.high
    # Theory's unit bounds stand unless the problem exceeds them.
    facts = {
        "truth": truth,
        "bounds": (low, high) if low < high else (low - 1.0, high + 1.0),
        "loss_bound": max(1.0, truth.reach),
        "gap_bound": max(1.0, truth.gap),
        "intercept": truth.offset,
        "noisy": truth.noisy,
    }
    if math.isfinite(truth.noise_sd):
        theta_bound = max(1.0, truth.theta_norm)
        facts |= {"noise_sd": truth.noise_sd, "theta_bound": theta_bound, "prior_sd": theta_bound}
    return facts


def stochastic_truth(
    means: tuple[float, float],
    noise: Noise | NoisePerArm,
    theta_norm: float,
    offset: float,
    radius: float,
) -> Truth:
    """For means in this range, offset included, with noise added to them."""
    return Truth(
        *noise.feedback_range(*means),
        gap=means[1] - means[0],
        bounded=noise.is_bounded,
        offset=offset != 0,
        noisy=offset != 0 or noise.noise_sd > 0,
        stationary=True,
        noise_sd=noise.noise_sd,
        theta_norm=math.hypot(theta_norm, offset),
        radius=radius,
        subgaussian=noise.is_subgaussian,
    )
