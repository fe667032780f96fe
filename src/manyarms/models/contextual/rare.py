"""Random effects for the values of a category that are too new or too rare for an indicator."""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import compiled
from manyarms.data.results import Results
from manyarms.models.contextual.fitting import Fit
from manyarms.models.contextual.hierarchy import OWN

_LEAST_CELLS, _MOST_CELLS, _CELLS_PER_PAIR = 2**10, 2**20, 8
_PAIRS_IN_PRIOR = 100


@compiled
class RareEffects(NamedTuple):
    """A hash table, with a cell for each value and arm. Variances are in units of the noise's."""

    cells: Floats  # (T, 2) the results, and the sum of their residuals
    variances: Floats  # (C,) of the effects in each column

    def add_to(self, context: Floats, is_rare: Flags, means: Floats, variances: Floats) -> None:
        for column in range(len(context)):
            if is_rare[column]:
                for arm in range(len(means)):
                    cell = self.cells[(int(context[column]) + arm) & (len(self.cells) - 1)]
                    variance = 1.0 / (cell[0] + 1.0 / self.variances[column])
                    means[arm] += variance * cell[1]
                    variances[arm] += variance

    def learn(self, context: Floats, is_rare: Flags, arm: int, residual: float) -> float:
        """Returns the effect that was expected."""
        expected = 0.0
        for column in range(len(context)):
            if is_rare[column]:
                cell = self.cells[(int(context[column]) + arm) & (len(self.cells) - 1)]
                effect = cell[1] / (cell[0] + 1.0 / self.variances[column])
                cell[0] += 1.0
                cell[1] += residual - expected
                expected += effect
        return expected


def no_effects(columns: int) -> RareEffects:
    return RareEffects(np.zeros((1, 2)), np.ones(columns))


def fit_effects(fit: Fit, sample: Results) -> RareEffects:
    """A column's variance is the covariance of the residuals that share a value and an arm."""
    inputs, contexts = fit.features.inputs, sample.contexts
    numbers, columns = len(inputs.medians), contexts.shape[1]
    variances = fit.prior.variances[OWN, 1 : 1 + columns].copy()
    is_rare = np.zeros(contexts.shape, bool)
    for column in range(numbers, columns):
        is_rare[:, column] = ~np.isin(contexts[:, column], inputs.values[inputs.columns == column])
    (rows,) = np.nonzero(is_rare.any(axis=1))
    sample, is_rare = sample.take(rows), is_rare[rows]
    residuals = (sample.values - fit.fitted(sample.contexts, sample.actions)) / (fit.scale or 1.0)
    found = [np.empty((3, 0))]
    for column in np.flatnonzero(is_rare.any(axis=0)).tolist():
        own = is_rare[:, column]
        weights, errors = sample.weights[own], sample.weights[own] * residuals[own]
        keys, places = np.unique(sample.contexts[own, column] + sample.actions[own], False, True)
        counts, sums = np.bincount(places, weights), np.bincount(places, errors)
        products = (sums @ sums - errors @ errors) / fit.posterior.noise
        pairs = counts @ counts - weights @ weights
        guess = _PAIRS_IN_PRIOR * variances[column]
        variances[column] = (max(products, 0.0) + guess) / (pairs + _PAIRS_IN_PRIOR)
        residuals[own] -= (sums / (counts + 1 / variances[column]))[places]
        found.append(np.array([keys, counts, sums]))
    keys, counts, sums = np.hstack(found)
    wanted = min(max(_CELLS_PER_PAIR * len(keys), _LEAST_CELLS), _MOST_CELLS)
    size = 1 << (wanted - 1).bit_length() if columns > numbers else 1
    cells = np.zeros((size, 2))
    np.add.at(cells, keys.astype(np.int64) & (size - 1), np.column_stack([counts, sums]))
    return RareEffects(cells, variances)
