"""One policy against one environment, checked and ready to play."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from manyarms.core.arrays import MAX_ENTRIES, Integers, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import is_compiled
from manyarms.core.jit.notice import working_for
from manyarms.core.protocol import (
    Environment,
    Policy,
    Task,
    attribute,
    feedback_sign,
    require_methods,
    settled,
    started,
)
from manyarms.simulation.engine.delays import Lateness
from manyarms.simulation.engine.loop import NOT_STOPPED, PLAY_WIDTH, Ledger
from manyarms.simulation.engine.recording import Probe

MAX_COUNTS = MAX_ENTRIES // 10
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclasses.dataclass(frozen=True, eq=False)
class Terms:
    """How runs are played, and what is kept of them."""

    checkpoints: Integers
    seed: int = 0
    compiled: bool = True
    lateness: Lateness = dataclasses.field(default_factory=Lateness)
    probes: Mapping[str, Probe] = dataclasses.field(default_factory=dict)
    samples: int = 0  # of run 0's plays
    most_arms: int = MAX_COUNTS  # of which plays are counted


class Match:
    """A settled policy, an environment and their first states. Making one checks the pair."""

    def __init__(self, policy: Any, environment: Any, task: Task, terms: Terms) -> None:
        self.environment, self.task, self.terms = environment, task, terms
        working_for(policy)
        self.policy = settled(policy, task)
        if terms.lateness and attribute(self.policy, Policy, "sequential"):
            raise InputError(
                "it needs each result before it can choose again, so it takes no delay or batch"
            )
        self.sign = feedback_sign(self.policy, task.goal)
        self.kinds = tuple(attribute(environment, Environment, "regret_kinds"))
        arms = len(task.space) if hasattr(task.space, "__len__") else 0
        self.arms_counted = arms if arms <= terms.most_arms else 0
        self.policy_state, self.environment_state = self.start_policy(), self.start_environment()
        self.policy_is_native = terms.compiled and is_compiled(self.policy_state)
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
            curve=np.zeros((len(self.terms.checkpoints), len(self.kinds))),
            checkpoints=self.terms.checkpoints,
            sampled=np.zeros(1, np.int64),
            plays=np.full((len(steps), PLAY_WIDTH), np.nan),
            play_rounds=read_only(np.append(edges[:-1] + steps + 1, 0).astype(np.int64)),
            counts=np.zeros(self.arms_counted, np.int64),
            stopped=np.array([NOT_STOPPED]),
            live=np.zeros(0, np.int64),
            snapshots=np.zeros((0, 0), np.int64),
            batch_place=np.zeros(2, np.int64),
            copies=np.zeros((0, 5), np.int64),
        )
