"""One policy against one environment: preparing the pair, and playing a run in chunks."""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Floats, Integers, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import is_compiled
from manyarms.core.jit.native import machine_code
from manyarms.core.jit.native_policy import NativePolicy
from manyarms.core.jit.notice import working_for
from manyarms.core.protocol import (
    Environment,
    Policy,
    Task,
    attribute,
    feedback_sign,
    needs_service,
    require_methods,
    settled,
    started,
)
from manyarms.core.sampling import Stream, policy_stream
from manyarms.simulation.engine.loop import (
    BAD_FEEDBACK,
    ILLEGAL_ACTION,
    PAUSED,
    PLAY_WIDTH,
    Ledger,
    advance,
)
from manyarms.simulation.engine.workspace import Workspace

# Short enough for a prompt Ctrl-C, and long enough that Python's share is negligible.
_CHUNK_SECONDS = 0.02
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Outcome(NamedTuple):
    run: int
    curve: Floats  # (checkpoints, kinds)
    seconds: float
    plays: Floats | None  # of run 0 only: (samples, 1 + PLAY_WIDTH), the round first


class Cancelled(Exception):
    """A run was stopped before its end."""


def failure_at(place: str, error: Exception) -> InputError:
    """The error with its place in front. Its cause stays whatever the user's code raised."""
    ours = isinstance(error, InputError)
    failure = InputError(
        f"{place}: {error}" if ours else f"{place}: {type(error).__name__}: {error}"
    )
    failure.__cause__ = error.__cause__ if ours else error
    return failure


class Match:
    """A settled policy, an environment and their first states. Making one checks the pair."""

    def __init__(
        self, policy: Any, environment: Any, task: Task, checkpoints: Integers, compiled: bool
    ) -> None:
        self.environment, self.task, self.checkpoints = environment, task, checkpoints
        working_for(policy)
        self.policy = settled(policy, task)
        self.sign = feedback_sign(self.policy, task.goal)
        self.kinds = tuple(attribute(environment, Environment, "regret_kinds"))
        self.policy_state, self.environment_state = self.start_policy(), self.start_environment()
        self.policy_is_native = compiled and is_compiled(self.policy_state)
        self.is_native = self.policy_is_native and is_compiled(self.environment_state)
        self.runs_python = not self.is_native or getattr(environment, "calls_python", False)

    def start_policy(self) -> Any:
        return started(self.policy, self.task)

    def start_environment(self) -> Any:
        state = self.environment.start(self.task.horizon)
        return require_methods(self.environment, state, "respond")

    def ledger(self, samples: int) -> Ledger:
        # One round from each of equal stretches, unevenly, so that no schedule keeps in step.
        edges = np.linspace(0, self.task.horizon, min(samples, self.task.horizon) + 1).round()
        steps = np.diff(edges) * (np.arange(len(edges) - 1) * _GOLDEN_RATIO % 1)
        return Ledger(
            played=np.zeros(1, np.int64),
            recorded=np.zeros(1, np.int64),
            regret=np.zeros(len(self.kinds)),
            curve=np.zeros((len(self.checkpoints), len(self.kinds))),
            checkpoints=self.checkpoints,
            sampled=np.zeros(1, np.int64),
            plays=np.full((len(steps), PLAY_WIDTH), np.nan),
            play_rounds=read_only(np.append(edges[:-1] + steps + 1, 0).astype(np.int64)),
        )


def _source_of_states(first: Any, start: Callable[[], Any]) -> Callable[[], Any]:
    """A compiled state is built once and copied; a plain one is built for each run."""
    return Workspace(first).fresh if is_compiled(first) else start


class Player:
    """One thread's means of playing runs of a match, and of its like on other instances."""

    def __init__(
        self, match: Match, seed: int, samples: int, report: Callable[[int], None]
    ) -> None:
        working_for(match.policy)
        self._samples, self._report = samples, report
        self._policy_stream = policy_stream(seed, attribute(match.policy, Policy, "stream"))
        self._environment_stream = Stream(seed, "environment")
        self._new_ledger = Workspace(match.ledger(samples=0)).fresh
        self._chunk = 1
        self.take_up(match)

    def take_up(self, match: Match) -> None:
        self.match = match
        self._new_policy = _source_of_states(match.policy_state, match.start_policy)
        self._new_world = _source_of_states(match.environment_state, match.start_environment)
        self._guard = match.task.space.guard()
        self._first_loop: Callable[..., Any] | None = None
        if match.policy_is_native and not match.is_native:
            native, new_state = NativePolicy(match.policy_state), self._new_policy
            self._new_policy = lambda: native.holding(new_state())

    def _loop(self, *states: Any) -> Callable[..., Any]:
        return machine_code(advance, *states, 1.0, 1) if self.match.is_native else advance

    def play(self, run: int, cancelled: threading.Event) -> Outcome:
        ledger = self._new_ledger() if run else self.match.ledger(self._samples)
        try:
            seconds = self._play(run, ledger, cancelled)
        except Cancelled:
            raise
        except Exception as error:
            raise failure_at(f"round {ledger.played[0] + 1}", error)  # noqa: B904
        plays = None if run else np.column_stack([ledger.play_rounds[:-1], ledger.plays])
        return Outcome(run, ledger.curve.copy(), seconds, plays)

    def _play(self, run: int, ledger: Ledger, cancelled: threading.Event) -> float:
        horizon, sign = self.match.task.horizon, self.match.sign
        policy = self._new_policy()
        rngs = self._policy_stream.at_run(run), self._environment_stream.at_run(run)
        others = self._new_world(), self._guard, ledger, *rngs
        loop = self._first_loop = self._first_loop or self._loop(policy, *others)
        played, total_seconds = 0, 0.0
        while played < horizon:
            if cancelled.is_set():
                raise Cancelled
            began = time.perf_counter()
            if needs_service(policy):
                before, policy = policy, policy.service()
                if policy is not before:
                    loop = self._loop(policy, *others)
            status, action = loop(policy, *others, sign, min(played + self._chunk, horizon))
            seconds = time.perf_counter() - began
            if status != PAUSED:
                self._raise_fault(status, action)
            rounds = int(ledger.played[0]) - played
            played, total_seconds = played + rounds, total_seconds + seconds
            self._chunk = int(min(8 * self._chunk, rounds * _CHUNK_SECONDS / (seconds + 1e-9))) or 1
            self._report(rounds)
        return total_seconds

    def _raise_fault(self, status: int, action: Any) -> None:
        space = self.match.task.space
        if status == ILLEGAL_ACTION:
            raise InputError(f"it chose {action!r}, but an action is {space.action_form}")
        if status == BAD_FEEDBACK:
            attribute(self.match.environment, Environment, "explain")(action)
            raise InputError(f"the feedback for {space.name(action)!r} is not a finite number")
