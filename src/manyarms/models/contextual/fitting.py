"""Fits the model to results, in plain Python."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.data.results import Results
from manyarms.models.contextual.features import Features, fit_features
from manyarms.models.contextual.hierarchy import (
    HierarchyFit,
    Moments,
    groups_of,
    posterior,
    usual_variances,
)
from manyarms.models.contextual.inputs import Inputs, fit_inputs, spread_rows

_MOST_INDICATORS, _MOST_COMPONENTS = 128, 96
_RESULTS_PER_COMPONENT, _FIRST_COMPONENTS, _COMPONENTS_AN_ARM = 4, 32, 8
_MOST_ENTRIES = 2**24  # of all the arms' covariances, unless the numbers alone need more
_BLOCK = 1_024
_ROWS_FOR_RELEVANCE, _ROWS_FOR_PRIOR = 256, 20_000
_COLD_FITS, _COLD_STEPS = 3, 3


class Prior(NamedTuple):
    """What one fit hands to the next."""

    inputs: Inputs
    relevance: Floats  # (d, d) of those inputs
    variances: Floats  # (3, groups)


class Fit(NamedTuple):
    """An arm's mean is `level + scale * features @ theta`."""

    features: Features
    posterior: HierarchyFit
    level: float
    scale: float  # 0 if all the values are equal
    prior: Prior
    moments: Moments

    def means(self, contexts: Floats) -> Floats:
        """(n, K)"""
        blocks = (self.features.of(contexts[rows]) for rows in blocks_of(len(contexts)))
        thetas = self.scale * self.posterior.thetas.T
        return self.level + np.concatenate([block @ thetas for block in blocks])

    def fitted(self, contexts: Floats, arms: Integers) -> Floats:
        """The mean of one arm for each context."""
        thetas, means = self.posterior.thetas, np.empty(len(arms))
        for rows in blocks_of(len(arms)):
            means[rows] = np.einsum(
                "ij,ij->i", self.features.of(contexts[rows]), thetas[arms[rows]]
            )
        return self.level + self.scale * means


def blocks_of(rows: int) -> Iterator[slice]:
    return (slice(first, first + _BLOCK) for first in range(0, rows, _BLOCK))


def first_prior(numbers: int, columns: int) -> Prior:
    inputs = fit_inputs(np.empty((0, columns)), numbers, 0)
    return Prior(inputs, np.zeros((numbers, numbers)), usual_variances(columns))


def room_for(arms: int, numbers: int) -> tuple[int, int]:
    """The most indicators, and the most kernel features."""
    spare = max(math.isqrt(_MOST_ENTRIES // arms) - numbers, 32)
    return min(_MOST_INDICATORS, spare // 2), min(_MOST_COMPONENTS, spare // 2)


def moments_of(features: Features, sample: Results, arms: int) -> Moments:
    grams, xty = np.zeros((arms, features.size, features.size)), np.zeros((arms, features.size))
    order = np.argsort(sample.actions, kind="stable")
    for block in blocks_of(len(order)):
        part = sample.take(order[block])
        rows, roots = features.of(part.contexts), np.sqrt(part.weights)
        rows *= roots[:, None]
        present, firsts = np.unique(part.actions, return_index=True)
        for arm, first, last in zip(present, firsts, [*firsts[1:], len(rows)], strict=True):
            own = rows[first:last]
            grams[arm] += own.T @ own
            xty[arm] += (roots[first:last] * part.values[first:last]) @ own
    squares = float(sample.weights @ sample.values**2)
    return Moments(grams, xty, squares, float(sample.weights.sum()))


def _carried_over(prior: Prior, inputs: Inputs) -> Floats:
    """The relevance of these inputs. A new one is taken to be of the usual relevance."""
    places = inputs.places_in(prior.inputs)
    relevance = np.pad(prior.relevance, (0, 1))[np.ix_(places, places)]
    (new,) = np.nonzero(places < 0)
    relevance[new, new] = np.median(prior.relevance.diagonal()) if len(prior.relevance) else 0.0
    return relevance


def refit(
    sample: Results, loadings: Floats, prior: Prior, steps: int = 1, curved: bool = True
) -> Fit:
    """New features and a new posterior, and a prior that is `steps` nearer to the likeliest."""
    contexts, count, arms = sample.contexts, len(sample.values), len(loadings)
    level = float(np.average(sample.values, weights=sample.weights))
    span = float(np.ptp(sample.values))
    shares = (sample.values - level) / (span or math.inf)
    scale = span * math.sqrt(np.average(shares**2, weights=sample.weights))
    sample = sample.replace(values=(sample.values - level) / (scale or math.inf))
    numbers = len(prior.inputs.medians)
    indicators, components = room_for(arms, numbers)
    # Few arms have few boundaries to find, so they get their detail later, and are quicker for it.
    detail = max(_FIRST_COMPONENTS + _COMPONENTS_AN_ARM * arms, math.isqrt(count) // 2)
    components = min(components, detail, count // _RESULTS_PER_COMPONENT) if curved else 0
    inputs = fit_inputs(contexts, numbers, indicators)
    features = fit_features(
        inputs,
        contexts,
        # Unusual results, such as rare clicks, are where detail is needed.
        sample.weights * (1 + sample.values**2),
        _carried_over(prior, inputs),
        components,
        np.random.default_rng(count),
    )
    moments, variances = moments_of(features, sample, arms), prior.variances
    groups = groups_of(inputs.sources, contexts.shape[1], features.whitener.shape[1])
    for _ in range(steps):
        found = posterior(moments, loadings, groups, variances)
        variances = found.variances if scale else variances
    some = contexts[spread_rows(count, _ROWS_FOR_RELEVANCE)]
    relevance = features.relevance(some, found.thetas)
    return Fit(features, found, level, scale, Prior(inputs, relevance, variances), moments)


def likely_prior(sample: Results, loadings: Floats, numbers: int) -> Prior:
    """For results that come all at once."""
    prior = first_prior(numbers, sample.contexts.shape[1])
    some = sample.take(spread_rows(len(sample.values), _ROWS_FOR_PRIOR))
    for _ in range(_COLD_FITS):
        prior = refit(some, loadings, prior, _COLD_STEPS).prior
    return prior


def fit(sample: Results, loadings: Floats, numbers: int) -> Fit:
    return refit(sample, loadings, likely_prior(sample, loadings, numbers), _COLD_STEPS)
