"""Each arm's mean over the same contexts, whoever it was shown to: regression standardisation.

The estimate is the posterior mean, whose shrinkage offsets a policy's habit of leaving an arm where
it was unlucky. But shrinking a context's effect leaves some confounding. So the variance is that
under a much wider prior, with the noise also measured by the sandwich, plus the square of how far
that prior would move the estimate.
"""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.data.results import Results
from manyarms.models.contextual.fitting import blocks_of, fit, moments_of
from manyarms.models.contextual.hierarchy import groups_of, inverse_roots, solved
from manyarms.models.contextual.inputs import spread_rows

_WIDENING = 4.0
_CONTEXTS_AVERAGED = 100_000


class Means(NamedTuple):
    """Each has an entry for every arm."""

    means: Floats
    variances: Floats
    guessed: Floats  # the share of the variance that comes from the prior


class Adjustment:
    def __init__(self, sample: Results, loadings: Floats, numbers: int) -> None:
        self._fit = found = fit(sample, loadings, numbers)
        features, self._grams = found.features, found.moments.grams
        columns, parts = sample.contexts.shape[1], 2 + (loadings.shape[1] > 1)
        variances = found.prior.variances[:parts].sum(axis=0)
        # Whatever passes for a difference between arms could as well be any column's effect.
        variances[1 : 1 + columns] = variances[1 : 1 + columns].clip(variances[0] / columns)
        groups = groups_of(features.inputs.sources, columns, features.whitener.shape[1])
        self._prior = _WIDENING * variances[groups]
        self._roots = inverse_roots(self._grams, 1 / self._prior)
        self._thetas = thetas = found.posterior.thetas
        self._shifts = solved(self._roots, found.moments.xty + thetas / self._prior) - thetas
        self.errors = errors = sample.values - found.fitted(sample.contexts, sample.actions)
        """What the fit leaves of each result."""
        spread = sample.replace(values=0 * errors, weights=sample.weights * errors**2)
        self._spreads = moments_of(features, spread, len(loadings)).grams
        self.noise = found.posterior.noise * found.scale**2
        """The variance of one result."""

    def advantages(self, contexts: Floats, arms: Integers) -> Floats:
        """How far each arm is above the average arm, in its context."""
        found = self._fit
        gaps = found.posterior._replace(thetas=self._thetas - self._thetas.mean(axis=0))
        return found._replace(posterior=gaps, level=0.0).fitted(contexts, arms)

    def fitted(self, contexts: Floats, arms: Integers) -> Floats:
        return self._fit.fitted(contexts, arms)

    def features(self, contexts: Floats) -> Floats:
        return self._fit.features.of(contexts)

    def means(self, features: Floats) -> Floats:
        """For every arm, from one row of features or several."""
        return self._fit.level + self._fit.scale * features @ self._thetas.T

    def at(self, features: Floats) -> Means:
        """For one row of features, or their mean over several contexts."""
        directions = solved(self._roots, np.broadcast_to(features, self._thetas.shape))

        def along(matrices: Floats) -> Floats:
            products: Floats = (directions[:, None] @ matrices @ directions[:, :, None]).ravel()
            return products

        guessed = self.noise * (directions**2 / self._prior).sum(axis=1)
        variances = guessed + np.maximum(self.noise * along(self._grams), along(self._spreads))
        shifts = self._fit.scale * self._shifts @ features
        return Means(self.means(features), variances + shifts**2, guessed / variances.clip(1e-300))

    def over(self, contexts: Floats, weights: Floats | None = None) -> Means:
        """For a context drawn as these were, each so many times."""
        some = spread_rows(len(contexts), _CONTEXTS_AVERAGED)
        weights = (np.ones(len(contexts)) if weights is None else weights)[some]
        contexts, count = contexts[some], weights.sum()
        total, means = np.zeros(self._thetas.shape[1]), []
        for rows in blocks_of(len(contexts)):
            features = self.features(contexts[rows])
            total += weights[rows] @ features
            means.append(self.means(features))
        found = self.at(total / count)
        spreads = weights @ (np.vstack(means) - found.means) ** 2 / count
        return found._replace(variances=found.variances + spreads / count)
