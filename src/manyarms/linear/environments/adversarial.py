"""Environments that change with time, by a plan fixed in advance."""

import math
import os
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Fields, Floats, Numbers, NumbersOrFile, as_finite, fields
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled
from manyarms.core.protocol import Environment
from manyarms.core.settings import Horizon, checked
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.io.table import open_table
from manyarms.linear.augmented import Augmented
from manyarms.linear.encoding import only_numbers
from manyarms.linear.environments.stochastic import Stochastic
from manyarms.linear.facts import Truth, facts_from
from manyarms.linear.oracles import oracle_of
from manyarms.linear.spaces import AnyFixedSet
from manyarms.models.algebra import dot


@compiled
class Cycle(NamedTuple):
    """Goes round the rows, taking `period` rounds from one to the next."""

    rows: Floats  # (m, d)
    period: int
    gradual: bool
    position: Fields  # the row, and the rounds spent on it
    current: Floats  # (d,)

    def advance(self) -> Floats:
        row, spent = self.position[0]["row"], self.position[0]["spent"]
        following = row + 1 if row + 1 < len(self.rows) else 0
        share = spent / self.period if self.gradual else 0.0
        for axis in range(len(self.current)):
            start = self.rows[row, axis]
            self.current[axis] = start + share * (self.rows[following, axis] - start)
        self.position[0]["spent"] += 1
        if self.position[0]["spent"] == self.period:
            self.position[0]["row"], self.position[0]["spent"] = following, 0
        return self.current


def _cycle(rows: Floats, period: int, gradual: bool) -> Cycle:
    return Cycle(rows, period, gradual, fields(row=0, spent=0), np.zeros(rows.shape[1]))


@compiled
class AdversarialState(NamedTuple):
    oracle: Any
    losses: Cycle
    summed: Floats  # (d,) the loss vectors so far

    def respond(self, rng: Generator, action: Any, regret: Floats) -> float:
        vector = self.losses.advance()
        for axis in range(len(vector)):
            self.summed[axis] += vector[axis]
        loss = dot(self.oracle.features(action, None), vector)
        regret[0] += loss
        return loss

    def review(self, policy: Any, regret: Floats) -> None:
        regret[0] -= self.oracle.lowest(self.summed)


class _Adversary(Environment):
    goal = "minimize"
    gradual: ClassVar[bool] = False

    @checked
    def __init__(
        self,
        space: AnyFixedSet,
        losses: NumbersOrFile,
        period: Horizon = 1_000,
        encoding: str = DEFAULT_ENCODING,
        separator: str | None = None,
        decimal: str | None = None,
    ) -> None:
        if isinstance(losses, str | os.PathLike):
            with open_table(losses, encoding, separator, decimal=decimal) as table:
                losses = only_numbers(table)
        self.space, self.losses, self.period = space, as_finite(losses, "losses", 2), period
        space.require_length(self.losses.shape[1], "each row of losses")

    def facts(self, horizon: int) -> dict[str, Any]:
        reached = -(-horizon // self.period) + self.gradual
        low, high = self.space.extremes(self.losses[:reached])
        shared = isinstance(self.space, Augmented) and bool(self.losses[:reached, -1].any())
        return facts_from(Truth(low, high, gap=high - low, noisy=shared))

    def start(self, horizon: int) -> AdversarialState:
        losses = _cycle(self.losses, self.period, self.gradual)
        return AdversarialState(oracle_of(self.space), losses, np.zeros(self.space.dimension))


class Adversarial(_Adversary):
    """The loss of action a in round t is `<a, losses[t]>`, from an array or a file.

    The regret after n rounds is `sum <A_t, theta_t> - n min <a, mean theta>`: each checkpoint is
    compared with the action that was best up to it, so the curve can fall and can be negative.
    """

    @checked
    def __init__(
        self,
        space: AnyFixedSet,
        losses: NumbersOrFile,
        encoding: str = DEFAULT_ENCODING,
        separator: str | None = None,
        decimal: str | None = None,
    ) -> None:
        super().__init__(space, losses, 1, encoding, separator, decimal)

    def facts(self, horizon: int) -> dict[str, Any]:
        if horizon > len(self.losses):
            raise InputError(
                f"horizon = {horizon:,}, but losses has only {len(self.losses):,} rows, one a round"
            )
        return super().facts(horizon)


class Switching(_Adversary):
    """An adversary that holds each row of `losses` for `period` rounds, and then starts again.

    Regret is as in `Adversarial`.
    """


class Drifting(_Adversary):
    """An adversary that slides from each row of `losses` to the next over `period` rounds.

    From the last row it slides back to the first. Regret is as in `Adversarial`.
    """

    gradual = True


@compiled
class DriftingOffsetState(NamedTuple):
    problem: Any
    offsets: Cycle

    def respond(self, rng: Generator, action: Any, regret: Floats) -> float:
        feedback: float = self.problem.respond(rng, action, regret) + self.offsets.advance()[0]
        return feedback


class DriftingOffset(Environment):
    """A stochastic `problem` whose feedback has an offset, shared by all actions, that moves.

    It goes round `offsets`, taking `period` rounds from one to the next, in a straight line or,
    with `gradual=False`, in jumps. The best action and the regret are those of `problem`.
    """

    @checked
    def __init__(
        self,
        problem: Stochastic,
        offsets: Numbers,
        period: Horizon = 1_000,
        gradual: bool = True,
    ) -> None:
        self.problem, self.space, self.goal = problem, problem.space, problem.goal
        self.offsets, self.period, self.gradual = as_finite(offsets, "offsets", 1), period, gradual

    def facts(self, horizon: int) -> dict[str, Any]:
        truth = self.problem.facts(horizon)["truth"]
        least, most = float(self.offsets.min()), float(self.offsets.max())
        moved = truth._replace(low=truth.low + least, high=truth.high + most)
        norm = math.hypot(truth.theta_norm, max(-least, most))
        return facts_from(
            moved._replace(offset=True, noisy=True, stationary=False, theta_norm=norm)
        )

    def start(self, horizon: int) -> DriftingOffsetState:
        offsets = _cycle(self.offsets.reshape(-1, 1), self.period, self.gradual)
        return DriftingOffsetState(self.problem.start(horizon), offsets)
