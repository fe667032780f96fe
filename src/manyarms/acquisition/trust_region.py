"""The local step: from the best result to the peak of a quadratic model, within a trust region.

The radius follows the ratio of the gain to the predicted gain (Conn, Scheinberg and Vicente, 2009,
chapter 10). Local steps alternate with global ones, as in TREGO (Diouane, Picheny, Le Riche and
Scotto Di Perrotolo, 2023): they go on while they succeed, and wait longer after each failure.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.acquisition.maximize import maximize
from manyarms.core.arrays import Flags, Floats
from manyarms.core.jit.compilation import compiled
from manyarms.models.quadratic import Quadratic, fit_quadratic
from manyarms.spaces.domain import Domain

_FIRST_RADIUS = 0.2
# Below the first ratio a step has failed and the radius halves. Above the second it doubles.
_POOR, _GOOD = 0.25, 0.75
# Each further failure in a row hands so many more trials to the global rule.
_WAIT = 2


@compiled
class TrustRegion(NamedTuple):
    step: Floats  # (1, D) the point that was proposed, until it is judged; or else no row
    length: float = 0.0  # of that step
    predicted: float = 0.0  # its gain
    best: float = -math.inf  # the highest mean so far
    radius: float = 0.0  # until the first step
    failures: int = 0  # in a row
    resumes: float = 0.0  # at this many trials

    def judged(self, best: float, trials: float, has_stepped: bool) -> "TrustRegion":
        """With the highest mean now `best`, after its own step or else after other trials."""
        region = self._replace(step=self.step[:0], best=best)
        if not has_stepped:
            return region._replace(failures=0, resumes=0.0) if best > self.best else region
        ratio = (best - self.best) / self.predicted
        if ratio < _POOR:
            return region._replace(
                radius=max(self.length / 2, self.radius / 10),
                failures=self.failures + 1,
                resumes=trials + _WAIT * self.failures,
            )
        reach = 2 * self.length if ratio > _GOOD else self.length
        return region._replace(radius=max(reach, self.radius / 2), failures=0)

    def proposing(
        self,
        points: Floats,
        means: Floats,
        least_gain: float,
        allows: Callable[[Floats], Flags],
        stretch: Floats,
        domain: Domain,
        rng: Generator,
    ) -> "TrustRegion":
        """With a step from the best of these distinct points, if one is predicted to gain enough.

        Distances along each axis are multiplied by its `stretch`.
        """
        centre, movable = points[means.argmax()], ~domain.unordered & (domain.levels != 1)

        def distances(others: Floats) -> Floats:
            gaps = np.where(domain.unordered, others != centre, others - centre)
            found: Floats = np.sqrt(((stretch * gaps) ** 2).sum(axis=1))
            return found

        apart = distances(points)
        others = apart > 0
        alike = (points == centre)[others][:, ~movable].all(axis=1).sum()
        if not 0 < movable.sum() <= alike - 2:
            return self
        steps = (points[others] - centre) * movable * stretch
        model = fit_quadratic(steps, apart[others], means[others] - means.max())
        # A better point that the global rule found may lie where nothing else is known.
        least = 0.0 if self.failures else min(apart[others].min(), _FIRST_RADIUS)
        radius = max(self.radius or _FIRST_RADIUS, least)

        def gains(candidates: Floats) -> Floats:
            keeps_kinds = (candidates == centre)[:, ~movable].all(axis=1)
            is_within = keeps_kinds & (distances(candidates) <= radius) & allows(candidates)
            return np.where(is_within, model.gains(stretch * (candidates - centre)), -math.inf)

        starts = _peaks_within(model, radius, centre, movable, stretch, domain)
        found = maximize(gains, domain, rng, starts, generations=1, everywhere=False)
        if not found.scores[0] > least_gain:
            return self
        step = found.points[:1].copy()
        length, predicted = float(distances(step)[0]), float(found.scores[0])
        return self._replace(step=step, length=length, predicted=predicted, radius=float(radius))


def _peaks_within(
    model: Quadratic, radius: float, centre: Floats, free: Flags, stretch: Floats, domain: Domain
) -> Floats:
    """The model's peaks in balls up to this radius: s = (mu I - H)^-1 g (More and Sorensen, 1983).

    Axes on which the widest of them leaves the domain are held where it meets it, and so on.
    """
    step, peaks = np.zeros(len(centre)), [centre[None]]
    while free.any():
        slope = (model.gradient + model.hessian @ np.where(free, 0.0, step))[free]
        curvatures, directions = np.linalg.eigh(model.hessian[np.ix_(free, free)])
        room = math.sqrt(max(radius**2 - float(step[~free] @ step[~free]), 0.0))
        if not (room and slope.any()):
            break
        damping = np.abs(slope).sum() / room * 2.0 ** -np.arange(-1, 30, 0.25)
        moves = slope @ directions / (damping[:, None] + (max(curvatures[-1], 0) - curvatures))
        moves = moves[(moves**2).sum(axis=1) <= room**2]
        steps = np.tile(step, (len(moves), 1))
        steps[:, free] = moves @ directions.T
        peaks.append(domain.project(centre + steps / stretch))
        is_held = free & (peaks[-1][-1] != centre + steps[-1] / stretch)
        if not is_held.any():
            break
        step, free = (peaks[-1][-1] - centre) * stretch, free & ~is_held
    return np.vstack(peaks)
