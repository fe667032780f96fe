"""Gaussian-process upper confidence bounds, with a kernel that is known."""

import functools
import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.continuous.metric import MetricSpace
from manyarms.continuous.policies.grids import MAX_GRID_POINTS, FiniteView, GridPoints, grid
from manyarms.core.arrays import Fields, Flags, Floats, fields, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, PolicyState, Task, known, sign_of
from manyarms.core.settings import Fraction, NonNegative, Positive, Real, settings
from manyarms.models.gp.posterior import Posterior, prior_process
from manyarms.spaces.box import Box

Note = tuple[bool, float]  # whether the posterior counted on this play, and the value it expected


def _covariance(kernel: str, distances: Floats) -> Floats:
    """`distances` are in length scales."""
    if kernel == "rbf":
        return np.exp(-distances * distances / 2)
    r = 5**0.5 * distances
    covariance: Floats = (1 + r * (1 + r / 3)) * np.exp(-r)
    return covariance


@functools.lru_cache(maxsize=1)
def _grid_covariance(kernel: str, length_scale: float, sides: tuple[int, ...]) -> Floats:
    return read_only(_covariance(kernel, grid(sides, "euclidean")[1] / length_scale))


def _nearest_covariance(matrix: Floats) -> Floats:
    """Only Euclidean distances are sure to give a covariance. The test costs far less."""
    try:
        np.linalg.cholesky(matrix + 1e-10 * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        sizes, directions = np.linalg.eigh(matrix)
        root = directions * np.sqrt(np.maximum(sizes, 0.0))
        matrix = root @ root.T
    return read_only(matrix)


@compiled
class GPUCBState(NamedTuple):
    """The posterior is in standard units: a reward is `mean + amplitude * value`."""

    mean: float
    amplitude: float
    beta_scale: float
    union: float  # K pi^2 / (6 delta)
    repeats: float
    posterior: Posterior
    available: Flags  # (K,)
    everything: Flags  # (K,)
    counters: Fields

    def select(self, rng: Generator, context: None) -> tuple[int, Note]:
        counters, posterior = self.counters[0], self.posterior
        counters["round"] += 1
        if counters["plays_left"] == 0 or not self.available[counters["arm"]]:
            beta = (
                2.0 * self.beta_scale * math.log(self.union * counters["round"] * counters["round"])
            )
            arm = posterior.highest(math.sqrt(beta), self.available)
            wanted = self.repeats * posterior.noise / (posterior.variance(arm) + 1e-300)
            counters["arm"], counters["plays_left"] = (
                arm,
                max(int(min(wanted, counters["round"])), 1),
            )
        counters["plays_left"] -= 1
        posterior.turn_to(counters["arm"])
        return counters["arm"], (True, posterior.expect())

    def update(self, arm: int, reward: float, note: Note) -> None:
        counted, expected = note
        self.posterior.turn_to(arm)
        if not counted:
            self.counters[0]["round"] += 1
            expected = self.posterior.expect()
        self.posterior.correct((reward - self.mean) / self.amplitude - expected)

    def annotate(self, arm: int, context: None) -> Note:
        return False, 0.0

    def cancel(self, arm: int, note: Note) -> bool:
        """A play that was counted cannot be taken out of the posterior."""
        return not note[0]

    def recommend(self) -> int:
        return self.posterior.highest(-1.0, self.everything)

    def needs_service(self) -> bool:
        return self.posterior.lacks_room()

    def service(self) -> "GPUCBState":
        return self._replace(posterior=self.posterior.folded())


@settings
class GPUCB(Policy):
    """Play the point with the highest `mu + sqrt(beta) s` under a given Gaussian process.

    On K points, `beta = beta_scale * 2 ln(K t^2 pi^2 / (6 delta))`. The prior has the `mean` and
    standard deviation `amplitude` that the environment suggests, and a `kernel` that is "matern"
    (5/2) or "rbf". `length_scale` is a share of a Box's side, or of a MetricSpace's diameter. A Box
    is played on about `grid_points` even points: 100 on a line, or else 1,024. It recommends the
    point with the highest `mu - s`. AdaptiveGP learns all of this for itself.

    Paper: Srinivas, Krause, Kakade and Seeger (2010), "Gaussian Process Optimization in the Bandit
    Setting: No Regret and Experimental Design".
    Assumes: f is drawn from that prior, and the noise is Gaussian.
    Guarantee: with `beta_scale = 1`, `repeats = 0` and chance 1 - delta, regret against the best of
    the K points O(sqrt(n beta gamma)), gamma being the kernel's greatest information gain.
    Cost: O(D) a round, and O(K^2) for each new choice, amortised; on a MetricSpace, O(K^3) to
    start.
    Departures: `beta_scale` is 1/5, as in the paper's experiments. A choice is played
    `repeats noise_sd^2 / s^2` times, so that choices grow rare. An open ask narrows s at once.
    """

    spaces = (Box, MetricSpace)

    kernel: Literal["matern", "rbf"] = "matern"
    length_scale: Positive = 0.1
    mean: Real | None = None
    amplitude: Positive | None = None
    noise_sd: NonNegative | None = None
    delta: Fraction = 0.1
    beta_scale: Positive = 0.2
    repeats: NonNegative = 0.25
    grid_points: GridPoints | None = None

    def defaults(self, task: Task) -> dict[str, Any]:
        if "bounds" not in task.facts:
            return {}
        low, high = task.facts["bounds"]
        return {"mean": (low + high) / 2, "amplitude": (high - low) / 2}

    def start(self, task: Task) -> PolicyState:
        on_box = isinstance(task.space, Box)
        points = self.grid_points or (100 if on_box and task.space.dimension == 1 else 1_024)
        view = FiniteView(task.space, points, "euclidean")
        if (arms := len(view)) > MAX_GRID_POINTS:
            raise InputError(f"there are {arms:,} arms; GPUCB's limit is {MAX_GRID_POINTS:,}")
        amplitude = known(self.amplitude, "amplitude")
        noise = max((known(self.noise_sd, "noise_sd") / amplitude) ** 2, 1e-8)
        if on_box:
            covariance = _grid_covariance(self.kernel, self.length_scale, view.sides)
        else:
            length = self.length_scale * (view.distances.max() or 1.0)
            covariance = _nearest_covariance(_covariance(self.kernel, view.distances / length))
        state = GPUCBState(
            mean=known(self.mean, "mean") * sign_of(task.goal),
            amplitude=amplitude,
            beta_scale=self.beta_scale,
            union=arms * math.pi**2 / (6 * self.delta),
            repeats=self.repeats,
            posterior=prior_process(covariance, noise),
            available=np.ones(arms, bool),
            everything=np.ones(arms, bool),
            counters=fields(round=0, arm=0, plays_left=0),
        )
        return view.playing(state)
