"""The one loop that plays every policy against every environment, compiled or not."""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import borrow
from manyarms.core.jit.overloads import write_action
from manyarms.core.protocol import admits, needs_service, next_context, review

PAUSED, ILLEGAL_ACTION, BAD_FEEDBACK = range(3)


PLAY_WIDTH = 8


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


def advance(
    policy: Any,
    environment: Any,
    guard: Any,
    ledger: Ledger,
    policy_rng: Generator,
    environment_rng: Generator,
    sign: float,
    stop: int,
) -> tuple[int, Any]:
    """Play at least one round, until round `stop`, a need for service, or a fault.

    Returns which it was, and the last action. `sign` turns the feedback into the policy's.
    """
    agent, world, book = borrow(policy), borrow(environment), borrow(ledger)
    agent_rng, world_rng, gate = borrow(policy_rng), borrow(environment_rng), borrow(guard)
    while True:
        context = next_context(world, world_rng)
        if not admits(gate, context):
            raise InputError("the environment gave a context that does not fit its space")
        action, note = agent.select(agent_rng, context)
        if not gate.allows(action):
            return ILLEGAL_ACTION, action
        feedback = world.respond(world_rng, action, book.regret)
        if not math.isfinite(feedback):
            return BAD_FEEDBACK, action
        if book.played[0] + 1 == book.play_rounds[book.sampled[0]]:
            write_action(action, book.plays[book.sampled[0]])
            book.sampled[0] += 1
        agent.update(action, sign * feedback, note)
        book.played[0] += 1
        if book.played[0] == book.checkpoints[book.recorded[0]]:
            row = book.curve[book.recorded[0]]
            for kind in range(len(row)):
                row[kind] = book.regret[kind]
            review(world, agent, row)
            book.recorded[0] += 1
        if book.played[0] == stop or needs_service(agent):
            return PAUSED, action
