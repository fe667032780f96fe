"""The defaults for duels in named contexts: a state of their own in each."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from manyarms.core.arrays import Flags, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.core.jit.stacking import row_of, stacked
from manyarms.core.protocol import PolicyState

# Each context has tables of all pairs. With more cells than this, one state serves all contexts.
_MOST_CELLS = 2 * 10**7


@compiled
class PerContext(NamedTuple):
    states: Any  # stacked
    available: Flags  # (K,)
    due: Flags  # (C,) the states that need service
    due_count: Integers  # (1,)

    def select(self, rng: Generator, context: int) -> tuple[Any, tuple[int, Any]]:
        state = row_of(self.states, context)
        for item in range(len(self.available)):
            state.available[item] = self.available[item]
        duel, note = state.select(rng, None)
        self._check(state, context)
        return duel, (context, note)

    def update(self, duel: Any, score: float, note: tuple[int, Any]) -> None:
        state = row_of(self.states, note[0])
        state.update(duel, score, note[1])
        self._check(state, note[0])

    def annotate(self, duel: Any, context: int) -> tuple[int, Any]:
        return context, row_of(self.states, context).annotate(duel, None)

    def cancel(self, duel: Any, note: tuple[int, Any]) -> None:
        state = row_of(self.states, note[0])
        state.cancel(duel, note[1])
        self._check(state, note[0])

    def needs_service(self) -> bool:
        return bool(self.due_count[0])

    def service(self) -> "PerContext":
        """A state is serviced in place, or else it grows, and then all must."""
        due = np.flatnonzero(self.due).tolist()
        self.due[:], self.due_count[0] = False, 0
        for context in due:
            if (state := row_of(self.states, context)).service() is not state:
                grown = [row_of(self.states, each).service() for each in range(len(self.due))]
                return self._replace(states=stacked(grown))
        return self

    def _check(self, state: Any, context: int) -> None:
        if state.needs_service() and not self.due[context]:
            self.due[context] = True
            self.due_count[0] += 1


def per_context(state: Any, contexts: int) -> PolicyState:
    """A copy of this new state for each context, if there are several."""
    items = len(state.available)
    if contexts < 2 or contexts * items**2 > _MOST_CELLS:
        return state  # type: ignore[no-any-return]
    due = np.zeros(contexts, bool)
    return PerContext(stacked([state] * contexts), np.ones(items, bool), due, np.zeros(1, np.int64))
