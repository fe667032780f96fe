"""`LinUCB` and `LinTS` on `ContextArms`: a ridge regression for each arm (Li et al., 2010)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.data.forgetting import Forgetting
from manyarms.defaults.history import History, empty_history
from manyarms.linear.context_arms import ContextArms
from manyarms.models.algebra import dot
from manyarms.models.contextual.features import Features, linear_features
from manyarms.models.contextual.fitting import moments_of, room_for
from manyarms.models.contextual.hierarchy import inverse_roots, solved
from manyarms.models.contextual.inputs import fit_inputs
from manyarms.models.ridge import Ridge


class Rule(NamedTuple):
    """An arm's index is its mean plus so many widths: `bias`, `noise_sd * sqrt(confidence +
    ln(det V / det V_0))`, and a normal draw times `spread`."""

    regularization: float
    bias: float = 0.0
    noise_sd: float = 0.0
    confidence: float = 0.0
    spread: float = 0.0


@compiled
class DisjointState(NamedTuple):
    rule: Rule
    features: Features
    roots: Floats  # (K, D, D)
    thetas: Floats  # (K, D)
    growths: Floats  # (K,) ln(det V / det V_0)
    history: History
    available: Flags
    is_rare: Flags  # (C,) scratch
    vectors: Floats  # (3, D) a context's features, and scratch

    def select(self, rng: Generator, context: Floats) -> tuple[int, Floats]:
        rule, features, chosen, highest = self.rule, self.vectors[0], 0, -math.inf
        self.features.fill(context, features, self.is_rare)
        for arm in range(len(self.thetas)):
            if self.available[arm]:
                radius = rule.bias + rule.noise_sd * math.sqrt(rule.confidence + self.growths[arm])
                radius += rule.spread * rng.standard_normal() if rule.spread else 0.0
                width = math.sqrt(self._ridge(arm).squared_width(features))
                index = dot(features, self.thetas[arm]) + radius * width
                if index > highest:
                    chosen, highest = arm, index
        return chosen, context

    def update(self, arm: int, reward: float, context: Floats) -> None:
        self.history.add(context, arm, reward)
        self.features.fill(context, self.vectors[0], self.is_rare)
        self.growths[arm] -= math.log(self._ridge(arm).add(self.vectors[0], reward, 1.0)[1])

    def annotate(self, arm: int, context: Floats) -> Floats:
        return context

    def needs_service(self) -> bool:
        return self.history.is_full()

    def service(self) -> "DisjointState":
        return self._refitted(self.history.renewed())

    def learn(self, arms: Integers, rewards: Floats, contexts: Floats) -> "DisjointState":
        return self._refitted(self.history.holding(np.column_stack([contexts, arms, rewards])))

    def _ridge(self, arm: int) -> Ridge:
        return Ridge(self.roots[arm], self.thetas[arm], self.vectors[1], self.vectors[2])

    def _refitted(self, history: History) -> "DisjointState":
        numbers = len(self.features.inputs.medians)
        return _fitted(self.rule, history, numbers, self.available)


def _fitted(rule: Rule, history: History, numbers: int, available: Flags) -> DisjointState:
    sample, arms = history.results(), len(available)
    features = linear_features(fit_inputs(sample.contexts, numbers, room_for(arms, numbers)[0]))
    moments = moments_of(features, sample, arms)
    roots = inverse_roots(moments.grams, np.full(features.size, rule.regularization))
    shrinkage = np.diagonal(roots, axis1=1, axis2=2) ** 2 * rule.regularization
    return DisjointState(
        rule=rule,
        features=features,
        roots=roots,
        thetas=np.ascontiguousarray(solved(roots, moments.xty)),
        growths=(-np.log(shrinkage).sum(axis=1)).clip(0),
        history=history,
        available=available,
        is_rare=np.zeros(sample.contexts.shape[1], np.bool_),
        vectors=np.zeros((3, features.size)),
    )


def disjoint(space: ContextArms, rule: Rule) -> DisjointState:
    # Any less would be lost in the rounding of the sums of squares.
    rule = Rule(max(rule.regularization, 1e-6), *map(float, rule[1:]))
    history = empty_history(len(space.columns), Forgetting())
    return _fitted(rule, history, len(space.numbers), np.ones(len(space), np.bool_))
