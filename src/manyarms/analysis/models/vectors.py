"""The points of a ball or a cube that were tried."""

import json

import numpy as np

from manyarms.analysis.models.base import MemberModel, result_counts
from manyarms.analysis.models.surface import Surface
from manyarms.analysis.verdict import Setup
from manyarms.core.arrays import Floats
from manyarms.data.results import Results
from manyarms.data.tally import spread
from manyarms.inference.intervals import Estimates, merits
from manyarms.inference.surfaces.posterior import Mixture


def _unit_columns(features: Floats) -> Floats:
    """The columns that vary, each scaled to run from 0 to 1."""
    spans = np.ptp(features, axis=0)
    if not spans.any():
        return np.zeros((len(features), 1))
    scaled: Floats = (features - features.min(axis=0))[:, spans > 0] / spans[spans > 0]
    return scaled


class VectorsModel(MemberModel):
    def __init__(self, trials: Results, setup: Setup) -> None:
        super().__init__(trials, setup)
        units = _unit_columns(trials.actions)
        self._surface = surface = Surface(trials, setup, units, np.zeros(units.shape[1], bool))
        self.screening, self.reliability = surface.screening, surface.reliability
        self.counts = result_counts(trials.replace(actions=surface.options), len(surface.points))
        self._vectors = np.empty((len(self.counts), trials.actions.shape[1]))
        self._vectors[surface.options] = trials.actions

    def notes(self) -> list[str]:
        return self._surface.notes()

    def name(self, option: int) -> list[float]:
        name: list[float] = self._vectors[option].tolist()
        return name

    def label(self, option: int) -> str:
        return json.dumps(self._vectors[option].round(4).tolist())

    def merits(self) -> Floats:
        surface = self._surface
        found = merits(*surface.regression.predict(surface.points[surface.tried]))
        return spread(found, surface.tried, len(self.counts), -np.inf)

    def estimates(self, alpha: float, chosen: int | None) -> Estimates:
        surface, size = self._surface, len(self.counts)
        options = surface.tried if chosen is None else np.array([chosen])
        points = surface.points[options]
        means, variances = surface.regression.predict(points)
        steady = Mixture(np.ones(1), means[None], variances[None])
        found = surface.estimates(points, steady, alpha / len(options))
        columns = zip(found, (np.nan, -np.inf, np.inf), strict=True)
        return Estimates(*(spread(column, options, size, unknown) for column, unknown in columns))
