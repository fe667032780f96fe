"""`SelfTuning` where no arm comes twice: Thompson sampling from a posterior that is learned."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.linear.oracles import oracle_of
from manyarms.linear.spaces import Body, ChangingArms
from manyarms.models.algebra import subtract_outer
from manyarms.models.bayesian_linear import Summaries, fit_summaries, next_refit
from manyarms.models.ridge import Ridge, empty_ridge, ridge_at


@compiled
class LearnedThompsonState(NamedTuple):
    """Rewards are measured from the first."""

    width: float  # of the draws, over the posterior's and sqrt(ln t)
    body_radius: float  # 0 for changing arms, whose features may be in any units
    noise_sd: float  # 0 while all rewards are equal
    refit_at: int  # results
    ridge: Ridge
    oracle: Any
    results: Integers  # (1,)
    origin: Floats  # (1,)
    centre: Floats  # (d + 1,) as in Summaries
    scatter: Floats  # (d + 1, d + 1)
    deviation: Floats  # (d + 1,) scratch

    def select(self, rng: Generator, context: Any) -> tuple[Any, Any]:
        inflation = self.width * math.sqrt(math.log(self.results[0] + 10.0))
        spread = inflation * (self.noise_sd if self.noise_sd > 0.0 else 1.0)
        action = self.oracle.best(self.ridge.draw(rng, spread), context, None)
        return action, self.annotate(action, context)

    def update(self, action: Any, reward: float, note: Any) -> None:
        if self.results[0] == 0:
            self.origin[0] = reward
        reward -= self.origin[0]
        features = self.oracle.features(action, note)
        self.ridge.add(features, reward, 1.0)
        self.results[0] += 1
        count, last = self.results[0], len(self.centre) - 1
        for axis in range(last + 1):
            self.deviation[axis] = (reward if axis == last else features[axis]) - self.centre[axis]
            self.centre[axis] += self.deviation[axis] / count
        subtract_outer(self.scatter, 1.0 / count - 1.0, self.deviation, self.deviation)

    def annotate(self, action: Any, context: Any) -> Any:
        return self.oracle.note(action, context)

    def needs_service(self) -> bool:
        first_spread = self.noise_sd == 0.0 and self.scatter[-1, -1] > 0.0
        return bool(self.results[0] >= self.refit_at or first_spread)

    def service(self) -> "LearnedThompsonState":
        count, dimension = int(self.results[0]), len(self.centre) - 1
        units = np.full(dimension + 1, self.body_radius)
        if not self.body_radius:
            sds = np.sqrt(self.scatter.diagonal() / count)
            units = math.sqrt(dimension) * np.where(sds > 0, sds, np.abs(self.centre).clip(1))
        units[-1] = 1.0
        centre, scatter = self.centre / units, self.scatter / units / units[:, None]
        summary = Summaries(np.array([float(count)]), centre[None], scatter[None], np.zeros(1))
        ridge, noise_sd, _ = fit_summaries(summary, count)
        ridge = ridge_at(ridge.root / units[:, None], ridge.theta / units)
        return self._replace(noise_sd=noise_sd, refit_at=next_refit(count), ridge=ridge)


def learned_thompson(space: Body | ChangingArms, optimism: float) -> LearnedThompsonState:
    size = space.dimension + 1
    return LearnedThompsonState(
        # Changing arms do some of the exploring themselves.
        width=optimism / math.sqrt(12 if isinstance(space, Body) else 20),
        body_radius=space.radius if isinstance(space, Body) else 0.0,
        noise_sd=0.0,
        refit_at=1,
        ridge=empty_ridge(size, 1.0),
        oracle=oracle_of(space, intercept=True),
        results=np.zeros(1, np.int64),
        origin=np.zeros(1),
        centre=np.zeros(size),
        scatter=np.zeros((size, size)),
        deviation=np.zeros(size),
    )
