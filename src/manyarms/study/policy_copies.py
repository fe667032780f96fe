"""Copies of a study's policy, which say what it would choose and leave the study as it is."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from manyarms.core.arrays import Flags, Floats
from manyarms.core.errors import InputError
from manyarms.core.protocol import feedback_sign
from manyarms.study.agent import Agent
from manyarms.study.study import Study

_DRAWS = 2_000


class PolicyCopies:
    """Of a study on arms. Its `contexts` have no columns if the study takes none."""

    def __init__(self, study: Study) -> None:
        self._plan = study._journal.plan
        with study._journal.lock:
            replica = study._journal.current()
            self._space = space = replica.codec.space
            if replica.codec.is_duel or not replica.codec.has_members:
                raise InputError(f"only a study on arms can be evaluated, not one on {space}")
            results, agent = replica.lessons(), replica.agent()
            self._state, self._available = copy.deepcopy(agent.state), replica.available()
            self.can_relearn = agent.can("annotate")
            self.actions, self.values = results.actions.astype(np.int64), results.values
            contexts, self.probabilities = results.contexts, results.probabilities
        self._has_context = replica.codec.has_context
        self.names = [space.name(arm) for arm in range(len(space))]
        self.numbers, self.categories = replica.codec.numbers, replica.codec.categories
        shape = len(self.values), len(self.numbers + self.categories)
        self.contexts = np.reshape(() if contexts is None else contexts, shape)

    def policy(self, kept: Flags | None) -> Callable[[Floats], Floats]:
        """From contexts to each arm's chance, for a copy that knows the `kept` results, or all."""
        plan, rng = self._plan, np.random.default_rng(self._plan.seed)
        sign = feedback_sign(plan.policy, plan.goal)
        if kept is None or not self.can_relearn:
            agent = Agent(self._state, sign)
        else:
            agent = Agent(plan.start(self._space), sign)
            contexts = self.contexts[kept] if self._has_context else None
            if kept.any():
                agent.learn(self.actions[kept], self.values[kept], contexts)
        if agent.can("available"):
            agent.state.available[:] = self._available

        def drawn(context: Any) -> Floats:
            arm, note = agent.select(rng, context)
            agent.withdraw(arm, note, failed=False)
            return np.bincount([arm], minlength=len(self.names)).astype(float)

        if not self._has_context:
            shares = np.mean([drawn(None) for _ in range(_DRAWS)], axis=0)
            return lambda contexts: np.tile(shares, (len(contexts), 1))
        # One draw for each row is noisier than the chances themselves, but has the same mean.
        of_one = agent.chances if agent.can("chances") else drawn
        return lambda contexts: np.array([of_one(context) for context in contexts])
