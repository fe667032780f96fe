"""All the runs of one policy on one problem."""

import dataclasses
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from manyarms.core.errors import InputError, unknown
from manyarms.core.jit.fingerprint import SOURCE_DIGEST, fingerprint, is_ours
from manyarms.core.protocol import Environment, Space, Task, attribute, require_instance
from manyarms.core.sampling import Stream
from manyarms.simulation.engine.match import Match, Terms
from manyarms.simulation.engine.outcomes import Outcome, Runs
from manyarms.simulation.engine.player import Player, failure_at, place_of
from manyarms.simulation.engine.sources import data_behind

# A user's function that draws instances need not be safe on threads.
_drawing = threading.Lock()


def is_random(environment: Any) -> bool:
    """Whether this is a function from a generator to an environment, rather than one itself."""
    return callable(environment) and not hasattr(environment, "start")


def instance_stream(seed: int) -> Stream:
    return Stream(seed, "instance")


def instance(environment: Any, horizon: int, rng: Generator) -> tuple[Any, Task]:
    """One run's environment, checked, and the task that it sets."""
    if is_random(environment) and not isinstance(environment, type):
        with _drawing:
            environment = environment(rng)
    require_instance(environment, "an environment")
    if not isinstance(getattr(environment, "space", None), Space):
        raise InputError(
            f"{type(environment).__name__} is not an environment: its `space` must be one such as "
            "linear.Arms, continuous.Box or dueling.Items"
        )
    goal = attribute(environment, Environment, "goal")
    if goal not in ("maximize", "minimize"):
        raise unknown("goal", goal, ["maximize", "minimize"])
    facts = attribute(environment, Environment, "facts")(horizon)
    return environment, Task(environment.space, horizon, goal, facts)


@dataclasses.dataclass(frozen=True, eq=False)
class Recipe:
    """All that decides the numbers of a series. It is what goes to another machine."""

    policy: Any
    environment: Any
    kinds: tuple[str, ...]
    terms: Terms

    def key(self, first: object, task: Task) -> str:
        """Differs whenever the settings, the data, the user's code or ours would give other runs.

        `first` is run 0's environment, which a function may have made from any file.
        """
        terms = self.terms
        given = self.policy, self.environment, first if is_ours(first) else None, terms.probes
        parts = terms.checkpoints, terms.seed, dict(task.facts), terms.lateness
        return fingerprint((SOURCE_DIGEST, np.__version__, given, parts, list(data_behind(given))))

    def match(self, run: int, instances: Stream) -> Match:
        horizon = int(self.terms.checkpoints[-1])
        environment, task = instance(self.environment, horizon, instances.at_run(run))
        match = Match(self.policy, environment, task, self.terms)
        if match.kinds != self.kinds:
            raise InputError(f"this instance has {match.kinds} regret, but the first {self.kinds}")
        return match


class Runner:
    """Plays runs of a recipe on one thread."""

    def __init__(self, recipe: Recipe, first: Match | None, report: Callable[[int], None]) -> None:
        self.recipe, self._first, self._report = recipe, first, report
        self._player: Player | None = None
        self._is_random = is_random(recipe.environment)
        self._instances = instance_stream(recipe.terms.seed)

    def appetite(self) -> int:
        """How many runs are worth giving to `play` at once."""
        return 1 if self._player is None or self._is_random else self._player.appetite()

    def play(self, runs: Sequence[int], cancelled: threading.Event) -> Iterator[Outcome]:
        done = 0
        while done < len(runs):
            player = self._player_for(runs[done])
            outcomes = player.play(runs[done : done + self.appetite()], cancelled)
            done += len(outcomes)
            yield from outcomes

    def _player_for(self, run: int) -> Player:
        try:
            if self._player is None:
                reusable = None if self._is_random else self._first
                match = reusable or self.recipe.match(run, self._instances)
                self._player = Player(match, self._report)
            elif self._is_random:
                self._player.take_up(self.recipe.match(run, self._instances))
        except Exception as error:
            raise failure_at(place_of(self.recipe.terms.seed, run), error)  # noqa: B904
        return self._player


class Series:
    """A recipe and the runs of it that have finished."""

    def __init__(self, name: str, recipe: Recipe, first: Match, runs: int, key: str | None) -> None:
        self.name, self.recipe, self.key = name, recipe, key
        self.first: Match | None = first
        self.policy, self.runs_python = first.policy, first.runs_python
        self.horizon = first.task.horizon
        shape = runs, len(recipe.terms.checkpoints), len(recipe.kinds)
        can_stop = hasattr(type(first.policy_state), "has_stopped")
        self.runs = Runs(*shape, tuple(recipe.terms.probes), can_stop)
        self.counts_arms = first.arms_counted > 0
        self.failure: InputError | None = None

    def fail(self, error: InputError) -> None:
        if self.failure is None:
            error.args = (f"{self.name}, {error}",)
            self.failure = error
