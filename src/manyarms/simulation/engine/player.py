"""Playing a run in chunks."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import is_compiled
from manyarms.core.jit.native import machine_code, returned_type
from manyarms.core.jit.native_policy import NativePolicy
from manyarms.core.jit.notice import working_for
from manyarms.core.jit.slots import has_native_slots, native_slots, repeated
from manyarms.core.nesting import hosting
from manyarms.core.protocol import (
    Environment,
    Policy,
    attribute,
    needs_service,
    next_context,
)
from manyarms.core.sampling import Stream, policy_stream
from manyarms.simulation.engine.batched_runs import BatchedRuns
from manyarms.simulation.engine.delays import empty_queue
from manyarms.simulation.engine.loop import (
    BAD_FEEDBACK,
    ILLEGAL_ACTION,
    NOT_STOPPED,
    PAUSED,
    Ledger,
    advance,
)
from manyarms.simulation.engine.match import Match
from manyarms.simulation.engine.outcomes import Outcome
from manyarms.simulation.engine.recording import Recorder
from manyarms.simulation.engine.turns import Turn
from manyarms.simulation.engine.workspace import Workspace

# Short enough for a prompt Ctrl-C, and long enough that Python's share is negligible.
_CHUNK_SECONDS = 0.02


class Cancelled(Exception):
    """A run was stopped before its end."""


def place_of(seed: int, run: int) -> str:
    return f"seed {seed}, run {run}"


def failure_at(place: str, error: Exception) -> InputError:
    """The error with its place in front. Its cause stays whatever the user's code raised."""
    ours = isinstance(error, InputError)
    failure = InputError(
        f"{place}: {error}" if ours else f"{place}: {type(error).__name__}: {error}"
    )
    failure.__cause__ = error.__cause__ if ours else error
    return failure


def _workspace(first: Any) -> Workspace | None:
    """A compiled state is built once and copied; a plain one is built for each run."""
    return Workspace(first) if is_compiled(first) else None


def _first_result(policy: Any, world: Any, rng: Generator) -> tuple[Any, float, Any]:
    action, note = policy.select(rng, next_context(world, rng))
    return action, 0.0, note


def _own_state(policy: Any) -> Any:
    return policy.state if isinstance(policy, NativePolicy) else policy


class Player:
    """One thread's means of playing runs of a match, and of its like on other instances."""

    def __init__(self, match: Match, report: Callable[[int], None]) -> None:
        working_for(match.policy)
        self._report, seed = report, match.terms.seed
        self._policy_stream = policy_stream(seed, attribute(match.policy, Policy, "stream"))
        self._environment_stream = Stream(seed, "environment")
        self._delay_stream = Stream(seed, "delay") if match.terms.lateness else None
        self._chunk, self._arms, self._in_a_row, self._turn = 1, -1, 0, Turn()
        self.take_up(match)

    def take_up(self, match: Match) -> None:
        self.match, self._is_native = match, match.is_native
        if match.arms_counted != self._arms:
            self._arms, self._ledger = match.arms_counted, Workspace(match.ledger(0))
        policy, world = _workspace(match.policy_state), _workspace(match.environment_state)
        self._new_policy: Callable[[], Any] = policy.fresh if policy else match.start_policy
        self._new_world = world.fresh if world else match.start_environment
        probes, checkpoints = match.terms.probes, len(match.terms.checkpoints)
        self._recorder = (
            Recorder(probes, checkpoints, policy if match.is_native else None) if probes else None
        )
        self._guard = match.task.space.guard()
        self._first_loop: Callable[..., Any] | None = None
        self._slot: Any = [None]
        if match.is_native and match.terms.lateness:
            self._find_slot()
        self._batched = None
        if match.is_native and policy and world and not (probes or match.terms.lateness):
            streams = self._policy_stream, self._environment_stream
            self._batched = BatchedRuns(self._ledger, (policy, world), streams)
        if match.policy_is_native and not match.is_native:
            native, new_state = NativePolicy(match.policy_state), self._new_policy
            self._new_policy = lambda: native.holding(new_state())

    def _find_slot(self) -> None:
        """Play a round that counts nowhere, to see what form a late result has."""
        policy = self._new_policy()
        policy = policy.service() if needs_service(policy) else policy
        arguments = policy, self._new_world(), self._policy_stream.at_run(0)
        kind = returned_type(_first_result, *arguments)
        self._is_native = has_native_slots(kind)
        if self._is_native:
            self._slot = native_slots(kind, machine_code(_first_result, *arguments)(*arguments), 1)

    def _loop(self, *states: Any) -> Callable[..., Any]:
        return machine_code(advance, *states, 1.0, 1) if self._is_native else advance

    def appetite(self) -> int:
        """How many runs are worth giving to `play` at once."""
        fit = self._chunk // self.match.task.horizon
        return min(fit, 8 * self._in_a_row, self._batched.capacity if self._batched else 1) or 1

    def play(self, runs: Sequence[int], cancelled: threading.Event) -> list[Outcome]:
        """The first of these runs, and as many more as the loop goes on to by itself."""
        if batched := self._batched if len(runs) > 1 and runs[0] else None:
            ledger = batched.ledger_for(runs)
        else:
            ledger = (
                self._ledger.fresh() if runs[0] else self.match.ledger(self.match.terms.samples)
            )
        try:
            policy = self._new_policy()
            with hosting(self.match.policy, policy):
                seconds = self._play(runs[0], policy, ledger, cancelled)
        except Cancelled:
            raise
        except Exception as error:
            round_ = min(ledger.played[0] + 1, self.match.task.horizon)
            place = place_of(self.match.terms.seed, runs[ledger.batch_place[0]])
            raise failure_at(f"{place}: round {round_}", error)  # noqa: B904
        finally:
            self._turn.leave()
        batch_place, outcomes = int(ledger.batch_place[0]), []
        seconds /= batch_place + 1
        if batched and batch_place:
            earlier = batched.finished(batch_place)
            parts = runs, earlier.curve, earlier.counts.copy(), earlier.stopped[:, 0].tolist()
            outcomes = [self._outcome(seconds, *each) for each in zip(*parts, strict=False)]
        own = runs[batch_place], ledger.curve.copy(), ledger.counts.copy(), ledger.stopped[0]
        last = self._outcome(seconds, *own)
        if last.run == 0:
            last = last._replace(plays=np.column_stack([ledger.play_rounds[:-1], ledger.plays]))
        return [*outcomes, last]

    def _outcome(
        self, seconds: float, run: int, curve: Floats, counts: Integers, stopped: int
    ) -> Outcome:
        readings = self._recorder.readings() if self._recorder else None
        stopping_time = None if stopped == NOT_STOPPED else float(stopped)
        return Outcome(
            run, curve, seconds, None, counts if self._arms else None, readings, stopping_time
        )

    def _play(self, run: int, policy: Any, ledger: Ledger, cancelled: threading.Event) -> float:
        terms, horizon, sign = self.match.terms, self.match.task.horizon, self.match.sign
        rngs = self._policy_stream.at_run(run), self._environment_stream.at_run(run)
        if recorder := self._recorder:
            recorder.restart()
            ledger = recorder.following(policy, ledger)
        world = self._new_world()
        others = world, self._guard, ledger, *rngs
        queue, waits_end = None, horizon
        if self._delay_stream:
            delay_rng = self._delay_stream.at_run(run)
            queue, waits_end = empty_queue(terms.lateness, horizon, repeated(self._slot, 1)), 0
        loop = self._first_loop = self._first_loop or self._loop(policy, *others, queue)
        played, all_played, total_seconds, in_loop, first = 0, 0, 0.0, 0.0, policy
        while played < horizon:
            if cancelled.is_set():
                raise Cancelled
            began = time.perf_counter()
            if queue is not None and played == waits_end:
                queue = queue.with_waits(terms.lateness.waits(delay_rng, played, horizon), played)
                waits_end = played + len(queue.waits) if queue.is_random else horizon
            if needs_service(policy):
                began += self._turn.take()
                before, policy = policy, policy.service()
                if policy is not before:
                    # The loop can only reset a state that is in its workspace.
                    ledger.batch_place[1] = ledger.batch_place[0]
                    ledger = recorder.following(policy, ledger) if recorder else ledger
                    others = world, self._guard, ledger, *rngs
                    loop = self._loop(policy, *others, queue)
            stop = min(played + self._chunk, waits_end)
            if recorder:
                stop = min(stop, recorder.next_pause(ledger))
            self._turn.leave_for(in_loop)
            entered = time.perf_counter()
            status, action = loop(policy, *others, queue, sign, stop)
            ended = time.perf_counter()
            seconds, in_loop = ended - began, ended - entered
            if status != PAUSED:
                self._raise_fault(status, action)
            played = int(ledger.played[0])
            rounds = int(ledger.batch_place[0]) * horizon + played - all_played
            all_played, total_seconds = all_played + rounds, total_seconds + seconds
            if recorder:
                recorder.catch_up(_own_state(policy), ledger)
            self._chunk = int(min(8 * self._chunk, rounds * _CHUNK_SECONDS / (seconds + 1e-9))) or 1
            self._report(rounds)
        self._in_a_row = int(ledger.batch_place[0]) + 1 if policy is first else 0
        return total_seconds

    def _raise_fault(self, status: int, action: Any) -> None:
        space = self.match.task.space
        if status == ILLEGAL_ACTION:
            raise InputError(f"it chose {action!r}, but an action is {space.action_form}")
        if status == BAD_FEEDBACK:
            attribute(self.match.environment, Environment, "explain")(action)
            raise InputError(f"the feedback for {space.name(action)!r} is not a finite number")
