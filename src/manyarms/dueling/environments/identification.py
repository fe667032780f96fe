"""Judging a policy by the item that it names."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, read_only
from manyarms.core.jit.compilation import compiled, optional_method
from manyarms.core.protocol import Environment
from manyarms.core.settings import checked
from manyarms.dueling import winners
from manyarms.dueling.environments.matrix import MatrixState, PreferenceMatrix
from manyarms.dueling.spaces import Duel


@optional_method("recommend")
def _named_by(policy: Any) -> int:
    return -1


@compiled
class IdentificationState(NamedTuple):
    judge: MatrixState
    miss: Floats  # (K,) 0 for the best items and 1 for the rest
    points: Floats  # (K,)

    def respond(self, rng: Generator, duel: Duel, regret: Floats) -> float:
        score = self.judge.respond(rng, duel, regret[1:])
        self.points[duel[0]] += score
        self.points[duel[1]] += 1.0 - score
        return score

    def review(self, policy: Any, regret: Floats) -> None:
        item = _named_by(policy)
        regret[0] = self.miss[item if 0 <= item < len(self.miss) else self.points.argmax()]


class Identification(Environment):
    """A judge's duels, scored by whether the policy names the best item.

    Its `simple` regret is 1 where the named item is not a Copeland winner and 0 where it is, so
    the mean over runs is the chance of a wrong answer. A policy's state names an item with
    `recommend()`; one without that method names the item that has won most. The judge's own kinds
    of regret are kept too.
    """

    @checked
    def __init__(self, judge: PreferenceMatrix) -> None:
        self.judge, self.space = judge, judge.space
        self.regret_kinds = ("simple", *judge.regret_kinds)
        self.undefined_kinds = judge.undefined_kinds

    def __str__(self) -> str:
        return f"Identification with {self.judge}"

    def facts(self, horizon: int) -> Mapping[str, Any]:
        return self.judge.facts(horizon)

    def start(self, horizon: int) -> IdentificationState:
        beaten = winners.copeland_scores(self.judge.matrix)
        miss = read_only((beaten < beaten.max()).astype(float))
        return IdentificationState(self.judge.start(horizon), miss, np.zeros(len(miss)))
