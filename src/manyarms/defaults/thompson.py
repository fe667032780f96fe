"""`SelfTuning` where no arm comes twice: Thompson sampling from a posterior that is learned."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Fields, Floats, fields
from manyarms.core.jit.compilation import compiled
from manyarms.data.outliers import Quarantine, empty_quarantine
from manyarms.defaults.settings import Settings
from manyarms.models.algebra import subtract_outer
from manyarms.models.bayesian_linear import Summaries, fit_summaries
from manyarms.models.ridge import Ridge, empty_ridge, ridge_at


@compiled
class LearnedThompsonState(NamedTuple):
    """Rewards are measured from an origin among them."""

    width: float  # of the draws, over the posterior's and sqrt(ln t)
    body_radius: float  # 0 for changing arms, whose features may be in any units
    noise_sd: float  # 0 while all rewards are equal
    interval: int  # the results from one fit to the next
    settings: Settings
    ridge: Ridge
    oracle: Any
    sums: Fields  # the `weight` of those in `scatter`, the `results` since the fit, the `origin`
    quarantine: Quarantine  # further results
    centre: Floats  # (d + 1,) as in Summaries
    scatter: Floats  # (d + 1, d + 1)
    deviation: Floats  # (d + 1,) scratch

    def select(self, rng: Generator, context: Any) -> tuple[Any, Any]:
        inflation = self.width * math.sqrt(math.log(self._count() + 10.0))
        spread = inflation * (self.noise_sd if self.noise_sd > 0.0 else 1.0)
        action = self.oracle.best(self.ridge.draw(rng, spread), context, None)
        return action, self.annotate(action, context)

    def update(self, action: Any, reward: float, note: Any) -> None:
        sums, quarantine = self.sums[0], self.quarantine
        if self._count() == 0.0:
            sums["origin"] = reward
        reward -= sums["origin"]
        features = self.oracle.features(action, note)
        quarantine.add(features, reward, 1.0)
        self.ridge.add(features, quarantine.fence().winsorised(reward), 1.0)
        sums["results"] += 1
        for _ in range(quarantine.ready()):
            slot = quarantine.release()
            self._add(quarantine.places[slot], quarantine.values[slot], quarantine.weights[slot])

    def annotate(self, action: Any, context: Any) -> Any:
        return self.oracle.note(action, context)

    def needs_service(self) -> bool:
        first_spread = self.noise_sd == 0.0 and self.scatter[-1, -1] > 0.0
        return bool(self.sums[0]["results"] >= self.interval or first_spread)

    def service(self) -> "LearnedThompsonState":
        sums, dimension = self.sums[0], len(self.centre) - 1
        decay = self.settings.forgetting.decay(sums["results"])
        self.scatter[:] *= decay
        self.quarantine.weights[:] *= decay
        sums["weight"], sums["results"] = decay * sums["weight"], 0
        count, centre, scatter = self._with_held()
        units = np.full(dimension + 1, self.body_radius)
        if not self.body_radius:
            sds = np.sqrt(scatter.diagonal() / count)
            units = math.sqrt(dimension) * np.where(sds > 0, sds, np.abs(centre).clip(1))
        units[-1] = 1.0
        centre, scatter = centre / units, scatter / units / units[:, None]
        summary = Summaries(np.array([float(count)]), centre[None], scatter[None], np.zeros(1))
        ridge, noise_sd, *_ = fit_summaries(summary, count)
        ridge = ridge_at(ridge.root / units[:, None], ridge.theta / units)
        interval = self.settings.schedule.interval(count)
        return self._replace(noise_sd=noise_sd, interval=interval, ridge=ridge)

    def learn(self, actions: Any, rewards: Floats, contexts: Any) -> "LearnedThompsonState":
        if not len(rewards):
            return self
        recent = self.settings.forgetting.remembered(len(rewards))
        features, rewards = actions[recent], rewards[recent]
        if contexts is not None:
            features = [rows[row] for rows, row in zip(contexts[recent], features, strict=True)]
        weights = self.settings.forgetting.weights(len(rewards))
        origin = float(np.median(rewards))
        rows = np.column_stack([features, rewards - origin])
        counts = self.quarantine.add_all(rows[:, :-1], rows[:, -1], weights)
        rows, weights = rows[counts], weights[counts]
        self.sums[0] = weights.sum(), 0, origin
        self.centre[:] = weights @ rows / (weights.sum() or 1.0)
        rows -= self.centre
        self.scatter[:] = rows.T * weights @ rows
        return self.service()

    def cancel(self, action: Any, note: Any) -> None:
        """An ask leaves no trace."""

    def _count(self) -> float:
        return float(self.sums[0]["weight"] + self.quarantine.sums[0]["held"])

    def _with_held(self) -> tuple[float, Floats, Floats]:
        """The weight, the centre and the scatter matrix of all results."""
        weight = float(self.sums[0]["weight"])
        if not self.quarantine.sums[0]["held"]:
            return weight, self.centre, self.scatter
        places, values, weights = self.quarantine.held()
        rows = np.vstack([np.column_stack([places, values]), self.centre])
        weights = np.append(weights, weight)
        # About one of the rows, results that are all equal have exactly no spread.
        centre = rows[0] + weights @ (rows - rows[0]) / weights.sum()
        rows -= centre
        return float(weights.sum()), centre, self.scatter + rows.T * weights @ rows

    def _add(self, features: Floats, reward: float, weight: float) -> None:
        """Welford's update of the centre and the scatter matrix."""
        self.sums[0]["weight"] += weight
        share, last = weight / self.sums[0]["weight"], len(self.centre) - 1
        for axis in range(last + 1):
            self.deviation[axis] = (reward if axis == last else features[axis]) - self.centre[axis]
            self.centre[axis] += share * self.deviation[axis]
        subtract_outer(self.scatter, weight * (share - 1.0), self.deviation, self.deviation)


def learned_thompson(oracle: Any, body_radius: float, settings: Settings) -> LearnedThompsonState:
    """The oracle has an intercept. `body_radius` is that of a ball or a cube, and otherwise 0."""
    size = len(oracle.padded)
    return LearnedThompsonState(
        # Changing arms do some of the exploring themselves.
        width=settings.widths() / math.sqrt(12 if body_radius else 20),
        body_radius=body_radius,
        noise_sd=0.0,
        interval=1,
        settings=settings,
        ridge=empty_ridge(size, 1.0),
        oracle=oracle,
        sums=fields(weight=0.0, results=0, origin=0.0),
        quarantine=empty_quarantine(size - 1),
        centre=np.zeros(size),
        scatter=np.zeros((size, size)),
        deviation=np.zeros(size),
    )
