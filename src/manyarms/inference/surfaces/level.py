"""A level that all points share, added to a fitted process as explicit basis functions.

See Rasmussen and Williams (2006), section 2.7. The process keeps its hyperparameters.
"""

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.inference.changes import time_bins
from manyarms.inference.local_level import (
    BINS,
    DriftPrior,
    Effects,
    Regressors,
    averaged_effects,
    lately,
    present,
    walk_covariance,
)
from manyarms.inference.surfaces.regression import Regression

# It is narrower than on arms, since the allowances for a fitted peak already cover some drift.
_DRIFT = DriftPrior(scale=3.0, trend=0.995)


class SharedLevel:
    def __init__(self, model: Regression, moments: Integers) -> None:
        self._process = process = model.mode
        values, sites = model.sample.values, model.sites.places[model.sample.places]
        periods = time_bins(moments, len(values), BINS)[1]
        size, (counts, means, _) = periods[-1] + 2, model.results
        by_site = np.bincount(sites * size + periods, minlength=len(counts) * size)
        shares = by_site.reshape(-1, size) / counts[:, None]
        self._now, self._solved = present(periods), process.solve(shares)
        self._lately, self.effects = 1.0, Effects(np.zeros(size), np.zeros((size, size)), 0.0)
        if size == 2 or not model.noise.all() or model.sample.exact or not np.ptp(values):
            return
        unit = float(counts @ model.noise) / len(values)
        precisions = unit / np.maximum(model.noise, unit / 4)
        weights, residuals = precisions[sites], values - means[sites]
        gaps = means - process.data.centre
        # Results are compared within each site, and sites with each other through the process.
        within = np.diag(np.bincount(periods, weights, size).astype(float))
        within -= shares.T @ ((precisions * counts)[:, None] * shares)
        found = Regressors(
            within + unit * shares.T @ self._solved,
            np.bincount(periods, weights * residuals, size) + unit * gaps @ self._solved,
            float(weights @ residuals**2 + unit * gaps @ process.solve(gaps)),
            len(values),
        )
        walk = walk_covariance(np.bincount(periods), _DRIFT.trend)
        self.effects = averaged_effects(found, walk, 0 * walk[None], len(values), _DRIFT.scale)
        self._lately = lately(weights * (values - process.fitted()[sites]) ** 2, self.effects.moved)

    def levers(self, points: Floats) -> Floats:
        """For each point: the periods of now, less those that its fitted mean stands for."""
        data = self._process.data
        cross = self._process.kernel.between(points, data.points)
        return self._now - data.scale**2 * cross @ self._solved

    def leads(self, levers: Floats) -> tuple[Floats, Floats]:
        """How far each mean now lies above the fitted one, and the variance of that."""
        return levers @ self.effects.means, self._lately * self.effects.variances(levers)
