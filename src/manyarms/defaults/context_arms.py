"""`SelfTuning` on `ContextArms`: optimism under a model of each arm, with known probabilities."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Fields, Flags, Floats, Integers, fields, read_only
from manyarms.core.jit.borrowing import borrow
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.sampling import weighted_index
from manyarms.data.outliers import Fence, fence_of
from manyarms.data.results import Results
from manyarms.defaults.history import History, empty_history
from manyarms.defaults.settings import Settings
from manyarms.models.algebra import combine_rows, dot
from manyarms.models.contextual.features import Features, linear_features
from manyarms.models.contextual.fitting import Prior, first_prior, likely_prior, refit
from manyarms.models.contextual.rare import RareEffects, fit_effects, no_effects
from manyarms.models.ridge import Ridge

_PROBES = 8  # for each arm: its theta, and draws from its posterior about that
_OPTIMISM = 0.36  # times the root of the logarithm of the arms
_NEGLECTED = 100.0  # times the usual variance, from which an arm gets a full confidence bound
_STARVED = 4.0  # times fewer results than its share
_RECURRING = 3  # outliers since a fit, which call for another to see if they are real
_TEMPERATURE = 0.1  # of the leader's standard deviation
_NEGLIGIBLE = 12.0  # temperatures below the leader


@kernel
def _log_above_one(ratio: float) -> float:
    return math.log(ratio) if ratio > 1.0 else 0.0


def _winsorised(history: History) -> tuple[Results, Fence]:
    results = history.results()
    fence = fence_of(results.values)
    return results.replace(values=results.values.clip(*fence)), fence


@compiled
class ContextState(NamedTuple):
    """Rewards are standardised, and variances are in units of the noise's.

    An exact variance would cost O(D^2) for each arm. The mean square of a few posterior draws costs
    O(D), and the draws follow each update of the covariance's root exactly.
    """

    explore: float
    optimism: float
    figures: Fields  # level, scale, noise_sd, dof, weight, and the outliers since the fit
    fence: Fence  # as of the fit
    features: Features
    roots: Floats  # (K, D, D)
    thetas: Floats  # (K, D)
    probes: Floats  # (D, K * _PROBES)
    rare: RareEffects
    history: History
    loadings: Floats  # (K, R)
    relevance: Floats  # as in Prior
    variances: Floats
    plays: Floats  # (K,)
    available: Flags
    context: Floats  # (C,) the latest
    is_rare: Flags  # (C,) of that context
    vectors: Floats  # (3, D) its features, and scratch
    readings: Floats  # (K * _PROBES,) scratch
    scores: Floats  # (3, K) the latest chances, and scratch

    def select(self, rng: Generator, context: Floats) -> tuple[int, Floats]:
        return weighted_index(rng, borrow(self).chances(context)), context

    def update(self, arm: int, reward: float, context: Floats) -> None:
        borrow(self)._add(arm, reward, context)

    def annotate(self, arm: int, context: Floats) -> Floats:
        return context

    def cancel(self, arm: int, context: Floats) -> None:
        """An awaited result leaves no trace."""

    def needs_service(self) -> bool:
        count, rows = self.history.used[0], self.history.rows
        first_spread = (
            self.figures[0]["scale"] == 0.0 and rows[max(count - 1, 0), -1] != rows[0, -1]
        )
        recur = self.figures[0]["outliers"] >= _RECURRING
        return bool(self.history.is_full() or first_spread or recur)

    def service(self) -> "ContextState":
        prior = Prior(self.features.inputs, self.relevance, self.variances)
        return self._refitted(self.history.renewed(), prior)

    def probability(self, arm: int, context: Floats) -> float:
        return float(self.scores[0, arm])

    def learn(self, arms: Integers, rewards: Floats, contexts: Floats) -> "ContextState":
        history = self.history.holding(np.column_stack([contexts, arms, rewards]))
        numbers = len(self.features.inputs.medians)
        return self._refitted(
            history, likely_prior(_winsorised(history)[0], self.loadings, numbers)
        )

    def chances(self, context: Floats) -> Floats:
        """Of choosing each arm for this context, valid until the next call."""
        chances, indices, variances = self.scores[0], self.scores[1], self.scores[2]
        self._predict(context, indices, variances)
        figures, leader, highest, offered = self.figures[0], 0, -math.inf, 0
        # As in MOSS, an arm is trusted once it is known as well as the average result's arm.
        usual = figures["dof"] / figures["weight"]
        for arm in range(len(chances)):
            ratio, plays = variances[arm] / usual, self.plays[arm] + 1.0
            level = self.optimism * self.optimism * math.log1p(ratio) + 2 * _log_above_one(
                ratio / _NEGLECTED
            )
            # So few deviations would lock in, but for MOSS's own bound on the arm's overall mean.
            overall = (
                2 * _log_above_one(figures["weight"] / (_STARVED * len(chances) * plays)) / plays
            )
            indices[arm] += figures["noise_sd"] * math.sqrt(level * variances[arm] + overall)
            offered += int(self.available[arm])
            if self.available[arm] and indices[arm] > highest:
                leader, highest = arm, indices[arm]
        temperature = _TEMPERATURE * figures["noise_sd"] * math.sqrt(variances[leader]) + 1e-12
        total = 0.0
        for arm in range(len(chances)):
            gap = (highest - indices[arm]) / temperature if figures["scale"] > 0.0 else 0.0
            chances[arm] = math.exp(-gap) if self.available[arm] and gap < _NEGLIGIBLE else 0.0
            total += chances[arm]
        for arm in range(len(chances)):
            if self.available[arm]:
                chance = (1.0 - self.explore) * chances[arm] / total + self.explore / offered
                chances[arm] = min(chance, 1.0)
        return chances  # type: ignore[no-any-return]

    def _see(self, context: Floats) -> None:
        is_new = False
        for column in range(len(context)):
            is_new |= context[column] != self.context[column]
            self.context[column] = context[column]
        if is_new:
            self.features.fill(self.context, self.vectors[0], self.is_rare)

    def _predict(self, context: Floats, means: Floats, variances: Floats) -> None:
        self._see(context)
        combine_rows(self.probes, self.vectors[0], self.readings)
        for arm in range(len(means)):
            draws = self.readings[arm * _PROBES + 1 : (arm + 1) * _PROBES]
            means[arm], variances[arm] = self.readings[arm * _PROBES], dot(draws, draws)
        self.rare.add_to(self.context, self.is_rare, means, variances)

    def _add(self, arm: int, reward: float, context: Floats) -> None:
        self.history.add(context, arm, reward)
        figures = self.figures[0]
        if figures["scale"] == 0.0:
            return
        figures["weight"] += 1.0
        self.plays[arm] += 1.0
        self._see(context)
        if self.fence.excludes(reward):
            figures["outliers"] += 1
        features = self.vectors[0]
        value = (self.fence.winsorised(reward) - figures["level"]) / figures["scale"]
        ridge = Ridge(self.roots[arm], self.thetas[arm], self.vectors[1], self.vectors[2])
        value -= self.rare.learn(
            self.context, self.is_rare, arm, value - dot(features, ridge.theta)
        )
        step, shrink = ridge.add(features, value, 1.0)
        moves, first = self.readings, arm * _PROBES
        for probe in range(_PROBES):
            moves[probe] = 0.0
        for axis in range(len(features)):
            for probe in range(_PROBES):
                moves[probe] += features[axis] * self.probes[axis, first + probe]
        for probe in range(_PROBES):
            moves[probe] *= -shrink / (1.0 + math.sqrt(shrink))
        moves[0] = step
        for axis in range(len(features)):
            for probe in range(_PROBES):
                self.probes[axis, first + probe] += moves[probe] * ridge.gain[axis]

    def _refitted(self, history: History, prior: Prior) -> "ContextState":
        sample, fence = _winsorised(history)
        fit = refit(sample, self.loadings, prior)
        found, size = fit.posterior, fit.features.size
        signs = np.random.default_rng(len(sample.values)).choice([-1.0, 1.0], (size, _PROBES))
        probes = found.roots @ (signs / math.sqrt(_PROBES - 1))
        probes[:, :, 0] = found.thetas
        return self._replace(
            figures=fields(
                level=fit.level,
                scale=float(fit.scale),
                noise_sd=math.sqrt(found.noise),
                dof=max(found.dof, 1.0),
                weight=float(sample.weights.sum()),
                outliers=0,
            ),
            fence=fence,
            features=fit.features,
            roots=found.roots,
            thetas=np.ascontiguousarray(found.thetas),
            probes=np.ascontiguousarray(probes.transpose(1, 0, 2).reshape(size, -1)),
            rare=fit_effects(fit, sample),
            history=history,
            plays=np.bincount(sample.actions, sample.weights, len(self.plays)).astype(float),
            relevance=fit.prior.relevance,
            variances=fit.prior.variances,
            context=np.full_like(self.context, math.nan),
            vectors=np.zeros((3, size)),
        )


def context_state(
    loadings: Floats, numbers: int, columns: int, settings: Settings, explore: float
) -> ContextState:
    """`loadings` has a row for each arm. Of a context's `columns`, the `numbers` come first."""
    arms, prior = len(loadings), first_prior(numbers, columns)
    features = linear_features(prior.inputs)
    return ContextState(
        explore=float(explore),
        optimism=_OPTIMISM * settings.widths() * math.sqrt(math.log(max(arms, 2))),
        figures=fields(level=0.0, scale=0.0, noise_sd=1.0, dof=1.0, weight=1.0, outliers=0),
        fence=Fence(),
        features=features,
        roots=np.zeros((arms, 0, 0)),
        thetas=np.zeros((arms, 0)),
        probes=np.zeros((features.size, arms * _PROBES)),
        rare=no_effects(columns),
        history=empty_history(columns, settings.forgetting),
        loadings=read_only(np.ascontiguousarray(loadings)),
        relevance=prior.relevance,
        variances=prior.variances,
        plays=np.zeros(arms),
        available=np.ones(arms, np.bool_),
        context=np.full(columns, math.nan),
        is_rare=np.zeros(columns, np.bool_),
        vectors=np.zeros((3, features.size)),
        readings=np.zeros(arms * _PROBES),
        scores=np.zeros((3, arms)),
    )
