"""The stochastic K-armed bandit."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers, Names, Numbers, as_finite, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled, kernel, optional_method
from manyarms.core.noise import Bernoulli, Gaussian, Noise
from manyarms.core.protocol import Environment, Task, sign_of
from manyarms.core.settings import Goal, checked
from manyarms.finite.arm_noise import ArmNoise, NoisePerArm, clipping_facts, noise_of_arms
from manyarms.finite.divergence import divergence
from manyarms.finite.guard import ArmGuard
from manyarms.finite.spaces import PlainArms

UNIT_NOISE = Gaussian(1.0)


@optional_method("recommend")
def recommendation(policy: Any) -> Any:
    """The action that the policy holds to be best, or None if it does not say."""
    return None


@kernel
def require_recommendable(guard: Any, action: Any) -> None:
    if not guard.allows(action):
        raise InputError("its recommend() returned something that is not an action")


@kernel
def _simple_regret(gaps: Floats, arm: int | None) -> float:
    if arm is None:
        return math.nan
    require_recommendable(ArmGuard(len(gaps)), arm)
    return float(gaps[arm])


@compiled
class ArmMeansState(NamedTuple):
    means: Floats  # (K,)
    gaps: Floats  # (K,)
    noise: Any

    def respond(self, rng: Generator, arm: int, regret: Floats) -> float:
        regret[0] += self.gaps[arm]
        feedback: float = self.noise.of_arm(arm).around(rng, self.means[arm])
        return feedback


@compiled
class BanditState(NamedTuple):
    """Has cumulative regret, and simple regret after it."""

    arms: ArmMeansState

    def respond(self, rng: Generator, arm: int, regret: Floats) -> float:
        return self.arms.respond(rng, arm, regret)

    def review(self, policy: Any, regret: Floats) -> None:
        regret[1] = _simple_regret(self.arms.gaps, recommendation(policy))


class ArmTruth(NamedTuple):
    """The fact "truth", which only `regret_bound` is given."""

    gaps: Floats  # of the arms that are not best
    noise_sd: float  # infinite if the noise is not subgaussian
    low: float  # of the feedback; infinite if it has no bounds
    high: float


def arm_truth(task: Task) -> ArmTruth | None:
    truth = task.facts.get("truth")
    return truth if isinstance(truth, ArmTruth) else None


class Bandit(Environment):
    """Arms that share nothing: the feedback for arm i is `means[i]`, with noise.

    `noise` is one law for all arms, or a list with one for each. Cumulative regret adds up the
    gaps to the best mean, and simple regret is the gap of the arm that the policy recommends.
    """

    regret_kinds = ("cumulative", "simple")

    @checked
    def __init__(
        self,
        means: Numbers,
        noise: ArmNoise = UNIT_NOISE,
        goal: Goal = "maximize",
        names: Names | None = None,
    ) -> None:
        self.means, self.noise, self.goal = as_finite(means, "means", 1), noise, goal
        self.space = PlainArms(len(self.means), names)
        self.names = self.space.names
        self._noise: Noise | NoisePerArm = noise_of_arms(noise, self.space, self.means)
        rewards = sign_of(goal) * self.means
        self.gaps = read_only(rewards.max() - rewards)

    def facts(self, horizon: int) -> dict[str, Any]:
        noise = self._noise
        low, high = noise.feedback_range(float(self.means.min()), float(self.means.max()))
        truth = ArmTruth(
            self.gaps[self.gaps > 0],
            noise.noise_sd if noise.is_subgaussian else math.inf,
            *((low, high) if noise.is_bounded else (-math.inf, math.inf)),
        )
        return {
            "truth": truth,
            "bounds": (low, high) if low < high else (low - 1.0, high + 1.0),
            "noise_sd": noise.noise_sd,
            "divergence": "bernoulli" if isinstance(noise, Bernoulli) else "gaussian",
            **clipping_facts(noise),
        }

    def lower_bound(self, rounds: Integers) -> Floats | None:
        """Lai and Robbins's, which holds as the rounds grow without limit."""
        worse, best = self.gaps > 0, float(self.means[self.gaps.argmin()])
        if isinstance(self._noise, Bernoulli) and 0 < best < 1:
            divergences = np.array([divergence(mean, best) for mean in self.means[worse]])
        elif isinstance(self._noise, Gaussian) and self._noise.sd > 0:
            divergences = (self.gaps[worse] / self._noise.sd) ** 2 / 2
        else:
            return None
        if not divergences.all():
            return None
        bound: Floats = (self.gaps[worse] / divergences).sum() * np.log(rounds, dtype=float)
        return bound

    def start(self, horizon: int) -> BanditState:
        return BanditState(ArmMeansState(self.means, self.gaps, self._noise.start()))
