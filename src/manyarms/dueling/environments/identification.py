"""Judging a policy by the item that it names."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Floats, Integers, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled, optional_method
from manyarms.core.protocol import Environment
from manyarms.core.settings import Count, NonNegative, checked
from manyarms.dueling import winners
from manyarms.dueling.environments.matrix import MatrixState, PreferenceMatrix
from manyarms.dueling.spaces import Duel


@optional_method("recommend")
def _named_by(policy: Any) -> int:
    return -1


@optional_method("shortlist")
def _shortlist_of(policy: Any, named: Integers) -> None:
    named[0] = _named_by(policy)


@compiled
class IdentificationState(NamedTuple):
    judge: MatrixState
    outranks: Flags  # (K, K) it is wrong to name the column and leave out the row
    points: Floats  # (K,)
    named: Integers  # (top,) scratch
    left: Flags  # (K,) scratch

    def respond(self, rng: Generator, duel: Duel, regret: Floats) -> float:
        score = self.judge.respond(rng, duel, regret[1:])
        self.points[duel[0]] += score
        self.points[duel[1]] += 1.0 - score
        return score

    def review(self, policy: Any, regret: Floats) -> None:
        items, named, left = len(self.left), self.named, self.left
        named[:], left[:], regret[0] = -1, True, 0.0
        _shortlist_of(policy, named)
        for place in range(len(named)):
            if not (0 <= named[place] < items and left[named[place]]):
                named[place] = left.argmax()
                for item in range(items):
                    if left[item] and self.points[item] > self.points[named[place]]:
                        named[place] = item
            left[named[place]] = False
        for item in named:
            for other in range(items):
                if left[other] and self.outranks[other, item]:
                    regret[0] = 1.0


class Identification(Environment):
    """A judge's duels, scored by whether the policy names the best item.

    Its `simple` regret is 1 where the named item is not a Copeland winner and 0 where it is, so
    the mean over runs is the chance of a wrong answer. A policy's state names an item with
    `recommend()`; one without that method names the item that has won most. The judge's own kinds
    of regret are kept too.

    With `top`, that many are named, by the state's `shortlist(named)`, which fills an array. The
    answer is wrong if one that is left out has a higher Copeland score than one that is named.
    A swap is allowed where the better of the two wins at most `1/2 + tolerance` of their duels.
    """

    @checked
    def __init__(
        self, judge: PreferenceMatrix, top: Count = 1, tolerance: NonNegative = 0.0
    ) -> None:
        if top > len(judge.space):
            raise InputError(f"top = {top}: there are only {len(judge.space):,} items")
        self.judge, self.space, self.top, self.tolerance = judge, judge.space, top, tolerance
        self.regret_kinds = ("simple", *judge.regret_kinds)
        self.undefined_kinds = judge.undefined_kinds

    def __str__(self) -> str:
        return f"Identification with {self.judge}"

    def facts(self, horizon: int) -> Mapping[str, Any]:
        return self.judge.facts(horizon)

    def start(self, horizon: int) -> IdentificationState:
        beaten = winners.copeland_scores(self.judge.matrix)
        close = np.abs(self.judge.matrix - 0.5) < self.tolerance
        outranks = read_only(np.greater.outer(beaten, beaten) & ~close)
        scratch = np.zeros(self.top, np.int64), np.ones(len(beaten), bool)
        return IdentificationState(
            self.judge.start(horizon), outranks, np.zeros(len(beaten)), *scratch
        )
