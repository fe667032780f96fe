"""What several test files share."""

from pathlib import Path

import numpy as np
import pytest

import manyarms as ma
from manyarms import continuous, dueling, linear
from manyarms.core.protocol import needs_service, settled

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
CASES = ROOT / "tests" / "cases"


def shared(relative):
    """A file of other people's data, which is kept beside the checkout and never in it."""
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        pytest.skip(f"../shared/data/{relative} is absent")
    return path


def arxiv():
    return dueling.PreferenceMatrix.read(EXAMPLES / "arxiv_rankers.csv")


def reference_instance(scale=1.0, offset=0.0):
    arms = linear.Arms([(1, 0), (0, 1), (-1, 0), (0, -1), (-0.7, -0.7)])
    theta, noise = scale * np.array([0.3, 0.4]), ma.Rademacher(scale * 0.5)
    return linear.Stochastic(arms, theta, noise=noise, offset=offset, goal="minimize")


def unit_rows(rng, count, dimension):
    rows = rng.normal(size=(count, dimension))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def final_regret(environment, policy, horizon, runs, kind=None, **options):
    result = ma.simulate(environment, {"it": policy}, horizon, runs, **options)
    return result.regret("it", kind)[:, -1]


def assert_same_mean(sample, mean, sd, runs):
    """Against a reference mean that was itself measured over `runs` runs."""
    error = np.sqrt(sample.var(ddof=1) / len(sample) + sd**2 / runs)
    assert abs(sample.mean() - mean) < 3.5 * error, (sample.mean(), mean, error)


class Driver:
    """Steps a policy by hand, in the interpreter."""

    def __init__(self, policy, space, horizon, seed=0, goal="maximize", **facts):
        task = ma.Task(space, horizon, goal, facts)
        self.policy = settled(policy, task)
        self.state = self.policy.start(task)
        self.rng = np.random.default_rng(seed)

    def _ready(self):
        if needs_service(self.state):
            self.state = self.state.service()
        return self.state

    def select(self, context=None):
        chosen = self._ready().select(self.rng, context)
        return tuple(part.copy() if isinstance(part, np.ndarray) else part for part in chosen)

    def update(self, action, feedback, note=None):
        self._ready().update(action, feedback, note)


class Random:
    """Uniform play, in any space."""

    def start(self, task):
        self.space = task.space
        return self

    def select(self, rng, context):
        if isinstance(self.space, continuous.Box):
            return rng.random(self.space.dimension), None
        if isinstance(self.space, dueling.Points):
            half_width = self.space.radius / np.sqrt(self.space.dimension)
            return rng.uniform(-half_width, half_width, (2, self.space.dimension)), None
        if isinstance(self.space, linear.Ball):
            return unit_rows(rng, 1, self.space.dimension)[0], None
        first, second = rng.integers(len(self.space), size=2)
        return ((first, second) if isinstance(self.space, dueling.Items) else first), None

    def update(self, action, feedback, note):
        pass


class Always(Random):
    def __init__(self, action):
        self.action = action

    def select(self, rng, context):
        return self.action, None
