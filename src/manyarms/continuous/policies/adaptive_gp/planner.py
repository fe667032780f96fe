"""AdaptiveGP's round and refit, whatever the space."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.acquisition.shortlist import CAUTION, Shortlist, draw_up, empty_shortlist
from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.models.gp.aggregation import Sites, empty_sites, refill, thinned, without_cliff
from manyarms.models.gp.regression import Fit, Prediction, Surface, first_fit

_PLACES = 24
# Between fits the results grow by this share, and are expected to fall on about so many places.
_GROWTH, _BUSY_PLACES = 0.22, 16
# Standard deviations of optimism at their height: without noise, and how many fewer when noise
# swamps the function, where resolving each doubt would cost more than it gains.
_DEVIATIONS, _FEWER_IN_NOISE = 3.05, 1.85
# They peak at this ln t, since what is found early pays longest, and level off at the second.
_MOST_CURIOUS, _SETTLED = 5.5, 11.0
# Bold plays go by this many times the optimism, and may cost so many t^(2/3) noise deviations.
_BOLDNESS, _ALLOWANCE = 1.4, 0.12
_EARLY_SCOUTS, _LASTING_SCOUTS = 4.5, 0.04
# A long run can afford the many scouts that it takes to see a narrow peak through noise.
_LATE_SCOUTS, _LONG_RUN = 0.5, 10_000
# Until the next fit, a result counts as at most this many standard deviations from its forecast.
_WILDEST = 6.0
# Room for results from off the shortlist, which are pooled when it runs out.
_LOOSE_SITES = 128
_SITES, _SITES_AN_AXIS, _MOST_SITES = 72, 24, 320
RESULTS, DUE, FITS, SCOUTS = range(4)
CENTRE, SCALE, NOISE, AMPLITUDE, DEVIATIONS, SCOUTS_WANTED, BOLD, SPENT, ALLOWANCE = range(9)

Note = tuple[int, int, float]  # the fit, the place on its shortlist, and the value expected
OFF_THE_LIST = (-1, 0, 0.0)


@compiled
class Planner(NamedTuple):
    optimism: float
    scouting: float
    sites: Sites  # the first rows belong to the shortlist's places
    fit: Fit
    shortlist: Shortlist  # in standard units
    open_asks: Integers  # (S,)
    clock: Integers  # (4,)
    figures: Floats  # (9,) in standard units, but for the two that define them

    def has_model(self) -> bool:
        return bool(self.clock[FITS])

    def sends_scout(self) -> bool:
        """Whether this play must go where the model has no say."""
        if not self.has_model():
            return True
        if self.clock[SCOUTS] + 1 > self.figures[SCOUTS_WANTED]:
            return False
        self.clock[SCOUTS] += 1
        return True

    def most_promising(self, allowed: Flags) -> tuple[int, float]:
        """A place and its upper bound, which is a bold one while regret can be spared for that."""
        figures = self.figures
        bold = figures[SPENT] < figures[ALLOWANCE]
        place, bound, regret = self.shortlist.most_promising(
            figures[BOLD if bold else DEVIATIONS], allowed
        )
        if bold:
            # With next to no noise, one play would otherwise use up the allowance for good.
            figures[SPENT] += regret / math.sqrt(max(figures[NOISE], 1e-3 * figures[AMPLITUDE]))
        return place, bound

    def ask(self, place: int) -> Note:
        belief = self.shortlist.belief
        belief.expect(place, self.figures[NOISE])
        self.open_asks[place] += 1
        return self.clock[FITS], place, belief.means[place]

    def learn(self, point: Floats, reward: float, note: Note) -> None:
        fit, site, expected = note
        self.clock[RESULTS] += 1
        if fit == self.clock[FITS]:
            value = (reward - self.figures[CENTRE]) / self.figures[SCALE]
            limit = _WILDEST * math.sqrt(self.figures[NOISE] + self.figures[AMPLITUDE])
            surprise = min(max(value - expected, -limit), limit)
            self.shortlist.belief.correct(site, surprise, self.figures[NOISE])
            self.open_asks[site] -= 1
        else:
            # Only a new fit can use this result, so it brings that nearer.
            site = self.sites.size[0]
            self.clock[DUE] -= 1 if self.has_model() else 0
        self.sites.record(site, point, reward)

    def best_site(self) -> Floats:
        """All that can be said before there is a model."""
        best = len(self.open_asks)
        for site in range(best, self.sites.size[0]):
            best = site if self.sites.means[site] > self.sites.means[best] else best
        point: Floats = self.sites.points[best]
        return point

    def needs_service(self) -> bool:
        full = self.sites.size[0] == len(self.sites.counts)
        return bool(full or self.clock[RESULTS] >= self.clock[DUE])

    def refit(self) -> Surface | None:
        """Make room among the sites and, if a fit is due and possible, return it."""
        room, results = len(self.open_asks), int(self.clock[RESULTS])
        limit = len(self.sites.counts) - room - _LOOSE_SITES
        sites = thinned(self.sites, limit, self.fit.weights(), self.fit.noise_variance[0])
        refill(self.sites, sites, room)
        if results < self.clock[DUE]:
            return None
        self.clock[DUE] = results + math.ceil(_GROWTH * results)
        if sites.means.min() == sites.means.max() and not sites.scatters.any():
            return None
        surface = Surface(without_cliff(sites), self.fit)
        self.figures[:DEVIATIONS] = (
            surface.centre,
            surface.scale,
            surface.noise,
            surface.kernel.amplitude,
        )
        self.set_exploration(surface.noise / (surface.noise + surface.kernel.amplitude), results)
        return surface

    def set_exploration(self, noisiness: float, results: int) -> None:
        figures, age = self.figures, math.log(results + 1) / _MOST_CURIOUS
        height = self.optimism * (_DEVIATIONS - _FEWER_IN_NOISE * noisiness)
        figures[DEVIATIONS] = height * math.sqrt(min(age, max(1 / age, _MOST_CURIOUS / _SETTLED)))
        figures[BOLD] = _BOLDNESS * height * math.sqrt(age)
        figures[ALLOWANCE] = self.scouting * _ALLOWANCE * results ** (2 / 3)
        # Noise hides peaks from the model, so it calls for more scouts, and early.
        early = _EARLY_SCOUTS * min(len(self.sites.unordered), 3) * noisiness * results**0.25
        lasting = _LASTING_SCOUTS * results ** (2 / 3)
        late = _LATE_SCOUTS * noisiness * max(results ** (2 / 3) - _LONG_RUN ** (2 / 3), 0.0)
        figures[SCOUTS_WANTED] = self.scouting * (min(early, results / 4) + lasting + late)

    def choose(self, surface: Surface, pool: Floats) -> Prediction:
        """Draw up the next shortlist from `pool`, and return what is expected of all its points."""
        columns, stretch = pool.T.copy(), int(self.clock[DUE] - self.clock[RESULTS])
        guess = surface.at(columns)
        room = len(self.open_asks)
        count = min(room, len(pool), 6 + stretch)
        self.clock[FITS] += 1
        self.shortlist.listed[:], self.open_asks[:] = np.arange(room) < count, 0
        self.shortlist.belief.covariance[:] = 0.0
        draw_up(
            self.shortlist,
            surface.kernel,
            (pool, columns),
            guess,
            np.zeros((3 + count, len(pool))),
            int((guess.means - CAUTION * np.sqrt(guess.variances)).argmax()),
            (float(self.figures[DEVIATIONS]), float(self.figures[BOLD])),
            surface.noise / max(1.0, stretch / _BUSY_PLACES),
        )
        return guess


def new_planner(unordered: Flags, stretches: Floats, optimism: float, scouting: float) -> Planner:
    dimension, room = len(unordered), _PLACES
    sites = empty_sites(
        unordered, room + min(_SITES + _SITES_AN_AXIS * dimension, _MOST_SITES) + _LOOSE_SITES
    )
    sites.size[0] = room
    return Planner(
        optimism=optimism,
        scouting=scouting,
        sites=sites,
        fit=first_fit(stretches),
        shortlist=empty_shortlist(room),
        open_asks=np.zeros(room, np.int64),
        clock=np.array([0, 4 + 2 * min(dimension, 10), 0, 0]),
        figures=np.zeros(9),
    )
