"""`SelfTuning` where no arm comes twice: Thompson sampling from a posterior that is learned."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.acquisition.schedule import Preferences, RefitSchedule
from manyarms.core.arrays import Fields, Floats, fields
from manyarms.core.jit.compilation import compiled
from manyarms.models.algebra import subtract_outer
from manyarms.models.bayesian_linear import Summaries, fit_summaries
from manyarms.models.ridge import Ridge, empty_ridge, ridge_at


@compiled
class LearnedThompsonState(NamedTuple):
    """Rewards are measured from the first."""

    width: float  # of the draws, over the posterior's and sqrt(ln t)
    body_radius: float  # 0 for changing arms, whose features may be in any units
    noise_sd: float  # 0 while all rewards are equal
    stretch: int  # the results from one fit to the next
    schedule: RefitSchedule
    ridge: Ridge
    oracle: Any
    sums: Fields  # the `weight` of all results, the `results` since the fit, and the `origin`
    centre: Floats  # (d + 1,) as in Summaries
    scatter: Floats  # (d + 1, d + 1)
    deviation: Floats  # (d + 1,) scratch

    def select(self, rng: Generator, context: Any) -> tuple[Any, Any]:
        inflation = self.width * math.sqrt(math.log(self.sums[0]["weight"] + 10.0))
        spread = inflation * (self.noise_sd if self.noise_sd > 0.0 else 1.0)
        action = self.oracle.best(self.ridge.draw(rng, spread), context, None)
        return action, self.annotate(action, context)

    def update(self, action: Any, reward: float, note: Any) -> None:
        sums = self.sums[0]
        if sums["weight"] == 0.0:
            sums["origin"] = reward
        reward -= sums["origin"]
        features = self.oracle.features(action, note)
        self.ridge.add(features, reward, 1.0)
        sums["results"] += 1
        sums["weight"] += 1.0
        count, last = sums["weight"], len(self.centre) - 1
        for axis in range(last + 1):
            self.deviation[axis] = (reward if axis == last else features[axis]) - self.centre[axis]
            self.centre[axis] += self.deviation[axis] / count
        subtract_outer(self.scatter, 1.0 / count - 1.0, self.deviation, self.deviation)

    def annotate(self, action: Any, context: Any) -> Any:
        return self.oracle.note(action, context)

    def needs_service(self) -> bool:
        first_spread = self.noise_sd == 0.0 and self.scatter[-1, -1] > 0.0
        return bool(self.sums[0]["results"] >= self.stretch or first_spread)

    def service(self) -> "LearnedThompsonState":
        sums, dimension = self.sums[0], len(self.centre) - 1
        decay = self.schedule.decay(sums["results"])
        self.scatter[:] *= decay
        sums["weight"], sums["results"] = decay * sums["weight"], 0
        count = float(sums["weight"])
        units = np.full(dimension + 1, self.body_radius)
        if not self.body_radius:
            sds = np.sqrt(self.scatter.diagonal() / count)
            units = math.sqrt(dimension) * np.where(sds > 0, sds, np.abs(self.centre).clip(1))
        units[-1] = 1.0
        centre, scatter = self.centre / units, self.scatter / units / units[:, None]
        summary = Summaries(np.array([float(count)]), centre[None], scatter[None], np.zeros(1))
        ridge, noise_sd, *_ = fit_summaries(summary, count)
        ridge = ridge_at(ridge.root / units[:, None], ridge.theta / units)
        stretch = self.schedule.stretch(count, 1.0)
        return self._replace(noise_sd=noise_sd, stretch=stretch, ridge=ridge)

    def learn(self, actions: Any, rewards: Floats, contexts: Any) -> "LearnedThompsonState":
        if not len(rewards):
            return self
        recent = self.schedule.remembered(len(rewards))
        features, rewards = actions[recent], rewards[recent]
        if contexts is not None:
            features = [rows[row] for rows, row in zip(contexts[recent], features, strict=True)]
        weights = 0.5 ** (np.arange(len(rewards))[::-1] / self.schedule.half_life)
        rows = np.column_stack([features, rewards - rewards[0]])
        self.sums[0] = weights.sum(), 0, rewards[0]
        self.centre[:] = weights @ rows / weights.sum()
        rows -= self.centre
        self.scatter[:] = rows.T * weights @ rows
        return self.service()

    def cancel(self, action: Any, note: Any) -> None:
        """An ask leaves no trace."""


def learned_thompson(
    oracle: Any, body_radius: float, preferences: Preferences
) -> LearnedThompsonState:
    """The oracle has an intercept. `body_radius` is that of a ball or a cube, and otherwise 0."""
    size = len(oracle.padded)
    # Where regret does not matter, wider draws learn more.
    optimism = preferences.optimism * (2.0 if preferences.identify else 1.0)
    return LearnedThompsonState(
        # Changing arms do some of the exploring themselves.
        width=optimism / math.sqrt(12 if body_radius else 20),
        body_radius=body_radius,
        noise_sd=0.0,
        stretch=1,
        schedule=preferences.schedule,
        ridge=empty_ridge(size, 1.0),
        oracle=oracle,
        sums=fields(weight=0.0, results=0, origin=0.0),
        centre=np.zeros(size),
        scatter=np.zeros((size, size)),
        deviation=np.zeros(size),
    )
