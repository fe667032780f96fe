"""Exponential weights for linear bandits."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from manyarms.core.arrays import Floats, Integers, read_only, transposed
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Policy, Task, known
from manyarms.core.sampling import weighted_index
from manyarms.core.settings import Horizon, Positive, settings
from manyarms.linear.facts import truth_of
from manyarms.linear.spaces import Arms
from manyarms.models.algebra import (
    combine_rows,
    factorise,
    in_whole_vectors,
    least,
    set_moments,
    solve_factorised,
)


@compiled
class Exp2State(NamedTuple):
    """All features are in the coordinates of the arms' span, of rank D."""

    rate: float  # eta / loss_bound
    exploration: float  # gamma
    design: Floats  # (K,)
    features: Floats  # (K, D), `in_whole_vectors`
    columns: Floats  # (D, K)
    estimate: Floats  # (D,) the sum of the estimated loss vectors
    losses: Floats  # (K,) scratch
    chances: Floats  # (K,) P_t
    moments: Floats  # (D, D) Q_t, `in_whole_vectors`
    direction: Floats  # (D,) Q_t^-1 A_t

    def select(self, rng: Generator, context: None) -> tuple[int, Floats]:
        self._weigh()
        arm = weighted_index(rng, self.chances)
        return arm, self._note(arm)

    def update(self, arm: int, loss: float, direction: Floats) -> None:
        for axis in range(len(direction)):
            self.estimate[axis] += loss * direction[axis]

    def probability(self, arm: int, direction: Floats) -> float:
        return float(self.chances[arm])

    def _weigh(self) -> None:
        losses, chances = self.losses, self.chances
        combine_rows(self.columns, self.estimate, losses)
        lowest, total = least(losses), 0.0
        for arm in range(len(chances)):
            chances[arm] = math.exp(self.rate * (lowest - losses[arm]))
            total += chances[arm]
        share = (1.0 - self.exploration) / total
        for arm in range(len(chances)):
            chances[arm] = share * chances[arm] + self.exploration * self.design[arm]

    def _note(self, arm: int) -> Floats:
        """`Q_t^-1 A_t` at the time of the draw. A later Q would bias late feedback."""
        set_moments(self.features, self.chances, self.moments)
        if not factorise(self.moments):
            raise InputError("Exp2's moment matrix is singular; raise exploration or loss_bound")
        solve_factorised(self.moments, self.features[arm], self.direction)
        return self.direction


@settings
class Exp2(Policy):
    """Exponential weights over the arms, exploring by a G-optimal design.

    Draws from `P = exploration * design + (1 - exploration) * softmax(-learning_rate * L)`, and
    adds `a' Q^-1 A_t Y_t / loss_bound` to each arm's `L`, with `Q = sum P(a) a a'`. By default
    `learning_rate = sqrt(ln K / ((2g + D) horizon))` and `exploration = learning_rate * g`, where
    D is the rank of the arms and g, the design's worst variance, is D to within 0.1%.

    Losses must be linear with no offset. For a stochastic problem, wrap it in `Reduction`.

    Paper: Bubeck, Cesa-Bianchi and Kakade (2012); Lattimore and Szepesvari, chapter 27.
    Assumes: every arm's loss lies within `loss_bound` of zero in every round. With Gaussian
    noise it is enough that the mean does, with one standard deviation to spare.
    Guarantee: expected regret at most `2 * loss_bound * sqrt(3 D n ln K)`.
    Cost: O(K D^2) a round, and one design at the start.
    Departures: it works within the span of the arms, so they need not span the space.
    `exploration` is capped at 1, which matters only below `D ln(K) / 3` rounds.
    """

    spaces = (Arms,)
    goal = "minimize"

    learning_rate: Positive | None = None
    exploration: Annotated[float, Field(ge=1e-9, le=1)] | None = None
    loss_bound: Positive | None = None
    horizon: Horizon | None = None

    def defaults(self, task: Task) -> dict[str, Any]:
        design = task.space.design
        # One arm, or arms that are all zero, leave nothing to learn: any rate will do.
        g, log_arms = max(design.g, 1.0), math.log(max(len(task.space), 2))
        horizon = self.horizon or task.horizon
        rate = self.learning_rate or math.sqrt(log_arms / ((2 * g + design.rank) * horizon))
        exploration = min(max(rate * g, 1e-9), 1.0)
        return {"learning_rate": rate, "exploration": exploration, "loss_bound": 1.0}

    def regret_bound(self, task: Task, rounds: Integers) -> Floats | None:
        design, scale = task.space.design, known(self.loss_bound, "loss_bound")
        rate = known(self.learning_rate, "learning_rate")
        truth, exploration = truth_of(task), known(self.exploration, "exploration")
        # The proof needs linear losses, and enough exploration to bound the estimates. It also
        # holds for Gaussian noise if |mean| + sd <= 1: for |x| <= 1 its one use of the bound,
        # E exp(-xY) <= 1 - x E Y + x^2, follows from the normal law's generating function.
        if not truth or truth.offset or not truth.is_within(scale) or exploration < rate * design.g:
            return None
        a_round = 2 * exploration + rate * design.rank
        bound: Floats = scale * (math.log(len(task.space)) / rate + a_round * rounds)
        return bound

    def start(self, task: Task) -> Exp2State:
        design = task.space.design
        arms, rank = design.coordinates.shape
        return Exp2State(
            rate=known(self.learning_rate, "learning_rate") / known(self.loss_bound, "loss_bound"),
            exploration=known(self.exploration, "exploration"),
            design=design.weights,
            features=read_only(in_whole_vectors(design.coordinates)),
            columns=transposed(design.coordinates),
            estimate=np.zeros(rank),
            losses=np.zeros(arms),
            chances=np.zeros(arms),
            moments=in_whole_vectors(np.zeros((rank, rank))),
            direction=np.zeros(rank),
        )
