"""A function of an action and a context, averaged over contexts."""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats
from manyarms.inference.surfaces.regression import Regression
from manyarms.models.gp.process import GaussianProcess


class _Mode(NamedTuple):
    owner: "Averaged"

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """Quick enough for a search. The variance is the most that it could be."""
        owner = self.owner
        means, variances = owner.joint.mode.predict(owner.paired(points))
        shape = len(points), len(owner.shares)
        sds = np.sqrt(variances).reshape(shape) @ owner.shares
        return means.reshape(shape) @ owner.shares, sds**2


class Averaged:
    """It stands in for a `Regression` on the actions. The `contexts` stand for `count` drawn."""

    def __init__(self, joint: Regression, contexts: Floats, shares: Floats, count: int) -> None:
        self.joint, self.contexts, self.shares, self._count = joint, contexts, shares, count
        self.sample, self.intervals, self.mode = joint.sample, joint.intervals, _Mode(self)

    def known_as_if_tried(self, variances: Floats) -> Flags:
        """No action was tried in every context, so only the variances can count against one."""
        return np.ones(len(variances), bool)

    def paired(self, points: Floats) -> Floats:
        contexts = np.tile(self.contexts, (len(points), 1))
        return np.hstack([points.repeat(len(self.contexts), axis=0), contexts])

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        def averaged(process: GaussianProcess) -> tuple[Floats, Floats]:
            found = np.empty((2, len(points)))
            for place, point in enumerate(points):
                means, covariance = process.joint(self.paired(point[None]))
                mean = self.shares @ means
                drawing = self.shares @ (means - mean) ** 2 / self._count
                found[:, place] = (
                    mean,
                    max(float(self.shares @ covariance @ self.shares), 1e-300) + drawing,
                )
            return found[0], found[1]

        return self.joint.mixed(averaged)
