"""The one loop that plays every policy against every environment, compiled or not."""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError
from manyarms.core.jit.borrowing import borrow
from manyarms.core.jit.compilation import kernel
from manyarms.core.jit.overloads import copy_memory, count_action, write_action
from manyarms.core.protocol import admits, has_stopped, needs_service, next_context, review

PAUSED, ILLEGAL_ACTION, BAD_FEEDBACK = range(3)
PLAY_WIDTH = 8
NOT_STOPPED = -1


class Ledger(NamedTuple):
    """One run's progress."""

    played: Integers  # (1,) rounds
    recorded: Integers  # (1,) checkpoints
    regret: Floats  # (kinds,)
    curve: Floats  # (checkpoints, kinds)
    checkpoints: Integers  # (checkpoints,) the last is the horizon
    sampled: Integers  # (1,) plays
    plays: Floats  # (samples, PLAY_WIDTH)
    play_rounds: Integers  # (samples + 1,) ends with a round that never comes
    counts: Integers  # (arms,) empty if they are not kept
    stopped: Integers  # (1,) the rounds played when the policy first had its answer
    live: Integers  # (words,) the memory of the policy's state, if it is to be copied; else empty
    snapshots: Integers  # (checkpoints, words)
    batch_place: Integers  # (2,) how often the loop has gone on to a new run, and how often it may
    copies: Integers  # (copies, 5) what it copies then: target, its step, source, its step, bytes


@kernel
def _start_next_run(batch_place: Integers, copies: Integers) -> None:
    """Put the ledger aside, and set it, the states and the generators to the next run's start."""
    run = batch_place[0]
    for row in range(len(copies)):
        target = copies[row, 0] + run * copies[row, 1]
        copy_memory(target, copies[row, 2] + run * copies[row, 3], copies[row, 4])
    batch_place[0] += 1


def advance(
    policy: Any,
    environment: Any,
    guard: Any,
    ledger: Ledger,
    policy_rng: Generator,
    environment_rng: Generator,
    queue: Any,
    sign: float,
    stop: int,
) -> tuple[int, Any]:
    """Play until round `stop`, a need for service, or a fault.

    Returns which it was, and a fault's action. `sign` turns the feedback into the policy's. `queue`
    holds late results, or is None, and then Numba compiles nothing that concerns it.
    """
    agent, world, book, delayed = borrow(policy), borrow(environment), borrow(ledger), borrow(queue)
    agent_rng, world_rng, gate = borrow(policy_rng), borrow(environment_rng), borrow(guard)
    is_played = False
    if queue is not None:
        is_played = delayed.is_delivering(book.played[0] + 1)
    while True:
        round_ = book.played[0] + 1
        if not is_played:
            context = next_context(world, world_rng)
            if not admits(gate, context):
                raise InputError("the environment gave a context that does not fit its space")
            action, note = agent.select(agent_rng, context)
            if not gate.allows(action):
                return ILLEGAL_ACTION, action
            # Some policies see that they have stopped only when they are asked to go on.
            if book.stopped[0] == NOT_STOPPED and has_stopped(agent):
                book.stopped[0] = round_ - 1
            feedback = world.respond(world_rng, action, book.regret)
            if not math.isfinite(feedback):
                return BAD_FEEDBACK, action
            count_action(action, book.counts)
            if round_ == book.play_rounds[book.sampled[0]]:
                write_action(action, book.plays[book.sampled[0]])
                book.sampled[0] += 1
            if queue is None:
                agent.update(action, sign * feedback, note)
            else:
                delayed.hold(round_, action, sign * feedback, note)
        if queue is not None:
            is_played = False
            if not delayed.deliver(round_, agent):
                return PAUSED, None
        book.played[0] = round_
        if round_ == book.checkpoints[book.recorded[0]]:
            row = book.curve[book.recorded[0]]
            for kind in range(len(row)):
                row[kind] = book.regret[kind]
            review(world, agent, row)
            for word in range(len(book.live)):
                book.snapshots[book.recorded[0], word] = book.live[word]
            book.recorded[0] += 1
            if book.recorded[0] == len(book.checkpoints):
                if book.stopped[0] == NOT_STOPPED and has_stopped(agent):
                    book.stopped[0] = round_
                if book.batch_place[0] < book.batch_place[1]:
                    _start_next_run(book.batch_place, book.copies)
                    round_ = 0
        if round_ == stop or needs_service(agent):
            return PAUSED, None
